"""Names the nearest source clip."""

from collections.abc import Sequence

import numpy as np

from engine.kernel import kernel
from training.readback.features import GROUPS, RAISED, SAMPLES

WARP = 5  # samples by which two signs may be out of step
TREMOR = 0.1  # differences smaller than this are noise, even among letters, which hardly move
UNSEEN = 0.8  # the cost of what the tracker missed, where 1 is usual between different signs


class Judge:
    def __init__(self, references: np.ndarray, groups: Sequence[slice] = GROUPS) -> None:
        """Each group of features counts equally, scaled by how much it differs between signs."""
        self._references = references
        self._bounds = np.array([(group.start, group.stop) for group in groups])
        leading = references[:, :, 0]
        differences = leading - np.roll(leading, len(leading) // 2, axis=0)
        usual = [np.nanmedian(np.linalg.norm(differences[..., group], axis=2)) for group in groups]
        self._scales = 1 / np.maximum(usual, TREMOR)

    def distances(self, features: np.ndarray) -> np.ndarray:
        return _distances(features, self._references, self._bounds, self._scales)


@kernel
def _distances(
    query: np.ndarray, references: np.ndarray, bounds: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Dynamic time warping."""
    result = np.empty(len(references))
    for r in range(len(references)):
        best = np.full((SAMPLES + 1, SAMPLES + 1), np.inf)
        best[0, 0] = 0
        for i in range(SAMPLES):
            for j in range(max(i - WARP, 0), min(i + WARP + 1, SAMPLES)):
                cost = _frame_cost(query[i], references[r, j], bounds, scales)
                best[i + 1, j + 1] = cost + min(best[i, j] + cost, best[i, j + 1], best[i + 1, j])
        result[r] = (
            best[SAMPLES, SAMPLES] / (2 * SAMPLES)
            if np.isfinite(references[r, 0, 0, RAISED])
            else np.inf
        )
    return result


@kernel
def _frame_cost(a: np.ndarray, b: np.ndarray, bounds: np.ndarray, scales: np.ndarray) -> float:
    cost = 0.0
    for side in range(2):
        both = min(a[side, RAISED], b[side, RAISED])
        cost += abs(a[side, RAISED] - b[side, RAISED])
        if both > 0:
            for group in range(len(bounds)):
                squares = 0.0
                for k in range(bounds[group, 0], bounds[group, 1]):
                    squares += (a[side, k] - b[side, k]) ** 2
                distance = UNSEEN if np.isnan(squares) else np.sqrt(squares) * scales[group]
                cost += both * distance / len(bounds)
    return cost
