"""The motion that characters perform: a lexicon's signs, or what is fitted to a file."""

import random
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.fitting.motion import fit_motion
from engine.forecaster import Forecaster
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.performer import perform, replay
from engine.runtimes.onnx import OnnxRuntime
from training.clips import MOST_SECONDS, attempt, track_clip

PHRASE_SIGNS = 4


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

    def perform(self) -> tuple[np.ndarray, list[str | None]]:
        """The poses, and the gloss at each."""
        moments = list(perform(Planner(self.lexicon).plan(self.glosses), self.forecaster))
        return np.array([m.pose for m in moments]), [m.cue.gloss for m in moments]


@dataclass(frozen=True)
class Recording:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def material(self) -> np.ndarray:
        return fit_motion(track_clip(self.path, MOST_SECONDS)).poses

    def perform(self) -> tuple[np.ndarray, list[str | None]]:
        return np.array([moment.pose for moment in replay(self.material)]), []


Motion = Phrase | Recording


def phrases_of(name: str, seed: int) -> list[Phrase]:
    """Every sign once."""
    lexicon = Lexicon(open_bundle("lexicon", name))
    forecaster, glosses = (
        Forecaster(lexicon.bundle, OnnxRuntime()),
        [e.gloss for e in lexicon.entries],
    )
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
