"""TensorRT plans, through `tensorrt` or `tensorrt-rtx`. PyTorch holds the memory and the stream."""

import importlib
import importlib.util
from functools import cache, cached_property
from typing import Any

import torch

from engine.bundle import Bundle
from engine.errors import GlosscastError
from engine.runtimes.gpu import gpu_name
from engine.runtimes.torch import DeviceGraph

# The modules to import for each, of which the last has the API.
BACKENDS = {
    "tensorrt": ["tensorrt"],
    "tensorrt-rtx": ["tensorrt_rtx_libs", "tensorrt_rtx_bindings"],
}
ADVICE = "build plans with `python -m exporters.trt`"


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
    except GlosscastError as error:
        return str(error)
    if not gpu_name():
        return "there is no NVIDIA GPU"
    return None if torch.cuda.is_available() else "this build of PyTorch cannot use the GPU"


def require_fit(bundle: Bundle, gpu: str | None) -> Any:
    """The TensorRT that can load its plans. Those without a `gpu` are finished on any card."""
    if not (plans := bundle.manifest.get("plans")):
        raise GlosscastError(f"{bundle.name} has no TensorRT plans; {ADVICE}")
    trt = import_backend(plans["backend"])
    for made_for, found in ((plans["version"], trt.__version__), (plans["gpu"] or gpu, gpu)):
        if made_for != found:
            raise GlosscastError(
                f"{bundle.name}'s TensorRT plans are for {made_for}, not {found}; {ADVICE}"
            )
    return trt


class TensorRtGraph(DeviceGraph):
    def __init__(
        self,
        trt: Any,
        plan: Any,
        description: dict[str, Any],
        largest_batch: int,
        device: str = "cuda",
    ) -> None:
        super().__init__(description, device)
        self._trt, self._plan, self._largest_batch = trt, plan, largest_batch
        # By place and not by name, since Torch-TensorRT makes up its own.
        names = [plan.get_tensor_name(index) for index in range(plan.num_io_tensors)]
        self._inputs = [name for name in names if plan.get_tensor_mode(name).name == "INPUT"]
        self._outputs = [name for name in names if name not in self._inputs]

    @cached_property
    def _context(self) -> Any:
        settings = []
        if strategies := getattr(self._trt, "DynamicShapesKernelSpecializationStrategy", None):
            # TensorRT-RTX would start on slow general kernels, and those would be captured.
            settings.append(self._plan.create_runtime_config())
            settings[0].dynamic_shapes_kernel_specialization_strategy = strategies.EAGER
        self._settings = settings  # they must outlive the context
        if (context := self._plan.create_execution_context(*settings)) is None:
            raise GlosscastError("TensorRT cannot run the plan on this GPU; its reason is above")
        return context

    def dedicated(self) -> "TensorRtGraph":
        """A captured context must never be given other shapes."""
        return TensorRtGraph(
            self._trt, self._plan, self.description, self._largest_batch, self.device
        )

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        rows = zip(*(each.split(self._largest_batch) for each in inputs), strict=True)
        parts = [self._run_rows([each.contiguous() for each in part]) for part in rows]
        return (
            parts[0] if len(parts) == 1 else [torch.cat(each) for each in zip(*parts, strict=True)]
        )

    def _run_rows(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        context = self._context
        for name, value in zip(self._inputs, inputs, strict=True):
            if not context.set_input_shape(name, tuple(value.shape)):
                raise RuntimeError(f"the plan does not take {name} as {tuple(value.shape)}")
        outputs = [
            inputs[0].new_empty(tuple(context.get_tensor_shape(name))) for name in self._outputs
        ]
        for name, value in zip(self._inputs + self._outputs, inputs + outputs, strict=True):
            context.set_tensor_address(name, value.data_ptr())
        stream = torch.cuda.current_stream().cuda_stream if inputs[0].is_cuda else 0
        if not context.execute_async_v3(stream):
            raise RuntimeError("TensorRT could not run the plan")
        return outputs


class TensorRtRuntime:
    name, device, note = "tensorrt", "cuda", ""

    def __init__(self) -> None:
        if reason := unavailable():
            raise GlosscastError(f"the tensorrt runtime needs TensorRT and an NVIDIA GPU: {reason}")

    def load(self, bundle: Bundle, network: str) -> TensorRtGraph:
        trt, manifest = require_fit(bundle, gpu_name()), bundle.manifest
        plan = _loader(trt).deserialize_cuda_engine(bundle.file(f"{network}.plan").read_bytes())
        if plan is None:
            raise GlosscastError(f"TensorRT refuses {bundle.name}'s plans on this GPU; {ADVICE}")
        return TensorRtGraph(
            trt, plan, manifest["networks"][network], manifest["plans"]["largest_batch"]
        )


@cache
def logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, for the life of the process."""
    return trt.Logger(trt.Logger.ERROR)


@cache
def _loader(trt: Any) -> Any:
    """It must outlive every plan that it loads."""
    return trt.Runtime(logger(trt))
