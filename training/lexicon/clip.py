"""One labelled take of a sign: a file, or a stretch of one."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from engine.errors import GlosscastError
from engine.fitting.track import Track
from training.clips import SIGN_SECONDS, Span, digest, track_clip

LETTER = "#letter"  # ends the names of an alphabet's clips
SURROUNDINGS = 2.0  # seconds on each side of a stretch, which show how the signer stands


@dataclass(frozen=True, eq=False)
class Clip:
    path: Path
    label: str
    source: dict[str, Any]  # its file and the index's other columns, kept in the manifest
    span: Span | None = None
    take_of: str | None = None  # clips that share this compete to be one sign

    @property
    def name(self) -> str:
        return name_of(self.source)

    @property
    def content(self) -> str:
        """Tells a clip that was recorded again from the one that had its name."""
        return digest(self.path)[:12]

    @property
    def is_filmed(self) -> bool:
        return self.path.suffix.lower() != ".pose"

    @property
    def surroundings(self) -> Span | None:
        return self.span and (self.span[0] - SURROUNDINGS, self.span[1] + SURROUNDINGS)

    def track(self) -> Track:
        if not (self.span and self.surroundings):
            return track_clip(self.path)
        if self.span[1] <= self.span[0]:
            raise GlosscastError("its end must come after its start")
        track = track_clip(self.path, span=self.surroundings)
        if self.span[0] >= track.times[-1]:
            raise GlosscastError(f"the file ends at {track.times[-1]:.1f} s, before this sign")
        if min(self.span[1], track.times[-1]) - self.span[0] > SIGN_SECONDS:
            raise GlosscastError(f"it is longer than {SIGN_SECONDS} s")
        return track.during(*self.surroundings)


@dataclass
class Found:
    clips: list[Clip] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # by name, with the reason


def name_of(source: dict[str, Any]) -> str:
    return (
        source["file"] + (f"@{source['at']:.2f}" if "at" in source else "") + source.get("as", "")
    )


def with_distinct_names(clips: list[Clip]) -> list[Clip]:
    """Corrections go by name, so clips that would share one get their labels, and then numbers."""
    counts, taken, named = Counter(clip.name for clip in clips), Counter[str](), []
    for clip in clips:
        taken[name := f"{clip.name}#{clip.label}"] += 1
        suffix = f"#{clip.label}" + f"#{taken[name]}" * (taken[name] > 1)
        named.append(
            replace(clip, source=clip.source | {"as": suffix}) if counts[clip.name] > 1 else clip
        )
    return named


def loosely(name: str) -> str:
    """macOS and Windows find a file whatever its case and the form of its accents."""
    return normalize("NFC", name).casefold()


def relative(path: Path, folder: Path) -> str:
    """As it is shown. It holds no folder above the source."""
    within = path.is_relative_to(folder) and ".." not in path.relative_to(folder).parts
    inside = path.relative_to(folder) if within else Path(path.name)
    return normalize("NFC", inside.as_posix().encode(errors="replace").decode())
