"""One self-contained page of thumbnails, for checking the answers by eye."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TextIO

import jinja2

from edgefsl._util.parallel import map_on_threads
from edgefsl._util.text import printable
from edgefsl.errors import ImageError
from edgefsl.prediction import Prediction
from edgefsl.reporting.overlays import data_url, has_overlay, jpeg_of, overlay, thumbnail
from edgefsl.reporting.records import overruling_verdict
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
            if isinstance(image, Prediction) and has_overlay(image):
                return data_url(jpeg_of(overlay(image.path, image, support.framing, overlay_side)))
            source = image.path if isinstance(image, Prediction) else image
            return data_url(thumbnail(source, support.framing, SIDE))
        except ImageError:
            return ""

    overlaid = any(map(has_overlay, predictions))
    ordered = sorted(predictions, key=lambda one: (not overruling_verdict(one), one.certainty))
    shown = ordered[: MAX_OVERLAYS if overlaid else MAX_SHOWN]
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
        numbers={example.id: number for number, example in enumerate(support.examples)},
        sections=_sections(support, ordered, thumbnails),
        overlaid=overlaid,
        verdicts=Counter(prediction.verdict for prediction in predictions if prediction.verdict),
        total=len(predictions),
        shown=len(shown),
        side=SIDE,
        row_group=ROW_GROUP,
    )
    stream.writelines(page)


def _sections(
    support: SupportSet, ordered: Sequence[Prediction], thumbnails: dict[Prediction, str]
) -> list[Section]:
    others = {
        "error": "Could not be read",
        "fault": "Fault",
        "fail": "Wrong or missing objects",
        "unknown": "Unknown defect" if support.inspects else "Fit no class",
    }
    groups: dict[tuple[str, bool], list[Prediction]] = {(title, False): [] for title in others.values()}
    groups |= {(label, True): [] for label in support.classes}
    for one in ordered:
        other = "error" if one.error else overruling_verdict(one)
        key = (one.label, True) if one.label and not other else (others[other or "unknown"], False)
        groups[key].append(one)
    return [
        Section(
            title, is_class, len(members), [(one, thumbnails[one]) for one in members if one in thumbnails]
        )
        for (title, is_class), members in groups.items()
        if members or is_class
    ]
