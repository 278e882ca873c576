"""Clips listed in a CSV file: Glosscast's own columns, or those of spoken-to-signed."""

import math
import os
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from engine.errors import GlosscastError
from training.clips import CLIP_SUFFIXES, Span, attempt, files_in
from training.lexicon.clip import Clip, Found, loosely, relative

RESERVED = ("start", "end", "at", "as", "aligned")  # columns that would be taken for our own notes
FILE_COLUMNS, GLOSS_COLUMNS = ("file", "path"), ("gloss", "glosses", "words")


def is_index(header: list[str]) -> bool:
    return bool({*header} & {*FILE_COLUMNS} and {*header} & {*GLOSS_COLUMNS})


def indexed_clips(
    index: Path, header: list[str], rows: dict[int, dict[str, str]], language: str
) -> Found:
    if not is_index(header):
        raise GlosscastError(
            f"{index} needs the columns file and gloss, and has {', '.join(header)}"
        )
    languages = defaultdict(set)
    for cells in rows.values():
        languages[cells.get("signed_language", "")].add(cells.get("path"))
    # Languages that share all their files, as with one alphabet, are not a mix.
    mixed = len(set(map(frozenset, languages.values()))) > 1
    if mixed and language not in languages:
        raise GlosscastError(
            f"{index} mixes {', '.join(sorted(languages))}; set `language` to one in the about file"
        )
    folder, found, listed = index.parent, Found(), set()
    on_disk = {path: relative(path, folder) for path in files_in(folder, CLIP_SUFFIXES)}
    by_name = {loosely(name): path for path, name in on_disk.items()}
    in_milliseconds = {"path", "signed_language", "words"} <= {*header}
    clips: dict[tuple[Path, str, Span | None], Clip] = {}
    for number, cells in rows.items():
        file, label = (
            next(filter(None, [cells.pop(name, "") for name in names]), "")
            for names in (FILE_COLUMNS, GLOSS_COLUMNS)
        )
        name = PurePosixPath(file.replace("\\", "/")).as_posix()
        path = (
            folder / name
            if os.path.exists(folder / name)
            else by_name.get(loosely(name), folder / name)
        )
        listed.add(path.resolve())
        if mixed and cells.get("signed_language") != language:
            continue
        span = attempt(partial(_span, 1000 if in_milliseconds else 1), cells)
        if not (file and label) or isinstance(span, str):
            reason = span if isinstance(span, str) else "it needs both a file and a gloss"
            found.left_out[f"{index.name}, row {number}"] = reason
            continue
        source = {k: v for k, v in cells.items() if k not in RESERVED} | {
            "file": relative(path, folder)
        }
        clips.setdefault((path, label, span), Clip(path, label, source, span))
    spans = Counter(path for path, _ in {(path, span) for path, _, span in clips})
    for clip in clips.values():
        # spoken-to-signed's own files hold one sign each, and their ends can be stale.
        alone = clip.span and clip.span[0] == 0 and in_milliseconds and spans[clip.path] == 1
        span = None if alone else clip.span
        found.clips.append(
            replace(clip, span=span, source=clip.source | ({"at": span[0]} if span else {}))
        )
    unlisted = [name for path, name in on_disk.items() if path.resolve() not in listed]
    found.left_out |= dict.fromkeys(unlisted, f"{index.name} does not list it")
    return found


def _span(per_second: int, cells: dict[str, str]) -> Span | None:
    """An end of 0, or none, is the file's."""
    texts = [cells.get(name, "0") for name in ("start", "end")]
    try:
        start, end = (seconds_in(text) / per_second for text in texts)
    except ValueError:
        raise GlosscastError(f"{' to '.join(texts)} are not times like 1.5 or 0:01.5") from None
    if end and "start" not in cells:
        raise GlosscastError("it has an end and no start")
    if not 0 <= start < (end or math.inf):
        raise GlosscastError("its end must come after its start")
    return (start, end or math.inf) if start or end else None


def seconds_in(text: str) -> float:
    parts = reversed(text.replace(",", ".").split(":"))
    return sum(float(part) * 60**place for place, part in enumerate(parts))
