"""What pretraining saves: `python -m benchmarks.head_start DATASET`.

The dataset shows a character that pretraining left out. It gets the template's proxy.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch

from engine.command_line import new_app, run
from engine.generator import load_proxy
from training.dataset import Dataset
from training.loop import Budget
from training.run import Run, Team
from training.signer.build import lesson_of
from training.signer.examples import coarse_examples, fine_examples
from training.signer.finishing import COARSE_SHARE, Finisher, starting_networks
from training.signer.footage import Footage
from training.signer.template import from_template, pretrained

# Each is a whole run, with its own schedule.
BUDGETS = {"scratch": (0, 200, 800, 3200), "pretrained": (0, 200, 800)}
SCALE = 480
app = new_app()


@app.command()
def benchmark(source: Path, seed: int = 0) -> None:
    dataset, start = Dataset.open(source), pretrained()
    seen = {name for data in start.manifest["recipe"]["data"] for name in data["characters"]}
    print("pretraining saw this character:", not seen.isdisjoint(dataset.record["characters"]))
    training = dataset.split("train")
    footage = Footage.read(training, training[0].shape(), SCALE)
    guide, footage = lesson_of(from_template(load_proxy(start), footage))
    unseen = Footage.read(dataset.split("validation", "test"), guide.proxy, SCALE)
    shadows, scores = coarse_examples([(guide, footage)], Team().device), {}
    for name, budgets in BUDGETS.items():
        for steps in budgets:
            torch.manual_seed(seed)
            networks = starting_networks(start if name == "pretrained" else None, SCALE)
            with tempfile.TemporaryDirectory() as scratch:
                finisher = Finisher(networks, Run(Path(scratch), {}, seed))
                finisher.learn_coarse(shadows, Budget(COARSE_SHARE * steps))
                held_out = fine_examples([(guide, unseen)], networks["coarse"], finisher.device)
                if steps:
                    regions = fine_examples([(guide, footage)], networks["coarse"], finisher.device)
                    finisher.learn_fine(regions, held_out, Budget((1 - COARSE_SHARE) * steps))
                scores[name, steps] = finisher.hand_psnr(held_out)
            print(f"\n{name}, {steps} steps: hands {scores[name, steps]:.2f} dB", flush=True)
    reached, logs = [scores["scratch", n] for n in BUDGETS["scratch"]], np.log1p(BUDGETS["scratch"])
    for steps in BUDGETS["pretrained"]:
        needed = np.expm1(np.interp(scores["pretrained", steps], reached, logs, right=np.inf))
        print(f"{steps} steps from the pretrained start do as well as {needed:.0f} from scratch")


if __name__ == "__main__":
    run(app)
