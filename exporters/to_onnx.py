"""Stores a network in a bundle, as weights and as an ONNX graph with a dynamic batch."""

import logging
import warnings
from typing import Any

import numpy as np
import torch

from engine.bundle import Bundle
from engine.runtimes.base import Tensors
from engine.runtimes.onnx import OnnxGraph
from engine.runtimes.torch import TorchGraph

TOLERANCE = 1e-4


def store_network(
    bundle: Bundle,
    name: str,
    description: dict[str, Any],
    network: torch.nn.Module,
    examples: Tensors,
) -> None:
    """`examples` are three or more real inputs, on which the graph must agree with PyTorch."""
    network = (
        network.cpu().half().float().eval() if description.get("half") else network.cpu().eval()
    )
    shapes = {key: list(value.shape[1:]) for key, value in examples.items()}
    bundle.manifest.setdefault("networks", {})[name] = description | {"inputs": shapes}
    stored = np.float16 if description.get("half") else np.float32
    weights = network.state_dict()
    bundle.save_arrays(name, {key: value.numpy().astype(stored) for key, value in weights.items()})
    model = export(network, examples, description["output"], description.get("sides"))
    graph, reference = OnnxGraph(model), TorchGraph(network, description["output"], "cpu")
    for batch in (1, 3):
        inputs = {key: value[:batch] for key, value in examples.items()}
        for output, expected in reference.run(inputs).items():
            np.testing.assert_allclose(
                graph.run(inputs)[output], expected, TOLERANCE, TOLERANCE, err_msg=f"{name} in ONNX"
            )
    (bundle.folder / f"{name}.onnx").write_bytes(model)


def export(
    network: torch.nn.Module, examples: Tensors, output: str, sides: list[int] | None = None
) -> bytes:
    """With `sides`, height and width can be any multiple of its first number, up to its second."""
    axes: dict[int, Any] = {0: torch.export.Dim("batch")}
    if sides:
        axes |= {
            axis: sides[0] * torch.export.Dim(name) for axis, name in ((2, "rows"), (3, "columns"))
        }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            tuple(torch.from_numpy(value[:2]) for value in examples.values()),
            input_names=list(examples),
            output_names=[output],
            dynamic_shapes=[axes for _ in examples],
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's Python source, with this machine's paths.
    for part in (model.graph, *model.graph.node, *model.graph.value_info):
        part.ClearField("metadata_props")
    return model.SerializeToString()
