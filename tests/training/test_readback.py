import json
import shutil

import numpy as np

from engine import pose as layout
from engine.pose import arms
from engine.pose_files import as_track
from tests.fixtures.signs import FIST, OPEN, clip, facing, from_rest_to_rest, stroke
from training.readback.features import Observation
from training.readback.judge import Judge

BASE = {
    "shape": OPEN,
    "rotation": facing((0, 1, 0), (0, 0, 1)),
    "place": (-0.7, 0, 0.7),
    "sway": (0.15, 0, 0),
}
CHANGES = [
    {},
    {"shape": FIST},
    {"rotation": facing((0, 1, 0), (0, 0, -1))},
    {"place": (-0.3, -0.5, 0.7)},
    {"sway": (0, 0.1, 0)},
]


def test_the_judge_tells_minimal_pairs_apart_on_another_body_at_another_pace(puppet, guide):
    def features(proxy, motion):
        observation = Observation(as_track(clip(proxy, from_rest_to_rest(motion))))
        return observation.describe(observation.sign_window())

    signs = [stroke(**BASE | change) for change in CHANGES]
    judge = Judge(np.array([features(puppet, sign) for sign in signs]))
    for index, sign in enumerate(signs):
        slow = np.repeat(sign, 2, axis=0)
        arms(slow)[:, 0, layout.PLACE] += 0.03
        assert np.argmin(judge.distances(features(guide.proxy, slow))) == index


def test_a_clip_without_an_entry_is_a_miss(command, made, tmp_path):
    clips = shutil.copytree(made.clips, tmp_path / "clips")
    (clips / "broken.pose").touch()
    stages = "--stage", "fitted", "--stage", "forecast", "--workers", 1
    command(
        "training",
        "evaluate",
        clips,
        "--lexicon",
        made.lexicon,
        *stages,
        "-o",
        tmp_path / "report.json",
    )
    report = json.loads((tmp_path / "report.json").read_text())
    for stage in ("fitted", "forecast"):
        assert (report[stage]["of"], report[stage]["misses"]) == (4, {"broken": "left out"})
