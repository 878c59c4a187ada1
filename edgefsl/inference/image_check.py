from edgefsl.locating.image_check import Appearance, Flaw, ImageCheck  # noqa: F401
