"""All that runs live: notation, lexicons, motion, pictures, encoding and channels."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.live import Engine

__all__ = ["Engine"]

# ONNX Runtime would report to Microsoft from the moment that it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> object:
    # On demand, because it needs PyAV, and training machines may not have that.
    if name == "Engine":
        from engine.live import Engine

        return Engine
    raise AttributeError(name)
