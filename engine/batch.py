"""Renders each phrase of a file, on every core."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from engine.bundle import built_in
from engine.cluster import Cluster
from engine.errors import GlosscastError
from engine.overwriting import require_replaceable
from engine.parallel import in_parallel
from engine.parcels import pack, unpack
from engine.phrases import Phrase, read_phrases
from engine.picture.background_names import is_picture
from engine.replacing import replacing
from engine.studio import Setup, studio_for


def render_batch(
    source: Path,
    folder: Path,
    suffix: str,
    setup: Setup,
    workers: int | None = None,
    cluster: Cluster | None = None,
) -> dict[Path, str]:
    """Each file with its plan. Nothing is written unless every phrase can be signed."""
    phrases, plans, faults = read_phrases(source), {}, []
    for phrase in phrases:
        try:
            require_replaceable(path := folder / f"{phrase.name}{suffix}", setup.captions)
            plans[path] = str(studio_for(setup).plan(phrase.glosses))
        except GlosscastError as error:
            faults.append(f"{source}, line {phrase.line}: {error}")
    if faults:
        raise GlosscastError("\n".join(faults))
    if cluster:
        _on_cluster(cluster, setup, folder, suffix, phrases)
    else:
        in_parallel(partial(_render, setup, folder, suffix), phrases, "rendering", workers)
    return plans


def _render(setup: Setup, folder: Path, suffix: str, phrase: Phrase) -> None:
    studio_for(setup).render(phrase.glosses, folder / f"{phrase.name}{suffix}")


def _on_cluster(
    cluster: Cluster, setup: Setup, folder: Path, suffix: str, phrases: list[Phrase]
) -> None:
    """No folder need be shared: bundles go to the nodes, and files come back."""
    sources = {kind: getattr(setup, kind) for kind in ("lexicon", "signer", "background")}
    shipped = {
        kind: (Path(source).resolve().name, pack(source))
        for kind, source in sources.items()
        if source and (is_picture(source) if kind == "background" else source not in built_in(kind))  # type: ignore[arg-type]
    }
    for files in cluster.map(_render_elsewhere, (setup, suffix, shipped), phrases):
        for name, content in files.items():
            with replacing(folder / name) as partial_file:
                partial_file.write_bytes(content)


def _render_elsewhere(
    common: tuple[Setup, str, dict[str, Any]], phrase: Phrase
) -> dict[str, bytes]:
    setup, suffix, shipped = common
    sources: dict[str, Any] = {kind: unpack(*parcel) for kind, parcel in shipped.items()}
    with tempfile.TemporaryDirectory() as folder:
        _render(replace(setup, **sources), Path(folder), suffix, phrase)
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}
