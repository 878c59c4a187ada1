"""Images to show: thumbnails, and heat maps drawn over the images that they belong to."""

import base64
import io
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from edgefsl._util.files import atomic_write
from edgefsl._util.parallel import map_on_threads
from edgefsl.images import Framing, Region, Source
from edgefsl.prediction import Prediction

SUFFIX = ".heatmap.jpg"
FILE_SIDE = 1280
BOX_COLOUR = "#ff2d2d"
# From clear, through yellow, to red at the threshold. In a failure, red is its highest anomaly.
STOPS = (0.5, 0.75, 1.0)
COLOURS = ((255, 230, 0, 0), (255, 190, 0, 100), (255, 20, 20, 170))


def overlay(
    source: Source, prediction: Prediction, framing: Framing | None = None, side: int = FILE_SIDE
) -> Image.Image:
    """An image with its heat map, and a box round the worst spot of a failure. Raises ImageError.

    Args:
        source: The image.
        prediction: What inspection made of it.
        framing: The classifier's `support.framing`. It is needed if there is a roi, to which it crops.
        side: The most pixels along the longer side.
    """
    image, region = fitted(source, framing or Framing(), side, enlarge=False)
    image = image.convert("RGB")
    if prediction.heatmap is not None and prediction.anomaly is not None:
        shades = np.clip(255 * prediction.heatmap / max(prediction.anomaly, 1), 0, 255).astype(np.uint8)
        layer = Image.fromarray(shades).resize(image.size, Image.Resampling.BICUBIC)
        palette = [np.interp(np.linspace(0, 1, 256), STOPS, channel) for channel in np.transpose(COLOURS)]
        layer.putpalette(np.transpose(palette).astype(np.uint8).tobytes(), "RGBA")
        heat = layer.convert("RGBA")
        image.paste(heat, mask=heat)
    if box := prediction.box:
        within = Region(box.x - region.x, box.y - region.y, box.width, box.height)
        left, top, width, height = within.scaled((region.width, region.height), image.size)
        corners = left, top, left + width - 1, top + height - 1
        ImageDraw.Draw(image).rectangle(corners, outline=BOX_COLOUR, width=max(max(image.size) // 150, 1))
    return image


def thumbnail(source: Source, framing: Framing, side: int) -> bytes:
    """A JPEG of an image as `framing` crops it, `side` pixels long. Raises ImageError."""
    return jpeg_of(fitted(source, framing, side)[0], quality=75, optimize=True)


def fitted(source: Source, framing: Framing, side: int, enlarge: bool = True) -> tuple[Image.Image, Region]:
    """The cropped image with its longer side at `side`, and the region of the source that it shows."""
    image = framing.read(source, side)
    scale = side / max(image.size) if enlarge else min(side / max(image.size), 1)
    width, height = (max(round(length * scale), 1) for length in image.size)
    region = image.region or Region(0, 0, *image.size)
    return image.resized((width, height), framing.window_for(image)), region


def jpeg_of(image: Image.Image, quality: int = 85, optimize: bool = False) -> bytes:
    """The image encoded afresh, so that none of its source's metadata is in it."""
    image.save(stream := io.BytesIO(), "JPEG", quality=quality, optimize=optimize, comment=b"")
    return stream.getvalue()


def data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def write_overlays(folder: Path, predictions: Sequence[Prediction], framing: Framing) -> None:
    """Write a file for each inspected image. Subfolders are kept, so that no two share a name."""
    inspected = [prediction for prediction in predictions if prediction.heatmap is not None]
    paths = [Path(os.path.normpath(Path(prediction.path).absolute())) for prediction in inspected]
    root = os.path.commonpath([path.parent for path in paths]) if paths else ""

    def write(index: int) -> None:
        with atomic_write(folder / f"{paths[index].relative_to(root)}{SUFFIX}") as stream:
            stream.write(jpeg_of(overlay(inspected[index].path, inspected[index], framing)))

    list(map_on_threads(write, range(len(paths))))
