"""One self-contained page of thumbnails, for checking the answers by eye."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TextIO

import jinja2

from edgefsl._util.parallel import map_on_threads
from edgefsl._util.text import printable
from edgefsl.errors import ImageError
from edgefsl.images import Source
from edgefsl.prediction import Prediction
from edgefsl.reporting.thumbnails import SIDE, thumbnail
from edgefsl.support.support_set import SupportSet

MAX_SHOWN = 10_000  # beyond this only the least certain are shown, so that the page still opens
ROW_GROUP = 60  # cards that the browser lays out together, and only when they scroll into view


@dataclass(frozen=True)
class Section:
    title: str
    is_class: bool
    count: int
    cards: list[tuple[Prediction, str]]  # each with its thumbnail


def write_report(stream: TextIO, support: SupportSet, predictions: Sequence[Prediction]) -> None:
    """Write the page for `predictions` of image files."""

    def data_url(source: Source) -> str:
        try:
            return "data:image/jpeg;base64," + base64.b64encode(thumbnail(source, support.framing)).decode()
        except ImageError:
            return ""

    ordered = sorted(predictions, key=_certainty)
    shown = ordered[:MAX_SHOWN]
    thumbnails = dict(zip(shown, map_on_threads(data_url, [one.path for one in shown]), strict=True))
    examples = map_on_threads(data_url, support.examples)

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
        sections=_sections(support.classes, ordered, thumbnails),
        total=len(predictions),
        shown=len(shown),
        side=SIDE,
        row_group=ROW_GROUP,
    )
    stream.writelines(page)


def _certainty(prediction: Prediction) -> tuple[bool, float]:
    """Unreadable and unknown images sort first; of the unknown, those nearest the threshold."""
    if prediction.label is None:
        return False, prediction.novelty or 0.0
    return True, prediction.confidence or 0.0


def _sections(
    classes: Sequence[str], ordered: Sequence[Prediction], thumbnails: dict[Prediction, str]
) -> list[Section]:
    others = {"error": "Could not be read", "unknown": "Fit no class"}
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
