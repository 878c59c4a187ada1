"""What runs a bundle's network. It imports nothing, so `doctor` can look for a GPU without NumPy."""
