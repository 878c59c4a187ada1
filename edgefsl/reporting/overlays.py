"""Heat maps drawn over the images that they belong to."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from edgefsl._util.files import atomic_write
from edgefsl._util.parallel import map_on_threads
from edgefsl.images import Framing, Region, Source
from edgefsl.images.resize import Size
from edgefsl.prediction import Prediction
from edgefsl.reporting.thumbnails import fitted

SUFFIX = ".heatmap.jpg"
FILE_SIDE = 1280
BOX_COLOUR = "#ff2d2d"
# From clear, through yellow, to red at the threshold. A failure's own anomaly takes the threshold's place.
LEVELS = (0.5, 0.75, 1.0)
COLOURS = ((255, 230, 0, 0), (255, 190, 0, 100), (255, 20, 20, 170))


def heat_layer(prediction: Prediction, size: Size) -> Image.Image:
    """The heat map in RGBA, to lay over the roi or the whole image. It is clear if there is none.

    Args:
        prediction: What inspection made of the image.
        size: The layer's (width, height).
    """
    if prediction.heatmap is None or prediction.anomaly is None:
        return Image.new("RGBA", size)
    levels = np.clip(255 * prediction.heatmap / max(prediction.anomaly, 1), 0, 255).astype(np.uint8)
    layer = Image.fromarray(levels).resize(size, Image.Resampling.BICUBIC)
    palette = [np.interp(np.linspace(0, 1, 256), LEVELS, channel) for channel in np.transpose(COLOURS)]
    layer.putpalette(np.transpose(palette).astype(np.uint8).tobytes(), "RGBA")
    return layer.convert("RGBA")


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
    layer = heat_layer(prediction, image.size)
    image.paste(layer, mask=layer)
    if box := prediction.box:
        within = Region(box.x - region.x, box.y - region.y, box.width, box.height)
        left, top, width, height = within.scaled((region.width, region.height), image.size)
        corners = left, top, left + width - 1, top + height - 1
        ImageDraw.Draw(image).rectangle(corners, outline=BOX_COLOUR, width=max(max(image.size) // 150, 1))
    return image


def overlay_jpeg(prediction: Prediction, framing: Framing, side: int) -> bytes:
    """The overlay of a prediction's image file, with none of that file's metadata."""
    overlay(prediction.path, prediction, framing, side).save(
        stream := io.BytesIO(), "JPEG", quality=85, comment=b""
    )
    return stream.getvalue()


def write_overlays(folder: Path, predictions: Sequence[Prediction], framing: Framing) -> None:
    """Write a file for each inspected image. Subfolders are kept, so that no two share a name."""
    inspected = [prediction for prediction in predictions if prediction.heatmap is not None]
    paths = [Path(os.path.normpath(Path(prediction.path).absolute())) for prediction in inspected]
    root = os.path.commonpath([path.parent for path in paths]) if paths else ""

    def write(index: int) -> None:
        target = folder / f"{paths[index].relative_to(root)}{SUFFIX}"
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target) as stream:
            stream.write(overlay_jpeg(inspected[index], framing, FILE_SIDE))

    list(map_on_threads(write, range(len(paths))))
