"""The HTTP routes, one subject a file. They parse, call the station, and answer."""
