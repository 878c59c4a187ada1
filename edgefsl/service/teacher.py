"""Changing the served classifier: one change at a time, each on disk before it counts, and undoable."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from secrets import token_hex
from typing import Any, NamedTuple

from fastapi import HTTPException

from edgefsl.classifier import Classifier
from edgefsl.errors import InputError
from edgefsl.images import Images
from edgefsl.service import limits
from edgefsl.service.schemas import Change, ExampleInfo
from edgefsl.support.example import Example, class_for
from edgefsl.support.support_set import SupportSet
from edgefsl.video.reloading import ClassifierFile


class _Undo(NamedTuple):
    """What one change replaced."""

    examples: dict[str, Example | None]  # by id; None for one that it added
    settings: dict[str, Any]

    @classmethod
    def between(cls, before: SupportSet, after: SupportSet) -> "_Undo":
        old = {example.id: example for example in before.examples}
        old_labels, new_labels = ({(one.id, one.label) for one in each.examples} for each in (before, after))
        settings = dict(vars(before.settings).items() - vars(after.settings).items())
        return cls({example_id: old.get(example_id) for example_id, _ in old_labels ^ new_labels}, settings)


class Teacher:
    """The one writer of the service's classifier. It works from any thread.

    Args:
        file: The classifier and its file.
        on_change: Called after each change, also one that another program made to the file.
    """

    def __init__(self, file: ClassifierFile, on_change: Callable[[], None]) -> None:
        self.file, self._on_change = file, on_change
        self.revision = 0
        self._lock = threading.RLock()
        self._undos: dict[str, _Undo] = {}  # by the change's id, oldest first

    @property
    def classifier(self) -> Classifier:
        return self.file.classifier

    @property
    def support(self) -> SupportSet:
        return self.file.classifier.support

    def example(self, example_id: str) -> Example:
        for example in self.support.examples:
            if example.id == example_id:
                return example
        raise HTTPException(404, f"there is no example with the id {example_id}")

    def examples_of(self, label: str) -> list[Example]:
        try:
            return self.support.of_class(label)
        except InputError as error:
            raise HTTPException(404, str(error)) from None

    def reload(self) -> None:
        """Use what another program has saved to the file, if anything."""
        with self._lock:
            if self.file.poll():
                self.revision += 1
                self._on_change()

    @contextmanager
    def drafting(self) -> Iterator[Classifier]:
        """A copy of the classifier, to change and `commit` in the block. The original answers meanwhile."""
        with self._lock:
            self.reload()
            yield copy(self.classifier)

    def commit(self, draft: Classifier, examples: Iterable[Example] = ()) -> Change:
        """Save and serve a draft. `examples` are those that the answer lists."""
        draft.prepare()
        before, self.classifier.support = self.support, draft.support
        try:
            self.file.save()
        except BaseException:
            self.classifier.support = before
            raise
        self.file.options = {}  # the command line's settings are now the file's own
        change_id = token_hex(8)  # random, so that an id from before a restart names no other change
        self._undos[change_id] = _Undo.between(before, draft.support)
        self._undos = dict(list(self._undos.items())[-limits.MAX_UNDO :])
        self.revision += 1
        self._on_change()
        return Change(change=change_id, examples=ExampleInfo.of(examples))

    def add(self, label: str, images: Images) -> Change:
        with self.drafting() as draft:
            return self.commit(draft, draft.add(label, images))

    def rename_class(self, label: str, new_label: str) -> Change:
        """Rename a class, or merge it into the class that has the new name."""
        with self.drafting() as draft:
            examples, support = self.examples_of(label), draft.support
            old = examples[0].label
            new = class_for(new_label, set(support.classes) - {old})
            renamed = [replace(example, label=new) for example in examples]
            draft.support = support.with_examples([*set(support.examples) - set(examples), *renamed])
            roles = {"normal": support.settings.normal and self.classifier.normal, "idle": support.idle}
            draft.configure(**{role: new for role, holder in roles.items() if holder == old})
            return self.commit(draft, renamed)

    def undo(self, change_id: str) -> Change:
        """Put back the examples and settings that one change touched. Other changes since then stay."""
        with self.drafting() as draft:
            if (undo := self._undos.get(change_id)) is None:
                raise HTTPException(404, f"the change {change_id} is not among the last {limits.MAX_UNDO}")
            untouched = [example for example in draft.support.examples if example.id not in undo.examples]
            draft.support = draft.support.with_examples(untouched)
            restored = draft.add_examples(filter(None, undo.examples.values()))
            draft.configure(**{"normal": self.support.settings.normal} | undo.settings)  # adding may set it
            return self.commit(draft, restored)
