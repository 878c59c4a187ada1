"""TensorRT's runtime over the host driver. Its engine is the ONNX graph, which ONNX Runtime runs."""

from types import SimpleNamespace

import numpy as np
import onnxruntime


class HostTensorRT:
    __name__, __version__ = "tensorrt", "10.3.0"
    ExecutionContextAllocationStrategy = SimpleNamespace(USER_MANAGED=2)

    class ILogger:
        Severity = SimpleNamespace(INTERNAL_ERROR=0, ERROR=1)

    def __init__(self, driver):
        self.driver = driver
        self.builds = 0
        self.release = b"1"  # engines from another release are refused
        self.spoil = lambda features, onnx: features

    def build_engine(self, trt, onnx, *, size, batch_size, workspace, timings_path):
        self.builds += 1
        return self.release + bytes([batch_size]) + onnx

    def Runtime(self, logger):
        def deserialize(engine):
            if engine[:1] != self.release:
                return logger.log(self.ILogger.Severity.ERROR, "The engine plan file is not compatible")
            onnx = engine[2:]
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, 3
            session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])

            def network(pixels):
                # Probes repeat their images, and tests are quicker for embedding each once.
                distinct = {image.tobytes(): image for image in pixels}
                rows = dict(
                    zip(distinct, session.run(None, {"pixels": list(distinct.values())})[0], strict=True)
                )
                return self.spoil(np.stack([rows[image.tobytes()] for image in pixels]), onnx)

            profiles = [range(1, 2), range(2, engine[1] + 1)]
            return SimpleNamespace(
                device_memory_size_v2=4096,
                create_execution_context=lambda strategy: Context(self.driver, network, profiles),
            )

        return SimpleNamespace(deserialize_cuda_engine=deserialize)


class Context:
    def __init__(self, driver, network, profiles):
        self.driver, self.network, self.profiles = driver, network, profiles
        self.profile, self.addresses, self.has_memory, self.has_run = 0, {}, False, False

    def set_optimization_profile_async(self, profile, stream):
        self.profile = profile
        return True

    def set_input_shape(self, name, shape):
        self.shape = shape
        return shape[0] in self.profiles[self.profile]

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
        pixels = self.driver.view(self.addresses["pixels"], np.prod(self.shape)).reshape(self.shape)
        features = self.network(pixels)
        self.driver.view(self.addresses["features"], features.nbytes)[:] = np.frombuffer(features, np.uint8)
