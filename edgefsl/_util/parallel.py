"""Threads: how many to use, keeping them busy in bounded memory, and exiting cleanly while they run."""

import atexit
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_EXIT_WAIT_SECONDS = 30

_native_call_ended = threading.Condition()
_native_calls = 0
_exiting = False


@cache
def core_count() -> int:
    """The cores that this process may use, given its affinity and cgroup quota."""
    from loky import cpu_count

    return cpu_count()


def map_on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], ahead: int = 0
) -> Generator[Result, None, None]:
    """Like `map`, but computed on every core, at most `ahead` plus two items a core before the reader."""
    with started_on_threads(function, items, ahead) as results:
        yield from results


@contextmanager
def started_on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], ahead: int = 0
) -> Iterator[Iterator[Result]]:
    """`map_on_threads`, but under way before its first result is asked for. Leaving drops the rest."""
    if len(items) < 2:
        yield map(function, items)
        return
    pool, waiting = ThreadPoolExecutor(core_count(), "edgefsl"), iter(items)
    pending: deque[Callable[[], Result]] = deque()

    def submit(count: int) -> None:
        for item in islice(waiting, count):
            try:
                pending.append(pool.submit(function, item).result)
            except RuntimeError:  # pools take no work once the main thread has ended, though others go on
                pending.append(partial(function, item))

    def results() -> Iterator[Result]:
        while pending:
            submit(1)
            yield pending.popleft()()

    try:
        submit(ahead + 2 * core_count())
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def finished_before_exit() -> Iterator[None]:
    """Make the exit wait for a native call. Python kills a daemon thread inside one, which aborts."""
    global _native_calls
    with _native_call_ended:
        if _exiting and threading.current_thread() is not threading.main_thread():
            raise SystemExit  # ends this thread, quietly
        _native_calls += 1
    try:
        yield
    finally:
        with _native_call_ended:
            _native_calls -= 1
            _native_call_ended.notify()


@atexit.register  # an executor would also wait, but it refuses work while other threads outlive the main one
def _wait_for_native_calls() -> None:
    global _exiting
    with _native_call_ended:
        _exiting = True
        _native_call_ended.wait_for(lambda: not _native_calls, MAX_EXIT_WAIT_SECONDS)
