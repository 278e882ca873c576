import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from engine import pose as layout
from engine.body.solver import solve
from engine.errors import GlosscastError
from engine.fitting.motion import fit_sign
from engine.pose import REST, arms
from engine.pose_files import as_track, fit_pose
from engine.rates import FPS
from tests.fixtures.signs import RESTING, RISING, SIGNS, STROKE, clip, facing, from_rest_to_rest

START = RESTING + RISING
SPAN = START / FPS, (START + STROKE - 1) / FPS


def track_of(puppet, label="wave"):
    return as_track(clip(puppet, from_rest_to_rest(SIGNS[label])))


def seen(puppet, poses):
    """Hand points in pixels."""
    return np.array(
        [puppet.camera.project(solve(puppet.skeleton, p).hands[0, :21])[:, :2] for p in poses]
    )


@pytest.mark.parametrize("label", SIGNS)
def test_a_known_sign_is_recovered(puppet, label):
    motion, truth = fit_sign(track_of(puppet, label)), SIGNS[label]
    assert motion.span == pytest.approx(SPAN, abs=0.12)
    fitted = fit_sign(track_of(puppet, label), SPAN).poses
    assert np.linalg.norm(seen(puppet, fitted) - seen(puppet, truth), axis=2).mean() < 6
    assert np.abs(arms(fitted - truth)[..., layout.FINGERS][..., 6:]).mean() < 0.1
    turns = [Rotation.from_rotvec(arms(poses)[:, 0, layout.ROTATION]) for poses in (fitted, truth)]
    assert (turns[0].inv() * turns[1]).magnitude().mean() < 0.3
    assert np.allclose(arms(fitted)[:, 1, :28], arms(REST)[1, :28]) == (label != "two hands")


def test_noise_gaps_and_a_stray_hand_leave_the_fingers_still(puppet):
    track = track_of(puppet, "knock, rap")
    track.hands += np.random.default_rng(0).normal(0, 1.5, track.hands.shape)
    track.hands[START + 5 : START + 9, 0] = np.nan
    track.hands[START + 14, 0] += 200
    track.body[:2] = np.nan
    fingers = arms(fit_sign(track).poses)[:, 0, layout.FINGERS]
    assert np.ptp(fingers[:, 6:], axis=0).max() < 0.2
    assert (fingers[:, 6::4] + fingers[:, 8::4]).min() > 2.9


def test_the_end_of_the_sign_before_is_cut_off(puppet):
    before = from_rest_to_rest(SIGNS["two hands"])[START + 8 :]
    motion = fit_sign(as_track(clip(puppet, np.vstack([before, from_rest_to_rest(SIGNS["wave"])]))))
    assert motion.span == pytest.approx(np.add(SPAN, len(before) / FPS), abs=0.12)
    np.testing.assert_allclose(
        arms(motion.poses)[:, 1, :3], np.tile(arms(REST)[1, :3], (len(motion.poses), 1))
    )


def test_a_sign_with_an_unseen_hand_is_refused(puppet):
    track = track_of(puppet, "two hands")
    track.hands[:, 1] = np.nan
    with pytest.raises(GlosscastError, match="left hand was found in too few frames"):
        fit_sign(track)


def test_a_clip_without_signing_is_refused(puppet):
    with pytest.raises(GlosscastError, match="no raised hand"):
        fit_sign(as_track(clip(puppet, np.tile(REST, (20, 1)))))


@pytest.mark.parametrize("step", [1, 2, 3])
def test_any_frame_rate_keeps_its_duration(puppet, step):
    poses = from_rest_to_rest(SIGNS["wave"])[:55]
    pose = clip(puppet, poses[::step])
    pose.body.fps = FPS / step
    fitted = fit_pose(pose)
    assert len(fitted) == len(poses)
    assert (
        np.linalg.norm(seen(puppet, fitted) - seen(puppet, poses), axis=2)[
            START : START + STROKE
        ].mean()
        < 8
    )


def test_a_moment_with_the_palm_flipped_is_ignored(puppet):
    poses = from_rest_to_rest(SIGNS["wave"])
    arms(poses)[START + 8 : START + 14, 0, layout.ROTATION] = facing((0, 1, 0), (0, 0, -1))
    rotations = arms(fit_sign(as_track(clip(puppet, poses)), SPAN).poses)[:, 0, layout.ROTATION]
    assert np.ptp(rotations, axis=0).max() < 0.3
