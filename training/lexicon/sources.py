"""Finds the labelled clips in whatever a lexicon is asked to be made from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engine.errors import GlosscastError
from engine.notation.names import key_of
from engine.text import read_table
from training.clips import CLIP_SUFFIXES, attempt, files_in
from training.lexicon import annotations
from training.lexicon.clip import Clip, Found, relative, with_distinct_names
from training.lexicon.index import indexed_clips, is_index
from training.lexicon.sentences import sentence_clips

TABLE_SUFFIXES = (".csv", ".tsv")
# Files that nobody would take for a clip.
NOTES = ("license", "licence", "readme", "notice", "copying")
COMPANIONS = (".db", ".ini", ".txt", ".md", ".toml", ".json", ".pfsx", ".aae", ".xmp", ".thm")
MOST_TAKES_IN_A_FOLDER = 20


@dataclass(frozen=True)
class Selection:
    tiers: Sequence[str] = ()  # of an ELAN file
    video: Path | None = None  # that annotations belong to
    language: str = ""  # of an index that has several


def find_clips(
    source: Path, selection: Selection | None = None, workers: int | None = None
) -> Found:
    selection = selection or Selection()
    if not source.exists():
        raise GlosscastError(f"there is no {source}")
    found = _find(source, selection, workers)
    if not found.clips:
        reasons = "".join(f" {name}: {why}." for name, why in list(found.left_out.items())[:3])
        raise GlosscastError(f"{source} has no clips.{reasons}")
    return Found(with_distinct_names(found.clips), found.left_out)


def _find(source: Path, selection: Selection, workers: int | None) -> Found:
    if source.suffix.lower() in TABLE_SUFFIXES and source.is_file():
        header, rows = read_table(source)
        if "orth" in header:
            return sentence_clips(source, rows, workers)
        return indexed_clips(source, header, rows, selection.language)
    if source.is_file():
        beside = [p for p in source.parent.iterdir() if annotations.belongs_to(p, source)]
        timed = [path for path in beside if path.suffix.lower() in annotations.SUFFIXES]
        files = [source] if source.suffix.lower() in annotations.SUFFIXES else [source, *timed]
        return _from_files(files, source.parent, selection)
    files = files_in(source)
    places = source, source / "annotations" / "manual"
    tables = [p for p in files if p.suffix.lower() in TABLE_SUFFIXES and p.parent in places]
    tables = [t for t in tables if t.stem.lower() == "index"] or list(filter(_lists_clips, tables))
    if len(tables) > 1:
        names = ", ".join(relative(table, source) for table in tables[:6])
        raise GlosscastError(f"{source} has several tables; name the one to use ({names})")
    if tables:
        return _find(tables[0], selection, workers)
    return _from_files(files, source, selection)


def _lists_clips(table: Path) -> bool:
    read = attempt(read_table, table)
    return not isinstance(read, str) and (is_index(read[0]) or "orth" in read[0])


def _from_files(files: list[Path], folder: Path, selection: Selection) -> Found:
    """A clip is named by its annotations, or else by its subfolder, or else by its own name."""
    found, timed = Found(), [path for path in files if path.suffix.lower() in annotations.SUFFIXES]
    if selection.video and len(timed) != 1:
        raise GlosscastError("--video goes with one file of annotations; name that as the source")
    read = partial(
        annotations.annotated_clips, folder=folder, tiers=selection.tiers, video=selection.video
    )
    for path in timed:
        if isinstance(clips := attempt(read, path), str):
            found.left_out[relative(path, folder)] = clips
        else:
            found.clips += clips
    annotated = {path.resolve() for path in {clip.path for clip in found.clips}}
    for path in files:
        name = Path(relative(path, folder))
        if (
            path in timed
            or path.suffix.lower() in COMPANIONS
            or path.name.lower() in NOTES
            or path.resolve() in annotated
        ):
            continue
        if path.suffix.lower() not in CLIP_SUFFIXES:
            is_table = path.suffix.lower() in TABLE_SUFFIXES
            reason = (
                "an index is on top, with file and gloss columns"
                if is_table
                else "it is not a video or a .pose file"
            )
            found.left_out[name.as_posix()] = reason
        elif len(name.parts) > 2:
            found.left_out[name.as_posix()] = "it is two folders deep, so its gloss is unclear"
        elif any(
            each.parent == path.parent and annotations.belongs_to(each, path) for each in timed
        ):
            found.left_out[name.as_posix()] = "its annotations could not be used"
        else:
            label, take_of = name.parent.name or name.stem, key_of(name.parent.name) or None
            found.clips.append(Clip(path, label, {"file": name.as_posix()}, take_of=take_of))
    takes = Counter(clip.path.parent for clip in found.clips if clip.take_of and not clip.span)
    for crowded, count in takes.most_common(1):
        if count > MOST_TAKES_IN_A_FOLDER:
            raise GlosscastError(
                f"a subfolder holds the takes of one sign, {MOST_TAKES_IN_A_FOLDER} at most, and "
                f"{crowded} has {count} clips; if they are different signs, name that folder itself"
            )
    return found
