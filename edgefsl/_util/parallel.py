"""How many threads to use, and a way to keep them busy in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from queue import SimpleQueue
from threading import Thread, current_thread
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Jobs = SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]

WORKER = "edgefsl worker"


@cache
def core_count() -> int:
    """The cores that this process may use, given its affinity and cgroup quota."""
    from loky import cpu_count

    return cpu_count()


def cores_are_idle() -> bool:
    """False on a worker's thread: its siblings have the other cores."""
    return core_count() > 1 and current_thread().name != WORKER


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
    jobs: Jobs = SimpleQueue()
    waiting = iter(items)
    pending: deque[Future[Result]] = deque()

    def submit(count: int) -> None:
        for item in islice(waiting, count):
            pending.append(Future())
            jobs.put((pending[-1], partial(function, item)))

    def results() -> Iterator[Result]:
        while pending:
            submit(1)
            yield pending.popleft().result()

    workers = _start_workers(jobs, min(core_count(), len(items)))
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


def map_at_once(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For work too brief to start threads for. The caller does whatever idle helpers have not begun."""
    calls = {index: partial(function, item) for index, item in enumerate(items)}
    futures: list[Future[Result]] = [Future() for _ in calls]

    def run(index: int) -> Result:
        return calls.pop(index)()  # popped, so that no helper keeps the caller's buffers alive

    jobs = _helpers(os.getpid())
    for index, future in enumerate(futures):
        jobs.put((future, partial(run, index)))
    own = {index: run(index) for index in reversed(range(len(futures))) if futures[index].cancel()}
    return [own[index] if index in own else future.result() for index, future in enumerate(futures)]


@cache
def _helpers(process_id: int) -> Jobs:
    """The queue of threads that stay. Each process has its own, since a fork leaves them behind."""
    jobs: Jobs = SimpleQueue()
    _start_workers(jobs, max(core_count() - 1, 1))
    return jobs


def _start_workers(jobs: Jobs, count: int) -> list[Thread]:
    workers = [Thread(target=_work, args=[jobs], name=WORKER, daemon=True) for _ in range(count)]
    for worker in workers:
        worker.start()
    return workers


def _work(jobs: Jobs) -> None:
    while job := jobs.get():
        future, call = job
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:  # raised again on the reader's thread
                future.set_exception(error)
