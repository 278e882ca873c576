"""The one way that this project compiles a function."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Fast arithmetic, but NaN and infinity keep their meaning: both mark missing values here.
FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compiles with Numba. The result is cached on disk and runs without the GIL."""
    compiler = numba.njit(cache=True, nogil=True, fastmath=FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))
