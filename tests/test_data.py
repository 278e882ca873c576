"""The product on real footage, characters and corpora."""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine import pose as layout
from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.generator import load_generator
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.pose import REST, arms
from engine.pose_files import perform_pose_file
from engine.runtimes.onnx import OnnxRuntime
from tests.fixtures import phone
from tests.fixtures.hands import hands_found
from tests.fixtures.signs import SIGNS
from training.about import About
from training.holistic import track_pictures
from training.lexicon.likeness import ALIKE, distances, signatures
from training.lexicon.sources import Selection, find_clips
from training.signer.quality import measure
from training.synthetic.character import load_character
from training.synthetic.look import read_look
from training.synthetic.synthesis import Order, synthesise
from training.synthetic.teacher import Teacher
from training.video import read_video

pytestmark = pytest.mark.data
CHARACTERS = {
    "charcoal": "Hispanic_M_1_Casual",
    "linen": "Black_F_1_Casual",
    "navy": "White_F_1_Busi",
}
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
    assert (tmp_path / "words-run/review.html").read_text().count("<video") == 8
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


@pytest.mark.parametrize(("signer", "character"), CHARACTERS.items())
def test_a_built_in_signer_matches_its_teacher_on_unseen_motion(data, tmp_path, signer, character):
    look = read_look(About.read(Path(f"recipes/{signer}.toml")).look)
    sources = [str(data / f"humans/{character}.glb"), str(data / "corpus-samples/dgs-sentences")]
    dataset = synthesise(sources, tmp_path / "true", Order((640, 480), 12, 1, look, maps=False), 1)
    figures = measure(
        load_generator(open_bundle("signer", signer), OnnxRuntime()), dataset.sequences
    )
    found, bare = figures["signer"], figures["guide_alone"]
    assert found["matte_ssim"] >= 0.97 and min(found["hand_psnr"], found["face_psnr"]) >= 34
    assert found["hand_psnr"] > bare["hand_psnr"] + 1


def test_phone_files_give_the_clean_files_sign(command, data, tmp_path):
    clips = tmp_path / "clips"
    clips.mkdir()
    frames = [picture for _, picture in read_video(data / "asl-dpan/videos/hello.mp4")]
    shutil.copy(data / "asl-dpan/videos/hello.mp4", clips / "clean.mp4")
    for name, write in phone.FILES.items():
        write(clips / name, frames)
    (clips / "Thumbs.db").write_bytes(b"\0")
    result = command(
        "training", "lexicon", clips, "-o", tmp_path / "words", "--forecaster", "ase", "--no-review"
    )
    assert "left out" not in result.stderr
    entries = Lexicon(open_bundle("lexicon", tmp_path / "words")).entries
    assert len(entries) == 1 + len(phone.FILES)
    clean = next(entry for entry in entries if entry.gloss == "CLEAN")
    apart = distances(signatures([clean.motion]), signatures([entry.motion for entry in entries]))[
        0
    ]
    assert [e.gloss for e, gap in zip(entries, apart, strict=True) if gap > 0.7 * ALIKE] == []


def test_one_photograph_gives_a_signer_that_keeps_its_consent(command, data, tmp_path):
    pictures = [picture for _, picture in read_video(data / "studio-signer/videos/again.mp4")]
    Image.fromarray(pictures[-1]).save(tmp_path / "Photo.JPG")
    words = "training", "signer", tmp_path / "Photo.JPG", "-o", tmp_path / "her"
    assert "consent" in command(*words, succeeds=False).stderr
    command(*words, "--consent", "For this test only")
    bundle = open_bundle("signer", tmp_path / "her")
    assert bundle.manifest["consent"] == "For this test only"
    assert hands_found(Lexicon(open_bundle("lexicon")), str(tmp_path / "her"), ["HELLO"])[0] > 5
    frame = load_generator(bundle, OnnxRuntime()).step(REST[None].copy(), [None], [None])[0][0]
    hair = frame[np.argmax(frame[:, 320, 3] > 0) + 25, 295:310, :3].mean(axis=0)
    assert hair[0] > 90 and frame[290:400, 280:360, :3].max() < 70, (
        "fair hair, and no hand on the top"
    )


def test_a_corpus_file_asks_for_its_tier(data, tmp_path):
    (path,) = (data / "corpus-samples").glob("*.eaf")
    with pytest.raises(GlosscastError, match="--tier; it has Deutsche"):
        find_clips(path)
    found = find_clips(path, Selection(["Lexeme_Sign_r_A"], tmp_path / "a.mp4"))
    assert len(found.clips) == 171 and (found.clips[1].label, found.clips[1].span) == (
        "JAM1",
        (1.28, 1.92),
    )


def test_mediapipe_has_no_way_out_while_it_tracks(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    before, during = dict(os.environ), {}

    def pictures():
        during.update(os.environ)
        yield 0, np.zeros((64, 64, 3), np.uint8)

    track_pictures(pictures())
    assert during["https_proxy"].startswith("none://") and not during["no_proxy"]
    assert all(os.environ.get(name) == before.get(name) for name in ("https_proxy", "no_proxy"))
