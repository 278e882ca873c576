"""Cui et al.'s feature loss, with more weight near the regions of interest (equations 6 to 9)."""

from collections.abc import Collection

import torch
from torch import nn

from engine.errors import SetupError

# The paper takes VGG19's layers up to conv4_4; these are VGG16's.
NETWORK = "vgg16.tv_in1k"
ROI_WEIGHT = 5.0
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def vgg_layers(convolutions: int, pretrained: bool = True) -> nn.Sequential:
    import timm

    try:
        layers = timm.create_model(NETWORK, pretrained, features_only=True).children()
    except OSError as error:
        raise SetupError(
            f"the feature loss needs timm/{NETWORK} from Hugging Face: {error}"
        ) from error
    kept = nn.Sequential()
    for layer in layers:
        kept.append(layer)
        if sum(isinstance(each, nn.ReLU) for each in kept) == convolutions:
            break
    return kept.requires_grad_(False).eval()


def feature_loss(
    layers: nn.Sequential,
    picture: torch.Tensor,
    target: torch.Tensor,
    centres: torch.Tensor | None = None,
    spread: float = 1,
    only: Collection[int] | None = None,
) -> torch.Tensor:
    """Pictures are (batch, 3, height, width) from 0 to 1, and `centres` (batch, regions, y x).

    `only` numbers the convolutions that count, from 1.
    """
    mean, deviation = (picture.new_tensor(values)[:, None, None] for values in (MEAN, DEVIATION))
    height, total = picture.shape[2], picture.new_zeros(())
    picture, target = (picture - mean) / deviation, (target - mean) / deviation
    convolutions = 0
    for layer in layers:
        picture, target = layer(picture), layer(target)
        convolutions += isinstance(layer, nn.ReLU)
        if isinstance(layer, nn.ReLU) and (only is None or convolutions in only):
            error = (picture - target).abs().mean(dim=1)
            if centres is not None:
                error = error * (1 + ROI_WEIGHT * _nearness(error, height, centres, spread))
            total = total + error.mean()
    return total


def _nearness(
    error: torch.Tensor, height: int, centres: torch.Tensor, spread: float
) -> torch.Tensor:
    stride = height / error.shape[1]
    rows, columns = (
        (stride * (torch.arange(size, device=error.device) + 0.5) - centres[..., axis, None])
        / spread
        for axis, size in enumerate(error.shape[1:])
    )
    return torch.einsum("bry,brx->byx", (-rows.square()).exp(), (-columns.square()).exp())
