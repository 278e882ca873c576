"""Changes an existing lexicon. What is not named stays exactly as it was."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from engine.errors import GlosscastError, UnknownGlossError
from engine.lexicon import Entry, Lexicon
from engine.notation.names import gloss_of
from training.lexicon.clip import Clip, name_of


def without(base: Lexicon, names: Sequence[str]) -> list[Entry]:
    """Only a gloss removes a sign: a synonym, or a near miss, might be meant for another."""
    glosses, removed = {entry.gloss for entry in base.entries}, set(map(gloss_of, names))
    if unknown := removed - glosses:
        raise UnknownGlossError(
            f"{base.name} has no {min(unknown)} to remove", base.suggest(min(unknown))
        )
    return [entry for entry in base.entries if entry.gloss not in removed]


def made_from(entries: list[Entry], clips: list[Clip]) -> set[str]:
    """The glosses that an earlier build made from these very clips."""
    names = {name_of(entry.source) for entry in entries}
    known = {(clip.name, clip.content) for clip in clips if clip.name in names}
    return {e.gloss for e in entries if (name_of(e.source), e.source.get("content")) in known}


def without_clashes(kept: list[Entry], new: list[Entry]) -> tuple[list[Entry], list[str]]:
    """A new synonym never takes a name from an old sign. A new gloss does, and the user is told."""
    owners = {name: entry.gloss for entry in kept for name in entry.aliases}
    owners |= {entry.gloss: entry.gloss for entry in kept}
    entries, notes = [], []
    for entry in new:
        if owners.get(entry.gloss, entry.gloss) != entry.gloss:
            notes.append(
                f"{entry.gloss} is now a sign of its own, and no longer {owners[entry.gloss]}"
            )
        taken = [name for name in entry.aliases if owners.get(name, entry.gloss) != entry.gloss]
        notes += [f"{name} still means {owners[name]}, and not {entry.gloss}" for name in taken]
        entries.append(
            replace(entry, aliases=[name for name in entry.aliases if name not in taken])
        )
    return entries, notes


def merged(kept: list[Entry], new: list[Entry]) -> tuple[list[Entry], list[str]]:
    """The entries, and the glosses whose motion is replaced. Those keep their other names."""
    entries = {entry.gloss: entry for entry in kept}
    replaced = [entry.gloss for entry in new if entry.gloss in entries]
    for entry in new:
        old = entries.get(entry.gloss, entry)
        entries[entry.gloss] = replace(
            entry,
            aliases=list(dict.fromkeys(old.aliases + entry.aliases)),
            keywords=list(dict.fromkeys(old.keywords + entry.keywords)),
            sensitive=old.sensitive or entry.sensitive,
        )
    return list(entries.values()), replaced


def merged_manifest(base: Lexicon, new: dict[str, Any], removed: Sequence[str]) -> dict[str, Any]:
    """The base's credits and licence still cover its signs, so they are only ever added to."""
    old = base.bundle.manifest
    if len(languages := {each["language"] for each in (old, new) if "language" in each}) > 1:
        raise GlosscastError(f"a lexicon has one language, not {' and '.join(sorted(languages))}")
    manifest = base.bundle.about | new
    for key in ("credits", "licence"):
        if key in old and new.get(key, "") not in old[key]:
            manifest[key] = f"{old[key]} Additions: {new[key]}"
        elif key in old:
            manifest[key] = old[key]
    return manifest | {
        "recipe": new["recipe"] | {"base": base.name, "removed": list(removed)},
        "left_out": old["left_out"] | new["left_out"],
        "pointing": old["pointing"] | new["pointing"],
        "other_words": list(dict.fromkeys([*old["other_words"], *new["other_words"], *removed])),
    }
