"""Vectors and rotations in three dimensions, for use inside kernels."""

import numpy as np

from engine.kernel import kernel


@kernel
def vector(x: float, y: float, z: float) -> np.ndarray:
    result = np.empty(3)
    result[0], result[1], result[2] = x, y, z
    return result


@kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return vector(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


@kernel
def scaled(a: np.ndarray, factor: float) -> np.ndarray:
    return vector(a[0] * factor, a[1] * factor, a[2] * factor)


@kernel
def along(start: np.ndarray, direction: np.ndarray, distance: float) -> np.ndarray:
    result = np.empty(3)
    for i in range(3):
        result[i] = start[i] + direction[i] * distance
    return result


@kernel
def plus(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return along(a, b, 1.0)


@kernel
def minus(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return along(a, b, -1.0)


@kernel
def length(a: np.ndarray) -> float:
    return np.sqrt(dot(a, a))


@kernel
def unit(a: np.ndarray) -> np.ndarray:
    return scaled(a, 1 / max(length(a), 1e-12))


@kernel
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel
def put(target: np.ndarray, source: np.ndarray) -> None:
    """`target[:] = source`, which Numba takes seconds to compile."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@kernel
def turn(rotation: np.ndarray, a: np.ndarray) -> np.ndarray:
    return vector(dot(rotation[0], a), dot(rotation[1], a), dot(rotation[2], a))


@kernel
def inverse(rotation: np.ndarray) -> np.ndarray:
    return columns(rotation[0], rotation[1], rotation[2])


@kernel
def chain(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    result = np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            result[i, j] = (
                outer[i, 0] * inner[0, j] + outer[i, 1] * inner[1, j] + outer[i, 2] * inner[2, j]
            )
    return result


@kernel
def columns(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    result = np.empty((3, 3))
    for i in range(3):
        result[i, 0], result[i, 1], result[i, 2] = x[i], y[i], z[i]
    return result


@kernel
def rotation_of(x: float, y: float, z: float) -> np.ndarray:
    """The matrix of a rotation vector."""
    angle = max(np.sqrt(x * x + y * y + z * z), 1e-12)
    x, y, z = x / angle, y / angle, z / angle
    c, s = np.cos(angle), np.sin(angle)
    k = 1 - c
    result = np.empty((3, 3))
    result[0, 0], result[0, 1], result[0, 2] = c + x * x * k, x * y * k - z * s, x * z * k + y * s
    result[1, 0], result[1, 1], result[1, 2] = x * y * k + z * s, c + y * y * k, y * z * k - x * s
    result[2, 0], result[2, 1], result[2, 2] = x * z * k - y * s, y * z * k + x * s, c + z * z * k
    return result


@kernel
def about(axis: np.ndarray, angle: float) -> np.ndarray:
    return rotation_of(axis[0] * angle, axis[1] * angle, axis[2] * angle)


@kernel
def swing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The smallest rotation from one direction to another."""
    axis = cross(start, end)
    return about(unit(axis), np.arctan2(length(axis), dot(start, end)))


@kernel
def frame_of(y: np.ndarray, toward_z: np.ndarray) -> np.ndarray:
    """Axes as columns: y as given, z as near `toward_z` as that allows."""
    y = unit(y)
    x = unit(cross(y, toward_z))
    return columns(x, y, cross(x, y))


@kernel
def angle_about(axis: np.ndarray, start: np.ndarray, end: np.ndarray) -> float:
    """From one direction to another, both at right angles to the axis."""
    return np.arctan2(dot(axis, cross(start, end)), dot(start, end))
