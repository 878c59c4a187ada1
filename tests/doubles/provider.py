"""The real CUDA provider computes nothing on the stand-ins, so the CPU fills in each run's answers."""

import onnxruntime

from doubles.host import answers, memory


class Session(onnxruntime.InferenceSession):
    def __init__(self, onnx, *arguments, **options):
        super().__init__(onnx, *arguments, **options)
        self.onnx = onnx

    def io_binding(self):
        return Binding(self)

    def run(self, names, inputs):
        results = super().run(names, inputs)
        if "CUDAExecutionProvider" in self.get_providers():
            return list(map(answers(self.onnx, inputs).get, names))
        return results

    def run_with_iobinding(self, binding, options=None):
        super().run_with_iobinding(binding, options)
        found = answers(self.onnx, {name: memory(*place) for name, place in binding.inputs.items()})
        for name, place in binding.outputs.items():
            memory(*place)[...] = found[name]


class Binding(onnxruntime.IOBinding):
    def __init__(self, session):
        super().__init__(session)
        self.inputs, self.outputs = {}, {}

    def bind_input(self, name, device, ordinal, dtype, shape, address):
        super().bind_input(name, device, ordinal, dtype, shape, address)
        self.inputs[name] = address, shape, dtype

    def bind_output(self, name, device, ordinal=0, dtype=None, shape=None, address=None):
        super().bind_output(name, device, ordinal, dtype, shape, address)
        if address:
            self.outputs[name] = address, shape, dtype
