"""What Prometheus is told. No gloss is ever in it."""

from collections.abc import Iterable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from clients.messages import Status
from server.workers.link import Pulse

FRAME_BUCKETS = (0.0005, 0.001, 0.002, 0.004, 0.008, 0.012, 0.016, 0.024, 1 / 30, 1 / 22, 0.1)
DELAY_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"glosscast_{name}", text, labels, registry=self._registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(f"glosscast_{name}", text, labels, registry=self._registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(
                f"glosscast_{name}", text, labels, registry=self._registry, buckets=buckets
            )

        self.requests = counter("requests", "Requests, by how they ended", "ending")
        self.workers_lost = counter("workers_lost", "Workers that died or hung")
        self.queue_delay = histogram(
            "queue_delay_seconds", "From acceptance to the first gloss", DELAY_BUCKETS
        )
        self._drawn = counter("frames_drawn", "Pictures sent")
        self._dropped = counter("frames_dropped", "Pictures skipped to keep time")
        self._stages = histogram(
            "frame_seconds", "A worker's time for one frame of its channels", FRAME_BUCKETS, "stage"
        )
        self._workers = gauge("workers", "Workers that are ready")
        self._viewers = gauge("viewers", "Viewers", "channel")
        self._queued = gauge("queued_requests", "Requests that have not ended", "channel")
        self._delay = gauge("queued_seconds", "About how long they will take", "channel")

    def note(self, pulse: Pulse) -> None:
        self._drawn.inc(pulse.drawn)
        self._dropped.inc(pulse.dropped)
        for tick in pulse.ticks:
            for stage, seconds in tick.items():
                self._stages.labels(stage).observe(seconds)

    def page(self, workers: int, channels: Iterable[tuple[str, int, Status]]) -> bytes:
        """`channels` are names, viewers and statuses."""
        self._workers.set(workers)
        for gauge in (self._viewers, self._queued, self._delay):
            gauge.clear()
        for name, viewers, status in channels:
            self._viewers.labels(name).set(viewers)
            self._queued.labels(name).set(status.queue)
            self._delay.labels(name).set(status.delay)
        return generate_latest(self._registry)
