"""Keeps the networks from learning to blur a real person's fingers.

A drawn finger lies a pixel or two off the filmed one, and the safest answer to that is a blur. So
the hands that are learned from are the pretrained networks' own, with the footage's broad shading.
"""

from dataclasses import replace

import cv2
import numpy as np
from tqdm import tqdm

from engine.body.skeleton import IN_HAND
from engine.generator import GuidedGenerator, load_graphs
from engine.picture.guide import Canvas, Guide
from engine.picture.raster import FAR
from engine.runtimes.onnx import OnnxRuntime
from engine.scheduler import AT_REST
from training.sheets import premultiplied
from training.signer.footage import Footage
from training.signer.template import pretrained

BROAD = 1 / 90  # of the picture's scale
LEAST, MOST = 0.7, 1.35  # of the drawn brightness; a hand that the studio left dark must still read


def hand_pixels(guide: Guide, canvas: Canvas) -> np.ndarray:
    mesh, camera, (depth, triangle, _) = guide.proxy.mesh, guide.proxy.camera, canvas.fragments
    hands = IN_HAND[mesh.bones[mesh.triangles[:, 0], 0]][triangle] & (depth > FAR)
    return hands[: camera.height, : camera.width]


def with_sharp_hands(guide: Guide, footage: Footage) -> tuple[Guide, Footage]:
    camera, canvas = guide.proxy.camera, guide.canvas()
    generator = GuidedGenerator(guide, *load_graphs(pretrained(), OnnxRuntime(), camera.size))
    spread, frames = BROAD * camera.scale, []

    def blurred(picture: np.ndarray) -> np.ndarray:
        return np.atleast_3d(cv2.GaussianBlur(picture.astype(np.float32), (0, 0), spread))

    for pose, frame in zip(tqdm(footage.poses, "hands", leave=False), footage.frames, strict=True):
        guide.draw(pose, canvas)
        hands = hand_pixels(guide, canvas)[..., None]
        drawn = premultiplied(generator.step(pose[None], [AT_REST], [None])[0][0])
        filmed, made = (
            blurred(each[..., :3].mean(axis=2) * hands[..., 0]) for each in (frame, drawn)
        )
        drawn[..., :3] *= 1 + hands * (np.clip((filmed + 1) / (made + 1), LEAST, MOST) - 1)
        near = np.minimum(8 * blurred(hands), 1)
        # They cannot move an outline either, and would darken it instead.
        true, matte = frame.astype(np.float32), drawn[..., 3:]
        true *= np.minimum(matte / (true[..., 3:] + 1e-3), 1)
        true += drawn * (1 - true[..., 3:] / (matte + 1e-3))
        frames.append(np.clip(true + near * (drawn - true) + 0.5, 0, 255).astype(np.uint8))
    return guide, replace(footage, frames=frames)
