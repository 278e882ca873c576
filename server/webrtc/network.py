"""How viewers reach this host by UDP."""

import base64
import hmac
import ipaddress
import re
import time
from dataclasses import dataclass, field

from engine.errors import GlosscastError

TURN_HOURS = 24


@dataclass(frozen=True)
class Network:
    stun: str | None = None
    turn: tuple[str, ...] = ()
    turn_user: str | None = None
    turn_password: str | None = field(default=None, repr=False)
    turn_secret: str | None = field(default=None, repr=False)
    public_address: str | None = None
    ports: range = range(1)  # 0 is any
    proxied: bool = False  # so an offer that arrives on loopback may be from far away

    def __post_init__(self) -> None:
        host = r"(\[[\da-fA-F:]+\]|[\w.-]+)(:\d{1,5})?"
        if self.stun and not re.fullmatch(f"stun:{host}", self.stun):
            raise GlosscastError(
                f"--stun is written like stun:example.org:3478, unlike {self.stun}"
            )
        for url in self.turn:
            if not re.fullmatch(rf"turns?:{host}(\?transport=(udp|tcp))?", url):
                raise GlosscastError(f"--turn is written like turn:example.org:3478, unlike {url}")
        if bool(self.turn) != bool(self.turn_secret or (self.turn_user and self.turn_password)):
            raise GlosscastError(
                "--turn goes with --turn-secret, or --turn-user and --turn-password"
            )
        try:
            if self.public_address:
                ipaddress.ip_address(self.public_address)
        except ValueError:
            raise GlosscastError(f"{self.public_address} is not an IP address") from None

    def ice_servers(self) -> list[dict[str, str]]:
        """For a browser. A secret gives credentials that expire, by the TURN REST scheme."""
        user, password = self.turn_user or "", self.turn_password or ""
        if self.turn_secret:
            user = f"{round(time.time()) + 3600 * TURN_HOURS}:glosscast"
            digest = hmac.digest(self.turn_secret.encode(), user.encode(), "sha1")
            password = base64.b64encode(digest).decode()
        relays = [{"urls": url, "username": user, "credential": password} for url in self.turn]
        return [{"urls": self.stun}, *relays] if self.stun else relays


def read_ports(text: str | None) -> range:
    if text is None:
        return range(1)
    match = re.fullmatch(r"(\d+)-(\d+)", text)
    if not match or not 0 < int(match[1]) <= int(match[2]) < 2**16:
        raise GlosscastError(f"a range of ports is written like 50000-50199, unlike {text}")
    return range(int(match[1]), int(match[2]) + 1)
