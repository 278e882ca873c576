"""What a channel shows, and what it may be asked to show."""

import re
from dataclasses import dataclass, fields

from engine.errors import GlosscastError
from engine.picture.background_names import read_colour

MAIN = "main"


@dataclass(frozen=True)
class Cast:
    """Names of what is loaded, never paths. An empty one is no preference."""

    lexicon: str = ""
    signer: str = ""
    background: str = ""  # or a colour

    def __bool__(self) -> bool:
        return bool(self.lexicon or self.signer or self.background)

    def satisfies(self, wanted: "Cast") -> bool:
        return all(getattr(wanted, f.name) in ("", getattr(self, f.name)) for f in fields(self))

    def filled_from(self, other: "Cast") -> "Cast":
        return Cast(*(getattr(self, f.name) or getattr(other, f.name) for f in fields(self)))

    def require(self, wanted: "Cast", channel: str) -> None:
        if not self.satisfies(wanted):
            raise GlosscastError(
                f"the channel {channel} has {self.signer} signing {self.lexicon} "
                f"over {self.background}; use another name"
            )


@dataclass(frozen=True)
class Repertoire:
    """The first of each is the default."""

    lexicons: list[str]
    signers: list[str]
    backgrounds: list[str]
    suited: dict[str, list[str]]  # for each signer, the lexicons that it can perform

    def cast(self, wanted: Cast) -> Cast:
        signer = wanted.signer or self.signers[0]
        suited = self.suited.get(signer, self.lexicons)
        cast = Cast(
            wanted.lexicon or suited[0],
            signer,
            wanted.background or self.backgrounds[0],
        )
        for kind, name, loaded in (
            ("lexicon", cast.lexicon, self.lexicons),
            ("signer", cast.signer, self.signers),
        ):
            if name not in loaded:
                raise GlosscastError(
                    f"the {kind} {name} is not loaded; there are {', '.join(loaded)}"
                )
        if cast.lexicon not in suited:
            raise GlosscastError(
                f"{signer} was trained with {suited[0]}, and performs no other lexicon"
            )
        if cast.background not in self.backgrounds:
            try:
                read_colour(cast.background)
            except GlosscastError as error:
                raise GlosscastError(f"{error}, nor one of {', '.join(self.backgrounds)}") from None
        return cast


def check_channel_name(name: str) -> None:
    if not re.fullmatch(r"[\w.-]{1,64}", name):
        raise GlosscastError("a channel's name is 1 to 64 letters, digits, dots and dashes")
