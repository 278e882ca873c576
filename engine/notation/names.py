"""The forms of a name that count as the same."""

import re
import unicodedata

_LOOKALIKES = str.maketrans(
    {"œ": "oe", "æ": "ae", **dict.fromkeys("’‘ʼ`", "'"), **dict.fromkeys("“”„«»", '"')}  # noqa: RUF001
)
# Between or before digits, a point, comma or minus is part of a number.
_SEPARATORS = re.compile(r"(?:[\0-\x1f\s_;:!?\"]|(?<!\d)[.,]|[.,](?!\d)|(?<=.)-|-(?!\d))+")


def tidy(text: str) -> str:
    """One Unicode form, plain quotes and hyphens, and no invisible characters."""
    text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    kinds = ((character, unicodedata.category(character)) for character in text)
    return "".join("-" if kind == "Pd" else character for character, kind in kinds if kind != "Cf")


def key_of(name: str) -> str:
    """`Thank_you!` and `THANK-YOU` have one key, and so have `PAST_2` and `past2`."""
    spaced = re.sub(r"(?<=[^\W\d_])(?=\d+$)|(?=\()", " ", tidy(name.casefold()).casefold())
    return _SEPARATORS.sub(" ", spaced).strip(" '")


def synonyms_in(label: str) -> list[str]:
    """`mine, my` has two; `1,000` and `ring (gold, silver)` have one."""
    return [name for name in re.split(r"(?:(?<!\d),|,(?!\d))(?![^(]*\))", label) if key_of(name)]


def unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))


def lacks_only_accents(typed: str, name: str) -> bool:
    """An accent may be left off, but one that is typed counts: PÂTÉ is not PÂTE."""
    return len(typed) == len(name) and all(
        a in (b, unaccented(b)) for a, b in zip(typed, name, strict=True)
    )


def without_sense(key: str) -> str:
    return key.partition(" (")[0]


def gloss_of(name: str) -> str:
    """How a name is shown: `thank you` as THANK-YOU and `slide (noun)` as SLIDE(NOUN)."""
    numbered = re.sub(r" (?=\d+$)", "_", key_of(name))
    return numbered.replace(" (", "(").replace(" ", "-").upper()
