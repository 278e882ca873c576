"""Filters for values over time, (frames, ...), in which NaN marks a gap."""

import numpy as np
from scipy import linalg, ndimage


def present(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values).reshape(len(values), -1).all(axis=1)


def resample(times: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Linear, across gaps too, and level beyond the ends."""
    known = present(values)
    columns = values[known].reshape(known.sum(), -1).T
    result = np.stack([np.interp(wanted, times[known], column) for column in columns], axis=1)
    return result.reshape(len(wanted), *values.shape[1:])


def smooth(times: np.ndarray, values: np.ndarray, seconds: float) -> np.ndarray:
    """Fills gaps, then applies a Gaussian."""
    count = round((times[-1] - times[0]) / np.median(np.diff(times))) + 1
    even, step = np.linspace(times[0], times[-1], max(count, 2), retstep=True)
    filtered = ndimage.gaussian_filter1d(
        resample(times, values, even), seconds / step, 0, mode="nearest"
    )
    return resample(even, filtered, times)


def steady(values: np.ndarray, trust: np.ndarray, stiffness: float) -> np.ndarray:
    """Holds (frames, width) values level, but for the changes that several frames agree on.

    Reweighted least squares: small steps cost much more than their size, large ones less, and a
    frame loses trust as it departs from the result.
    """
    result, weights = values, trust
    springs = np.full(len(values) - 1, stiffness)
    for _ in range(6):
        bands = np.zeros((2, len(values)))
        bands[0, 1:] = -springs
        bands[1] = weights + 1e-6 + np.append(springs, 0) + np.append(0, springs)
        result = linalg.solveh_banded(bands, (weights + 1e-6)[:, None] * values)
        steps = np.square(np.diff(result, axis=0)).sum(axis=1)
        springs = 6 * stiffness / (1 + steps / 0.04**2) ** 0.8
        weights = trust / (1 + np.square(result - values).sum(axis=1) / 0.5**2)
    return result


def ramp(values: np.ndarray, zero_at: float, one_at: float) -> np.ndarray:
    t = np.clip((values - zero_at) / (one_at - zero_at), 0, 1)
    return t * t * (3 - 2 * t)
