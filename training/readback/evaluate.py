"""Read-back: how many signs the judge names correctly, at each stage."""

import random
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.fitting.series import present
from engine.fitting.track import SHOULDERS, Track
from engine.forecaster import Forecaster
from engine.lexicon import Lexicon
from engine.notation.names import gloss_of
from engine.notation.planner import Planner
from engine.parallel import in_parallel
from engine.runtimes.onnx import OnnxRuntime
from training.about import About
from training.clips import attempt
from training.lexicon.clip import Clip, name_of
from training.lexicon.sources import Selection, find_clips
from training.readback.features import MOVEMENT, PALM, RAISED, SAMPLES, SHAPE, Observation, Window
from training.readback.judge import Judge
from training.readback.takes import Take, fitted_take, performed_take, studio

STAGES = ("ceiling", "fitted", "forecast", "picture", "phrases", "frozen", "flipped")
PHRASE_SIGNS = 5
CONTROL_SIGNS = 30
LETTER_ROUNDS, STRING_LETTERS = 3, 13
NOTHING = np.full((SAMPLES, 2, RAISED + 1), np.nan, np.float32)

# For each window: its features, and how many raised hands were found, of how many.
Seen = list[tuple[np.ndarray, tuple[int, int]]]


class Evaluation:
    def __init__(
        self, lexicon: Lexicon, signer: str | None, about: About, workers: int | None
    ) -> None:
        lexicon.require_suits(open_bundle("signer", signer))
        self.lexicon, self.signer, self.about, self.workers = lexicon, signer, about, workers
        self._planner, self._forecaster = (
            Planner(lexicon),
            Forecaster(lexicon.bundle, OnnxRuntime()),
        )

    def signs(
        self,
        source: Path,
        stages: list[str],
        sample: int | None,
        seed: int,
        only: Collection[str] = (),
    ) -> dict[str, Any]:
        """Any subset is still judged against all the clips. A clip without an entry is a miss."""
        if unknown := set(stages) - set(STAGES):
            raise GlosscastError(
                f"there is no stage {min(unknown)}; choose from {', '.join(STAGES)}"
            )
        by_name = {name_of(entry.source): entry for entry in self.lexicon.entries}
        clips = find_clips(source, Selection(language=self.about.language), self.workers).clips
        # Of a sign's takes, one is in the lexicon.
        chosen = {clip.take_of for clip in clips if clip.name in by_name} - {None}
        clips = [clip for clip in clips if clip.name in by_name or clip.take_of not in chosen]
        entries = [by_name.get(clip.name) for clip in clips]
        if not any(entries):
            raise GlosscastError(f"{self.lexicon.name} was not made from the clips in {source}")
        references = in_parallel(partial(_reference, self.about), clips, "sources", self.workers)
        judge = Judge(np.array([features for features, _ in references]))
        same = {label: group[0] for group in self.about.same_sign for label in group}
        names = [same.get(clip.label, clip.label) for clip in clips]
        order = random.Random(seed).sample(range(len(clips)), min(sample or len(clips), len(clips)))
        if only:
            order = [i for i, entry in enumerate(entries) if entry and entry.gloss in only]

        report: dict[str, Any] = {"merged": self.about.same_sign}
        for stage in stages:
            asked = order[:CONTROL_SIGNS] if stage in ("frozen", "flipped") else order
            if stage == "ceiling":
                tried = [i for i in asked if references[i][1]]
                jobs = [(clips[i], references[i][1]) for i in tried]
                seen = self._observe(partial(_source, self.signer), jobs, stage)
            else:
                tried = [i for i in asked if entries[i]]
                seen = self._perform(stage, [entries[i] for i in tried])
            misses = {clips[i].label: "left out" for i in asked if i not in tried}
            for index, (features, _) in zip(tried, seen, strict=True):
                nearest = _nearest(judge, features)
                if nearest is None or names[nearest] != names[index]:
                    misses[clips[index].label] = (
                        "not seen" if nearest is None else clips[nearest].label
                    )
            found, raised = np.sum([counts for _, counts in seen] or [(0, 0)], axis=0)
            report[stage] = {
                "correct": len(asked) - len(misses),
                "of": len(asked),
                "hands_found": round(float(found / max(raised, 1)), 3),
                "misses": misses,
            }
        return report

    def letters(self, source: Path, seed: int) -> dict[str, Any]:
        """Spells shuffled alphabets. A letter reads back if most of its turns do."""
        clips = find_clips(source).clips
        letters = [gloss_of(clip.label) for clip in clips]
        references = [features for features, _ in map(partial(_reference, self.about), clips)]
        # Letters are all made at one place.
        judge = Judge(np.array(references), (SHAPE, SHAPE, PALM, MOVEMENT))
        shuffler, known = random.Random(seed), list(self.lexicon.alphabet)
        text = "".join(
            letter for _ in range(LETTER_ROUNDS) for letter in shuffler.sample(known, len(known))
        )
        strings = [text[i : i + STRING_LETTERS] for i in range(0, len(text), STRING_LETTERS)]
        takes = [self._take([f"fs-{string}"]) for string in strings]
        answers: dict[str, str] = dict.fromkeys(letters, "")
        for letter, (features, _) in zip(
            text, self._observe(partial(_picture, self.signer), takes, "letters"), strict=True
        ):
            nearest = _nearest(judge, features)
            answers[letter] += "?" if nearest is None else letters[nearest]
        misses = {
            letter: read for letter, read in answers.items() if 2 * read.count(letter) <= len(read)
        }
        return {
            "correct": len(letters) - len(misses),
            "of": len(letters),
            "misses": misses,
            "read": answers,
        }

    def _take(self, glosses: list[str]) -> Take:
        return performed_take(self._planner.plan(glosses), self._forecaster)

    def _perform(self, stage: str, entries: list[Any]) -> Seen:
        if stage == "fitted":
            takes = [fitted_take(entry.motion) for entry in entries]
        else:
            size, glosses = (
                PHRASE_SIGNS if stage == "phrases" else 1,
                [entry.gloss for entry in entries],
            )
            takes = [self._take(glosses[i : i + size]) for i in range(0, len(glosses), size)]
        if stage == "frozen":
            takes = [take.with_frozen_handshape() for take in takes]
        elif stage == "flipped":
            takes = [take.with_flipped_palm() for take in takes]
        look = _joints if stage in ("fitted", "forecast") else _picture
        return self._observe(partial(look, self.signer), takes, stage)

    def _observe(self, look: Callable[[Any], Seen], jobs: list[Any], label: str) -> Seen:
        return [each for seen in in_parallel(look, jobs, label, self.workers) for each in seen]


def _nearest(judge: Judge, features: np.ndarray) -> int | None:
    return (
        None if np.isnan(features[..., SHAPE]).all() else int(np.argmin(judge.distances(features)))
    )


def _observation(track: Track) -> Observation | None:
    return Observation(track) if present(track.body[:, SHOULDERS]).sum() > 1 else None


def _seen(track: Track, windows: list[Window]) -> Seen:
    if not (observation := _observation(track)):
        return [(NOTHING, (0, 0))] * len(windows)
    return [(observation.describe(window), observation.hands_found(window)) for window in windows]


def _reference(about: About, clip: Clip) -> tuple[np.ndarray, Window | None]:
    track = attempt(Clip.track, clip)
    if isinstance(track, str) or not (observation := _observation(track)):
        return NOTHING, None
    start, end = about.strokes.get(clip.label) or clip.span or observation.sign_window()
    return observation.describe((start, end)), (start, end)


def _joints(signer: str | None, take: Take) -> Seen:
    return _seen(studio(signer).joints(take), take.windows)


def _picture(signer: str | None, take: Take) -> Seen:
    return _seen(studio(signer).picture(take), take.windows)


def _source(signer: str | None, job: tuple[Clip, Window]) -> Seen:
    clip, window = job
    return _seen(studio(signer).source(clip, window) if clip.is_filmed else clip.track(), [window])
