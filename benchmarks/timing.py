"""What the benchmarks time with."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import Any


def milliseconds(work: Callable[[], object], repeats: int = 30) -> float:
    """The mean, after one call to warm up."""
    work()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return round(1000 * (time.perf_counter() - start) / repeats, 3)


class Stopwatch:
    def __init__(self) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)  # milliseconds

    def timed(self, label: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            self.times[label].append(1000 * (time.perf_counter() - start))
            return result

        return wrapper

    def patch(self, owner: str, names: Iterable[str]) -> None:
        """Times functions where they stand, for the rest of the process."""
        place = resolve_name(owner)
        for name in names:
            label = f"  {owner.rpartition('.')[2]}.{name.lstrip('_')}"
            setattr(place, name, self.timed(label, getattr(place, name)))
