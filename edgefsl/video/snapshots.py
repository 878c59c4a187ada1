"""Taking examples from a camera or a clip."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from edgefsl.classifier import Classifier
from edgefsl.errors import InputError
from edgefsl.images import NamedImage
from edgefsl.solvers.duplicates import is_near_duplicate
from edgefsl.solvers.features import Features
from edgefsl.video.feeds import Feed
from edgefsl.video.sources import VideoSource

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 15  # for a camera to show something new; an empty belt never will


def snapshots(
    source: VideoSource, count: int, interval: float, classifier: Classifier
) -> Iterator[NamedImage]:
    """Different views from `source`. There are fewer than `count` if it ends, or shows nothing new.

    Args:
        source: Where to take them from. A folder is not followed.
        count: How many to take.
        interval: The least time between two, in seconds: by the clock, or by a clip's own timing.
        classifier: Tells which frames are near-duplicates.
    """
    views: list[Features] = []
    spread = classifier.support.model.spread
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
            image = frame.image()
            view = classifier.encode(image).features
            if not (views and is_near_duplicate(view, Features.concatenate(views), spread=spread)):
                views.append(view)
                due, asked = now + interval, False
                log.info("Took frame %d of %d", len(views), count)
                yield image
            elif live and not asked:
                asked = True
                log.info("Waiting for a different view: move or turn the part")
            if len(views) == count or (live and now > due + PATIENCE_SECONDS):
                break
    if not views:
        raise InputError(f"{source} gave no frames")
    if len(views) < count:
        log.warning("Took %d of %d frames: %s showed no more different views", len(views), count, source)
