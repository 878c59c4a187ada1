"""Completes the stand-in libraries with what is easier in Python: TensorRT, and the provider's answers."""

from collections import Counter
from functools import cache

import onnxruntime

from doubles.engine import HostTensorRT
from doubles.host import CALLS, counter
from doubles.provider import Session
from edgefsl.backends.cuda.device import open_gpu
from edgefsl.backends.cuda.solver import launcher, source, tasks
from edgefsl.backends.tensorrt import runtime
from edgefsl.backends.tensorrt.library import TensorRT

compile_once = cache(source.compile_cubin)


class Host:
    def __init__(self, patch):
        self.gpu, self.tensorrt = open_gpu(), HostTensorRT()
        self._patch, trt = patch, TensorRT(self.tensorrt)
        patch.setattr(runtime, "load_tensorrt", lambda: trt)
        patch.setattr(runtime, "build_engine", self.tensorrt.build_engine)
        patch.setattr(onnxruntime, "InferenceSession", Session)
        patch.setattr(source, "compile_cubin", compile_once)
        for cached in launcher.load_kernels, tasks._available, tasks._staging:
            cached.cache_clear()
        self.forget_calls()

    @property
    def calls(self):
        return +Counter({name: counter(name).value for name in CALLS})

    @property
    def live(self):
        return {kind: counter(f"live {kind}").value for kind in ("device bytes", "pinned bytes", "graphs")}

    def forget_calls(self):
        for name in CALLS:
            counter(name).value = 0

    def refuse(self, what):
        """Make each request for "memory", or each "capture", fail for the rest of the test."""
        self._patch.setattr(counter(f"refuse {what}"), "value", 1)
