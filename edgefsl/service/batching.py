"""Running many callers' items through one function, in batches."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """A batch is whatever came while the last one ran, so a lone item never waits for company.

    Args:
        run: Gives one result for each item of a batch.
        max_batch: The most items in one call.
    """

    def __init__(self, run: Callable[[list[Item]], Sequence[Result]], max_batch: int) -> None:
        self._run, self._max_batch = run, max_batch
        self._queue: SimpleQueue[tuple[Item, Future[Result]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="edgefsl batcher", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return self._queue.qsize()

    def submit(self, item: Item) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()  # a caller that gives up cannot pull it out of a batch
        self._queue.put((item, future))
        return future

    def close(self) -> None:
        """Finish the items that wait, and stop."""
        self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        batch = []
        for job in iter(self._queue.get, None):
            batch.append(job)
            if self._queue.empty() or len(batch) == self._max_batch:
                self._settle(batch)
                batch = []
        if batch:
            self._settle(batch)

    def _settle(self, batch: list[tuple[Item, Future[Result]]]) -> None:
        try:
            results = self._run([item for item, _ in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
                return
            for job in batch:  # one item's fault must not become its neighbours'
                self._settle([job])
            return
        for (_, future), result in zip(batch, results, strict=True):
            future.set_result(result)
