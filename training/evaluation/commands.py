"""The commands that measure."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from engine.bundle import open_bundle
from engine.command_line import LexiconOption, SignerOption, SizeOption
from engine.errors import GlosscastError
from engine.lexicon import Lexicon
from engine.picture.size import read_size
from training.about import About
from training.options import AboutOption, Output, Seed, Workers, run_folder, table


def compare(
    sources: Annotated[list[Path], typer.Argument(help="Folders of the signer's true frames.")],
    signer: SignerOption = None,
    size: SizeOption = "640x480",
    held_out: Annotated[bool, typer.Option("--held-out", help="Not the training split.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Not the 8-bit networks.")] = False,
    hands: Annotated[bool, typer.Option("--hands", help="Count what MediaPipe finds.")] = False,
    sheet: Annotated[Path | None, typer.Option(help="A PNG of the worst frames.")] = None,
) -> None:
    """Measure a signer's pictures against its teacher's, with the networks on and off."""
    from engine.generator import load_generator
    from engine.runtimes.onnx import OnnxRuntime
    from training.dataset import SPLITS, Dataset
    from training.signer.quality import hands_found, measure

    if "lexicon" in (looks := open_bundle("signer", signer)).manifest:
        raise GlosscastError(f"{looks.name} needs its glosses; use `training evaluate --lexicon`")
    generator = load_generator(looks, OnnxRuntime(exact), read_size(size))
    datasets = [Dataset.open(source) for source in sources]
    sequences = [each for dataset in datasets for each in dataset.split(*SPLITS[held_out:])]
    if not sequences:
        raise GlosscastError("no sequence is held out")
    print(table(measure(generator, sequences, sheet, "consent" in datasets[0].record)))
    if hands:
        print(
            "{signer} of the {true} hands found in the true frames".format(
                **hands_found(generator, sequences)
            )
        )


def evaluate(
    source: Annotated[
        Path,
        typer.Argument(
            help="A dataset, for the papers' metrics; or the lexicon's clips, for read-back."
        ),
    ],
    lexicon: LexiconOption = None,
    signer: SignerOption = None,
    about: AboutOption = None,
    alphabet: Annotated[
        Path | None, typer.Option(help="Judge fingerspelling against these.")
    ] = None,
    stage: Annotated[list[str] | None, typer.Option(help="Only these. Repeatable.")] = None,
    metric: Annotated[list[str] | None, typer.Option(help="Only these. Repeatable.")] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="Only this many signs.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="JSON. Plots go beside it.")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Measure a signer and a lexicon."""
    from training.dataset import RECORD

    words, is_dataset = Lexicon(open_bundle("lexicon", lexicon)), (source / RECORD).is_file()
    if (stage or sample or alphabet) if is_dataset else metric:
        raise GlosscastError(
            "--metric is for a dataset; --stage, --sample and --alphabet for clips"
        )
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
    if is_dataset:
        report = _papers_metrics(source, signer, words, metric, output)
    else:
        from training.readback.evaluate import STAGES, Evaluation

        evaluation = Evaluation(words, signer, About.read(about), workers)
        report = evaluation.signs(source, stage or list(STAGES), sample, seed)
        report |= {"letters": evaluation.letters(alphabet, seed)} if alphabet else {}
        _print_read_back(report)
    if output:
        output.write_text(json.dumps(report, indent=1, ensure_ascii=False), encoding="utf-8")


def _print_read_back(report: dict[str, Any]) -> None:
    for name, result in report.items():
        if name != "merged":
            print(
                f"{name:10}{result['correct']:5} of {result['of']:<5}"
                f"{result['correct'] / result['of']:7.1%}"
            )
    print("This measures fidelity to the source clips, not whether people understand the signs.")


def _papers_metrics(
    source: Path,
    signer: str | None,
    lexicon: Lexicon,
    wanted: list[str] | None,
    output: Path | None,
) -> dict[str, Any]:
    from training.dataset import Dataset
    from training.evaluation.metrics import METRICS, NOT_COMPARABLE, Metrics
    from training.evaluation.poses import plot

    metrics = Metrics(
        Dataset.open(source), open_bundle("signer", signer), lexicon, run_folder(source)
    )
    report: dict[str, Any] = metrics.report(wanted or METRICS) | {"not_comparable": NOT_COMPARABLE}
    if figures := {name: value for name, value in report.items() if not isinstance(value, dict)}:
        print(table({"signer": figures}))
    if "videos" in report:
        print(table(report["videos"]))
    if "poses" in report:
        print(
            "hands miss by {hands:.3f} of the height, fingers {finger_degrees:.1f}°".format(
                **report["poses"]
            )
        )
        if output:
            plot(report["poses"], output.with_suffix(".png"))
    for name, reason in report["left_out"].items():
        print(f"no {name}: {reason}")
    for name, network in NOT_COMPARABLE.items():
        print(f"{name.upper()} uses {network}, so it is not comparable with the paper's.")
    return report


def study(
    methods: Annotated[
        list[Path],
        typer.Argument(help="A folder of videos for each, named by gloss. The first is real."),
    ],
    output: Output,
    trials: Annotated[int, typer.Option(min=1, help="The most in each of the two parts.")] = 150,
    seed: Seed = 0,
) -> None:
    """Make a blind page for Cui et al.'s two reader studies."""
    from training.evaluation.study import write_study

    write_study(methods, output, trials, seed)
    print(f"give readers {output / 'page'}, and keep {output / 'key.json'} from them")


def tally(
    study: Annotated[Path, typer.Argument(help="The folder that `study` wrote.")],
    answers: Annotated[list[Path], typer.Argument(help="The files that readers saved.")],
) -> None:
    """Count a reader study's answers."""
    from training.evaluation.study import count_answers

    for question, (yes, asked) in count_answers(study, answers).items():
        print(f"{question:50}{yes:5} of {asked:<5}{yes / asked:7.1%}")
