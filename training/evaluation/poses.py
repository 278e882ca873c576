"""A forecaster against held-out takes, as in Cui et al.'s figures 8 and 9."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engine import pose as layout
from engine.forecaster import Forecaster
from engine.keypoints import Keypoints, ten_joints
from engine.lexicon import Lexicon
from engine.performer import Performer
from engine.plan import Plan, PlanItem, Stroke
from engine.pose import sample
from training.actions import actions_of, takes_in
from training.dataset import Sequence

GROUPS = {"nose": [0], "hands": [1, 2], "shoulders": [3, 4, 5], "elbows": [6, 7], "wrists": [8, 9]}
PROGRESS_BINS = 8
THRESHOLDS = np.linspace(0, 0.2, 21)  # of the picture's height


@dataclass(frozen=True)
class Take:
    sequence: Sequence
    frames: list[int]
    sign: str
    progress: np.ndarray

    @property
    def poses(self) -> np.ndarray:
        return self.sequence.poses[self.frames]

    def forecast(self, lexicon: Lexicon, forecaster: Forecaster) -> np.ndarray:
        """From its first pose and its sign alone, at the take's own values of progress."""
        motion, performer = lexicon.signs[self.sign], Performer()
        performer.history[:] = self.poses[0]
        stroke = Stroke(motion, np.linspace(0, 1, len(motion)), 1, self.sign)
        performer.scheduler.submit(Plan((PlanItem(self.sign, "sign", (stroke,)),)))
        progress, poses = [0.0], [self.poses[0]]
        while progress[-1] < 1:
            moment = performer.step(forecaster)
            progress.append(moment.cue.action[1])
            poses.append(moment.pose)
        return sample(np.array(poses), np.interp(self.progress, progress, range(len(poses))))


def takes_of(sequences: list[Sequence], lexicon: Lexicon) -> list[Take]:
    takes = []
    for sequence in sequences:
        actions = actions_of(sequence, lexicon)
        for frames in (take for take in takes_in(actions) if len(take) > 1):
            progress = np.array([actions[index][1] for index in frames])
            takes.append(Take(sequence, frames, str(actions[frames[0]][0]), progress))
    return takes


def pose_errors(takes: list[Take], forecasts: list[np.ndarray]) -> dict[str, Any]:
    """Distances are shares of the height. A take's first pose was given, and is left out."""
    misses, joints = [], ten_joints()
    for take, forecast in zip(takes, forecasts, strict=True):
        keypoints = Keypoints(take.sequence.shape())
        for true, made in zip(take.poses[1:], forecast[1:], strict=True):
            miss = joints @ (keypoints.of(made) - keypoints.of(true))[:, :2]
            misses.append(np.linalg.norm(miss, axis=1) / keypoints.proxy.camera.scale)
    errors, progress = np.array(misses), np.concatenate([take.progress[1:] for take in takes])
    bins = np.minimum(progress * PROGRESS_BINS, PROGRESS_BINS - 1).astype(int)
    fingers = [
        np.abs(layout.arms(forecast - take.poses)[1:, :, layout.FINGERS]).mean()
        for take, forecast in zip(takes, forecasts, strict=True)
    ]
    return {
        "hands": float(errors[:, GROUPS["hands"]].mean()),
        "finger_degrees": float(np.degrees(np.mean(fingers))),
        "progress": ((np.unique(bins) + 0.5) / PROGRESS_BINS).tolist(),
        "error": {
            name: [float(errors[bins == b][:, group].mean()) for b in np.unique(bins)]
            for name, group in GROUPS.items()
        },
        "thresholds": THRESHOLDS.round(3).tolist(),
        "accuracy": {
            name: [float((errors[:, group] <= limit).mean()) for limit in THRESHOLDS]
            for name, group in GROUPS.items()
        },
    }


def plot(errors: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 4), layout="constrained")
    panels = (
        ("progress", "error", "Action progress", "Mean distance / picture height"),
        ("thresholds", "accuracy", "Threshold / picture height", "Share within the threshold"),
    )
    for axes, (x, y, across, up) in zip(figure.subplots(1, 2), panels, strict=True):
        for name, values in errors[y].items():
            axes.plot(errors[x], values, label=name)
        axes.set(xlabel=across, ylabel=up, ylim=(0, None))
        axes.legend()
    figure.savefig(path)
