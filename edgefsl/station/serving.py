"""The served classifier. A change is fitted aside and saved, and then one reference is swapped."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgefsl._util.files import Version, file_version
from edgefsl.classifier import Classifier
from edgefsl.errors import InputError
from edgefsl.inference.fitted import Fitted
from edgefsl.prediction import Prediction
from edgefsl.station.results import Result

log = logging.getLogger(__name__)


class NotReady(InputError):
    """The station has no classifier that can do what was asked."""


@dataclass(frozen=True, eq=False)
class Served:
    """A fitted classifier, with where it comes from. Read it, but change it only through `changing`."""

    classifier: Classifier
    fitted: Fitted
    path: Path | None = None
    recipe: str | None = None
    fault: str | None = None  # why it is not the classifier that was asked for
    healthy: bool = True  # False if something is wrong; True while it only waits for examples or a recipe
    may_end_inspection: bool = False  # whether --no-normal lets a second class end inspection

    @property
    def reason(self) -> str | None:
        """Why its verdicts don't count."""
        return self.fault or self.fitted.obstacle or self.fitted.doubt

    def result(self, prediction: Prediction, **fields: Any) -> Result:
        """A result that names this classifier. `fields` are its others."""
        digest, support = self.fitted.digest, self.fitted.support
        return Result(prediction=prediction, recipe=self.recipe, digest=digest, support=support, **fields)


class ClassifierFile:
    """A classifier that follows its file, and saves its changes there. It works from any thread.

    Args:
        path: The file, which need not exist. None for a classifier that has no file.
        classifier: What the file holds. Later versions share its encoder.
        settings: Those of the command line, which replace the file's until they are saved there.
        version: `file_version(path)` from before `classifier` was opened, which can take minutes.
        recipe: The name that results give for it.
    """

    def __init__(
        self,
        path: Path | None,
        classifier: Classifier,
        settings: dict[str, Any] | None = None,
        version: Version | None = None,
        recipe: str | None = None,
    ) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._path, self._recipe, self._settings = path, recipe, settings or {}
        self._version = self._version_on_disk() if version is None else version
        self._may_end_inspection = self._settings.get("normal", "") is None  # --no-normal
        self._was_inspecting = False
        self._lock = threading.RLock()
        self.served = self._prepared(classifier)

    def refresh(self) -> None:
        """Serve what another program has saved to the file. If that fails, the station is not ready."""
        if self._path is None or self._version_on_disk() == self._version:
            return
        with self._lock:
            if (version := self._version_on_disk()) == self._version:  # it was our own save
                return
            try:
                encoder = self.served.classifier.encoder
                self.served = self._prepared(Classifier.load(self._path, encoder, **self._settings))
                log.info("Loaded %s: %d classes", self._path, len(self.served.classifier.classes))
            except Exception as error:  # whatever the cause, the old classifier must not go on passing parts
                cause = error if version else f"{self._path} is gone"
                self.served = replace(
                    self.served, fault=f"the classifier does not load: {cause}", healthy=False
                )
            self._version = version
            self.on_change()

    @contextmanager
    def changing(self) -> Iterator[Classifier]:
        """A draft to change in the block. The old classifier answers until the draft is fitted and saved."""
        with self._lock:
            self.refresh()
            before = self.served
            if self._path is None or (before.fault and self._path.exists()):
                raise NotReady(before.fault or "the classifier has no file to save changes to")
            draft = copy(before.classifier)
            yield draft
            if draft.support is before.classifier.support:
                return
            draft.prepare().activate()
            draft.save(self._path)
            self._version, self._settings = self._version_on_disk(), {}
            self.served = self._prepared(draft)  # fits again only if saving merged another writer's changes
            self.on_change()

    def _version_on_disk(self) -> Version:
        return file_version(self._path) if self._path else ()

    def _prepared(self, classifier: Classifier) -> Served:
        fitted = classifier.prepare()
        fitted.activate()
        support = fitted.support
        if not fitted.obstacle:
            self._was_inspecting = fitted.inspects
        # A station that has lost its good examples is broken, where one that never had any is only untaught.
        has_defects = bool(support.settings.normal and set(support.classes) - {support.idle})
        is_broken = fitted.obstacle and (self._was_inspecting or has_defects)
        return Served(
            classifier, fitted, self._path, self._recipe, None, not is_broken, self._may_end_inspection
        )
