"""Renders each phrase of a file, on every core."""

from functools import partial
from pathlib import Path

from engine.errors import GlosscastError
from engine.parallel import in_parallel
from engine.phrases import Phrase, read_phrases
from engine.studio import Setup, studio_for


def render_batch(
    source: Path, folder: Path, suffix: str, setup: Setup, workers: int | None = None
) -> dict[Path, str]:
    """Each file with its plan. Nothing is written unless every phrase can be signed."""
    phrases, plans, faults = read_phrases(source), {}, []
    for phrase in phrases:
        try:
            plans[folder / f"{phrase.name}{suffix}"] = str(studio_for(setup).plan(phrase.glosses))
        except GlosscastError as error:
            faults.append(f"{source}, line {phrase.line}: {error}")
    if faults:
        raise GlosscastError("\n".join(faults))
    in_parallel(partial(_render, setup, folder, suffix), phrases, "rendering", workers)
    return plans


def _render(setup: Setup, folder: Path, suffix: str, phrase: Phrase) -> None:
    studio_for(setup).render(phrase.glosses, folder / f"{phrase.name}{suffix}")
