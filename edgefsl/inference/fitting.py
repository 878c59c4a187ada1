"""Choosing between inspection and classification, and fitting either once for each support set."""

import logging
import threading
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from edgefsl.bundle import Bundle
from edgefsl.encoder import Encoder, Encoding
from edgefsl.errors import ImageError, InputError
from edgefsl.images import Images, NetworkInput, as_sources
from edgefsl.inference.inspector import Inspector, with_references
from edgefsl.inference.predictor import Copies, Method, Predictor
from edgefsl.prediction import Prediction
from edgefsl.support.example import class_for
from edgefsl.support.reading import with_appearances
from edgefsl.support.support_set import Settings, SupportSet

log = logging.getLogger(__name__)

Results = Mapping[int, Prediction | ImageError]  # by the image's position


class Fitted(NamedTuple):
    given: SupportSet
    support: SupportSet  # `given`, with whatever was worked out on the way
    predictor: Inspector | Predictor


class Fitter:
    """Fits predictors, and keeps those of the latest support set. It works from any thread."""

    def __init__(self, encoder: Encoder, progress: bool) -> None:
        self._encoder, self._progress = encoder, progress
        self._copies = Copies(encoder, progress)
        self._lock = threading.Lock()  # so that threads which need the same bank learn it once
        self._latest: dict[str | None, Fitted] = {}  # by the normal class
        self._warned: set[str] = set()

    def normal(self, support: SupportSet, settings: Settings) -> str | None:
        """The class that was named; or with `reject`, a lone one, if the bundle and the examples allow."""
        if settings.normal:
            return class_for(settings.normal, support.classes)
        lone = support.lone_class if settings.reject else None
        if lone is None or (obstacle := _obstacle(support, self._encoder.bundle)) is None:
            return lone
        if obstacle not in self._warned:
            self._warned.add(obstacle)
            log.warning("Inspection is off, so small defects will be missed. %s", obstacle)
        return None

    def fit(self, support: SupportSet, normal: str | None, described: bool = False) -> Fitted:
        """The Inspector for `normal`, or else the Predictor.

        `described` asks for what the examples look like, which only a large format 1 file lacks.
        """
        with self._lock:
            last = self._latest.get(normal)
            is_current = last and support in (last.given, last.support)
            if last and is_current and not (described and last.support.features.thumbnails is None):
                return last
            fitted = self._fit(support, normal, described)
            self._latest = {name: one for name, one in self._latest.items() if one.support is support}
            self._latest[normal] = fitted
            return fitted

    def predict(
        self,
        support: SupportSet,
        images: Images | Encoding,
        method: Method,
        settings: Settings,
        keep_going: bool,
    ) -> tuple[Fitted, list[Prediction]]:
        """What was fitted, and one prediction an image."""
        normal = self.normal(support, settings)
        if len(support.classes) == 1 and not (settings.reject or normal):
            raise InputError(
                f"{support.classes[0]} (with {support.examples[0].name}) is the only class: add a second "
                "class, or use --normal LABEL or --reject (reject=True) to find what is unlike this one"
            )
        fitted = self.fit(support, normal, described=settings.reject)
        keep_going |= isinstance(images, Encoding)  # its errors were asked for
        if isinstance(fitted.predictor, Inspector):
            if method.augment or not method.options.is_default:
                raise InputError("inspection predicts each image on its own, and takes no solver options")
            results = self._inspect(fitted.predictor, support, images, settings, keep_going)
        else:
            fitted.predictor.head(method)  # refuses options that don't go together, before any image is read
            encoding = self.encode(fitted.support, images, keep_going)
            if any(one.grey and not one.flat for one in encoding.appearances):
                fitted = self.fit(support, None, described=True)
            assert isinstance(fitted.predictor, Predictor)
            results = {**encoding.errors, **fitted.predictor.predict(encoding, method, settings)}
        return fitted, [_prediction(results[index], keep_going) for index in range(len(results))]

    def encode(self, support: SupportSet, images: Images | Encoding, keep_going: bool) -> Encoding:
        """Embed images as queries, unless that is done already."""
        if isinstance(images, Encoding):
            return images
        framing = support.framing
        alter = NetworkInput.in_grey if framing.form and framing.form.all_grey else None
        return self._encoder.encode(
            as_sources(images), framing, alter=alter, keep_going=keep_going, progress=self._progress
        )

    def _fit(self, given: SupportSet, normal: str | None, described: bool) -> Fitted:
        if not given.classes:
            raise InputError("the classifier has no examples: add some first")
        support = with_appearances(given) if described and given.features.thumbnails is None else given
        predictor: Inspector | Predictor
        if normal is None:
            predictor = Predictor(support, self._encoder.backend.kernel, self._copies)
        elif normal in support.classes:
            check_normal(support, self._encoder.bundle)
            support = with_references(support, normal, self._encoder.patches, self._progress)
            predictor = Inspector(support, normal)
        else:
            raise InputError(
                f"the normal class {normal} has no examples: the classes are {', '.join(support.classes)}"
            )

        calibration = support.derived.get("calibration")
        is_saved_choice = normal == self.normal(support, support.settings)  # and not just one call's
        if calibration and is_saved_choice and calibration.key != predictor.calibration_key:
            log.warning("The examples or settings have changed, so the calibration is left out")
            support = support.with_derived("calibration", None)
        return Fitted(given, support, predictor)

    def _inspect(
        self,
        inspector: Inspector,
        support: SupportSet,
        images: Images | Encoding,
        settings: Settings,
        keep_going: bool,
    ) -> Results:
        predict = partial(
            inspector.predict, self._encoder.patches, settings=settings, progress=self._progress
        )
        if not (isinstance(images, Encoding) or inspector.needs_pooled(settings)):
            return dict(enumerate(predict(as_sources(images), None)))
        encoding = self.encode(support, images, keep_going)
        found = predict([encoding.sources[index] for index in encoding.indices], encoding.features)
        return {**encoding.errors, **dict(zip(encoding.indices, found, strict=True))}


def check_normal(support: SupportSet, bundle: Bundle) -> None:
    """Refuse a normal class where inspection is impossible."""
    if support.settings.normal and (obstacle := _obstacle(support, bundle)):
        raise InputError(obstacle)


def _obstacle(support: SupportSet, bundle: Bundle) -> str | None:
    """Why these examples cannot be inspected with this bundle, and the fix; or None if they can."""
    if bundle.outdated:
        return (
            f"{bundle.path} is of format 1, which cannot inspect: replace it with a new export, "
            f"from `edgefsl export --backbone {bundle.manifest.name}`"
        )
    if bundle.patch_layout is None:
        return f"{bundle.manifest.name} has no patch features, and cannot inspect: use another --model"
    if reduced := next((example for example in support.examples if example.reduced), None):
        return f"{reduced.name} was stored in format 1, too small to inspect: enroll the originals again"
    return None


def _prediction(result: Prediction | ImageError, keep_going: bool) -> Prediction:
    if isinstance(result, Prediction):
        return result
    if not keep_going:
        raise result
    return Prediction(result.source, None, "error", error=result.reason)
