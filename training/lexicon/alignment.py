"""Forced alignment: the most probable way to share a sentence's frames among its glosses.

Cui et al. take the probabilities from a trained recogniser. Here one is learned from the sentences
themselves, starting from an even split: a gloss is a few states, each a Gaussian over the hands.
A sentence is scored by what the others show, so that it cannot confirm its own mistakes.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from engine.body.hand import PALM, TIPS
from engine.errors import GlosscastError
from engine.fitting.repair import repair
from engine.fitting.series import resample, smooth
from engine.fitting.stroke import WAIST
from engine.fitting.track import Track
from engine.kernel import kernel

RATE = 25  # frames a second
STATES = 6
ROUNDS = 12
SHORTEST, LONGEST = 3, 6 * RATE  # frames of one gloss
PACE_SPREAD = 0.35  # of a length's logarithm
# Neighbouring frames and features say much the same, so their evidence counts for less.
EVIDENCE = 0.015


@dataclass
class Sentence:
    glosses: list[str]
    times: np.ndarray  # from the hands' rise to their fall
    features: np.ndarray


def describe(track: Track, glosses: list[str]) -> Sentence:
    marks = repair(track)
    hands = np.stack([smooth(marks.times, marks.hand_points(side), 0.03) for side in range(2)], 1)
    centres = hands[:, :, PALM, :2].mean(axis=2) - marks.chest[:, None, :2]
    raised = np.clip((centres[..., 1:] - WAIST + 0.3) / 0.3, 0, 1)
    active = marks.times[centres[..., 1].max(axis=1) > WAIST]
    if len(active) < 2 or (active[-1] - active[0]) * RATE < SHORTEST * len(glosses):
        raise GlosscastError(f"its hands are raised too briefly for {len(glosses)} glosses")
    if (active[-1] - active[0]) * RATE > LONGEST * len(glosses):
        raise GlosscastError(f"it is too long for {len(glosses)} glosses")
    shapes = (hands[:, :, [*TIPS, 5, 17]] - hands[:, :, :1]).reshape(len(hands), 2, -1) * raised
    velocities, changes = (np.gradient(values, marks.times, axis=0) for values in (centres, shapes))
    paces = (
        np.stack([np.linalg.norm(values, axis=2) for values in (velocities, changes)], 2) * raised
    )
    # Each group is scaled to vary about as much as the others.
    parts = 3 * centres, 0.8 * np.tanh(velocities / 2) * 2, 4 * shapes, np.sqrt(paces)
    values = np.concatenate(parts, axis=2).reshape(len(hands), -1)
    times = np.arange(active[0], active[-1] + 0.5 / RATE, 1 / RATE)
    return Sentence(glosses, times, resample(marks.times, values, times).astype(np.float32))


def even_split(sentence: Sentence) -> np.ndarray:
    return np.linspace(0, len(sentence.times), len(sentence.glosses) + 1).round().astype(np.int64)


def align(sentences: list[Sentence]) -> list[np.ndarray]:
    """Each sentence's boundaries in seconds, its start and end included."""
    numbers: dict[str, int] = {}
    words = [np.array([numbers.setdefault(g, len(numbers)) for g in s.glosses]) for s in sentences]
    every, counts = np.concatenate(words), np.bincount(np.concatenate(words))
    cuts = [even_split(sentence) for sentence in sentences]
    for _ in range(ROUNDS):
        states = [_states(sentence, cut) for sentence, cut in zip(sentences, cuts, strict=True)]
        lengths = [np.log(np.diff(cut)) - np.log(np.diff(cut)).mean() for cut in cuts]
        tokens = np.concatenate(states)
        # What all signs share, such as speed at their ends, guides a gloss that is seen only once.
        usual, sums = tokens.mean(axis=0), np.zeros((len(numbers), *tokens.shape[1:]), np.float32)
        np.add.at(sums, every, tokens - usual)
        spans = np.bincount(every, np.concatenate(lengths))
        scale = np.sqrt(EVIDENCE / (0.5 * tokens.var(axis=(0, 1)) + 0.02))
        for index, (sentence, own) in enumerate(zip(sentences, words, strict=True)):
            others = (counts[own] - 1)[:, None, None]
            means = (sums[own] - (states[index] - usual)) / (others + 0.7) + usual
            expected = np.exp((spans[own] - lengths[index]) / (counts[own] + 1))
            expected *= len(sentence.times) / expected.sum()
            misses = np.square((sentence.features - means[:, :, None]) * scale).sum(axis=3)
            cuts[index] = _best_cuts(
                np.cumsum(np.pad(misses, ((0, 0), (0, 0), (1, 0))), 2), expected
            )
    return [s.times[0] + (cut - 0.5) / RATE for s, cut in zip(sentences, cuts, strict=True)]


def _states(sentence: Sentence, cuts: np.ndarray) -> np.ndarray:
    """(glosses, STATES, features)"""
    middles = (np.arange(3 * STATES) + 0.5) / (3 * STATES)
    frames = np.array([start + middles * (end - start) for start, end in pairwise(cuts)]).astype(
        int
    )
    return sentence.features[frames].reshape(len(frames), STATES, 3, -1).mean(axis=2)


@kernel
def _best_cuts(totals: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Viterbi over segments. `totals` are each state's costs, summed up to each frame."""
    glosses, frames = totals.shape[0], totals.shape[2] - 1
    best, starts = (
        np.full((glosses + 1, frames + 1), np.inf),
        np.zeros((glosses + 1, frames + 1), np.int64),
    )
    best[0, 0] = 0
    for gloss in range(glosses):
        for end in range(SHORTEST, frames + 1):
            for start in range(max(end - LONGEST - 1, 0), end - SHORTEST + 1):
                if best[gloss, start] < np.inf:
                    length = end - start
                    cost = (
                        best[gloss, start]
                        + 0.5 * (np.log(length / expected[gloss]) / PACE_SPREAD) ** 2
                    )
                    for state in range(STATES):
                        first = start + round(state * length / STATES)
                        last = start + round((state + 1) * length / STATES)
                        cost += totals[gloss, state, last] - totals[gloss, state, first]
                    if cost < best[gloss + 1, end]:
                        best[gloss + 1, end], starts[gloss + 1, end] = cost, start
    cuts = np.full(glosses + 1, frames)
    for gloss in range(glosses, 0, -1):
        cuts[gloss - 1] = starts[gloss, cuts[gloss]]
    return cuts
