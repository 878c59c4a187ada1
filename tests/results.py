"""Results for a station's sinks, made without a camera or a network."""

from datetime import datetime, timedelta, timezone

import numpy as np

from edgefsl.images import NamedImage
from edgefsl.prediction import Prediction
from edgefsl.station.results import ClassifierNotice, Result

START = datetime(2027, 1, 4, 6, tzinfo=timezone.utc)


def noise(side=64):
    """An image that does not compress: its two files take 20 kB at the default size."""
    return NamedImage("noise", np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8))


def result(support, verdict="pass", label="glass", minute=0, image=None, count=None, **fields):
    """A part that was seen `minute` minutes after START."""
    status = "review" if verdict == "fault" else "ok" if label else "unknown"
    return Result(
        prediction=Prediction("part", label, status, confidence=0.9, verdict=verdict, count=count),
        support=support,
        upload=image,
        made=START + timedelta(minutes=minute),
        **{"type": "part", "source": "belt", "camera": 0, "digest": f"{id(support):x}", **fields},
    )


def serving(support, recipe=None):
    return ClassifierNotice(0, recipe, f"{id(support):x}", support)
