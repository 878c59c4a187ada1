"""How many threads to use, and a way to keep them busy in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from itertools import islice
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def core_count() -> int:
    """The cores that this process may use, given its affinity and cgroup quota."""
    from loky import cpu_count

    return cpu_count()


def map_on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], ahead: int = 0
) -> Generator[Result, None, None]:
    """Like `map`, but computed on every core, at most `ahead` plus two items a core before the reader."""
    if len(items) < 2:
        yield from map(function, items)
        return
    with started_on_threads(function, items, ahead) as results:
        yield from results


@contextmanager
def started_on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], ahead: int = 0
) -> Iterator[Iterator[Result]]:
    """`map_on_threads`, but under way before its first result is asked for. Leaving drops the rest."""
    # Not a ThreadPoolExecutor: that refuses work from other threads once the main one has ended.
    jobs: SimpleQueue[tuple[Future[Result], Item] | None] = SimpleQueue()
    workers = [
        Thread(target=_work, args=(function, jobs), daemon=True) for _ in range(min(core_count(), len(items)))
    ]
    waiting = iter(items)
    pending: deque[Future[Result]] = deque()

    def submit(count: int) -> None:
        for item in islice(waiting, count):
            pending.append(Future())
            jobs.put((pending[-1], item))

    def results() -> Iterator[Result]:
        while pending:
            submit(1)
            yield pending.popleft().result()

    for worker in workers:
        worker.start()
    try:
        submit(ahead + 2 * len(workers))
        yield results()
    finally:
        for future in pending:
            future.cancel()
        for _ in workers:
            jobs.put(None)
        for worker in workers:
            worker.join()


def _work(function: Callable[[Item], Result], jobs: SimpleQueue[tuple[Future[Result], Item] | None]) -> None:
    while job := jobs.get():
        future, item = job
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(item))
            except BaseException as error:  # raised again on the reader's thread
                future.set_exception(error)
