"""Gives the template a person's proportions, from their landmarks."""

import numpy as np

from engine.body import skeleton as bones
from engine.body.skeleton import BONES, arm_bone
from engine.errors import SetupError
from engine.fitting.track import CHIN, ELBOWS, LEFT_EYE, RIGHT_EYE, SHOULDERS, WRISTS, Track
from engine.picture.guide import MATTE, Guide
from engine.picture.proxy import Proxy
from engine.picture.raster import FAR
from engine.picture.size import Size
from engine.pose import REST
from training.holistic import track_pictures
from training.sheets import flattened
from training.signer.template import figure_of
from training.synthetic.anatomy import bind
from training.synthetic.physique import rejointed, reshaped, stretch

FACE_MESH = 468  # MediaPipe's points, without the irises
_LIMBS = (bones.UPPER_ARM, bones.FOREARM), (bones.FOREARM, bones.HAND)


def survey(template: Guide) -> tuple[Track, np.ndarray]:
    """The template as the tracker sees it, and the vertex under each face point, or -1."""
    canvas, mesh = template.canvas(), template.proxy.mesh
    template.draw(REST, canvas)
    picture = flattened(255 * canvas.pixels[..., : MATTE + 1]).astype(np.uint8)
    track = track_pictures((number / 10, picture) for number in range(4)).during(0.25, 1)
    if not np.isfinite(track.face).all():
        raise SetupError("MediaPipe finds no face on the template")
    columns, rows = track.face[0, :FACE_MESH, :2].astype(int).T
    weights = canvas.fragments.weights[rows, columns]
    nearest = np.column_stack([1 - weights.sum(axis=1), weights]).argmax(axis=1)
    vertices = mesh.triangles[canvas.fragments.triangle[rows, columns], nearest].astype(int)
    owners = mesh.bones[vertices, 0]
    on_face = (canvas.fragments.depth[rows, columns] > FAR) & (owners == bones.SKULL)
    return track, np.where(on_face, vertices, -1)


def measures(track: Track) -> np.ndarray:
    """For each frame, in shoulder widths: eyes apart, eyes to chin, eyes above the shoulders,
    and the longer upper arm and forearm."""

    def span(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.linalg.norm((a - b)[..., :2], axis=-1)

    right, left = (track.face[:, eye].mean(axis=1) for eye in (RIGHT_EYE, LEFT_EYE))
    shoulders, elbows, wrists = (track.body[:, joints] for joints in (SHOULDERS, ELBOWS, WRISTS))
    eyes = (right + left) / 2
    inside = [
        ((joint[..., :2] > 0) & (joint[..., :2] < track.size)).all(axis=2)
        for joint in (elbows, wrists)
    ]
    arms = [
        np.where(shown, span(*ends), np.nan)
        for shown, ends in zip(inside, ((shoulders, elbows), (elbows, wrists)), strict=True)
    ]
    lengths = span(right, left), span(eyes, track.face[:, CHIN]), span(eyes, shoulders.mean(axis=1))
    columns = np.column_stack([*lengths, *(np.fmax(*arm.T) for arm in arms)])
    return columns / np.nanmedian(span(shoulders[:, 0], shoulders[:, 1]))


def proportioned(template: Proxy, own: np.ndarray, measured: np.ndarray, size: Size) -> Proxy:
    """`own` are the template's measures, and `measured` the person's."""
    figure, skeleton = figure_of(template), template.skeleton
    across, down, _ = np.clip(np.nanmedian(measured[:, :3], axis=0) / own[0, :3], 0.7, 1.4)
    # Only the hands keep the template's light for skin.
    on_hands = (figure.mesh.weights * bones.IN_HAND[figure.mesh.bones]).sum(axis=1)
    figure = figure._replace(mesh=figure.mesh._replace(skin=on_hands))
    linears = np.tile(np.eye(3), (BONES, 1, 1))
    linears[bones.SKULL : bones.ARMS] = np.diag([across, down, across])
    joints = rejointed(figure.joints, linears)
    rise = (np.nanmedian(measured[:, 2]) - own[0, 2]) * skeleton.width
    lifted = (
        np.clip(rise, -0.25 * skeleton.width, 0.25 * skeleton.width)
        - (joints - figure.joints)[bones.EYES, 1]
    )
    joints[bones.SKULL : bones.ARMS, 1] += lifted
    joints[bones.NECK, 1] += lifted / 3
    proxy = bind(reshaped(figure, joints, linears)).framed(size)
    factors = []
    for lengths, (first, end) in zip(measured.T[3:], _LIMBS, strict=True):
        own_length = np.linalg.norm(joints[arm_bone(0, end)] - joints[arm_bone(0, first)])
        # A limb is foreshortened in most frames, and magnified in some.
        seen = np.isfinite(lengths).sum() > 8
        factors.append(np.nanpercentile(lengths, 70) * skeleton.width / own_length if seen else 1)
    return with_limbs(proxy, np.clip([*factors, np.sqrt(across * down) ** 0.7], 0.88, 1.15))


def with_limbs(proxy: Proxy, factors: np.ndarray) -> Proxy:
    """Upper arms, forearms and hands grow by the three factors."""
    figure, linears = figure_of(proxy), np.tile(np.eye(3), (BONES, 1, 1))
    for side in range(2):
        for factor, limb in zip(factors, _LIMBS, strict=False):
            first, end = (arm_bone(side, bone) for bone in limb)
            linears[first:end] = stretch(figure.joints[end] - figure.joints[first], factor, 1)
    linears[bones.IN_HAND] *= factors[2]
    mesh, joints, tips = reshaped(figure, rejointed(figure.joints, linears), linears)
    return Proxy(mesh, proxy.anatomy | {"joints": joints, "fingertips": tips}, proxy.camera)
