"""Classifier: the front of the library. Examples go in, and predictions come out."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from edgefsl._util.choices import DEFAULT_FALSE_REJECTS, DEFAULT_MODEL, DEFAULT_RESOLUTION
from edgefsl._util.files import StrPath, Version, check_output, file_version, locked
from edgefsl._util.kinds import Kind
from edgefsl._util.labels import class_for, classes_for
from edgefsl.bundle import Bundle, open_bundle
from edgefsl.encoder import Encoder
from edgefsl.errors import BundleError, InputError
from edgefsl.images import Images, NamedImage, Region, Source, as_sources, kept_side, read_image
from edgefsl.images.datasets import find_classes
from edgefsl.images.decoding import MAX_PIXELS
from edgefsl.images.reading import DecodedAhead
from edgefsl.images.resize import Size
from edgefsl.images.sources import named
from edgefsl.inference import enrolment
from edgefsl.inference.calibrating import calibrated
from edgefsl.inference.encoding import Encoding
from edgefsl.inference.fitted import Fitted
from edgefsl.inference.fitting import fit
from edgefsl.inference.notes import why_no_patches
from edgefsl.prediction import Prediction
from edgefsl.solvers import SolverOptions
from edgefsl.support.example import Example
from edgefsl.support.merging import merged
from edgefsl.support.settings import Roi, SettingOptions, Settings
from edgefsl.support.storage import has_content, read_support, saved_model, write_support
from edgefsl.support.support_set import Adaptation, Model, SupportSet

if TYPE_CHECKING:
    from typing_extensions import Unpack

log = logging.getLogger(__name__)

ModelLike = StrPath | Bundle | Encoder

RUNTIME_OPTIONS = ("backend", "precision", "batch_size", "progress")


class Options(SettingOptions, total=False):
    """The constructor's keywords."""

    backend: str
    precision: str
    batch_size: int | None
    progress: bool


class Classifier:
    """Labels images from a few examples of each class. It works from any thread, and pickles.

    An image is a path, an image file's bytes, a binary file object, a Pillow image, or anything that converts
    to an array (height, width, 3) in RGB order; pass an OpenCV frame as `frame[..., ::-1]`. Wherever images
    are taken, so is one image, or one folder of them.

    Example:
        >>> classifier = Classifier(normal="good")
        >>> classifier.add("good", "examples/cookies/support/good")
        >>> [one.verdict for one in classifier.predict("examples/cookies/query")]

    Args:
        model: A backbone's name, a bundle file, or an `Encoder` to share, which is then left open.
        backend, precision, batch_size: As for `Encoder`.
        progress: Show progress bars on stderr.
        roi: The (x, y, width, height) to look at; or several by name, each of which gets its own answer.
        frame_size: The (width, height) of the frame that regions were drawn on. By default, the examples'.
        grid: The (columns, rows) to divide the image or each region into.
        ignore: Areas to leave out, each (x, y, width, height).
        idle: The class of the empty scene, which turns finding on.
        find: False keeps whole frames, though there is an idle class.
        expect: The number of objects that passes, or a number for each label.
        normal: The class of good parts, which turns inspection on.
        resolution: The side of a square with as many pixels as inspection looks at. Finding scales with it.
        false_rejects: The share of good images that may fail, or of known ones that may be unknown.
        reject, min_confidence: The defaults for `predict`. A lone class with `reject` is inspected.
    """

    def __init__(
        self,
        model: ModelLike = DEFAULT_MODEL,
        *,
        backend: str = "auto",
        precision: str = "auto",
        batch_size: int | None = None,
        progress: bool = False,
        roi: Roi | None = None,
        frame_size: Size | None = None,
        grid: Sequence[int] | None = None,
        ignore: Sequence[Sequence[int]] | None = None,
        idle: str | None = None,
        find: bool = True,
        expect: int | Mapping[str, int] | None = None,
        normal: str | None = None,
        resolution: int = DEFAULT_RESOLUTION,
        false_rejects: float = DEFAULT_FALSE_REJECTS,
        reject: bool = False,
        min_confidence: float = 0.0,
    ) -> None:
        settings = Settings().changed(
            roi=roi, frame_size=frame_size, grid=grid, ignore=ignore, idle=idle, find=find, expect=expect,
            normal=normal, resolution=resolution, false_rejects=false_rejects, reject=reject,
            min_confidence=min_confidence,
        )  # fmt: skip
        bundle = _bundle_of(model)
        self._support = _checked(SupportSet(Model.of(bundle), settings), bundle)
        self._owns_encoder = not isinstance(model, Encoder)
        if not isinstance(model, Encoder):
            model = Encoder(bundle, backend, precision, batch_size=batch_size)
        self.encoder, self._progress = model, progress
        self._last_seen: dict[Path, tuple[Version, SupportSet]] = {}  # each file, as we last read or wrote it
        self._lock = threading.RLock()  # held while the support set changes, or is fitted
        self._fitted: Fitted | None = None
        self._variant: tuple[SupportSet, Fitted] | None = None  # for the last call that overrode a setting

    @classmethod
    def from_folder(
        cls, folder: StrPath, model: ModelLike = DEFAULT_MODEL, **options: Unpack[Options]
    ) -> Classifier:
        """Learn from labelled images.

        Args:
            folder: A folder with one subfolder a class, or with a CSV of labels.
            model: As for the constructor.
            **options: As for the constructor.
        """
        bundle = _bundle_of(model)
        empty = SupportSet(Model.of(bundle), Settings().changed(**_settings_among(options)))
        labelled = enrolment.labelled_sources(find_classes(folder), ())
        with enrolment.reading_examples(labelled, empty, options.get("progress", False)) as arrivals:
            # The network loads on one core, while the others decode.
            classifier = cls(model if isinstance(model, Encoder) else bundle, **options)
            classifier._enroll(enrolment.received(arrivals, classifier.encoder))
        return classifier

    @classmethod
    def load(
        cls,
        path: StrPath,
        model: ModelLike | None = None,
        *,
        reenroll: bool = False,
        **options: Unpack[Options],
    ) -> Classifier:
        """Open a saved classifier.

        Args:
            path: The file.
            model: By default the one that made the file, whose bundle may lie beside it.
            reenroll: Allow another model, by embedding the stored examples again.
            **options: As for the constructor. Settings that are given replace the saved ones; to clear the
                saved regions, give `roi={}`.
        """
        version, saved, given = file_version(path), read_support(path), _settings_among(options)
        if given.get("roi") is None:
            given.pop("roi", None)
        settings = saved.settings.changed(**given)
        runtime: Any = {name: value for name, value in options.items() if name in RUNTIME_OPTIONS}
        classifier = cls(model or saved_model(path), **runtime)
        with ExitStack() as on_failure:
            on_failure.push(classifier)
            if (ours := classifier._support.model) != saved.model and not reenroll:
                raise InputError(
                    f"{path} was made with {saved.model}, not {ours}: name that model, or "
                    "enroll it afresh with `edgefsl enroll --support FILE --model MODEL --output NEW`"
                )
            classifier._last_seen = {Path(path).resolve(): (version, saved)}
            # An equal model's bundle may have moved.
            classifier._change(replace(saved, model=ours).with_settings(settings))
            on_failure.pop_all()
        return classifier

    @classmethod
    def open(
        cls,
        path: StrPath,
        model: ModelLike | None = None,
        *,
        reenroll: bool = False,
        **options: Unpack[Options],
    ) -> Classifier:
        """`load`; or with no file yet, an empty classifier that will merge into `path` when it is saved."""
        if has_content(path):
            return cls.load(path, model, reenroll=reenroll, **options)
        classifier = cls(model or DEFAULT_MODEL, **options)
        classifier._last_seen = {Path(path).resolve(): ((), SupportSet(classifier._support.model))}
        return classifier

    def save(self, path: StrPath) -> None:
        """Write one file, whole or not at all. It never runs the network.

        Args:
            path: The file. If the classifier came from it, what others have saved there since is kept.
        """
        file = Path(path).resolve()
        check_output(path, Kind.CLASSIFIER)
        with self._lock, locked(file):
            support, (version, base) = self._support, self._last_seen.get(file, ((), None))
            if base and version != file_version(file) and has_content(file):
                support = merged(base, support, read_support(file))
            write_support(path, support)
            self._support, self._last_seen = support, self._last_seen | {file: (file_version(file), support)}

    @property
    def support(self) -> SupportSet:
        """The examples and settings, as a value that never changes. Assign an earlier one to undo."""
        return self._support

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
        return self._support.normal

    @property
    def false_rejects(self) -> float:
        """The share of good or known images that the threshold is set to reject."""
        return self._support.settings.false_rejects

    @property
    def roi(self) -> Region | dict[str, Region] | None:
        """The (x, y, width, height) that is looked at, or several by name, in a frame of `frame_size`."""
        return dict(self._support.settings.regions) or self._support.settings.roi

    @property
    def frame_size(self) -> Size | None:
        """The (width, height) of the frames that regions count pixels of. Other sizes get them to scale."""
        return self._support.settings.frame_size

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
        return self._add(label, sources)

    def add_object(self, label: str, image: Source, region: Sequence[int]) -> list[Example]:
        """Add one object of an image that may show several, and return the one example.

        Args:
            label: As for `add`.
            image: The whole image.
            region: The (x, y, width, height) of a found object or of a region, as a prediction gives it.
        """
        return self._add(label, [named(image)], Region.of(region))

    def add_folder(self, folder: StrPath) -> list[Example]:
        """`add` for each class of a labelled folder, as `from_folder` takes it."""
        with self._lock:
            return self._enroll(
                self._read(enrolment.labelled_sources(find_classes(folder), self._support.classes))
            )

    def add_examples(self, examples: Iterable[Example]) -> list[Example]:
        """Add another classifier's examples, such as `other.examples`, whatever its model and regions."""
        with self._lock:
            given = list(examples)
            labels = classes_for({example.label for example in given}, self._support.classes)
            arrivals = [enrolment.NewExample(replace(one, label=labels[one.label])) for one in given]
            return self._enroll(arrivals, are_new=False)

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

    def rename(self, label: str, new_label: str) -> None:
        """Give a class another name, with its role and expected count. To merge two classes, use `move`."""
        with self._lock:
            self._change(self._support.renamed(label, new_label))

    def remove(self, label: str) -> None:
        """Forget a class."""
        with self._lock:
            self._change(self._support.without(self._support.of_class(label)))

    def remove_example(self, example: StrPath) -> None:
        """Forget an example, given by its id, its path, or the end of its path."""
        with self._lock:
            self._change(self._support.without([self._support.find(str(example))]))

    def set_roi(self, roi: Roi | None, frame_size: Size | None = None) -> None:
        """Look at other regions, or with None at whole images. The stored examples are cut again.

        Args:
            roi: As for the constructor.
            frame_size: The (width, height) of the frame that they were drawn on. By default, as before.
        """
        with self._lock:
            self.configure(roi=roi, frame_size=self.frame_size if frame_size is None else frame_size)

    def configure(self, **settings: Unpack[SettingOptions]) -> None:
        """Change the settings that are saved: the constructor's, from `roi` on. None is the default."""
        with self._lock:
            self._change(self._support.with_settings(self._support.settings.changed(**settings)))

    def prepare(self) -> Fitted:
        """Learn what inspection needs now, so that `save` keeps it. Otherwise the first `predict` does."""
        if (fitted := self._fitted) and fitted.support is self._support:
            return fitted
        with self._lock:
            if not (self._fitted and self._fitted.support is self._support):
                self._use(fit(self._support, self.encoder, self._progress))
            assert self._fitted
            return self._fitted

    def calibrate(self, folder: StrPath | None) -> None:
        """Set the threshold from images that should be accepted. They are kept, and outlast other changes.

        Args:
            folder: As for `from_folder`. Its images of the normal class count, or with no inspection those of
                every known class. When inspecting, so do those of a folder with no subfolders. Any that is
                among the examples is left out. None removes the calibration.
        """
        with self._lock:
            if folder is None:
                self._support = replace(self._support, calibration=None)
            else:
                self._use(calibrated(self.prepare(), folder))

    def threshold(self, false_rejects: float | None = None) -> float:
        """When inspecting, the score that is an anomaly of 1. Otherwise the novelty above which is unknown.

        Args:
            false_rejects: By default the classifier's. An anomaly is a score divided by the threshold.
        """
        return self.prepare().threshold(false_rejects)

    def held_out_anomalies(self) -> dict[str, float]:
        """Each example's anomaly by its id, as if it were not among the examples. Empty unless inspecting.

        Of many good examples, only those that set the threshold are given.
        """
        return self.prepare().held_out_anomalies()

    def adapt(self, unlabelled: Images) -> None:
        """Learn once from unlabelled images. From then on, each query is predicted on its own.

        Args:
            unlabelled: Images like the queries to come. `[]` undoes the adaptation.
        """
        with self._lock:
            if len(self._support.classes) < 2:
                raise InputError("adapting needs examples of two classes or more: add them first")
            support = self.prepare().support
            pooled = self._overridden(normal=None).encode(unlabelled).pooled
            adaptation = Adaptation(support.layout_key, pooled) if len(pooled) else None
            self._support = replace(support, adaptation=adaptation)

    def read(self, image: Source, max_pixels: int = MAX_PIXELS) -> NamedImage:
        """Decode one image ahead of `predict`, which takes the result as an image.

        Args:
            image: The image. If it is unreadable, ImageError is raised.
            max_pixels: A larger image is refused from its header.
        """
        support, source = self._support, named(image, copy=True)  # a camera may fill its buffer again
        if support.inspects or support.empty_frames or support.settings.roi or support.settings.has_regions:
            return DecodedAhead.of(source, None, max_pixels)
        return DecodedAhead.reduced(source, kept_side(support.model.preprocessing), max_pixels)

    def encode(self, images: Images, *, keep_going: bool = False) -> Encoding:
        """Run the network on queries once, for several calls of `predict`, which takes the result.

        Args:
            images: The queries.
            keep_going: As for `predict`.
        """
        return self.prepare().encode(images, keep_going)

    def predict(
        self,
        images: Images | Encoding,
        *,
        reject: bool | None = None,
        min_confidence: float | None = None,
        alone: bool = False,
        keep_going: bool = False,
        augment: int = 0,
        solver: str = "tim-adm",
        prior: str = "estimated",
        iterations: int | None = None,
        tolerance: float | None = None,
        plain_loss: bool = False,
    ) -> list[Prediction]:
        """One prediction an image, in order.

        Args:
            images: The queries, or what `encode` made of them.
            reject: Give an image that fits no class the status "unknown". By default, as saved.
            min_confidence: Give an answer below this the status "review". By default, as saved.
            alone: Predict each image on its own (inductively). Otherwise they inform each other's answers.
            keep_going: Give an unreadable image the status "error", instead of raising ImageError.
            augment: For the cosine solver, the number of altered copies to make of each example.
            solver, prior, iterations, tolerance, plain_loss: As for `solve`.
        """
        given = {"reject": reject, "min_confidence": min_confidence}
        fitted = self._overridden(**{name: value for name, value in given.items() if value is not None})
        options = SolverOptions(solver, prior, iterations, tolerance, plain_loss)
        return fitted.predict(images, alone=alone, keep_going=keep_going, augment=augment, solver=options)

    def close(self) -> None:
        """Close the encoder, unless it was given to the constructor."""
        if self._owns_encoder:
            self.encoder.close()

    def __enter__(self) -> Classifier:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __copy__(self) -> Classifier:
        """A draft, which shares the encoder and all that was learnt."""
        draft = object.__new__(Classifier)
        draft.__setstate__(vars(self))
        return draft

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_fitted": None, "_variant": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _add(self, label: str, sources: Sequence[NamedImage], region: Region | None = None) -> list[Example]:
        with self._lock:
            label = class_for(label, self._support.classes)
            return self._enroll(self._read([(label, source) for source in sources], region))

    def _read(
        self, labelled: Sequence[tuple[str, NamedImage]], region: Region | None = None
    ) -> list[enrolment.NewExample]:
        with enrolment.reading_examples(labelled, self._support, self._progress, region) as arrivals:
            return enrolment.received(arrivals, self.encoder)

    def _enroll(self, arrivals: Sequence[enrolment.NewExample], are_new: bool = True) -> list[Example]:
        ids, known = {one.example.id for one in arrivals}, {one.id for one in self._support.examples}
        support = self._embedded(enrolment.enrolled(self._support, arrivals))
        added = [example for example in support.examples if example.id in ids]
        for example in added if are_new else ():
            if example.id not in known:
                enrolment.check_one_object(example, support)
        self._support = support
        return added

    def _change(self, support: SupportSet) -> None:
        self._support = self._embedded(support)

    def _embedded(self, support: SupportSet) -> SupportSet:
        """Every change is embedded before it is kept, so that one which fails changes nothing."""
        return enrolment.embedded(
            _checked(support, self.encoder.bundle), self.encoder, self._progress
        ).support

    def _use(self, fitted: Fitted) -> None:
        _warn_of_news(fitted, self._fitted)
        self._support, self._fitted = fitted.support, fitted

    def _overridden(self, **settings: Any) -> Fitted:
        """The fit for one call's settings, which are not kept."""
        support = self._support
        if (wanted := support.settings.changed(**settings)) == support.settings:
            return self.prepare()
        origin, fitted = self._variant or (None, None)
        if not (fitted and origin is support and fitted.support.settings == wanted):
            derived = {**support.derived, **(fitted.support.derived if fitted else {})}
            earlier, fitted = (
                fitted,
                fit(replace(support, settings=wanted, derived=derived), self.encoder, self._progress),
            )
            _warn_of_news(fitted, earlier or self._fitted)
            self._variant = support, fitted
        return fitted


def _warn_of_news(fitted: Fitted, earlier: Fitted | None) -> None:
    told = (earlier.doubt, *earlier.notes) if earlier else ()
    for note in filter(None, (fitted.doubt, *fitted.notes)):
        if note not in told:
            log.warning("%s", note)


def _settings_among(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in RUNTIME_OPTIONS}


def _checked(support: SupportSet, bundle: Bundle) -> SupportSet:
    """Refuse a normal class where inspection is impossible."""
    if support.settings.normal and (reason := why_no_patches(support, bundle)):
        raise InputError(reason)
    return support


def _bundle_of(model: ModelLike) -> Bundle:
    bundle = model.bundle if isinstance(model, Encoder) else open_bundle(model)
    if not bundle.manifest.trained:
        raise BundleError(
            f"{bundle.manifest.name} has random weights, which serve for timing only: "
            "export it with --checkpoint FILE, or use another --model"
        )
    return bundle
