"""Trains Cui et al.'s pose predictor on a lexicon's signs."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from engine.bundle import Bundle
from engine.forecaster import SCALES
from engine.labels import Labels
from engine.networks.cui import PosePredictor
from engine.pose import REST, sample
from engine.scheduler import LEAD_IN
from exporters.to_onnx import store_network
from training.loop import Budget, train
from training.papers.design import check_ablations
from training.run import Run

WIDTH, BATCH, RATE = 256, 16, 3e-3
# Live, a sign takes about this many steps, of which the transition has about a third.
FRAMES = (15, 45)
DROPOUT = 0.1
MARGIN = 1.25  # keeps every pose off the flat ends of tanh


def train_predictor(
    signs: dict[str, np.ndarray],
    steps: int,
    width: float,
    without: Sequence[str],
    runs: Path,
    seed: int,
) -> Callable[[Bundle], None]:
    """Returns what stores it in a bundle."""
    check_ablations(without, ("progress", "label"))
    motions, labels = list(signs.values()), Labels(list(signs))
    options = {
        "labels": len(labels),
        "width": max(round(WIDTH * width / 2), 1) * 2,
        "ablations": list(without),
    }
    description = {
        "architecture": "cui-predictor",
        "options": options,
        "output": "next_pose next_memory",
    }
    data = hashlib.sha256(
        b"".join(name.encode() + m.tobytes() for name, m in signs.items())
    ).hexdigest()[:24]
    run = Run(runs, {"network": description, "motion": data, "steps": steps}, seed)
    torch.manual_seed(seed)
    network, poses = PosePredictor(**options), torch.from_numpy(np.vstack([REST, *motions]))  # type: ignore[arg-type]
    low, high = poses.aminmax(dim=0)
    network.centre, network.reach = (low + high) / 2, MARGIN * (high - low) / 2 + 0.01
    weights = network.reach / torch.tensor(SCALES)

    def miss(made: torch.Tensor, true: torch.Tensor) -> torch.Tensor:
        return functional.smooth_l1_loss(weights * made, weights * true, beta=0.1)

    def loss() -> torch.Tensor:
        numbers, progress, true = _episodes(motions)
        label, true = functional.one_hot(numbers + 1, len(labels)).float(), network.scaled(true)
        pose, memory = true[:, 0], torch.zeros(BATCH, 4, network.of_pose.out_features)
        pairs = progress.unfold(1, 2, 1)
        states = network.state(pairs.flatten(0, 1), label.repeat_interleave(pairs.shape[1], 0))
        coarse, refined = [], []
        for state in states.unflatten(0, (BATCH, -1)).unbind(1):
            guess, memory = network.coarse(pose, state, memory)
            # It goes on from its own output, as it must live.
            pose = network.autoencoder(guess)
            coarse.append(guess)
            refined.append(pose)
        dropped = true * (torch.rand(true.shape) > DROPOUT)
        ahead = sum(miss(torch.stack(made, 1), true[:, 1:]) for made in (coarse, refined))
        return ahead + miss(network.autoencoder(dropped), true)

    optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)
    train("predictor", network, loss, optimiser, Budget(steps), run)

    def store(bundle: Bundle) -> None:
        _, progress, true = _episodes(motions)
        examples = {
            "pose": true[:3, 0].numpy(),
            "progress": progress[:3, :2].contiguous().numpy(),
            "label": np.array([labels.one_hot(next(iter(signs)))] * 3),
            "memory": np.zeros((3, 4, network.of_pose.out_features), np.float32),
        }
        bundle.manifest.update(model="cui", labels=list(signs))
        store_network(bundle, "predictor", description, network, examples)

    return store


def _episodes(motions: list[np.ndarray]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Signs, progress and poses. A dictionary shows no transitions, so those are smooth blends."""
    random = np.random.default_rng(int(torch.randint(2**31, ())))
    numbers, frames = random.integers(len(motions), size=BATCH), random.integers(*FRAMES)
    progress, poses = [], []
    for motion in (motions[number] for number in numbers):
        start = REST if random.random() < 0.3 else motions[random.integers(len(motions))][-1]
        arrival = round(frames * random.uniform(0.2, 0.5))
        t, along = np.linspace(0, 1, arrival + 1), np.linspace(0, 1, frames - arrival)[1:]
        blend = (t**3 * (10 - 15 * t + 6 * t * t))[:, None]
        poses.append(
            np.vstack(
                [start + blend * (motion[0] - start), sample(motion, along * (len(motion) - 1))]
            )
        )
        progress.append(np.append(LEAD_IN * t, LEAD_IN + (1 - LEAD_IN) * along))
    return torch.from_numpy(numbers), *(
        torch.tensor(np.array(v, np.float32)) for v in (progress, poses)
    )  # type: ignore[return-value]
