"""Engines: built once on the device, cached under all that they depend on, and bound to our buffers."""

import logging
import platform
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edgefsl._util.files import cache_dir
from edgefsl.backends.cuda.backend import Plan
from edgefsl.backends.cuda.cache import fingerprint, load_or_make
from edgefsl.backends.cuda.device import Gpu, open_gpu
from edgefsl.backends.cuda.memory import DeviceArray, StagedArray
from edgefsl.backends.protocol import gpu_batch_size
from edgefsl.backends.tensorrt.builder import Profile, batch_profiles, build_engine
from edgefsl.backends.tensorrt.graph import recorded
from edgefsl.backends.tensorrt.library import load_tensorrt
from edgefsl.bundle import INPUT_NAME, POOLED, Bundle
from edgefsl.jetson.board import find_board

log = logging.getLogger(__name__)

MAX_WORKSPACE = 2**30


class TensorRTRuntime:
    name = "tensorrt"

    def __init__(self, gpu: Gpu, bundle: Bundle, precision: str) -> None:
        self._gpu, self._bundle, self._precision = gpu, bundle, precision
        self._trt = load_tensorrt()
        self.version = self._trt.version
        with gpu.building:
            self._pooled = self._load_engine(POOLED, _pooled_profiles(bundle))
        self._activations: dict[int, DeviceArray] = {}  # by profile: its contexts take turns, so they share

    @property
    def activation_bytes(self) -> int:
        return sum(array.bytes for array in self._activations.values())

    def plan(self, graph: str, inputs: dict[str, StagedArray]) -> Plan:
        if graph != POOLED:
            engine = self._load_engine(graph, [{name: (inputs[name].shape,) * 2 for name in sorted(inputs)}])
            with self._gpu.active():
                return self._bind(engine, 0, inputs, self._allocate_activations(engine, 0))
        profile = int(inputs[INPUT_NAME].shape[0] > 1)
        with self._gpu.active():
            if profile not in self._activations:
                self._activations[profile] = self._allocate_activations(self._pooled, profile)
            return self._bind(self._pooled, profile, inputs, self._activations[profile])

    def _allocate_activations(self, engine: Any, profile: int) -> DeviceArray:
        return DeviceArray(self._gpu, (engine.get_device_memory_size_for_profile_v2(profile),), np.uint8)

    def _bind(
        self, engine: Any, profile: int, inputs: dict[str, StagedArray], activations: DeviceArray
    ) -> Plan:
        """Each CUDA graph needs an execution context of its own."""
        call, stream = self._trt.call, self._gpu.stream.handle
        our_memory = self._trt.api.ExecutionContextAllocationStrategy.USER_MANAGED
        context = call("make an execution context", engine.create_execution_context, our_memory)
        call("choose a profile", context.set_optimization_profile_async, profile, stream)
        for name, array in inputs.items():
            call(f"take {name} of shape {array.shape}", context.set_input_shape, name, array.shape)
        outputs = {
            name: StagedArray(self._gpu, tuple(context.get_tensor_shape(name)), np.float32)
            for name in map(engine.get_tensor_name, range(engine.num_io_tensors))
            if name not in inputs
        }
        for name, array in {**inputs, **outputs}.items():
            call(f"bind {name}", context.set_tensor_address, name, array.address)
        context.set_device_memory(activations.address, activations.bytes)
        enqueue = partial(call, "run the engine", context.execute_async_v3, stream)
        return Plan(self._gpu, inputs, outputs, recorded(self._gpu, enqueue), scratch=activations)

    def _load_engine(self, graph: str, profiles: Sequence[Profile]) -> Any:
        trt, gpu, precision = self._trt, self._gpu, self._precision

        def build() -> bytes:
            log.info("Building a %s engine for %s, which can take minutes", precision, gpu.description)
            return build_engine(
                trt,
                self._bundle.graph(precision, graph),
                profiles,
                workspace=min(MAX_WORKSPACE, gpu.memory // 8),  # a Jetson's memory is the CPU's too
                timings_path=cache_dir() / "engines" / f"{_device_fingerprint()}.timings",
            )

        def load(serialised: bytes) -> Any:
            with gpu.active():
                runtime = trt.call("start", trt.api.Runtime, trt.logger)  # the engine keeps it alive
                return trt.call("load the engine", runtime.deserialize_cuda_engine, serialised)

        return load_or_make(engine_path(self._bundle, precision, graph, profiles), build, load)


def engine_path(
    bundle: Bundle, precision: str, graph: str = POOLED, profiles: Sequence[Profile] = ()
) -> Path:
    """Where the engine for one graph of `bundle` is cached."""
    facts = _device_fingerprint(), bundle.digest(precision, graph), profiles or _pooled_profiles(bundle)
    return cache_dir() / "engines" / f"{precision}-{fingerprint(*facts)}.engine"


def _pooled_profiles(bundle: Bundle) -> list[Profile]:
    size = bundle.manifest.preprocessing.size
    return batch_profiles(size, gpu_batch_size(size))


def _device_fingerprint() -> str:
    gpu, board = open_gpu(), find_board()
    # Every Orin has one name and capability, and its SM count changes with the power mode.
    software = load_tensorrt().version, platform.machine(), board and board.l4t
    return fingerprint(*software, gpu.name, gpu.capability, gpu.multiprocessors)
