"""The one way that this project compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Fast arithmetic, but NaN and infinity keep their meaning: both mark missing values here.
FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compiles with Numba. The result is cached on disk and runs without the GIL."""
    compiler = numba.njit(cache=True, nogil=True, fastmath=FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))


def inlined(function: Function) -> Function:
    """For a kernel's inner steps. A call would count references to each array that it passes."""
    options: dict[str, Any] = {"forceinline": True, "_nrt": False}
    compiler = numba.njit(fastmath=FAST_MATH, error_model="numpy", **options)
    return cast(Function, compiler(function))
