"""Timing calls on a GPU. Each call returns its answer on the host, so it leaves no work behind."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

PROFILED_RUNS = 5
Call = Callable[[], np.ndarray]


class Timing(NamedTuple):
    call: Call
    wall_ms: float
    answer: np.ndarray


def measure(call: Call, runs: int, warmup: int) -> Timing:
    seconds = []
    for _ in range(warmup + runs):
        start = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - start)
    return Timing(call, 1000 * statistics.mean(seconds[warmup:]), answer)


def kernel_ms(call: Call) -> float | None:
    """Time inside kernels, ours too, with no launches or copies; None if the GPU may not be profiled.

    The profiler stays attached and slows every later launch, so take all wall times first.
    """
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        for _ in range(PROFILED_RUNS):
            call()
    microseconds = sum(
        event.time_range.elapsed_us()
        for event in profiler.events()
        if event.device_type == DeviceType.CUDA
        and not event.is_user_annotation
        and not event.name.startswith(("Memcpy", "Memset"))
    )
    return microseconds / 1000 / PROFILED_RUNS or None


def captured(function: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    """`function` as one CUDA graph. Capture needs a few runs first, off the default stream."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            function()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()

    def replay() -> torch.Tensor:
        graph.replay()
        return result

    return replay
