"""From images to predictions: the encoder gives their features, and a head scores them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl.encoder import Encoder, Encoding
from edgefsl.errors import ImageError, InputError
from edgefsl.images import Images, Region, as_sources, read_each
from edgefsl.images.datasets import labelled_images
from edgefsl.inference.copies import Copies
from edgefsl.inference.enrolment import with_thumbnails
from edgefsl.inference.fitting import Method, fit_head, inspects
from edgefsl.inference.grey import GreyFilter
from edgefsl.prediction import Prediction, Status
from edgefsl.solvers.calibration import MIN_CALIBRATION_IMAGES
from edgefsl.solvers.features import Features
from edgefsl.solvers.heads import UNKNOWN, Head
from edgefsl.solvers.inspection import InspectionHead, hot_spot
from edgefsl.support.example import class_for, without_examples
from edgefsl.support.support_set import Settings, SupportSet

MAX_MEDIAN_SHIFT = 0.05  # of the band of values that thermal examples fill


class Batch(NamedTuple):
    """Queries that go through one head together."""

    head: Head
    positions: Sequence[int]  # among the images of the call
    features: Features
    clipped: Sequence[bool]  # the network did not see how far outside the intensity window a spot lies
    region: Region | None = None  # what a heat map covers of the source


class Predictor:
    """Predicts by one support set, and fits each head once. It works from any thread."""

    def __init__(self, support: SupportSet, encoder: Encoder, progress: bool, copies: Copies | None) -> None:
        self.support, self._encoder, self._progress = support, encoder, progress
        self.copies = copies or Copies(encoder, progress)
        self._grey_filter = GreyFilter(support)
        self._heads: dict[Method, Head] = {}

    def head(self, method: Method) -> Head:
        if method not in self._heads:
            views = self.copies.views(self.support, method.grey, method.augment)
            self._heads[method] = fit_head(self.support, method, views, self._encoder.backend.kernel)
        return self._heads[method]

    def encode(self, images: Images | Encoding, keep_going: bool) -> Encoding:
        """Embed images as queries, unless that is done already."""
        if isinstance(images, Encoding):
            return images
        sources, framing = as_sources(images), self.support.framing
        return self._encoder.encode(
            sources, framing, alter=self._grey_filter, keep_going=keep_going, progress=self._progress
        )

    def predict(
        self, images: Images | Encoding, method: Method, settings: Settings, keep_going: bool
    ) -> list[Prediction]:
        """One prediction an image, in order."""
        support = self.support
        method = replace(method, inspect=inspects(support, self._encoder.bundle, settings.reject))
        if len(support.classes) == 1 and not (settings.reject or method.inspect):
            raise InputError(
                f"{support.classes[0]} (with {support.examples[0].name}) is the only class: add a second "
                "class, or use --normal LABEL or --reject (reject=True) to find what is unlike this one"
            )
        head = self.head(method)  # refuses bad options before any image is read
        if isinstance(images, Encoding) or not method.inspect or settings.reject or support.idle:
            queries = self.encode(images, keep_going)
        else:  # patches alone will do
            sources = as_sources(images)
            queries = Encoding(sources, Features(np.empty((len(sources), 0), np.float32)), [], {})

        errors, names = dict(queries.errors), queries.names
        predictions: dict[int, Prediction] = {}
        if method.inspect:
            batches = self._with_patches(queries, cast(InspectionHead, head), errors)
        else:
            batches = self._by_colour(queries, method)
        for batch in batches:
            predictions.update(zip(batch.positions, self._predictions(batch, names, settings), strict=True))
        for position, error in errors.items():
            if not (keep_going or isinstance(images, Encoding)):  # an encoding's errors were asked for
                raise error
            predictions[position] = Prediction(error.source, None, "error", error=error.reason)
        return [predictions[position] for position in range(len(names))]

    def calibrated(self, folder: StrPath) -> SupportSet:
        """The support set, with the scores of a folder's images that should pass and are not examples."""
        support, settings = self.support, self.support.settings
        inspect = inspects(support, self._encoder.bundle, settings.reject)
        if not (inspect or settings.reject):
            raise InputError("there is no threshold to calibrate: set --normal LABEL or --reject first")
        accepted = [str(support.normal)] if inspect else support.classes
        labelled = labelled_images(folder)
        labels = [label for label in labelled if class_for(label, support.classes) in accepted]
        paths = without_examples([path for label in labels for path in labelled[label]], support.examples)
        predictions = self.predict(paths, Method(), settings, keep_going=False)
        found = [one.anomaly if inspect else one.novelty for one in predictions]
        scores = np.array([score for score in found if score is not None])  # an idle image has no anomaly
        if len(scores) < MIN_CALIBRATION_IMAGES:
            raise InputError(
                f"{folder} has {len(scores)} images of {', '.join(accepted)} that are not examples, "
                f"and calibrating needs {MIN_CALIBRATION_IMAGES}"
            )
        if inspect:
            scores *= self.head(Method(inspect)).threshold(settings.false_rejects)
        return support.with_derived("calibration", {"scores" if inspect else "novelty": scores})

    def _by_colour(self, queries: Encoding, method: Method) -> Iterator[Batch]:
        """Grey images, as from a camera at night, go to a head that knows grey copies of the examples."""
        grey = np.array([one.grey and not one.flat for one in queries.appearances], bool)
        grey &= grey.any() and len(self._grey_classes) < len(self.support.classes)
        if grey.any() and self._grey_classes:  # being grey may be what marks those, so they come first
            answers = self.head(Method()).predict(queries.features).answers
            grey &= ~np.isin(answers, self._grey_classes)
        positions, clipped = np.array(queries.indices), np.array([one.clipped for one in queries.appearances])
        for in_grey in set(grey.tolist()):
            rows = slice(None) if (grey == in_grey).all() else grey == in_grey
            head = self.head(replace(method, grey=in_grey))
            yield Batch(head, positions[rows].tolist(), queries.features[rows], clipped[rows].tolist())

    def _with_patches(
        self, queries: Encoding, head: InspectionHead, errors: dict[int, ImageError]
    ) -> Iterator[Batch]:
        """The empty scenes, then each other image with its patches. An unreadable one goes into `errors`."""
        positions, is_part = np.array(queries.indices, int), head.needs_patches(queries.features)
        if idle := positions[~is_part].tolist():
            yield Batch(head, idle, queries.features[~is_part], [False] * len(idle))
        match = partial(self._encoder.patches.match, self.support.framing, head.references)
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
        is_shifted = _shifted(batch.features, self.support)
        for row, (position, clipped) in enumerate(zip(batch.positions, batch.clipped, strict=True)):
            answer, confidence = scores.answers[row], float(scores.confidence[row])
            status: Status = "ok"
            if answer == UNKNOWN or (settings.reject and clipped):
                status = "unknown"
            elif confidence < settings.min_confidence or clipped or is_shifted[row]:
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
    def _grey_classes(self) -> list[int]:
        """The classes whose examples are all in grey."""
        seen = [(example.label, example.appearance) for example in with_thumbnails(self.support).examples]
        grey = {label for label, one in seen if one and one.grey and not one.flat}
        grey -= {label for label, one in seen if one and not one.grey}
        return [target for target, label in enumerate(self.support.classes) if label in grey]


def _shifted(queries: Features, support: SupportSet) -> np.ndarray:
    """Which thermal images (Q,) leave the examples' band, and are hotter or colder than each of them."""
    window = support.window
    known = window and window.is_stretched and [one.statistics for one in support.examples if one.statistics]
    if not (window and known) or queries.thumbnails is None:
        return np.zeros(len(queries), bool)
    levels = np.quantile(queries.thumbnails, [0, 0.5, 1], axis=(1, 2, 3))
    darkest, median, brightest = window.black + levels / 255 * (window.white - window.black)
    (lowest, lowest_median, _), (_, highest_median, highest) = np.min(known, axis=0), np.max(known, axis=0)
    margin = MAX_MEDIAN_SHIFT * (highest - lowest)
    colder = (darkest < lowest) & (median < lowest_median - margin)
    return colder | ((brightest > highest) & (median > highest_median + margin))


def _box(heatmap: np.ndarray, region: Region) -> Region:
    """The heat map's hot spot, in the pixels of the image that `region` was cropped from."""
    rows, columns = heatmap.shape
    box = Region(*hot_spot(heatmap)).scaled((columns, rows), (region.width, region.height))
    return box._replace(x=box.x + region.x, y=box.y + region.y)
