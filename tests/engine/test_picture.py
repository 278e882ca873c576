import av
import numpy as np
import pytest
import torch
from PIL import Image

from engine.body.skeleton import CHEST
from engine.body.solver import solve
from engine.bundle import built_in, open_bundle
from engine.encoder import Encoder
from engine.generator import load_generator, load_proxy
from engine.picture import compose
from engine.picture.background import load_background
from engine.picture.guide import CHANNELS
from engine.picture.outline import neighbours_of, smooth_outline
from engine.picture.raster import FAR, Fragments, rasterise
from engine.picture.shadow import Shadows
from engine.plan import LARGEST_NUMBER, plan_poses
from engine.pose import PLACE, REST, arms, mirror
from engine.runtimes.onnx import OnnxRuntime
from engine.scheduler import AT_REST
from tests.fixtures.signs import SIGNS
from training.sheets import premultiplied
from training.signer.finishing import with_details

RANDOM = np.random.default_rng(0)
REGION, FEATHER = 144, 12


def test_the_rasteriser_agrees_with_plain_numpy():
    screen = RANDOM.uniform(-10, 60, (90, 3)).astype(np.float32)
    triangles, fragments = np.arange(90, dtype=np.uint32).reshape(-1, 3), Fragments.empty(40, 50)
    rasterise(screen, triangles, True, fragments)
    rows, columns = np.mgrid[:40, :50] + 0.5
    pixels, expected = np.stack([columns, rows, np.ones_like(rows)], -1), np.full((40, 50), FAR)
    for corners in screen[triangles]:
        weights = pixels @ np.linalg.inv(np.column_stack([corners[:, :2], np.ones(3)]))
        expected = np.maximum(
            expected, np.where((weights >= 0).all(-1), weights @ corners[:, 2], FAR)
        )
    assert (np.abs(fragments.depth - expected) > 0.01).mean() < 0.002


def test_a_smoothed_outline_is_near_the_true_coverage():
    angles = np.linspace(0, 2 * np.pi, 12)[:-1]
    screen = np.column_stack(
        [20.3 + 15 * np.cos(angles), 20.1 - 15 * np.sin(angles), 0 * angles]
    ).astype(np.float32)
    triangles = np.array([(0, i, i + 1) for i in range(1, 10)], np.uint32)
    plain, fine = Fragments.empty(40, 40), Fragments.empty(640, 640)
    facing = rasterise(screen, triangles, False, plain)
    rasterise(16 * screen, triangles, False, fine)
    truth = (fine.depth > FAR).reshape(40, 16, 40, 16).mean(axis=(1, 3))
    canvas = (plain.depth > FAR).astype(np.float32)[..., None]
    jagged = np.abs(canvas[..., 0] - truth).sum()
    smooth_outline(
        screen, triangles, neighbours_of(screen, triangles), facing, plain.depth, 0.1, canvas
    )
    assert np.abs(canvas[..., 0] - truth).sum() < 0.25 * jagged


def test_compositing_does_what_training_assumes():
    pixels, spans = (
        RANDOM.uniform(0.1, 0.4, (160, 192, CHANNELS)).astype("f"),
        np.tile((0, 192), (160, 1)),
    )
    pixels[..., 3] += 0.5
    planes = torch.tensor(pixels).permute(2, 0, 1)
    small = np.empty((40, 48, CHANNELS), np.float32)
    compose.shrink(pixels, spans, 0, small)
    np.testing.assert_allclose(
        small, torch.nn.functional.avg_pool2d(planes, 4).permute(1, 2, 0), atol=1e-5
    )

    gain, region = (
        0.3 * RANDOM.random((20, 24, 64), np.float32),
        np.empty((REGION, REGION, CHANNELS), np.float32),
    )
    compose.cut_region(pixels, gain, 0, 16, 32, region)
    planes[:3] *= 1 + torch.pixel_shuffle(torch.tensor(gain).permute(2, 0, 1), 8)
    np.testing.assert_allclose(region, planes[:, 16:, 32:176].permute(1, 2, 0), atol=1e-5)

    details, frame = (
        0.1 * RANDOM.random((1, REGION // 2, REGION // 2, 16), np.float32),
        np.zeros((160, 192, 4), np.uint8),
    )
    expected = with_details(
        planes[None, :, 16:, 32:176], torch.tensor(details).permute(0, 3, 1, 2)
    )[0]
    # Two regions at one place must do what one does.
    compose.finish(
        pixels, spans, gain, 0, np.array([[16, 32]] * 2), np.vstack([details] * 2), frame
    )
    made, inner = premultiplied(frame).transpose(2, 0, 1) / 255, np.s_[FEATHER:-FEATHER]
    np.testing.assert_allclose(
        made[:, 16:, 32:176][:, inner, inner], expected[:, inner, inner], atol=1 / 255
    )
    np.testing.assert_allclose(made[:, :17], planes[:4, :17], atol=1 / 255)


def test_a_frame_depends_on_its_pose_alone():
    poses = np.array([SIGNS["wave"][0], mirror(SIGNS["wave"][6]), SIGNS["two hands"][0], REST])
    generator = load_generator(open_bundle("signer"), OnnxRuntime())
    alone = [generator.step(pose[None], [AT_REST], [None])[0][0] for pose in poses]
    together, _ = generator.step(poses, [AT_REST] * 4, [None] * 4)
    assert np.abs(together.astype(int) - alone).max() <= 1
    assert together.shape == (4, 480, 640, 4)
    assert not together[:, :, :20].any() and (together[:, 300, 320, 3] == 255).all()


def test_a_moving_figure_leaves_no_trail_in_the_video():
    background, moving = (
        load_background("#785028", (200, 64)),
        Encoder(load_background("#785028", (200, 64))),
    )
    for number, left in enumerate((0, 170, 40, 200)):
        rgba, fresh = np.zeros((64, 200, 4), np.uint8), Encoder(background)
        rgba[9 : 20 + number, left : left + 30] = 255
        for encoder in (moving, fresh):
            encoder.encode(rgba, number)
        np.testing.assert_array_equal(moving._planes, fresh._planes)


def test_colours_survive_encoding():
    rgba = np.zeros((64, 128, 4), np.uint8)
    rgba[:, 32:64], rgba[:, 64:96], rgba[:, 96:] = (
        (220, 150, 120, 255),
        (0, 200, 40, 255),
        (0, 0, 0, 128),
    )
    decoder = av.VideoCodecContext.create("h264", "r")
    decoder.thread_count = 1
    (frame,) = decoder.decode(Encoder(load_background("#785028", (128, 64))).encode(rgba, 0))
    expected = [(120, 80, 40), (220, 150, 120), (0, 200, 40), (60, 40, 20)]
    np.testing.assert_allclose(frame.to_ndarray(format="rgb24")[32, 16::32], expected, atol=4)


@pytest.mark.parametrize("size", [(640, 480), (480, 640)])
@pytest.mark.parametrize("signer", built_in("signer"))
def test_every_built_in_sign_stays_in_the_picture(ase, fsl, signer, size):
    proxy = load_proxy(open_bundle("signer", signer), size)
    for entry in (*ase.entries, *fsl.entries):
        hands = np.concatenate(
            [solve(proxy.skeleton, pose).hands[:, :21] for pose in entry.motion[::4]]
        )
        x, y, _ = proxy.camera.project(hands.reshape(-1, 3)).T
        assert x.min() >= 0 and x.max() <= size[0] and y.min() >= 0, entry.gloss


@pytest.mark.parametrize("size", [(1280, 720), (480, 640), (720, 1280), (402, 322)])
def test_another_size_shows_the_same_signer(size):
    def drawn(size):
        generator = load_generator(open_bundle("signer"), OnnxRuntime(), size)
        frame = generator.step(SIGNS["wave"][:1], [AT_REST], [None])[0][0]
        camera = generator.guide.proxy.camera
        assert frame.shape == (size[1], size[0], 4) and frame[-1, size[0] // 2 - 30, 3] == 255
        top = camera.horizon - camera.framed(640, 480).horizon * camera.scale / 480
        box = (size[0] - camera.scale) / 2, top, (size[0] + camera.scale) / 2, top + camera.scale
        return np.array(Image.fromarray(frame).resize((120, 120), box=box), float)

    assert np.abs(drawn(size) - drawn((640, 480))).mean() < 1.5


def test_a_hand_shades_the_chest_away_from_the_light(guide):
    pose, mesh, skeleton = REST.copy(), guide.proxy.mesh, guide.proxy.skeleton
    arms(pose)[0] = arms(SIGNS["wave"][0])[0]
    arms(pose)[0, PLACE] = -0.1, -0.2, 0.7
    _, points = guide.proxy.pose(pose)
    chest = (mesh.bones[:, 0] <= CHEST) & (mesh.points[:, 5] > 0.5)

    def darkest(key):
        shadows = Shadows(mesh, skeleton, np.array(key)).of(points)[chest]
        assert shadows.max() > 0.4 > 10 * np.percentile(shadows, 10)
        return np.average(points[chest, 0], weights=shadows**4)

    assert darkest((0.5, 0)) < darkest((0, 0)) - 0.02 < darkest((-0.5, 0)) - 0.04


def test_any_pose_that_a_client_may_send_can_be_drawn():
    generator, chooser = (
        load_generator(open_bundle("signer"), OnnxRuntime()),
        np.random.default_rng(0),
    )
    for share in np.repeat([0.02, 0.2, 1], 20):
        wild = chooser.uniform(-LARGEST_NUMBER, LARGEST_NUMBER, len(REST))
        pose = plan_poses([np.where(chooser.random(len(REST)) < share, wild, REST)])
        frames, _ = generator.step(pose.items[0].strokes[0].motion, [None], [None])
        assert frames.shape == (1, 480, 640, 4)
