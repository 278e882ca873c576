"""How alike fitted signs are, by place, rotation and handshape over time."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from engine import pose as layout
from engine.body.skeleton import USUAL_NOSE

SAMPLES = 6
ALIKE, DIFFERENT = 0.7, 1.5
MOST_ALIKE = 3
BLOCK = 512


def signatures(motions: Sequence[np.ndarray]) -> np.ndarray:
    shares = np.linspace(0.08, 0.92, SAMPLES)
    hands = layout.arms(np.array([layout.sample(m, shares * (len(m) - 1)) for m in motions]))
    places = hands[..., layout.PLACE] + hands[..., layout.NEAR_FACE, None] * USUAL_NOSE
    turns = Rotation.from_rotvec(hands[..., layout.ROTATION].reshape(-1, 3)).as_matrix()
    parts = (
        places * (1.5, 1.5, 0.3),
        2.5 * (places - places.mean(axis=1, keepdims=True))[..., :2],
        0.45 * turns.reshape(*places.shape[:3], 9),
        0.45 * hands[..., layout.FINGERS],
    )
    joined = np.concatenate(parts, axis=3) * np.array([1, 0.6])[:, None]
    return joined.reshape(len(motions), -1).astype(np.float32) / np.float32(np.sqrt(SAMPLES))


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    return np.sqrt(np.maximum(squares - 2 * first @ second.T, 0))


def look_alikes(motions: Sequence[np.ndarray], asked: Sequence[int]) -> list[list[int]]:
    """For each asked motion, the others that it could be taken for, nearest first."""
    marks, found = signatures(motions), []
    for start in range(0, len(asked), BLOCK):
        block = list(asked[start : start + BLOCK])
        for index, row in zip(block, distances(marks[block], marks), strict=True):
            near = np.flatnonzero((row < ALIKE) & (np.arange(len(row)) != index))
            found.append(near[np.argsort(row[near])[:MOST_ALIKE]].tolist())
    return found
