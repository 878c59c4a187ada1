"""Classifier: examples in, predictions out."""

import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgefsl._util.choices import DEFAULT_MODEL
from edgefsl._util.files import StrPath, locked
from edgefsl._util.progress import progress_bar
from edgefsl.bundle import Bundle, open_bundle
from edgefsl.encoder import Encoder
from edgefsl.errors import BundleError, InputError
from edgefsl.images import Region, Source, as_sources, find_classes, kept_side, name_of
from edgefsl.judging import Judge
from edgefsl.prediction import Prediction
from edgefsl.solvers import SolverOptions
from edgefsl.support.example import Example, checked_label, reading_examples
from edgefsl.support.merging import merged
from edgefsl.support.storage import read_support, saved_model, write_support
from edgefsl.support.support_set import Model, SupportSet

log = logging.getLogger(__name__)

Images = Source | Iterable[Source]


class Classifier:
    """Labels images from a few examples of each class. It works from any thread.

    An image is a path, a Pillow image, or a uint8 array (height, width, 3) in RGB order; pass an OpenCV
    frame as `frame[..., ::-1]`. Wherever images are taken, so is one image, or one folder of them.
    """

    def __init__(
        self,
        model: StrPath | Bundle | Encoder = DEFAULT_MODEL,
        *,
        backend: str = "auto",
        precision: str = "auto",
        roi: Sequence[int] | None = None,
        progress: bool = False,
    ) -> None:
        """Start with no examples. Classifiers that are given one Encoder share it, and leave it open."""
        bundle = model.bundle if isinstance(model, Encoder) else open_bundle(model)
        if not bundle.manifest.trained:
            raise BundleError(
                f"{bundle.manifest.name} has random weights, which serve for timing only: "
                "export it with --checkpoint FILE, or use another --model"
            )
        self.support = SupportSet.empty(Model.of(bundle), Region.of(roi))
        self.encoder = model if isinstance(model, Encoder) else Encoder(bundle, backend, precision)
        self._owns_encoder = self.encoder is not model
        self._progress = progress
        self._changing = threading.Lock()
        self._last_seen: dict[Path, SupportSet] = {}  # what each file held when we last read or wrote it

    @classmethod
    def from_folder(
        cls, folder: StrPath, model: StrPath | Encoder = DEFAULT_MODEL, **options: Any
    ) -> "Classifier":
        """Learn from a folder with one subfolder a class. `options` are the constructor's."""
        opened = model if isinstance(model, Encoder) else open_bundle(model)
        bundle = opened.bundle if isinstance(opened, Encoder) else opened
        side, roi = kept_side(bundle.manifest.preprocessing), Region.of(options.get("roi"))
        sources = _labelled(folder)
        with reading_examples(sources, side, roi) as examples:
            classifier = cls(opened, **options)  # the network loads on one core, while the others decode
            classifier._add_as_read(examples, len(sources))
        return classifier

    @classmethod
    def load(
        cls, path: StrPath, model: StrPath | Encoder | None = None, *, reenroll: bool = False, **options: Any
    ) -> "Classifier":
        """Open a saved classifier. Another model needs `reenroll`, which embeds the stored examples anew."""
        saved = read_support(path)
        if Region.of(options.pop("roi", None)) not in (None, saved.roi):
            raise InputError(
                f"{path} has the roi {saved.roi or 'of whole images'}: for another, enroll a new file"
            )
        classifier = cls(model or saved_model(path), roi=saved.roi, **options)
        classifier._last_seen[Path(path).resolve()] = saved
        if classifier.support.model == saved.model:
            classifier.support = replace(saved, model=classifier.support.model)  # its bundle may have moved
        elif reenroll:
            classifier._change(lambda _: saved.examples)
            if saved.adaptation:
                log.warning("The adaptation belongs to the old model and is left out: adapt again")
        else:
            raise InputError(
                f"{path} was made with {saved.model}, not {classifier.support.model}: name that model, or "
                "enroll it afresh with `edgefsl enroll --support FILE --model MODEL --output NEW`"
            )
        return classifier

    @classmethod
    def open(
        cls, path: StrPath, model: StrPath | Encoder | None = None, *, reenroll: bool = False, **options: Any
    ) -> "Classifier":
        """`load`; or with no file yet, an empty classifier that will merge into `path` when saved."""
        if Path(path).exists():
            return cls.load(path, model, reenroll=reenroll, **options)
        classifier = cls(model or DEFAULT_MODEL, **options)
        classifier._last_seen[Path(path).resolve()] = classifier.support
        return classifier

    def save(self, path: StrPath) -> None:
        """Write one file, whole or not at all.

        If the classifier came from that file, what others have saved there since is taken in, not lost.
        """
        file = Path(path).resolve()
        with self._changing, locked(file):
            if file in self._last_seen and file.exists():
                self.support = merged(self._last_seen[file], self.support, read_support(file), self.encoder)
            write_support(path, self.support)
            self._last_seen[file] = self.support

    @property
    def classes(self) -> list[str]:
        return list(self.support.classes)

    @property
    def examples(self) -> list[Example]:
        """Every example, with its `label`, `name` and `id`."""
        return sorted(self.support.examples, key=lambda example: (example.label, example.name))

    def add(self, label: str, images: Images) -> None:
        """Add examples to a class, new or not. An image that the class already has is passed over."""
        label, sources = checked_label(label), as_sources(images)
        if not sources:
            raise InputError(f"no images were given for the class {label}")
        self._add_images([(label, source) for source in sources])

    def add_folder(self, folder: StrPath) -> None:
        self._add_images(_labelled(folder))

    def add_examples(self, examples: Iterable[Example]) -> None:
        """Add another classifier's examples, whatever its model. They stay cropped to that one's roi."""
        self._change(lambda support: [*support.examples, *examples])

    def remove(self, label: str) -> None:
        """Forget a class."""
        self._change(lambda support: set(support.examples) - set(support.of_class(label)))

    def remove_example(self, example: StrPath) -> None:
        """Forget the example with this id, or from this path; the end of the path is enough."""
        self._change(lambda support: set(support.examples) - {support.find(str(example))})

    def adapt(self, unlabelled: Images) -> None:
        """Learn once from unlabelled images; from then on each image is judged alone. `[]` undoes it."""
        with self._changing:
            support = self.support
            if len(support.classes) < 2:
                raise InputError("adapting needs examples of two classes or more: add them first")
            sources = as_sources(unlabelled)
            encoding = self.encoder.encode(sources, support.roi, support.levels, progress=self._progress)
            self.support = support.adapted_to(encoding.features)

    def predict(
        self,
        images: Images,
        *,
        reject: bool = False,
        min_confidence: float = 0.0,
        alone: bool = False,
        keep_going: bool = False,
        augment: int = 0,
        **solver_options: Any,
    ) -> list[Prediction]:
        """One prediction an image, in order. `solver_options` are those of `solve`.

        The images of one call inform each other's answers, unless `alone`. An unreadable one raises
        ImageError, or with `keep_going` gets a prediction whose status is "error".
        """
        support = self.support
        options = SolverOptions(**solver_options)
        judge = Judge(support, self.encoder, options, reject, min_confidence, alone, augment)
        sources = as_sources(images)
        encoding = self.encoder.encode(
            sources, support.roi, support.levels, keep_going=keep_going, progress=self._progress
        )
        names = [name_of(sources[index], index) for index in encoding.indices]
        results = dict(zip(encoding.indices, judge.predictions(names, encoding.features), strict=True))
        for index, error in encoding.errors.items():
            results[index] = Prediction(error.source, None, "error", error=error.reason)
        return [results[index] for index in range(len(sources))]

    def close(self) -> None:
        if self._owns_encoder:
            self.encoder.close()

    def __enter__(self) -> "Classifier":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _add_images(self, sources: Sequence[tuple[str, Source]]) -> None:
        side = kept_side(self.support.model.preprocessing)
        with reading_examples(sources, side, self.support.roi) as examples:
            self._add_as_read(examples, len(sources))

    def _add_as_read(self, examples: Iterable[Example], total: int) -> None:
        shown = progress_bar(examples, total=total, description="Reading", enabled=self._progress)
        self.add_examples(list(shown))

    def _change(self, examples: Callable[[SupportSet], Iterable[Example]]) -> None:
        with self._changing:
            self.support = self.support.holding(examples(self.support), self.encoder, self._progress)


def _labelled(folder: StrPath) -> list[tuple[str, Path]]:
    return [(label, path) for label, paths in find_classes(folder).items() for path in paths]
