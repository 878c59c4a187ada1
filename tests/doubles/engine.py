"""TensorRT's runtime over the host driver. Its engine is the ONNX graph, which ONNX Runtime runs."""

import pickle
from types import SimpleNamespace

import numpy as np
import onnxruntime


class HostTensorRT:
    __name__, __version__ = "tensorrt", "10.3.0"
    ExecutionContextAllocationStrategy = SimpleNamespace(USER_MANAGED=2)

    class ILogger:
        Severity = SimpleNamespace(INTERNAL_ERROR=0, ERROR=1, WARNING=2)

    def __init__(self, driver):
        self.driver = driver
        self.builds = 0
        self.release = b"1"  # engines from another release are refused
        self.spoil = lambda features, onnx: features
        self.refuses = lambda onnx: False

    def build_engine(self, trt, onnx, profiles, *, workspace, timings_path):
        self.builds += 1
        return pickle.dumps((self.release, onnx, profiles))

    def Runtime(self, logger):
        def deserialize(engine):
            release, onnx, profiles = pickle.loads(engine)
            if release != self.release or self.refuses(onnx):
                return logger.log(self.ILogger.Severity.ERROR, "The engine plan file is not compatible")
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, 3
            session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])
            outputs = [output.name for output in session.get_outputs()]
            names = [*profiles[0], *outputs]

            def network(inputs):
                if len(names) > 2:
                    return dict(zip(outputs, session.run(None, inputs), strict=True))
                # Probes repeat their images, and tests are quicker for embedding each once.
                distinct = {image.tobytes(): image for image in inputs["pixels"]}
                features = session.run(None, {"pixels": list(distinct.values())})[0]
                rows = dict(zip(distinct, features, strict=True))
                return {
                    outputs[0]: self.spoil(np.stack([rows[one.tobytes()] for one in inputs["pixels"]]), onnx)
                }

            return SimpleNamespace(
                num_io_tensors=len(names),
                get_tensor_name=names.__getitem__,
                get_device_memory_size_for_profile_v2=lambda profile: 4096,
                create_execution_context=lambda strategy: Context(self.driver, network, profiles),
            )

        return SimpleNamespace(deserialize_cuda_engine=deserialize)


class Context:
    def __init__(self, driver, network, profiles):
        self.driver, self.network, self.profiles = driver, network, profiles
        self.profile, self.addresses, self.has_memory, self.has_run = 0, {}, False, False
        self.inputs = {}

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
        self.has_memory = len(self.driver.view(address, count)) >= 4096

    def execute_async_v3(self, stream):
        assert self.has_run or self.driver.recording is None, "captured before its first run"
        self.has_run = True
        self.driver.submit("enqueue", self.run)
        return self.has_memory

    def run(self):
        def memory(name, like):
            return self.driver.view(self.addresses[name], like.nbytes).view(like.dtype).reshape(like.shape)

        inputs = {name: memory(name, like) for name, like in self.inputs.items()}
        for name, values in self.network(inputs).items():
            memory(name, values)[...] = values
