"""Running many callers' items through one function, in batches."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Batcher(Generic[Item, Answer]):
    """A batch is whatever arrived while the last one ran, so no item waits for others to come.

    Args:
        run: Gives one result for each item of a batch.
        max_batch: The most items in one call.
    """

    def __init__(self, run: Callable[[list[Item]], Sequence[Answer]], max_batch: int) -> None:
        self._run, self._max_batch = run, max_batch
        self.waiting: deque[tuple[Item, Future[Answer]]] = deque()
        self._worker = ThreadPoolExecutor(1, "edgefsl batcher")

    def submit(self, item: Item) -> Future[Answer]:
        future: Future[Answer] = Future()
        future.set_running_or_notify_cancel()  # a caller that gives up cannot pull it out of a batch
        self.waiting.append((item, future))
        self._worker.submit(self._run_next_batch)
        return future

    def close(self) -> None:
        """Finish the items that wait, and stop."""
        self._worker.shutdown()

    def _run_next_batch(self) -> None:
        if count := min(len(self.waiting), self._max_batch):  # an earlier batch may have taken them all
            self._settle([self.waiting.popleft() for _ in range(count)])

    def _settle(self, batch: list[tuple[Item, Future[Answer]]]) -> None:
        try:
            results = self._run([item for item, _ in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            else:
                for job in batch:  # again one by one, so that only the faulty item fails
                    self._settle([job])
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)
