import numpy as np
import pytest

from engine import pose as layout
from engine.body.contact import body_overlap, hand_overlap
from engine.body.hand import TRACKED_HAND, bone_frames, hand_points, posed_hand
from engine.body.skeleton import FOREARM, HAND, MIRROR, UPPER_ARM, arm_bone
from engine.body.solver import solve
from engine.pose import REST, arms, mirror, sample
from tests.fixtures.signs import OPEN, SIGNS, facing
from training.synthetic.poses import draw_pose


@pytest.fixture
def poses(ase_motion, puppet):
    random, motion = np.random.default_rng(0), ase_motion
    return [draw_pose(motion, puppet.skeleton, random) for _ in range(60)]


def test_a_mirrored_pose_gives_mirrored_hands(puppet, poses):
    for pose in poses:
        hands, mirrored = (solve(puppet.skeleton, each).hands for each in (pose, mirror(pose)))
        np.testing.assert_allclose(mirrored[::-1] * MIRROR, hands, atol=0.004)


def test_arms_keep_their_length(puppet, poses):
    bones = [[arm_bone(side, bone) for bone in (UPPER_ARM, FOREARM, HAND)] for side in range(2)]
    at_rest = np.linalg.norm(np.diff(puppet.skeleton.joints[bones], axis=1), axis=2)
    for pose in poses:
        posed = np.linalg.norm(np.diff(solve(puppet.skeleton, pose).joints[bones], axis=1), axis=2)
        np.testing.assert_allclose(posed, at_rest, atol=1e-3)


def test_a_fingertip_placed_on_the_nose_is_seen_there_on_any_body(puppet, guide):
    pose = REST.copy()
    arm = arms(pose)[0]
    arm[layout.PLACE], arm[layout.NEAR_FACE], arm[layout.TOUCH] = (0, 0, 0.8), 1, 1
    arm[layout.FINGERS], arm[layout.FOCUS.start + 1] = OPEN, 1
    arm[layout.ROTATION] = facing((0.3, 1, -0.4), (0, 0, -1))
    for proxy in (puppet, guide.proxy):
        tip, nose = proxy.camera.project(
            np.array([solve(proxy.skeleton, pose).hands[0, 8], proxy.skeleton.nose])
        )
        assert np.linalg.norm(tip[:2] - nose[:2]) < 1
        assert 0 < tip[2] - nose[2] < 0.04


def test_a_hand_placed_inside_the_chest_lies_on_it(guide):
    pose, skeleton = SIGNS["two hands"][0].copy(), guide.proxy.skeleton
    arms(pose)[0, layout.PLACE], arms(pose)[1] = (0, -0.4, 0), arms(REST)[1]
    body = solve(skeleton, pose)
    overlap = body_overlap(skeleton, body.rotations, body.joints, body.hands[0])
    assert -0.015 < overlap < 0.001, "within a finger's thickness"


@pytest.mark.parametrize("front", [0, 1])
def test_hands_at_one_place_lie_one_on_the_other(guide, front):
    pose, skeleton = SIGNS["two hands"][0].copy(), guide.proxy.skeleton
    arms(pose)[:, layout.PLACE], pose[layout.FRONT] = (0, -0.4, 0.7), 1 - 2 * front
    hands = solve(skeleton, pose).hands
    assert (
        abs(hand_overlap(hands[front], hands[1 - front], skeleton.viewer, skeleton.width)) < 0.005
    )


def test_a_pinch_closes_on_a_hand_of_other_proportions(ase, guide):
    angles = arms(ase.alphabet["F"].motion[0])[0, layout.FINGERS].astype(float)
    tracked = hand_points(bone_frames(angles), TRACKED_HAND)
    _, own = posed_hand(angles, guide.proxy.skeleton.limbs[0].hand)
    assert np.linalg.norm(tracked[4] - tracked[8]) < 0.2
    assert np.linalg.norm(own[4] - own[8]) < 0.017


def test_sampling_passes_through_the_frames():
    motion = SIGNS["wave"]
    np.testing.assert_array_equal(sample(motion, np.arange(len(motion), dtype=float)), motion)
