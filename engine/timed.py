"""Performs subtitles' glosses in step with their cues."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from engine.errors import GlosscastError, LimitError
from engine.forecaster import Forecaster
from engine.notation.planner import Planner
from engine.performer import Moment, Performer
from engine.plan import FASTEST, SLOWEST, Plan, PlanItem
from engine.rates import FPS
from engine.scheduler import Scheduler
from engine.studio import Studio
from engine.subtitles import Subtitle, read_subtitles, timestamp

MOST_HOURS = 4
HASTE_STEP = 1.04
TOLERANCE = 3  # frames past a cue's end that are not worth a word


@dataclass(frozen=True)
class TimedPlan:
    start: int  # frames
    end: int
    plan: Plan

    def __str__(self) -> str:
        return f"the cue at {timestamp(1000 * self.start / FPS)}"


def perform_subtitles(path: Path, studio: Studio, tell: Callable[[str], None]) -> Iterator[Moment]:
    """`tell` hears of each cue that is not signed as written, or not in time."""
    if path.suffix.lower() not in (".srt", ".vtt"):
        raise GlosscastError(f"cues are .srt or .vtt, unlike {path}")
    try:
        cues = _plan_cues(
            read_subtitles(path), partial(studio.plan, planner=Planner(studio.lexicon))
        )
    except GlosscastError as error:
        raise GlosscastError(f"{path}: {error}") from error
    for cue in cues:
        if any(item.how != "sign" for item in cue.plan.items):
            tell(f"{cue}: {cue.plan}")
    return _perform_cues(cues, studio.forecaster, tell)


def _plan_cues(subtitles: Sequence[Subtitle], plan: Callable[[str], Plan]) -> list[TimedPlan]:
    """Every cue is read before any is drawn."""
    cues = []
    for start, end, text in sorted(subtitles, key=lambda subtitle: subtitle[0]):
        try:
            if end > MOST_HOURS * 3_600_000:
                raise LimitError(f"a film can be {MOST_HOURS} hours long")
            if end <= start:
                raise GlosscastError("it ends before it starts")
            if text.strip():
                frames = round(start * FPS / 1000), round(end * FPS / 1000)
                cues.append(TimedPlan(*frames, plan(" ".join(text.split()))))
        except GlosscastError as error:
            raise GlosscastError(f"the cue at {timestamp(start)}: {error}") from error
    if not cues:
        raise GlosscastError("it has no cues")
    return cues


def _perform_cues(
    cues: Sequence[TimedPlan], forecaster: Forecaster, tell: Callable[[str], None]
) -> Iterator[Moment]:
    """From the film's time 0. A cue is hurried to end in time, and runs over if it still cannot."""
    performer = Performer()
    for cue, following in zip(cues, [*cues[1:], None], strict=True):
        while performer.frame < cue.start:
            yield performer.step(forecaster)
        end = min(cue.end, following.start) if following else cue.end
        plan, frames = _fitted(cue.plan, performer.history[-1], end - performer.frame)
        if (over := performer.frame + frames - cue.end) > TOLERANCE:
            tell(f"{cue} runs {over / FPS:.1f} s over")
        performer.scheduler.submit(plan)
        for _ in range(frames):
            yield performer.step(forecaster)
    while performer.frame < max(cue.end for cue in cues):
        yield performer.step(forecaster)
    yield from performer.finish(forecaster)


def _fitted(plan: Plan, pose: np.ndarray, room: int) -> tuple[Plan, int]:
    """The slowest version that fits, or the fastest, and its frames."""
    haste, hurried = 1.0, plan
    while (frames := _frames_of(hurried, pose)) > room and haste < FASTEST / SLOWEST:
        haste *= HASTE_STEP
        hurried = Plan(tuple(_hurried(item, haste) for item in plan.items))
    return hurried, frames


def _hurried(item: PlanItem, haste: float) -> PlanItem:
    strokes = tuple(stroke.hurried(haste) for stroke in item.strokes)
    return replace(item, strokes=strokes, pause=round(item.pause / haste))


def _frames_of(plan: Plan, pose: np.ndarray) -> int:
    scheduler, frames = Scheduler(), -1
    scheduler.submit(plan)
    while scheduler.queue:
        pose, frames = scheduler.step(pose)[0].goals[0], frames + 1
    return frames
