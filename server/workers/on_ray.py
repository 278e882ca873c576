"""Ray places the workers and restarts them. The stream still goes by ZeroMQ."""

import asyncio
from collections.abc import Callable
from pkgutil import resolve_name

from engine.cluster import Cluster
from server.workers.link import Invitation
from server.workers.processes import RESTART_SECONDS, WORKER


class Actor:
    def work(self, invitation: Invitation) -> None:
        resolve_name(WORKER)(invitation)


class RayLauncher:
    is_remote = True

    def __init__(self, address: str, gpus: float) -> None:
        cluster = Cluster(address, gpus)
        self._ray, self.cores = cluster.ray, cluster.room
        self.host = self._ray.util.get_node_ip_address()
        self._actor = self._ray.remote(
            max_restarts=-1, max_task_retries=-1, scheduling_strategy="SPREAD", **cluster.needs
        )(Actor)

    async def keep_running(
        self, invitation: Invitation, hung: asyncio.Event, ended: Callable[[], None]
    ) -> None:
        """When a worker dies, Ray calls `work` again. The pool learns of that from its pulse."""
        actor = self._actor.remote()
        killing = asyncio.create_task(self._kill_when(hung, actor))
        try:
            while True:
                # It returns only if the worker could not start, or its engine failed.
                await asyncio.gather(actor.work.remote(invitation), return_exceptions=True)
                ended()
                await asyncio.sleep(RESTART_SECONDS)
        finally:
            killing.cancel()
            self._ray.kill(actor)

    async def _kill_when(self, hung: asyncio.Event, actor: object) -> None:
        while await hung.wait():
            hung.clear()
            self._ray.kill(actor, no_restart=False)
