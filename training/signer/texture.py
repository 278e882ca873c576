"""Learns the proxy's texture and light from the frames."""

from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import nn
from torch.nn import functional
from tqdm import tqdm

from engine.picture.guide import LIGHT_TERMS, light_terms
from engine.picture.raster import FAR, Fragments, interpolate, rasterise
from training.loop import Budget, train
from training.synthetic.dataset import Dataset

MOST_FRAMES = 400
BATCH = 2**17
MOST_STEPS = 800


class LitTexture(nn.Module):
    """A pyramid, so that texels which few frames show take the colour around them."""

    def __init__(self, size: int) -> None:
        super().__init__()
        sizes = [size >> level for level in range(size.bit_length() - 4, -1, -1)]
        self.levels = nn.ParameterList(torch.zeros(1, 3, side, side) for side in sizes)
        self.light = nn.Parameter(torch.zeros(LIGHT_TERMS, 3))

    def texture(self) -> torch.Tensor:
        picture = self.levels[0] + 0.35
        for level in self.levels[1:]:
            # Fine levels learn slowly, or each would copy the noise of its few samples.
            pace = min(1, 128 / level.shape[-1]) ** 0.6
            picture = (
                functional.interpolate(picture, scale_factor=2, mode="bilinear") + pace * level
            )
        return picture

    def full_light(self) -> torch.Tensor:
        return self.light + torch.eye(LIGHT_TERMS, 1, device=self.light.device)

    def forward(self, uv: torch.Tensor, terms: torch.Tensor) -> torch.Tensor:
        grid = 2 * uv[None, None] - 1
        colour = functional.grid_sample(
            self.texture(), grid, padding_mode="border", align_corners=False
        )
        return colour[0, :, 0].T * (terms @ self.full_light())


def learn_texture(
    dataset: Dataset, frames: range, size: int, budget: Budget, device: str, checkpoint: Path
) -> dict[str, np.ndarray]:
    rows = [_samples(dataset, index) for index in tqdm(frames[:MOST_FRAMES], "sampling")]
    samples = torch.from_numpy(np.concatenate(rows)).to(device)
    model = LitTexture(size).to(device)

    def loss() -> torch.Tensor:
        batch = samples[torch.randint(len(samples), (min(BATCH, size * size),), device=device)]
        uv, normals, colour = batch.split([2, 3, 3], dim=1)
        terms = torch.stack(light_terms.py_func(*normals.T), dim=1)  # type: ignore[attr-defined]
        # Nearly L1, so that passing shadows stay out of the texture.
        return functional.smooth_l1_loss(model(uv, terms), colour, beta=0.02)

    train(
        "texture",
        model,
        loss,
        0.012,
        Budget(min(budget.steps, MOST_STEPS), budget.minutes),
        checkpoint,
    )
    with torch.no_grad():
        texture, light = (
            model.texture()[0].permute(1, 2, 0).cpu().numpy(),
            model.full_light().cpu().numpy(),
        )
    peak = np.percentile(texture, 99.95, axis=(0, 1)).astype(np.float32)
    return {
        "texture": np.clip(255 * texture / peak, 0, 255).round().astype(np.uint8),
        "light": light * peak,
    }


def _samples(dataset: Dataset, index: int) -> np.ndarray:
    """Uv, normal and colour of the pixels that show a single surface."""
    proxy, frame = dataset.proxy, dataset.frame(index)
    _, points = proxy.pose(dataset.poses[index])
    fragments = Fragments.empty(*frame.shape[:2])
    rasterise(proxy.camera.project(points), proxy.mesh.triangles, False, fragments)
    covered = fragments.depth > FAR
    step = ndimage.maximum_filter(fragments.depth, 3) - ndimage.minimum_filter(fragments.depth, 3)
    single = (step < 0.06 * proxy.skeleton.width) & (frame[..., 3] == 255)
    values = interpolate(fragments, proxy.mesh.triangles, np.hstack([proxy.mesh.uv, points[:, 3:]]))
    return np.hstack([values, frame[covered, :3] / np.float32(255)])[single[covered]]
