"""Turns clips' labels into entries with distinct glosses."""

import itertools
import re
from collections.abc import Collection

import numpy as np

from engine.errors import GlosscastError
from engine.lexicon import Entry
from engine.notation.names import gloss_of, synonyms_in
from engine.notation.pointing import POINTING
from engine.pose import RELAXED_FINGERS
from training.about import About
from training.lexicon.clip import Clip


def check_about(about: About, clips: list[Clip], letters: list[Clip]) -> None:
    """A mistyped label would otherwise leave a sensitive sign untagged, or a wrong one in."""
    labels = {clip.label for clip in (*clips, *letters)}
    settings = ["sensitive", "rename", "aliases", "keywords", "leave_out", "strokes", "one_handed"]
    settings += ["moving_letters", "letter_shapes"] if letters else []
    named = {setting: set(getattr(about, setting)) for setting in settings}
    named["same_sign"] = {label for group in about.same_sign for label in group}
    for setting, wanted in named.items():
        if unknown := wanted - labels:
            raise GlosscastError(f"{setting} names {min(unknown)}, which is no clip's label")
    for label, span in about.strokes.items():
        if len(span) != 2 or not 0 <= span[0] < span[1]:
            raise GlosscastError(f"the stroke of {label} must be [start, end] in seconds")
    for letter, shape in about.letter_shapes.items():
        if len(shape) != len(RELAXED_FINGERS):
            raise GlosscastError(f"the shape of {letter} needs {len(RELAXED_FINGERS)} angles")
    for word, sign in about.pointing.items():
        if not POINTING.fullmatch(sign):
            raise GlosscastError(f"pointing gives {word} as {sign}, which is not a sign like IX-1p")


def name_entries(
    fitted: list[tuple[Clip, np.ndarray, dict[str, object]]],
    about: About,
    reserved: Collection[str] = (),
) -> list[Entry]:
    """A second clip with one name becomes a numbered variant, NAME_2, that is not reserved."""
    names = [_names(about.rename.get(clip.label, clip.label)) for clip, _, _ in fitted]
    own = {first for first, *_ in names} | set(reserved)
    taken: set[str] = set()
    entries = []
    for (clip, motion, source), (gloss, *synonyms) in zip(fitted, names, strict=True):
        if gloss in taken:
            variants = (f"{gloss}_{number}" for number in itertools.count(2))
            gloss = next(
                variant for variant in variants if variant not in taken and variant not in own
            )
        taken.add(gloss)
        aliases = [*synonyms, *map(gloss_of, about.aliases.get(clip.label, ()))]
        keywords = [
            word.strip() for word in about.keywords.get(clip.label, "").split(",") if word.strip()
        ]
        sensitive = clip.label in about.sensitive
        entries.append(
            Entry(gloss, motion, list(dict.fromkeys(aliases)), keywords, sensitive, source)
        )
    return entries


def _names(label: str) -> list[str]:
    """`mine, my` has two names, and French `ami·e` stands for `ami` and `amie` too."""
    names = synonyms_in(label)
    for name in [name for name in names if "·" in name]:
        names += [re.sub(r"·e\b", "", name).replace("·", ""), name.replace("·", "")]
    return list(dict.fromkeys(map(gloss_of, names)))
