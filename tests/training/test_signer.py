import shutil

import numpy as np
import pytest
import torch

from engine import pose as layout
from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.pose import REST, arms, face_index
from tests.fixtures.rig import write_rig
from training.loop import Budget, train
from training.synthetic.character import load_character
from training.synthetic.dataset import Dataset, frame_path
from training.synthetic.poses import draw_pose


def test_the_signer_learns_its_teacher(made):
    psnr = open_bundle("signer", made.signer).manifest["psnr"]
    assert psnr["signer"]["whole"] > psnr["guide_alone"]["whole"] > 20


def test_synth_resumes_and_keeps_other_folders(command, made, rig, tmp_path):
    folder = shutil.copytree(made.dataset, tmp_path / "dataset")
    frame_path(folder, 3).unlink()
    with pytest.raises(GlosscastError, match="lacks 1 frames"):
        Dataset.open(folder)
    untouched = frame_path(folder, 0).stat().st_mtime_ns
    words = (
        "training",
        "synth",
        rig,
        "-o",
        folder,
        "--lexicon",
        made.lexicon,
        "--frames",
        24,
        "--size",
        192,
        160,
    )
    command(*words)
    np.testing.assert_array_equal(
        Dataset.open(folder).frame(3), Dataset.open(made.dataset).frame(3)
    )
    assert frame_path(folder, 0).stat().st_mtime_ns == untouched
    assert "holds something else" in command(*words, "--seed", 1, succeeds=False).stderr


def test_drawn_poses_go_beyond_a_one_handed_lexicon(ase, puppet):
    random, motion = np.random.default_rng(0), ase.all_motion()
    poses = np.array([draw_pose(motion, puppet.skeleton, random) for _ in range(2000)])
    x, y, _ = arms(poses)[..., layout.PLACE].T
    raised = y > -1.2
    assert (raised[0] & raised[1]).mean() > 0.4 and (raised[1] & ~raised[0]).mean() > 0.05
    assert (raised.all(axis=0) & (x.sum(axis=0) > 0)).mean() > 0.08
    assert poses[:, layout.FACE].max(axis=0).min() > 0.9


def test_a_face_weight_moves_the_mesh(puppet):
    pose = REST.copy()
    pose[face_index("jawOpen")] = 0.5
    assert np.abs(puppet.pose(pose)[1] - puppet.pose(REST)[1]).max() == pytest.approx(
        0.01, abs=1e-4
    )


def test_an_unusable_character_names_the_cause(tmp_path):
    with pytest.raises(GlosscastError, match="lacks the bones LeftHandRing2"):
        load_character(write_rig(tmp_path / "rig.glb", {"LeftHandRing2": "Bone"}))
    (tmp_path / "text.glb").write_text("not a model")
    with pytest.raises(GlosscastError, match="cannot be read"):
        load_character(tmp_path / "text.glb")


def test_training_resumes_from_its_checkpoint(tmp_path):
    def run(steps):
        model, calls = torch.nn.Linear(1, 1), []

        def loss():
            calls.append(model.bias.item())
            return (model.bias - 5).square().sum()

        train("test", model, loss, 0.1, Budget(steps), tmp_path / "state.pt")
        return calls, model.bias.item()

    (_, reached), (calls, _) = run(10), run(15)
    assert len(calls) == 5 and calls[0] == reached
