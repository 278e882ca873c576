"""Decides what one gloss means in a lexicon."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine import pose as layout
from engine.errors import GlosscastError, LimitError, UnknownGlossError
from engine.lexicon import AmbiguousGlossError, Lexicon
from engine.notation.names import key_of, tidy, unaccented
from engine.notation.pointing import POINTING, Places, point

MOST_REPEATS = 8
DOUBLE_LETTER_SLIDE = 0.16  # shoulder widths

_SPELLED = re.compile(r"(?:ns-)?(?:fs[-_:]|#)(.+)|((?:[^\W\d_]-)+[^\W\d_])", re.IGNORECASE)
_AFFIXES = re.compile(r"(?:\(([12])h\))?(.*?)((?:\+|[-_]PLUSPLUS)*)", re.IGNORECASE | re.DOTALL)
_UNSUPPORTED = {
    "a classifier": r"(^|[:)\s])([A-Z]{0,2}CL[:\"]|CL[-_]|DS:)",
    "a described gesture": r"\".*\"|^(part|g):|^\$",
    "a kind of pointing that is not generated": r"^(IX|POSS|SELF)([-_:]|$)",
    "a name sign": r"^ns-",
    "a change of handshape or hands": r"^\(.*\).|^alt\.",
    "a sign moved to a place": r":|^loc-|-arc$",
    "a blend of two signs": r"\^",
    "a sign with an affix": r"\+(NEG|AGENT)$",
    "an annotation": r"^__.*__$",
}


class UnsupportedNotationError(GlosscastError):
    code = "unsupported_notation"


@dataclass(frozen=True)
class Reading:
    gloss: str
    how: Literal["sign", "spell"]
    motions: list[np.ndarray]


@dataclass
class Reader:
    lexicon: Lexicon
    places: Places
    left_handed: bool

    def is_name(self, text: str) -> bool:
        """Whether several words are one gloss. A number on its own is never a variant's."""
        name = _affixed(text)[1].rpartition("/")[2]
        return (
            " " in name and not re.search(r'[":]| \d+$', name) and bool(self.lexicon.matches(name))
        )

    def read(self, text: str) -> Reading | None:
        """None for a plain word that the lexicon lacks."""
        text = tidy(text).strip().lstrip("¿¡*").rstrip(" .,;!?*")
        if reading := self._named(text):
            return reading
        hands, name, pluses = _affixed(text)
        reading = self._named(name) or self._written(name, text)
        if not reading:
            return None
        if hands and _hands_used(reading.motions[0]) != int(hands):
            raise UnsupportedNotationError(
                f"{text} needs a form of {reading.gloss} that the lexicon lacks"
            )
        repeats = pluses.count("+") + pluses.upper().count("PLUS")
        if repeats > MOST_REPEATS:
            raise LimitError(f"{reading.gloss} can be repeated {MOST_REPEATS} times, not {repeats}")
        return Reading(reading.gloss + "+" * repeats, reading.how, reading.motions * (1 + repeats))

    def _named(self, text: str) -> Reading | None:
        """An entry, or pointing."""
        if not re.search('[":]', text):
            if entry := self.lexicon.find(text):
                return Reading(entry.gloss, "sign", [entry.motion])
            text = self.lexicon.pointing.get(key_of(text), text)
        if not (match := POINTING.fullmatch(text)):
            return None
        person, place = (match[1] or "3P").upper(), match[2] and match[2].lower()
        if place and person in ("1P", "2P"):
            return None
        gloss = f"IX-{person.lower()}" + (f":{place}" if place else "")
        return Reading(gloss, "sign", [point(person, place, self.places, self.left_handed)])

    def _written(self, name: str, whole: str) -> Reading | None:
        """Spelling, compounds and alternatives, unless it is notation that cannot be performed."""
        spelled = _SPELLED.fullmatch(name)
        word = spelled[1] or spelled[2] if spelled else name
        for kind, pattern in _UNSUPPORTED.items():
            if re.search(pattern, word, re.IGNORECASE) and not (spelled and word.isalpha()):
                raise UnsupportedNotationError(f"{whole} is {kind}, which cannot be performed")
        if "+" in name:
            return self._compound(name)
        if spelled:
            return self.spell(re.sub(r"_\d+$", "", word))
        return self._either(name) if "/" in name else None

    def spell_word(self, gloss: str) -> Reading:
        """Spells the word that a gloss stands for, without its repeats, number or other names."""
        name = _affixed(tidy(gloss).strip())[1]
        return self.spell(re.sub(r"(_\d+)?(/.*)?$|\+| ?\(.*\)", "", name))

    def spell(self, word: str) -> Reading:
        alphabet = self.lexicon.alphabet
        if not alphabet:
            raise UnknownGlossError(
                f"{word} cannot be spelled: {self.lexicon.name} has no alphabet",
                self.lexicon.suggest(word),
            )
        typed = re.sub("[ ']", "", key_of(word)).upper()
        letters = [letter if letter in alphabet else unaccented(letter) for letter in typed]
        if missing := [letter for letter in letters or word or " " if letter not in alphabet]:
            raise UnknownGlossError(
                f"{word} cannot be spelled: {self.lexicon.name}'s alphabet has no '{missing[0]}'",
                self.lexicon.suggest(word),
            )
        motions, run = [], 0
        for index, letter in enumerate(letters):
            # A doubled letter slides outward, or it would look like one held letter.
            run = run + 1 if index and letter == letters[index - 1] else 0
            motions.append(alphabet[letter].motion.copy())
            motions[-1][:, layout.PLACE.start] -= DOUBLE_LETTER_SLIDE * (run % 2)
        return Reading("".join(letters), "spell", motions)

    def _compound(self, text: str) -> Reading | None:
        if "++" in text:
            raise UnsupportedNotationError(
                f"{text} repeats part of a compound; write the parts apart"
            )
        parts = [self._named(part) or self._written(part, text) for part in text.split("+")]
        known = [part for part in parts if part]
        if len(known) < len(parts):
            return None
        glosses = (("fs-" if part.how == "spell" else "") + part.gloss for part in known)
        return Reading(
            "+".join(glosses), "sign", [motion for part in known for motion in part.motions]
        )

    def _either(self, text: str) -> Reading | None:
        """`FIND/FIND-OUT` gives one sign several names. Only the first is sure to mean it."""
        readings = [self._named(name) for name in text.split("/")]
        known = list(dict.fromkeys(reading.gloss for reading in readings if reading))
        if readings[0] and len(known) > 1:
            raise AmbiguousGlossError(f"{text} names several signs", known)
        return readings[0]


def _affixed(text: str) -> tuple[str, ...]:
    """The number of hands, the name, and the marks of repetition."""
    match = _AFFIXES.fullmatch(text)
    assert match
    return match.groups("")


def _hands_used(motion: np.ndarray) -> int:
    moved = layout.arms(motion - layout.REST)[..., layout.PLACE]
    return int((np.abs(moved).max(axis=(0, 2)) > 0.05).sum())
