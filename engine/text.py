"""Reads the text files that people make: settings, tables and subtitles."""

import csv
import io
import re
from pathlib import Path
from unicodedata import normalize

from charset_normalizer import from_bytes

from engine.errors import GlosscastError

# What Excel and Notepad write. A wider choice would guess wrong accents in a short file.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path) -> str:
    text = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=1.0).best()
    if text is None:
        raise GlosscastError(f"{path} is not text; save it as UTF-8")
    return normalize("NFC", str(text))


def read_table(path: Path) -> tuple[list[str], dict[int, dict[str, str]]]:
    """The header in lower case, and the cells that are filled, by row number."""
    # Excel can state the delimiter on a line of its own.
    if not (text := re.sub(r"\Asep=.", "", read_text(path))).strip():
        raise GlosscastError(f"{path} is empty")
    try:
        top = text.strip().splitlines()[0]
        delimiter = max("\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|", key=top.count)
        # Corpora with bars between their cells quote nothing.
        lines = io.StringIO(text, newline=None)
        reader = csv.reader(
            lines,
            delimiter=delimiter,
            quotechar=None if delimiter == "|" else '"',
            skipinitialspace=True,
            strict=True,
        )
        (first, header), *rows = [
            (n, row) for n, row in enumerate(reader, 1) if "".join(row).strip()
        ]
    except (csv.Error, IndexError, ValueError) as error:
        raise GlosscastError(f"{path} is not CSV with a header on top: {error}") from error
    header, table = [name.strip().lower() for name in header], {}
    while not header[-1]:
        header.pop()
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise GlosscastError(f"{path} has two columns named {twice[0]}")
    for number, row in rows:
        if "".join(row[len(header) :]).strip():
            raise GlosscastError(
                f"{path}, row {number}, has more cells than the header in row {first}; "
                "quote its commas, and keep the header on top"
            )
        cells = zip(header, map(str.strip, row), strict=False)
        table[number] = {name: cell for name, cell in cells if name and cell}
    return header, table
