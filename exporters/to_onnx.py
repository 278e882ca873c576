"""Stores a network in a bundle, as weights and as an ONNX graph with a dynamic batch."""

import io
import warnings
from typing import Any

import numpy as np
import torch

from engine.bundle import Bundle
from engine.networks.catalogue import outputs_of
from engine.runtimes.base import Tensors
from engine.runtimes.onnx import OnnxGraph
from engine.runtimes.torch import TorchGraph
from exporters.int8 import quantise

TOLERANCE = 1e-4


def store_network(
    bundle: Bundle,
    name: str,
    description: dict[str, Any],
    network: torch.nn.Module,
    examples: Tensors,
) -> None:
    """`examples` are three or more real inputs, on which the graph must agree with PyTorch.

    They also set the ranges of an 8-bit copy.
    """
    network = (
        network.cpu().half().float().eval() if description.get("half") else network.cpu().eval()
    )
    shapes = {key: list(value.shape[1:]) for key, value in examples.items()}
    bundle.manifest.setdefault("networks", {})[name] = description | {"inputs": shapes}
    stored = np.float16 if description.get("half") else np.float32
    weights = network.state_dict()
    bundle.save_arrays(name, {key: value.numpy().astype(stored) for key, value in weights.items()})
    model = export(network, examples, outputs_of(description), "sides" in description)
    graph, reference = (
        OnnxGraph(model),
        TorchGraph(network, bundle.manifest["networks"][name], "cpu"),
    )
    for batch in (1, 3):
        inputs = {key: value[:batch] for key, value in examples.items()}
        for output, expected in reference.run(inputs).items():
            np.testing.assert_allclose(
                graph.run(inputs)[output], expected, TOLERANCE, TOLERANCE, err_msg=f"{name} in ONNX"
            )
    (bundle.folder / f"{name}.onnx").write_bytes(model)
    if "int8_except" in description:
        small = quantise(model, examples, description["int8_except"])
        (bundle.folder / f"{name}.int8.onnx").write_bytes(small)


def export(
    network: torch.nn.Module, examples: Tensors, outputs: list[str], any_size: bool = False
) -> bytes:
    axes = {0: "batch"} | ({1: "rows", 2: "columns"} if any_size else {})
    named = dict.fromkeys(examples, axes) | {
        name: {axis: f"{name}_{label}" if axis else label for axis, label in axes.items()}
        for name in outputs
    }
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # Tracing is ten times faster than dynamo on a Swin, and writes no source paths.
        torch.onnx.export(
            network,
            tuple(torch.from_numpy(value[:2]) for value in examples.values()),
            file,  # type: ignore[arg-type]
            input_names=list(examples),
            output_names=outputs,
            dynamic_axes=named,
            opset_version=18,
            dynamo=False,
        )
    return file.getvalue()
