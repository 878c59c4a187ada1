"""Changing the served classifier: one change at a time, each on disk before it counts, and undoable."""

import threading
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from edgefsl.classifier import Classifier
from edgefsl.errors import InputError
from edgefsl.images import Images
from edgefsl.service import limits
from edgefsl.support.example import Example, class_for
from edgefsl.support.storage import write_support
from edgefsl.support.support_set import SupportSet
from edgefsl.video.reloading import ClassifierFile


class NotFound(InputError):
    """A request names something that is not there."""


@dataclass(frozen=True)
class Change:
    """What one request changed, and what was there before."""

    id: str  # random, so that one from before a restart cannot name another change
    examples: list[Example]  # those that the request was about, as it left them
    old_examples: dict[str, Example | None]  # by id; None for one that is new
    old_settings: dict[str, Any]


class Teacher:
    """The one writer of the service's classifier. It works from any thread.

    Args:
        file: The classifier and its file.
        on_change: Called after each change, also one that another program made to the file.
    """

    def __init__(self, file: ClassifierFile, on_change: Callable[[], None]) -> None:
        self.path = file.path
        self.revision = 0
        self._file, self._on_change = file, on_change
        self._lock = threading.RLock()
        self._changes: dict[str, Change] = {}  # oldest first

    @property
    def classifier(self) -> Classifier:
        return self._file.classifier

    def example(self, example_id: str) -> Example:
        for example in self.classifier.support.examples:
            if example.id == example_id:
                return example
        raise NotFound(f"there is no example with the id {example_id}")

    def examples_of(self, label: str) -> list[Example]:
        try:
            return self.classifier.support.of_class(label)
        except InputError as error:
            raise NotFound(str(error)) from None

    def take_up_file(self) -> None:
        """Use what another program has saved to the file, if anything."""
        with self._lock:
            if self._file.poll():
                self._announce()

    def open_copy(self) -> BinaryIO:
        """A nameless file of the classifier as it is served, even if its own file is gone or damaged."""
        if not self.classifier.classes:
            raise NotFound("the classifier has no examples: add some first")
        with TemporaryDirectory() as scratch:
            write_support(path := Path(scratch, "copy"), self.classifier.support)
            return path.open("rb")

    def add(self, label: str, images: Images) -> Change:
        return self._change(lambda classifier: classifier.add(label, images))

    def move(self, example_id: str, label: str) -> Change:
        def move(classifier: Classifier) -> list[Example]:
            classifier.move(self.example(example_id).id, label)
            return [classifier.support.find(example_id)]

        return self._change(move)

    def remove_example(self, example_id: str) -> Change:
        return self._change(lambda classifier: _replace_examples(classifier, [self.example(example_id)], []))

    def remove_class(self, label: str) -> Change:
        return self._change(lambda classifier: _replace_examples(classifier, self.examples_of(label), []))

    def rename_class(self, label: str, new_label: str) -> Change:
        """Rename a class, or merge it into the class that has the new name."""

        def rename(classifier: Classifier) -> list[Example]:
            examples, support = self.examples_of(label), classifier.support
            old = examples[0].label
            new = class_for(new_label, set(support.classes) - {old})
            renamed = [replace(example, label=new) for example in examples]
            classifier.support = support.with_examples([*set(support.examples) - set(examples), *renamed])
            roles = {"normal": support.settings.normal and self.classifier.normal, "idle": support.idle}
            classifier.configure(**{role: new for role, holder in roles.items() if holder == old})
            return renamed

        return self._change(rename)

    def configure(self, **settings: Any) -> None:
        """Change saved settings. `roi` is None, or a dict of `box` and `frame_size`."""

        def configure(classifier: Classifier) -> list[Example]:
            if "roi" in settings:
                roi = settings.pop("roi") or {}
                classifier.set_roi(roi.get("box"), roi.get("frame_size"))
            classifier.configure(**settings)
            return []

        self._change(configure)

    def undo(self, change_id: str) -> Change:
        """Put back the examples that one change touched. Other changes since then stay."""

        def undo(classifier: Classifier) -> list[Example]:
            if (change := self._changes.get(change_id)) is None:
                raise NotFound(f"the change {change_id} is not among the last {limits.MAX_UNDO}")
            touched = [one for one in classifier.support.examples if one.id in change.old_examples]
            restored = _replace_examples(classifier, touched, filter(None, change.old_examples.values()))
            classifier.configure(**change.old_settings)
            return restored

        return self._change(undo)

    def _change(self, apply: Callable[[Classifier], list[Example]]) -> Change:
        with self._lock:
            self.take_up_file()
            draft = copy(self.classifier)  # queries go on being answered while this one learns
            before = draft.support
            examples = apply(draft)
            draft.prepare()
            after = draft.support
            self._save(after)
            change = Change(
                token_hex(8), examples, _old_examples(before, after), _old_settings(before, after)
            )
            self._changes[change.id] = change
            if len(self._changes) > limits.MAX_UNDO:
                del self._changes[next(iter(self._changes))]
            return change

    def _save(self, support: SupportSet) -> None:
        before, self.classifier.support = self.classifier.support, support
        try:
            self._file.save()
        except BaseException:
            self.classifier.support = before
            raise
        self._file.options = {}  # the command line's settings are now the file's own
        self._announce()

    def _announce(self) -> None:
        self.revision += 1
        self._on_change()


def _replace_examples(classifier: Classifier, old: list[Example], new: Iterable[Example]) -> list[Example]:
    classifier.support = classifier.support.with_examples(set(classifier.support.examples) - set(old))
    return classifier.add_examples(new)


def _old_examples(before: SupportSet, after: SupportSet) -> dict[str, Example | None]:
    old = {example.id: example for example in before.examples}
    old_labels, new_labels = ({(one.id, one.label) for one in each.examples} for each in (before, after))
    return {example_id: old.get(example_id) for example_id, _ in old_labels ^ new_labels}


def _old_settings(before: SupportSet, after: SupportSet) -> dict[str, Any]:
    old, new = vars(before.settings), vars(after.settings)
    return {name: value for name, value in old.items() if value != new[name]}
