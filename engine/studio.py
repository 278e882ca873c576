"""Renders to files what a channel would show live."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np

from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.files import VIDEO_SUFFIXES, write_video
from engine.forecaster import Forecaster
from engine.generator import Generator, load_generator, load_proxy
from engine.lexicon import Lexicon
from engine.notation.planner import Glosses, Planner
from engine.performer import Moment, perform
from engine.picture.size import USUAL_SIZE, Size
from engine.plan import Plan
from engine.rates import FPS
from engine.replacing import replacing
from engine.runtimes import open_runtime
from engine.runtimes.gpu import gpu_name
from engine.subtitles import Subtitle, as_webvtt

SUFFIXES = (*VIDEO_SUFFIXES, ".vtt", ".pose", ".npy")


@dataclass(frozen=True)
class Setup:
    lexicon: str | Path | None = None
    signer: str | Path | None = None
    size: Size = USUAL_SIZE
    background: str | Path | None = None
    runtime: str = "auto"
    speed: float = 1
    on_unknown: str = "error"
    left_handed: bool = False
    captions: bool = False  # a .vtt beside each file
    progress: tuple[float, ...] | None = None


class Studio:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._words = open_bundle("lexicon", setup.lexicon)
        self._looks = open_bundle("signer", setup.signer)
        self._runtime = open_runtime(setup.runtime, [self._words, self._looks])
        if self._runtime.note and gpu_name():
            print(f"running on {self._runtime.name}: {self._runtime.note}", file=sys.stderr)
        self.lexicon = Lexicon(self._words)
        self.lexicon.require_suits(self._looks)
        self.forecaster = Forecaster(self._words, self._runtime)

    @cached_property
    def generator(self) -> Generator:
        return load_generator(self._looks, self._runtime, self.setup.size)

    def plan(self, glosses: Glosses, planner: Planner | None = None) -> Plan:
        """Plans that share a planner point to the same places."""
        setup, planner = self.setup, planner or Planner(self.lexicon)
        return planner.plan(
            glosses, setup.speed, setup.on_unknown, setup.left_handed, setup.progress
        )

    def render(self, glosses: Glosses, path: Path) -> None:
        self.write(perform(self.plan(glosses), self.forecaster), path)

    def write(self, moments: Iterable[Moment], path: Path) -> None:
        suffix, glosses = check_suffix(path), []

        def noted() -> Iterator[Moment]:
            for moment in moments:
                glosses.append((moment.cue.gloss, moment.glosses_begun))
                yield moment

        if suffix in VIDEO_SUFFIXES:
            write_video(noted(), self.generator, path, self.setup.background)
        elif suffix == ".pose":
            from engine.pose_files import write_pose_file

            write_pose_file(noted(), load_proxy(self._looks, self.setup.size), path)
        elif suffix == ".npy":
            with replacing(path) as partial, partial.open("wb") as file:
                np.save(file, [moment.pose for moment in noted()])
        else:
            glosses = [(moment.cue.gloss, moment.glosses_begun) for moment in moments]
        if self.setup.captions or suffix == ".vtt":
            with replacing(path.with_suffix(".vtt")) as partial:
                partial.write_text(as_webvtt(_captions(glosses)), encoding="utf-8")


def check_suffix(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise GlosscastError(f"the output must end in {', '.join(SUFFIXES)}, unlike {path}")
    return path.suffix.lower()


def _captions(glosses: list[tuple[str | None, int]]) -> Iterator[Subtitle]:
    """`glosses` has one for each frame, with its number."""
    for (gloss, _), run in groupby(enumerate(glosses), lambda frame: frame[1]):
        if gloss:
            numbers = [number for number, _ in run]
            yield 1000 * numbers[0] / FPS, 1000 * (numbers[-1] + 1) / FPS, gloss


@lru_cache(1)
def studio_for(setup: Setup) -> Studio:
    """A process that renders many phrases loads its bundles once."""
    return Studio(setup)
