"""A real person's texture: what the footage shows, and the template's where it cannot."""

from dataclasses import replace

import cv2
import numpy as np

from engine.body import skeleton as bones
from engine.generator import load_guide
from engine.picture.guide import Guide
from engine.picture.mesh import Mesh, shape_face
from engine.picture.proxy import Proxy
from engine.picture.shadow import Shadows
from engine.picture.surface import Surface
from engine.pose import FACE, POSE_SIZE, face_index
from training.person.sharpening import hand_pixels
from training.signer.footage import Footage
from training.signer.template import pretrained
from training.signer.texture import learn_surface, plain_surface, texture_shape
from training.synthetic.atlas import outward, pieces_of, texels_at, vertices_of_texels

FEW_FRAMES = 8  # with fewer, light cannot be told from texture, and hands are not seen all round
HAND_BLUR = 1 / 120  # of the texture's side
HAND_RIM = 0.16  # of the picture's scale
MOUTH_REACH = 0.13  # shoulder widths from the middle
KEY_LIGHTS = [(across / 4, up / 4) for across in range(-4, 5) for up in range(5)]


def personal_surface(footage: Footage) -> Surface:
    start, mesh, side = load_guide(pretrained()), footage.proxy.mesh, texture_shape(footage)[0]
    template, skin = start.surface, start.proxy.mesh.skin
    vertices, used = vertices_of_texels(mesh, (side, side))
    vertices = vertices[outward(used)]
    hands, inner = bones.IN_HAND[mesh.bones[vertices, 0]], _inner(footage.proxy)[vertices]
    face = used & bones.IN_HEAD[mesh.bones[vertices, 0]] & (skin[vertices] > 0.9) & ~inner

    def believable(uv: np.ndarray, colours: np.ndarray) -> np.ndarray:
        """A finger that is tracked a pixel out lies on the shirt."""
        texels = texels_at(uv, used.shape)
        hues = (colours + 0.03) / (colours + 0.03).sum(axis=1, keepdims=True)
        usual = np.median(hues[face[texels]], axis=0)
        near = np.linalg.norm(hues - usual, axis=1) < max(0.7 * np.linalg.norm(usual - 1 / 3), 0.04)
        return near | ~hands[texels]

    def amend(light: np.ndarray) -> np.ndarray:
        """Hands are never tracked well enough to learn the shading that parts their fingers."""
        on_skin = template.light[:, :, ::2] + template.light[:, :, 1::2]
        on_skin = on_skin[:, ::-1] if footage.key_light[0] * template.key_light[0] < 0 else on_skin
        light = light.copy()
        light[:, :, ::2] = on_skin if few else light[:, :, ::2]
        light[:, :, 1::2] = on_skin - light[:, :, ::2]
        return light

    few = len(footage.poses) < FEW_FRAMES
    learned, evidence = learn_surface(
        _without_hands(footage) if few else footage, amend, believable
    )
    middle = learned.light[4:-4, 4:-4].mean(axis=(0, 1))
    own, seen = learned.texture.astype(np.float32), used & (cv2.blur(evidence, (5, 5)) > 0.02)
    borrowed = cv2.resize(template.texture, (side, side)).astype(np.float32) + 4
    face_tone = tone = (
        np.median((own / borrowed)[face & seen], axis=0) * middle[0] / (middle[0] + middle[1])
    )
    if not few and (hands & seen).any():
        # A hand takes its colours from the footage, but its lines from the template.
        weight = (np.minimum(evidence, 3) * (hands & used))[..., None].astype(np.float32)
        sums = [cv2.GaussianBlur(v * weight, (0, 0), HAND_BLUR * side) for v in (own, borrowed)]
        usual = (face_tone + np.median((own / borrowed)[hands & seen], axis=0)) / 2
        tone = (sums[0] + 300 * usual) / (sums[1] + 300)
    light = middle[0] / template.light[4:-4, 4:-4, :2].mean(axis=(0, 1)).sum(axis=0)
    exposure = min(float(np.median((own / borrowed)[face & seen] * light)) ** 0.3, 1)
    around = cv2.blur(own[outward(seen & ~hands & ~inner)], (9, 9))
    texture = np.where(seen[..., None], own, around)[outward(used)]
    # Blinks are left out of the footage, so it shows nothing of the lids but the eyes below them.
    lids = cv2.blur(_lids(mesh)[vertices], (5, 5))[..., None]
    texture += lids * (borrowed * np.median((own / borrowed)[face & seen], axis=0) - texture)
    texture = texture + cv2.blur(mesh.skin[vertices], (5, 5))[..., None] * (
        borrowed * tone - texture
    )
    texture = np.where(inner[..., None], borrowed * 0.85 * exposure / light, texture)
    return replace(learned, texture=np.clip(texture, 0, 255).round().astype(np.uint8))


def _without_hands(footage: Footage) -> Footage:
    """No other frame would outvote the rim of a hand that is left on the chest."""
    guide, frames = Guide(footage.proxy, plain_surface(footage.key_light)), []
    canvas, side = guide.canvas(), round(HAND_RIM * footage.proxy.camera.scale)
    for pose, frame in zip(footage.poses, footage.frames, strict=True):
        guide.draw(pose, canvas)
        near = cv2.dilate(
            hand_pixels(guide, canvas).astype(np.uint8), np.ones((side, side), np.uint8)
        )
        frames.append(frame * (1 - near[..., None]))
    return replace(footage, frames=frames)


def _lids(mesh: Mesh) -> np.ndarray:
    """How much of an eyelid each vertex is."""
    blink, travel = np.zeros(POSE_SIZE, np.float32), np.zeros_like(mesh.points)
    blink[face_index("eyeBlink")] = 1
    shape_face(mesh, blink[FACE], travel)
    distances = np.linalg.norm(travel[:, :3], axis=1)
    return np.clip(4 * distances / distances.max() - 1, 0, 1)


def _inner(proxy: Proxy) -> np.ndarray:
    """The vertices of eyes, teeth and tongue, which are too small and too hidden to be learned."""
    mesh, skeleton, pieces = proxy.mesh, proxy.skeleton, pieces_of(proxy.mesh)
    across, up, _ = (mesh.points[:, :3] - skeleton.nose).T / skeleton.width
    elsewhere = (np.abs(across) > MOUTH_REACH) | (np.abs(up + 0.12) > MOUTH_REACH)
    return (np.bincount(pieces, elsewhere) == 0)[pieces] | bones.IN_EYE[mesh.bones[:, 0]]


def key_light_of(footage: Footage) -> np.ndarray:
    """The direction whose shadows best follow how each vertex darkens from frame to frame."""
    proxy = footage.proxy
    if len(footage.poses) < FEW_FRAMES:
        return load_guide(pretrained()).surface.key_light
    guide = Guide(proxy, plain_surface(footage.key_light))
    canvas, posed, shades = guide.canvas(), [], []
    for pose, frame in zip(footage.poses, footage.frames, strict=True):
        guide.draw(pose, canvas)
        posed.append(proxy.pose(pose)[1])
        x, y, z = proxy.camera.project(posed[-1]).T
        pixels = tuple(np.clip([y, x], 0, np.array(frame.shape[:2])[:, None] - 1).astype(int))
        shown = (np.abs(canvas.fragments.depth[pixels] - z) < 0.01) & (frame[pixels][:, 3] > 250)
        shades.append(np.where(shown, np.log(frame[pixels][:, :3].mean(axis=1) + 8), np.nan))
    shade = np.ma.masked_invalid(shades)[:, trunk := ~bones.IN_ARM[proxy.mesh.bones[:, 0]]]
    shade = np.clip(shade - np.ma.median(shade, axis=0), -0.7, 0.3).filled(np.nan)

    def agreement(key: tuple[float, float]) -> float:
        shadows = Shadows(proxy.mesh, proxy.skeleton, np.array(key))
        cast = np.array([shadows.of(points)[trunk] for points in posed])
        cast = (cast - cast.mean(axis=0))[np.isfinite(shade)]
        return float(-cast @ shade[np.isfinite(shade)] / (np.linalg.norm(cast) + 1e-9))

    return np.array(max(KEY_LIGHTS, key=agreement), np.float32)
