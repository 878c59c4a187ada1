"""Classifier: joins an encoder, a support set and a head. Examples go in, and predictions come out."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from PIL import Image

from edgefsl._util.choices import DEFAULT_MODEL
from edgefsl._util.files import StrPath, check_output, locked
from edgefsl._util.kinds import Kind
from edgefsl.bundle import Bundle, open_bundle
from edgefsl.encoder import Encoder, Encoding
from edgefsl.errors import BundleError, ImageError, InputError
from edgefsl.images import (
    Images,
    NamedImage,
    NetworkInput,
    Region,
    Source,
    as_sources,
    read_image,
    read_input,
)
from edgefsl.images.decoding import MAX_PIXELS
from edgefsl.images.resize import Size
from edgefsl.images.sources import named
from edgefsl.inference import enrolment
from edgefsl.inference.fitting import Method, check_normal, inspects, keeping_inspection, pending_steps
from edgefsl.inference.predictor import Predictor
from edgefsl.prediction import Prediction
from edgefsl.solvers import SolverOptions
from edgefsl.solvers.inspection import InspectionHead
from edgefsl.support.example import Example, class_for, classes_for
from edgefsl.support.merging import merged
from edgefsl.support.storage import has_content, read_support, saved_model, write_support
from edgefsl.support.support_set import Model, Settings, SupportSet

ModelLike = StrPath | Bundle | Encoder

MAX_DESCRIBED_AT_LOAD = 256  # a format 1 file with more examples gets thumbnails only once they are needed


class Classifier:
    """Labels images from a few examples of each class. It works from any thread, and pickles.

    An image is a path, an image file's bytes, a binary file object, a Pillow image, or anything that converts
    to an array (height, width, 3) in RGB order; pass an OpenCV frame as `frame[..., ::-1]`. Wherever images
    are taken, so is one image, or one folder of them.

    Args:
        model: A backbone's name, a bundle file, or an `Encoder` to share, which is then left open.
        backend: As for `Encoder`.
        precision: As for `Encoder`.
        batch_size: As for `Encoder`.
        roi: The (x, y, width, height) to look at, in the pixels of the first examples.
        progress: Show progress bars on stderr.
        **settings: As for `configure`.
    """

    def __init__(
        self,
        model: ModelLike = DEFAULT_MODEL,
        *,
        backend: str = "auto",
        precision: str = "auto",
        batch_size: int | None = None,
        roi: Sequence[int] | None = None,
        progress: bool = False,
        **settings: Any,
    ) -> None:
        bundle = _bundle_of(model)
        self._support = SupportSet(Model.of(bundle), Region.of(roi), settings=Settings(**settings))
        check_normal(self._support, bundle)
        self._owns_encoder = not isinstance(model, Encoder)
        if not isinstance(model, Encoder):
            model = Encoder(bundle, backend, precision, batch_size=batch_size)
        self.encoder, self._progress = model, progress
        self._last_seen: dict[Path, SupportSet] = {}  # what each file held when we last read or wrote it
        self._lock = threading.RLock()  # held while the support set changes
        self._latest: Predictor | None = None

    @classmethod
    def from_folder(cls, folder: StrPath, model: ModelLike = DEFAULT_MODEL, **options: Any) -> "Classifier":
        """Learn from labelled images.

        Args:
            folder: A folder with one subfolder a class, or with a CSV of labels.
            model: As for the constructor.
            **options: As for the constructor.
        """
        bundle = _bundle_of(model)
        empty = SupportSet(Model.of(bundle), Region.of(options.get("roi")))
        labelled = enrolment.labelled_sources(folder, ())
        with enrolment.reading_examples(labelled, empty, options.get("progress", False)) as examples:
            # The network loads on one core, while the others decode.
            classifier = cls(model if isinstance(model, Encoder) else bundle, **options)
            classifier._enroll(examples, len(labelled))
        return classifier

    @classmethod
    def load(
        cls, path: StrPath, model: ModelLike | None = None, *, reenroll: bool = False, **options: Any
    ) -> "Classifier":
        """Open a saved classifier.

        Args:
            path: The file.
            model: By default the one that made the file, whose bundle may lie beside it.
            reenroll: Allow another model, by embedding the stored examples again.
            **options: As for the constructor. A roi or settings that are given replace the saved ones.
        """
        saved, roi = read_support(path), Region.of(options.pop("roi", None))
        classifier = cls(model or saved_model(path), **options)
        ours = classifier._support.model
        if ours != saved.model and not reenroll:
            classifier.close()
            raise InputError(
                f"{path} was made with {saved.model}, not {ours}: name that model, or "
                "enroll it afresh with `edgefsl enroll --support FILE --model MODEL --output NEW`"
            )
        classifier._last_seen[Path(path).resolve()] = saved
        # An equal model's bundle may have moved.
        classifier._support = saved.reframed(model=ours, roi=roi or saved.roi)
        classifier.configure(**{name: options[name] for name in vars(saved.settings).keys() & options})
        support = classifier.support  # embeds the examples again, if the model or roi is new
        if len(saved.examples) <= MAX_DESCRIBED_AT_LOAD:
            classifier._support = enrolment.with_thumbnails(support)
        return classifier

    @classmethod
    def open(
        cls, path: StrPath, model: ModelLike | None = None, *, reenroll: bool = False, **options: Any
    ) -> "Classifier":
        """`load`; or with no file yet, an empty classifier that will merge into `path` when it is saved.

        Args:
            path: The file, which need not exist.
            model: As for `load`.
            reenroll: As for `load`.
            **options: As for `load`.
        """
        if has_content(path):
            return cls.load(path, model, reenroll=reenroll, **options)
        classifier = cls(model or DEFAULT_MODEL, **options)
        classifier._last_seen[Path(path).resolve()] = SupportSet(classifier._support.model)
        return classifier

    def save(self, path: StrPath) -> None:
        """Write one file, whole or not at all. It never runs the network.

        Args:
            path: The file. If the classifier came from it, what others have saved there since is kept.
        """
        file = Path(path).resolve()
        check_output(path, Kind.CLASSIFIER)
        with self._lock, locked(file):
            support = self._support
            if file in self._last_seen and has_content(file):
                support = merged(self._last_seen[file], support, read_support(file))
            write_support(path, support)
            self._support = self._last_seen[file] = support

    @property
    def support(self) -> SupportSet:
        """The examples and settings, as a value that never changes. Assign an earlier one to undo."""
        while not (support := self._support).is_embedded:  # as after a merge with another writer's
            with self._lock:
                self._change(self._support)
        return support

    @support.setter
    def support(self, support: SupportSet) -> None:
        with self._lock:
            self._support = support

    @property
    def classes(self) -> list[str]:
        """The labels, sorted."""
        return list(self._support.classes)

    @property
    def examples(self) -> list[Example]:
        """Every example, with its `label`, `name` and `id`."""
        return sorted(self._support.examples, key=lambda example: (example.label, example.name))

    @property
    def normal(self) -> str | None:
        """The class of good parts, or None if the classifier does not inspect."""
        support = self._support
        return support.normal if inspects(support, self.encoder.bundle, support.settings.reject) else None

    @property
    def false_rejects(self) -> float:
        """The share of good or known images that the threshold is set to reject."""
        return self._support.settings.false_rejects

    @property
    def roi(self) -> Region | None:
        """The (x, y, width, height) that is looked at, in a frame of `frame_size`."""
        return self._support.roi

    @property
    def frame_size(self) -> Size | None:
        """The (width, height) of the frames that `roi` counts pixels of. Other sizes get it to scale."""
        return self._support.frame_size

    def example_image(self, example: StrPath) -> Image.Image:
        """An example's image: upright, uncropped, in 8 bits.

        Args:
            example: Its id, its path, or the end of its path.
        """
        support = self._support
        return read_image(support.find(str(example))).resized(window=support.window)

    def add(self, label: str, images: Images) -> list[Example]:
        """Add examples to a class, and return them. One that is enrolled already takes this label.

        Args:
            label: A class, new or not. One that differs from an existing class only by case is that class.
            images: The examples. If one is unreadable, none is added.
        """
        class_for(label, ())  # refuses a bad label before the images are read
        if not (sources := as_sources(images)):
            raise InputError(f"no images were given for the class {label}")
        with self._lock:
            label = class_for(label, self._support.classes)
            return self._add([(label, source) for source in sources])

    def add_folder(self, folder: StrPath) -> list[Example]:
        """`add` for each class of a labelled folder.

        Args:
            folder: As for `from_folder`.
        """
        with self._lock:
            return self._add(enrolment.labelled_sources(folder, self._support.classes))

    def add_examples(self, examples: Iterable[Example]) -> list[Example]:
        """Add another classifier's examples, whatever its model and roi.

        Args:
            examples: Such as `other.examples`. They are embedded again, from their stored images.
        """
        with self._lock:
            support, given = self._support, list(examples)
            labels = classes_for({example.label for example in given}, support.classes)
            adopted = [replace(one, label=labels[one.label]) for one in support.adopted(None, given)]
            return self._enroll(map(enrolment.NewExample, adopted), len(adopted))

    def move(self, examples: StrPath | Iterable[StrPath], label: str) -> None:
        """Give examples another label.

        Args:
            examples: The id or path of one example, or of several.
            label: As for `add`.
        """
        keys = examples if isinstance(examples, Iterable) and not isinstance(examples, str) else [examples]
        with self._lock:
            support = self._support
            label, ids = class_for(label, support.classes), {support.find(str(key)).id for key in keys}
            moved = (replace(one, label=label) if one.id in ids else one for one in support.examples)
            self._change(support.with_examples(moved))

    def remove(self, label: str) -> None:
        """Forget a class.

        Args:
            label: The class.
        """
        with self._lock:
            self._change(self._support.without(self._support.of_class(label)))

    def remove_example(self, example: StrPath) -> None:
        """Forget an example.

        Args:
            example: Its id, its path, or the end of its path.
        """
        with self._lock:
            self._change(self._support.without([self._support.find(str(example))]))

    def set_roi(self, roi: Sequence[int] | None, frame_size: Size | None = None) -> None:
        """Look at another region. The examples are embedded again, from their stored images.

        Args:
            roi: The (x, y, width, height), or None for whole images.
            frame_size: The (width, height) of the frame that it was drawn on. By default, the examples'.
        """
        region, frame = Region.of(roi), Region.of(frame_size and (0, 0, *frame_size))
        with self._lock:
            self._change(self._support.with_roi(region, frame))

    def configure(self, **settings: Any) -> None:
        """Change the settings that are saved with the classifier.

        Args:
            **settings: Any of these.
                normal: The class of good parts, which turns inspection on. None turns it off.
                resolution: The side of a square with as many pixels as inspection looks at.
                false_rejects: The share of good images that may fail, or of known ones that may be unknown.
                idle: The class of the empty scene, which is never a defect.
                reject, min_confidence: The defaults for `predict`.
        """
        with self._lock:
            changed = replace(self._support, settings=replace(self._support.settings, **settings))
            check_normal(changed, self.encoder.bundle)
            if changed.settings != self._support.settings:
                self._support = changed

    def prepare(self) -> None:
        """Learn what inspection needs now, so that `save` keeps it. Otherwise the first `predict` does."""
        if self.classes and self.normal in (None, *self.classes):
            self._prepared()

    def calibrate(self, folder: StrPath) -> None:
        """Set the threshold from labelled images, for as long as the examples stay the same.

        Args:
            folder: As for `from_folder`. Its images of the normal class count, or with no inspection those of
                every known class. Any that is among the examples is left out.
        """
        with self._lock:
            self._support = self._prepared().calibrated(folder)

    def threshold(self, false_rejects: float | None = None) -> float:
        """When inspecting, the score that is an anomaly of 1. Otherwise the novelty above which is unknown.

        Args:
            false_rejects: By default the classifier's. An anomaly is a score divided by the threshold.
        """
        settings = self._support.settings.overridden(false_rejects=false_rejects)
        return self._prepared().head(Method(inspect=bool(self.normal))).threshold(settings.false_rejects)

    def held_out_anomalies(self) -> dict[str, float]:
        """Each example's anomaly by its id, as if it were not among the examples. Empty unless inspecting.

        Of many good examples, only the 32 that set the threshold are given.
        """
        if self.normal not in self.classes:
            return {}
        predictor = self._prepared()
        head = cast(InspectionHead, predictor.head(Method(inspect=True)))
        anomalies = head.held_out_anomalies(self.false_rejects)
        return {predictor.support.examples[row].id: anomaly for row, anomaly in anomalies.items()}

    def adapt(self, unlabelled: Images) -> None:
        """Learn once from unlabelled images. From then on, each query is predicted on its own.

        Args:
            unlabelled: Images like the queries to come. `[]` undoes the adaptation.
        """
        with self._lock:
            if len(self._support.classes) < 2:
                raise InputError("adapting needs examples of two classes or more: add them first")
            pooled = self.encode(unlabelled).features.pooled
            self._support = replace(self._support, unlabelled=pooled if len(pooled) else None)

    def read(self, image: Source, max_pixels: int = MAX_PIXELS) -> NetworkInput:
        """Decode, crop and resize one image ahead of `predict`, which takes the result as an image.

        Args:
            image: The image. If it is unreadable, ImageError is raised.
            max_pixels: A larger image is refused from its header.
        """
        support, image = self.support, named(image, copy=True)  # a camera may fill its buffer again
        return read_input(image, support.model.preprocessing, support.framing, max_pixels)

    def encode(self, images: Images, *, keep_going: bool = False) -> Encoding:
        """Embed images as queries. `predict` takes the result, for as long as the roi stays the same.

        Args:
            images: The queries.
            keep_going: As for `predict`.
        """
        return self._predictor(self.support).encode(images, keep_going)

    def predict(
        self,
        images: Images | Encoding,
        *,
        reject: bool | None = None,
        min_confidence: float | None = None,
        alone: bool = False,
        keep_going: bool = False,
        augment: int = 0,
        **solver_options: Any,
    ) -> list[Prediction]:
        """One prediction an image, in order.

        Args:
            images: The queries, or what `encode` made of them.
            reject: Give an image that fits no class the status "unknown". By default, as saved.
            min_confidence: Give an answer below this the status "review". By default, as saved.
            alone: Predict each image on its own (inductively). Otherwise they inform each other's answers.
            keep_going: Give an unreadable image the status "error", instead of raising ImageError.
            augment: For the cosine solver, the number of altered copies to make of each example.
            **solver_options: As for `solve`.
        """
        method = Method(options=SolverOptions(**solver_options), alone=alone, augment=augment)
        settings = self._support.settings.overridden(reject=reject, min_confidence=min_confidence)
        return self._prepared(settings.reject).predict(images, method, settings, keep_going)

    def close(self) -> None:
        """Close the encoder, unless it was given to the constructor."""
        if self._owns_encoder:
            self.encoder.close()

    def __enter__(self) -> "Classifier":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_latest": None, "_last_seen": dict(self._last_seen)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _add(self, labelled: Sequence[tuple[str, NamedImage]]) -> list[Example]:
        with enrolment.reading_examples(labelled, self._support, self._progress) as examples:
            return self._enroll(examples, len(labelled))

    def _enroll(self, arrivals: Iterable[enrolment.NewExample | ImageError], count: int) -> list[Example]:
        support, ids = enrolment.enrolled(self._support, arrivals, count, self.encoder)
        self._change(support)
        return [example for example in self._support.examples if example.id in ids]

    def _change(self, support: SupportSet) -> None:
        """Embed what `support` lacks, and only then use it, so that a failure changes nothing."""
        support = enrolment.embedded(support, self.encoder, self._progress)
        self._support = keeping_inspection(self._support, support, self.encoder.bundle)

    def _prepared(self, reject: bool | None = None) -> Predictor:
        """The predictor, once whatever its head needs is learnt and kept. Only learning takes the lock."""
        reject = self._support.settings.reject if reject is None else reject
        if pending_steps(support := self.support, self.encoder, reject, self._progress):
            with self._lock:
                for step in pending_steps(self.support, self.encoder, reject, self._progress):
                    self._support = step(self._support)
                support = self._support
        return self._predictor(support)

    def _predictor(self, support: SupportSet) -> Predictor:
        if not (latest := self._latest) or latest.support is not support:
            copies = latest.copies if latest else None
            latest = self._latest = Predictor(support, self.encoder, self._progress, copies)
        return latest


def _bundle_of(model: ModelLike) -> Bundle:
    bundle = model.bundle if isinstance(model, Encoder) else open_bundle(model)
    if not bundle.manifest.trained:
        raise BundleError(
            f"{bundle.manifest.name} has random weights, which serve for timing only: "
            "export it with --checkpoint FILE, or use another --model"
        )
    return bundle
