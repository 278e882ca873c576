"""Cui et al.'s reader studies: which sign is this, and which of two looks more real."""

import json
import random
import secrets
import shutil
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image, ImageOps

from engine.errors import GlosscastError
from engine.files import write_h264
from engine.notation.names import gloss_of
from engine.rates import FPS
from engine.text import read_text
from training.clips import VIDEO_SUFFIXES, files_in
from training.dataset import read_record, write_record
from training.video import read_video

PAGE = Path(__file__).parent / "page"
SIZE = 480, 480
CHOICES = 10


def write_study(methods: list[Path], folder: Path, trials: int, seed: int) -> None:
    """The page has no method's name in it. Only `key.json`, which stays outside, does."""
    videos = {
        m.resolve().name: {gloss_of(p.stem): p for p in files_in(m, VIDEO_SUFFIXES)}
        for m in methods
    }
    signs = sorted(set.intersection(*map(set, videos.values())))
    if len(videos) < max(len(methods), 2) or len(signs) < 2:
        raise GlosscastError(
            "give two or more folders, with different names and two or more signs in common"
        )
    if folder.exists() and any(folder.iterdir()):
        raise GlosscastError(f"{folder} is not empty, and readers' answers need the key in it")
    chooser, names, key = random.Random(seed), list(videos), {}
    shutil.copytree(PAGE, folder / "page")

    def blind(method: str, sign: str) -> str:
        name = f"{secrets.token_hex(8)}.mp4"
        _alike(videos[method][sign], folder / "page" / name)
        key[name] = {"method": method, "sign": sign}
        return name

    def some(items: list[Any]) -> list[Any]:
        return chooser.sample(items, min(trials, len(items)))

    known = sorted(chooser.sample(signs, min(CHOICES, len(signs))))
    pairs = [(pair, sign) for pair in combinations(names, 2) for sign in signs]
    study = {
        "id": secrets.token_hex(8),
        "examples": {sign: blind(names[0], sign) for sign in known},
        "signs": [blind(*each) for each in some([(m, sign) for m in names for sign in known])],
        "pairs": [[blind(m, sign) for m in chooser.sample(pair, 2)] for pair, sign in some(pairs)],
    }
    (folder / "page/trials.js").write_text(f"const study = {json.dumps(study)};\n")
    write_record(folder / "key.json", study | {"videos": key})


def count_answers(folder: Path, answers: list[Path]) -> dict[str, tuple[int, int]]:
    """For each question, the answers that say so and all that were given."""
    key, counts = read_record(folder / "key.json"), defaultdict(list)
    for path in dict.fromkeys(answers):
        try:
            given = json.loads(read_text(path))
            if given["id"] != key["id"]:
                raise GlosscastError(f"{path} has the answers to another study")
            for name, sign in zip(key["signs"], given["signs"], strict=False):
                video = key["videos"][name]
                counts[f"{video['method']} is recognised"].append(sign == video["sign"])
            for pair, side in zip(key["pairs"], given["pairs"], strict=False):
                shown = [key["videos"][name]["method"] for name in pair]
                first, second = sorted(shown)
                counts[f"{first} looks more real than {second}"].append(shown[side] == first)
        except (ValueError, LookupError, TypeError) as error:
            raise GlosscastError(f"{path} is not a reader's answers: {error!r}") from error
    return {question: (sum(each), len(each)) for question, each in sorted(counts.items())}


def _alike(source: Path, target: Path) -> None:
    """One size, rate and codec, and no metadata, so that a file does not give its method away."""
    times, pictures = zip(
        *((t, ImageOps.fit(Image.fromarray(p), SIZE)) for t, p in read_video(source)), strict=True
    )
    shown = np.searchsorted(times, np.arange(times[0], times[-1] + 1e-6, 1 / FPS) + 1e-3) - 1
    with av.open(target, "w", "mp4", {"movflags": "faststart"}) as file:
        frames = (np.array(pictures[index].convert("RGBA")) for index in shown)
        write_h264(file, frames, np.zeros((*SIZE, 4), np.uint8))
