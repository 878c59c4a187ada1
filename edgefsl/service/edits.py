"""The changes that can be made to a draft of the classifier. Each says what it really did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fastapi import HTTPException

from edgefsl._util.labels import class_for
from edgefsl.classifier import Classifier
from edgefsl.errors import ImageError, InputError
from edgefsl.images import NamedImage
from edgefsl.images.framing import same_shape
from edgefsl.service.roster import Roster
from edgefsl.service.wording import AddedImage, describe_arrivals, describe_settings, plural
from edgefsl.support.example import Example
from edgefsl.support.support_set import SupportSet

Role = Literal["normal", "idle", "none"]

ROLE_NAMES = {"normal": "the good parts", "idle": "the empty scene", "none": "an ordinary class"}


class Ambiguous(HTTPException):
    """A change could mean two things. `choice` names the parameter that settles it."""

    def __init__(self, choice: str, detail: str) -> None:
        super().__init__(409, detail)
        self.choice = choice


class State(NamedTuple):
    support: SupportSet
    roster: Roster


@dataclass(frozen=True)
class Outcome:
    description: str
    label: str | None = None  # the class that it was about
    examples: Sequence[Example] = ()  # those that it added, moved or put back
    arrivals: Sequence[AddedImage] = ()
    refused: Sequence[str] = ()


@dataclass
class Draft:
    """A copy of the served classifier, with its roster."""

    classifier: Classifier
    roster: Roster

    @property
    def state(self) -> State:
        support = self.classifier.support
        return State(support, self.roster.covering(support))

    @state.setter
    def state(self, state: State) -> None:
        self.classifier.support, self.roster = state

    def add(
        self,
        label: str,
        images: Sequence[NamedImage],
        region: Sequence[int] | None = None,
        keep_going: bool = False,
    ) -> Outcome:
        """Add images, or one object of one image. With `keep_going`, those that are refused are left out."""
        label, refused = self._class_for(label), []
        earlier = {example.id: example.label for example in self.classifier.support.examples}
        try:
            if region:
                examples = self.classifier.add_object(label, images[0], region)
            else:
                examples = self.classifier.add(label, images)
        except ImageError:
            if not keep_going:
                raise
            examples = []
            for image in images:
                try:
                    examples += self.classifier.add(label, image)
                except ImageError as error:
                    refused.append(str(error))
        examples = list({example.id: example for example in examples}.values())
        copies = len(images) - len(refused) - len(examples)
        arrivals = [AddedImage(label, earlier.get(one.id)) for one in examples]
        arrivals += copies * [AddedImage(label, label)]
        return Outcome(describe_arrivals(arrivals), label, examples, arrivals, refused)

    def add_class(self, label: str, role: Role | None) -> Outcome:
        label = self._class_for(label)
        is_new = label not in self.roster.labels
        self.roster = self.roster.adding([label])
        self._give_role(label, role)
        return Outcome(f"Added the class {label}" if is_new else f"{label} is a class already", label)

    def edit_class(self, label: str, new_label: str, role: Role | None, merge: bool) -> Outcome:
        """Rename a class or merge it into another, and give the result a role."""
        old = self.roster.find(label)
        new = class_for(new_label, set(self.roster.labels) - {old})
        facts = []
        if new != old and new in self.roster.labels:
            if not merge:
                raise Ambiguous("merge", f"there is a class named {new} already: pass merge to join the two")
            self._merge(old, new)
            facts.append(f"Merged {old} into {new}")
        elif new != old:
            if self._examples_of(old) or self._role_of(old) != "none":
                self.classifier.rename(old, new)
            self.roster = self.roster.renamed(old, new)
            facts.append(f"Renamed {old} to {new}")
        if role not in (None, self._role_of(new)):
            self._give_role(new, role)
            facts.append(f"Marked {new} as {ROLE_NAMES[role]}")
        return Outcome(". ".join(facts) or "Nothing has changed", new, self._examples_of(new))

    def remove_class(self, label: str) -> Outcome:
        """A class that has a role keeps it while it is empty, so that its loss does not end inspection."""
        label = self.roster.find(label)
        if not (examples := self._examples_of(label)):
            self._give_role(label, "none")
        else:
            self.classifier.remove(label)
        self.roster = self.roster.without(label) if self._role_of(label) == "none" else self.roster
        if label in self.roster.labels:
            return Outcome(f"Removed the {plural(len(examples), 'example')} of {label}", label)
        return Outcome(f"Removed the class {label}", label)

    def move_example(self, example_id: str, label: str) -> Outcome:
        label, example = self._class_for(label), example_in(self.classifier.support, example_id)
        self.classifier.move(example.id, label)
        moved = self.classifier.support.find(example.id)
        return Outcome(describe_arrivals([AddedImage(label, example.label)]), label, [moved])

    def remove_example(self, example_id: str) -> Outcome:
        example = example_in(self.classifier.support, example_id)
        self.classifier.remove_example(example.id)
        return Outcome(f"Removed an example of {example.label}", example.label)

    def configure(self, **settings: Any) -> Outcome:
        support, frame_size = self.classifier.support, settings.get("frame_size")
        before = support.settings
        try:
            self.classifier.configure(**settings)
        except ImageError as error:
            misfits = [one for one in support.examples if frame_size and not same_shape(one.size, frame_size)]
            if not misfits:
                raise
            raise InputError(
                f"regions on this image would not fit {plural(len(misfits), 'example')} of another shape, "
                f"such as {error.source}: remove those, or draw the regions on one of them"
            ) from None
        return Outcome(describe_settings(before, self.classifier.support.settings))

    def _class_for(self, label: str) -> str:
        return class_for(label, self.roster.labels)

    def _examples_of(self, label: str) -> list[Example]:
        return [example for example in self.classifier.support.examples if example.label == label]

    def _role_of(self, label: str) -> Role:
        support = self.classifier.support
        holders: dict[Role, str | None] = {"normal": support.normal, "idle": support.settings.idle}
        return next(
            (role for role, one in holders.items() if one and class_for(one, [label]) == label), "none"
        )

    def _give_role(self, label: str, role: Role | None) -> None:
        if role is None or role == (held := self._role_of(label)):
            return
        settings: dict[str, Any] = {} if held == "none" else {held: None}
        if held == "normal" and not self.classifier.support.settings.normal:
            settings["reject"] = False  # a lone class is inspected because of that
        if role != "none":
            settings[role] = label
        self.classifier.configure(**settings)

    def _merge(self, label: str, target: str) -> None:
        support = self.classifier.support
        self.classifier.move([example.id for example in self._examples_of(label)], target)
        self.classifier.support = self.classifier.support.with_settings(
            support.settings.renamed({label: target})
        )
        self.roster = self.roster.without(label)


def example_in(support: SupportSet, example_id: str) -> Example:
    for example in support.examples:
        if example.id == example_id:
            return example
    raise HTTPException(404, f"there is no example with the id {example_id}")
