"""What the benchmarks time with."""

import time
from collections.abc import Callable


def milliseconds(work: Callable[[], object], repeats: int = 30) -> float:
    """The mean, after one call to warm up."""
    work()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return round(1000 * (time.perf_counter() - start) / repeats, 3)
