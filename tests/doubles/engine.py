"""TensorRT's runtime on the stand-in driver. TensorRT itself does not start without a GPU."""

import ctypes
import pickle
from types import SimpleNamespace

import numpy as np

from doubles.host import answers, driver, memory, output_names

ACTIVATION_BYTES = 4096


class HostTensorRT:
    """Its engine is the ONNX graph, which the CPU runs."""

    __name__, __version__ = "tensorrt", "10.3.0"
    ExecutionContextAllocationStrategy = SimpleNamespace(USER_MANAGED=2)

    class ILogger:
        Severity = SimpleNamespace(INTERNAL_ERROR=0, ERROR=1, WARNING=2)

    def __init__(self):
        self.builds = 0
        self.release = b"1"  # engines from another release are refused
        self.spoil = lambda name, values, onnx: values
        self.refuses = lambda onnx: False

    def build_engine(self, trt, onnx, profiles, *, workspace, timings_path):
        self.builds += 1
        return pickle.dumps((self.release, onnx, profiles))

    def Runtime(self, logger):
        def deserialize(engine):
            release, onnx, profiles = pickle.loads(engine)
            if release != self.release or self.refuses(onnx):
                return logger.log(self.ILogger.Severity.ERROR, "The engine plan file is not compatible")
            names = [*profiles[0], *output_names(onnx)]

            def network(inputs):
                return {name: self.spoil(name, one, onnx) for name, one in answers(onnx, inputs).items()}

            return SimpleNamespace(
                num_io_tensors=len(names),
                get_tensor_name=names.__getitem__,
                get_device_memory_size_for_profile_v2=lambda profile: ACTIVATION_BYTES,
                create_execution_context=lambda strategy: Context(network, profiles),
            )

        return SimpleNamespace(deserialize_cuda_engine=deserialize)


class Context:
    def __init__(self, network, profiles):
        self.network, self.profiles = network, profiles
        self.profile, self.inputs, self.addresses, self.activations, self.has_run = 0, {}, {}, None, False
        self.callback = ctypes.CFUNCTYPE(None)(self.run)

    def set_optimization_profile_async(self, profile, stream):
        self.profile = profile
        return True

    def set_input_shape(self, name, shape):
        self.inputs[name] = np.zeros(shape, np.uint8 if name == "pixels" else np.float32)
        smallest, largest = self.profiles[self.profile][name]
        return bool(np.all(np.less_equal(smallest, shape) & np.less_equal(shape, largest)))

    def get_tensor_shape(self, name):
        return self.network(self.inputs)[name].shape

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return True

    def set_device_memory(self, address, count):
        self.activations = address

    def execute_async_v3(self, stream):
        stream, recording = ctypes.c_void_p(stream), ctypes.c_int()
        driver().cuStreamIsCapturing(stream, ctypes.byref(recording))
        assert self.has_run or not recording, "captured before its first run"
        self.has_run = True
        return not driver().stand_in_enqueue(stream, self.callback)

    def run(self):
        memory(self.activations, [ACTIVATION_BYTES], np.uint8)[:] = 0
        inputs = {
            name: memory(self.addresses[name], one.shape, one.dtype) for name, one in self.inputs.items()
        }
        for name, values in self.network(inputs).items():
            memory(self.addresses[name], values.shape, values.dtype)[...] = values
