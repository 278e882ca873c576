"""A Ray cluster, on each of whose nodes Glosscast is installed."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tqdm import tqdm

from engine.errors import GlosscastError


class Cluster:
    def __init__(self, address: str, gpus: float = 0) -> None:
        """`gpus` is each worker's share of one."""
        # Ray would otherwise try 20 times, for ten minutes.
        os.environ.setdefault("RAY_py_gcs_connect_timeout_s", "3")
        os.environ.setdefault("RAY_gcs_server_request_timeout_seconds", "5")
        import ray

        try:
            ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise GlosscastError(f"there is no Ray cluster at {address}: {error}") from error
        have = ray.cluster_resources()
        self.ray: Any = ray
        self.needs = {"num_cpus": 1, "num_gpus": gpus}
        self.room = int(
            min(have.get("CPU", 0), have.get("GPU", 0) / gpus if gpus else float("inf"))
        )
        if not self.room:
            raise GlosscastError(f"the cluster has no node with a core{' and a GPU' * bool(gpus)}")

    def map(
        self, work: Callable[[Any, Any], Any], common: Any, items: Sequence[Any]
    ) -> Iterator[Any]:
        """Results as they come. What a lost node was doing is done again."""
        task, shared = self.ray.remote(**self.needs)(work), self.ray.put(common)
        waiting = [task.remote(shared, item) for item in items]
        for _ in tqdm(items, "rendering"):
            (done,), waiting = self.ray.wait(waiting)
            try:
                yield self.ray.get(done)
            except self.ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except self.ray.exceptions.RayError as error:
                raise GlosscastError(f"the cluster could not finish: {error}") from error
