"""The product on real footage, characters and corpora."""

import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest

from benchmarks.hands import hands_found
from engine import pose as layout
from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.pose import REST, arms
from engine.pose_files import perform_pose_file
from tests.fixtures.signs import SIGNS
from training.synthetic.character import load_character
from training.synthetic.teacher import Teacher
from training.tracking import track_pictures

pytestmark = pytest.mark.data
CLIPS = {"asl-dpan": ["hello.mp4", "mommy.mp4", "yes.mp4"], "lsf-jauvert": ["ville.webm"]}


@pytest.fixture(autouse=True)
def fresh_cache(data, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOSSCAST_CACHE", str(tmp_path / "cache"))


def test_real_clips_become_signs_that_read_back(command, data, tmp_path):
    clips = tmp_path / "clips"
    clips.mkdir()
    for corpus, names in CLIPS.items():
        for name in names:
            shutil.copy(data / corpus / "videos" / name, clips)
    (clips / "broken.MP4").write_text("not a video")
    assert "broken.MP4: it cannot be read as video" in command("training", "track", clips).stderr
    tracks = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache/tracks").iterdir()}
    command("training", "lexicon", clips, "-o", tmp_path / "words", "--steps", 5)
    assert len(tracks) == 4 and all(
        path.stat().st_mtime_ns == time for path, time in tracks.items()
    )

    lexicon = Lexicon(open_bundle("lexicon", tmp_path / "words"))
    mommy, yes, ville = (
        arms(lexicon.find(gloss).motion).mean(axis=0) for gloss in ("MOMMY", "YES", "VILLE")
    )
    assert mommy[0, layout.NEAR_FACE] > 0.9 and np.argmax(mommy[0, layout.FOCUS]) == 0, (
        "thumb on the chin"
    )
    assert (yes[0, layout.FINGERS][6::4] + yes[0, layout.FINGERS][8::4]).min() > 2.7, (
        "a closed fist"
    )
    assert ville[:, 1].min() > -1 and yes[1, 1] < -1.5, "two hands, and one"

    stages = "--stage", "ceiling", "--stage", "picture"
    command(
        "training",
        "evaluate",
        clips,
        "--lexicon",
        tmp_path / "words",
        *stages,
        "-o",
        tmp_path / "report.json",
    )
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["ceiling"]["misses"] == report["picture"]["misses"] == {"broken": "left out"}


def test_mediapipe_finds_the_built_in_signers_hands(ase):
    found, raised = hands_found(ase, None, ["HELLO", "MOMMY", "PLEASE", "CAT", "WATER", "FINISH"])
    assert found >= 0.9 * raised > 0


def test_every_character_can_be_posed_and_tracked(data):
    for path in sorted((data / "humans").glob("*.glb")):
        rgba = Teacher(load_character(path)).render(SIGNS["wave"][0])
        picture = np.where(rgba[..., 3:] > 127, rgba[..., :3], np.uint8(140))
        assert np.isfinite(track_pictures([(0, picture)]).hands[0, 0]).all(), path.name


def test_corpus_lines_are_planned_whole_or_refused_by_name(ase, data):
    outcomes = Counter()
    for line in (data / "corpus-samples/asl-glosses.txt").read_text().splitlines():
        try:
            items = Planner(ase).plan(line, on_unknown="spell").items
        except GlosscastError as error:
            outcomes[error.code] += 1
            assert str(error).split()[0] in line
        else:
            outcomes["planned"] += 1
            assert all(item.strokes for item in items) and not re.search('"[a-z]', line)
    assert outcomes["planned"] > 10 and outcomes["unsupported_notation"] > 10


def test_another_tools_poses_are_performed(data):
    poses = np.array(
        [moment.pose for moment in perform_pose_file(data / "corpus-samples/dgs-sentences/1.pose")]
    )
    assert len(poses) == pytest.approx(70 * 30 / 25, abs=2)
    assert np.isfinite(poses).all() and np.ptp(poses[:, layout.FACE], axis=0).max() > 0.2
    assert (arms(poses - REST)[..., 1].max(axis=0) > 0.5).all()
