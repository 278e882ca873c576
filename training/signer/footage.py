"""One person's frames at one size, in memory."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from tqdm import tqdm

from engine.picture.proxy import Proxy
from training.dataset import Sequence, Window


@dataclass(frozen=True)
class Footage:
    proxy: Proxy
    poses: np.ndarray
    frames: list[np.ndarray]  # uint8 RGBA, with the colour multiplied by the matte
    known: list[Window]
    key_light: np.ndarray
    albedo: np.ndarray | None = None  # the mesh's own colours, where those are known

    @classmethod
    def read(cls, sequences: list[Sequence], proxy: Proxy, scale: int) -> Self:
        camera = proxy.camera.magnified(scale / proxy.camera.scale)
        frames = [f for s in tqdm(sequences, "reading", leave=False) for f in s.frames(camera.size)]
        poses = np.concatenate([sequence.poses for sequence in sequences])
        known = [s.known(camera.size) for s in sequences for _ in s.poses]
        key_light = np.array(sequences[0].record["key_light"], np.float32)
        return cls(
            replace(proxy, camera=camera), poses, frames, known, key_light, sequences[0].albedo()
        )

    def only(self, chosen: np.ndarray) -> Self:
        frames, known = ([values[i] for i in chosen] for values in (self.frames, self.known))
        return replace(self, poses=self.poses[chosen], frames=frames, known=known)  # type: ignore[arg-type]

    def some(self, most: int) -> Self:
        return self.only(np.unique(np.linspace(0, len(self.poses) - 1, most).astype(int)))

    def share(self, rank: int, processes: int) -> Self:
        return self.only(np.arange(rank % len(self.poses), len(self.poses), processes))
