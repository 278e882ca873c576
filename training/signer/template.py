"""Makes a proxy for someone whose mesh is unknown, from another person's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from engine.body import skeleton as bones
from engine.bundle import Bundle, open_bundle
from engine.picture.guide import Guide
from engine.picture.mesh import Mesh
from engine.picture.proxy import Proxy
from engine.picture.surface import Surface
from training.signer.footage import Footage
from training.signer.pulls import pulls
from training.signer.texture import learn_surface, plain_surface
from training.synthetic.physique import Figure, reshaped

# Between the handles that bend the mesh, in shoulder widths.
BODY_SPACING, HEAD_SPACING, HAND_SPACING = 0.11, 0.055, 0.04
HANDLES = 6  # that move one vertex
OUTLINE_STEPS = (8, 8, 4, 4, 2, 2, 1)
OUTLINE_FRAMES = 90
STIFFNESS, EXACT_STIFFNESS = 0.25, 0.03

# Adds pulls of its own to those of a frame, given its number and the vertices in pixels.
Marks = Callable[[int, np.ndarray, np.ndarray], None]


def pretrained() -> Bundle:
    """The networks that new signers start from, and the template."""
    return open_bundle("signer", Path(__file__).parents[1] / "start")


def figure_of(proxy: Proxy) -> Figure:
    return Figure(proxy.mesh, proxy.anatomy["joints"], proxy.anatomy["fingertips"])


def on_skeleton(template: Proxy, person: Proxy) -> Proxy:
    """The template's mesh, stretched over the person's joints. Their mesh is not looked at."""
    old, new = template.skeleton, person.skeleton
    scale, linears = new.width / old.width, np.tile(np.eye(3), (bones.BONES, 1, 1))
    linears[: bones.ARMS] *= scale
    linears[bones.SKULL : bones.ARMS] = np.diag((new.face_unit / old.face_unit)[[0, 1, 0]])
    for side, (before, after) in enumerate(zip(old.limbs, new.limbs, strict=True)):
        sizes = np.full((bones.ARM_BONES, 3), scale)
        for first, end in ((bones.UPPER_ARM, bones.FOREARM), (bones.FOREARM, bones.HAND)):
            lengths = [
                np.linalg.norm(limb.joints[end] - limb.joints[first]) for limb in (before, after)
            ]
            sizes[first:end, 1] = lengths[1] / lengths[0]
        sizes[bones.HAND :] = np.linalg.norm(after.hand.bases) / np.linalg.norm(before.hand.bases)
        sizes[bones.DIGITS :, 1] = (after.hand.lengths / before.hand.lengths).ravel()
        arm = after.unbind.swapaxes(1, 2) @ (sizes[..., None] * before.unbind)
        first = bones.arm_bone(side, 0)
        linears[first : first + bones.ARM_BONES] = arm * np.outer(
            bones.MIRROR**side, bones.MIRROR**side
        )
    # The face is placed by the eyes, wherever the skull's joint lies.
    joints, eyes = new.joints.copy(), slice(bones.EYES, bones.ARMS)
    to_skull = old.joints[bones.SKULL] - old.joints[eyes].mean(axis=0)
    joints[bones.SKULL] = new.joints[eyes].mean(axis=0) + linears[bones.SKULL] @ to_skull
    return replace(person, mesh=reshaped(figure_of(template), joints, linears).mesh)


def fit_outline(
    footage: Footage,
    steps: Sequence[int] = OUTLINE_STEPS,
    surface: Surface | None = None,
    marks: Marks | None = None,
    exact: bool = False,
) -> Proxy:
    """Bends the mesh to the mattes, and to the colours once there is a surface.

    Only `exact` poses can shape the hands, or small details; tracked ones would mangle them.
    """
    proxy = footage.proxy
    binding, roughness = _handles(proxy.mesh, proxy.skeleton.width, exact)
    guide = Guide(proxy, surface or plain_surface(footage.key_light))
    canvas, camera, mesh = guide.canvas(), proxy.camera, proxy.mesh
    pixels = camera.focal / (camera.z - proxy.skeleton.chest[2])
    bent, count = np.zeros(binding.shape[1]), len(mesh.points)
    for step in steps:
        equations = np.zeros((count, 3, 4))
        for index, (pose, frame) in enumerate(zip(footage.poses, footage.frames, strict=True)):
            found, (body, points) = np.zeros((count, 2, 3)), guide.proxy.pose(pose)
            guide.draw(pose, canvas)
            pulls(
                canvas,
                mesh.triangles,
                frame,
                footage.known[index],
                step,
                0.7 * bool(surface),
                found,
            )
            if marks:
                marks(index, camera.project(points), found)
            used = np.flatnonzero(found[:, 0, 0] + found[:, 1, 1] > 1e-5)
            turns = np.einsum(
                "vk,vkij->vij", mesh.weights[used], body.rotations[mesh.bones[used], :2]
            )
            turns[:, 1] *= -1
            sides = np.concatenate([found[used, :, :2] @ turns, found[used, :, 2:]], axis=2)
            equations[used] += turns.swapaxes(1, 2) @ sides / len(footage.poses)
        blocks = sparse.bsr_array((equations[..., :3], np.arange(count), np.arange(count + 1)))
        stiffness = (EXACT_STIFFNESS if exact else STIFFNESS) * roughness * (camera.scale / 480)
        wanted = binding.T @ equations[..., 3].ravel() - 0.15 * stiffness @ bent
        bent += spsolve((binding.T @ blocks @ binding + stiffness).tocsc(), wanted)
        points = mesh.points.copy()
        points[:, :3] += (binding @ bent).reshape(-1, 3) / pixels
        guide.proxy = replace(proxy, mesh=mesh._replace(points=points))
    return guide.proxy


def _handles(mesh: Mesh, width: float, hands: bool) -> tuple[sparse.csr_array, sparse.csr_array]:
    """From the handles' offsets to the vertices', and the cost of their differences."""
    positions, owners, fixed = mesh.points[:, :3], mesh.bones[:, 0], bones.IN_HAND & (not hands)
    parts = [bones.IN_HEAD[owners], bones.IN_HAND[owners]]
    spacing = width * np.select(parts, [HEAD_SPACING, HAND_SPACING], BODY_SPACING)[:, None]
    cells = np.hstack([np.floor(positions / spacing), spacing])[~fixed[owners]]
    handles = positions[~fixed[owners]][np.unique(cells, axis=0, return_index=True)[1]]
    tree = KDTree(handles)
    distances, nearest = tree.query(positions, HANDLES + 1)
    weights = np.square(1.001 - distances[:, :-1] / distances[:, -1:])
    free = 1 - (mesh.weights * fixed[mesh.bones]).sum(axis=1, keepdims=True)
    weights *= free / weights.sum(axis=1, keepdims=True)
    starts = np.arange(len(positions) + 1) * HANDLES
    shape = len(positions), len(handles)
    binding = sparse.csr_array((weights.ravel(), nearest[:, :-1].ravel(), starts), shape)
    same = sparse.eye_array(len(handles), format="csr")
    neighbours = tree.query(handles, HANDLES + 1)[1][:, 1:]
    differences = same[np.arange(len(handles)).repeat(HANDLES)] - same[neighbours.ravel()]
    roughness = differences.T @ differences / HANDLES + 0.004 * same
    return sparse.kron(binding, np.eye(3), "csr"), sparse.kron(roughness, np.eye(3), "csr")


def from_template(template: Proxy, footage: Footage) -> Footage:
    """The footage of a synthetic person, with the proxy that a real one would get."""
    footage = replace(footage, proxy=on_skeleton(template, footage.proxy), albedo=None)
    few = footage.some(OUTLINE_FRAMES)
    few = replace(few, proxy=fit_outline(few.some(OUTLINE_FRAMES // 3), exact=True))
    for steps in ((2, 2), (1, 1)):
        few = replace(few, proxy=fit_outline(few, steps, learn_surface(few)[0], exact=True))
    return replace(footage, proxy=few.proxy)
