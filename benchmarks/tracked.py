"""The station's way from frames to events, with no threads and no sinks."""

from collections.abc import Iterable, Iterator

from edgefsl.inference.fitted import Fitted
from edgefsl.station.tracking import Event, Tracker
from edgefsl.video.frames import Frame


def events_of(fitted: Fitted, frames: Iterable[Frame], every_frame: bool = False) -> Iterator[Event]:
    """With `every_frame`, those that the tracker would skip are searched too."""
    tracker = Tracker()
    for frame in frames:
        if every_frame or tracker.wants(frame):
            events = tracker.update(fitted, frame, fitted.locate(frame.query()))
            yield from (event for event in events if isinstance(event, Event))
    yield from tracker.finish()
