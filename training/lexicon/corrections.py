"""What a reviewer changed, as the review page saves it."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from engine.errors import GlosscastError
from engine.text import read_text
from training.about import from_table
from training.lexicon.clip import Clip

NAME = "corrections.json"
HANDS = ("right", "left")


@dataclass(frozen=True)
class Correction:
    stroke: list[float] = field(default_factory=list)  # start and end, in the file's seconds
    leading: str = ""  # the signer's own hand
    reject: bool = False
    content: str = ""  # of the clip that the reviewer saw


def usual_place(source: Path) -> Path:
    """With the clips, so that it outlives the lexicon and the run's folder."""
    return (source if source.is_dir() else source.parent) / NAME


def read_corrections(path: Path) -> dict[str, Correction]:
    """By clip's name."""
    try:
        tables = json.loads(read_text(path)).items()
        corrections = {
            name: from_table(Correction, dict(t), f"{path}, {name}") for name, t in tables
        }
    except (ValueError, AttributeError, TypeError) as error:
        raise GlosscastError(f"{path} is not a file of corrections: {error}") from error
    for name, fix in corrections.items():
        if fix.stroke and not (len(fix.stroke) == 2 and 0 <= fix.stroke[0] < fix.stroke[1]):
            raise GlosscastError(f"{path}, {name}: stroke must be [start, end] in seconds")
        if fix.leading not in ("", *HANDS):
            raise GlosscastError(f"{path}, {name}: leading must be right or left")
    return corrections


def applicable(
    place: Path, corrections: dict[str, Correction], clips: list[Clip]
) -> tuple[dict[str, Correction], list[str]]:
    """Those that fit a clip, and what to tell the user."""
    by_name, kept, notes = {clip.name: clip for clip in clips}, {}, []
    for name, correction in corrections.items():
        if name not in by_name:
            notes.append(f"{place} corrects {name}, which is not among the clips")
        elif correction.content not in ("", by_name[name].content):
            notes.append(f"{name} has changed since it was corrected, so review it again")
        else:
            kept[name] = correction
    # A browser saves the second download as `corrections (1).json`.
    others = sorted(set(place.parent.glob("*corrections*.json")) - {place})
    notes += [
        f"{other} is not read; if it is the latest, rename it to {place.name}" for other in others
    ]
    return kept, notes + [f"applied {len(kept)} corrections from {place}"] * bool(kept)
