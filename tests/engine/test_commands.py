import av
import numpy as np
import pytest
from pose_format import Pose

from engine.bundle import open_bundle
from engine.generator import load_generator
from engine.notation.planner import Planner
from engine.performer import perform
from engine.runtimes.onnx import OnnxRuntime


def decoded(path):
    with av.open(path) as file:
        stream = file.streams.video[0]
        assert (stream.cctx.name, stream.average_rate) == ("h264", 30)
        return [frame.to_ndarray(format="rgb24") for frame in file.decode(stream)]


def test_render_writes_the_performers_frames(command, tmp_path, ase, forecaster):
    command("engine", "render", "hello mom", "-o", tmp_path / "new" / "out.mp4")
    frames, moments = (
        decoded(tmp_path / "new" / "out.mp4"),
        list(perform(Planner(ase).plan("HELLO MOMMY"), forecaster)),
    )
    assert len(frames) == len(moments)
    rgba = load_generator(open_bundle("signer"), OnnxRuntime()).step(
        moments[40].pose[None], [None], [None]
    )[0][0]
    errors = [
        np.abs(frames[i].astype(int) - rgba[..., :3])[rgba[..., 3] == 255].mean() for i in (40, 0)
    ]
    assert errors[0] < 4 < errors[1] / 2


def test_a_pose_file_opens_in_the_library_and_can_be_performed(command, tmp_path):
    command("engine", "render", "HELLO PLEASE", "-o", tmp_path / "first.pose")
    command("engine", "render", "--pose", tmp_path / "first.pose", "-o", tmp_path / "second.pose")
    command(
        "engine",
        "render",
        "--pose",
        tmp_path / "first.pose",
        "-o",
        tmp_path / "out.mp4",
        "--speed",
        2,
    )
    first, second = (
        Pose.read((tmp_path / f"{name}.pose").read_bytes()) for name in ("first", "second")
    )
    assert first.body.data.shape[1:] == (1, 96, 3) and first.body.fps == 30
    hands = [
        pose.get_components(["RIGHT_HAND_LANDMARKS"]).body.data[15:70, ..., :2]
        for pose in (first, second)
    ]
    assert np.linalg.norm(hands[0] - hands[1], axis=-1).mean() < 8
    assert len(decoded(tmp_path / "out.mp4")) == pytest.approx(len(first.body.data) / 2, abs=1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["HELO"], "try HELLO"),
        ([], "either glosses or --pose"),
        (["HELLO", "--speed", 9], "speed must be"),
        (["--pose", __file__], "cannot be read as a .pose file"),
        (["HELLO", "--runtime", "tensorrt"], "TensorRT"),
    ],
)
def test_a_refused_render_leaves_the_old_file(command, tmp_path, words, cause):
    (tmp_path / "out.mp4").write_text("mine")
    assert (
        cause
        in command("engine", "render", *words, "-o", tmp_path / "out.mp4", succeeds=False).stderr
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_list(command, ase):
    assert "charcoal" in command("glosscast", "engine", "list").stdout
    assert command("engine", "list", "--lexicon", "ase").stdout.split() == [
        e.gloss for e in ase.entries
    ]
