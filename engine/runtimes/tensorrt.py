"""TensorRT plans, through `tensorrt` or `tensorrt-rtx`."""

import importlib
import importlib.util
import weakref
from functools import cache
from typing import Any

import numpy as np

from engine.bundle import Bundle
from engine.errors import GlosscastError
from engine.runtimes.base import Tensors

# The modules to import for each, of which the last has the API.
BACKENDS = {
    "tensorrt": ["tensorrt"],
    "tensorrt-rtx": ["tensorrt_rtx_libs", "tensorrt_rtx_bindings"],
}


def installed_backend(wanted: str | None = None) -> str:
    if wanted and wanted not in BACKENDS:
        raise GlosscastError(f"there is no backend {wanted}; choose from {', '.join(BACKENDS)}")
    names = [wanted] if wanted else list(BACKENDS)
    for name in names:
        if all(importlib.util.find_spec(module) for module in BACKENDS[name]):
            return name
    raise GlosscastError(f"TensorRT is not installed; add the extra {' or '.join(names)}")


def import_backend(name: str) -> Any:
    return [importlib.import_module(module) for module in BACKENDS[installed_backend(name)]][-1]


def unavailable() -> str | None:
    """Why plans cannot run on this machine, if they cannot."""
    try:
        installed_backend()
        Cuda().call("cudaGetDeviceCount")
    except (GlosscastError, ImportError, RuntimeError) as error:
        return str(error)
    return None


class Cuda:
    def __init__(self) -> None:
        self.api = importlib.import_module("cuda.bindings.runtime")

    def call(self, function: str, *arguments: object) -> Any:
        status, *results = getattr(self.api, function)(*arguments)
        if status != self.api.cudaError_t.cudaSuccess:
            raise RuntimeError(f"{function} gave {status.name}")
        return results[0] if results else None


class TensorRtGraph:
    def __init__(self, plan: Any, trt: Any, cuda: Cuda, largest_batch: int) -> None:
        self._plan, self._cuda, self._largest_batch = plan, cuda, largest_batch
        self._context = plan.create_execution_context()
        if self._context is None:
            raise GlosscastError(
                "TensorRT cannot run the plan on this GPU; its reason is printed above"
            )
        self._stream = cuda.call("cudaStreamCreate")
        self._device: dict[str, int] = {}
        self._output_shapes: dict[str, tuple[int, ...]] = {}
        for name in map(plan.get_tensor_name, range(plan.num_io_tensors)):
            shape = tuple(plan.get_tensor_shape(name))[1:]
            self._device[name] = cuda.call("cudaMalloc", 4 * largest_batch * int(np.prod(shape)))
            weakref.finalize(self, cuda.api.cudaFree, self._device[name])
            self._context.set_tensor_address(name, self._device[name])
            if plan.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT:
                self._output_shapes[name] = shape

    def run(self, inputs: Tensors) -> Tensors:
        batch = len(next(iter(inputs.values())))
        outputs = {
            k: np.empty((batch, *shape), np.float32) for k, shape in self._output_shapes.items()
        }
        for start in range(0, batch, self._largest_batch):
            rows = slice(start, start + self._largest_batch)
            self._run_rows(
                {
                    name: np.ascontiguousarray(value[rows], np.float32)
                    for name, value in inputs.items()
                },
                {name: value[rows] for name, value in outputs.items()},
            )
        return outputs

    def _run_rows(self, inputs: Tensors, outputs: Tensors) -> None:
        for name, value in inputs.items():
            if not self._context.set_input_shape(name, value.shape):
                raise RuntimeError(f"the plan does not take {name} as {value.shape}")
            self._copy(self._device[name], value.ctypes.data, value.nbytes)
        if not self._context.execute_async_v3(int(self._stream)):
            raise RuntimeError("TensorRT could not run the plan")
        for name, value in outputs.items():
            self._copy(value.ctypes.data, self._device[name], value.nbytes)
        self._cuda.call("cudaStreamSynchronize", self._stream)

    def _copy(self, target: int, source: int, size: int) -> None:
        direction = self._cuda.api.cudaMemcpyKind.cudaMemcpyDefault
        self._cuda.call("cudaMemcpyAsync", target, source, size, direction, self._stream)


class TensorRtRuntime:
    name = "tensorrt"

    def __init__(self) -> None:
        if reason := unavailable():
            raise GlosscastError(f"the tensorrt runtime needs TensorRT and an NVIDIA GPU: {reason}")
        self._cuda = Cuda()

    def load(self, bundle: Bundle, network: str) -> TensorRtGraph:
        advice = "build plans with `python -m exporters.trt`"
        if not (plans := bundle.manifest.get("plans")):
            raise GlosscastError(f"{bundle.name} has no TensorRT plans; {advice}")
        trt = import_backend(plans["backend"])
        plan = _loader(trt).deserialize_cuda_engine(bundle.file(f"{network}.plan").read_bytes())
        if plan is None:
            raise GlosscastError(
                f"{bundle.name}'s plans, from {plans['backend']} {plans['version']}, do not fit "
                f"version {trt.__version__} on this GPU; {advice}"
            )
        return TensorRtGraph(plan, trt, self._cuda, plans["largest_batch"])


@cache
def logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, for the life of the process."""
    return trt.Logger(trt.Logger.ERROR)


@cache
def _loader(trt: Any) -> Any:
    """It must outlive every plan that it loads."""
    return trt.Runtime(logger(trt))
