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
_REPEATED = re.compile(r"(.+?)(\++|[-_]PLUSPLUS)", re.IGNORECASE)
_HANDS = re.compile(r"\(([12])h\)(.+)", re.IGNORECASE)
_UNSUPPORTED = {
    "a classifier": r"(^|[:)\s])([A-Z]{0,2}CL[:\"]|CL-|DS:)",
    "a described gesture": r"\".*\"|^(part|g):|^\$",
    "a kind of pointing that is not generated": r"^(IX|POSS|SELF)([-_:]|$)",
    "a name sign": r"^ns-",
    "a change of handshape or hands": r"^\(.*\).|^alt\.",
    "a sign moved to a place": r":|^loc-",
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
        """Whether several words are one gloss."""
        return not re.search('[":]', text) and bool(self.lexicon.matches(text.rstrip("+")))

    def read(self, text: str) -> Reading | None:
        """None for a plain word that the lexicon lacks."""
        text = tidy(text).strip().lstrip("¿¡*").rstrip(" .,;!?*")
        if not re.search('[":]', text):
            if entry := self.lexicon.find(text):
                return Reading(entry.gloss, "sign", [entry.motion])
            text = self.lexicon.pointing.get(key_of(text), text)
        if match := POINTING.fullmatch(text):
            person, place = (match[1] or "3P").upper(), match[2] and match[2].lower()
            gloss = f"IX-{person.lower()}" + (f":{place}" if place else "")
            return Reading(gloss, "sign", [point(person, place, self.places, self.left_handed)])
        if (match := _REPEATED.fullmatch(text)) and (base := self.read(match[1])):
            repeats = match[2].count("+") or 2
            if repeats > MOST_REPEATS:
                raise LimitError(
                    f"{base.gloss} can be repeated {MOST_REPEATS} times, not {repeats}"
                )
            return Reading(base.gloss + "+" * repeats, base.how, base.motions * (1 + repeats))
        if (match := _HANDS.fullmatch(text)) and (base := self.read(match[2])):
            if _hands_used(base.motions[0]) == int(match[1]):
                return base
        elif match:
            return None
        spelled = _SPELLED.fullmatch(text)
        for kind, pattern in _UNSUPPORTED.items():
            if re.search(pattern, text, re.IGNORECASE) and not (spelled and '"' not in text):
                raise UnsupportedNotationError(f"{text} is {kind}, which cannot be performed")
        if "+" in text.strip("+"):
            return self._compound(text)
        if spelled:
            return self.spell(spelled[1] or spelled[2])
        return self._either(text) if "/" in text else None

    def spell_word(self, gloss: str) -> Reading:
        """Spells the word that a gloss stands for, without its repeats, number or other names."""
        word = re.sub(r"^\([12]h\)|(_\d+)?(\++|-PLUSPLUS)?(/.*)?$", "", tidy(gloss).strip())
        return self.spell(word.replace("+", ""))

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
        parts = [self.read(part) for part in text.split("+") if part]
        known = [part for part in parts if part]
        if len(known) < len(parts):
            return None
        glosses = (("fs-" if part.how == "spell" else "") + part.gloss for part in known)
        return Reading(
            "+".join(glosses), "sign", [motion for part in known for motion in part.motions]
        )

    def _either(self, text: str) -> Reading | None:
        """`FIND/FIND-OUT` gives one sign several names."""
        known = {reading.gloss: reading for reading in map(self.read, text.split("/")) if reading}
        if len(known) > 1:
            raise AmbiguousGlossError(f"{text} names several signs", list(known))
        return next(iter(known.values()), None)


def _hands_used(motion: np.ndarray) -> int:
    moved = layout.arms(motion - layout.REST)[..., layout.PLACE]
    return int((np.abs(moved).max(axis=(0, 2)) > 0.05).sum())
