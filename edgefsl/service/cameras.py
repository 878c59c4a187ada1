"""The frame loop on its own thread, with the newest frame and the health of each camera."""

import logging
import threading
from collections.abc import Callable

from fastapi import HTTPException

from edgefsl.service.schemas import CameraHealth, Health
from edgefsl.video.events import Event
from edgefsl.video.feeds import Feed
from edgefsl.video.frames import Still
from edgefsl.video.watcher import Alarm, Observation, Watcher

log = logging.getLogger(__name__)


class Cameras:
    """Runs a watcher until it is closed.

    Args:
        watcher: The frame loop, not yet entered.
        on_event: Called on the loop's thread for each part, and each change in a camera's state.
    """

    def __init__(self, watcher: Watcher, on_event: Callable[[Event | Alarm], None]) -> None:
        self.watcher, self._on_event = watcher, on_event
        self._latest: dict[str, Observation] = {}
        self._has_crashed = False
        self._thread = threading.Thread(target=self._run, name="edgefsl cameras", daemon=True)
        self._thread.start()

    def health(self) -> Health:
        cameras = list(map(self._health_of, self.watcher.feeds))
        return Health(healthy=all(camera.healthy for camera in cameras), cameras=cameras)

    def latest(self, number: int) -> Observation:
        """The newest frame of a camera that is neither dead nor frozen, with its prediction."""
        if number not in range(len(self.watcher.feeds)):
            raise HTTPException(404, f"there is no camera {number}: each --source is one, counted from 0")
        camera = self._health_of(self.watcher.feeds[number])
        if camera.state in ("dead", "frozen") or camera.name not in self._latest:
            raise HTTPException(404, f"{camera.name} has no new frame: it is {camera.state}")
        return self._latest[camera.name]

    def close(self) -> None:
        self.watcher.stop()
        self._thread.join()

    def _health_of(self, feed: Feed) -> CameraHealth:
        if self._has_crashed:
            return CameraHealth(name=feed.name, state="dead", error=None, healthy=False)
        error = _error_of(self._latest.get(feed.name))
        return CameraHealth(name=feed.name, state=feed.state, error=error, healthy=feed.healthy and not error)

    def _run(self) -> None:
        try:
            with self.watcher:
                for result in self.watcher:
                    if isinstance(result, Observation):
                        self._observe(result)
                    else:
                        self._on_event(result)
        except Exception as error:
            self._has_crashed = True
            log.error("The cameras have stopped: %s", error)
            for feed in self.watcher.feeds:
                self._on_event(Alarm(feed.name, "dead"))

    def _observe(self, observation: Observation) -> None:
        name, error = observation.frame.source, _error_of(observation)
        if error and not _error_of(self._latest.get(name)):
            log.warning("The frames of %s cannot be predicted: %s", name, error)
        self._latest[name] = observation


def _error_of(observation: Observation | None) -> str | None:
    """Why a camera's frame could not be predicted. One unreadable file in a folder does not count."""
    if observation and observation.prediction and not isinstance(observation.frame, Still):
        return observation.prediction.error
    return None
