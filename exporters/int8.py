"""An 8-bit copy of a graph, which CPUs run a quarter faster."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from engine.runtimes.base import Tensors


class _Once(CalibrationDataReader):
    def __init__(self, examples: Tensors) -> None:
        self._left = [examples]

    def get_next(self) -> Tensors | None:
        return self._left.pop() if self._left else None


def quantise(model: bytes, examples: Tensors, exact: Sequence[str]) -> bytes:
    """`exact` are nodes to leave in float."""
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
            source.write_bytes(model)
            quantize_static(
                source,
                target,
                _Once(examples),
                per_channel=True,
                # Without VNNI, the sum of two full 8-bit products can overflow.
                reduce_range=True,
                activation_type=QuantType.QUInt8,
                nodes_to_exclude=list(exact),
            )
            return _with_quick_doubling(onnx.load(target)).SerializeToString()
    finally:
        logging.disable(logging.NOTSET)


def _with_quick_doubling(model: onnx.ModelProto) -> onnx.ModelProto:
    """ONNX Runtime resizes 8-bit pictures byte by byte. Joining one to itself copies rows."""
    graph, nodes = model.graph, []
    makers = {output: node for node in graph.node for output in node.output}
    constants = {"twice_as_high": (1, 2, 1, 1), "twice_as_wide": (1, 1, 2, 1)}
    for node in graph.node:
        modes = [attribute.s for attribute in node.attribute if attribute.name == "mode"]
        if node.op_type != "Resize" or modes != [b"nearest"]:
            nodes.append(node)
            continue

        def add(kind: str, *inputs: str, **attributes: object) -> str:
            nodes.append(helper.make_node(kind, inputs, [f"doubling{len(nodes)}"], **attributes))  # type: ignore[arg-type]
            return nodes[-1].output[0]

        quantised, *scale = makers[node.input[0]].input
        x = add("Transpose", quantised, perm=(0, 2, 3, 1))
        for axis, factors in ((3, "twice_as_wide"), (2, "twice_as_high")):
            x = add("Reshape", add("Concat", x, x, axis=axis), add("Mul", add("Shape", x), factors))
        x = add("Transpose", x, perm=(0, 3, 1, 2))
        nodes.append(helper.make_node("DequantizeLinear", [x, *scale], node.output))
    tensors = [numpy_helper.from_array(np.array(v, np.int64), k) for k, v in constants.items()]
    used = {name for node in nodes for name in node.input}
    nodes = [node for node in nodes if node.op_type != "Constant" or node.output[0] in used]
    kept = [tensor for tensor in (*graph.initializer, *tensors) if tensor.name in used]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    return model
