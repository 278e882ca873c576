"""Two Ray nodes on this machine, of which one is lost: `python -m benchmarks.cluster`."""

import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import psutil

from benchmarks.rig import running_server
from clients.address import ClientError
from clients.sync import connect
from engine.command_line import new_app, run

app = new_app()


@contextmanager
def two_nodes() -> Iterator[Any]:
    """The head has no cores, so that every worker is on a node that can be taken away."""
    from ray.cluster_utils import Cluster

    small: dict[str, Any] = {"object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    private = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
        "RAY_USAGE_STATS_ENABLED": "0",
        # Even so, the head would ask the clouds' metadata addresses where it is.
        "http_proxy": "none://none",
        "no_proxy": "127.0.0.1,localhost",
    }
    # Socket paths are short, so the folder must be too.
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        patch.dict(os.environ, private, RAY_TMPDIR=folder, XDG_CACHE_HOME=folder),
    ):
        head = {"num_cpus": 0, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=head | small)
        try:
            for _ in range(2):
                cluster.add_node(num_cpus=1, **small)
            yield cluster
        finally:
            cluster.shutdown()


def lose_a_node(cluster: Any, *options: object) -> dict[str, Any]:
    """How the request that was being signed ended, the gap in the video, and the next's ending."""
    with (
        running_server("--ray", cluster.address, "--workers", 1, *options) as server,
        connect(server.url) as client,
    ):
        frames, request = client.frames(), client.sign("PLEASE " * 60)
        last, nodes = next(frames).time, list(cluster.worker_nodes)
        (node,) = [each for each in nodes if _has_a_worker(each)]
        cluster.remove_node(node, allow_graceful=False)
        lost = time.monotonic()
        try:
            ending: str = request.wait()
        except ClientError as error:
            ending = error.code
        while (now := next(frames).time) - last < 1:
            last = now
        gap = time.monotonic() - lost
        return {"ending": ending, "gap": round(gap, 1), "next": client.sign("YES", speed=2).wait()}


def _has_a_worker(node: Any) -> bool:
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    return any("Actor" in " ".join(child.cmdline()) for child in raylet.children(recursive=True))


@app.command()
def benchmark() -> None:
    with two_nodes() as cluster:
        print(lose_a_node(cluster))


if __name__ == "__main__":
    run(app)
