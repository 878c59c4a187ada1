"""Labelling from nothing: groups of alike images, and the questions that teach most."""
