"""Splits a line of glosses into requests for single ones."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from engine.errors import GlosscastError
from engine.notation.names import tidy

SHORT_PAUSE, LONG_PAUSE = 0.3, 0.6  # seconds

_TOKEN = re.compile(
    r"""
    \[ \s* (?P<open> [^\s\[\]:]+ ) \s* :
    | (?P<close> \] )
    | (?P<pause> [,;:.!?。、] )
    | (?P<word> (?:
        [^\s\[\]",;:.!?。、(]
        | (?: [ ] (?= \( (?![12]h\)) [^()]* \) (?!\w) ) )? \( [^()]* \) | \(    # a sense
        | (?<=[\w+)"]) : (?=\S) | (?<=CL) : [ ]+ | (?<=alt) \.    # notation, not punctuation
        | (?<=\d) [.,] (?=\d)
        | (?<=[\w-]) " [^"]* "               # a classifier's or a gesture's description
    )+ )
    | (?P<quoted> " [^"]* " )
    | (?P<bracket> \[ )
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class GlossRequest:
    gloss: str
    markers: Sequence[str] = ()
    speed: float | None = None
    duration: float | None = None  # seconds
    progress: Sequence[float] | None = None  # at even steps of time, from 0 to 1
    pause: float = 0  # seconds held afterwards


def parse(line: str, is_name: Callable[[str], bool], longest_name: int) -> list[GlossRequest]:
    """Of words that can be read in several ways, the longest name wins."""
    requests: list[GlossRequest] = []
    markers: list[str] = []
    words: list[str] = []

    def flush() -> None:
        while words:
            counts = range(min(longest_name, len(words)), 1, -1)
            count = next((n for n in counts if is_name(" ".join(words[:n]))), 1)
            requests.append(GlossRequest(" ".join(words[:count]), tuple(markers)))
            del words[:count]

    for kind, text in _tokens(re.sub(r"(?<=\w) \+ (?=\w)", "+", " ".join(tidy(line).split()))):
        if kind == "word":
            words.append(text)
            continue
        flush()
        if kind == "open":
            markers.append(text.lower())
        elif kind == "close" and markers:
            markers.pop()
        elif kind != "pause":
            raise GlosscastError(f"a stray {text} bracket; a marker is written like [q: GLOSS ...]")
        elif requests:
            pause = SHORT_PAUSE if text in ",;:、" else LONG_PAUSE
            requests[-1] = replace(requests[-1], pause=max(pause, requests[-1].pause))
    if markers:
        raise GlosscastError(f"[{markers[-1]}: is never closed with ]")
    flush()
    return requests


def _tokens(line: str) -> list[tuple[str, str]]:
    tokens = []
    for match in _TOKEN.finditer(line):
        kind = str(match.lastgroup)
        text = match[kind]
        if kind == "quoted" and re.search(r"(?<![\w-])[a-z]", text) and _is_capitals(line):
            # Among capitals, lower case in quotes describes a gesture.
            tokens.append(("word", text))
        elif kind == "quoted":
            tokens += _tokens(text[1:-1])
        elif kind != "word" or text.strip("-_'*¿¡"):
            tokens.append((kind, text))
    return tokens


def _is_capitals(line: str) -> bool:
    """Whether the line, outside quotes, has a gloss written in capitals."""
    outside = re.sub('"[^"]*"', "", line)
    return bool(re.search("[A-Z]{2}", outside))
