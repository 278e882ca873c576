"""The signs that one of Cui et al.'s networks has a learned vector for."""

from collections.abc import Sequence

import numpy as np


class Labels:
    """The first label is for anything else: rest, pointing, or a sign that it never saw."""

    def __init__(self, signs: Sequence[str]) -> None:
        self._numbers = {sign: number for number, sign in enumerate(signs, 1)}

    def __len__(self) -> int:
        return len(self._numbers) + 1

    def __contains__(self, sign: str | None) -> bool:
        return sign in self._numbers

    def number(self, sign: str | None) -> int:
        return self._numbers.get(sign or "", 0)

    def one_hot(self, sign: str | None) -> np.ndarray:
        return (np.arange(len(self)) == self.number(sign)).astype(np.float32)
