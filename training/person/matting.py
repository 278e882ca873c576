"""Parts a person from the wall behind them.

MediaPipe's mask is a few pixels out and misses fingers. Near its edge, what decides is how a pixel
differs from the empty background, which the frames show between them.
"""

import cv2
import numpy as np

BAND = 0.06  # how far the mask can be out, in shoulder widths
CLEAR_DIFFERENCE = 45  # of 255


def empty_background(
    pictures: list[np.ndarray], masks: list[np.ndarray], width: float
) -> np.ndarray:
    """What the person always hides is filled in from around it."""
    free = np.array([~_grown(mask > 0.2, BAND * width) for mask in masks])[..., None]
    seen, counts = np.where(free, pictures, np.uint8(255)), free.sum(axis=0)
    # Hidden pixels sort last, so this is the median of the others.
    middle = np.take_along_axis(
        np.sort(seen, axis=0), (counts // 2)[None].clip(max=len(masks) - 1), 0
    )[0]
    return filled(middle.astype(np.float32), counts[..., 0] > 0)


def filled(picture: np.ndarray, known: np.ndarray) -> np.ndarray:
    height, width = known.shape
    if known.all() or min(height, width) < 2 or not known.any():
        return np.where(
            known[..., None], picture, picture[known].mean(axis=0) if known.any() else 0
        )
    half = (width + 1) // 2, (height + 1) // 2
    sums, shares = (
        cv2.resize(v, half, interpolation=cv2.INTER_AREA)
        for v in (picture * known[..., None], known.astype(np.float32))
    )
    around = filled(sums / np.maximum(shares, 1e-6)[..., None], shares > 0.01).astype(np.float32)
    return np.where(known[..., None], picture, cv2.resize(around, (width, height)))


def with_hands(mask: np.ndarray, hands: np.ndarray, width: float) -> np.ndarray:
    """Draws in the tracked fingers, as probably the person."""
    mask = mask.copy()
    for hand in hands[np.isfinite(hands).all(axis=(1, 2))]:
        digits = [
            hand[[0, *range(first, first + 4)], :2].round().astype(np.int32)
            for first in range(1, 21, 4)
        ]
        drawn = cv2.polylines(
            np.zeros_like(mask), digits, False, (0.6,), max(round(0.04 * width), 1)
        )
        mask = np.maximum(mask, drawn)
    return mask


def matte_of(
    picture: np.ndarray, mask: np.ndarray, background: np.ndarray, width: float
) -> np.ndarray:
    """From 0 to 1."""
    difference = np.linalg.norm(picture - background, axis=2) / np.float32(np.sqrt(3))
    near, core = _grown(mask > 0.3, BAND * width), ~_grown(mask < 0.9, BAND * width)
    ring = _grown(near, BAND * width) & ~near
    noise = np.percentile(difference[ring], 90) + 3 if ring.any() else np.inf
    if noise > CLEAR_DIFFERENCE / 2:
        # The camera or the background moves, so only the mask can be trusted.
        return np.clip(0.5 + 4 * (mask - 0.5), 0, 1)
    # The surer the mask, the less a pixel has to differ.
    person = core | near & (difference > noise + CLEAR_DIFFERENCE / 2 * (1 - mask))
    person = cv2.medianBlur(person.astype(np.uint8), 3)
    count, labels = cv2.connectedComponents(person)
    person = (np.bincount(labels.ravel(), (mask > 0.5).ravel(), count) > 0)[labels] & (person > 0)
    edge = _grown(person, 1) & _grown(~person, 2)
    solid = cv2.dilate(difference, np.ones((5, 5), np.uint8))
    covered = np.clip((difference - noise / 2) / np.maximum(0.85 * solid - noise / 2, 1), 0, 1)
    return np.where(edge & (solid > 2 * noise), covered, person).astype(np.float32)


def _grown(region: np.ndarray, radius: float) -> np.ndarray:
    side = 2 * max(round(radius), 1) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    return cv2.dilate(region.astype(np.uint8), disc) > 0
