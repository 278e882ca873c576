"""How often MediaPipe finds a raised hand in the decoded video: `python -m benchmarks.hands`."""

import random

import numpy as np

from engine.bundle import open_bundle
from engine.command_line import LexiconOption, SignerOption, new_app, run
from engine.forecaster import Forecaster
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.runtimes.onnx import OnnxRuntime
from training.readback.features import LOWEST_RAISED, Observation
from training.readback.takes import performed_take, studio

app = new_app()


def hands_found(lexicon: Lexicon, signer: str | None, glosses: list[str]) -> tuple[int, int]:
    """Found and raised, transitions included. The signer's own joints say which are raised."""
    take = performed_take(Planner(lexicon).plan(glosses), Forecaster(lexicon.bundle, OnnxRuntime()))
    truth, seen = Observation(studio(signer).joints(take)), studio(signer).picture(take)
    raised = truth.wrists[np.searchsorted(truth.times, seen.times - 1e-3), :, 1] > LOWEST_RAISED
    return int((raised & np.isfinite(seen.hands[:, :, 0, 0])).sum()), int(raised.sum())


@app.command()
def benchmark(
    lexicon: LexiconOption = None, signer: SignerOption = None, phrases: int = 8, seed: int = 2
) -> None:
    words, chooser = Lexicon(open_bundle("lexicon", lexicon)), random.Random(seed)
    glosses = [entry.gloss for entry in words.entries]
    found, raised = np.sum(
        [hands_found(words, signer, chooser.choices(glosses, k=5)) for _ in range(phrases)], axis=0
    )
    print(f"{words.name}: {found} of {raised} raised hands found, {found / raised:.1%}")


if __name__ == "__main__":
    run(app)
