"""Progress bars on stderr."""

import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 1


def progress_bar(
    iterable: Iterable[Item], *, total: int | None = None, description: str, enabled: bool = True
) -> Iterator[Item]:
    """Show a bar with an estimate, once the work has lasted a second. Shorter work never loads tqdm."""
    items, start = iter(iterable), time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if enabled and time.monotonic() - start > QUIET_SECONDS:
            from tqdm import tqdm

            total = len(iterable) if isinstance(iterable, Sized) else total
            yield from tqdm(items, description, total, initial=done, mininterval=0.5, leave=False)
