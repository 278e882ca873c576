"""The limits that an operator can set."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    channels: int = 100
    viewers: int = 200
    connections: int = 1000
    rate: float = 100  # requests a second on one connection
