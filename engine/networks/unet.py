"""The small U-Net that finishes a guide picture."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional


class UNet(nn.Module):
    """(batch, height, width, inputs) to (batch, height / 2, width / 2, outputs).

    The stem halves the picture, so no layer works at full size. The output is left packed for
    `pixel_shuffle`, which compositing does as it reads. Skips are added, not concatenated, which
    lets runtimes keep their own memory layout throughout.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        widths: Sequence[int],
        stem: int,
        upsampling: str = "nearest",
    ) -> None:
        super().__init__()
        self.upsampling = upsampling
        self.stem = nn.Conv2d(inputs, widths[0], stem, 2, stem // 2 - 1)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 3, 2, 1) for a, b in pairwise(widths))
        self.middle = nn.Conv2d(widths[-1], widths[-1], 3, 1, 1)
        self.narrows = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(nn.Conv2d(a, a, 3, 1, 1) for a in widths[:-1])
        self.head = nn.Conv2d(widths[0], outputs, 1)
        for layer in (self.stem, *self.downs, self.middle, *self.ups):
            nn.init.kaiming_uniform_(layer.get_parameter("weight"), a=0.5)
        # An untrained network leaves the guide as it is.
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, guide: torch.Tensor) -> torch.Tensor:
        skips = [self.stem(guide.permute(0, 3, 1, 2)).relu()]
        for down in self.downs:
            skips.append(down(skips[-1]).relu())
        x = self.middle(skips.pop()).relu()
        for narrow, up in reversed(list(zip(self.narrows, self.ups, strict=True))):
            x = up(
                functional.interpolate(narrow(x), scale_factor=2.0, mode=self.upsampling)
                + skips.pop()
            ).relu()
        return self.head(x).permute(0, 2, 3, 1)
