"""A runtime runs graphs of named tensors with a leading batch axis, and knows no model."""

from typing import Protocol

import numpy as np

from engine.bundle import Bundle

Tensors = dict[str, np.ndarray]


class Graph(Protocol):
    def run(self, inputs: Tensors) -> Tensors:
        """Float32 in and out."""


class Runtime(Protocol):
    name: str
    device: str
    note: str  # why it was chosen

    def load(self, bundle: Bundle, network: str) -> Graph: ...
