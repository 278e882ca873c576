"""The yardstick: the generator of pix2pix at 256 px (54 M parameters, 6.05 GMAC)."""

import torch
from torch import nn

WIDTHS = (3, 64, 128, 256, 512, 512, 512, 512, 512)


class Pix2Pix(nn.Module):
    """Batch normalisation is left out, since at inference it folds into the convolutions."""

    def __init__(self) -> None:
        super().__init__()
        levels = range(len(WIDTHS) - 1)
        self.downs = nn.ModuleList(nn.Conv2d(WIDTHS[i], WIDTHS[i + 1], 4, 2, 1) for i in levels)
        self.ups = nn.ModuleList(
            nn.ConvTranspose2d(WIDTHS[i + 1] * (1 if i == levels[-1] else 2), WIDTHS[i], 4, 2, 1)
            for i in reversed(levels)
        )

    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        skips = [self.downs[0](picture)]
        for down in self.downs[1:]:
            skips.append(down(nn.functional.leaky_relu(skips[-1], 0.2)))
        x = skips.pop()
        for up in self.ups:
            x = up(x.relu())
            if skips:
                x = torch.cat([x, skips.pop()], dim=1)
        return x.tanh()
