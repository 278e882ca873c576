"""Keeps one performer's picture, and draws it again only when something has moved."""

from collections.abc import Sequence

import numpy as np

from engine.generator import Generator
from engine.performer import Moment
from engine.scheduler import Phase

# The change in any of a resting pose's numbers that moves the picture by about half a pixel.
STILL = 0.004


class Easel:
    def __init__(self) -> None:
        self.rgba = np.empty((0, 0, 4), np.uint8)
        self.state: object = None  # the generator's
        self._resting: np.ndarray | None = None  # the pose in the picture, if it is at rest

    def shows(self, moment: Moment) -> bool:
        return (
            self._resting is not None
            and moment.cue.phase is Phase.REST
            and bool(np.abs(moment.pose - self._resting).max() < STILL)
        )

    def take(self, moment: Moment, rgba: np.ndarray, state: object) -> None:
        self.rgba, self.state = rgba, state
        # A generator with a state needs to see every frame.
        self._resting = moment.pose if moment.cue.phase is Phase.REST and state is None else None


def paint(generator: Generator, easels: Sequence[Easel], moments: Sequence[Moment]) -> None:
    stale = [pair for pair in zip(easels, moments, strict=True) if not pair[0].shows(pair[1])]
    if stale:
        frames, states = generator.step(
            np.array([moment.pose for _, moment in stale]),
            [moment.cue for _, moment in stale],
            [easel.state for easel, _ in stale],
        )
        for (easel, moment), rgba, state in zip(stale, frames, states, strict=True):
            easel.take(moment, rgba, state)
