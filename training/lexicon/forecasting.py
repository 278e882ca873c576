"""Trains the forecaster.

Dictionary clips show no transitions, so there is nothing to imitate. The network is rolled out
from foreign and perturbed starts instead, and is scored on what a good transition does.
"""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from engine import pose as layout
from engine.bundle import Bundle
from engine.forecaster import HISTORY, SCALES, cue_vector, network_inputs
from engine.networks.catalogue import build_network
from engine.plan import Plan, PlanItem, Stroke
from engine.pose import REST, mirror
from engine.scheduler import Phase, Scheduler
from exporters.to_onnx import store_network
from training.loop import Budget, train
from training.run import Run

NETWORK = {"architecture": "forecaster", "options": {"width": 24}, "output": "step"}
EPISODES, EPISODE_FRAMES, BATCH = 3000, 24, 24
JERK, MISS, OVERSHOOT, LATENESS = 1.0, 25.0, 0.5, 0.01


def train_forecaster(
    motions: list[np.ndarray], steps: int, runs: Path, seed: int
) -> Callable[[Bundle], None] | None:
    """Returns what stores it in a bundle; under torchrun, to the first process only."""
    data = hashlib.sha256(b"".join(motion.tobytes() for motion in motions)).hexdigest()[:24]
    run = Run(runs, {"network": NETWORK, "motion": data, "steps": steps}, seed)
    torch.manual_seed(seed)
    starts, goals, cues = draw_episodes(motions, min(EPISODES, steps * BATCH), seed)
    network = build_network(NETWORK)

    def loss() -> torch.Tensor:
        chosen = torch.randint(len(starts), (BATCH,))
        return cost(network, starts[chosen], goals[chosen], cues[chosen])

    optimiser = torch.optim.Adam(network.parameters(), 6e-3, (0.9, 0.99), 1e-12, fused=True)
    train("forecaster", network, loss, optimiser, Budget(steps), run)
    examples = network_inputs(starts[:3].numpy(), goals[:3, 0].numpy(), cues[:3, 0].numpy())
    store = partial(
        store_network, name="forecaster", description=NETWORK, network=network, examples=examples
    )
    return store if run.team.leads else None


def draw_episodes(motions: list[np.ndarray], count: int, seed: int) -> list[torch.Tensor]:
    random = np.random.default_rng(seed)
    episodes = [_episode(motions, random) for _ in range(count)]
    return [torch.tensor(np.array(part, np.float32)) for part in zip(*episodes, strict=True)]


def _episode(motions: list[np.ndarray], random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A start, then the goals and cues that the scheduler gives from there."""
    before, motion = (motions[index] for index in random.integers(len(motions), size=2))
    before, motion = (mirror(m) if random.random() < 0.25 else m for m in (before, motion))
    # Most signs follow a whole one; some follow an interrupted one, or rest.
    end = len(before) - 1 if random.random() < 0.7 else random.integers(len(before))
    start = before[np.maximum(np.arange(end - HISTORY, end) + 1, 0)]
    if random.random() < 0.15:
        start = np.tile(REST, (HISTORY, 1))
    start = start + random.normal(0, 0.3) * SCALES * random.normal(size=len(SCALES))
    if random.random() < 0.15:
        motion = motion[:2] * 0 + REST
    speed = 1 if random.random() < 0.5 else np.exp(random.uniform(np.log(0.3), np.log(2)))
    progress = np.linspace(0, 1, max(round((len(motion) - 1) / speed), 1) + 1)
    scheduler, pose, cues = Scheduler(), start[-1], []
    scheduler.submit(Plan((PlanItem("", "sign", (Stroke(motion, progress, speed),)),)))
    for _ in range(EPISODE_FRAMES):
        cues.append(scheduler.step(pose)[0])
        pose = cues[-1].goals[0]
    return start, np.array([cue.goals for cue in cues]), np.array([cue_vector(cue) for cue in cues])


def _roll_out(
    network: torch.nn.Module, start: torch.Tensor, goals: torch.Tensor, cues: torch.Tensor
) -> torch.Tensor:
    poses = list(start.unbind(1))
    for frame_goals, cue in zip(goals.unbind(1), cues.unbind(1), strict=True):
        inputs = network_inputs(torch.stack(poses[-HISTORY:], 1), frame_goals, cue)  # type: ignore[arg-type]
        poses.append(poses[-1] + network(**inputs))
    return torch.stack(poses, 1)


def cost(
    network: torch.nn.Module, start: torch.Tensor, goals: torch.Tensor, cues: torch.Tensor
) -> torch.Tensor:
    scales = torch.tensor(SCALES)
    poses, goals = _roll_out(network, start, goals, cues) / scales, goals[:, :, 0] / scales
    start, path = poses[:, HISTORY - 1 : HISTORY], poses[:, HISTORY:]
    arrived = cues[..., -1:] == 1
    travelling = cues[..., list(Phase).index(Phase.TRANSITION), None] * ~arrived
    error = (path - goals).square()
    # A hand may swing wide on its way, but a finger that overshoots shows another handshape,
    # and signers have the next handshape ready before the hand arrives.
    shape = np.ones(layout.POSE_SIZE, np.float32)
    layout.arms(shape)[:, : layout.FINGERS.start] = 0.1
    outside = (path - torch.maximum(start, goals)).relu() + (
        torch.minimum(start, goals) - path
    ).relu()
    early = travelling * cues[..., -2:-1] ** 2 * error
    per_frame = (
        JERK * poses.diff(3, dim=1).square()
        + MISS * arrived * error
        + torch.tensor(shape) * (OVERSHOOT * ~arrived * outside.square() + LATENESS * early)
    )
    return per_frame.sum(2).mean()
