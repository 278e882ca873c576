"""Tells skin from clothes in a character's texture, and changes their colours."""

import numpy as np
from scipy import ndimage

from engine.body import skeleton as bones
from engine.picture.background_names import read_colour
from training.synthetic.atlas import outward, pieces_of, texels_at, vertices_of_texels
from training.synthetic.look import Look
from training.synthetic.physique import Figure


def skin_and_top(figure: Figure, colour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shares of each texel. Skin has the hands' hue, and the top is the rest from neck to hips."""
    mesh, (vertices, used) = figure.mesh, vertices_of_texels(figure.mesh, colour.shape[:2])
    owners = mesh.bones[vertices, 0]
    hands = used & bones.IN_HAND[owners]

    logs = np.log(colour + np.float32(10))
    usual = np.median(logs[texels_at(mesh.uv[bones.IN_HAND[mesh.bones[:, 0]]], used.shape)], axis=0)
    darker = usual.mean() - logs.mean(axis=2)
    hue, own = logs - logs.mean(axis=2, keepdims=True), usual - usual.mean()
    strength = hue @ own / (own @ own + 1e-6)
    aside = np.linalg.norm(hue - strength[..., None] * own, axis=2)
    skin = (strength > 0.45) & (aside < 0.25) & (darker < 1.1) & ~bones.IN_EYE[owners]
    skin = ndimage.uniform_filter(skin.astype(np.float32), 5) > 0.5

    # A garment is a piece of the texture of its own, so a hem can hang below the hips.
    pieces = pieces_of(mesh)
    heights = np.bincount(pieces, mesh.points[:, 1]) / np.bincount(pieces)
    above = heights[pieces[vertices]] > figure.joints[bones.SPINE_LOW, 1]
    top = ~skin & above & ~bones.IN_HEAD[owners] & ~(hands & (strength > 0.2))
    skin, top = (
        ndimage.gaussian_filter(m[outward(used)].astype(np.float32), 0.8) for m in (skin, top)
    )
    return skin, top


def dyed(colour: np.ndarray, skin: np.ndarray, top: np.ndarray, look: Look) -> np.ndarray:
    result = colour * (1 + skin[..., None] * (np.array(look.skin) - 1))
    if look.clothes and (top > 0.5).any():
        grey = colour.mean(axis=2, keepdims=True) + 25
        folds = np.clip(grey / np.median(grey[top > 0.5]), 0.5, 1.3) ** look.folds
        result += top[..., None] * (folds * read_colour(look.clothes) - result)
    return np.clip(result, 0, 255).round().astype(np.uint8)
