"""Builds a network from its description in a manifest."""

from typing import Any

import torch
from torch import nn

from engine.bundle import Bundle
from engine.networks.forecaster import ForecastNetwork
from engine.networks.unet import UNet

ARCHITECTURES: dict[str, type[nn.Module]] = {"forecaster": ForecastNetwork, "unet": UNet}


def build_network(description: dict[str, Any]) -> nn.Module:
    return ARCHITECTURES[description["architecture"]](**description["options"])


def load_network(bundle: Bundle, name: str) -> nn.Module:
    network = build_network(bundle.manifest["networks"][name])
    network.load_state_dict(
        {key: torch.tensor(value) for key, value in bundle.arrays(name).items()}
    )
    return network.eval()
