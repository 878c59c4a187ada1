"""How many threads to use, and a way to keep them busy in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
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
