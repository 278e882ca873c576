"""From a folder of clips to a lexicon bundle."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np

from engine.bundle import Bundle, check_replaceable, writing_bundle
from engine.errors import GlosscastError, SetupError
from engine.fitting.motion import Motion, fit_sign
from engine.lexicon import Entry, store_entries
from engine.notation.names import gloss_of, key_of, synonyms_in
from training.about import About
from training.lexicon.alphabet import make_letter
from training.lexicon.forecasting import train_forecaster
from training.lexicon.naming import check_about, name_entries
from training.lexicon.sources import INDEX, Clip, find_clips, track_clip
from training.workers import in_parallel


def build_lexicon(
    source: Path,
    folder: Path,
    about: About,
    alphabet: Path | None,
    forecaster: Bundle | int,
    seed: int = 0,
    workers: int | None = None,
) -> dict[str, str]:
    """Returns the files that were left out, each with the reason.

    `forecaster` is a lexicon to take it from, or the steps to train one for.
    """
    check_replaceable("lexicon", folder)
    clips, unlisted = find_clips(source)
    letter_clips = find_clips(alphabet)[0] if alphabet else []
    check_about(about, clips, letter_clips)
    left_out = {
        path.relative_to(source).as_posix(): f"{INDEX} does not list it" for path in unlisted
    }
    left_out |= {
        c.source["file"]: about.leave_out[c.label] for c in clips if c.label in about.leave_out
    }

    def fit_all(wanted: list[Clip], label: str) -> list[tuple[Clip, Motion]]:
        fitted = []
        for clip, result in zip(
            wanted, in_parallel(partial(_fit, about), wanted, label, workers), strict=True
        ):
            if isinstance(result, str):
                left_out[clip.source["file"]] = result
            else:
                fitted.append((clip, result))
        return fitted

    signs = fit_all([clip for clip in clips if clip.label not in about.leave_out], "signs")
    if not signs:
        reasons = "; ".join(f"{file}: {reason}" for file, reason in list(left_out.items())[:5])
        raise GlosscastError(f"no clip in {source} gave a sign. {reasons}")
    entries = name_entries([(c, m.poses, _source(c, m)) for c, m in signs], about)
    letters = {
        gloss_of(clip.label): Entry(
            gloss_of(clip.label),
            make_letter(
                motion, clip.label in about.moving_letters, about.letter_shapes.get(clip.label)
            ),
            source=_source(clip, motion),
        )
        for clip, motion in (fit_all(letter_clips, "letters") if letter_clips else [])
    }

    recipe = {"source": source.resolve().name, "steps": forecaster, "seed": seed}
    if isinstance(forecaster, Bundle):
        recipe |= {key: forecaster.manifest["recipe"][key] for key in ("steps", "seed")}
    manifest = about.manifest() | {
        "recipe": recipe,
        "pointing": about.pointing,
        "left_out": left_out,
    }
    # The name of a sign that is missing must not be read as a neighbour with more accents.
    missing = [name for c in clips if c.source["file"] in left_out for name in synonyms_in(c.label)]
    manifest["other_words"] = about.other_words + missing
    with writing_bundle("lexicon", folder, manifest) as bundle:
        store_entries(bundle, "entries", entries)
        store_entries(bundle, "alphabet", list(letters.values()))
        if isinstance(forecaster, Bundle):
            bundle.manifest["networks"] = forecaster.manifest["networks"]
            for name in ("forecaster.onnx", "forecaster.safetensors"):
                shutil.copyfile(forecaster.file(name), bundle.folder / name)
        else:
            train_forecaster(bundle, [entry.motion for entry in entries], forecaster, seed)
    return left_out


def _fit(about: About, clip: Clip) -> Motion | str:
    """The reason, for a clip that gives no sign."""
    if not key_of(clip.label):
        return "its label has no letters or digits"
    stroke = about.strokes.get(clip.label)
    try:
        return fit_sign(
            track_clip(clip.path),
            (stroke[0], stroke[1]) if stroke else None,
            clip.label in about.one_handed,
        )
    except SetupError:
        raise
    except GlosscastError as error:
        return str(error)


def _source(clip: Clip, motion: Motion) -> dict[str, object]:
    return clip.source | {"stroke": np.round(motion.span, 2).tolist()}
