import av
import numpy as np
import torch

from engine.body.solver import solve
from engine.bundle import open_bundle
from engine.encoder import Encoder
from engine.generator import GuidedGenerator
from engine.picture import compose
from engine.picture.colour import BACKGROUND
from engine.picture.guide import CHANNELS, REGION
from engine.picture.outline import neighbours_of, smooth_outline
from engine.picture.raster import FAR, Fragments, rasterise
from engine.pose import REST, mirror
from engine.runtimes.onnx import OnnxRuntime
from engine.scheduler import AT_REST
from tests.fixtures.signs import SIGNS
from training.signer.finishing import with_details

RANDOM = np.random.default_rng(0)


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
    pixels, box = RANDOM.random((160, 192, CHANNELS), np.float32), np.array([0, 160, 0, 192])
    planes = torch.tensor(pixels).permute(2, 0, 1)
    small = np.empty((CHANNELS, 40, 48), np.float32)
    compose.shrink(pixels, box, small)
    np.testing.assert_allclose(small, torch.nn.functional.avg_pool2d(planes, 4), atol=1e-5)

    gain = RANDOM.random((64, 20, 24), np.float32)
    compose.apply_gain(pixels, box, gain)
    planes[:3] *= 1 + torch.pixel_shuffle(torch.tensor(gain), 8)
    np.testing.assert_allclose(pixels, planes.permute(1, 2, 0), atol=1e-5)

    region = np.empty((CHANNELS, REGION, REGION), np.float32)
    compose.cut_region(pixels, 16, 32, region)
    details = 0.1 * RANDOM.random((1, 16, REGION // 2, REGION // 2), np.float32)
    expected = with_details(torch.tensor(region[None]), torch.tensor(details))[0].permute(1, 2, 0)
    # Two regions at one place must do what one does.
    compose.apply_details(pixels, np.array([[16, 32]] * 2), np.vstack([details] * 2))
    inner = np.s_[compose.FEATHER : -compose.FEATHER]
    np.testing.assert_allclose(
        pixels[16:, 32:176][inner, inner, :4], expected[inner, inner], atol=1e-5
    )
    np.testing.assert_allclose(pixels[:17], planes.permute(1, 2, 0)[:17], atol=1e-5)


def test_a_frame_depends_on_its_pose_alone():
    poses = np.array([SIGNS["wave"][0], mirror(SIGNS["wave"][6]), SIGNS["two hands"][0], REST])
    generator = GuidedGenerator(open_bundle("signer"), OnnxRuntime())
    alone = [generator.step(pose[None], [AT_REST], [None])[0][0] for pose in poses]
    together, _ = generator.step(poses, [AT_REST] * 4, [None] * 4)
    assert np.abs(together.astype(int) - alone).max() <= 1
    assert together.shape == (4, 480, 640, 4)
    assert not together[:, :, :20].any() and (together[:, 300, 320, 3] == 255).all()


def test_colours_survive_encoding():
    rgba = np.zeros((64, 128, 4), np.uint8)
    rgba[:, 32:64], rgba[:, 64:96], rgba[:, 96:] = (
        (220, 150, 120, 255),
        (0, 200, 40, 255),
        (0, 0, 0, 128),
    )
    decoder = av.VideoCodecContext.create("h264", "r")
    decoder.thread_count = 1
    (frame,) = decoder.decode(Encoder(128, 64).encode(rgba, 0))
    expected = [BACKGROUND, (220, 150, 120), (0, 200, 40), np.array(BACKGROUND) / 2]
    np.testing.assert_allclose(frame.to_ndarray(format="rgb24")[32, 16::32], expected, atol=4)


def test_every_built_in_sign_stays_in_the_picture(ase, fsl, guide):
    proxy, camera = guide.proxy, guide.proxy.camera
    for entry in (*ase.entries, *fsl.entries):
        hands = np.concatenate(
            [solve(proxy.skeleton, pose).hands[:, :21] for pose in entry.motion[::3]]
        )
        x, y, _ = camera.project(hands.reshape(-1, 3)).T
        assert x.min() >= 0 and x.max() <= camera.width and y.min() >= 0, entry.gloss
