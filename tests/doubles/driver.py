"""pycuda and libcuda over host memory. Queued work happens only when the stream is waited for."""

import ctypes
import struct
import subprocess
import threading
import time
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from edgefsl.backends.cuda.solver import source

DEFAULT_SHARED_BYTES = 48 * 1024


def compile_for_host(folder, *flags):
    library = folder / "kernels.so"
    (folder / "constants.h").write_text(source.constants_header())
    shim = Path(__file__).with_name("threads.cpp")
    options = ["-std=c++17", "-O1", "-g", "-shared", "-fPIC", "-pthread", "-fno-strict-aliasing", *flags]
    subprocess.run(["g++", *options, f"-I{folder}", f"-I{source.FOLDER}", shim, "-o", library], check=True)
    return library


class CudaError(Exception):
    pass


class Pinned(np.ndarray):
    """Owns pinned memory, and is the `base` of the array that is handed out."""

    def free(self):
        self.driver.release("pinned")

    def get_device_pointer(self):
        assert self.flags_given == HostDriver.host_alloc_flags.DEVICEMAP
        return self.ctypes.data


class HostDriver:
    Error = CudaError
    device_attribute = SimpleNamespace(MULTIPROCESSOR_COUNT="sms", MAX_SHARED_MEMORY_PER_BLOCK_OPTIN="shared")
    host_alloc_flags = SimpleNamespace(DEVICEMAP=2)
    function_attribute = SimpleNamespace(MAX_DYNAMIC_SHARED_SIZE_BYTES="shared")

    def __init__(self, kernel_library):
        self.kernels = ctypes.CDLL(str(kernel_library))
        self.attributes = {"sms": 8, "shared": 163 * 1024}
        self.calls = Counter()
        self.live = Counter()
        self.memory = {}
        self.pushed = Counter()  # the context's depth on each thread
        self.queue, self.recording, self.graphs = [], None, {}
        self.can_capture = True

    def note(self, call):
        assert self.pushed[threading.get_ident()], f"{call} without a current context"
        self.calls[call] += 1

    def release(self, kind):
        self.note("free")
        self.live[kind] -= 1

    def submit(self, call, work):
        self.note(call)
        (self.queue if self.recording is None else self.recording).append(work)

    def view(self, address, count):
        for start, block in self.memory.items():
            if start <= address and address + count <= start + len(block):
                return block[address - start :][:count]
        raise CudaError("an illegal memory access was encountered")

    # pycuda.driver

    def init(self):
        pass

    def get_driver_version(self):
        return 12060

    def Device(self, ordinal):
        def move(step):
            self.pushed[threading.get_ident()] += step

        return SimpleNamespace(
            name=lambda: "Host double",
            compute_capability=lambda: (8, 7),
            total_memory=lambda: 4 * 2**30,
            get_attribute=self.attributes.get,
            retain_primary_context=lambda: SimpleNamespace(push=partial(move, 1), pop=partial(move, -1)),
        )

    def Stream(self, flags):
        def synchronize():
            self.note("synchronize")
            assert self.recording is None
            while self.queue:
                self.queue.pop(0)()

        return SimpleNamespace(handle=7, synchronize=synchronize)

    def Event(self):
        event = SimpleNamespace(time_since=lambda start: 1000 * (event.time - start.time))
        event.record = lambda stream: self.submit(
            "event", lambda: setattr(event, "time", time.perf_counter())
        )
        return event

    def mem_alloc(self, count):
        self.note("allocate")
        block = np.full(count, 0xFF, np.uint8)
        self.memory[block.ctypes.data] = block
        self.live["device"] += 1

        class Allocation(int):
            def free(address):
                self.release("device")
                del self.memory[address]

        return Allocation(block.ctypes.data)

    def pagelocked_empty(self, shape, dtype, mem_flags):
        self.note("allocate")
        self.live["pinned"] += 1
        owner = Pinned(shape, dtype)
        owner.driver, owner.flags_given = self, mem_flags
        return owner.view(np.ndarray)

    def memset_d8_async(self, address, value, count, stream):
        self.submit("memset", partial(self.view(address, count).fill, value))

    def memcpy_htod_async(self, address, array, stream):
        self.submit(
            "upload", partial(np.copyto, self.view(address, array.nbytes), np.frombuffer(array, np.uint8))
        )

    def memcpy_dtoh_async(self, array, address, stream):
        self.submit(
            "download", partial(np.copyto, np.frombuffer(array, np.uint8), self.view(address, array.nbytes))
        )

    def memcpy_dtod_async(self, target, origin, count, stream):
        self.submit("copy", partial(np.copyto, self.view(target, count), self.view(origin, count)))

    def module_from_buffer(self, cubin):
        self.note("load")
        return SimpleNamespace(get_function=partial(Function, self))

    # libcuda

    def cuStreamBeginCapture_v2(self, stream, mode):
        self.recording = []

    def cuStreamEndCapture(self, stream, graph):
        recording, self.recording = self.recording, None
        if not self.can_capture:
            return 901
        graph._obj.value = id(recording)
        self.graphs[id(recording)] = recording
        return 0

    def cuGraphInstantiateWithFlags(self, executable, graph, flags):
        executable._obj.value = graph.value
        self.live["graph"] += 1

    def cuGraphDestroy(self, graph):
        self.note("free")

    def cuGraphExecDestroy(self, executable):
        self.release("graph")
        del self.graphs[executable.value]

    def cuGraphLaunch(self, executable, stream):
        self.note("graph")
        self.queue += self.graphs[executable.value]


class Function:
    def __init__(self, driver, name):
        self.driver, self.name, self.shared_limit = driver, name, DEFAULT_SHARED_BYTES

    def prepare(self, types):
        self.types = types
        return self

    def set_attribute(self, attribute, value):
        self.shared_limit = value

    def prepared_async_call(self, grid, block, stream, *arguments, shared_size=0):
        assert block == (source.THREADS, 1, 1) and grid[1] < 2**16 and shared_size <= self.shared_limit
        packed = struct.pack(self.types, *arguments)

        def run():
            status = self.driver.kernels.run_kernel(
                self.name.encode(), *grid, shared_size, packed, len(packed)
            )
            assert status != 1, "the arguments do not fit the kernel's parameters"
            assert status != 2, "the kernel wrote past its shared memory"

        self.driver.submit("launch", run)
