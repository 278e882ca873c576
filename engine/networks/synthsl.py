"""SynthSL's SwinGenerator, its two baselines and its discriminator.

A generator takes a base picture (batch, 4, side, side), that picture's keypoints and the wanted
ones (batch, 96, 2), all from -1 to 1. Pictures have a matte, unlike the paper's, for backgrounds.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from timm.models.swin_transformer_v2 import SwinTransformerV2
from torch import nn
from torchvision.models.resnet import BasicBlock

from engine.keypoints import COUNT
from engine.networks.heatmaps import heatmaps

RGBA = 4
SIGMA_SHARE = 1 / 64  # of the side
PATCH, HEAD_CHANNELS = 4, 32


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


def _upsampling(inputs: int, outputs: int, kernel: int = 4, stride: int = 2) -> nn.Sequential:
    layer = nn.ConvTranspose2d(inputs, outputs, kernel, stride, (kernel - stride) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


def _head(inputs: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, RGBA, kernel, 1, kernel // 2), nn.Tanh())


def _heads(width: int) -> int:
    return max(n for n in range(1, max(width // HEAD_CHANNELS, 1) + 1) if width % n == 0)


class SwinGenerator(nn.Module):
    """`variant` is empty, `notp` (no target pose in the skips) or `res` (poses only there)."""

    def __init__(self, side: int, channels: int, depths: Sequence[int], variant: str = "") -> None:
        super().__init__()
        self.side, self.variant = side, variant
        widths = [channels * 2**level for level in range(len(depths))]
        backbone = SwinTransformerV2(
            side,
            PATCH,
            RGBA + (0 if variant == "res" else 2 * COUNT),
            embed_dim=channels,
            depths=tuple(depths),
            num_heads=tuple(_heads(width) for width in widths),
            window_size=side // 32,
            drop_path_rate=0,
        )
        self.patches, self.stages = backbone.patch_embed, backbone.layers
        pose = 0 if variant == "notp" else COUNT
        levels = list(pairwise(widths))[::-1]
        self.ups = nn.ModuleList(_upsampling(wide + pose, narrow, 2) for narrow, wide in levels)
        self.fusions = nn.ModuleList(
            nn.Sequential(_convolution(2 * narrow + pose, narrow), _convolution(narrow, narrow))
            for narrow, _ in levels
        )
        self.unpatch = nn.Sequential(
            _upsampling(channels, channels // 2, PATCH, PATCH), _head(channels // 2)
        )

    def forward(
        self, base: torch.Tensor, base_points: torch.Tensor, points: torch.Tensor
    ) -> torch.Tensor:
        def maps(of: torch.Tensor, stride: int = 1) -> torch.Tensor:
            return heatmaps(of, self.side, SIGMA_SHARE * self.side, stride)

        inputs = [base] if self.variant == "res" else [base, maps(base_points), maps(points)]
        x, levels = self.patches(torch.cat(inputs, 1)), []
        for level, stage in enumerate(self.stages):
            x, stride = stage(x), PATCH * 2**level
            pose = [] if self.variant == "notp" else [maps(points, stride)]
            if self.variant == "res":
                pose = [pose[0] - maps(base_points, stride)]
            levels.append((x.permute(0, 3, 1, 2), pose))
        x, pose = levels.pop()
        for up, fusion in zip(self.ups, self.fusions, strict=True):
            x = up(torch.cat([x, *pose], 1))
            skip, pose = levels.pop()
            x = fusion(torch.cat([x, skip, *pose], 1))
        return self.unpatch(x)


class UNetGenerator(nn.Module):
    """As in pix2pix, with a block at full size on each end. It does not use the base pose."""

    def __init__(self, side: int, channels: int) -> None:
        super().__init__()
        self.side = side
        widths = [channels * factor for factor in (1, 2, 4, 8, 8, 8)]
        self.stem = _convolution(RGBA + COUNT, channels)
        self.downs = nn.ModuleList(_convolution(a, b, 4, 2) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(
            _upsampling(b * (2 if level else 1), a)
            for level, (a, b) in enumerate(list(pairwise(widths))[::-1])
        )
        self.head = nn.Sequential(_convolution(2 * channels, channels), _head(channels))

    def forward(self, base: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
        maps = heatmaps(points, self.side, SIGMA_SHARE * self.side)
        skips = [self.stem(torch.cat([base, maps], 1))]
        for down in self.downs:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for up in self.ups:
            x = torch.cat([up(x), skips.pop()], 1)
        return self.head(x)


class ResNetGenerator(nn.Module):
    """Nine residual blocks at a quarter size. It does not use the base pose."""

    def __init__(self, side: int, channels: int) -> None:
        super().__init__()
        self.side = side
        self.layers = nn.Sequential(
            _convolution(RGBA + COUNT, channels),
            _convolution(channels, 2 * channels, stride=2),
            _convolution(2 * channels, 4 * channels, stride=2),
            *(BasicBlock(4 * channels, 4 * channels) for _ in range(9)),
            _upsampling(4 * channels, 2 * channels),
            _upsampling(2 * channels, channels),
            _head(channels, 7),
        )

    def forward(self, base: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
        maps = heatmaps(points, self.side, SIGMA_SHARE * self.side)
        return self.layers(torch.cat([base, maps], 1))


class Discriminator(nn.Sequential):
    """Two convolutions and three residual blocks. It gives a score for each patch."""

    def __init__(self, channels: int) -> None:
        def halving(inputs: int) -> BasicBlock:
            # WGAN-GP's penalty is for one picture at a time, which rules out batch statistics.
            shortcut = nn.Conv2d(inputs, 2 * inputs, 1, 2)
            return BasicBlock(inputs, 2 * inputs, 2, shortcut, norm_layer=nn.Identity)

        super().__init__(
            nn.Conv2d(RGBA, channels, 4, 2, 1),
            nn.LeakyReLU(0.2),
            *(halving(channels * 2**level) for level in range(3)),
            nn.Conv2d(8 * channels, 1, 3, 1, 1),
        )
