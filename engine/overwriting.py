"""Rendering again replaces its own files, and must not replace the user's film or subtitles."""

from contextlib import suppress
from pathlib import Path

import av

from engine.errors import GlosscastError
from engine.subtitles import WEBVTT_HEADER


def require_replaceable(output: Path, captions: bool, source: Path | None = None) -> None:
    beside = output.with_suffix(".vtt") if captions else output
    if source and source.resolve() in (output.resolve(), beside.resolve()):
        raise _refusal(source, "the input")
    if output.is_file() and _has_sound(output):
        raise _refusal(output, "a film with sound")
    if beside != output and beside.is_file() and not _is_own(beside):
        raise _refusal(beside, "subtitles from elsewhere")


def _has_sound(path: Path) -> bool:
    with suppress(av.FFmpegError), av.open(path) as file:
        return bool(file.streams.audio)
    return False


def _is_own(captions: Path) -> bool:
    return captions.read_bytes().startswith(WEBVTT_HEADER.encode())


def _refusal(path: Path, what: str) -> GlosscastError:
    return GlosscastError(f"that would write over {path}, {what}; choose another output")
