"""A dataset as the papers' generators see it: square pictures and their keypoints."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from engine.keypoints import Keypoints
from engine.lexicon import Lexicon
from engine.paper_generators import Square
from engine.pose import REST
from engine.scheduler import distance
from training.actions import Action, actions_of, takes_in
from training.dataset import Sequence


@dataclass
class Samples:
    pictures: torch.Tensor  # (frames, side, side, 4) uint8, premultiplied
    points: torch.Tensor  # (frames, 96, 2)
    bases: torch.Tensor  # (frames,) the frame in which the same person is nearest to rest
    actions: list[Action]
    takes: list[list[int]]

    @classmethod
    def read(cls, sequences: list[Sequence], side: int, lexicon: Lexicon | None) -> Self:
        pictures: list[np.ndarray] = []
        points, actions, takes = [], [], []
        people = defaultdict(list)
        for sequence in tqdm(sequences, "reading", leave=False):
            shape, first = sequence.shape(), len(pictures)
            square, own = Square.of(shape.camera), actions_of(sequence, lexicon)
            for pose, frame in zip(sequence.poses, sequence.frames(shape.camera.size), strict=True):
                people[sequence.person_file].append((distance(pose, REST), len(pictures)))
                picture = Image.fromarray(frame[square.window], "RGBa")
                pictures.append(np.asarray(picture.resize((side, side), Image.Resampling.BOX)))
            points.append(square.points(Keypoints(shape), sequence.poses))
            takes += [[first + index for index in take] for take in takes_in(own)]
            actions += own
        bases = np.zeros(len(pictures), int)
        for shown in people.values():
            bases[[index for _, index in shown]] = min(shown)[1]
        frames, places = torch.from_numpy(np.array(pictures)), torch.tensor(np.concatenate(points))
        return cls(frames, places, torch.from_numpy(bases), actions, takes)

    def at(self, frames: torch.Tensor, device: str) -> tuple[torch.Tensor, torch.Tensor]:
        """Pictures as (batch, 4, side, side) from -1 to 1, and their keypoints."""
        pictures = self.pictures[frames].to(device).permute(0, 3, 1, 2) / 127.5 - 1
        return pictures, self.points[frames].to(device)


def over_grey(pictures: torch.Tensor) -> torch.Tensor:
    """RGB from 0 to 1, as VGG takes it."""
    return (pictures[:, :3] + 1) / 2 + (1 - pictures[:, 3:]) / 4
