"""PyTorch, on a GPU where there is one."""

import torch

from engine.bundle import Bundle
from engine.networks.catalogue import load_network
from engine.runtimes.base import Tensors


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


class TorchGraph:
    def __init__(self, network: torch.nn.Module, output: str, device: str) -> None:
        self._network, self._output, self._device = network.to(device), output, device

    @torch.inference_mode()
    def run(self, inputs: Tensors) -> Tensors:
        tensors = {name: torch.from_numpy(value).to(self._device) for name, value in inputs.items()}
        return {self._output: self._network(**tensors).contiguous().cpu().numpy()}


class TorchRuntime:
    name = "torch"

    def __init__(self, device: str | None = None) -> None:
        self.device = device or best_device()

    def load(self, bundle: Bundle, network: str) -> TorchGraph:
        output = bundle.manifest["networks"][network]["output"]
        return TorchGraph(load_network(bundle, network), output, self.device)
