"""The papers' generators at their own size, to be timed."""

import inspect

import numpy as np
import torch

from engine.networks.catalogue import build_network, outputs_of
from training.papers.design import Design


def published_network(model: str) -> tuple[torch.nn.Module, dict[str, np.ndarray], list[str]]:
    """Untrained, which changes neither size nor time; with two inputs, and its outputs' names."""
    description, side = Design(model).network(), Design(model).pixels
    network = build_network(description).eval()
    shapes = {"base": (4, side, side), "progress": (2,), "label": (1,), "memory": (4, 512)}
    names, random = inspect.signature(network.forward).parameters, np.random.default_rng(0)
    inputs = {name: random.random((2, *shapes.get(name, (96, 2))), np.float32) for name in names}
    return network, inputs, outputs_of(description)
