"""What will be done for a request, gloss by gloss."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from engine import pose as layout
from engine.errors import GlosscastError

SLOWEST, FASTEST = 0.25, 2.0
USUAL_TRANSITION = 9  # frames
LARGEST_NUMBER = 7  # in a pose: a little over a full turn


@dataclass(frozen=True, eq=False)
class Stroke:
    motion: np.ndarray  # (frames, POSE_SIZE)
    progress: np.ndarray  # for each frame to be shown, rising from 0 to 1
    speed: float  # of the transition into it
    sign: str | None = None  # if the motion is one of the lexicon's own, unchanged

    def hurried(self, haste: float) -> "Stroke":
        steps = len(self.progress) - 1
        haste = min(haste, FASTEST * steps / max(len(self.motion) - 1, 1))
        if haste <= 1:
            return self
        frames = np.linspace(0, steps, max(round(steps / haste), 1) + 1)
        progress = np.interp(frames, np.arange(steps + 1), self.progress)
        return replace(self, progress=progress, speed=self.speed * haste)


@dataclass(frozen=True)
class PlanItem:
    gloss: str
    how: Literal["sign", "spell", "skip", "poses"]
    strokes: tuple[Stroke, ...] = ()
    markers: frozenset[str] = frozenset()
    pause: int = 0  # frames held afterwards

    @property
    def frames(self) -> float:
        """An estimate, since transitions depend on where the hands will be."""
        transition = 0 if self.how == "poses" else USUAL_TRANSITION
        return self.pause + sum(len(s.progress) + transition / s.speed for s in self.strokes)


@dataclass(frozen=True, eq=False)
class Plan:
    items: tuple[PlanItem, ...]
    urgent: bool = False
    catch_up: bool = False

    @cached_property
    def frames_from(self) -> list[float]:
        """From each item, and from past the last, to the end."""
        return [*accumulate((item.frames for item in reversed(self.items)), initial=0.0)][::-1]

    @property
    def frames(self) -> float:
        return self.frames_from[0]

    def __str__(self) -> str:
        return " ".join(i.gloss + ("" if i.how == "sign" else f" ({i.how})") for i in self.items)


def plan_poses(poses: ArrayLike) -> Plan:
    """Poses from another model, to be shown one a frame."""
    try:
        motion = np.array(poses, np.float32)
    except (TypeError, ValueError):
        motion = np.empty(0, np.float32)
    if motion.shape[1:] != (layout.POSE_SIZE,) or not len(motion):
        raise GlosscastError(f"poses are one or more frames of {layout.POSE_SIZE} numbers")
    if not (np.abs(motion) <= LARGEST_NUMBER).all():
        raise GlosscastError(f"a pose's numbers lie from -{LARGEST_NUMBER} to {LARGEST_NUMBER}")
    stroke = Stroke(motion, np.linspace(0, 1, len(motion)), 1)
    return Plan((PlanItem("", "poses", (stroke,)),))
