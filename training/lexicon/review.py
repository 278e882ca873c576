"""Writes the page on which a fluent signer checks a build. It opens from disk."""

import re
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jinja2

from engine.lexicon import Entry
from engine.parallel import in_parallel
from engine.replacing import replacing
from training.clips import REVIEW_MEDIA
from training.lexicon.clip import LETTER, Clip
from training.lexicon.corrections import HANDS, Correction
from training.lexicon.likeness import look_alikes
from training.lexicon.previews import previews
from training.lexicon.takes import Take

PAGE, MEDIA = "review.html", REVIEW_MEDIA
ALIKE_WEIGHT = 0.5


@dataclass(frozen=True)
class Review:
    lexicon: str
    folder: Path
    corrections_file: Path
    corrections: dict[str, Correction]

    def write(
        self,
        signs: list[tuple[Entry, Take]],
        entries: list[Entry],
        unfitted: list[Clip],
        left_out: dict[str, str],
        workers: int | None,
    ) -> Path:
        """`signs` are this build's, letters last, and `entries` the whole lexicon's."""
        places = {entry.gloss: index for index, entry in enumerate(entries)}
        words = [entry.gloss for entry, take in signs if not take.clip.name.endswith(LETTER)]
        alike = look_alikes([entry.motion for entry in entries], [places[word] for word in words])
        alike += [[]] * (len(signs) - len(words))
        cards: list[dict[str, Any]] = [
            {
                "gloss": entry.gloss,
                "name": take.clip.name,
                "content": take.clip.content,
                "stroke": entry.source["stroke"],
                "leading": HANDS[take.leading],
                "problems": sorted(take.problems, key=lambda text: -take.problems[text]),
                "alike": [entries[index].gloss for index in near],
                "others": take.others,
                "doubt": sum(take.problems.values()) + ALIKE_WEIGHT * bool(near),
            }
            for (entry, take), near in zip(signs, alike, strict=True)
        ]
        for clip in unfitted:
            rejected = self.corrections.get(clip.name, Correction()).reject
            problems = [f"Left out: {left_out[clip.name]}"]
            cards.append(
                {
                    "gloss": clip.label,
                    "name": clip.name,
                    "content": clip.content,
                    "problems": problems,
                    "doubt": -1 if rejected else 99,
                }
            )
        jobs = [(take.clip, entry.motion) for entry, take in signs]
        shown = in_parallel(
            partial(previews, self.folder / MEDIA),
            [*jobs, *((clip, None) for clip in unfitted)],
            "review",
            workers,
        )
        cards = [card | videos for card, videos in zip(cards, shown, strict=True)]
        names = {clip.name for clip in unfitted}
        page = (
            _templates()
            .get_template(PAGE)
            .render(
                lexicon=self.lexicon,
                media=MEDIA,
                cards=sorted(cards, key=lambda card: -card["doubt"]),
                skipped={name: reason for name, reason in left_out.items() if name not in names},
                place=self.corrections_file.resolve(),
                saved={
                    name: {k: v for k, v in asdict(fix).items() if v}
                    for name, fix in self.corrections.items()
                },
            )
        )
        with replacing(self.folder / PAGE) as path:
            path.write_text(page, encoding="utf-8", errors="replace")
        used = {videos.get(kind) for videos in shown for kind in ("source", "result")}
        for video in (self.folder / MEDIA).glob("*.mp4"):
            if video.name not in used and re.fullmatch(r"[0-9a-f]{20}", video.stem):
                video.unlink()
        return self.folder / PAGE


def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "page"), autoescape=True
    )
