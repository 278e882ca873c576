"""A signer's shape: the mesh, its skeleton, and the camera that frames it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from engine.body.geometry import rotation_of
from engine.body.skeleton import EYES, Skeleton, build_skeleton
from engine.body.solver import Body, solve
from engine.picture.camera import Camera
from engine.picture.mesh import Mesh, deform
from engine.picture.size import Size
from engine.pose import FACE

FINGER_MARGIN = 0.05  # shoulder widths between a joint and the picture's side
HALF_PRECISION = ("weights", "skin", "shape_offsets")
INDICES = ("triangles", "shape_vertices")


@dataclass(frozen=True)
class Proxy:
    mesh: Mesh
    anatomy: dict[str, np.ndarray]  # what `build_skeleton` takes
    camera: Camera

    @cached_property
    def skeleton(self) -> Skeleton:
        skeleton, camera = build_skeleton(self.anatomy), self.camera
        in_view = camera.width / 2 / camera.focal * (camera.z - skeleton.chest[2])
        return skeleton._replace(reach=in_view - FINGER_MARGIN * skeleton.width)

    @cached_property
    def face_centre(self) -> np.ndarray:
        return (self.skeleton.nose + self.skeleton.joints[EYES : EYES + 2].mean(axis=0)) / 2

    def framed(self, size: Size) -> Self:
        return replace(self, camera=self.camera.framed(*size))

    def pose(self, pose: np.ndarray) -> tuple[Body, np.ndarray]:
        """The joints, and each vertex's position and normal."""
        body = solve(self.skeleton, pose)
        if self.camera.yaw or self.camera.pitch:
            turn, pivot = rotation_of(self.camera.pitch, self.camera.yaw, 0.0), self.skeleton.chest
            joints, hands = ((points - pivot) @ turn.T + pivot for points in body[1:])
            body = Body(turn @ body.rotations, joints, hands)
        return body, deform(self.mesh, self.skeleton, body, pose[FACE])

    def to_arrays(self) -> dict[str, np.ndarray]:
        mesh, index = self.mesh._asdict(), np.min_scalar_type(len(self.mesh.points))
        mesh |= {name: mesh[name].astype(np.float16) for name in HALF_PRECISION}
        mesh |= {name: mesh[name].astype(index) for name in INDICES}
        arrays = mesh | self.anatomy | {"camera": np.array(self.camera)}
        return {name: np.ascontiguousarray(value) for name, value in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        rest = arrays | {name: arrays[name].astype(np.float32) for name in HALF_PRECISION}
        rest |= {name: arrays[name].astype(np.uint32) for name in INDICES}
        mesh = Mesh(*(rest.pop(field) for field in Mesh._fields))
        # Rounded weights no longer add up to one, which would move vertices by a pixel.
        mesh.weights[:] /= mesh.weights.sum(axis=1, keepdims=True)
        width, height, *lens = rest.pop("camera").tolist()
        return cls(mesh, rest, Camera(int(width), int(height), *lens))
