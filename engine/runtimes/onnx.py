"""ONNX Runtime on one CPU core."""

from pathlib import Path

import onnxruntime

from engine.bundle import Bundle
from engine.errors import GlosscastError
from engine.runtimes.base import Tensors

# For a program that imported ONNX Runtime before the engine.
onnxruntime.disable_telemetry_events()


class OnnxGraph:
    def __init__(self, model: Path | bytes) -> None:
        options = onnxruntime.SessionOptions()
        # The networks are so small that a second thread costs more in spinning than it saves.
        options.intra_op_num_threads = 1
        # Its plan of buffers for each shape would be kept on top of the buffers themselves.
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))


class OnnxRuntime:
    name, device, note = "onnx", "cpu", ""

    def __init__(self, exact: bool = False) -> None:
        """Unless it is `exact`, a network's 8-bit graph is used if it has one."""
        self._exact = exact

    def load(self, bundle: Bundle, network: str) -> OnnxGraph:
        has_int8 = "int8_except" in bundle.manifest["networks"][network]
        path = bundle.file(network + (".int8.onnx" if has_int8 and not self._exact else ".onnx"))
        try:
            return OnnxGraph(path)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise GlosscastError(f"{path} cannot be loaded: {error}") from error
