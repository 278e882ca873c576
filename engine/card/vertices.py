"""Poses the mesh, and lights each vertex."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.picture import shadow
from engine.picture.guide import Guide
from engine.picture.mesh import NEGLIGIBLE_WEIGHT
from engine.picture.surface import LIGHT_STEPS

# The shadow volume's reach from the chest, in shoulder widths: behind and ahead, then to each side.
BEHIND, AHEAD, AROUND = 0.8, 2.2, 3.2
CORNERS = [(i, j, k) for i in (0, 1) for j in (0, 1) for k in (0, 1)]


class Vertices(nn.Module):
    def __init__(self, guide: Guide, device: str) -> None:
        super().__init__()

        def kept(values: object, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.tensor(np.array(values), dtype=dtype, device=device)

        mesh, skeleton, self._camera = guide.proxy.mesh, guide.proxy.skeleton, guide.proxy.camera
        moved, rows = np.unique(mesh.shape_vertices, return_inverse=True)
        shapes = np.zeros((len(mesh.shape_starts) - 1, len(moved), 6), np.float32)
        shapes[np.arange(len(shapes)).repeat(np.diff(mesh.shape_starts)), rows] = mesh.shape_offsets
        weights = np.zeros((len(mesh.points), len(skeleton.joints)), np.float32)
        np.add.at(weights, (np.arange(len(weights))[:, None], mesh.bones), mesh.weights)
        self._points, self._weights, self._uv = kept(mesh.points), kept(weights), kept(mesh.uv)
        self._moved, self._shapes = kept(moved.astype(int), torch.long), kept(shapes).flatten(1)
        self._skin, self._areas = kept(mesh.skin)[:, None], kept(guide.shadows.areas)
        self._light = kept(guide.surface.light).flatten(2).permute(2, 0, 1)[None]
        self._chest, self._width = float(skeleton.chest[2]), float(skeleton.width)

        # Slice, row and column, sheared so that light runs straight through the slices.
        across, up = guide.surface.key_light.tolist()
        shear, self._cell = (
            np.array([[0, 0, 1], [0, 1, 0], [-1, -up, -across]]),
            float(guide.shadows.cell),
        )
        corner = (
            skeleton.chest @ shear - np.multiply((AHEAD, AROUND, AROUND), self._width)
        ) // self._cell
        self._size = [
            round(reach / shadow.CELL) for reach in (AHEAD + BEHIND, 2 * AROUND, 2 * AROUND)
        ]
        self._shear, self._corner, self._key = kept(shear), kept(corner), kept((across, up, 1))
        self._last, self._lead = kept(self._size) - 1.001, kept((shadow.LEAD, 0, 0))
        self._steps = kept(CORNERS)
        self._strides = kept((self._size[1] * self._size[2], self._size[2], 1), torch.long)
        line = kept((shadow.SPREAD, 1 - 2 * shadow.SPREAD, shadow.SPREAD))
        self._blur = (line[:, None] * line)[None, None]

    def forward(self, bones: Tensor, face: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, bones, 4, 3) and (batch, 52), to screen places and `Guide.draw`'s values."""
        batch, camera = len(face), self._camera
        offsets = (face.clamp(max=1) * (face > NEGLIGIBLE_WEIGHT)) @ self._shapes
        points = self._points.expand(batch, -1, -1).index_add(
            1, self._moved, offsets.view(batch, -1, 6)
        )
        columns = (self._weights @ bones.flatten(2)).unflatten(2, (4, 3))
        places = (points[..., :3, None] * columns[:, :, :3]).sum(2) + columns[:, :, 3]
        normals = functional.normalize((points[..., 3:, None] * columns[:, :, :3]).sum(2), dim=2)
        x, y, z = places.unbind(2)
        scale = camera.focal / (camera.z - z)
        screen = (
            camera.width / 2 + (x - camera.x) * scale,
            camera.horizon - (y - camera.y) * scale,
            z,
        )

        shade = self._shadows(places, normals)[..., None]
        cells = (normals[:, None, :, :2] + 1) * ((LIGHT_STEPS - 1.001) / (LIGHT_STEPS - 1)) - 1
        table = functional.grid_sample(
            self._light.expand(batch, -1, -1, -1), cells, align_corners=True
        )
        plain, bare, shaded, both = table[:, :, 0].transpose(1, 2).chunk(4, dim=2)
        light = plain + self._skin * bare + shade * (shaded + self._skin * both)
        depth = 2 * (z[..., None] - self._chest) / self._width
        values = (
            light,
            torch.ones_like(shade),
            normals[..., :2],
            shade,
            depth,
            self._uv.expand(batch, -1, -1),
        )
        return torch.stack(screen, 2), torch.cat(values, 2)

    def _shadows(self, places: Tensor, normals: Tensor) -> Tensor:
        cells = places @ self._shear / self._cell - self._corner
        index, shares = self._around(cells)
        cover = (self._areas * (normals * self._key).sum(2)).relu()
        volume = cells.new_zeros(len(cells), self._size[0] * self._size[1] * self._size[2])
        volume.scatter_add_(1, index, (shares * cover[..., None]).flatten(1))
        slices = volume.view(len(cells), *self._size).split(1, dim=1)
        for last, here in pairwise(slices):
            here.add_(functional.conv2d(last, self._blur, padding=1)).clamp_(max=1)
        index, shares = self._around(
            cells + float(shadow.LIFT) * normals @ self._shear - self._lead
        )
        return (volume.gather(1, index).view_as(shares) * shares).sum(2)

    def _around(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The eight cells about each place, as flat indices, and their weights."""
        cells = torch.minimum(cells.relu(), self._last)[:, :, None]
        corners = cells.floor() + self._steps
        return (corners.long() * self._strides).sum(3).flatten(1), (
            1 - (cells - corners).abs()
        ).prod(3)
