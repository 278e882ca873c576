"""Runs a lexicon's forecaster: recent poses and a cue in, the next pose out."""

from collections.abc import Sequence

import numpy as np

from engine import pose as layout
from engine.bundle import Bundle
from engine.labels import Labels
from engine.runtimes.base import Runtime, Tensors
from engine.scheduler import Cue, Phase

HISTORY = 3
CUE_SIZE = len(Phase) + 3


def _scales() -> np.ndarray:
    """A change in each of a pose's numbers that a viewer would notice about equally."""
    scales = np.full(layout.POSE_SIZE, 0.3, np.float32)
    layout.arms(scales)[:, layout.PLACE] = 0.06
    layout.arms(scales)[:, layout.NEAR_FACE] = 0.1
    layout.arms(scales)[:, layout.ROTATION] = 0.2
    scales[layout.SPINE] = scales[layout.HEAD] = 0.1
    scales[layout.FRONT] = scales[layout.JOIN] = 1
    return scales


SCALES = _scales()


def cue_vector(cue: Cue) -> list[float]:
    phases = [float(cue.phase is phase) for phase in Phase]
    return [*phases, cue.progress, cue.next_progress, 1 / cue.frames_left]


def network_inputs(histories: np.ndarray, goals: np.ndarray, cues: np.ndarray) -> Tensors:
    """Training calls this with tensors."""
    now = histories[:, -1:]
    return {"past": histories[:, :-1] - now, "goals": goals - now, "cue": cues}


class Forecaster:
    def __init__(self, bundle: Bundle, runtime: Runtime) -> None:
        self._graph = runtime.load(bundle, "forecaster")
        self._predictor = Predictor(bundle, runtime) if "labels" in bundle.manifest else None

    def step(
        self, histories: np.ndarray, cues: Sequence[Cue], memories: Sequence[Tensors]
    ) -> np.ndarray:
        """(batch, HISTORY, POSE_SIZE), oldest first, to (batch, POSE_SIZE).

        Each performer has a memory, which starts empty and is changed in place.
        """
        goals = np.array([cue.goals for cue in cues], np.float32)
        vectors = np.array([cue_vector(cue) for cue in cues], np.float32)
        step = self._graph.run(network_inputs(histories, goals, vectors))["step"]
        forecast = histories[:, -1] + step
        # A hurried stroke turns sharply, and the network's smoothing would shrink it.
        hurry = np.array([min(max(2 * (cue.pace - 1), 0), 1) for cue in cues], np.float32)
        forecast += hurry[:, None] * (goals[:, 0] - forecast)
        if self._predictor:
            self._predictor.overrule(forecast, histories[:, -1], cues, memories)
        return forecast


class Predictor:
    """Cui et al.'s. It makes the signs that it learned; pointing and rest are not among them."""

    def __init__(self, bundle: Bundle, runtime: Runtime) -> None:
        self._graph, self._labels = (
            runtime.load(bundle, "predictor"),
            Labels(bundle.manifest["labels"]),
        )
        self._blank = np.zeros(bundle.manifest["networks"]["predictor"]["inputs"]["memory"])

    def overrule(
        self,
        forecast: np.ndarray,
        poses: np.ndarray,
        cues: Sequence[Cue],
        memories: Sequence[Tensors],
    ) -> None:
        if not (rows := [row for row, cue in enumerate(cues) if cue.sign in self._labels]):
            return
        inputs = {
            "pose": poses[rows],
            "progress": [cues[row].action for row in rows],
            "label": [self._labels.one_hot(cues[row].sign) for row in rows],
            "memory": [
                memories[row].get("lstm", self._blank) if cues[row].action[0] else self._blank
                for row in rows
            ],
        }
        outputs = self._graph.run({k: np.array(v, np.float32) for k, v in inputs.items()})
        forecast[rows] = outputs["next_pose"]
        for row, memory in zip(rows, outputs["next_memory"].copy(), strict=True):
            memories[row]["lstm"] = memory
