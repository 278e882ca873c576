"""Turns queued signs into one cue a frame. It is a pure state machine, without a clock."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

import numpy as np

from engine import pose as layout
from engine.body.skeleton import USUAL_NOSE
from engine.plan import Plan, Stroke
from engine.pose import FPS, REST, arms, sample

HOLD_FRAMES = round(0.6 * FPS)
SETTLE_FRAMES = 5
RETRACT_SPEED = 0.6


class Phase(StrEnum):
    TRANSITION = "transition"
    STROKE = "stroke"
    HOLD = "hold"
    RETRACT = "retract"
    REST = "rest"


@dataclass(frozen=True, eq=False)
class Cue:
    """What the next frame should do. Progress runs from 0 to 1 within each phase."""

    phase: Phase
    goals: np.ndarray  # (3, POSE_SIZE) poses on consecutive frames
    frames_left: int = 1  # until the first of them
    gloss: str | None = None
    progress: float = 1
    next_progress: float = 1
    markers: frozenset[str] = frozenset()
    pace: float = 1  # frames of the stored stroke that this frame covers


AT_REST = Cue(Phase.REST, np.tile(REST, (3, 1)))


@dataclass(frozen=True)
class Event:
    type: Literal["gloss_start", "gloss_end", "done", "cancelled", "error"]
    plan: Plan = field(repr=False)
    index: int | None = None

    @property
    def gloss(self) -> str | None:
        return None if self.index is None else self.plan.items[self.index].gloss


def transition_frames(start: np.ndarray, end: np.ndarray, speed: float = 1) -> int:
    """Time for the furthest that a hand must travel, turn or change shape."""
    change = arms(end - start)
    travel = change[:, layout.PLACE] + change[:, layout.NEAR_FACE, None] * USUAL_NOSE
    distance = max(
        np.linalg.norm(travel, axis=1).max(),
        0.25 * np.linalg.norm(change[:, layout.ROTATION], axis=1).max(),
        0.15 * np.abs(change[:, layout.FINGERS]).max(),
    )
    return max(round((0.14 + 0.26 * np.sqrt(distance)) * FPS / speed), 2)


class Scheduler:
    def __init__(self) -> None:
        self.queue: deque[Plan] = deque()  # the first is being performed
        self._events: list[Event] = []
        self._pose = REST
        self._open: Event | None = None  # the gloss that has started and not ended
        self._cues: Iterator[Cue] = iter(())
        self._performing = False

    @property
    def frames_queued(self) -> int:
        return sum(plan.frames for plan in self.queue)

    def submit(self, plan: Plan) -> None:
        self.queue.append(plan)

    def cancel(self, plan: Plan) -> list[Event]:
        """A plan that has already ended gives no event."""
        if plan not in self.queue:
            return []
        if plan is self.queue[0] and self._performing:
            self._performing, self._cues = False, self._retract()
            self._end_gloss()
        self.queue.remove(plan)
        return [*self._take_events(), Event("cancelled", plan)]

    def step(self, pose: np.ndarray) -> tuple[Cue, list[Event]]:
        """`pose` is where the signer is now."""
        self._pose = pose
        while True:
            if self.queue and not self._performing:
                self._performing, self._cues = True, self._perform(self.queue[0], self._cues)
            cue = next(self._cues, None)
            if cue or not self.queue:
                return cue or AT_REST, self._take_events()

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def _end_gloss(self) -> None:
        if self._open:
            self._events.append(Event("gloss_end", self._open.plan, self._open.index))
            self._open = None

    def _perform(self, plan: Plan, idle: Iterator[Cue]) -> Iterator[Cue]:
        """`idle` is what the signer would do otherwise."""
        for index, item in enumerate(plan.items):
            if item.strokes:
                self._open = Event("gloss_start", plan, index)
                self._events.append(self._open)
                for stroke in item.strokes:
                    yield from self._stroke(stroke, item.gloss, item.markers)
                self._end_gloss()
                idle = self._idle(item.strokes[-1].motion[-1], item.pause)
            for _ in range(item.pause):
                yield next(idle, AT_REST)
        self._events.append(Event("done", self.queue.popleft()))
        self._performing, self._cues = False, idle
        if not self.queue:
            yield next(idle, AT_REST)

    def _stroke(self, stroke: Stroke, gloss: str, markers: frozenset[str]) -> Iterator[Cue]:
        progress = stroke.progress
        poses = sample(stroke.motion, np.append(progress, (1, 1)) * (len(stroke.motion) - 1))
        frames = transition_frames(self._pose, poses[0], stroke.speed)
        yield from _approach(Phase.TRANSITION, poses[:3], frames, gloss, markers)
        for i in range(1, len(progress)):
            before, after = progress[i - 1 : i + 1]
            pace = (after - before) * (len(stroke.motion) - 1)
            yield Cue(Phase.STROKE, poses[i : i + 3], 1, gloss, before, after, markers, pace)

    def _idle(self, last: np.ndarray, pause: int) -> Iterator[Cue]:
        goals, frames = np.tile(last, (3, 1)), pause + HOLD_FRAMES
        for i in range(frames):
            yield Cue(
                Phase.HOLD, goals, max(SETTLE_FRAMES - i, 1), None, i / frames, (i + 1) / frames
            )
        yield from self._retract()

    def _retract(self) -> Iterator[Cue]:
        frames = transition_frames(self._pose, REST, RETRACT_SPEED)
        yield from _approach(Phase.RETRACT, AT_REST.goals, frames, None, frozenset())


def _approach(
    phase: Phase, goals: np.ndarray, frames: int, gloss: str | None, markers: frozenset[str]
) -> Iterator[Cue]:
    for i in range(frames):
        yield Cue(phase, goals, frames - i, gloss, i / frames, (i + 1) / frames, markers)
