"""Taking examples from a camera or a clip."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from edgefsl._util.labels import class_for
from edgefsl.classifier import Classifier
from edgefsl.errors import InputError
from edgefsl.images import NamedImage
from edgefsl.inference.fitted import Fitted
from edgefsl.inference.scene import Scene
from edgefsl.solvers.duplicates import is_near_duplicate
from edgefsl.solvers.features import Features
from edgefsl.video.feeds import Feed
from edgefsl.video.sources import VideoSource

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 15  # for a camera to show something new; an empty belt never will


def snapshots(
    source: VideoSource, count: int, interval: float, classifier: Classifier, label: str | None = None
) -> Iterator[NamedImage]:
    """Different views from `source`. There are fewer than `count` if it ends, or shows nothing new.

    Args:
        source: Where to take them from. A folder is not followed.
        count: How many to take.
        interval: The least time between two, in seconds: by the clock, or by a clip's own timing.
        classifier: Tells which frames are near-duplicates.
        label: The class that they are for. With finding, any but the idle class needs one whole object.
    """
    views: list[Features] = []
    fitted, idle = classifier.prepare(), classifier.support.idle
    needs_object = fitted.finds and label is not None and class_for(label, classifier.classes) != idle
    feed = Feed(replace(source, follow=False))
    with closing(feed.frames()) as frames:
        file, due, asked = None, None, False
        for frame in frames:
            live = feed.live
            now = frame.clock if live else frame.position or 0.0
            if due is None or frame.file != file:
                # A camera's exposure must settle first, and the user needs a moment too.
                file, due = frame.file, now + interval if live else now
            if now < due - 1e-3:
                continue
            scene = fitted.locate(frame.query())
            is_usable = not needs_object or [crop.cut_off for crop in scene.crops] == [False]
            if is_usable and (view := _new_view(fitted, scene, views)):
                views.append(view)
                due, asked = now + interval, False
                log.info("Took frame %d of %d", len(views), count)
                yield frame.image()
            elif live and not asked:
                asked = True
                log.info("Waiting for a different view: move or turn the part")
            if len(views) == count or (live and now > due + PATIENCE_SECONDS):
                break
    if not views:
        raise InputError(
            f"{source} gave no frame" + (" with one whole object in it" if needs_object else "s")
        )
    if len(views) < count:
        log.warning("Took %d of %d frames: %s showed no more different views", len(views), count, source)


def _new_view(fitted: Fitted, scene: Scene, views: list[Features]) -> Features | None:
    """The features of a scene's crops, unless each is a near-duplicate of an earlier view."""
    pixels, thumbnails, _ = zip(*scene.inputs() or [scene.area_input], strict=True)
    view = Features(fitted.encoder.embed(pixels), np.stack(thumbnails))
    if not views:
        return view
    seen, spread = Features.concatenate(views), fitted.support.model.spread
    return (
        None if all(is_near_duplicate(view[[row]], seen, spread=spread) for row in range(len(view))) else view
    )
