"""The motion that characters perform: a lexicon's signs, or what is fitted to a file."""

import random
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.fitting.motion import fit_motion
from engine.forecaster import SCALES, Forecaster
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.performer import Moment, Performer, perform, replay
from engine.plan import Plan, PlanItem, Stroke
from engine.rates import FPS
from engine.runtimes.onnx import OnnxRuntime
from training.clips import MOST_SECONDS, attempt, track_clip
from training.dataset import split_of

PHRASE_SIGNS = 4
TAKE_FRAMES, HELD_OUT_PERIOD = 8, 10
VARIATION = 0.25  # between takes, in changes that a viewer would notice


@dataclass(frozen=True)
class Phrase:
    lexicon: Lexicon
    forecaster: Forecaster
    glosses: list[str]

    @property
    def name(self) -> str:
        return f"{self.lexicon.name}: {' '.join(self.glosses)}"

    @cached_property
    def material(self) -> np.ndarray:
        return np.concatenate([self.lexicon.matches(gloss)[0].motion for gloss in self.glosses])

    def perform(self, most: int | None) -> list[Moment]:
        return _middle(perform(Planner(self.lexicon).plan(self.glosses), self.forecaster), most)


@dataclass(frozen=True)
class Take(Phrase):
    """One sign as someone might make it: after another, and off in size, place and pace."""

    number: int
    seed: int

    @property
    def split(self) -> str:
        """Every sign is in each split, as a classifier and Cui et al.'s labels need."""
        return split_of(self.number, HELD_OUT_PERIOD)

    def perform(self, most: int | None) -> list[Moment]:
        (sign,), performer = self.glosses, Performer()
        random = np.random.default_rng([self.seed, self.number, *sign.encode()])
        middle = self.material.mean(axis=0)
        motion = middle + random.uniform(0.85, 1.15) * (self.material - middle)
        motion += (VARIATION * SCALES * random.normal(size=len(SCALES))).astype(np.float32)
        if random.random() < 0.7:
            performer.history[:] = self.lexicon.entries[
                random.integers(len(self.lexicon.entries))
            ].motion[-1]
        performer.frame = int(random.integers(FPS))
        progress = np.linspace(0, 1, max(round(len(motion) * random.uniform(0.8, 1.25)), 2))
        stroke = Stroke(motion.astype(np.float32), progress, 1, sign)
        performer.scheduler.submit(Plan((PlanItem(sign, "sign", (stroke,)),)))
        moments = [moment for moment in performer.finish(self.forecaster) if moment.cue.sign]
        chosen = np.linspace(0, len(moments) - 1, min(most or TAKE_FRAMES, len(moments)))
        return [moments[round(index)] for index in chosen]


@dataclass(frozen=True)
class Recording:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def material(self) -> np.ndarray:
        return fit_motion(track_clip(self.path, MOST_SECONDS)).poses

    def perform(self, most: int | None) -> list[Moment]:
        return _middle(replay(self.material), most)


Motion = Phrase | Recording


def _middle(moments: Iterable[Moment], most: int | None) -> list[Moment]:
    """A clip's middle has its signing."""
    whole = list(moments)
    return whole[max(len(whole) - (most or len(whole)), 0) // 2 :][:most]


def phrases_of(name: str, seed: int, takes: int | None = None) -> list[Phrase]:
    """Every sign once, or that many takes of each."""
    lexicon = Lexicon(open_bundle("lexicon", name))
    forecaster, glosses = (
        Forecaster(lexicon.bundle, OnnxRuntime()),
        [e.gloss for e in lexicon.entries],
    )
    if takes:
        return [Take(lexicon, forecaster, [g], n, seed) for g in glosses for n in range(takes)]
    random.Random(seed).shuffle(glosses)
    starts = range(0, len(glosses), PHRASE_SIGNS)
    return [Phrase(lexicon, forecaster, glosses[i : i + PHRASE_SIGNS]) for i in starts]


def usable(motions: list[Motion], wanted: int | None) -> list[Motion]:
    """The first that can be performed. The others are named on the terminal."""
    kept: list[Motion] = []
    for motion in motions:
        if len(kept) == wanted:
            break
        if isinstance(result := attempt(lambda motion: motion.material, motion), str):
            print(f"left out {motion.name}: {result}", file=sys.stderr)
        else:
            kept.append(motion)
    if not kept:
        raise GlosscastError("none of the sources gave any motion")
    return kept
