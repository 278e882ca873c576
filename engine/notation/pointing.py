"""Pointing signs, generated toward a place."""

import re
from typing import Self

import numpy as np

from engine import pose as layout
from engine.body.hand import FIST, NEUTRAL, axes
from engine.errors import LimitError

POINTING = re.compile(r"IX(?:[-_](1P|2P|3P|LOC))?(?::(\w+))?", re.IGNORECASE)
# Directions are the signer's own: x to their left, y up, z toward the viewer.
DIRECTIONS = {
    "right": (-0.85, 0, 0.55),
    "left": (0.85, 0, 0.55),
    "front": (0, 0.1, 1),
    "up": (-0.1, 1, 0.3),
    "down": (0, -0.85, 0.55),
}
# What other names get, in the order of their first use.
FREE_PLACES = [(x, y, 0.55) for y in (0, 0.55, -0.5) for x in (-0.85, 0.85)]
INDEX_HAND = np.concatenate([[0.6, 0.25, -0.1, 0.5, 0.1, 0.5], [0.1, 0, 0, 0], FIST[10:]])
FRAMES = 11


class Places:
    """Remembers where a channel has put each referent. The longest unused gives way first."""

    def __init__(self, known: dict[str, int] | None = None) -> None:
        self._known = dict(known or {})
        self._in_use: set[str] = set()

    def for_request(self) -> Self:
        return type(self)(self._known)

    def direction(self, name: str) -> tuple[float, float, float]:
        if name in DIRECTIONS:
            return DIRECTIONS[name]
        self._in_use.add(name)
        if len(self._in_use) > len(FREE_PLACES):
            raise LimitError(f"a request can name {len(FREE_PLACES)} places; {name} is one more")
        if name in self._known or len(self._known) == len(FREE_PLACES):
            slot = self._known.pop(name if name in self._known else next(iter(self._known)))
        else:
            slot = len(self._known)
        self._known[name] = slot
        return FREE_PLACES[slot]


def point(person: str, place: str | None, places: Places, left_handed: bool) -> np.ndarray:
    """A right-handed motion. For a left-handed signer, it points the right way once mirrored."""
    motion = np.tile(layout.REST, (FRAMES, 1))
    arm = layout.arms(motion)[:, layout.RIGHT]
    arm[:, layout.FINGERS] = INDEX_HAND
    t = np.minimum(np.arange(FRAMES) / (FRAMES - 3), 1)
    thrust = t**3 * (10 - 15 * t + 6 * t * t)
    if person == "1P":
        frame = axes(np.array([0.8, 0.25, -0.55]), np.array([-0.5, -0.2, -0.8]))
        arm[:, layout.PLACE] = np.array([-0.12, -0.32, 0.6]) + thrust[:, None] * (0.12, 0.04, -0.25)
        arm[:, layout.FOCUS.start + 1], arm[:, layout.TOUCH] = 1, thrust
        arm[:, layout.FINGERS.start + 6], arm[:, layout.SWIVEL] = 0.55, 0.7
    else:
        # Dead ahead, the finger would hide behind its own tip.
        direction = np.array([0.12, 0.3, 1] if person == "2P" else DIRECTIONS["right"])
        if place:
            direction = np.array(places.direction(place)) * (-1 if left_handed else 1, 1, 1)
        direction /= np.linalg.norm(direction)
        frame = axes(direction, np.array([0.5 * direction[2], -1, 0.4 * direction[1]]))
        # The forearm follows the finger, or the wrist would have to bend too far.
        start = np.array([-0.45, -0.2, 0.72]) + direction * (0.42, 0.25, 0.1)
        arm[:, layout.PLACE] = start + 0.2 * thrust[:, None] * direction
        arm[:, layout.SWIVEL] = 0.3 + 0.4 * direction[0]
        if person != "2P":
            motion[:, layout.HEAD.start + 1] = 0.14 * direction[0]
            motion[:, layout.GAZE] = -0.25 * direction[1], 0.35 * direction[0]
    arm[:, layout.ROTATION] = _rotation_vector(frame @ NEUTRAL.T)
    return motion


def _rotation_vector(matrix: np.ndarray) -> np.ndarray:
    """Of less than a half turn. SciPy's would add a third of a second to every start."""
    axis = np.array(
        [matrix[2, 1] - matrix[1, 2], matrix[0, 2] - matrix[2, 0], matrix[1, 0] - matrix[0, 1]]
    )
    size = np.linalg.norm(axis)
    return axis * np.arctan2(size, np.trace(matrix) - 1) / size
