"""One signer's motion, frame by frame. Live channels and files both get their poses here."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engine.expression import Expression
from engine.forecaster import HISTORY, Forecaster
from engine.plan import Plan
from engine.pose import REST
from engine.rates import FPS
from engine.scheduler import Cue, Event, Phase, Scheduler

RESTING_FRAMES = 3  # at each end of a file


@dataclass(frozen=True)
class Moment:
    number: int
    pose: np.ndarray
    cue: Cue
    glosses_begun: int = 0  # which tells a gloss from its repetition

    @property
    def time(self) -> float:
        return self.number / FPS


class Performer:
    def __init__(self) -> None:
        self.scheduler = Scheduler()
        self.history = np.tile(REST, (HISTORY, 1))
        self.frame = 0
        self.memory: dict[str, np.ndarray] = {}  # the forecaster's
        self._expression = Expression()

    def wait(self) -> None:
        """Lets a frame go by at rest, for nobody to see."""
        self.frame += 1

    def cue(self) -> tuple[Cue, list[Event]]:
        return self.scheduler.step(self.history[-1])

    def move(self, forecast: np.ndarray, cue: Cue) -> Moment:
        self.history = np.concatenate([self.history[1:], forecast[None]])
        self.frame += 1
        pose = self._expression.apply(forecast, cue.markers, self.frame - 1)
        return Moment(self.frame - 1, pose, cue, self.scheduler.glosses_begun)

    def step(self, forecaster: Forecaster) -> Moment:
        cue, _ = self.cue()
        return self.move(forecaster.step(self.history[None], [cue], [self.memory])[0], cue)

    def finish(self, forecaster: Forecaster) -> Iterator[Moment]:
        """What is queued, and the way back to rest."""
        resting = 0
        while resting < RESTING_FRAMES:
            moment = self.step(forecaster)
            resting += moment.cue.phase is Phase.REST and not self.scheduler.queue
            yield moment


def perform(plan: Plan, forecaster: Forecaster) -> Iterator[Moment]:
    """From rest to rest."""
    performer = Performer()
    for _ in range(RESTING_FRAMES):
        yield performer.step(forecaster)
    performer.scheduler.submit(plan)
    yield from performer.finish(forecaster)


def replay(poses: np.ndarray) -> Iterator[Moment]:
    """Poses from elsewhere, with blinks and breathing added."""
    expression = Expression()
    for number, pose in enumerate(poses):
        progress = number / len(poses), (number + 1) / len(poses)
        cue = Cue(Phase.STROKE, np.tile(pose, (3, 1)), 1, None, *progress)
        yield Moment(number, expression.apply(pose, cue.markers, number), cue)
