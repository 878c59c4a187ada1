"""Classifier: joins an encoder, a support set and a head. Examples go in, and predictions come out."""

import logging
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from edgefsl._util.choices import DEFAULT_MODEL
from edgefsl._util.files import StrPath, check_output, locked
from edgefsl._util.kinds import Kind
from edgefsl.bundle import Bundle, open_bundle
from edgefsl.encoder import Encoder, Encoding
from edgefsl.errors import BundleError, InputError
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
from edgefsl.images.datasets import labelled_images
from edgefsl.images.decoding import MAX_PIXELS
from edgefsl.images.resize import Size
from edgefsl.inference.enrolment import Enroller, classes_for, labelled_sources
from edgefsl.inference.fitting import Fitted, Fitter, check_normal
from edgefsl.inference.inspector import Inspector
from edgefsl.inference.predictor import Method, Predictor
from edgefsl.prediction import Prediction
from edgefsl.solvers import SolverOptions
from edgefsl.solvers.calibration import MIN_CALIBRATION_IMAGES
from edgefsl.support.example import Example, class_for, without_examples
from edgefsl.support.merging import merged
from edgefsl.support.reading import NewExample, reading_examples, with_appearances
from edgefsl.support.storage import read_support, saved_model, write_support
from edgefsl.support.support_set import Derived, Model, Settings, SupportSet

log = logging.getLogger(__name__)

MAX_DESCRIBED_AT_LOAD = 256  # examples of a format 1 file; more wait until a prediction needs their pixels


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
        model: StrPath | Bundle | Encoder = DEFAULT_MODEL,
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
        self.encoder = (
            model
            if isinstance(model, Encoder)
            else Encoder(bundle, backend, precision, batch_size=batch_size)
        )
        self._progress = progress
        self._last_seen: dict[Path, SupportSet] = {}  # what each file held when we last read or wrote it
        self._start_caches()

    @classmethod
    def from_folder(
        cls, folder: StrPath, model: StrPath | Bundle | Encoder = DEFAULT_MODEL, **options: Any
    ) -> "Classifier":
        """Learn from labelled images.

        Args:
            folder: A folder with one subfolder a class, or with a CSV of labels.
            model: As for the constructor.
            **options: As for the constructor.
        """
        bundle = _bundle_of(model)
        empty = SupportSet(Model.of(bundle), Region.of(options.get("roi")))
        labelled = labelled_sources(folder, ())
        with reading_examples(labelled, empty, options.get("progress", False)) as examples:
            # The network loads on one core, while the others decode.
            classifier = cls(model if isinstance(model, Encoder) else bundle, **options)
            classifier._enroll(examples, len(labelled))
        return classifier

    @classmethod
    def load(
        cls,
        path: StrPath,
        model: StrPath | Bundle | Encoder | None = None,
        *,
        reenroll: bool = False,
        **options: Any,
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
        classifier._support = classifier._enroller.reframed(saved, model=ours, roi=roi or saved.roi)
        classifier.configure(**{name: options[name] for name in vars(saved.settings).keys() & options})
        if len(saved.examples) <= MAX_DESCRIBED_AT_LOAD:
            classifier._support = with_appearances(classifier._support)
        return classifier

    @classmethod
    def open(
        cls,
        path: StrPath,
        model: StrPath | Bundle | Encoder | None = None,
        *,
        reenroll: bool = False,
        **options: Any,
    ) -> "Classifier":
        """`load`; or with no file yet, an empty classifier that will merge into `path` when it is saved.

        Args:
            path: The file, which need not exist.
            model: As for `load`.
            reenroll: As for `load`.
            **options: As for `load`.
        """
        if Path(path).exists():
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
            if file in self._last_seen and file.exists():
                support = merged(self._last_seen[file], support, read_support(file))
            write_support(path, support)
            self._support = self._last_seen[file] = support

    @property
    def support(self) -> SupportSet:
        """The examples and settings, as a value that never changes. Assign an earlier one to undo."""
        if not (support := self._support).is_embedded:  # some of another writer's examples, after a merge
            with self._lock:
                support = self._support = self._enroller.embedded(self._support)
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
        return self._fitter.normal(self._support, self._support.settings)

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
        """Add examples to a class, and return them. One that is enrolled already keeps or takes this label.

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
            return self._add(labelled_sources(folder, self._support.classes))

    def add_examples(self, examples: Iterable[Example]) -> list[Example]:
        """Add another classifier's examples, whatever its model and roi.

        Args:
            examples: Such as `other.examples`. They are embedded again, from their stored images.
        """
        with self._lock:
            support, given = self._support, list(examples)
            labels = classes_for({example.label for example in given}, support.classes)
            adopted = [replace(one, label=labels[one.label]) for one in support.adopted(None, given)]
            return self._enroll((NewExample(example, None, []) for example in adopted), len(adopted))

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
            self._keep(replace(one, label=label) if one.id in ids else one for one in support.examples)

    def remove(self, label: str) -> None:
        """Forget a class.

        Args:
            label: The class.
        """
        with self._lock:
            self._keep(set(self._support.examples) - set(self._support.of_class(label)))

    def remove_example(self, example: StrPath) -> None:
        """Forget an example.

        Args:
            example: Its id, its path, or the end of its path.
        """
        with self._lock:
            self._keep(set(self._support.examples) - {self._support.find(str(example))})

    def set_roi(self, roi: Sequence[int] | None, frame_size: Size | None = None) -> None:
        """Look at another region. The examples are embedded again, from their stored images.

        Args:
            roi: The (x, y, width, height), or None for whole images.
            frame_size: The (width, height) of the frame that it was drawn on. By default, the examples'.
        """
        region, frame = Region.of(roi), Region.of(frame_size and (0, 0, *frame_size))
        with self._lock:
            if region and frame:
                try:
                    region.box_within((frame.width, frame.height))
                except ValueError as error:
                    raise InputError(f"the frame is too small: {error}") from None
            size = (frame.width, frame.height) if frame else self._support.frame_size
            self._support = self._enroller.reframed(self._support, roi=region, frame_size=region and size)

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
            self._fitted()

    def calibrate(self, folder: StrPath) -> None:
        """Set the threshold from labelled images, for as long as the examples stay the same.

        Args:
            folder: As for `from_folder`. Its images of the normal class count, or with no inspection those of
                every known class. Any that is among the examples is left out.
        """
        with self._lock:
            support, normal = self.support, self.normal
            if not (normal or support.settings.reject):
                raise InputError("there is no threshold to calibrate: set --normal LABEL or --reject first")
            accepted = [normal] if normal else support.classes
            labelled = labelled_images(folder)
            labels = [label for label in labelled if class_for(label, support.classes) in accepted]
            paths = [path for label in labels for path in labelled[label]]
            predictions = self.predict(without_examples(paths, support.examples), alone=True)
            found = [one.anomaly if normal else one.novelty for one in predictions]
            scores = np.array([score for score in found if score is not None])  # an idle image has no anomaly
            if len(scores) < MIN_CALIBRATION_IMAGES:
                raise InputError(
                    f"{folder} has {len(scores)} images of {', '.join(accepted)} that are not examples, "
                    f"and calibrating needs {MIN_CALIBRATION_IMAGES}"
                )
            arrays = {"scores": scores * self.threshold() if normal else scores}
            calibration = Derived(self._fitted().calibration_key, arrays)
            self._support = self._support.with_derived("calibration", calibration)

    def threshold(self, false_rejects: float | None = None) -> float:
        """When inspecting, the score that is an anomaly of 1. Otherwise the novelty above which is unknown.

        Args:
            false_rejects: By default the classifier's. At another rate, anomalies are as many times smaller
                as the threshold is larger.
        """
        settings = _overridden(self._support.settings, false_rejects=false_rejects)
        return self._fitted().threshold(settings.false_rejects)

    def held_out_anomalies(self) -> dict[str, float]:
        """Each example's anomaly by its id, as if it were not among the examples. Empty unless inspecting.

        Of many good examples, only the 32 that set the threshold are given.
        """
        fitted = self._fitted() if self.normal in self.classes else None
        return fitted.example_anomalies(self.false_rejects) if isinstance(fitted, Inspector) else {}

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
        support = self.support
        return read_input(image, support.model.preprocessing, support.framing, max_pixels)

    def encode(self, images: Images, *, keep_going: bool = False) -> Encoding:
        """Embed images as queries. `predict` takes the result, for as long as the roi stays the same.

        Args:
            images: The queries.
            keep_going: As for `predict`.
        """
        return self._fitter.encode(self.support, images, keep_going)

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
        method = Method(SolverOptions(**solver_options), alone, augment)
        support = self.support
        settings = _overridden(support.settings, reject=reject, min_confidence=min_confidence)
        fitted, predictions = self._fitter.predict(support, images, method, settings, keep_going)
        self._keep_learnt(fitted)
        return predictions

    def close(self) -> None:
        """Close the encoder, unless it was given to the constructor."""
        if self._owns_encoder:
            self.encoder.close()

    def __enter__(self) -> "Classifier":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        kept = ("_support", "_owns_encoder", "encoder", "_progress", "_last_seen")
        return {name: getattr(self, name) for name in kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _last_seen=dict(state["_last_seen"]))
        self._start_caches()

    def _start_caches(self) -> None:
        self._lock = threading.RLock()  # held while the support set changes
        self._enroller = Enroller(self.encoder, self._progress)
        self._fitter = Fitter(self.encoder, self._progress)

    def _add(self, labelled: Sequence[tuple[str, NamedImage]]) -> list[Example]:
        with reading_examples(labelled, self._support, self._progress) as examples:
            return self._enroll(examples, len(labelled))

    def _enroll(self, arrivals: Iterable[NewExample], count: int) -> list[Example]:
        self._support, added = self._enroller.added(self._support, arrivals, count)
        return added

    def _keep(self, examples: Iterable[Example]) -> None:
        self._support = self._enroller.embedded(self._support.with_examples(examples))

    def _fitted(self) -> Inspector | Predictor:
        """The predictor for the saved settings."""
        support = self.support
        normal = self._fitter.normal(support, support.settings)
        fitted = self._fitter.fit(support, normal, described=support.settings.reject)
        self._keep_learnt(fitted)
        return fitted.predictor

    def _keep_learnt(self, fitted: Fitted) -> None:
        """Keep what fitting worked out, such as a bank, unless the examples have changed meanwhile."""
        if self._support is fitted.given and fitted.given is not fitted.support:
            with self._lock:
                if self._support is fitted.given:
                    self._support = fitted.support


def _bundle_of(model: StrPath | Bundle | Encoder) -> Bundle:
    bundle = model.bundle if isinstance(model, Encoder) else open_bundle(model)
    if not bundle.manifest.trained:
        raise BundleError(
            f"{bundle.manifest.name} has random weights, which serve for timing only: "
            "export it with --checkpoint FILE, or use another --model"
        )
    return bundle


def _overridden(settings: Settings, **given: Any) -> Settings:
    given = {name: value for name, value in given.items() if value is not None}
    return replace(settings, **given) if given else settings
