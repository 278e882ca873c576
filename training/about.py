"""The TOML file that says what a bundle is, whom it credits, and how its entries are named."""

import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self
from unicodedata import normalize

from engine.bundle import ABOUT
from engine.errors import GlosscastError


@dataclass(frozen=True)
class About:
    description: str = ""
    language: str = ""
    credits: str = ""
    licence: str = ""
    # The rest is for lexicons. Keys are clips' labels.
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

    @classmethod
    def read(cls, path: Path | None) -> Self:
        if path is None:
            return cls()
        try:
            values = tomllib.loads(normalize("NFC", path.read_text(encoding="utf-8-sig")))
        except ValueError as error:
            raise GlosscastError(f"{path} is not TOML in UTF-8: {error}") from error
        names = [spec.name for spec in fields(cls)]
        for key, value in values.items():
            if key not in names:
                raise GlosscastError(
                    f"{path}: there is no setting {key}; there are {', '.join(names)}"
                )
            if not _fits(value, cls.__annotations__[key]):
                raise GlosscastError(f"{path}: {key} must be a {cls.__annotations__[key]}")
        return cls(**values)

    def manifest(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ABOUT if getattr(self, key)}


def _fits(value: Any, kind: Any) -> bool:
    if not hasattr(kind, "__origin__"):
        return isinstance(value, int | float if kind is float else kind)
    if not isinstance(value, kind.__origin__):
        return False
    return all(
        _fits(item, kind.__args__[-1])
        for item in (value.values() if isinstance(value, dict) else value)
    )
