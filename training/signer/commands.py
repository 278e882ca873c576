"""`training signer` and `training pretrain`"""

from pathlib import Path
from typing import Annotated

import typer

from engine.bundle import check_replaceable, open_bundle
from engine.errors import GlosscastError
from engine.lexicon import Lexicon
from training.about import About
from training.options import (
    AboutOption,
    Output,
    RunOption,
    Seed,
    Width,
    Without,
    Workers,
    run_folder,
    table,
)
from training.papers.design import MODELS, Adversarial, Design

Option = typer.Option
Minutes = Annotated[float, Option(min=0.01, help="Of training the networks.")]
Steps = Annotated[int | None, Option(min=1, help="Instead of minutes, for a result that repeats.")]
FeatureLoss = Annotated[bool, Option(help="Add Cui et al.'s to `guided`. It downloads VGG16.")]
Model = Annotated[str, Option(help=", ".join(MODELS))]
Side = Annotated[int | None, Option(help="Of a paper's pictures, in pixels.")]
Batch = Annotated[int | None, Option(min=1, help="Instead of the paper's.")]
Rate = Annotated[float | None, Option(min=1e-7, help="Instead of the paper's learning rate.")]
Glosses = Annotated[str | None, Option("--lexicon", help="Whose signs `cui` learns.")]


def signer(
    source: Annotated[
        Path, typer.Argument(help="Videos or a photograph of a person, a glTF human, or a dataset.")
    ],
    output: Output,
    consent: Annotated[
        str, Option(help="Who agreed to this use of their likeness, and when.")
    ] = "",
    model: Model = "guided",
    minutes: Minutes = 10,
    steps: Steps = None,
    start: Annotated[str | None, Option("--from", help="A signer to begin from, or none.")] = None,
    scale: Annotated[list[int] | None, Option(min=96, max=1920, help="Repeatable.")] = None,
    template: Annotated[bool, Option("--template", help="Not the character's mesh.")] = False,
    feature_loss: FeatureLoss = False,
    width: Width = 1,
    side: Side = None,
    batch: Batch = None,
    rate: Rate = None,
    adversarial: Adversarial = "vanilla",
    without: Without = None,
    lexicon: Glosses = None,
    about: AboutOption = None,
    run: RunOption = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Train a signer. The same command resumes."""
    design = Design(model, width, side, batch, rate, adversarial, tuple(without or ()))
    check_replaceable("signer", output)
    from training.loop import Budget
    from training.run import Team
    from training.signer.build import Recipe, build_signer
    from training.signer.sources import dataset_for
    from training.signer.template import pretrained

    first = pretrained() if model == "guided" and not start else None
    first = open_bundle("signer", start) if start and start != "none" else first
    budget = Budget(steps) if steps else Budget(minutes=minutes)
    scales, words = tuple(scale or ()), _lexicon(design, lexicon)
    recipe = Recipe(budget, first, scales, template, feature_loss, seed, design, words)
    run, credits = run or run_folder(output), About.read(about)
    dataset = dataset_for(source, run, credits, consent, recipe, workers)
    for size, figures in build_signer(dataset, output, recipe, credits.manifest(), run).items():
        print(f"held-out frames at scale {size}:", table(figures), sep="\n")
    if Team().leads:
        print(f"wrote {output}; curves and samples are in {run}")


def pretrain(
    sources: Annotated[list[Path], typer.Argument(help="Folders made by `synth`.")],
    output: Output,
    model: Model = "guided",
    minutes: Minutes = 10,
    steps: Steps = None,
    feature_loss: FeatureLoss = False,
    width: Width = 1,
    side: Side = None,
    batch: Batch = None,
    rate: Rate = None,
    adversarial: Adversarial = "vanilla",
    without: Without = None,
    lexicon: Glosses = None,
    about: AboutOption = None,
    run: RunOption = None,
    seed: Seed = 0,
) -> None:
    """Train a starting point for signers on many people. The bundle shows the first."""
    design = Design(model, width, side, batch, rate, adversarial, tuple(without or ()))
    from training.dataset import Dataset
    from training.loop import Budget
    from training.signer import build

    budget, words = Budget(steps) if steps else Budget(minutes=minutes), _lexicon(design, lexicon)
    recipe = build.Recipe(
        budget, None, features=feature_loss, seed=seed, design=design, lexicon=words
    )
    run, credits = run or run_folder(output), About.read(about).manifest()
    build.pretrain([Dataset.open(source) for source in sources], output, recipe, credits, run)
    print(f"wrote {output}; curves and samples are in {run}")


def _lexicon(design: Design, name: str | None) -> Lexicon | None:
    if name and design.model != "cui":
        raise GlosscastError(f"{design.model} performs any lexicon, and needs no --lexicon")
    return Lexicon(open_bundle("lexicon", name)) if design.model == "cui" else None
