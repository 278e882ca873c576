"""Reads a skinned glTF file into one mesh in its rest pose."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from PIL import Image
from pygltflib import GLTF2
from scipy.spatial.transform import Rotation

from engine.errors import GlosscastError
from engine.picture.mesh import vertex_normals
from training.clips import PICTURE_SUFFIXES, files_in

COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
TRIANGLES = 4
READABLE_EXTENSIONS = {"EXT_texture_webp", "KHR_mesh_quantization", "KHR_materials_unlit"}
SUFFIXES = (".glb", ".gltf", ".vrm")


@dataclass
class Material:
    colour: Image.Image
    normal_map: Image.Image


@dataclass
class Part:
    """One primitive, in world space."""

    points: np.ndarray  # (vertices, 6) position and normal
    uv: np.ndarray
    triangles: np.ndarray
    nodes: np.ndarray  # (vertices, influences) the nodes that move each vertex
    weights: np.ndarray
    shapes: dict[str, np.ndarray]  # offsets of `points`, by the morph target's name
    material: int | None


@dataclass
class Model:
    parts: list[Part]
    materials: dict[int | None, Material]
    node_names: list[str]
    node_parents: dict[int, int]
    node_positions: np.ndarray


def linked_files(path: Path) -> list[Path]:
    """What may belong to a `.gltf` file, which can keep its data and pictures beside it."""
    return (
        files_in(path.parent, (".bin", *PICTURE_SUFFIXES)) if path.suffix.lower() == ".gltf" else []
    )


def read_gltf(path: Path) -> Model:
    try:
        return _Reader(path).model()
    except (
        OSError,
        ValueError,
        KeyError,
        IndexError,
        AttributeError,
        TypeError,
        struct.error,
    ) as error:
        raise GlosscastError(f"{path} cannot be read as glTF: {error}") from error


class _Reader:
    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        load = GLTF2.load_json if path.suffix.lower() == ".gltf" else GLTF2.load_binary
        self.gltf = load(path)
        if unknown := set(self.gltf.extensionsRequired) - READABLE_EXTENSIONS:
            raise GlosscastError(f"{path} needs {', '.join(unknown)}; save it uncompressed")
        self.buffers = [self.content(buffer.uri) for buffer in self.gltf.buffers]
        self.parents = {c: i for i, node in enumerate(self.gltf.nodes) for c in node.children}
        self.world = np.array([self.world_matrix(i) for i in range(len(self.gltf.nodes))])

    def content(self, uri: str | None) -> bytes:
        if uri is None:
            return self.gltf.binary_blob()
        if uri.startswith("data:"):
            return self.gltf.decode_data_uri(uri)
        return (self.folder / unquote(uri)).read_bytes()

    def model(self) -> Model:
        parts = [
            self.part(index, primitive)
            for index, node in enumerate(self.gltf.nodes)
            if node.mesh is not None
            for primitive in self.gltf.meshes[node.mesh].primitives
            if primitive.mode == TRIANGLES
        ]
        materials = {part.material: self.material(part.material) for part in parts}
        names = [node.name or "" for node in self.gltf.nodes]
        return Model(parts, materials, names, self.parents, self.world[:, :3, 3])

    def world_matrix(self, index: int) -> np.ndarray:
        node = self.gltf.nodes[index]
        local = np.reshape(node.matrix, (4, 4)).T if node.matrix else np.eye(4)
        if not node.matrix:
            rotation = Rotation.from_quat(node.rotation or (0, 0, 0, 1)).as_matrix()
            local[:3, :3] = rotation * (node.scale or 1)
            local[:3, 3] = node.translation or 0
        return self.world_matrix(self.parents[index]) @ local if index in self.parents else local

    def part(self, index: int, primitive: Any) -> Part:
        node, attributes = self.gltf.nodes[index], primitive.attributes
        positions = self.accessor(attributes.POSITION)
        indexed = primitive.indices is not None
        corners = self.accessor(primitive.indices) if indexed else np.arange(len(positions))
        triangles = corners.reshape(-1, 3).astype(np.int32)
        if node.skin is None:
            nodes, weights = np.full((len(positions), 1), index), np.ones((len(positions), 1))
            matrices = self.world[nodes[:, 0]]
        else:
            skin = self.gltf.skins[node.skin]
            joints, weights = (
                self.accessor(attributes.JOINTS_0),
                self.accessor(attributes.WEIGHTS_0),
            )
            inverse_binds = self.accessor(skin.inverseBindMatrices).reshape(-1, 4, 4)
            to_world = self.world[skin.joints] @ inverse_binds.transpose(0, 2, 1)
            matrices = np.einsum("vk,vkij->vij", weights, to_world[joints])
            nodes = np.array(skin.joints)[joints]
        linear = matrices[:, :3, :3]
        turn = linear / np.linalg.norm(linear, axis=1, keepdims=True)

        def transformed(position: int | None, normal: int | None) -> np.ndarray:
            columns = [
                np.zeros_like(positions)
                if a is None
                else np.einsum("vij,vj->vi", m, self.accessor(a))
                for m, a in ((linear, position), (turn, normal))
            ]
            return np.hstack(columns).astype(np.float32)

        points = transformed(attributes.POSITION, attributes.NORMAL)
        points[:, :3] += matrices[:, :3, 3]
        if attributes.NORMAL is None:
            points[:, 3:] = vertex_normals(points[:, :3], triangles)
        names = self.gltf.meshes[node.mesh].extras.get("targetNames", ())
        shapes = {
            name: transformed(target.get("POSITION"), target.get("NORMAL"))
            for name, target in zip(names, primitive.targets, strict=False)
        }
        mapped = attributes.TEXCOORD_0 is not None
        uv = self.accessor(attributes.TEXCOORD_0) if mapped else np.full((len(points), 2), 0.5)
        return Part(points, uv, triangles, nodes, weights, shapes, primitive.material)

    def accessor(self, index: int) -> np.ndarray:
        accessor = self.gltf.accessors[index]
        kind, width = accessor.componentType, WIDTHS[accessor.type]
        values = self.array(accessor, kind, accessor.count, width)
        if sparse := accessor.sparse:
            rows = self.array(sparse.indices, sparse.indices.componentType, sparse.count, 1)
            values[rows[:, 0]] = self.array(sparse.values, kind, sparse.count, width)
        return values / np.iinfo(values.dtype).max if accessor.normalized else values

    def array(self, source: Any, kind: int, count: int, width: int) -> np.ndarray:
        dtype = np.dtype(COMPONENT_TYPES[kind])
        if source.bufferView is None:
            return np.zeros((count, width), dtype)
        view = self.gltf.bufferViews[source.bufferView]
        offset = (view.byteOffset or 0) + (source.byteOffset or 0)
        strides = view.byteStride or width * dtype.itemsize, dtype.itemsize
        return np.ndarray((count, width), dtype, self.buffers[view.buffer], offset, strides).copy()

    def material(self, index: int | None) -> Material:
        material = None if index is None else self.gltf.materials[index]
        surface = getattr(material, "pbrMetallicRoughness", None)
        factor = np.array(getattr(surface, "baseColorFactor", None) or (1, 1, 1))[:3] ** (1 / 2.2)
        colour = self.image(getattr(surface, "baseColorTexture", None), (255, 255, 255))
        tinted = Image.fromarray((np.asarray(colour) * factor).round().astype(np.uint8))
        return Material(
            tinted, self.image(getattr(material, "normalTexture", None), (128, 128, 255))
        )

    def image(self, reference: Any, plain: tuple[int, int, int]) -> Image.Image:
        if reference is None:
            return Image.new("RGB", (4, 4), plain)
        texture = self.gltf.textures[reference.index]
        source = texture.extensions.get("EXT_texture_webp", {}).get("source", texture.source)
        image = self.gltf.images[source]
        if image.uri:
            content = self.content(image.uri)
        else:
            view = self.gltf.bufferViews[image.bufferView]
            content = self.buffers[view.buffer][view.byteOffset or 0 :][: view.byteLength]
        return Image.open(io.BytesIO(content)).convert("RGB")
