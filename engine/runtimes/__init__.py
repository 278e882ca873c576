"""ONNX Runtime, TensorRT and PyTorch, behind one interface."""

from enum import StrEnum

from engine.bundle import Bundle
from engine.errors import GlosscastError
from engine.runtimes.base import Runtime


class RuntimeName(StrEnum):
    AUTO = "auto"
    ONNX = "onnx"
    TENSORRT = "tensorrt"
    TORCH = "torch"


def open_runtime(name: str, bundles: list[Bundle]) -> Runtime:
    """`auto` is TensorRT where every bundle has plans and a GPU answers, else ONNX Runtime."""
    from engine.runtimes.onnx import OnnxRuntime
    from engine.runtimes.tensorrt import TensorRtRuntime, unavailable

    if name == RuntimeName.AUTO:
        planned = all("plans" in bundle.manifest for bundle in bundles)
        name = RuntimeName.TENSORRT if planned and not unavailable() else RuntimeName.ONNX
    if name == RuntimeName.ONNX:
        return OnnxRuntime()
    if name == RuntimeName.TENSORRT:
        return TensorRtRuntime()
    if name != RuntimeName.TORCH:
        raise GlosscastError(f"there is no runtime {name}; choose from {', '.join(RuntimeName)}")
    try:
        from engine.runtimes.torch import TorchRuntime
    except ModuleNotFoundError as error:
        raise GlosscastError("the torch runtime needs the `training` extra") from error
    return TorchRuntime()
