"""The way from images to predictions: encode them, give their features to a head, and word its answers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl.encoder import Encoder, Encoding
from edgefsl.errors import ImageError, InputError
from edgefsl.images import Images, NetworkInput, Region, as_sources, read_each
from edgefsl.images.datasets import labelled_images
from edgefsl.inference.enrolment import with_thumbnails
from edgefsl.inference.fitting import Method, fit_head, inspects
from edgefsl.prediction import Prediction, Status
from edgefsl.solvers.calibration import MIN_CALIBRATION_IMAGES
from edgefsl.solvers.features import Features
from edgefsl.solvers.heads import UNKNOWN, Head
from edgefsl.solvers.inspection import InspectionHead, hot_spot
from edgefsl.solvers.patches import References
from edgefsl.support.augmentation import MAX_VIEWS, altered
from edgefsl.support.example import class_for, without_examples
from edgefsl.support.support_set import Derived, Settings, SupportSet


class Batch(NamedTuple):
    """Queries that go through one head together."""

    head: Head
    positions: Sequence[int]  # among the images of the call
    features: Features
    clipped: Sequence[bool]  # the network did not see how far outside the intensity window a spot lies
    region: Region | None = None  # what a heat map covers of the source


class Predictor:
    """Predicts by one support set, and fits each head once. It works from any thread.

    Args:
        support: The examples.
        encoder: Embeds the queries, and altered copies of the examples.
        progress: Show progress bars on stderr.
        previous: The predictor of an earlier support set, whose grey copies need not be embedded again.
    """

    def __init__(
        self, support: SupportSet, encoder: Encoder, progress: bool, previous: "Predictor | None" = None
    ) -> None:
        self.support, self._encoder, self._progress = support, encoder, progress
        self._heads: dict[Method, Head] = {}
        self._grey: dict[bytes, Features] = previous._grey if previous else {}  # by the features in colour

    def head(self, method: Method | None = None) -> Head:
        """The head for `method`, or for the saved settings. It refuses options that don't go together."""
        method = method or Method(inspects(self.support, self._encoder.bundle, self.support.settings.reject))
        if method not in self._heads:
            self._heads[method] = fit_head(
                self.support, method, self._views(method), self._encoder.backend.kernel
            )
        return self._heads[method]

    def encode(self, images: Images | Encoding, keep_going: bool) -> Encoding:
        """Embed images as queries, unless that is done already."""
        if isinstance(images, Encoding):
            return images
        framing = self.support.framing
        alter = NetworkInput.in_grey if framing.form and framing.form.all_grey else None
        return self._encoder.encode(
            as_sources(images), framing, alter=alter, keep_going=keep_going, progress=self._progress
        )

    def predict(
        self, images: Images | Encoding, method: Method, settings: Settings, keep_going: bool
    ) -> list[Prediction]:
        """One prediction an image, in order."""
        support = self.support
        method = method._replace(inspect=inspects(support, self._encoder.bundle, settings.reject))
        if len(support.classes) == 1 and not (settings.reject or method.inspect):
            raise InputError(
                f"{support.classes[0]} (with {support.examples[0].name}) is the only class: add a second "
                "class, or use --normal LABEL or --reject (reject=True) to find what is unlike this one"
            )
        self.head(method)  # refuses bad options before any image is read
        if isinstance(images, Encoding) or not method.inspect or settings.reject or support.idle:
            queries = self.encode(images, keep_going)
        else:  # patches alone will do
            sources = as_sources(images)
            queries = Encoding(sources, Features(np.empty((len(sources), 0), np.float32)), [], {})

        errors, names = dict(queries.errors), queries.names
        predictions: dict[int, Prediction] = {}
        batches = (
            self._inspected(queries, method, errors) if method.inspect else self._classified(queries, method)
        )
        for batch in batches:
            predictions.update(zip(batch.positions, self._predictions(batch, names, settings), strict=True))
        for position, error in errors.items():
            if not (keep_going or isinstance(images, Encoding)):  # an encoding's errors were asked for
                raise error
            predictions[position] = Prediction(error.source, None, "error", error=error.reason)
        return [predictions[position] for position in range(len(names))]

    def calibration(self, folder: StrPath) -> Derived:
        """The scores of a labelled folder's images that should be accepted, and are not examples."""
        support, settings = self.support, self.support.settings
        inspect = inspects(support, self._encoder.bundle, settings.reject)
        if not (inspect or settings.reject):
            raise InputError("there is no threshold to calibrate: set --normal LABEL or --reject first")
        accepted = [str(support.normal)] if inspect else support.classes
        labelled = labelled_images(folder)
        labels = [label for label in labelled if class_for(label, support.classes) in accepted]
        paths = without_examples([path for label in labels for path in labelled[label]], support.examples)
        found = [
            one.anomaly if inspect else one.novelty for one in self.predict(paths, Method(), settings, False)
        ]
        scores = np.array([score for score in found if score is not None])  # an idle image has no anomaly
        if len(scores) < MIN_CALIBRATION_IMAGES:
            raise InputError(
                f"{folder} has {len(scores)} images of {', '.join(accepted)} that are not examples, "
                f"and calibrating needs {MIN_CALIBRATION_IMAGES}"
            )
        unit = self.head().threshold(settings.false_rejects) if inspect else 1
        return Derived(support.calibration_key(inspect), {"scores": scores * unit})

    def _classified(self, queries: Encoding, method: Method) -> Iterator[Batch]:
        """Grey images, as from a camera at night, go to a head that knows grey copies of the examples."""
        grey = np.array([one.grey and not one.flat for one in queries.appearances], bool)
        grey &= grey.any() and not self._has_grey_class
        positions, clipped = np.array(queries.indices), np.array([one.clipped for one in queries.appearances])
        for in_grey in set(grey.tolist()):
            rows = slice(None) if (grey == in_grey).all() else grey == in_grey
            head = self.head(method._replace(grey=in_grey))
            yield Batch(head, positions[rows].tolist(), queries.features[rows], clipped[rows].tolist())

    def _inspected(self, queries: Encoding, method: Method, errors: dict[int, ImageError]) -> Iterator[Batch]:
        """The empty scenes; and then each other image with its patches, or else its entry in `errors`."""
        head, positions = cast(InspectionHead, self.head(method)), np.array(queries.indices, int)
        is_part = head.needs_patches(queries.features)
        if not is_part.all():
            yield Batch(
                head, positions[~is_part].tolist(), queries.features[~is_part], [False] * sum(~is_part)
            )
        match = partial(
            self._encoder.patches.match, framing=self.support.framing, references=self._references
        )
        parts = [queries.sources[position] for position in positions[is_part]]
        with read_each(parts, match, progress="Inspecting" if self._progress else None) as results:
            for row, found in zip(np.flatnonzero(is_part), results, strict=True):
                if isinstance(found, ImageError):
                    errors[positions[row]] = found
                else:
                    features = replace(queries.features[row : row + 1], patches=found.patches)
                    yield Batch(head, [positions[row]], features, [found.clipped], found.region)

    def _predictions(self, batch: Batch, names: Sequence[str], settings: Settings) -> Iterator[Prediction]:
        scores = batch.head.predict(batch.features, settings.false_rejects, settings.reject)
        for row, (position, clipped) in enumerate(zip(batch.positions, batch.clipped, strict=True)):
            answer, confidence = scores.answers[row], float(scores.confidence[row])
            status: Status = "ok"
            if answer == UNKNOWN or (settings.reject and clipped):
                status = "unknown"
            elif confidence < settings.min_confidence or clipped:
                status = "review"
            anomaly = heatmap = box = None
            if scores.anomaly is not None and scores.heatmaps is not None and batch.region:
                anomaly, heatmap = float(scores.anomaly[row]), scores.heatmaps[row]
                box = _box(heatmap, batch.region) if anomaly > 1 else None
            yield Prediction(
                path=names[position],
                label=None if status == "unknown" else self.support.classes[answer],
                status=status,
                confidence=confidence,
                novelty=None if scores.novelty is None else float(scores.novelty[row]),
                nearest=self.support.examples[scores.nearest[row]],
                anomaly=anomaly,
                box=box,
                heatmap=heatmap,
                _classes=self.support.classes,
                _row=scores.probabilities[row],
            )

    @cached_property
    def _references(self) -> References:
        """One object for every frame, so that a GPU keeps its copy of the bank."""
        return References.from_arrays(self.support.derived["references"].arrays)

    @cached_property
    def _has_grey_class(self) -> bool:
        """Whether some class is all in grey, so that being grey may be what marks it."""
        seen = [(example.label, example.appearance) for example in with_thumbnails(self.support).examples]
        grey = {label for label, one in seen if one and one.grey and not one.flat}
        return bool(grey - {label for label, one in seen if one and not one.grey})

    def _views(self, method: Method) -> list[Features]:
        """The features of the examples, in grey if asked, and of `method.augment` altered copies of each."""
        if method.augment not in range(MAX_VIEWS + 1):
            raise InputError(f"augment must be a whole number from 0 to {MAX_VIEWS}, not {method.augment!r}")
        if method.augment and method.options.solver != "cosine":
            raise InputError(f"augment is an option of the cosine solver, not of {method.options.solver}")
        support = self.support
        views = [self._grey_features() if method.grey else support.features]
        for view in range(method.augment):
            alter = partial(altered, view=view, grey=method.grey)
            views.append(
                self._encoder.encode(support.examples, support.example_framing, alter=alter).features
            )
        return views

    def _grey_features(self) -> Features:
        support, known = self.support, self._grey
        keys = [row.tobytes() for row in support.features.pooled]
        lacking = {key: one for key, one in zip(keys, support.examples, strict=True) if key not in known}
        copies = self._encoder.encode(
            [*lacking.values()], support.example_framing, alter=NetworkInput.in_grey, progress=self._progress
        )
        known = known | {key: copies.features[row : row + 1] for row, key in enumerate(lacking)}
        self._grey = {key: known[key] for key in keys}
        return Features.concatenate([known[key] for key in keys])


def _box(heatmap: np.ndarray, region: Region) -> Region:
    """The heat map's hot spot, in the pixels of the image that `region` was cropped from."""
    box = Region(*hot_spot(heatmap)).scaled(
        (heatmap.shape[1], heatmap.shape[0]), (region.width, region.height)
    )
    return box._replace(x=box.x + region.x, y=box.y + region.y)
