"""Compares a signer's pictures with the true ones. docs/quality.md defines the figures."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torchmetrics.functional.image import structural_similarity_index_measure
from tqdm import tqdm

from engine.errors import GlosscastError
from engine.generator import Generator, GuidedGenerator
from engine.lexicon import Lexicon
from engine.picture.guide import region_side, regions_of
from engine.picture.size import Size
from engine.rates import FPS
from training.actions import actions_of, cue_for
from training.dataset import Sequence
from training.sheets import BACKGROUND, contact_sheet, flattened, premultiplied

WORST_SHARE = 0.05
STILL = 1.0  # the most that a true pixel changes, of 255, and counts as still
SHOWN = 3

Figures = dict[str, float]


@dataclass
class Shot:
    true: np.ndarray  # pictures are premultiplied RGBA
    made: dict[str, np.ndarray]  # by the signer, and by its guide alone if it has one
    regions: list[tuple[str, tuple[slice, slice]]]


def measure(
    generator: Generator,
    sequences: list[Sequence],
    sheet: Path | None = None,
    real: bool = False,
    lexicon: Lexicon | None = None,
) -> dict[str, Figures]:
    """With the networks and without. The sheet shows the worst frames.

    Real footage is compared over its own background, since its matte is only an estimate.
    """
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    worst: list[tuple[float, list[np.ndarray]]] = []
    for sequence in tqdm(sequences, "measuring", leave=False):
        earlier: dict[str, np.ndarray] = {}
        for index, shot in enumerate(_shots(generator, sequence, lexicon)):
            behind = sequence.background(generator.size, index) if real else BACKGROUND
            pictures = {
                n: flattened(p, behind) for n, p in ({"true": shot.true} | shot.made).items()
            }
            for name, picture in shot.made.items():
                covered = (shot.true[..., 3] > 0) | (picture[..., 3] > 0)
                found = list(_scores(pictures[name], pictures["true"], covered, shot))
                if earlier and "source" in sequence.record and not real:
                    made, true = (pictures[n] - earlier[n] for n in (name, "true"))
                    found += _change_scores(made, true, covered)
                for figure, value in found:
                    scores[name][figure].append(value)
                if name == "signer":
                    lowest = min(value for figure, value in found if figure.endswith("psnr"))
                    worst = sorted([*worst, (lowest, list(pictures.values()))], key=lambda w: w[0])
            earlier, worst = pictures, worst[:SHOWN]
    if sheet:
        sheet.parent.mkdir(parents=True, exist_ok=True)
        contact_sheet([picture for _, row in worst for picture in row], 1 + len(scores)).save(sheet)
    return {name: _summary(values) for name, values in scores.items()}


def hands_found(generator: Generator, sequences: list[Sequence]) -> dict[str, int]:
    """The hands that MediaPipe finds in the true frames, and how many of them in the signer's."""
    from training.holistic import track_pictures

    totals = np.zeros(2, int)
    for sequence in tqdm(sequences, "tracking", leave=False):
        shots = [(shot.true, shot.made["signer"]) for shot in _shots(generator, sequence)]
        true, signer = (
            np.isfinite(
                track_pictures(
                    (number / FPS, flattened(picture).round().astype(np.uint8))
                    for number, picture in enumerate(pictures)
                ).hands[:, :, 0, 0]
            )
            for pictures in zip(*shots, strict=True)
        )
        totals += true.sum(), (true & signer).sum()
    return dict(zip(("true", "signer"), totals.tolist(), strict=True))


def _reading_size(sequence: Sequence, size: Size) -> Size:
    """A landscape frame can be widened with emptiness; nothing else can be reframed."""
    height, width = sequence.background().shape[:2]
    own = round(width * size[1] / height)
    if own != size[0] and not size[1] <= own < size[0]:
        raise GlosscastError(
            f"frames of {width}x{height} cannot be compared at {size[0]}x{size[1]}"
        )
    return own, size[1]


def _widened(picture: np.ndarray, size: Size) -> np.ndarray:
    spare = size[0] - picture.shape[1]
    return np.pad(picture, ((0, 0), (spare // 2, spare - spare // 2), (0, 0)))


def _shots(
    generator: Generator, sequence: Sequence, lexicon: Lexicon | None = None
) -> Iterator[Shot]:
    proxy, states = sequence.shape().framed(generator.size), [None]
    frames, side = (
        sequence.frames(_reading_size(sequence, generator.size)),
        region_side(proxy.camera.scale),
    )
    for pose, frame, action in zip(
        sequence.poses, frames, actions_of(sequence, lexicon), strict=True
    ):
        true = _widened(frame, generator.size)
        drawn, (states[0],) = generator.step(pose[None], [cue_for(action)], states)
        made = {"signer": drawn[0]}
        if isinstance(generator, GuidedGenerator):
            made["guide_alone"] = generator.guide_alone(pose)
        seen = np.zeros((*true.shape[:2], 1), bool)
        seen[sequence.known(generator.size)] = True
        # A hand that hangs below the picture would leave only easy cloth in its region.
        regions = [
            (
                "hand" if order else "face",
                np.s_[max(top, 0) : top + side, max(left, 0) : left + side],
            )
            for order, (top, left) in enumerate(regions_of(proxy, proxy.pose(pose)[0]))
            if top + side // 2 < len(true)
        ]
        yield Shot(
            true * seen, {name: premultiplied(p) * seen for name, p in made.items()}, regions
        )


def _scores(
    picture: np.ndarray, true: np.ndarray, covered: np.ndarray, shot: Shot
) -> Iterator[tuple[str, float]]:
    rows, columns = np.nonzero(shot.true[..., 3] > 127)
    box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    first, second = (torch.from_numpy(each[box]).permute(2, 0, 1)[None] for each in (picture, true))
    _, similarity = structural_similarity_index_measure(
        first, second, data_range=255, return_full_image=True
    )
    yield "box_ssim", float(similarity.mean())
    yield (
        "matte_ssim",
        float(similarity[0].mean(dim=0).numpy()[shot.true[box][..., 3] > 127].mean()),
    )
    error = np.square(picture - true).mean(axis=2)
    for name, window in [("whole", np.s_[:, :]), *shot.regions]:
        if (inside := covered[window]).any():
            yield f"{name}_psnr", 10 * np.log10(255**2 / (error[window][inside].mean() + 1e-6))
            if name == "hand":
                made, real = (
                    np.hypot(*np.gradient(p[window].mean(axis=2)))[inside] for p in (picture, true)
                )
                yield "hand_sharpness", float(np.linalg.norm(made) / (np.linalg.norm(real) + 1e-6))


def _change_scores(
    made: np.ndarray, true: np.ndarray, covered: np.ndarray
) -> list[tuple[str, float]]:
    def spread(values: np.ndarray) -> float:
        return float(np.sqrt(np.square(values).sum() / max(values.size, 1)))

    still = covered & (np.abs(true).max(axis=2) <= STILL)
    return [
        ("true_change", spread(true[covered])),
        ("change_error", spread((made - true)[covered])),
        ("flicker", spread(made[still])),
    ]


def _summary(scores: dict[str, list[float]]) -> Figures:
    if hands := sorted(scores.get("hand_psnr", ())):
        scores["worst_hands_psnr"] = hands[: max(round(WORST_SHARE * len(hands)), 1)]
    means = {name: float(np.mean(values)) for name, values in sorted(scores.items())}
    return {name: round(mean, 4 if "ssim" in name else 2) for name, mean in means.items()}
