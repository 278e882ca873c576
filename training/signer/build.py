"""From a dataset to a signer bundle."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch

from engine.bundle import check_replaceable, writing_bundle
from engine.errors import GlosscastError
from engine.picture.guide import Guide
from engine.runtimes.torch import best_device
from exporters.to_onnx import store_network
from training.loop import Budget
from training.signer.finishing import NETWORKS, Trainer
from training.signer.quality import measure
from training.signer.texture import learn_texture
from training.synthetic.dataset import Dataset

MODELS = ("guided",)
FEWEST_FRAMES = 8


def build_signer(
    source: Path, folder: Path, budget: Budget, about: dict[str, Any], seed: int = 0
) -> dict[str, Any]:
    """Returns its quality. Checkpoints go into the dataset's folder, so that it can resume."""
    check_replaceable("signer", folder)
    dataset = Dataset.open(source)
    if len(dataset.poses) < FEWEST_FRAMES:
        raise GlosscastError(
            f"{source} has {len(dataset.poses)} frames; {FEWEST_FRAMES} are needed"
        )
    everything = range(len(dataset.poses))
    held_out = everything[: max(len(everything) // 20, 1)]
    frames = everything[len(held_out) :]
    settings = json.dumps([NETWORKS, repr(budget), seed, len(frames)])
    run = source / "runs" / hashlib.sha256(settings.encode()).hexdigest()[:8]
    run.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(seed)
    device = best_device()
    # About two texels for each row of the picture.
    size = 1 << (2 * dataset.proxy.camera.height - 1).bit_length()
    look = learn_texture(dataset, frames, size, budget.share(0.15), device, run / "texture.pt")
    trainer = Trainer(dataset, frames, Guide(dataset.proxy, **look), device, run)
    coarse = trainer.coarse(budget.share(0.25))
    trained = {"coarse": coarse, "fine": trainer.fine(coarse.network, budget.share(0.6))}

    recipe = {"data": dataset.record, "frames": len(frames), "seed": seed, "device": device}
    recipe["steps"] = {name: result.steps for name, result in trained.items()}
    manifest = about | {"model": MODELS[0], "recipe": recipe}
    with writing_bundle("signer", folder, manifest) as bundle:
        bundle.save_arrays("proxy", dataset.proxy.to_arrays())
        bundle.save_arrays("texture", look)
        for name, result in trained.items():
            store_network(bundle, name, NETWORKS[name], result.network, {"guide": result.examples})
        bundle.manifest["psnr"] = measure(bundle, dataset, held_out, run / "held-out.png")
    return bundle.manifest["psnr"]
