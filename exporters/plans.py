"""Builds half-precision TensorRT plans from a bundle's ONNX graphs."""

import shutil
import warnings
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.transformers.onnx_model import OnnxModel

from engine.bundle import Bundle, writing_bundle
from engine.errors import GlosscastError
from engine.runtimes.gpu import gpu_name
from engine.runtimes.tensorrt import import_backend, installed_backend, logger, unavailable
from exporters import torch_trt

USUAL_BATCH, LARGEST_BATCH = 3, 24


def half_precision(graph: Path) -> bytes:
    """Plans take their types from the graph. Inputs and outputs stay float32."""
    model = OnnxModel(onnx.load(graph))
    with warnings.catch_warnings(action="ignore"):
        model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.topological_sort()
    return model.model.SerializeToString()


def shapes_of(description: dict[str, Any]) -> torch_trt.Shapes:
    shapes = []
    for shape in description["inputs"].values():
        smallest = largest = shape
        if sides := description.get("sides"):
            smallest, largest = ([side, side, shape[2]] for side in sides)
        shapes.append(([1, *smallest], [USUAL_BATCH, *shape], [LARGEST_BATCH, *largest]))
    return shapes


def build_plan(trt: Any, model: bytes, description: dict[str, Any]) -> bytes:
    builder = trt.Builder(logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger(trt))
    if not parser.parse(model):
        raise GlosscastError(f"TensorRT cannot read the graph: {parser.get_error(0)}")
    profile = builder.create_optimization_profile()
    for name, shapes in zip(description["inputs"], shapes_of(description), strict=True):
        profile.set_shape(name, *shapes)
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise GlosscastError("TensorRT could not build the plan; its reason is printed above")
    return bytes(plan)


def add_plans(bundle: Bundle, folder: Path, backend: str | None = None) -> None:
    """Writes a whole copy of the bundle, with a plan beside each graph."""
    from_torch = backend == "torch-tensorrt"
    backend = installed_backend(torch_trt.underlying_backend() if from_torch else backend)
    on_card = from_torch or backend == "tensorrt"
    if on_card and (reason := unavailable()):
        raise GlosscastError(f"only tensorrt-rtx builds without a GPU, and {reason}")
    trt = import_backend(backend)
    plans = {
        "backend": backend,
        "version": trt.__version__,
        "gpu": gpu_name() if on_card else None,
        "largest_batch": LARGEST_BATCH,
    }
    with writing_bundle(
        bundle.manifest["kind"], folder, bundle.manifest | {"plans": plans}
    ) as copy:
        for name in bundle.manifest["files"]:
            shutil.copyfile(bundle.file(name), copy.folder / name)
        for name, network in bundle.manifest["networks"].items():
            if from_torch:
                plan = torch_trt.convert(bundle, name, shapes_of(network))
            else:
                plan = build_plan(trt, half_precision(bundle.file(f"{name}.onnx")), network)
            (copy.folder / f"{name}.plan").write_bytes(plan)
