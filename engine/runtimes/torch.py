"""PyTorch, on a GPU where there is one."""

import torch

from engine.bundle import Bundle
from engine.networks.catalogue import load_network, outputs_of
from engine.runtimes.base import Tensors


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


class TorchGraph:
    def __init__(self, network: torch.nn.Module, outputs: list[str], device: str) -> None:
        self._network, self._outputs, self._device = network.to(device), outputs, device

    @torch.inference_mode()
    def run(self, inputs: Tensors) -> Tensors:
        tensors = {name: torch.from_numpy(value).to(self._device) for name, value in inputs.items()}
        results = self._network(**tensors)
        named = zip(self._outputs, results if self._outputs[1:] else [results], strict=True)
        return {name: result.contiguous().cpu().numpy() for name, result in named}


class TorchRuntime:
    name = "torch"

    def __init__(self, device: str | None = None) -> None:
        self.device = device or best_device()

    def load(self, bundle: Bundle, network: str) -> TorchGraph:
        outputs = outputs_of(bundle.manifest["networks"][network])
        return TorchGraph(load_network(bundle, network), outputs, self.device)
