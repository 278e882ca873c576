"""From labelled clips, and perhaps an existing lexicon, to a lexicon bundle."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.bundle import Bundle, check_replaceable, open_bundle, writing_bundle
from engine.errors import GlosscastError
from engine.lexicon import Entry, Lexicon, signs_of, store_entries
from engine.notation.names import gloss_of, synonyms_in
from engine.notation.planner import Planner
from engine.pose import LEFT
from training.about import About
from training.clips import attempt
from training.lexicon import revision
from training.lexicon.alphabet import make_letter
from training.lexicon.clip import LETTER, Clip, Found
from training.lexicon.corrections import Correction, applicable, read_corrections, usual_place
from training.lexicon.naming import check_about, name_entries
from training.lexicon.sources import Selection, find_clips
from training.lexicon.takes import Take, fit_clips


@dataclass(frozen=True)
class Changes:
    source: Path | None
    selection: Selection = field(default_factory=Selection)
    alphabet: Path | None = None
    corrections: Path | None = None
    base: str | None = None
    remove: Sequence[str] = ()


@dataclass(frozen=True)
class Predictor:
    """Cui et al.'s. It is stored beside the usual forecaster, which still does all but signs."""

    steps: int
    width: float = 1
    without: Sequence[str] = ()


@dataclass(frozen=True)
class Recipe:
    about: About
    forecaster: Bundle | int  # a lexicon to take it from, or the steps to train one for
    run: Path
    review: bool = True
    seed: int = 0
    predictor: Predictor | None = None


def build_lexicon(
    changes: Changes, folder: Path, recipe: Recipe, workers: int | None = None
) -> Iterator[str]:
    """Yields what the user should be told, as it goes."""
    check_replaceable("lexicon", folder)
    about, source = recipe.about, changes.source
    if not (source or changes.base) or (changes.remove and not changes.base):
        raise GlosscastError("name the clips to make it from, or a lexicon to change with --base")
    base = Lexicon(open_bundle("lexicon", changes.base)) if changes.base else None
    kept = revision.without(base, changes.remove) if base else []
    place = changes.corrections or usual_place(source or changes.alphabet or recipe.run)
    saved = read_corrections(place) if changes.corrections or place.exists() else {}
    found = find_clips(source, changes.selection, workers) if source else Found()
    alphabet = _letter_clips(changes.alphabet, about)
    check_about(about, found.clips, alphabet.clips)
    clips = found.clips + alphabet.clips
    corrections, notes = applicable(place, saved, clips)
    yield from notes

    takes, failed = fit_clips(found.clips, about, corrections, workers)
    letter_takes, failed_letters = fit_clips(alphabet.clips, about, corrections, workers)
    failed |= failed_letters
    left_out = found.left_out | alphabet.left_out | failed
    yield from (f"left out {name}: {reason}" for name, reason in left_out.items())
    for take in takes:
        if take.others and not take.clip.span:
            others = ", ".join(take.others)
            yield f"{take.clip.label} uses {take.clip.name}; its other takes are {others}"
    unfitted = [clip for clip in clips if clip.name in failed]
    # An earlier build onto this base may hold a take that has been rejected since.
    rejected = [clip for clip in unfitted if corrections.get(clip.name, Correction()).reject]
    withdrawn = revision.made_from(kept, rejected)
    if source and not (takes or withdrawn):
        raise GlosscastError(f"no clip in {source} gave a sign")

    reserved = {entry.gloss for entry in kept} - revision.made_from(kept, found.clips)
    fitted = [(take.clip, take.motion.poses, _source(take, about)) for take in takes]
    new, notes = revision.without_clashes(kept, name_entries(fitted, about, reserved))
    withdrawn -= {entry.gloss for entry in new}
    entries, replaced = revision.merged([e for e in kept if e.gloss not in withdrawn], new)
    if not entries:
        raise GlosscastError("a lexicon needs at least one sign")
    yield from notes
    for action, glosses in (("replaced", replaced), ("removed the rejected", sorted(withdrawn))):
        yield from [f"{action} {' '.join(glosses)}"] * bool(glosses)
    new_letters = [_letter(take, about) for take in letter_takes]
    letters = (base.alphabet if base else {}) | {letter.gloss: letter for letter in new_letters}

    manifest = _manifest(changes, recipe, failed, unfitted)
    if base:
        manifest = revision.merged_manifest(base, manifest, [*changes.remove, *withdrawn])
    if not _write(folder, manifest, entries, list(letters.values()), recipe):
        return
    yield from _unreachable(folder, new)
    yield (
        f"wrote {folder}: {len(entries)} signs, {len(new) - len(replaced)} of them new; "
        f"{len(left_out)} left out; {sum(len(take.others) for take in takes)} spare takes"
    )
    if recipe.review and clips:
        from training.lexicon.review import Review

        # Those of clips that were recorded again are dropped from what the page will save.
        stale = {clip.name for clip in clips} - corrections.keys()
        current = {name: fix for name, fix in saved.items() if name not in stale}
        review = Review(folder.resolve().name, recipe.run, place, current)
        signs = list(zip(new + new_letters, takes + letter_takes, strict=True))
        yield f"review it at {review.write(signs, entries, unfitted, left_out, workers)}"


def _letter_clips(source: Path | None, about: About) -> Found:
    found = find_clips(source, Selection(language=about.language)) if source else Found()
    found.clips = [replace(clip, source=clip.source | {"as": LETTER}) for clip in found.clips]
    return found


def _unreachable(folder: Path, entries: list[Entry]) -> Iterator[str]:
    planner = Planner(Lexicon(open_bundle("lexicon", folder.resolve())))
    for entry in entries:
        plan = attempt(planner.plan, entry.gloss)
        if isinstance(plan, str) or [item.gloss for item in plan.items] != [entry.gloss]:
            yield f"{entry.gloss} reads as notation when it is typed; give it another name"


def _manifest(
    changes: Changes, recipe: Recipe, left_out: dict[str, str], unfitted: list[Clip]
) -> dict[str, Any]:
    about, forecaster = recipe.about, recipe.forecaster
    made = {
        "source": changes.source and changes.source.resolve().name,
        "steps": forecaster,
        "seed": recipe.seed,
    }
    if isinstance(forecaster, Bundle):
        made |= {key: forecaster.manifest["recipe"][key] for key in ("steps", "seed")}
    # The name of a sign that is missing must not be read as a neighbour with more accents.
    signs = [clip for clip in unfitted if not clip.name.endswith(LETTER)]
    missing = [name for clip in signs for name in synonyms_in(clip.label)]
    return about.manifest() | {
        "recipe": made,
        "pointing": about.pointing,
        "left_out": left_out,
        "other_words": list(dict.fromkeys(about.other_words + missing)),
    }


def _write(
    folder: Path,
    manifest: dict[str, Any],
    entries: list[Entry],
    letters: list[Entry],
    recipe: Recipe,
) -> bool:
    """Under torchrun, only the first process does."""
    donor = recipe.forecaster
    if isinstance(donor, int):
        # Taking another lexicon's forecaster needs no torch.
        from training.lexicon.forecasting import train_forecaster

        store = train_forecaster(
            [entry.motion for entry in entries], donor, recipe.run, recipe.seed
        )
        if store is None and not recipe.predictor:
            return False
    stores = [store] if isinstance(donor, int) and store else []
    if cui := recipe.predictor:
        from training.papers.predictor import train_predictor
        from training.run import Team

        signs = signs_of(entries, letters)
        stores.append(
            train_predictor(signs, cui.steps, cui.width, cui.without, recipe.run, recipe.seed)
        )
        if not Team().leads:
            return False
    with writing_bundle("lexicon", folder, manifest) as bundle:
        store_entries(bundle, "entries", entries)
        store_entries(bundle, "alphabet", letters)
        if isinstance(donor, Bundle):
            bundle.manifest["networks"] = {"forecaster": donor.manifest["networks"]["forecaster"]}
            for name in ("forecaster.onnx", "forecaster.safetensors"):
                shutil.copyfile(donor.file(name), bundle.folder / name)
        for each in stores:
            each(bundle)
    return True


def _letter(take: Take, about: About) -> Entry:
    label = take.clip.label
    motion = make_letter(take.motion, label in about.moving_letters, about.letter_shapes.get(label))
    return Entry(gloss_of(label), motion, source=_source(take, about))


def _source(take: Take, about: About) -> dict[str, object]:
    """A bundle gets shared, and an index may name people, so its columns are kept on request."""
    clip, wanted = take.clip, ("file", "at", "as", "aligned", *about.columns)
    source = {key: value for key, value in clip.source.items() if key in wanted}
    source |= {"content": clip.content, "stroke": np.round(take.motion.span, 2).tolist()}
    return source | ({"mirrored": True} if take.leading == LEFT else {})
