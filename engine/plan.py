"""What will be done for a request, gloss by gloss."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class Stroke:
    motion: np.ndarray  # (frames, POSE_SIZE)
    progress: np.ndarray  # for each frame to be shown, rising from 0 to 1
    speed: float  # of the transition into it


@dataclass(frozen=True)
class PlanItem:
    gloss: str
    how: Literal["sign", "spell", "skip"]
    strokes: tuple[Stroke, ...] = ()
    markers: frozenset[str] = frozenset()
    pause: int = 0  # frames held afterwards


@dataclass(frozen=True, eq=False)
class Plan:
    items: tuple[PlanItem, ...]

    @cached_property
    def frames(self) -> int:
        """Without the transitions, which depend on where the hands will be."""
        return sum(item.pause + sum(len(s.progress) for s in item.strokes) for item in self.items)
