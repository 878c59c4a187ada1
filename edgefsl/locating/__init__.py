"""Where to look in an image: fixed regions, found objects, and their alignment."""
