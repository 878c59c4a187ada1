"""What a change did, in words for the page's user."""

from collections.abc import Sequence
from typing import NamedTuple

from edgefsl.support.settings import Settings

MAX_NAMED = 3


class AddedImage(NamedTuple):
    """One image that was given to a class."""

    label: str
    earlier_label: str | None  # None if it was no example before


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def describe_arrivals(arrivals: Sequence[AddedImage]) -> str:
    added = [label for label, earlier in arrivals if earlier is None]
    moved = [(label, earlier) for label, earlier in arrivals if earlier and earlier != label]
    known = [label for label, earlier in arrivals if earlier == label]
    facts = []
    if added:
        facts.append(f"Added {plural(len(added), 'image')} to {_classes(added)}")
    if moved:
        targets, origins = zip(*moved, strict=True)
        facts.append(f"Moved {plural(len(moved), 'image')} from {_classes(origins)} to {_classes(targets)}")
    if known:
        verb = "was" if len(known) == 1 else "were"
        facts.append(f"{plural(len(known), 'image')} {verb} in {_classes(known)} already")
    return ". ".join(facts) or "Added no images"


def describe_settings(before: Settings, after: Settings) -> str:
    regions = "Changed the regions" if after.areas or after.grid else "Removed the regions"
    phrases = dict.fromkeys(("roi", "regions", "grid", "ignore", "frame_size"), regions) | {
        "idle": f"Marked {after.idle or 'no class'} as the empty scene",
        "normal": f"Marked {after.normal or 'no class'} as the good parts",
        "find": f"Turned finding {'on' if after.find else 'off'}",
        "reject": f"Turned rejecting {'on' if after.reject else 'off'}",
        "expect": "Removed the expected count" if after.expect is None else "Set the expected count",
        "resolution": f"Set the resolution to {after.resolution}",
        "false_rejects": f"Allowed {100 * after.false_rejects:.3g}% false rejects",
        "min_confidence": f"Set review below a confidence of {after.min_confidence:.0%}",
    }
    changed = (text for name, text in phrases.items() if getattr(before, name) != getattr(after, name))
    return ". ".join(dict.fromkeys(changed)) or "Nothing has changed"


def _classes(labels: Sequence[str]) -> str:
    names = list(dict.fromkeys(labels))
    return ", ".join(names) if len(names) <= MAX_NAMED else f"{len(names)} classes"
