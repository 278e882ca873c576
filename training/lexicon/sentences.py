"""Signs in continuous sentences of which only the gloss order is known, as in PHOENIX-2014T."""

import os
import re
from functools import partial
from pathlib import Path
from unicodedata import normalize

from engine.errors import GlosscastError
from engine.notation.names import key_of
from engine.parallel import in_parallel
from training.clips import CLIP_SUFFIXES, MOST_SECONDS, attempt, track_clip
from training.lexicon.alignment import Sentence, align, describe
from training.lexicon.clip import Clip, Found, relative

# __ON__ and __OFF__ raise and lower the hands. They are aligned, and are not signs.
NOT_A_SIGN = re.compile(r"__.*__")
TRANSITION = 0.15  # the share of a segment, at each end, that leads to a neighbour


def sentence_clips(table: Path, rows: dict[int, dict[str, str]], workers: int | None) -> Found:
    folder = table.parent
    if folder.absolute().parts[-2:] == ("annotations", "manual"):
        folder = folder.absolute().parents[1]
    recordings = _recordings(folder)
    found, jobs = Found(), []
    for number, cells in rows.items():
        if "name" not in cells or "orth" not in cells:
            found.left_out[f"{table.name}, row {number}"] = "it needs both a name and an orth"
        elif path := recordings.get(cells["name"]):
            jobs.append((path, cells))
        else:
            found.left_out[cells["name"]] = "no video, .pose file or folder of frames has that name"
    described = []
    for (path, cells), result in zip(
        jobs, in_parallel(partial(attempt, _described), jobs, "sentences", workers), strict=True
    ):
        if isinstance(result, str):
            found.left_out[relative(path, folder)] = result
        else:
            described.append((path, cells, result))
    if not described:
        name, reason = next(iter(found.left_out.items()), (table.name, "it has no rows"))
        raise GlosscastError(f"no sentence of {table} can be used. {name}: {reason}")
    boundaries = align([sentence for _, _, sentence in described])
    for (path, cells, sentence), times in zip(described, boundaries, strict=True):
        for gloss, start, end in zip(sentence.glosses, times, times[1:], strict=False):
            if not NOT_A_SIGN.fullmatch(gloss):
                margin = TRANSITION * (end - start)
                span = round(float(start + margin), 2), round(float(end - margin), 2)
                source = {"file": relative(path, folder), "at": span[0], "aligned": True}
                source |= {"signer": cells["speaker"]} if "speaker" in cells else {}
                found.clips.append(Clip(path, gloss, source, span, key_of(gloss)))
    return found


def _recordings(folder: Path) -> dict[str, Path]:
    """By name. A tracked `.pose` file is taken before a video, and that before frames."""
    paths = [
        Path(parent, name)
        for parent, folders, files in os.walk(folder, followlinks=True)
        for name in folders + [file for file in files if Path(file).suffix.lower() in CLIP_SUFFIXES]
    ]
    paths.sort(key=lambda path: (path.is_file(), path.suffix.lower() == ".pose"))
    return {normalize("NFC", path.stem if path.is_file() else path.name): path for path in paths}


def _described(job: tuple[Path, dict[str, str]]) -> Sentence:
    path, cells = job
    return describe(track_clip(path, MOST_SECONDS), cells["orth"].split())
