"""Telling a camera's new frames from those that lay in a buffer."""

import math

PERIOD_FRAMES = 250  # that the time between frames is averaged over; a camera may slow down at night
MAX_PERIOD = 2.0  # seconds; a longer silence counts as this much
MIN_WAIT = 0.25  # of the time between frames; a frame that comes sooner was there already
STALL = 3  # times between frames; after such a silence, a backlog may follow
# Frames in a row that were waited for. On a busy processor, a single wait may only have been for a core.
BACKLOG_RUN = 3  # shows that a backlog has drained
CLOCK_RUN = 25  # shows that a lag behind the source's timestamps is only its clock's drift


class Freshness:
    """Follows the frames of one connection.

    A frame that the reader had to wait for lay in no buffer, so it was taken after the one before had
    arrived. Timestamps also show how late that one was. A delay that every frame has cannot be seen.

    Args:
        opened: When the connection was made, on the clock of the arrivals.
    """

    def __init__(self, opened: float) -> None:
        self._arrived, self._period = opened, 0.0
        self._due = -math.inf  # when the last frame would have arrived if nothing had held it up
        self._count = self._run = 0
        self._least_lag = math.inf
        self._may_have_backlog = True

    def taken_after(self, arrived: float, worked: float, timestamp: float | None) -> float:
        """A time at which the next frame had not yet been taken; minus infinity if none is known.

        Args:
            arrived: When the reader had it.
            worked: The processor time that reading it took.
            timestamp: In seconds, on the source's own clock.
        """
        self._count += 1
        elapsed = arrived - self._arrived
        self._period += (min(elapsed, MAX_PERIOD) - self._period) / min(self._count, PERIOD_FRAMES)
        has_stalled = elapsed > STALL * self._period
        was_awaited = elapsed - worked >= MIN_WAIT * self._period and not has_stalled
        self._run = self._run + 1 if was_awaited else 0
        self._may_have_backlog = has_stalled or (self._may_have_backlog and self._run < BACKLOG_RUN)
        answer = self._due if was_awaited and not self._may_have_backlog else -math.inf

        self._arrived = self._due = arrived
        if timestamp is not None:
            lag = arrived - timestamp
            self._least_lag = lag if self._run >= CLOCK_RUN else min(self._least_lag, lag)
            self._due = timestamp + self._least_lag
        return answer
