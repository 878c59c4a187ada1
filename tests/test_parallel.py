import multiprocessing
import threading

import pytest

from edgefsl._util.parallel import core_count, map_on_threads, started_on_threads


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


def doubled(numbers):
    return list(map_on_threads(lambda n: 2 * n, numbers))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_nested_and_in_a_forked_child():
    assert list(map_on_threads(doubled, [[1, 2]] * 9)) == [[2, 4]] * 9
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(doubled, ([1, 2],)).get(timeout=30) == [2, 4]
