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
        names = map(plan.get_tensor_name, range(plan.num_io_tensors))
        self._outputs = [n for n in names if plan.get_tensor_mode(n) == trt.TensorIOMode.OUTPUT]
        self._buffers: dict[str, tuple[int, int, weakref.finalize]] = {}  # address, bytes, release

    def run(self, inputs: Tensors) -> Tensors:
        starts = range(0, len(next(iter(inputs.values()))), self._largest_batch)
        parts = [
            self._run_rows({k: v[start : start + self._largest_batch] for k, v in inputs.items()})
            for start in starts
        ]
        if len(parts) == 1:
            return parts[0]
        return {name: np.concatenate([part[name] for part in parts]) for name in self._outputs}

    def _run_rows(self, inputs: Tensors) -> Tensors:
        inputs = {name: np.ascontiguousarray(value, np.float32) for name, value in inputs.items()}
        for name, value in inputs.items():
            if not self._context.set_input_shape(name, value.shape):
                raise RuntimeError(f"the plan does not take {name} as {value.shape}")
            self._copy(self._buffer(name, value.nbytes), value.ctypes.data, value.nbytes)
        shapes = {name: tuple(self._context.get_tensor_shape(name)) for name in self._outputs}
        outputs = {name: np.empty(shape, np.float32) for name, shape in shapes.items()}
        addresses = [self._buffer(name, value.nbytes) for name, value in outputs.items()]
        if not self._context.execute_async_v3(int(self._stream)):
            raise RuntimeError("TensorRT could not run the plan")
        for address, value in zip(addresses, outputs.values(), strict=True):
            self._copy(value.ctypes.data, address, value.nbytes)
        self._cuda.call("cudaStreamSynchronize", self._stream)
        return outputs

    def _buffer(self, name: str, size: int) -> int:
        """A tensor's address on the card. It grows with the batch and the picture."""
        if name in self._buffers and self._buffers[name][1] < size:
            self._buffers.pop(name)[2]()
        if name not in self._buffers:
            address = self._cuda.call("cudaMalloc", size)
            release = weakref.finalize(self, self._cuda.api.cudaFree, address)
            self._buffers[name] = address, size, release
            self._context.set_tensor_address(name, address)
        return self._buffers[name][0]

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
