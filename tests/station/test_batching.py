import threading

from edgefsl.station.batching import Batcher


def test_an_item_that_fails_its_batch_fails_alone():
    started, release = threading.Event(), threading.Event()

    def invert(numbers):
        started.set()
        release.wait()
        return [1 / number for number in numbers]

    batcher = Batcher(invert, max_batch=8)
    batcher.submit(1)
    started.wait()
    futures = [batcher.submit(number) for number in (2, 0, 4)]
    release.set()
    batcher.close()
    assert (futures[0].result(), futures[2].result()) == (0.5, 0.25)
    assert isinstance(futures[1].exception(), ZeroDivisionError)
