"""Comparing labels as people type them."""

from collections.abc import Iterable, Sequence
from unicodedata import normalize

from edgefsl.errors import InputError


def normal_label(label: str) -> str:
    """One spelling for labels that look the same: macOS stores accents apart from their letters."""
    return normalize("NFC", label.strip() or label)


def label_key(label: str) -> str:
    """Equal for labels that differ only in case or Unicode form.

    Single letters keep their case, since `a` and `A` are two classes in character recognition.
    """
    label = normal_label(label)
    return label if len(label) == 1 else normalize("NFKC", label).casefold()


def class_for(label: str, classes: Iterable[str]) -> str:
    """The class that `label` means: the existing one with the same key, or else a new one."""
    if not isinstance(label, str) or not label.strip():
        raise InputError(f"a label must be a string that is not blank, not {label!r}")
    label = normal_label(label)
    alike = [name for name in classes if label_key(name) == label_key(label)]
    if label in alike or not alike:
        return label
    if len(alike) > 1:
        raise InputError(f"{label} could be any of the classes {', '.join(alike)}: spell it as one of them")
    return alike[0]


def classes_for(labels: set[str], classes: Sequence[str]) -> dict[str, str]:
    """The class that each label means. Labels that come together stay apart, whatever their case."""
    others = [name for name in classes if name not in labels]
    return {label: label if label in classes else class_for(label, others) for label in labels}
