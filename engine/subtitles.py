"""Reads SRT and WebVTT, and writes WebVTT."""

import html
import io
import re
from collections.abc import Iterable
from pathlib import Path

import pysubs2

from engine.errors import GlosscastError
from engine.text import read_text

TIMING = re.compile(r"\s*[\d:]+[.,]\d+\s*-->\s*[\d:]+[.,]\d+")

Subtitle = tuple[float, float, str]  # start and end in milliseconds, and the text


def read_subtitles(path: Path) -> list[Subtitle]:
    text = io.StringIO(read_text(path), newline=None).read()
    for line in text.splitlines():
        if re.match(r"\s*\d+:\d\d\S*\s*[-=>\u2013\u2014]+\s*\d", line) and not TIMING.match(line):
            raise GlosscastError(f"its line {line.strip()!r} is not a cue's times")
    try:
        # The library would take a cue's last line for the next one's number, if it is a number.
        padded = re.sub(r"\n\s*\n", "\n\n-\n", text + "\n\n")
        events = pysubs2.SSAFile.from_string(padded, path.suffix.lower()[1:])
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise GlosscastError(f"it cannot be read as subtitles: {error}") from error
    # A blank line ends a cue; what follows it is the next one's name, or a note.
    return [
        (e.start, e.end, html.unescape(e.plaintext.strip().partition("\n\n")[0])) for e in events
    ]


def timestamp(milliseconds: float) -> str:
    return "{:02}:{:02}:{:02}.{:03}".format(*pysubs2.time.ms_to_times(round(milliseconds)))


def as_webvtt(subtitles: Iterable[Subtitle]) -> str:
    """pysubs2 would take braces and backslashes in a gloss for styling."""
    cues = (
        f"\n{timestamp(start)} --> {timestamp(end)}\n{html.escape(' '.join(text.split()), False)}\n"
        for start, end, text in subtitles
    )
    return "WEBVTT\n" + "".join(cues)
