"""Roster: the classes as the page lists them, which includes those that have no examples yet."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count

from fastapi import HTTPException

from edgefsl._util.labels import class_for
from edgefsl.support.support_set import SupportSet


@dataclass(frozen=True)
class Roster:
    """Each class has a number, which is its key and its colour. It outlasts renames and others' removal."""

    by_number: Mapping[int, str] = field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        return list(self.by_number.values())

    def find(self, label: str) -> str:
        """The class that `label` means."""
        if (name := class_for(label, self.labels)) not in self.labels:
            raise HTTPException(404, f"there is no class named {label}")
        return name

    def covering(self, support: SupportSet) -> "Roster":
        """With every class that has examples or a role, spelt as the classifier spells it."""
        roles = [class_for(role, support.classes) for role in (support.normal, support.settings.idle) if role]
        names, roster = [*support.classes, *roles], self
        for label in (name for name in names if name not in self.labels):
            respelt = class_for(label, set(roster.labels) - set(names))
            roster = roster.renamed(respelt, label) if respelt != label else roster.adding([label])
        return roster

    def adding(self, labels: Iterable[str]) -> "Roster":
        free = (number for number in count(1) if number not in self.by_number)
        new = [label for label in labels if label not in self.labels]
        return Roster({**self.by_number, **dict(zip(free, new, strict=False))})

    def renamed(self, label: str, new_label: str) -> "Roster":
        return Roster({key: new_label if name == label else name for key, name in self.by_number.items()})

    def without(self, label: str) -> "Roster":
        return Roster({key: name for key, name in self.by_number.items() if name != label})

    def reverted(self, before: "Roster", after: "Roster") -> "Roster":
        """Without the one change from `before` to `after`, wherever no later change has replaced it."""
        old, new, now = before.by_number, after.by_number, dict(self.by_number)
        for number in old.keys() | new.keys():
            if old.get(number) != new.get(number) == now.get(number):
                now.pop(number, None)
                if number in old and old[number] not in now.values():
                    now[number] = old[number]
        return Roster(now)
