"""One self-contained page of thumbnails, for checking the answers by eye."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TextIO

import jinja2

from edgefsl._util.parallel import map_on_threads
from edgefsl._util.text import printable
from edgefsl.errors import ImageError
from edgefsl.prediction import Prediction
from edgefsl.reporting.overlays import data_url, jpeg_of, overlay, thumbnail
from edgefsl.support.example import Example
from edgefsl.support.support_set import SupportSet

MAX_SHOWN = 10_000  # beyond this only the least certain are shown, so that the page still opens
SIDE = 112
MAX_OVERLAYS = 1000
OVERLAY_SIDE, OVERLAY_PIXELS = 1024, 300 * 1024**2  # the more overlays there are, the smaller each is
ROW_GROUP = 60  # cards that the browser lays out together, and only when they scroll into view


class Section(NamedTuple):
    title: str
    is_class: bool
    size: int
    cards: list[tuple[Prediction, str]]  # each with its thumbnail


def write_report(stream: TextIO, support: SupportSet, predictions: Sequence[Prediction]) -> None:
    """Write the page for `predictions` of image files."""

    def inlined(image: Example | Prediction) -> str:
        try:
            if isinstance(image, Prediction) and image.heatmap is not None:
                return data_url(jpeg_of(overlay(image.path, image, support.framing, overlay_side)))
            source = image.path if isinstance(image, Prediction) else image
            return data_url(thumbnail(source, support.framing, SIDE))
        except ImageError:
            return ""

    inspected = any(prediction.anomaly for prediction in predictions)
    ordered = sorted(predictions, key=lambda prediction: prediction.certainty)
    shown = ordered[: MAX_OVERLAYS if inspected else MAX_SHOWN]
    overlay_side = min(OVERLAY_SIDE, math.isqrt(OVERLAY_PIXELS // max(len(shown), 1)))
    thumbnails = dict(zip(shown, map_on_threads(inlined, shown), strict=True))
    examples = map_on_threads(inlined, support.examples)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edgefsl.reporting", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.finalize = lambda value: printable(value) if isinstance(value, str) else value
    page = environment.get_template("report.html.j2").generate(
        support=support,
        examples=list(zip(support.examples, examples, strict=True)),
        numbers={example: number for number, example in enumerate(support.examples)},
        sections=_sections(support.classes, ordered, thumbnails, inspected),
        inspected=inspected,
        total=len(predictions),
        shown=len(shown),
        side=SIDE,
        row_group=ROW_GROUP,
    )
    stream.writelines(page)


def _sections(
    classes: Sequence[str], ordered: Sequence[Prediction], thumbnails: dict[Prediction, str], inspected: bool
) -> list[Section]:
    others = {"error": "Could not be read", "unknown": "Unknown defect" if inspected else "Fit no class"}
    groups: dict[tuple[str, bool], list[Prediction]] = {(title, False): [] for title in others.values()}
    groups |= {(label, True): [] for label in classes}
    for prediction in ordered:
        groups[prediction.label or others[prediction.status], prediction.label is not None].append(prediction)
    return [
        Section(
            title, is_class, len(members), [(one, thumbnails[one]) for one in members if one in thumbnails]
        )
        for (title, is_class), members in groups.items()
        if members or is_class
    ]
