"""Cameras, streams, clips and folders: their frames, the loop that labels them, and one event a part."""
