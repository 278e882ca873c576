"""Builds half-precision TensorRT plans from a bundle's ONNX graphs."""

import shutil
import warnings
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.transformers.onnx_model import OnnxModel

from engine.bundle import Bundle, writing_bundle
from engine.errors import GlosscastError
from engine.runtimes.tensorrt import import_backend, installed_backend, logger, unavailable

USUAL_BATCH, LARGEST_BATCH = 3, 24


def half_precision(graph: Path) -> bytes:
    """Plans take their types from the graph. Inputs and outputs stay float32."""
    model = OnnxModel(onnx.load(graph))
    with warnings.catch_warnings(action="ignore"):
        model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.topological_sort()
    return model.model.SerializeToString()


def build_plan(trt: Any, model: bytes, description: dict[str, Any]) -> bytes:
    builder = trt.Builder(logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger(trt))
    if not parser.parse(model):
        raise GlosscastError(f"TensorRT cannot read the graph: {parser.get_error(0)}")
    profile = builder.create_optimization_profile()
    for name, shape in description["inputs"].items():
        smallest = largest = shape
        if sides := description.get("sides"):
            smallest, largest = ([side, side, shape[2]] for side in sides)
        profile.set_shape(name, [1, *smallest], [USUAL_BATCH, *shape], [LARGEST_BATCH, *largest])
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise GlosscastError("TensorRT could not build the plan; its reason is printed above")
    return bytes(plan)


def add_plans(bundle: Bundle, folder: Path, backend: str | None = None) -> None:
    """Writes a whole copy of the bundle, with a plan beside each graph."""
    backend = installed_backend(backend)
    if backend == "tensorrt" and (reason := unavailable()):
        raise GlosscastError(f"tensorrt needs a GPU to build, unlike tensorrt-rtx: {reason}")
    trt = import_backend(backend)
    plans = {"backend": backend, "version": trt.__version__, "largest_batch": LARGEST_BATCH}
    with writing_bundle(
        bundle.manifest["kind"], folder, bundle.manifest | {"plans": plans}
    ) as copy:
        for name in bundle.manifest["files"]:
            shutil.copyfile(bundle.file(name), copy.folder / name)
        for name, network in bundle.manifest["networks"].items():
            plan = build_plan(trt, half_precision(bundle.file(f"{name}.onnx")), network)
            (copy.folder / f"{name}.plan").write_bytes(plan)
