"""All that runs live: notation, lexicons, motion, pictures, encoding and channels."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.live import Engine

__all__ = ["Engine"]


def __getattr__(name: str) -> object:
    # On demand, because it needs PyAV, and training machines may not have that.
    if name == "Engine":
        from engine.live import Engine

        return Engine
    raise AttributeError(name)
