"""PyTorch, on a GPU where there is one."""

from collections.abc import Callable
from typing import Any

import torch

from engine.bundle import Bundle
from engine.networks.catalogue import load_network, outputs_of
from engine.runtimes.base import Tensors


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


class DeviceGraph:
    """A graph that can also be given tensors that are on its device already."""

    def __init__(self, description: dict[str, Any], device: str) -> None:
        self.description, self.device = description, device

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        """Float32 in and out, in the description's order."""
        raise NotImplementedError

    def dedicated(self) -> Callable[..., list[torch.Tensor]]:
        """The same, for one CUDA graph alone."""
        return self

    @torch.no_grad()
    def run(self, inputs: Tensors) -> Tensors:
        results = self(
            *(torch.tensor(inputs[name], device=self.device) for name in self.description["inputs"])
        )
        named = zip(outputs_of(self.description), results, strict=True)
        return {name: result.contiguous().cpu().numpy() for name, result in named}


class InPrecision(torch.nn.Module):
    """Float32 in and out, whatever the network computes in."""

    def __init__(self, network: torch.nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self._dtype = network.to(dtype), dtype

    def forward(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        results = self.network(*(each.to(self._dtype) for each in inputs))
        return [each.float() for each in (results if isinstance(results, tuple) else [results])]


class TorchGraph(DeviceGraph):
    def __init__(self, network: torch.nn.Module, description: dict[str, Any], device: str) -> None:
        super().__init__(description, device)
        half = description.get("half") and device != "cpu"
        self._network = InPrecision(network, torch.float16 if half else torch.float32).to(device)

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        return self._network(*inputs)


class TorchRuntime:
    name, note = "torch", ""

    def __init__(self, device: str | None = None) -> None:
        self.device = device or best_device()

    def load(self, bundle: Bundle, network: str) -> TorchGraph:
        description = bundle.manifest["networks"][network]
        return TorchGraph(load_network(bundle, network), description, self.device)
