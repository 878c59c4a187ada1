"""Printing results as JSON lines."""

import json
import sys

from edgefsl.station.results import ClassifierNotice, Message, Readiness, Result


class Stdout:
    """A line for each result. A reader that falls behind holds up a clip, and makes a camera drop frames.

    Args:
        notices: Whether cameras' states, gaps and changes of readiness get lines too.
    """

    def __init__(self, notices: bool) -> None:
        self._notices = notices
        self._readiness = Readiness()  # a run that is ready from the start says nothing of it

    def send(self, message: Message) -> None:
        if isinstance(message, ClassifierNotice) or message == self._readiness:
            return
        if isinstance(message, Readiness):
            self._readiness = message
        if self._notices or isinstance(message, Result):
            sys.stdout.write(json.dumps(message.to_dict()) + "\n")
            sys.stdout.flush()

    def close(self) -> None:
        """Every line has been flushed."""
