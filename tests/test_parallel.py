import multiprocessing
import threading
import weakref

import numpy as np
import pytest

from edgefsl._util.parallel import core_count, map_at_once, map_on_threads, started_on_threads


def test_results_keep_their_order_and_work_stays_near_the_reader():
    begun = []
    for done, result in enumerate(map_on_threads(lambda n: begun.append(n) or -n, range(500), ahead=3)):
        assert result == -done
        assert len(begun) <= done + 4 + 2 * core_count()


def test_an_error_reaches_the_reader_in_its_turn():
    results = map_on_threads(lambda n: 6 // n, [3, 2, 0, 1])
    assert [next(results), next(results)] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_started_work_needs_no_reader_and_ends_with_its_block():
    before, begun = threading.active_count(), threading.Event()
    with started_on_threads(lambda _: begun.set(), range(100), ahead=100):
        assert begun.wait(10)
    assert threading.active_count() == before


def test_brief_work_is_done_once_and_in_order_even_when_nested():
    done = []

    def row(n):
        return map_at_once(lambda m: done.append((n, m)) or n * m, range(9))

    assert map_at_once(row, range(9)) == np.outer(range(9), range(9)).tolist()
    assert len(done) == len(set(done)) == 81
    with pytest.raises(ZeroDivisionError):
        map_at_once(lambda n: 1 / n, range(9))


def test_helpers_keep_nothing_of_the_callers():
    for _ in range(100):
        frame = np.ones((8, 10_000))
        alive = weakref.ref(frame)
        map_at_once(np.sum, frame)
        del frame
        assert alive() is None


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_brief_work_runs_in_a_forked_child():
    map_at_once(abs, range(4))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(map_at_once, (abs, [-1, -2])).get(timeout=30) == [1, 2]
