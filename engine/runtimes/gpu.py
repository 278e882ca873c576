"""Asks NVIDIA's driver directly, which takes no time on a machine without one."""

import ctypes
import os
from functools import cache


@cache
def gpu_name() -> str | None:
    """The first one's."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return None
    name = ctypes.create_string_buffer(256)
    failed = driver.cuInit(0) or driver.cuDeviceGetName(name, len(name), 0)
    return None if failed else name.value.decode()
