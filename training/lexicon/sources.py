"""Finds the labelled clips in a folder."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from engine.errors import GlosscastError, SetupError
from engine.fitting.track import Track
from engine.pose_files import read_pose_file

INDEX = "index.csv"
CLIP_SUFFIXES = {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".mpg", ".ogv", ".wmv", ".pose"}
# The second names are those of spoken-to-signed's lexicons.
FILE_COLUMNS, GLOSS_COLUMNS = ("file", "path"), ("gloss", "glosses")


@dataclass(frozen=True)
class Clip:
    path: Path
    label: str
    source: dict[str, str]  # its file and the index's other columns, kept in the manifest


def find_clips(folder: Path) -> tuple[list[Clip], list[Path]]:
    """The clips that an index lists, or else all, named by their files; and the unlisted ones."""
    if not folder.is_dir():
        raise GlosscastError(f"{folder} is not a folder")
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in CLIP_SUFFIXES and not path.name.startswith(".")
    ]
    if (folder / INDEX).exists():
        clips = _read_index(folder)
    else:
        clips = [
            Clip(path, normalize("NFC", path.stem), {"file": path.relative_to(folder).as_posix()})
            for path in files
        ]
    if not clips:
        raise GlosscastError(f"{folder} has no clips ({' '.join(sorted(CLIP_SUFFIXES))})")
    listed = {clip.path.resolve() for clip in clips}
    return clips, [path for path in files if path.resolve() not in listed]


def _read_index(folder: Path) -> list[Clip]:
    index = folder / INDEX
    try:
        text = index.read_text(encoding="utf-8-sig").lstrip()
        delimiter = csv.Sniffer().sniff(text.partition("\n")[0], ",;\t").delimiter
        header, *rows = csv.reader(
            io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True
        )
    except (UnicodeError, csv.Error) as error:
        raise GlosscastError(
            f"{index} is not CSV in UTF-8, with a header on top: {error}"
        ) from error
    header = [name.strip().lower() for name in header]
    file, gloss = (
        next((n for n in names if n in header), None) for names in (FILE_COLUMNS, GLOSS_COLUMNS)
    )
    if not (file and gloss):
        raise GlosscastError(
            f"{index} needs the columns file and gloss, and has {', '.join(header)}"
        )
    clips = {}
    for line, row in enumerate(rows, 2):
        if any(cell.strip() for cell in row[len(header) :]):
            raise GlosscastError(
                f"{index}, row {line}, has more cells than the header; quote its commas"
            )
        cells = {
            name: cell.strip()
            for name, cell in zip(header, row, strict=False)
            if name and cell.strip()
        }
        if not cells:
            continue
        if file not in cells or gloss not in cells:
            raise GlosscastError(f"{index}, row {line}, needs both a {file} and a {gloss}")
        name, label = cells.pop(file).replace("\\", "/"), normalize("NFC", cells.pop(gloss))
        clips[name, label] = Clip(folder / name, label, {"file": name} | cells)
    return list(clips.values())


def track_clip(path: Path) -> Track:
    if not path.is_file():
        raise GlosscastError("there is no such file")
    if path.suffix.lower() == ".pose":
        return read_pose_file(path)
    # MediaPipe takes seconds to import, and pose files do without it.
    from training.tracking import track_video

    return track_video(path)


def tracking_problem(path: Path) -> str | None:
    try:
        track_clip(path)
    except SetupError:
        raise
    except GlosscastError as error:
        return str(error)
    return None
