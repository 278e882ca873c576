"""Who may sign, and who may only watch."""

import hashlib
import hmac
import math
import re
import time
from dataclasses import dataclass, field
from functools import cached_property

import jwt

from engine.errors import ForbiddenError, GlosscastError

SHORTEST_TOKEN = 16


class UnauthorisedError(GlosscastError):
    code = "unauthorised"


@dataclass(frozen=True)
class Rights:
    sign: bool = False
    channel: str | None = None  # the only one, if there is such a limit
    expires: float | None = None

    def require_sign(self) -> None:
        if not self.sign:
            raise ForbiddenError("this token can only watch")

    def require_channel(self, name: str | None) -> None:
        """None asks for all of them."""
        if self.channel not in (None, name):
            raise ForbiddenError(f"this token is for the channel {self.channel}")

    @property
    def seconds_left(self) -> float | None:
        return None if self.expires is None else self.expires - time.time()


@dataclass(frozen=True)
class Tokens:
    """Without a `sign` token, everyone has every right."""

    sign: str | None = field(default=None, repr=False)
    watch: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.watch and self.sign in (None, "", self.watch):
            raise GlosscastError("--watch-token needs a different --token for signing")
        for token in filter(None, (self.sign, self.watch)):
            if len(token) < SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", token):
                raise GlosscastError(
                    f"a token is {SHORTEST_TOKEN} or more ASCII characters without spaces, "
                    "as from `openssl rand -hex 24`"
                )

    def rights(self, token: str) -> Rights:
        if not self.sign or hmac.compare_digest(token.encode(), self.sign.encode()):
            return Rights(sign=True)
        if self.watch and hmac.compare_digest(token.encode(), self.watch.encode()):
            return Rights()
        try:
            claims = jwt.decode(token, self._key, ["HS256"], {"require": ["exp", "sub"]})
        except jwt.ExpiredSignatureError:
            raise UnauthorisedError("the token has expired") from None
        except jwt.InvalidTokenError:
            reason = "the token is wrong" if token else "this server needs a token"
            raise UnauthorisedError(reason) from None
        return Rights(channel=claims["sub"], expires=claims["exp"])

    def issue(self, channel: str, seconds: int) -> dict[str, object]:
        if not self.sign:
            raise GlosscastError("the server was started without --token, so it has none to give")
        expires = math.ceil(time.time() + seconds)
        token = jwt.encode({"sub": channel, "exp": expires}, self._key, "HS256")
        return {"token": token, "channel": channel, "expires": expires}

    @cached_property
    def _key(self) -> bytes:
        """Slow to derive, since anyone who holds a page's token can test guesses against it."""
        return hashlib.scrypt((self.sign or "").encode(), salt=b"glosscast", n=2**14, r=8, p=1)
