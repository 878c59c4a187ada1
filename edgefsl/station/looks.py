"""What the served classifier makes of one image, on the way from its pixels to its prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from edgefsl.errors import ImageError
from edgefsl.images import NamedImage
from edgefsl.inference.scene import Scene
from edgefsl.prediction import Prediction, Verdict
from edgefsl.station.serving import Served

OnBatch = Callable[[list[Prediction]], None]


@dataclass(eq=False)
class Look:
    """One image as one classifier sees it. The frames of an unchanged scene share a look."""

    served: Served
    scene: Scene | None = None  # None if the image is unreadable, or the classifier cannot predict
    prediction: Prediction | None = None  # None until `predict` has run; with finding it seldom has to
    error: str | None = None  # why the image is unreadable

    @classmethod
    def at(cls, image: NamedImage, served: Served) -> "Look":
        """Decode an image, and locate what is to be predicted in it."""
        if served.fitted.obstacle:
            return cls(served, prediction=None if served.healthy else fault(image.name, str(served.reason)))
        try:
            return cls(served, served.fitted.locate(image))
        except ImageError as error:
            verdict: Verdict | None = "fault" if served.fitted.gives_verdict else None
            prediction = replace(fault(image.name, error.reason), verdict=verdict)
            return cls(served, prediction=prediction, error=error.reason)

    def answer(self, name: str) -> Prediction:
        """The prediction, or a fault where the classifier has not been taught enough to give one."""
        return self.prediction or fault(name, str(self.served.reason))

    @property
    def flaw(self) -> str | None:
        """What is wrong with the whole image, such as a covered lens."""
        return self.scene.fault if self.scene else None


def predict(looks: Sequence[Look], on_batch: OnBatch) -> None:
    """Give each look that lacks one its prediction, in one call for each classifier."""
    waiting = [look for look in dict.fromkeys(looks) if look.scene and not look.prediction]
    for fitted, run in groupby(waiting, lambda look: look.served.fitted):
        batch = list(run)
        predictions = fitted.predict([look.scene for look in batch], alone=True, keep_going=True)
        for look, prediction in zip(batch, predictions, strict=True):
            look.prediction = prediction
        on_batch(predictions)


def fault(name: str, reason: str) -> Prediction:
    """The answer where there is nothing to judge, or nothing to judge it with."""
    return Prediction(name, None, "error", error=reason, verdict="fault", reason=reason)
