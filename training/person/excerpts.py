"""Cuts chosen frames out of footage, framed as the proxy's camera would see them, with mattes."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file

from engine.errors import GlosscastError
from engine.fitting.motion import fit_motion
from engine.fitting.track import ELBOWS, SHOULDERS, Track
from engine.picture.size import Size
from engine.pose import JOIN, REST, TOUCH, arms, sample
from engine.rates import FPS
from training.dataset import Window, cut_out, write_arrays
from training.holistic import person_masks
from training.person import matting
from training.person.proportions import FACE_MESH
from training.person.refinement import Sighting
from training.tracking import cropped
from training.video import read_video

STILL_FRAMES = 6
EDGE = 4  # pixels at the footage's border that are not trusted


@dataclass(frozen=True)
class Excerpt:
    path: Path
    track: Track
    frames: np.ndarray  # of the track
    split: str
    cache: Path

    def load(self) -> dict[str, np.ndarray]:
        return load_file(self.cache)

    def sightings(self, face_points: np.ndarray) -> list[Sighting]:
        arrays = self.load()
        marked = np.append(face_points, np.arange(FACE_MESH, arrays["marks"].shape[1]))
        top, bottom, left, right = arrays["known"].tolist()
        known: Window = slice(top, bottom), slice(left, right)
        columns = (arrays[name] for name in ("pictures", "mattes", "marks", "poses"))
        return [
            Sighting(
                cut_out(picture, matte, arrays["background"]),
                known,
                marks[marked],
                pose,
                pose.copy(),
                np.zeros(2),
            )
            for picture, matte, marks, pose in zip(*columns, strict=True)
        ]


def cut(size: Size, shoulders: np.ndarray, excerpt: Excerpt) -> None:
    """Fills its cache. `shoulders` are where the person's should come to lie."""
    if excerpt.cache.exists():
        return
    track, frames, width = (
        excerpt.track,
        excerpt.frames,
        float(np.linalg.norm(np.diff(shoulders, axis=0))),
    )
    seen = track.body[:, SHOULDERS, :2]
    scale = width / np.nanpercentile(np.linalg.norm(np.diff(seen, axis=1), axis=2), 60)
    corner = np.nanmedian(seen.mean(axis=1), axis=0) - shoulders.mean(axis=0) / scale
    times, box = track.times[frames], (*corner, size[0] / scale)
    pictures = [
        cropped(picture, box, *size, cv2.BORDER_REPLICATE)
        for time, picture in read_video(excerpt.path, (max(times[0] - 1e-3, 0), times[-1] + 1e-3))
        if np.abs(times - time).min() < 1e-3
    ]
    points = [
        track.face[frames, :FACE_MESH],
        track.hands[frames].reshape(-1, 42, 3),
        track.body[frames][:, ELBOWS],
    ]
    marks = np.concatenate(points, axis=1)[..., :2]
    marks[((marks < 0) | (marks > track.size)).any(axis=2)] = np.nan
    marks = (marks - corner) * scale
    found = person_masks(zip(times, pictures, strict=True))
    if not (kept := [index for index, mask in enumerate(found) if mask is not None]):
        raise GlosscastError("the person could not be told from the background")
    hands = marks[:, FACE_MESH:-2].reshape(-1, 2, 21, 2)
    masks = [
        matting.with_hands(mask, own, width)
        for mask, own in zip(found, hands, strict=True)
        if mask is not None
    ]
    pictures = [pictures[index] for index in kept]
    background = matting.empty_background(pictures, masks, width)
    mattes = [
        matting.matte_of(p, mask, background, width)
        for p, mask in zip(pictures, masks, strict=True)
    ]
    (left, top), (right, bottom) = -corner * scale + EDGE, (track.size - corner) * scale - EDGE
    arrays = {
        "pictures": np.array(pictures),
        "mattes": (255 * np.array(mattes)).round().astype(np.uint8),
        "background": background.round().astype(np.uint8),
        "marks": marks[kept].astype(np.float32),
        "poses": _tracked_poses(track, times[kept]),
        "known": np.clip([top, bottom, left, right], 0, np.repeat(size[::-1], 2)).astype(np.int32),
    }
    write_arrays(excerpt.cache, arrays)


def _tracked_poses(track: Track, times: np.ndarray) -> np.ndarray:
    if len(track.times) == 1:
        # Fitting needs a few frames, so a photograph is held still for some.
        track = replace(Track.joined([track] * STILL_FRAMES), times=np.arange(STILL_FRAMES) / FPS)
    try:
        motion = fit_motion(track)
    except GlosscastError:
        # The hands are never raised.
        return np.tile(REST, (len(times), 1))
    poses = sample(motion.poses, (times - motion.span[0]) * FPS)
    # The picture itself will say where the hands meet.
    poses[:, JOIN], arms(poses)[..., TOUCH] = 0, 0
    return poses
