"""Signs in a long recording, timed by an ELAN file or by subtitles."""

import io
import re
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

import pympi

from engine.errors import GlosscastError
from engine.notation.names import key_of
from engine.subtitles import Subtitle, read_subtitles
from training.clips import CLIP_SUFFIXES
from training.lexicon.clip import Clip, loosely, relative

SUFFIXES = (".eaf", ".srt", ".vtt")


def annotated_clips(
    path: Path, folder: Path, tiers: Sequence[str], video: Path | None
) -> list[Clip]:
    """Each annotation is a take of its label. Names are relative to the folder."""
    is_elan = path.suffix.lower() == ".eaf"
    cues, linked, signer = _read_elan(path, tiers) if is_elan else (read_subtitles(path), {}, "")
    video = video or _recording_of(path, linked)
    origin, clips = linked.get(loosely(video.name), 0), {}
    for start, end, text in sorted(cues):
        # A comma in a caption is punctuation, and does not list synonyms.
        span, label = (
            ((start + origin) / 1000, (end + origin) / 1000),
            " ".join(re.sub(r",(?!\d)", " ", text).split()),
        )
        source = {"file": relative(video, folder), "at": span[0]} | (
            {"signer": signer} if signer else {}
        )
        clips[span[0], label] = Clip(video, label, source, span, key_of(label))
    if not clips:
        raise GlosscastError("it has no annotations")
    return list(clips.values())


def _read_elan(path: Path, tiers: Sequence[str]) -> tuple[list[Subtitle], dict[str, int], str]:
    """Also each linked file's name with its time origin, and the participant."""
    try:
        with redirect_stdout(io.StringIO()):
            document = pympi.Elan.Eaf(str(path))
        filled = {
            n: c
            for n in document.get_tier_names()
            if (c := document.get_annotation_data_for_tier(n))
        }
    except Exception as error:  # the library raises bare exceptions
        raise GlosscastError(f"it cannot be read as an ELAN file: {error}") from error
    tiers = tiers or [name for name in filled if "gloss" in name.lower() or len(filled) == 1]
    if not tiers or set(tiers) - set(filled):
        raise GlosscastError(f"name its gloss tier with --tier; it has {', '.join(filled)}")
    people = {document.get_parameters_for_tier(name).get("PARTICIPANT") for name in tiers} - {
        None,
        "",
    }
    if len(people) > 1:
        raise GlosscastError(f"{', '.join(tiers)} are of several people; choose with --tier")
    cues = [(start, end, text or "") for name in tiers for start, end, text, *_ in filled[name]]
    if unaligned := [text for start, end, text in cues if start is None or end is None]:
        raise GlosscastError(f"{unaligned[0]} has no time of its own; align it in ELAN")
    linked = {
        loosely(PureWindowsPath(unquote(media[key])).name): int(media.get("TIME_ORIGIN") or 0)
        for media in document.media_descriptors
        for key in ("MEDIA_URL", "RELATIVE_MEDIA_URL")
        if media.get(key)
    }
    return cues, linked, min(people, default="")


def _recording_of(path: Path, linked: dict[str, int]) -> Path:
    """A link is looked for beside the file, and never followed."""
    beside = [p for p in sorted(path.parent.iterdir()) if p.suffix.lower() in CLIP_SUFFIXES]
    found = [p for p in beside if loosely(p.name) in linked]
    found = found or [p for p in beside if belongs_to(path, p)]
    if len(found) != 1:
        choice = ", ".join(p.name for p in found) or "none is beside it"
        raise GlosscastError(f"name its video with --video ({choice})")
    return found[0]


def belongs_to(annotations: Path, video: Path) -> bool:
    """`talk.srt` and `talk.en.srt` belong to `talk.mp4`."""
    return loosely(video.stem) in map(loosely, (annotations.stem, Path(annotations.stem).stem))
