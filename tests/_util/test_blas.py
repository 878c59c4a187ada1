import numpy as np  # noqa: F401 (loads the BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from edgefsl._util.blas import one_blas_thread


def threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_overlapping_users_restore_the_threads_when_the_last_one_leaves():
    with threadpool_limits(2, "blas"):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert min(threads()) == 1
        second.__exit__(None, None, None)
        assert threads() == before
