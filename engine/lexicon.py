"""A lexicon: signs by name, with their fitted motion."""

import difflib
import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from engine.bundle import Bundle
from engine.errors import GlosscastError, UnknownGlossError
from engine.notation.names import (
    gloss_of,
    key_of,
    lacks_only_accents,
    synonyms_in,
    unaccented,
    without_sense,
)
from engine.pose import POSE_SIZE

SUGGESTIONS = 5


@dataclass(frozen=True, eq=False)
class Entry:
    gloss: str
    motion: np.ndarray  # (frames, POSE_SIZE) the stroke
    aliases: list[str] = field(default_factory=list)
    keywords: list[str] = field(
        default_factory=list
    )  # they find it in a search, and never select it
    sensitive: bool = False
    source: dict[str, Any] = field(default_factory=dict)

    def describe(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("gloss", "aliases", "keywords", "sensitive")}


class AmbiguousGlossError(UnknownGlossError):
    code = "ambiguous_gloss"


def signs_of(entries: Iterable[Entry], letters: Iterable[Entry]) -> dict[str, np.ndarray]:
    """Every stored motion. A letter is named like #A."""
    return {e.gloss: e.motion for e in entries} | {f"#{e.gloss}": e.motion for e in letters}


def store_entries(bundle: Bundle, group: str, entries: list[Entry]) -> None:
    """`group` is `entries` or `alphabet`."""
    bundle.manifest[group] = [
        {key: value for key, value in entry.describe().items() if value}
        | {"frames": len(entry.motion), "source": entry.source}
        for entry in entries
    ]
    if entries:
        motion = np.concatenate([entry.motion for entry in entries], dtype=np.float16)
        bundle.save_arrays(group, {"motion": motion})


def _load_entries(bundle: Bundle, group: str) -> list[Entry]:
    records = [dict(record) for record in bundle.manifest[group]]
    if not records:
        return []
    motion = bundle.arrays(group)["motion"].astype(np.float32)
    starts = np.cumsum([0] + [record.pop("frames") for record in records])
    if motion.shape != (starts[-1], POSE_SIZE):
        # Every later sign would get another's motion.
        raise GlosscastError(
            f"the {group} in {bundle.folder}'s manifest do not match its motion; rebuild it"
        )
    spans = pairwise(starts)
    return [
        Entry(motion=motion[a:b], **record) for record, (a, b) in zip(records, spans, strict=True)
    ]


class Lexicon:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.name = bundle, bundle.name
        try:
            self.entries = _load_entries(bundle, "entries")
            self.alphabet = {letter.gloss: letter for letter in _load_entries(bundle, "alphabet")}
            self.pointing = {
                key_of(word): sign for word, sign in bundle.manifest["pointing"].items()
            }
            self._other_words = set(map(key_of, bundle.manifest["other_words"]))
        except (KeyError, TypeError) as error:
            raise GlosscastError(f"{bundle.folder}'s manifest is damaged: {error!r}") from error
        # In order of precedence: a gloss, a synonym, and either without its sense.
        self._names: list[dict[str, list[tuple[str, Entry]]]] = [
            defaultdict(list) for _ in range(3)
        ]
        self._searchable: dict[str, list[str]] = defaultdict(list)
        for entry in self.entries:
            keys = [key_of(name) for name in (entry.gloss, *entry.aliases)]
            for order, key in enumerate(keys):
                self._names[min(order, 1)][unaccented(key)].append((key, entry))
                stem = without_sense(key)
                self._names[2][unaccented(stem)].append((stem, entry))
            if not entry.sensitive:
                for key in {*keys, *map(without_sense, keys), *map(key_of, entry.keywords)}:
                    self._searchable[unaccented(key)].append(entry.gloss)
        for word in self.pointing:
            self._searchable[unaccented(word)].append(gloss_of(word))
        self.longest_name = max(key.count(" ") + 1 for names in self._names for key in names)

    @cached_property
    def signs(self) -> dict[str, np.ndarray]:
        return signs_of(self.entries, self.alphabet.values())

    @cached_property
    def _sign_by_motion(self) -> dict[int, str]:
        return {id(motion): sign for sign, motion in self.signs.items()}

    def sign_of(self, motion: np.ndarray) -> str | None:
        return self._sign_by_motion.get(id(motion))

    @cached_property
    def fingerprint(self) -> str:
        """The same for any copy, under any name and with any forecaster."""
        parts = (sign.encode() + motion.tobytes() for sign, motion in sorted(self.signs.items()))
        return hashlib.sha256(b"".join(parts)).hexdigest()[:24]

    def suits(self, signer: Bundle) -> bool:
        """A signer that is conditioned on glosses performs only the lexicon that it learned."""
        learned = signer.manifest.get("lexicon")
        return not learned or learned["fingerprint"] == self.fingerprint

    def require_suits(self, signer: Bundle) -> None:
        if not self.suits(signer):
            raise GlosscastError(
                f"{signer.name} was trained with the lexicon {signer.manifest['lexicon']['name']} "
                f"as that was then, and cannot perform {self.name} as it is now"
            )

    def describe(self) -> dict[str, Any]:
        counts = {"signs": len(self.entries), "alphabet": "".join(self.alphabet)}
        return {"name": self.name} | self.bundle.about | counts

    def matches(self, name: str) -> list[Entry]:
        """What the name could mean. More than one is ambiguous."""
        names = synonyms_in(name)
        if len(names) > 1:
            first, *others = map(self.matches, names)
            return [entry for entry in first if all(entry in other for other in others)]
        key = key_of(name)
        if key.endswith(" 1") and not (
            unaccented(key) in self._names[0] or key in self._other_words
        ):
            key = key.removesuffix(" 1")
        candidates = [level.get(unaccented(key), []) for level in self._names]
        # OU is a word of its own, and must not be taken for OÙ.
        for fits in [str.__eq__] + [lacks_only_accents] * (key not in self._other_words):
            for named in candidates:
                if found := [entry for own, entry in named if fits(key, own)]:
                    return list(dict.fromkeys(found))
        return []

    def find(self, name: str) -> Entry | None:
        found = self.matches(name)
        if len(found) > 1:
            senses = [entry.gloss for entry in found if not entry.sensitive]
            raise AmbiguousGlossError(f"{name} has several senses in {self.name}", senses)
        return found[0] if found else None

    def suggest(self, name: str) -> list[str]:
        key = unaccented(key_of(name))
        close = difflib.get_close_matches(key, self._searchable, SUGGESTIONS, 0.6)
        sharing = [other for other in self._searchable if key in other.split(" ")]
        glosses = (
            gloss for other in close[:2] + sharing + close[2:] for gloss in self._searchable[other]
        )
        return list(dict.fromkeys(glosses))[:SUGGESTIONS]
