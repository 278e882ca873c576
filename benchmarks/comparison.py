"""The data and the runs behind `benchmarks.table`. Each result is kept, so that it resumes."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from engine.bundle import MANIFEST, Bundle, open_bundle
from engine.lexicon import Lexicon
from engine.pose import REST
from engine.scheduler import distance
from training.about import About
from training.dataset import Dataset, write_record
from training.evaluation.metrics import METRICS, Metrics
from training.evaluation.poses import takes_of
from training.lexicon import build as lexicons
from training.loop import Budget
from training.papers.design import Design
from training.readback.evaluate import Evaluation
from training.signer.build import Recipe, build_signer, pretrain
from training.signer.sources import dataset_for
from training.signer.template import pretrained
from training.synthetic.look import read_look
from training.synthetic.synthesis import Order, synthesise

SIGNS = "APPLE BLUE CAT DADDY DRINK HELLO MILK MOMMY PLEASE THANK-YOU WATER YES".split()  # noqa: SIM905
SIZE, TAKES = (480, 480), 7
MEASURED = 12  # sequences
SIGNER, STRANGER = "Hispanic_M_1_Casual.glb", "Asian_M_1_Casual.glb"
RECIPES = Path(__file__).parents[1] / "recipes"
CONSENT = "For measurement only. Nothing made from this is shared."


@dataclass(frozen=True)
class Bench:
    """A dataset, the lexicon whose signs it shows, and the clips to read those back against."""

    dataset: Dataset
    lexicon: Lexicon
    clips: Path
    about: About


@dataclass
class Comparison:
    data: Path
    folder: Path
    minutes: float
    predictor_steps: int
    design: Callable[[str], Design]
    footage: Path | None = None
    workers: int | None = None

    @cached_property
    def synthetic(self) -> Bench:
        others = [e.gloss for e in Lexicon(open_bundle("lexicon")).entries if e.gloss not in SIGNS]
        lexicon = self._lexicon("twelve", lexicons.Changes(None, base="ase", remove=others))
        look = read_look(About.read(RECIPES / "charcoal.toml").look)
        dataset = self._render("synthetic", [SIGNER], lexicon, Order(SIZE, look=look, takes=TAKES))
        return Bench(dataset, lexicon, self.data / "asl-dpan", About.read(RECIPES / "ase.toml"))

    @cached_property
    def real(self) -> Bench:
        clips, recipe = self.data / "studio-signer", Recipe(Budget(), None)
        dataset = dataset_for(
            self.footage or clips, self.folder, About(), CONSENT, recipe, self.workers
        )
        return Bench(dataset, self._lexicon("studio", lexicons.Changes(clips)), clips, About())

    @cached_property
    def unseen(self) -> Bench:
        order = Order(SIZE, sequences=18, look=read_look({}), takes=3)
        dataset = self._render("stranger", [STRANGER], self.synthetic.lexicon, order)
        return replace(self.synthetic, dataset=dataset)

    def generator(self, bench_name: str, model: str) -> dict[str, Any]:
        bench: Bench = getattr(self, bench_name)

        def measure() -> dict[str, Any]:
            make = self._from_one_picture if bench_name == "unseen" else self._trained
            signer = make(bench, model, self.folder / f"{bench_name}-{model}")
            wanted = set(METRICS) - {"poses"} - ({"videos"} if bench_name == "unseen" else set())
            # As many as the footage has, which keeps the measuring short.
            held_out = bench.dataset.split("test", "validation")
            kept = sorted(held_out, key=lambda s: s.record["split"])[:MEASURED]
            dataset = replace(bench.dataset, sequences=bench.dataset.split("train") + kept)
            if quality := signer.manifest["quality"]:
                wanted.remove("regions")
            report = Metrics(dataset, signer, bench.lexicon, self.folder / "runs").report(wanted)
            for figures in quality.values():
                report["hand_psnr"] = figures["signer"]["hand_psnr"]
            return report | {
                "recipe": signer.manifest["recipe"],
                "read_back": self._read_back(bench, bench.lexicon, signer),
            }

        return self._kept(f"{bench_name}-{model}", measure)

    def forecaster(self, bench_name: str, model: str) -> dict[str, Any]:
        bench: Bench = getattr(self, bench_name)
        lexicon = self.lexicon_with(bench, model)

        def measure() -> dict[str, Any]:
            signer = open_bundle("signer")
            report = Metrics(bench.dataset, signer, lexicon, self.folder / "runs").report(["poses"])
            return report | {"read_back": self._read_back(bench, lexicon, signer)}

        return self._kept(f"{bench_name}-forecaster-{model}", measure)

    def lexicon_with(self, bench: Bench, model: str) -> Lexicon:
        if model != "cui":
            return bench.lexicon
        changes = lexicons.Changes(None, base=str(bench.lexicon.bundle.folder))
        return self._lexicon(
            f"{bench.lexicon.name}-cui", changes, lexicons.Predictor(self.predictor_steps)
        )

    def _recipe(self, model: str, lexicon: Lexicon, start: Bundle | None = None) -> Recipe:
        words = lexicon if model == "cui" else None
        return Recipe(Budget(minutes=self.minutes), start, design=self.design(model), lexicon=words)

    def _trained(self, bench: Bench, model: str, folder: Path) -> Bundle:
        """From scratch, the default too."""
        if not (folder / MANIFEST).exists():
            build_signer(
                bench.dataset, folder, self._recipe(model, bench.lexicon), {}, self.folder / "runs"
            )
        return open_bundle("signer", folder)

    def _from_one_picture(self, bench: Bench, model: str, folder: Path) -> Bundle:
        """The default has its shipped start. The others learn from the same six people first."""
        runs, start = self.folder / "runs", folder.with_name(f"start-{model}")
        if model != "guided" and not (start / MANIFEST).exists():
            humans = sorted(
                p.name for p in (self.data / "humans").glob("*.glb") if p.name != STRANGER
            )
            people = self._render(
                "people", humans, bench.lexicon, Order(SIZE, 30, takes=TAKES, seed=1)
            )
            pretrain([people], start, self._recipe(model, bench.lexicon), {}, runs)
        if not (folder / MANIFEST).exists():
            first = pretrained() if model == "guided" else open_bundle("signer", start)
            recipe = self._recipe(model, bench.lexicon, first)
            picture = dataset_for(self._photograph(bench), self.folder, About(), CONSENT, recipe, 1)
            build_signer(picture, folder, recipe, {}, runs)
        return open_bundle("signer", folder)

    def _photograph(self, bench: Bench) -> Path:
        """The frame with the lowest hands, of those that are not measured."""
        frames = [(s, i) for s in bench.dataset.split("train") for i in range(len(s.poses))]
        sequence, index = min(frames, key=lambda frame: distance(frame[0].poses[frame[1]], REST))
        return sequence.path("rgb", index)

    def _read_back(self, bench: Bench, lexicon: Lexicon, signer: Bundle) -> dict[str, Any]:
        signs = {take.sign for take in takes_of(bench.dataset.split("validation", "test"), lexicon)}
        evaluation = Evaluation(lexicon, str(signer.folder), bench.about, self.workers)
        return evaluation.signs(bench.clips, ["picture"], None, 0, signs)["picture"]

    def _render(self, name: str, humans: list[str], lexicon: Lexicon, order: Order) -> Dataset:
        sources = [
            *(str(self.data / "humans" / human) for human in humans),
            str(lexicon.bundle.folder),
        ]
        if (self.folder / name / "sheet.png").exists():
            return Dataset.open(self.folder / name)
        return synthesise(sources, self.folder / name, replace(order, maps=False), self.workers)

    def _lexicon(
        self, name: str, changes: lexicons.Changes, predictor: lexicons.Predictor | None = None
    ) -> Lexicon:
        if not (self.folder / name / MANIFEST).exists():
            recipe = lexicons.Recipe(
                About(), open_bundle("lexicon"), self.folder / "runs", False, 0, predictor
            )
            print(
                *lexicons.build_lexicon(changes, self.folder / name, recipe, self.workers), sep="\n"
            )
        return Lexicon(open_bundle("lexicon", self.folder / name))

    def _kept(self, name: str, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if not (path := self.folder / f"{name}.json").exists():
            write_record(path, measure())
        return json.loads(path.read_bytes())
