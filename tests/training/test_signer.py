import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

from engine.bundle import open_bundle
from engine.generator import load_guide
from engine.picture.guide import MATTE, Guide
from engine.pose import HEAD, PLACE, arms
from tests.fixtures.signs import SIGNS
from training import loop
from training.loop import Budget, train
from training.person.refinement import Refiner, Sighting
from training.run import Run
from training.signer.feature_loss import feature_loss
from training.signer.footage import Footage
from training.signer.template import fit_outline, on_skeleton, pretrained
from training.soap import Soap

EVERYWHERE = np.s_[:, :]


def drawn(guide, pose):
    guide.draw(pose, canvas := guide.canvas())
    width, height = guide.proxy.camera.size
    return np.clip(255 * canvas.pixels[:height, :width, : MATTE + 1], 0, 255).astype(np.uint8)


def test_the_signer_learns_its_teacher(made):
    quality = open_bundle("signer", made.signer).manifest["quality"]["160"]
    assert quality["signer"]["whole_psnr"] > quality["guide_alone"]["whole_psnr"] > 20
    (run,) = made.signer.with_name("puppet-run").iterdir()
    assert (run / "fine160.png").is_file() and list(run.glob("events.out.tfevents*"))


def test_two_processes_train_one_signer(made, tmp_path):
    words = f"-m training signer {made.dataset} -o {tmp_path / 'both'} --steps 20 --from none"
    launcher = (
        "-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port 29611"
    )
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(
        [sys.executable, *launcher.split(), *words.split()],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("wrote") == 1
    bundle = open_bundle("signer", tmp_path / "both")
    assert (
        bundle.manifest["recipe"]["processes"] == 2
        and bundle.arrays("fine160")["head.weight"].any()
    )


def test_a_killed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)

    def run(folder, dies_at=None):
        torch.manual_seed(0)
        model, calls = torch.nn.Linear(3, 2), []

        def loss():
            if len(calls) == dies_at:
                raise KeyboardInterrupt
            calls.append(inputs := torch.randn(8, 3))
            return (model(inputs) - inputs[:, :2]).square().mean()

        train(
            "test",
            model,
            loss,
            Soap(model.parameters(), 0.05),
            Budget(160),
            Run(tmp_path / folder, {}),
        )
        return len(calls), model.weight.detach()

    with pytest.raises(KeyboardInterrupt):
        run("broken", 35)
    (resumed, weights), (_, unbroken) = run("broken"), run("whole")
    assert resumed == 125 and torch.equal(weights, unbroken)
    np.testing.assert_allclose(weights, np.eye(2, 3), atol=0.03)


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_build_killed_as_it_ends_leaves_a_whole_bundle(ase, tmp_path, renames):
    folder = shutil.copytree(ase.bundle.folder, tmp_path / "words")
    script = f"""
import os, pathlib
from engine.bundle import writing_bundle
rename, left = pathlib.Path.rename, iter(range({renames}))
def dying(*paths):
    if next(left, None) is None:
        os.kill(os.getpid(), 9)
    rename(*paths)
pathlib.Path.rename = dying
with writing_bundle("lexicon", pathlib.Path({str(folder)!r}), {{"new": True}}):
    pass
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    bundle = open_bundle("lexicon", folder)
    assert ("new" in bundle.manifest) if renames == 2 else bundle.manifest == ase.bundle.manifest
    assert all(map(bundle.file, bundle.manifest["files"]))


def test_the_feature_loss_weighs_errors_near_a_region_more():
    layers = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 3, padding=1), torch.nn.ReLU(), torch.nn.MaxPool2d(2), torch.nn.ReLU()
    )
    target = torch.full((1, 3, 32, 64), 0.5)
    picture = target.clone()
    picture[..., 14:18, 46:50] = 0
    near, far = (
        feature_loss(layers, picture, target, torch.tensor([[[16, x]]]), 10) for x in (48, 4)
    )
    assert (
        5 < near / far <= 6 and feature_loss(layers, target, target, torch.zeros(1, 1, 2), 10) == 0
    )


def test_the_template_takes_anothers_outline(guide):
    template, poses = load_guide(pretrained()), np.array([motion[0] for motion in SIGNS.values()])
    frames = [drawn(guide, pose) for pose in poses]
    footage = Footage(
        on_skeleton(template.proxy, guide.proxy),
        poses,
        frames,
        [EVERYWHERE] * 3,
        template.surface.key_light,
    )
    before, after = (
        np.abs(
            drawn(Guide(proxy, template.surface), poses[0])[..., 3] - frames[0][..., 3].astype(int)
        ).sum()
        for proxy in (footage.proxy, fit_outline(footage))
    )
    assert after < 0.35 * before


def test_a_pose_is_refined_against_the_picture_alone(guide):
    true = SIGNS["wave"][0]
    tracked = true.copy()
    arms(tracked)[0, PLACE] += 0.03, -0.03, 0
    tracked[HEAD] += 0.05, 0.08, 0.05
    sighting = Sighting(
        drawn(guide, true), EVERYWHERE, np.full((44, 2), np.nan), tracked, tracked, np.zeros(2)
    )
    Refiner(guide, np.zeros(0, int)).refine(sighting, (4, 4, 2, 2, 1), 0.7)
    before, after = (
        np.abs(drawn(guide, pose) - sighting.frame.astype(int)).sum()
        for pose in (tracked, sighting.pose)
    )
    assert after < 0.2 * before


def test_a_likeness_needs_consent(command, tmp_path):
    (tmp_path / "me.MP4").touch()
    assert (
        "--consent"
        in command("training", "signer", tmp_path, "-o", tmp_path / "me", succeeds=False).stderr
    )
