"""The networks that FID, FVD and the inception score look through. Neither is the papers' own."""

import warnings
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.inception import InceptionScore

from engine.errors import SetupError
from engine.runtimes.torch import best_device
from training.loop import Budget, train
from training.run import Run

PICTURE_NETWORK = "inception_v3.tv_in1k"
VIDEO_FRAMES, VIDEO_SIDE = 8, 96
CLASSIFIER_STEPS, CLASSIFIER_BATCH = 300, 12


class Given(nn.Identity):
    """For torchmetrics, when the features have been worked out already."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.num_features = count


def frechet_distance(true: torch.Tensor, made: torch.Tensor) -> float:
    """Between two sets of feature vectors."""
    # The same distance, in the few dimensions that the samples span.
    both = torch.cat([true, made]).double()
    both = both @ torch.linalg.svd(both, full_matrices=False).Vh.T
    metric = FrechetInceptionDistance(Given(both.shape[1]))
    metric.update(both[: len(true)], real=True)
    metric.update(both[len(true) :], real=False)
    return max(float(metric.compute()), 0)


def inception_score(logits: torch.Tensor) -> float:
    with warnings.catch_warnings(action="ignore"):
        metric = InceptionScore(Given(logits.shape[1]), splits=1)
        metric.update(logits)
        return float(metric.compute()[0])


@cache
def _inception(device: str) -> nn.Module:
    import timm

    try:
        return timm.create_model(PICTURE_NETWORK, True, num_classes=0).eval().to(device)
    except OSError as error:
        raise SetupError(f"FID needs timm/{PICTURE_NETWORK} from Hugging Face: {error}") from error


@torch.no_grad()
def picture_features(pictures: np.ndarray) -> torch.Tensor:
    """Of (count, height, width, 3) uint8."""
    batch = torch.tensor(pictures, device=best_device()).permute(0, 3, 1, 2) / 127.5 - 1
    resized = functional.interpolate(batch, 299, mode="bilinear", antialias=True)
    return torch.cat([_inception(best_device())(part).cpu() for part in resized.split(8)])


class SignClassifier(nn.Module):
    """Convolutions over each frame and then over time. It takes (batch, frames, side, side, 3)."""

    def __init__(self, signs: int) -> None:
        super().__init__()
        self.spatial = nn.Sequential(
            *(
                layer
                for a, b in pairwise((3, 16, 32, 48, 64))
                for layer in (nn.Conv2d(a, b, 3, 2, 1), nn.BatchNorm2d(b), nn.ReLU())
            ),
            nn.AdaptiveMaxPool2d(3),
            nn.Flatten(),
        )
        self.temporal = nn.Sequential(nn.Conv1d(64 * 9, 64, 3), nn.ReLU())
        self.head = nn.Linear(64, signs)

    def features(self, videos: torch.Tensor) -> torch.Tensor:
        frames = self.spatial(videos.flatten(0, 1).permute(0, 3, 1, 2) / 127.5 - 1)
        return self.temporal(frames.unflatten(0, videos.shape[:2]).transpose(1, 2)).mean(2)


def train_classifier(
    videos: torch.Tensor, signs: torch.Tensor, run: Run, steps: int
) -> SignClassifier:
    torch.manual_seed(run.seed)
    network = SignClassifier(int(signs.max()) + 1)

    def loss() -> torch.Tensor:
        chosen = torch.randint(len(videos), (CLASSIFIER_BATCH,))
        moved = torch.stack(
            [v.roll(torch.randint(-3, 4, (2,)).tolist(), (1, 2)) for v in videos[chosen]]
        )
        lit = moved * (0.85 + 0.3 * torch.rand(CLASSIFIER_BATCH, 1, 1, 1, 3))
        return functional.cross_entropy(network.head(network.features(lit)), signs[chosen])

    train(
        "classifier",
        network,
        loss,
        torch.optim.AdamW(network.parameters(), 2e-3),
        Budget(steps),
        run,
    )
    return network.eval().requires_grad_(False)
