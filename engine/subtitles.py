"""Reads SRT and WebVTT, and writes WebVTT."""

import html
import io
import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import pysubs2

from engine.errors import GlosscastError
from engine.text import read_text

TIME = r"(\d+:)?\d\d?:\d\d?[.,]\d+"
TIMING = re.compile(rf"\s*{TIME}\s*-->\s*{TIME}")
SETTINGS = re.compile(r"(\s+([XY][12]|align|line|position|region|size|vertical)\s*:\s*\S+)*\s*")
NOTE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
STYLING = re.compile(
    r"</?\s*((?i:[bisu]|em|strong|ruby|rt)(\.\S+?)?\s*|(c|v|lang|(?i:font|span))\b[^>]*)>"
)
WEBVTT_HEADER = "WEBVTT - Glosscast"

Subtitle = tuple[float, float, str]  # start and end in milliseconds, and the text


def read_subtitles(path: Path) -> list[Subtitle]:
    text = io.StringIO(read_text(path), newline=None).read()
    for line in text.splitlines():
        if re.match(r"\s*-?\d+:\d\d\S*\s*[-=>\u2013\u2014]+\s*\d", line) and not TIMING.match(line):
            raise GlosscastError(f"its line {line.strip()!r} is not a cue's times")
        if (timing := TIMING.match(line)) and not SETTINGS.fullmatch(line, timing.end()):
            raise GlosscastError(f"its line {line.strip()!r} has text after a cue's times")
    blocks, kind = re.split(r"\n\s*\n", text.strip()), path.suffix.lower()[1:]
    has_notes, cues = kind == "vtt" or blocks[0].startswith("WEBVTT"), []
    # The library passes over what it does not understand, so it is given one cue at a time.
    for block, following in pairwise([*map(str.strip, blocks), ""]):
        is_note = has_notes and "-->" not in block and NOTE.match(block)
        is_number = block.isdigit() and TIMING.match(following)
        if block and not (is_note or is_number):
            cues += _cues_in(block, kind)
    return cues


def _cues_in(block: str, kind: str) -> list[Subtitle]:
    if re.search(r"\{(?!\\)", block):
        raise GlosscastError(f"subtitles hide what is in braces, as in {block[-60:]!r}")
    spaced = re.sub(r"(?i)<br\s*/?>", " ", re.sub(r"<[\d:.]+>", "", block))
    if tag := re.search(r"<[\s/]*[a-zA-Z][^>]*>", STYLING.sub("", spaced)):
        raise GlosscastError(f"subtitles hide what is in angle brackets, as in {tag[0]!r}")
    try:
        # A last line that is a number would be taken for the next cue's.
        events = pysubs2.SSAFile.from_string(f"{spaced}\n-\n", kind)
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise GlosscastError(f"it cannot be read as subtitles: {error}") from error
    if len(events) != max(block.count("-->"), 1):
        raise GlosscastError(f"{block[:60]!r} does not have a cue's times, written as for .{kind}")
    events[-1].text = events[-1].text.removesuffix("-")
    return [(e.start, e.end, html.unescape(e.plaintext.strip())) for e in events]


def timestamp(milliseconds: float) -> str:
    return "{:02}:{:02}:{:02}.{:03}".format(*pysubs2.time.ms_to_times(round(milliseconds)))


def as_webvtt(subtitles: Iterable[Subtitle]) -> str:
    """pysubs2 would take braces and backslashes in a gloss for styling."""
    cues = (
        f"\n{timestamp(start)} --> {timestamp(end)}\n{html.escape(' '.join(text.split()), False)}\n"
        for start, end, text in subtitles
    )
    return f"{WEBVTT_HEADER}\n" + "".join(cues)
