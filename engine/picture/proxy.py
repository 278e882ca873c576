"""A signer's shape: the mesh, its skeleton, and the camera that frames it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from engine.body.skeleton import Skeleton, build_skeleton
from engine.body.solver import Body, solve
from engine.picture.camera import Camera
from engine.picture.mesh import Mesh, deform
from engine.pose import FACE


@dataclass(frozen=True)
class Proxy:
    mesh: Mesh
    anatomy: dict[str, np.ndarray]  # what `build_skeleton` takes
    camera: Camera

    @cached_property
    def skeleton(self) -> Skeleton:
        return build_skeleton(self.anatomy)

    def pose(self, pose: np.ndarray) -> tuple[Body, np.ndarray]:
        """The joints, and each vertex's position and normal."""
        body = solve(self.skeleton, pose)
        return body, deform(self.mesh, self.skeleton, body, pose[FACE])

    def to_arrays(self) -> dict[str, np.ndarray]:
        mesh = self.mesh._replace(shape_offsets=self.mesh.shape_offsets.astype(np.float16))
        return mesh._asdict() | self.anatomy | {"camera": np.array(self.camera)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        rest = dict(arrays)
        mesh = Mesh(*(rest.pop(field) for field in Mesh._fields))
        width, height, *lens = rest.pop("camera").tolist()
        mesh = mesh._replace(shape_offsets=mesh.shape_offsets.astype(np.float32))
        return cls(mesh, rest, Camera(int(width), int(height), *lens))
