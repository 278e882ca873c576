"""Builds a plan from a network's PyTorch weights, through Torch-TensorRT."""

from importlib.metadata import packages_distributions
from typing import Any

import torch

from engine.bundle import Bundle
from engine.errors import GlosscastError
from engine.networks.catalogue import load_network
from engine.runtimes.torch import InPrecision

Shapes = list[tuple[list[int], list[int], list[int]]]  # each input's smallest, usual and largest


def underlying_backend() -> str:
    if not (builds := packages_distributions().get("torch_tensorrt")):
        raise GlosscastError(
            "install the torch-tensorrt or torch-tensorrt-rtx that fits your torch"
        )
    return "tensorrt-rtx" if "rtx" in builds[0] else "tensorrt"


def exported(
    bundle: Bundle, name: str, shapes: Shapes, device: str
) -> torch.export.ExportedProgram:
    """In half precision, with every size in the range left open."""
    network = InPrecision(load_network(bundle, name), torch.float16).to(device).eval()
    axes: dict[int, Any] = {0: torch.export.Dim("batch", min=1, max=shapes[0][2][0])}
    if sides := bundle.manifest["networks"][name].get("sides"):
        for axis, label in ((1, "rows"), (2, "columns")):
            axes[axis] = sides[0] * torch.export.Dim(label, min=1, max=sides[1] // sides[0])
    examples = tuple(torch.ones(usual, device=device) for _, usual, _ in shapes)
    return torch.export.export(network, examples, dynamic_shapes=(tuple(axes for _ in shapes),))


def convert(bundle: Bundle, name: str, shapes: Shapes) -> bytes:
    try:
        import torch_tensorrt

        inputs = [
            torch_tensorrt.Input(
                min_shape=low, opt_shape=usual, max_shape=high, dtype=torch.float32
            )
            for low, usual, high in shapes
        ]
        return torch_tensorrt.dynamo.convert_exported_program_to_serialized_trt_engine(
            exported(bundle, name, shapes, "cuda"), arg_inputs=inputs, use_explicit_typing=True
        )
    except Exception as error:  # it logs the cause, and then raises whatever comes next
        raise GlosscastError(f"Torch-TensorRT cannot convert {name}: {error}") from error
