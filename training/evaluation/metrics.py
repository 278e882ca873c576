"""Both papers' metrics, for a signer and a lexicon on a dataset's held-out sequences."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchmetrics.functional.image import (
    peak_signal_noise_ratio,
    structural_similarity_index_measure,
)
from tqdm import tqdm

from engine import keypoints
from engine.bundle import Bundle
from engine.errors import GlosscastError
from engine.forecaster import Forecaster
from engine.generator import load_generator
from engine.lexicon import Lexicon
from engine.paper_generators import Square
from engine.rates import FPS
from engine.runtimes import open_runtime
from training.actions import Action, actions_of, cue_for
from training.dataset import Dataset, Sequence
from training.evaluation import features
from training.evaluation.poses import Take, pose_errors, takes_of
from training.run import Run
from training.sheets import flattened, premultiplied
from training.signer.quality import measure

METRICS = ("pictures", "regions", "fid", "position", "videos", "poses")
SIDE = 256  # at which SynthSL compares pictures
NOT_COMPARABLE = {
    "fid": f"timm's {features.PICTURE_NETWORK}, not the TensorFlow Inception",
    "fvd": "the sign classifier trained here, not I3D on Kinetics",
}


class Metrics:
    def __init__(self, dataset: Dataset, signer: Bundle, lexicon: Lexicon, runs: Path) -> None:
        lexicon.require_suits(signer)
        self._dataset, self._lexicon, self._runs = dataset, lexicon, runs
        self._unseen, self._real = dataset.split("validation", "test"), "consent" in dataset.record
        if not self._unseen:
            raise GlosscastError(f"{dataset.folder} has no held-out sequence")
        runtime = open_runtime("auto", [signer, lexicon.bundle])
        self._generator = load_generator(signer, runtime, dataset.size)
        self._forecaster = Forecaster(lexicon.bundle, runtime)
        self._window = Square.of(self._unseen[0].shape().camera).window

    def report(
        self, wanted: Collection[str], classifier_steps: int = features.CLASSIFIER_STEPS
    ) -> dict[str, Any]:
        if unknown := set(wanted) - set(METRICS):
            raise GlosscastError(
                f"there is no metric {min(unknown)}; choose from {', '.join(METRICS)}"
            )
        report: dict[str, Any] = {"left_out": {}}
        if {"pictures", "regions", "fid", "position"} & set(wanted):
            report |= self._of_pictures(wanted)
        takes = takes_of(self._unseen, self._lexicon)
        forecasts = [take.forecast(self._lexicon, self._forecaster) for take in takes]
        if "poses" in wanted and takes:
            report["poses"] = pose_errors(takes, forecasts)
        if "videos" in wanted:
            report |= self._of_videos(takes, forecasts, classifier_steps)
        for name in {"poses", "videos"} & set(wanted) - set(report):
            kind = "signs that are both trained on and held out" if takes else "held-out takes"
            report["left_out"][name] = f"the dataset has too few {kind} of {self._lexicon.name}"
        return report

    def _of_pictures(self, wanted: Collection[str]) -> dict[str, Any]:
        scores: dict[str, list[float]] = defaultdict(list)
        vectors = []
        for sequence in tqdm(self._unseen, "pictures", leave=False):
            frames = list(range(sequence.record["frames"]))
            true = self._true(sequence, frames)
            made = self._made(sequence, sequence.poses, actions_of(sequence, self._lexicon))
            small = (torch.from_numpy(_resized(each, SIDE)).float() for each in (made, true))
            for first, second in zip(
                *(each.permute(0, 3, 1, 2).split(1) for each in small), strict=True
            ):
                similarity = structural_similarity_index_measure(first, second, data_range=255)
                scores["ssim"].append(float(similarity))  # type: ignore[arg-type]
                scores["psnr"].append(float(peak_signal_noise_ratio(first, second, 255)))
            if "fid" in wanted:
                vectors.append([features.picture_features(each) for each in (true, made)])
            if "position" in wanted:
                for name, values in _position_errors(true, made):
                    scores[name] += values.tolist()
        report = {name: float(np.mean(values)) for name, values in scores.items() if values}
        if "regions" in wanted:
            regions = measure(self._generator, self._unseen, None, self._real, self._lexicon)[
                "signer"
            ]
            report |= {
                name: regions[name] for name in ("hand_psnr", "face_psnr") if name in regions
            }
        if vectors and len(scores["ssim"]) > 1:
            report["fid"] = features.frechet_distance(*map(torch.cat, zip(*vectors, strict=True)))
        return report | {"frames": len(scores["ssim"])}

    def _of_videos(
        self, takes: list[Take], forecasts: list[np.ndarray], steps: int
    ) -> dict[str, Any]:
        lessons = takes_of(self._dataset.split("train"), self._lexicon)
        signs = sorted({take.sign for take in lessons})
        known = [pair for pair in zip(takes, forecasts, strict=True) if pair[0].sign in signs]
        if len(signs) < 2 or len(known) < 2:
            return {}
        examples = torch.stack([_video(self._true(t.sequence, t.frames)) for t in lessons])
        run = Run(
            self._runs, {"classifier": self._dataset.summary(), "signs": signs, "steps": steps}
        )
        numbers = torch.tensor([signs.index(take.sign) for take in lessons])
        classifier = features.train_classifier(examples, numbers, run, steps)
        videos = defaultdict(list)
        for take, forecast in known:
            actions: list[Action] = [(take.sign, progress) for progress in take.progress]
            videos["true"].append(_video(self._true(take.sequence, take.frames)))
            for name, poses in (("true_poses", take.poses), ("forecast_poses", forecast)):
                videos[name].append(_video(self._made(take.sequence, poses, actions)))
        vectors = {name: classifier.features(torch.stack(each)) for name, each in videos.items()}
        answers = torch.tensor([signs.index(take.sign) for take, _ in known])
        return {
            "videos": {
                name: {
                    "inception_score": features.inception_score(classifier.head(own)),
                    "fvd": features.frechet_distance(vectors["true"], own),
                    "accuracy": float((classifier.head(own).argmax(1) == answers).float().mean()),
                }
                for name, own in vectors.items()
            }
        }

    def _true(self, sequence: Sequence, frames: list[int]) -> np.ndarray:
        whole = sequence.frames(self._dataset.size)
        return np.array([self._flat(whole[index], sequence) for index in frames])

    def _made(self, sequence: Sequence, poses: np.ndarray, actions: list[Action]) -> np.ndarray:
        pictures, states = [], [None]
        for pose, action in zip(poses, actions, strict=True):
            drawn, (states[0],) = self._generator.step(pose[None], [cue_for(action)], states)
            pictures.append(self._flat(premultiplied(drawn[0]), sequence))
        return np.array(pictures)

    def _flat(self, picture: np.ndarray, sequence: Sequence) -> np.ndarray:
        """The square, over a plain background, without what the camera did not see."""
        seen, known = np.zeros_like(picture), sequence.known(self._dataset.size)
        seen[known] = picture[known]
        return flattened(seen[self._window]).round().astype(np.uint8)


def _resized(pictures: np.ndarray, side: int) -> np.ndarray:
    return np.array(
        [Image.fromarray(p).resize((side, side), Image.Resampling.BOX) for p in pictures]
    )


def _video(pictures: np.ndarray) -> torch.Tensor:
    chosen = np.linspace(0, len(pictures) - 1, features.VIDEO_FRAMES).round().astype(int)
    return torch.from_numpy(_resized(pictures[chosen], features.VIDEO_SIDE))


def _position_errors(true: np.ndarray, made: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """SynthSL's sum over the 96 keypoints, in picture sides, of those found in both pictures."""
    from training.holistic import track_pictures

    def points(pictures: np.ndarray) -> np.ndarray:
        track = track_pictures((number / FPS, picture) for number, picture in enumerate(pictures))
        parts = track.body[:, keypoints.BODY_POINTS], track.face[:, keypoints.FACE_POINTS]
        return np.hstack([*parts, track.hands[:, 1], track.hands[:, 0]])[..., :2] / len(pictures[0])

    wanted = points(true)
    misses = np.linalg.norm(points(made) - wanted, axis=2)
    found = np.isfinite(misses)
    yield "position_error", np.nansum(misses, axis=1)[found.any(axis=1)]
    # A picture in which no hand is found would otherwise look the better for it.
    wrists = [keypoints.LEFT_HAND.start, keypoints.RIGHT_HAND.start]
    yield "hands_found", found[:, wrists][np.isfinite(wanted[:, wrists, 0])]
