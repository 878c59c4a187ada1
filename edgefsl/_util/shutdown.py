"""A clean exit while daemon threads, such as a camera's, are still classifying."""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE_SECONDS = 30

_changed = threading.Condition()
_calls = 0
_exiting = False


@contextmanager
def finished_before_exit() -> Iterator[None]:
    """Python stops daemon threads where they stand. Inside ONNX Runtime or pycuda, that is an abort."""
    global _calls
    with _changed:
        if _exiting and threading.current_thread() is not threading.main_thread():
            raise SystemExit  # ends this thread, quietly
        _calls += 1
    try:
        yield
    finally:
        with _changed:
            _calls -= 1
            _changed.notify()


@atexit.register
def _wait_for_calls() -> None:
    global _exiting
    with _changed:
        _exiting = True
        _changed.wait_for(lambda: not _calls, PATIENCE_SECONDS)
