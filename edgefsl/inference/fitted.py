"""Fitted: all that prediction needs. It never changes, and is replaced whole."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from edgefsl.encoder import Encoder, Inputs
from edgefsl.errors import InputError
from edgefsl.images import Images, NamedImage, Source, as_sources, kept_side, read_each, read_image
from edgefsl.images.resize import Size
from edgefsl.images.sources import errors_named, named
from edgefsl.inference.classifying import INDUCTIVE, CropClassifier, HeadOptions
from edgefsl.inference.encoding import EncodedCrop, EncodedScene, Encoding
from edgefsl.inference.grey import NightFilter
from edgefsl.inference.scene import Scene
from edgefsl.inference.verdicts import Rules
from edgefsl.locating.image_check import ImageCheck
from edgefsl.locating.locator import Locator
from edgefsl.prediction import Prediction
from edgefsl.solvers import Features, SolverOptions
from edgefsl.support.example import embedding_of
from edgefsl.support.support_set import SupportSet

if TYPE_CHECKING:
    from edgefsl.inference.inspector import Inspector


@dataclass(frozen=True, eq=False)
class Fitted:
    """What `fit` makes of a support set. It works from any thread."""

    support: SupportSet  # with what was learnt from it, ready to be saved
    encoder: Encoder
    locator: Locator
    classifier: CropClassifier
    inspectors: Mapping[str, "Inspector"]  # by bank
    obstacle: str | None  # why it can't predict
    notes: Sequence[str]  # warnings for the user
    progress: bool = False

    @property
    def digest(self) -> str:
        return self.support.digest

    @property
    def inspects(self) -> bool:
        return self.support.inspects

    @property
    def gives_verdict(self) -> bool:
        return self._rules.gives_verdict

    @property
    def finds(self) -> bool:
        return self.locator.find is not None

    @property
    def has_regions(self) -> bool:
        return self.support.settings.has_regions

    @property
    def doubt(self) -> str | None:
        """Why no part can pass, if none can."""
        return next((one.doubt for one in self.inspectors.values() if one.doubt), None)

    @property
    def left_out(self) -> list[str]:
        """The ids of the good examples that are outliers."""
        return sorted({row.example.id for one in self.inspectors.values() for row in one.outliers})

    @property
    def calibrated(self) -> int:
        """The number of calibration images that set the threshold."""
        return max((one.calibrated for one in self.inspectors.values()), default=self.classifier.calibrated)

    @property
    def uses_calibration_ratio(self) -> bool:
        """Whether a format 2 calibration, which has no images, sets the threshold."""
        support = self.support
        if support.normal:
            return bool(support.calibration_ratio("anomaly", [support.normal]))
        return support.settings.reject and bool(support.calibration_ratio("novelty", support.classes))

    @cached_property
    def wanted(self) -> Size | None:
        """How far an image may be reduced as it is decoded. None is not at all."""
        side = kept_side(self.support.model.preprocessing)
        sizes = [one.references.wanted for one in self.inspectors.values()]
        if self.locator.needs_full_size or None in sizes:
            return None
        widths, heights = zip((side, side), *filter(None, sizes), strict=True)
        return max(widths), max(heights)

    def activate(self) -> None:
        """Do now what the first prediction would otherwise have to."""
        self.classifier.activate()
        for inspector in self.inspectors.values():
            inspector.activate()

    def threshold(self, false_rejects: float | None = None) -> float:
        """See `Classifier.threshold`."""
        settings = self.support.settings
        rate = (
            settings if false_rejects is None else settings.changed(false_rejects=false_rejects)
        ).false_rejects
        if self.obstacle:
            raise InputError(self.obstacle)
        first = next(iter(self.inspectors.values()), None)
        return (first.head if first else self.classifier.head()).threshold(rate)

    def held_out_anomalies(self) -> dict[str, float]:
        """See `Classifier.held_out_anomalies`."""
        found = [item for one in self.inspectors.values() for item in one.held_out_anomalies().items()]
        return {row.example.id: anomaly for row, anomaly in sorted(found, key=lambda item: item[1])}

    def locate(self, image: Source) -> Scene:
        """Decode one image, and find where to look in it. Raises ImageError."""
        source = named(image)
        if isinstance(source, Scene) and (source.key == self.digest or source.is_one_object):
            return source
        decoded = read_image(source, self.wanted)
        with errors_named(source.name):
            area, crops = self.locator.locate(decoded)
        # Objects change how a frame looks, and each is checked on its own before it passes.
        check = self._checks[self.inspects and not (self.finds and crops)]
        return Scene(source.name, source, area, crops, self.support.model.preprocessing, check, self.digest)

    def encode(self, images: Images | Encoding, keep_going: bool = False) -> Encoding:
        """Run the networks on the crops of some images, in bounded memory."""
        if isinstance(images, Encoding):
            if images.key == self.digest:
                return images
            keep_going, images = keep_going or bool(images.errors), images.sources
        sources, title = as_sources(images), "Inspecting" if self.inspects else "Embedding"
        with read_each(
            sources, self._read, self.encoder.backend.batch_size, title if self.progress else None
        ) as results:
            pooled, scenes, errors = self.encoder.run(results, keep_going)
        return Encoding(self.digest, sources, scenes, errors, pooled)

    def predict(
        self,
        images: Images | Encoding,
        *,
        alone: bool = False,
        keep_going: bool = False,
        augment: int = 0,
        solver: SolverOptions = INDUCTIVE.solver,
    ) -> list[Prediction]:
        """See `Classifier.predict`."""
        options = HeadOptions(solver, alone, augment)
        if self.obstacle:
            raise InputError(self.obstacle)
        if self.inspects and not options.solver.is_default:
            raise InputError("inspection predicts each image on its own, and takes no solver options")
        if not self.inspects:
            self.classifier.check(options)  # before any image is read
        encoding, rules = self.encode(images, keep_going), self._rules
        answers = self._inspect(encoding) if self.inspects else iter(self._classify(encoding, options))
        scenes, predictions = iter(encoding.scenes), []
        for position, source in enumerate(encoding.sources):
            if error := encoding.errors.get(position):
                predictions.append(rules.unreadable(error.source, error.reason))
            else:
                scene = next(scenes)
                predictions.append(rules.decide(source.name, scene, list(islice(answers, len(scene.crops)))))
        return predictions

    def _read(self, source: NamedImage) -> Inputs[EncodedScene]:
        scene = self.locate(source)
        with errors_named(source.name):
            inputs, flaw = list(map(self._night_filter, scene.inputs())), scene.flaw
        crops = []
        for crop, ready in zip(scene.crops, inputs, strict=True):
            inspector = self.inspectors.get(self.locator.bank_of(crop.name))
            matches = inspector.references.match(self.encoder.patches, crop) if inspector else None
            crops.append(EncodedCrop(ready.info, matches))
        needs_pooled = not self.inspects or self.support.settings.reject or self._may_be_idle
        pixels = [ready.pixels for ready in inputs] if needs_pooled else []
        return pixels, EncodedScene(scene.size, crops, flaw, scene.is_one_object)

    def _classify(self, encoding: Encoding, options: HeadOptions) -> list[Prediction]:
        return self.classifier.predict(Features(encoding.pooled), encoding.appearances, options)

    def _inspect(self, encoding: Encoding) -> Iterator[Prediction]:
        classified = self._classify(encoding, INDUCTIVE) if self._may_be_idle else None
        for row, (info, matches) in enumerate(encoding.crops):
            if classified and classified[row].label == self.support.idle:
                yield classified[row]
            elif matches:
                inspector = self.inspectors[self.locator.bank_of(info.name)]
                yield inspector.predict(matches, info.appearance, Features(encoding.pooled[row : row + 1]))
            else:  # an object that another classifier located
                yield Prediction(
                    "", None, "review", reason="the classifier changed while the part was in view"
                )

    @property
    def _may_be_idle(self) -> bool:
        """Whether a crop can show the empty scene, which the finder's never do."""
        return bool(self.support.idle) and not self.finds

    @cached_property
    def _rules(self) -> Rules:
        return Rules(self.support)

    @cached_property
    def _night_filter(self) -> NightFilter:
        return NightFilter(self.support)

    @cached_property
    def _checks(self) -> dict[bool, ImageCheck]:
        """The image check of whole scenes, by whether it is strict."""
        areas = [embedding_of(example).area for example in self.support.examples]
        return {strict: ImageCheck(areas, self.support.window, strict) for strict in {False, self.inspects}}
