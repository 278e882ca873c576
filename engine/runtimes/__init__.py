"""ONNX Runtime, TensorRT and PyTorch, behind one interface."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from engine.errors import GlosscastError
from engine.runtimes.gpu import gpu_name

if TYPE_CHECKING:
    from engine.bundle import Bundle
    from engine.runtimes.base import Runtime


class RuntimeName(StrEnum):
    AUTO = "auto"
    ONNX = "onnx"
    TENSORRT = "tensorrt"
    TORCH = "torch"


def open_runtime(name: str, bundles: Sequence["Bundle"]) -> "Runtime":
    """Its `note` says why `auto` chose it."""
    if name == RuntimeName.AUTO:
        return _first_that_agrees(bundles)
    if name == RuntimeName.ONNX:
        from engine.runtimes.onnx import OnnxRuntime

        return OnnxRuntime()
    if name not in list(RuntimeName):
        raise GlosscastError(f"there is no runtime {name}; choose from {', '.join(RuntimeName)}")
    try:
        from engine.runtimes.tensorrt import TensorRtRuntime
        from engine.runtimes.torch import TorchRuntime
    except ModuleNotFoundError as error:
        extra = "training" if name == RuntimeName.TORCH else "tensorrt"
        raise GlosscastError(f"the {name} runtime needs the `{extra}` extra") from error
    return TorchRuntime() if name == RuntimeName.TORCH else TensorRtRuntime()


def _first_that_agrees(bundles: Sequence["Bundle"]) -> "Runtime":
    from engine.agreement import require_agreement

    notes = [] if gpu_name() else ["there is no NVIDIA GPU"]
    for name in (RuntimeName.TENSORRT, RuntimeName.TORCH) if gpu_name() else ():
        try:
            runtime = open_runtime(name, bundles)
            if runtime.device == "cpu":
                raise GlosscastError("this build of PyTorch cannot use the GPU")
            runtime.note = "; ".join([*notes, require_agreement(runtime, bundles)])
            return runtime
        except Exception as error:  # whatever a driver or a library raises, the CPU still works
            notes.append(f"not {name}, as {error}")
    runtime = open_runtime(RuntimeName.ONNX, bundles)
    runtime.note = "; ".join(notes)
    return runtime
