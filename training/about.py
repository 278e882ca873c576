"""The TOML file that says what a bundle is, whom it credits, and how its entries are named."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from engine.bundle import ABOUT
from engine.errors import GlosscastError
from engine.text import read_text

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class About:
    description: str = ""
    language: str = ""
    credits: str = ""
    licence: str = ""
    # The rest is for lexicons. Keys are clips' labels.
    columns: list[str] = field(default_factory=list)  # of the index, to keep in the manifest
    sensitive: list[str] = field(default_factory=list)
    one_handed: list[str] = field(default_factory=list)  # whatever the tracker makes of them
    other_words: list[str] = field(default_factory=list)  # not entries with an accent left off
    rename: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    keywords: dict[str, str] = field(default_factory=dict)
    leave_out: dict[str, str] = field(default_factory=dict)  # with the reason
    strokes: dict[str, list[float]] = field(default_factory=dict)  # start and end, in seconds
    same_sign: list[list[str]] = field(default_factory=list)  # for `evaluate`
    moving_letters: list[str] = field(default_factory=list)
    letter_shapes: dict[str, list[float]] = field(default_factory=dict)  # 22 finger angles
    pointing: dict[str, str] = field(default_factory=dict)  # words for pointing signs
    # For synthetic signers.
    look: dict[str, object] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path | None) -> Self:
        if path is None:
            return cls()
        try:
            values = tomllib.loads(read_text(path))
        except ValueError as error:
            raise GlosscastError(f"{path} is not TOML: {error}") from error
        return from_table(cls, values, str(path))

    def manifest(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ABOUT if getattr(self, key)}


def from_table(kind: type[Settings], values: dict[str, Any], where: str) -> Settings:
    """Fills a dataclass, and names what does not belong in it."""
    types = kind.__annotations__
    for key, value in values.items():
        if key not in types:
            raise GlosscastError(
                f"{where}: there is no setting {key}; there are {', '.join(types)}"
            )
        if not _fits(value, types[key]):
            wanted = types[key] if hasattr(types[key], "__origin__") else types[key].__name__
            raise GlosscastError(f"{where}: {key} must be a {wanted}")
    return kind(**values)


def _fits(value: Any, kind: Any) -> bool:
    if not hasattr(kind, "__origin__"):
        return isinstance(value, int | float if kind is float else kind)
    if not isinstance(value, kind.__origin__):
        return False
    return all(
        _fits(item, kind.__args__[-1])
        for item in (value.values() if isinstance(value, dict) else value)
    )
