"""What can differ between two renders of one character: build, colours, light and camera."""

import colorsys
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine.errors import GlosscastError
from engine.picture.background_names import USUAL_BACKGROUND, read_colour
from engine.pose import FACE_NAMES
from training.about import from_table

BUILD = ("trunk", "shoulders", "upper_arms", "forearms", "arm_length", "hands", "head")


@dataclass(frozen=True)
class Look:
    # Factors on the character's own build.
    trunk: float = 1
    shoulders: float = 1
    upper_arms: float = 1
    forearms: float = 1
    arm_length: float = 1
    hands: float = 1
    head: float = 1
    slope: float = 0  # radians by which the shoulders fall
    face: dict[str, float] = field(default_factory=dict)  # face weights at rest, by prefix
    skin: list[float] = field(default_factory=lambda: [1, 1, 1])  # factors on red, green, blue
    clothes: str = ""  # a colour to dye the top
    folds: float = 0.7  # how much of its own light and dark shows through the dye
    exposure: float = 1
    key_light: list[float] = field(default_factory=lambda: [-0.45, 0.45])  # across and up, at z=1
    key_share: float = 0.64  # of all the light
    warmth: float = 0.03
    yaw: float = 0
    pitch: float = 0
    zoom: float = 1
    background: list[str] = field(default_factory=lambda: [USUAL_BACKGROUND])  # top to bottom


def read_look(table: dict[str, Any]) -> Look:
    look = from_table(Look, table, "[look]")
    if len(look.skin) != 3 or len(look.key_light) != 2 or not look.background:
        raise GlosscastError("[look]: skin takes 3 numbers, key_light 2, and background a colour")
    for name in (*BUILD, "zoom"):
        if not 0.5 <= getattr(look, name) <= 2:
            raise GlosscastError(f"[look]: {name} must be from 0.5 to 2")
    for prefix in look.face:
        if not any(name.startswith(prefix) for name in FACE_NAMES):
            raise GlosscastError(f"[look]: no face weight starts with {prefix}")
    for colour in filter(None, (look.clothes, *look.background)):
        read_colour(colour)
    return look


def draw_look(random: np.random.Generator) -> Look:
    def between(low: float, high: float) -> float:
        return round(random.uniform(low, high), 3)

    def colour(saturation: float, darkest: float) -> str:
        shares = colorsys.hsv_to_rgb(between(0, 1), between(0, saturation), between(darkest, 0.85))
        return "#" + bytes(round(255 * share) for share in shares).hex()

    weight, tan = between(-1, 1), between(0.8, 1.12)
    return Look(
        trunk=round(1 + 0.12 * weight, 3),
        shoulders=between(0.92, 1.06),
        upper_arms=round(0.9 + 0.1 * weight, 3),
        forearms=round(1 + 0.08 * weight, 3),
        arm_length=between(0.96, 1.05),
        hands=between(0.93, 1.1),
        head=between(0.96, 1.08),
        slope=between(0, 0.12),
        skin=[round(tan**power, 3) for power in (1, between(1, 1.2), between(1.1, 1.4))],
        clothes=colour(0.8, 0.1),
        exposure=between(0.85, 1.25),
        key_light=[between(-0.7, 0.7), between(0.15, 0.6)],
        key_share=between(0.45, 0.72),
        warmth=between(-0.05, 0.1),
        yaw=between(-0.3, 0.3),
        pitch=between(-0.08, 0.12),
        zoom=between(0.92, 1.08),
        background=[colour(0.6, 0.3), colour(0.6, 0.3)],
    )
