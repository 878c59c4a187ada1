"""Telling a camera's new frames from those that lay in a buffer, and noticing those that never came."""

import math

PERIOD_FRAMES = 250  # that the time between frames is averaged over; a camera may slow down at night
MAX_PERIOD = 2.0  # seconds; a longer silence counts as this much
MIN_WAIT = 0.25  # of the time between frames; a frame that comes sooner was there already
STALL = 3  # times between frames; after such a silence, a backlog may follow
MIN_LOSS = 0.25  # seconds; a shorter silence is taken for jitter
# Frames in a row that were waited for. On a busy processor, a single wait may only have been for a core.
BACKLOG_RUN = 3  # shows that a backlog has drained
CLOCK_RUN = 25  # shows that a lag behind the source's timestamps is only its clock's drift


class Freshness:
    """Follows the frames of one camera.

    A frame that the reader had to wait for lay in no buffer, so it was taken after the one before had
    arrived. Timestamps also show how late that one was. A delay that every frame has cannot be seen.

    Attributes:
        lost: About how many frames the camera took, but never delivered, just before the last one.
    """

    def __init__(self) -> None:
        self.lost = self._count = 0
        self._period = 0.0
        self._arrived: float | None = None
        self.reconnect()

    def reconnect(self) -> None:
        """The next frame is a new connection's first, whose timestamps start afresh."""
        self._due = -math.inf  # when the last frame would have arrived if nothing had held it up
        self._timestamp: float | None = None
        self._least_lag, self._run, self._may_have_backlog = math.inf, 0, True

    def taken_after(self, arrived: float, worked: float, timestamp: float | None) -> float:
        """A time at which the next frame had not yet been taken; minus infinity if none is known.

        Args:
            arrived: When the reader had it.
            worked: The processor time that reading it took.
            timestamp: In seconds, on the source's own clock.
        """
        elapsed = 0.0
        if self._arrived is not None:
            self._count, elapsed = self._count + 1, arrived - self._arrived
            self._period += (min(elapsed, MAX_PERIOD) - self._period) / min(self._count, PERIOD_FRAMES)
        has_stalled = elapsed > STALL * self._period
        was_awaited = elapsed - worked >= MIN_WAIT * self._period and not has_stalled
        self._run = self._run + 1 if was_awaited else 0
        self._may_have_backlog = has_stalled or (self._may_have_backlog and self._run < BACKLOG_RUN)
        answer = self._due if was_awaited and not self._may_have_backlog else -math.inf
        step = elapsed if timestamp is None or self._timestamp is None else timestamp - self._timestamp
        is_loss = has_stalled and step > max(STALL * self._period, MIN_LOSS)
        self.lost = round(step / self._period) - 1 if is_loss else 0

        self._arrived = self._due = arrived
        self._timestamp = timestamp
        if timestamp is not None:
            lag = arrived - timestamp
            self._least_lag = lag if self._run >= CLOCK_RUN else min(self._least_lag, lag)
            self._due = timestamp + self._least_lag
        return answer
