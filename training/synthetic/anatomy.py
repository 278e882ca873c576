"""Measures what the solver and the camera need to know of a body."""

import numpy as np
from scipy import ndimage

from engine.body import skeleton as bones
from engine.body.contact import SLOPE
from engine.body.skeleton import Skeleton, build_skeleton
from engine.errors import GlosscastError
from engine.picture.camera import Camera
from engine.picture.mesh import Mesh
from engine.picture.proxy import Proxy
from engine.picture.raster import FAR, Fragments, rasterise
from engine.picture.size import USUAL_SIZE
from training.synthetic.physique import Figure

HEADROOM = 0.38  # shoulder widths above the hair, for signs made there


def bind(figure: Figure) -> Proxy:
    mesh, joints, tips = figure
    anatomy = {"joints": joints, "fingertips": tips, "surfaces": _surfaces(mesh, joints)}
    anatomy |= _profile(mesh, joints, bones.shoulder_line(joints)[1])
    camera = _camera(build_skeleton(anatomy), mesh.points[:, 1].max(), *USUAL_SIZE)
    return Proxy(mesh, anatomy, camera)


def _camera(skeleton: Skeleton, crown: float, width: int, height: int) -> Camera:
    """From above the head to the hips."""
    viewer, top = skeleton.viewer, crown + HEADROOM * skeleton.width
    scale = height / (top - skeleton.joints[bones.HIPS, 1])
    focal = scale * (viewer[2] - skeleton.chest[2])
    return Camera(width, height, *map(float, (*viewer, focal, (top - viewer[1]) * scale)))


def _profile(mesh: Mesh, joints: np.ndarray, width: float) -> dict[str, np.ndarray]:
    eyes = joints[bones.EYES : bones.EYES + 2].mean(axis=0)
    x, y, z = (mesh.points[:, :3] - eyes).T / width
    middle = np.flatnonzero((np.abs(x) < 0.02) & (y < 0) & (y > -0.45))
    if not len(middle):
        raise GlosscastError("it has no face below its eyes; it must stand upright")
    nose = middle[np.argmax(z[middle] + 0.15 * y[middle])]
    jaw = middle[z[middle] > z[nose] - 0.2]
    chin = jaw[np.argmax(0.5 * z[jaw] - y[jaw])]
    return {"nose": mesh.points[nose, :3], "chin": mesh.points[chin, :3]}


def _surfaces(mesh: Mesh, joints: np.ndarray) -> np.ndarray:
    chest, width = bones.shoulder_line(joints)
    cell, cells = bones.SURFACE_CELL * width, bones.SURFACE_CELLS
    screen = mesh.points[:, :3] - chest
    screen[:, :2] = screen[:, :2] / cell + cells / 2 + 0.5
    owner = mesh.bones[mesh.triangles, 0]
    head = bones.IN_HEAD[owner].any(axis=1)
    arm = bones.IN_ARM[owner].any(axis=1)
    steps = np.arange(-12, 13)
    cone = -SLOPE * cell * np.hypot(*np.meshgrid(steps, steps))
    surfaces = []
    for part in (~head & ~arm, head):
        front = Fragments.empty(cells, cells)
        rasterise(screen.astype(np.float32), mesh.triangles[part], True, front)
        depth = np.where(front.depth > FAR, front.depth, -width)
        surfaces.append(ndimage.grey_dilation(depth, structure=cone, mode="nearest"))
    return np.array(surfaces, np.float32)
