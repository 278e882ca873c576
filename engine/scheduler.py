"""Turns queued signs into one cue a frame. It is a pure state machine, without a clock."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import takewhile
from typing import Literal

import numpy as np

from engine import pose as layout
from engine.body.skeleton import USUAL_NOSE
from engine.plan import Plan, PlanItem, Stroke
from engine.pose import REST, arms, sample
from engine.rates import FPS

HOLD_FRAMES = round(0.6 * FPS)
SETTLE_FRAMES = 5
RETRACT_SPEED = 0.6
LEAD_IN = 0.25  # the share of a sign's action that its transition counts for
# Catching up: each second behind adds this much speed, up to where signs stay readable.
HASTE_A_SECOND, MOST_HASTE = 0.125, 1.5
# A streamed pose further than this from the last gets a transition. In shoulder widths.
LONGEST_STEP = 0.5
EXACT_PACE = 2  # at which the forecaster smooths nothing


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
    sign: str | None = None  # as in `Stroke`

    @property
    def action(self) -> tuple[float, float]:
        """Cui et al.'s progress, now and next: through the transition and then the stroke."""
        start, share = (0, LEAD_IN) if self.phase is Phase.TRANSITION else (LEAD_IN, 1 - LEAD_IN)
        return start + share * self.progress, start + share * self.next_progress


AT_REST = Cue(Phase.REST, np.tile(REST, (3, 1)))


@dataclass(frozen=True)
class Event:
    type: Literal["gloss_start", "gloss_end", "done", "cancelled", "error"]
    plan: Plan = field(repr=False)
    index: int | None = None

    @property
    def gloss(self) -> str | None:
        return None if self.index is None else self.plan.items[self.index].gloss


def distance(start: np.ndarray, end: np.ndarray) -> float:
    """The furthest that a hand must travel, turn or change shape."""
    change = arms(end - start)
    travel = change[:, layout.PLACE] + change[:, layout.NEAR_FACE, None] * USUAL_NOSE
    return max(
        np.linalg.norm(travel, axis=1).max(),
        0.25 * np.linalg.norm(change[:, layout.ROTATION], axis=1).max(),
        0.15 * np.abs(change[:, layout.FINGERS]).max(),
    )


def transition_frames(start: np.ndarray, end: np.ndarray, speed: float = 1) -> int:
    return max(round((0.14 + 0.26 * np.sqrt(distance(start, end))) * FPS / speed), 2)


@dataclass
class Turn:
    """How far a queued plan has come."""

    submitted: int  # the scheduler's step
    index: int = 0  # of the item being performed, or next to be
    spent: float = 0  # frames of that item


class Scheduler:
    def __init__(self) -> None:
        self.queue: deque[Plan] = deque()  # in the order that they will end
        self._turns: dict[Plan, Turn] = {}
        self._performing: Plan | None = None
        self._events: list[Event] = []
        self._pose, self._steps = REST, 0
        self._open: Event | None = None  # the gloss that has started and not ended
        self._cues: Iterator[Cue] = iter(())
        self.glosses_begun = 0
        self._streaming = False  # whether the hands are where streamed poses left them

    @property
    def frames_queued(self) -> float:
        return sum(map(self._frames_left, self.queue))

    def ahead_of(self, plan: Plan) -> tuple[int, float]:
        """The plans, and about how many frames, that it waits for."""
        before = list(takewhile(lambda other: other is not plan, self.queue))
        frames = sum(map(self._frames_left, before))
        if (current := self._performing) and current is not plan and current not in before:
            item = current.items[(turn := self._turns[current]).index]
            frames += max(item.frames - item.pause - turn.spent, 0)
        return len(before), frames

    def submit(self, plan: Plan) -> None:
        """An urgent plan starts when the present gloss ends. What it overtakes then goes on."""
        self._turns[plan] = Turn(self._steps)
        place = sum(other.urgent for other in self.queue) if plan.urgent else len(self.queue)
        self.queue.insert(place, plan)

    def cancel(self, plan: Plan) -> list[Event]:
        """A plan that has already ended gives no event."""
        if plan not in self._turns:
            return []
        if plan is self._performing:
            self._performing, self._cues = None, self._retract()
            self._end_gloss()
        self._end(plan, "cancelled")
        return self._take_events()

    def step(self, pose: np.ndarray) -> tuple[Cue, list[Event]]:
        """`pose` is where the signer is now."""
        self._pose, self._steps = pose, self._steps + 1
        while True:
            if self.queue and not self._performing:
                self._performing = self.queue[0]
                self._cues = self._perform(self.queue[0], self._cues)
            cue = next(self._cues, None)
            if cue or not self.queue:
                return cue or AT_REST, self._take_events()

    def _frames_left(self, plan: Plan) -> float:
        turn = self._turns[plan]
        return max(plan.frames_from[turn.index] - turn.spent, plan.frames_from[turn.index + 1])

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def _end_gloss(self) -> None:
        if self._open:
            self._events.append(Event("gloss_end", self._open.plan, self._open.index))
            self._open = None

    def _end(self, plan: Plan, ending: Literal["done", "cancelled"]) -> None:
        self.queue.remove(plan)
        del self._turns[plan]
        self._events.append(Event(ending, plan))

    def _perform(self, plan: Plan, idle: Iterator[Cue]) -> Iterator[Cue]:
        """`idle` is what the signer would do otherwise."""
        turn = self._turns[plan]
        waited = self._steps - turn.submitted
        while turn.index < len(plan.items) and self.queue[0] is plan:
            item, haste = plan.items[turn.index], self._haste(plan, waited)
            if item.strokes and item.how != "poses":
                self._open = Event("gloss_start", plan, turn.index)
                self._events.append(self._open)
                self.glosses_begun += 1
            for stroke in item.strokes:
                for cue in self._stroke(stroke.hurried(haste), item):
                    turn.spent += haste
                    yield cue
            self._end_gloss()
            if item.strokes:
                idle = self._idle(item.strokes[-1].motion[-1], item.pause)
            for _ in range(round(item.pause / haste)):
                if self.queue[0] is not plan:
                    break
                turn.spent += haste
                yield next(idle, AT_REST)
            turn.index, turn.spent = turn.index + 1, 0
        if turn.index == len(plan.items):
            self._end(plan, "done")
        self._performing, self._cues = None, idle
        if not self.queue:
            yield next(idle, AT_REST)

    def _haste(self, plan: Plan, waited: int) -> float:
        if not plan.catch_up:
            return 1
        behind = max(waited - 1, self.frames_queued - self._frames_left(plan)) / FPS
        return min(1 + HASTE_A_SECOND * behind, MOST_HASTE)

    def _stroke(self, stroke: Stroke, item: PlanItem) -> Iterator[Cue]:
        progress, gloss, markers = stroke.progress, item.gloss or None, item.markers
        poses = sample(stroke.motion, np.append(progress, (1, 1)) * (len(stroke.motion) - 1))
        streamed = item.how == "poses"
        follows = streamed and self._streaming and distance(self._pose, poses[0]) < LONGEST_STEP
        self._streaming = False
        if not follows:
            frames = transition_frames(self._pose, poses[0], stroke.speed)
            yield from _approach(Phase.TRANSITION, poses[:3], frames, gloss, markers, stroke.sign)
        self._streaming = streamed
        for i in range(0 if follows else 1, len(progress)):
            before, after = progress[max(i - 1, 0)], progress[i]
            pace = EXACT_PACE if streamed else (after - before) * (len(stroke.motion) - 1)
            yield Cue(
                Phase.STROKE, poses[i : i + 3], 1, gloss, before, after, markers, pace, stroke.sign
            )

    def _idle(self, last: np.ndarray, pause: int) -> Iterator[Cue]:
        goals, frames = np.tile(last, (3, 1)), pause + HOLD_FRAMES
        for i in range(frames):
            yield Cue(
                Phase.HOLD, goals, max(SETTLE_FRAMES - i, 1), None, i / frames, (i + 1) / frames
            )
        yield from self._retract()

    def _retract(self) -> Iterator[Cue]:
        self._streaming = False
        frames = transition_frames(self._pose, REST, RETRACT_SPEED)
        yield from _approach(Phase.RETRACT, AT_REST.goals, frames)


def _approach(
    phase: Phase,
    goals: np.ndarray,
    frames: int,
    gloss: str | None = None,
    markers: frozenset[str] = frozenset(),
    sign: str | None = None,
) -> Iterator[Cue]:
    for i in range(frames):
        yield Cue(phase, goals, frames - i, gloss, i / frames, (i + 1) / frames, markers, sign=sign)
