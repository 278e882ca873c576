"""Cui et al.'s pose predictor and frame synthesiser, with the paper's equation numbers."""

from collections.abc import Sequence

import torch
from torch import nn
from torchvision.models.vgg import make_layers

from engine import keypoints
from engine.networks.heatmaps import heatmaps
from engine.pose import POSE_SIZE

PROGRESS_STEPS = 32
SIGMA_SHARE = 4 / 160  # of the side
ROI_CELLS, ROI_SAMPLES = 5, 2
VGG_TO_POOL4 = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512))
RGBA = 4
# Most of a picture is empty. At the very end of tanh, that would drive all of it there for good.
OVERSHOOT = 1.3


class StateEmbedding(nn.Module):
    """Equation 1. `progress` is (batch, now and next) and `label` is one-hot."""

    def __init__(self, labels: int, size: int, ablations: Sequence[str] = ()) -> None:
        super().__init__()
        # An ablated input is zeroed, so that every variant's graph takes the same ones.
        self.kept = float("progress" not in ablations), float("label" not in ablations)
        self.of_progress = nn.Linear(PROGRESS_STEPS + 1, size // 2, bias=False)
        self.of_label = nn.Linear(labels, size, bias=False)
        self.joined = nn.Linear(size // 2 * 2 + size, size)
        nn.init.normal_(self.of_label.weight)
        # Neighbouring steps start alike, since a little data does not visit them all.
        angles = torch.randn(size // 2, 1) * torch.linspace(0, 6, PROGRESS_STEPS + 1)
        self.of_progress.weight.data = torch.sin(angles + 6.28 * torch.rand(size // 2, 1))

    def forward(self, progress: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        steps = torch.arange(PROGRESS_STEPS + 1, dtype=label.dtype, device=label.device)
        one_hot = (1 - ((PROGRESS_STEPS * progress[..., None] + 0.5).floor() - steps).abs()).relu()
        parts = (
            self.kept[0] * self.of_progress(one_hot).flatten(1),
            self.kept[1] * self.of_label(label),
        )
        return self.joined(torch.cat(parts, 1)).relu()


class PosePredictor(nn.Module):
    """Equation 2 and the dropout autoencoder, on whole poses instead of ten joints in 2D."""

    centre: torch.Tensor
    reach: torch.Tensor

    def __init__(self, labels: int, width: int = 256, ablations: Sequence[str] = ()) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(POSE_SIZE))
        self.register_buffer("reach", torch.ones(POSE_SIZE))
        self.state = StateEmbedding(labels, width, ablations)
        self.of_pose, self.to_pose = nn.Linear(POSE_SIZE, width), nn.Linear(width, POSE_SIZE)
        self.first, self.second = nn.LSTMCell(2 * width, width), nn.LSTMCell(width, width)
        sizes = (POSE_SIZE, width, width)
        hidden = (layer for size in sizes for layer in (nn.Linear(size, width), nn.ReLU()))
        self.autoencoder = nn.Sequential(*hidden, nn.Linear(width, POSE_SIZE), nn.Tanh())

    def scaled(self, pose: torch.Tensor) -> torch.Tensor:
        return (pose - self.centre) / self.reach

    def coarse(
        self, scaled: torch.Tensor, state: torch.Tensor, memory: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        both = torch.cat([self.of_pose(scaled).relu(), state], 1)
        first = self.first(both, (memory[:, 0], memory[:, 1]))
        second = self.second(first[0], (memory[:, 2], memory[:, 3]))
        return self.to_pose(second[0]).tanh(), torch.stack([*first, *second], 1)

    def forward(
        self, pose: torch.Tensor, progress: torch.Tensor, label: torch.Tensor, memory: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """`memory` is (batch, 4, width): each layer's hidden and cell state."""
        coarse, memory = self.coarse(self.scaled(pose), self.state(progress, label), memory)
        return self.centre + self.reach * self.autoencoder(coarse), memory


def roi_align(features: torch.Tensor, centres: torch.Tensor, share: float) -> torch.Tensor:
    """(batch, regions, channels, 5, 5), of squares that are that share of the map a side.

    Their size is fixed, so bilinear sampling is two matrix products, which any runtime has.
    """
    side, count = features.shape[2], ROI_CELLS * ROI_SAMPLES
    cells, samples = (
        torch.arange(n, dtype=centres.dtype, device=centres.device) for n in (side, count)
    )
    places = (centres[..., None] + 1) * (side / 2) + ((samples + 0.5) / count - 0.5) * (
        share * side
    )
    tents = (1 - (places[..., None] - 0.5 - cells).abs()).relu()
    weights = tents.unflatten(3, (ROI_CELLS, ROI_SAMPLES)).mean(4)
    columns, rows = weights[:, :, 0, None], weights[:, :, 1, None]
    return rows @ features[:, None] @ columns.transpose(3, 4)


class Transform(nn.Module):
    """Equations 4 and 5. `memory` is (batch, hidden and cell, size)."""

    def __init__(self, inputs: int, size: int, outputs: int, recurrent: bool) -> None:
        super().__init__()
        self.step = (nn.LSTMCell if recurrent else nn.Linear)(inputs, size)
        self.out = nn.Linear(size, outputs)

    def forward(
        self, features: torch.Tensor, state: torch.Tensor, memory: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        both = torch.cat([features, state], 1)
        if isinstance(self.step, nn.Linear):
            return self.out(self.step(both).relu()).relu(), memory
        hidden, cell = self.step(both, (memory[:, 0], memory[:, 1]))
        return self.out(hidden).relu(), torch.stack([hidden, cell], 1)


class Synthesiser(nn.Module):
    """From a picture and its keypoints to the picture at other keypoints."""

    joints: torch.Tensor

    def __init__(
        self, side: int, labels: int, width: float = 1, ablations: Sequence[str] = ()
    ) -> None:
        super().__init__()
        w64, w128, w256, w512 = (round(width * n) for n in (64, 128, 256, 512))
        self.side, self.size, cells, recurrent = side, w512, side // 32, "sequence" not in ablations
        self.register_buffer("joints", torch.tensor(keypoints.ten_joints()))
        self.state = StateEmbedding(labels, w256, ablations)
        self.image_encoder, self.pose_encoder = _vgg(RGBA, width), _vgg(len(self.joints), width)
        self.to_vector = nn.Sequential(
            *_relus(nn.Conv2d(w512, w512, 3, 1, 1)),
            nn.MaxPool2d(2),
            nn.Flatten(),
            *_relus(nn.Linear(w512 * cells**2, 8 * w512), nn.Linear(8 * w512, 2 * w512)),
        )
        self.of_image = Transform(2 * w512 + w256, w512, w512, recurrent)
        self.has_rois = "roi-module" not in ablations
        if self.has_rois:
            self.roi_maps = _relus(nn.Conv2d(w256, w256, 3, 1, 1), nn.Conv2d(w256, w512, 3, 1, 1))
            self.roi_vector = _relus(nn.Linear(w512 * ROI_CELLS**2, w512))
            self.of_rois = Transform(3 * w512 + w256, w512, 3 * w512, recurrent)
        self.from_vector = _relus(
            nn.ConvTranspose2d(w512, w512, cells), nn.ConvTranspose2d(w512, w512, 4, 2, 1)
        )
        steps = (
            ((3 + self.has_rois) * w512, w512),
            (w512 + w256, w256),
            (w256 + w128, w128),
            (w128 + w64, w64),
        )
        self.ups = nn.ModuleList(_relus(nn.ConvTranspose2d(a, b, 4, 2, 1)) for a, b in steps)
        self.head = nn.Conv2d(w64, RGBA, 3, 1, 1)

    def centres(self, points: torch.Tensor) -> torch.Tensor:
        """Of the regions of interest: the nose and the hands."""
        return self.joints[:3] @ points

    def forward(
        self,
        base: torch.Tensor,
        base_points: torch.Tensor,
        points: torch.Tensor,
        progress: torch.Tensor,
        label: torch.Tensor,
        memory: torch.Tensor,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """`memory` is (batch, 4, size): the two LSTMs' hidden and cell states."""
        state, sigma, pooled, x = self.state(progress, label), SIGMA_SHARE * self.side, [], base
        for layer in self.image_encoder:
            x = layer(x)
            if isinstance(layer, nn.MaxPool2d):
                pooled.append(x)
        vector, image_memory = self.of_image(self.to_vector(x), state, memory[:, :2])
        maps = [
            self.from_vector(vector[:, :, None, None]),
            self.pose_encoder(heatmaps(self.joints @ points, self.side, sigma)),
        ]
        roi_memory = memory[:, 2:]
        if self.has_rois:
            regions = roi_align(self.roi_maps(pooled[2]), self.centres(base_points), 1 / 4)
            gesture = self.roi_vector(regions.flatten(2)).flatten(1)
            gesture, roi_memory = self.of_rois(gesture, state, roi_memory)
            # The spatial embedding: each region's vector, where that region is to be drawn.
            masks = heatmaps(self.centres(points), self.side, sigma, 16)
            maps.append((gesture.unflatten(1, (3, -1))[..., None, None] * masks[:, :, None]).sum(1))
        else:
            # An input that nothing uses would be left out of the exported graph.
            roi_memory = roi_memory + 0 * base_points[:, :1, :1]
        x = torch.cat(maps, 1)
        for up in self.ups:
            x = up(torch.cat([x, pooled.pop()], 1))
        return OVERSHOOT * self.head(x).tanh(), torch.cat([image_memory, roi_memory], 1)


def _vgg(inputs: int, width: float) -> nn.Sequential:
    plan = [n for block in VGG_TO_POOL4 for n in (*(round(width * n) for n in block), "M")]
    layers = make_layers(plan)
    layers[0] = nn.Conv2d(inputs, layers[0].out_channels, 3, 1, 1)
    for layer in layers:
        if isinstance(layer, nn.Conv2d):
            _initialise(layer)
    return layers


def _relus(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*(part for layer in layers for part in (_initialise(layer), nn.ReLU())))


def _initialise(layer: nn.Module) -> nn.Module:
    """Without normalisation, PyTorch's default would let the signal die on its way through."""
    nn.init.kaiming_normal_(layer.get_parameter("weight"))
    nn.init.zeros_(layer.get_parameter("bias"))
    return layer
