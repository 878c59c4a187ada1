"""Taking up changes to a classifier's file."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from edgefsl._util.files import Version, file_version
from edgefsl._util.kinds import Kind, kind_of
from edgefsl.classifier import Classifier
from edgefsl.errors import EdgeFSLError

log = logging.getLogger(__name__)


class ClassifierFile:
    """A classifier that follows its file.

    Args:
        path: The file. A folder or table of examples is never read again.
        classifier: What it holds now. Later versions share its encoder.
        prepare: Called with each new version before it is used. It may raise EdgeFSLError to refuse it.
        options: For `Classifier.load`: a roi or settings that replace those of each new version.
        version: `file_version(path)` from before `classifier` was opened, which can take minutes.
    """

    def __init__(
        self,
        path: Path,
        classifier: Classifier,
        prepare: Callable[[Classifier], object] = lambda _: None,
        options: dict[str, Any] | None = None,
        version: Version = (),
    ) -> None:
        self.path, self.classifier, self.options = path, classifier, options or {}
        self._prepare = prepare
        self._version = version or file_version(path)
        self._is_saved = not path.exists() or kind_of(path) is Kind.CLASSIFIER

    def poll(self) -> bool:
        """Load the file if it has changed, and say whether `classifier` is new. A bad file is passed over."""
        version = file_version(self.path)
        if version == self._version or not self._is_saved:
            return False
        self._version = version
        try:
            classifier = Classifier.load(self.path, self.classifier.encoder, **self.options)
            self._prepare(classifier)
        except (EdgeFSLError, OSError) as error:
            log.warning("Keeping the classifier as it was: %s", error)
            return False
        self.classifier = classifier
        log.info("Reloaded %s: %d classes", self.path, len(classifier.classes))
        return True

    def save(self) -> None:
        """Write the classifier to the file. `poll` does not take that for a change."""
        self.classifier.save(self.path)
        self._version = file_version(self.path)
