import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.spatial.transform import Rotation

from engine import pose as layout
from engine.body.skeleton import PARENTS
from engine.errors import GlosscastError
from engine.keypoints import Keypoints
from engine.pose import REST, arms, face_index
from tests.fixtures.rig import write_rig
from tests.fixtures.signs import SIGNS
from training.dataset import ANNOTATIONS, Dataset
from training.synthetic.character import load_character
from training.synthetic.look import read_look
from training.synthetic.poses import draw_pose
from training.synthetic.synthesis import Order, synthesise
from training.synthetic.teacher import Teacher


@pytest.fixture(scope="module")
def varied(rig, clips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("varied")
    return synthesise([str(rig), str(clips)], folder, Order((256, 256), 4, 1), 1)


def test_the_ground_truth_agrees_with_itself(varied):
    joints, parts = varied.record["joints"], varied.record["parts"]
    for sequence in varied.sequences:
        truth = load_file(sequence.folder / ANNOTATIONS)
        projected = truth["joints_3d"] @ truth["intrinsics"].T
        np.testing.assert_allclose(
            projected[..., :2] / projected[..., 2:], truth["joints_2d"], atol=0.01
        )
        depth, normals, labels, matte = (
            sequence.picture(n, 0) for n in ("depth", "normals", "parts", "matte")
        )
        assert ((depth > 0) == (labels > 0)).all() and ((depth > 0) != (matte > 127)).mean() < 0.003
        lengths = np.linalg.norm(normals[depth > 0] / 127.5 - 1, axis=1)
        assert np.abs(lengths - 1).max() < 0.02 and np.median(normals[depth > 0, 2]) > 200
        np.testing.assert_array_equal(
            sequence.picture("rgb", 0)[matte == 0], sequence.background()[matte == 0]
        )
        for joint, part in (("left_eye", "eyes"), ("right_middle2", "right_middle")):
            x, y = truth["joints_2d"][0, joints.index(joint)].astype(int)
            assert parts.index(part) in labels[y - 2 : y + 3, x - 2 : x + 3]
            assert depth[y, x] / 1000 == pytest.approx(
                truth["joints_3d"][0, joints.index(joint), 2], abs=0.05
            )

        rest, turns = (
            sequence.shape().anatomy["joints"],
            list(Rotation.from_rotvec(truth["rotations"][0])),
        )
        places = [truth["joints_3d"][0, 0] * (1, -1, -1)]
        for bone, parent in list(enumerate(PARENTS))[1:]:
            turns[bone] = turns[parent] * turns[bone]
            places.append(places[parent] + turns[parent].apply(rest[bone] - rest[parent]))
        np.testing.assert_allclose(
            np.multiply(places, (1, -1, -1)), truth["joints_3d"][0], atol=0.004
        )


def test_looks_vary_and_a_motion_stays_in_one_split(varied):
    records = [sequence.record for sequence in varied.sequences]
    for setting in ("trunk", "skin", "clothes", "yaw", "key_light", "background"):
        assert len({str(record["look"][setting]) for record in records}) == 4
    assert records[0]["source"] == records[3]["source"]
    assert [record["split"] for record in records] == ["train", "validation", "test", "train"]
    assert (varied.folder / "sheet.png").is_file()


def test_synth_resumes_and_keeps_other_folders(varied, rig, clips, tmp_path):
    folder = shutil.copytree(varied.folder, tmp_path / "dataset")
    first, second = (sequence.path("rgb", 0) for sequence in Dataset.open(folder).sequences[:2])
    second.unlink()
    with pytest.raises(GlosscastError, match="lacks 1 frames"):
        Dataset.open(folder)
    untouched, sources = first.stat().st_mtime_ns, [str(rig), str(clips)]
    again = synthesise(sources, folder, Order((256, 256), 4, 1), 1)
    np.testing.assert_array_equal(*(d.sequences[1].picture("rgb", 0) for d in (again, varied)))
    assert first.stat().st_mtime_ns == untouched
    with pytest.raises(GlosscastError, match="differs in its seed"):
        synthesise(sources, folder, Order((256, 256), 4, 1, seed=1), 1)


def test_the_teacher_dyes_the_top_and_lets_a_hand_shade_it(rig):
    teacher = Teacher(load_character(rig, (160, 160), read_look({"clothes": "#c0c020"})))
    pose = REST.copy()
    arms(pose)[0] = arms(SIGNS["knock, rap"][0])[0]
    arms(pose)[0, layout.PLACE] = -0.3, -0.1, 0.6
    resting, signing = (teacher.render(each)[..., :3].astype(float) for each in (REST, pose))
    top = (resting[..., 2] < 0.4 * resting[..., 1]) & (signing[..., 2] < 0.4 * signing[..., 1])
    assert top.mean() > 0.05 and resting[40:55, 80, 2].max() > 100
    assert np.sum(signing[top, 1] < 0.85 * resting[top, 1]) > 20


def test_a_rig_needs_no_names_eyes_or_fingertips(puppet, tmp_path):
    other = load_character(write_rig(tmp_path / "rig.gltf", ("Eye", "4"), plain=True)).shape
    hands = [Keypoints(shape).of(SIGNS["two hands"][0])[-42:, :2] for shape in (puppet, other)]
    assert np.linalg.norm(hands[0] - hands[1], axis=1).max() < 6


def test_an_unusable_character_names_the_cause(tmp_path):
    with pytest.raises(GlosscastError, match="three bones in all five fingers"):
        load_character(write_rig(tmp_path / "rig.glb", ("Ring2", "Ring3", "Ring4")))
    (tmp_path / "text.glb").write_text("not a model")
    with pytest.raises(GlosscastError, match="cannot be read"):
        load_character(tmp_path / "text.glb")


def test_drawn_poses_go_beyond_a_one_handed_lexicon(ase_motion, puppet):
    random, motion = np.random.default_rng(0), ase_motion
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
