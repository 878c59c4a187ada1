"""A thread for native calls that must stay on one thread, or off the main one."""

import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from edgefsl._util.parallel import finished_before_exit

Result = TypeVar("Result")


class Worker:
    """Unlike an executor, it works after the main thread has ended. The thread ends with this object."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future] | None] = SimpleQueue()
        Thread(target=_serve, args=[self._calls], name="edgefsl-gpu", daemon=True).start()
        weakref.finalize(self, self._calls.put, None)

    def call(self, function: Callable[[], Result], cancel: Callable[[], None] = lambda: None) -> Result:
        """What `function` returns. On Ctrl-C, call `cancel`, and wait until `function` has left the GPU."""
        future: Future[Result] = Future()
        self._calls.put((function, future))
        try:
            wait([future])
        except BaseException:
            cancel()
            wait([future])
            raise
        return future.result()


def _serve(calls: SimpleQueue) -> None:
    while call := calls.get():
        _run(*call)
        del call  # or an idle thread would keep the last call's GPU memory


def _run(function: Callable[[], Any], future: Future) -> None:
    try:
        with finished_before_exit():
            future.set_result(function())
    except BaseException as error:
        future.set_exception(error)
