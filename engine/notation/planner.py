"""Makes a plan from a request, or refuses the request whole."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any

import numpy as np

from engine.errors import GlosscastError, LimitError, UnknownGlossError
from engine.expression import MARKERS
from engine.lexicon import AmbiguousGlossError, Lexicon
from engine.notation.pointing import Places
from engine.notation.reading import Reader, Reading, UnsupportedNotationError
from engine.notation.text import GlossRequest, parse
from engine.plan import FASTEST, SLOWEST, Plan, PlanItem, Stroke
from engine.pose import mirror
from engine.rates import FPS

LETTER_HASTE = 1.5  # of the change from one letter to the next
SHORTEST_SECONDS, LONGEST_SECONDS = 0.1, 30.0
MOST_CHARACTERS, MOST_GLOSS_CHARACTERS, MOST_GLOSSES = 10_000, 100, 1000

Glosses = str | Sequence[str | GlossRequest | Mapping[str, Any]]


class OnUnknown(StrEnum):
    ERROR = "error"
    SPELL = "spell"
    SKIP = "skip"


class Planner:
    """One for each channel, since it remembers where things have been pointed at."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self._places = Places()

    def plan(
        self,
        glosses: Glosses,
        speed: float = 1,
        on_unknown: str = "error",
        left_handed: bool = False,
        progress: Sequence[float] | None = None,
    ) -> Plan:
        """`progress` is the curve for glosses that have none of their own."""
        if on_unknown not in list(OnUnknown):
            raise GlosscastError(f"on_unknown is one of {', '.join(OnUnknown)}, not {on_unknown}")
        check_speed(speed)
        reader = Reader(self.lexicon, self._places.for_request(), left_handed)
        items = []
        for request in self._requests(glosses, reader):
            if request.progress is None:
                request = replace(request, progress=progress)
            if unknown := set(request.markers) - set(MARKERS):
                raise GlosscastError(f"there is no marker {min(unknown)}; use {', '.join(MARKERS)}")
            _check_range("pause", request.pause, 0, LONGEST_SECONDS)
            pause = round(request.pause * FPS / speed)
            if reading := self._read(request.gloss, reader, on_unknown):
                motions = [mirror(m) for m in reading.motions] if left_handed else reading.motions
                strokes = _paced(
                    motions,
                    reading.how == "spell",
                    request,
                    speed if request.speed is None else request.speed,
                )
                strokes = tuple(replace(s, sign=self.lexicon.sign_of(s.motion)) for s in strokes)
                items.append(
                    PlanItem(reading.gloss, reading.how, strokes, frozenset(request.markers), pause)
                )
            else:
                items.append(PlanItem(request.gloss, "skip", pause=pause))
        self._places = reader.places
        return Plan(tuple(items))

    def _requests(self, glosses: Glosses, reader: Reader) -> list[GlossRequest]:
        if isinstance(glosses, str):
            _check_size("characters in a request", len(glosses), MOST_CHARACTERS)
            requests = parse(glosses, reader.is_name, self.lexicon.longest_name)
        else:
            requests = [_as_request(item) for item in glosses]
        if not requests:
            raise GlosscastError("there are no glosses to sign")
        lengths = [len(request.gloss) for request in requests]
        _check_size("glosses in a request", len(requests), MOST_GLOSSES)
        _check_size("characters in a gloss", max(lengths), MOST_GLOSS_CHARACTERS)
        _check_size("characters in a request", sum(lengths), MOST_CHARACTERS)
        return requests

    def _read(self, gloss: str, reader: Reader, on_unknown: str) -> Reading | None:
        """None is a gloss to skip."""
        try:
            reading = reader.read(gloss)
        except (UnknownGlossError, UnsupportedNotationError) as error:
            if on_unknown != OnUnknown.SKIP or isinstance(error, AmbiguousGlossError):
                raise
            return None
        if reading or on_unknown == OnUnknown.SKIP:
            return reading
        if on_unknown == OnUnknown.SPELL:
            return reader.spell_word(gloss)
        raise UnknownGlossError(
            f"{self.lexicon.name} has no sign {gloss}", self.lexicon.suggest(gloss)
        )


def _as_request(item: str | GlossRequest | Mapping[str, Any]) -> GlossRequest:
    if isinstance(item, GlossRequest):
        return item
    try:
        return GlossRequest(item) if isinstance(item, str) else GlossRequest(**item)
    except TypeError as error:
        raise GlosscastError(f"{item!r} is neither a gloss nor an object with one") from error


def _check_size(what: str, count: int, most: int) -> None:
    if count > most:
        raise LimitError(f"there can be {most} {what}, not {count}")


def _check_range(what: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise GlosscastError(f"{what} must be from {low:g} to {high:g}, not {value:g}")


def check_speed(speed: float) -> None:
    _check_range("speed", speed, SLOWEST, FASTEST)


def _paced(
    motions: list[np.ndarray], spelled: bool, request: GlossRequest, speed: float
) -> tuple[Stroke, ...]:
    check_speed(speed)
    frames = np.array([len(motion) - 1 for motion in motions]) / speed
    if request.duration is not None:
        _check_range("duration", request.duration, SHORTEST_SECONDS, LONGEST_SECONDS)
        frames *= request.duration * FPS / frames.sum()
    curve = np.array((0, 1) if request.progress is None else request.progress, float)
    if len(curve) < 2 or curve[0] != 0 or curve[-1] != 1 or not (np.diff(curve) >= 0).all():
        raise GlosscastError(f"the progress of {request.gloss} must rise from 0 to 1")
    knots = np.linspace(0, 1, len(curve))
    hastes = [1] + [LETTER_HASTE if spelled else 1] * (len(motions) - 1)
    return tuple(
        Stroke(
            motion,
            np.interp(np.linspace(0, 1, max(round(count), 1) + 1), knots, curve),
            speed * haste,
        )
        for motion, count, haste in zip(motions, frames, hastes, strict=True)
    )
