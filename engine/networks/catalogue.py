"""Builds a network from its description in a manifest."""

from pkgutil import resolve_name
from typing import Any

import torch
from torch import nn

from engine.bundle import Bundle

# Imported on demand: timm and torchvision take seconds.
ARCHITECTURES = {
    "forecaster": "forecaster:ForecastNetwork",
    "unet": "unet:UNet",
    "cui-predictor": "cui:PosePredictor",
    "cui-synthesiser": "cui:Synthesiser",
    "swin-generator": "synthsl:SwinGenerator",
    "unet-generator": "synthsl:UNetGenerator",
    "resnet-generator": "synthsl:ResNetGenerator",
}


def build_network(description: dict[str, Any]) -> nn.Module:
    architecture = resolve_name(f"engine.networks.{ARCHITECTURES[description['architecture']]}")
    return architecture(**description["options"])


def outputs_of(description: dict[str, Any]) -> list[str]:
    return description["output"].split()


def load_network(bundle: Bundle, name: str) -> nn.Module:
    network = build_network(bundle.manifest["networks"][name])
    network.load_state_dict(
        {key: torch.tensor(value) for key, value in bundle.arrays(name).items()}
    )
    return network.eval()
