"""Images to show: thumbnails, and overlays of a prediction's heat maps, objects and defects."""

import base64
import io
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgefsl._util.files import atomic_write
from edgefsl._util.parallel import map_on_threads
from edgefsl._util.text import printable
from edgefsl.images import DecodedImage, Framing, NamedImage, Region, Source, read_image
from edgefsl.images.framing import same_shape
from edgefsl.images.resize import Size
from edgefsl.images.sources import named
from edgefsl.prediction import Prediction
from edgefsl.reporting.records import OVERLAY_SUFFIX
from edgefsl.support.example import Example

FILE_SIDE = 1280
BOX_COLOUR = "#ff2d2d"
VERDICT_COLOURS = {None: "#1f6feb", "pass": "#0b7a5e", "fail": "#c22f2f", "fault": "#9a5b00"}
# From clear, through yellow, to red at the threshold. In a failure, red is its highest anomaly.
STOPS = (0.5, 0.75, 1.0)
COLOURS = ((255, 230, 0, 0), (255, 190, 0, 100), (255, 20, 20, 170))


def overlay(
    source: Source, prediction: Prediction, framing: Framing | None = None, side: int = FILE_SIDE
) -> Image.Image:
    """An image with its heat maps, a box round each defect, and each object named. Raises ImageError.

    Args:
        source: The image.
        prediction: Its answer.
        framing: The classifier's `support.framing`, to show only its roi, and in its intensity window.
        side: The most pixels along the longer side.
    """
    image, shown = fitted(source, framing or Framing(), side, enlarge=False)
    image = image.convert("RGB")
    draw, line = ImageDraw.Draw(image), max(max(image.size) // 300, 1)
    paint_heat(image, prediction, shown)
    for part in prediction.objects or (prediction,):
        for box in part.boxes:
            draw.rectangle(_corners(_placed(box, shown, image.size)), outline=BOX_COLOUR, width=2 * line)
        if part.region and (prediction.objects or part.region != shown):
            area, colour = _placed(part.region, shown, image.size), VERDICT_COLOURS[part.verdict]
            draw.rectangle(_corners(area), outline=colour, width=line)
            name = ": ".join(filter(None, (part.name, part.label or part.status)))
            # Above a found object, which it might hide; inside a region, whose neighbour lies above.
            _write(draw, name, area, colour, image.size, above=not part.name)
    count = None if prediction.count is None else f"count {prediction.count}"
    if count or prediction.reason:
        summary = ", ".join(filter(None, (prediction.verdict, prediction.reason or count)))
        _write(draw, summary, (0, image.height), VERDICT_COLOURS[prediction.verdict], image.size, above=True)
    return image


def paint_heat(image: Image.Image, prediction: Prediction, shown: Region) -> None:
    """Paint each heat map onto an RGB image, which shows the region `shown` of its source."""
    for part in prediction.objects or (prediction,):
        if part.heatmap is not None and part.anomaly is not None:
            area = _placed(part.region or shown, shown, image.size)
            heat = _heat(part.heatmap / max(part.anomaly, 1), (area.width, area.height))
            image.paste(heat, (area.x, area.y), heat)


def has_overlay(prediction: Prediction) -> bool:
    return prediction.heatmap is not None or prediction.count is not None


def _heat(shares: np.ndarray, size: Size) -> Image.Image:
    shades = np.clip(255 * shares, 0, 255).astype(np.uint8)
    layer = Image.fromarray(shades).resize(size, Image.Resampling.BICUBIC)
    palette = [np.interp(np.linspace(0, 1, 256), STOPS, channel) for channel in np.transpose(COLOURS)]
    layer.putpalette(np.transpose(palette).astype(np.uint8).tobytes(), "RGBA")
    return layer.convert("RGBA")


def _placed(region: Region, shown: Region, size: Size) -> Region:
    within = Region(region.x - shown.x, region.y - shown.y, region.width, region.height)
    return within.scaled((shown.width, shown.height), size)


def _corners(region: Region) -> tuple[int, int, int, int]:
    return region.x, region.y, region.x + region.width - 1, region.y + region.height - 1


def _write(
    draw: ImageDraw.ImageDraw, text: str, corner: Sequence[int], colour: str, size: Size, above: bool
) -> None:
    """White text on a tag of `colour`, moved as far as it must be to lie within an image of `size`."""
    text, font = f" {printable(text)} ", ImageFont.load_default(max(max(size) // 45, 11))
    width, height = draw.textlength(text, font), font.getbbox("Ag")[3] + 2
    x, y = max(min(corner[0], size[0] - width), 0), max(min(corner[1] - above * height, size[1] - height), 0)
    draw.rectangle((x, y, x + width, y + height), fill=colour)
    draw.text((x, y), text, "white", font)


def thumbnail(source: Source, framing: Framing, side: int) -> bytes:
    """A JPEG of an image as `framing` crops it, `side` pixels long. Raises ImageError."""
    return jpeg_of(fitted(source, framing, side)[0], quality=75, optimize=True)


def fitted(source: Source, framing: Framing, side: int, enlarge: bool = True) -> tuple[Image.Image, Region]:
    """The cropped image with its longer side at `side`, and the region of the source that it shows."""
    image = _cropped(named(source), framing, side)
    scale = side / max(image.size) if enlarge else min(side / max(image.size), 1)
    width, height = (max(round(length * scale), 1) for length in image.size)
    region = image.region or Region(0, 0, *image.size)
    return image.resized((width, height), framing.window_for(image)), region


def _cropped(source: NamedImage, framing: Framing, side: int) -> DecodedImage:
    """The object that an example teaches; or else the roi, which a close-up of another shape lacks."""
    if isinstance(source, Example) and source.region:
        framing = replace(framing, roi=source.region, frame_size=None)
    elif framing.roi and framing.frame_size:
        source = NamedImage(source.name, image := read_image(source))
        framing = framing if same_shape(image.size, framing.frame_size) else replace(framing, roi=None)
    return framing.read(source, side)


def jpeg_of(image: Image.Image, quality: int = 85, optimize: bool = False) -> bytes:
    """The image encoded afresh, so that none of its source's metadata is in it."""
    image.save(stream := io.BytesIO(), "JPEG", quality=quality, optimize=optimize, comment=b"")
    return stream.getvalue()


def data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def write_overlays(folder: Path, predictions: Sequence[Prediction], framing: Framing) -> None:
    """Write a file for each image that has an overlay. Subfolders are kept, so that no two share a name."""
    drawn = list(filter(has_overlay, predictions))
    paths = [Path(os.path.normpath(Path(prediction.path).absolute())) for prediction in drawn]
    root = os.path.commonpath([path.parent for path in paths]) if paths else ""

    def write(index: int) -> None:
        with atomic_write(folder / f"{paths[index].relative_to(root)}{OVERLAY_SUFFIX}") as stream:
            stream.write(jpeg_of(overlay(drawn[index].path, drawn[index], framing)))

    list(map_on_threads(write, range(len(paths))))
