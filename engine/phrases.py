"""Reads a batch of phrases, and names a file for each."""

import re
from dataclasses import dataclass
from pathlib import Path

from engine.errors import GlosscastError, LimitError
from engine.text import read_table, read_text

MOST_PHRASES = 10_000
LONGEST_NAME = 60


@dataclass(frozen=True)
class Phrase:
    line: int
    name: str  # of its file, without a suffix
    glosses: str


def read_phrases(path: Path) -> list[Phrase]:
    """A table with the columns `glosses` and `name`, or a text file with one phrase a line."""
    if path.suffix.lower() in (".csv", ".tsv"):
        header, rows = read_table(path)
        if "glosses" not in header:
            raise GlosscastError(f"{path} needs a column named glosses; it has {', '.join(header)}")
    else:
        lines = enumerate(read_text(path).splitlines(), 1)
        rows = {number: {"glosses": line.strip()} for number, line in lines if line.strip()}
    if not rows:
        raise GlosscastError(f"{path} has no phrases")
    if len(rows) > MOST_PHRASES:
        raise LimitError(f"a batch can have {MOST_PHRASES} phrases, not {len(rows)}")
    phrases: dict[str, Phrase] = {}
    for count, (line, row) in enumerate(rows.items(), 1):
        glosses = row.get("glosses", "")
        words = "-".join(re.findall(r"\w+", glosses.lower()))
        name = re.sub(r"(?i)\.(mp4|gif|webm|mov|pose)$", "", row.get("name", ""))
        name = name or f"{count:03}-{words}"[:LONGEST_NAME].rstrip("-")
        if not re.fullmatch(rf'(?!\.)[^\x00-\x1f/\\:*?"<>|]{{1,{LONGEST_NAME}}}', name):
            raise GlosscastError(f"{path}, line {line}: {name} cannot be a file's name")
        # Some file systems ignore case.
        if (first := phrases.setdefault(name.casefold(), Phrase(line, name, glosses))).line != line:
            raise GlosscastError(f"{path}, lines {first.line} and {line}, are both named {name}")
    return list(phrases.values())
