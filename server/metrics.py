"""The engine's counters, for Prometheus."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from engine.live import Engine
from engine.pose import FPS


class EngineMetrics(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[Metric]:
        engine = self._engine
        yield CounterMetricFamily("glosscast_frames_drawn", "Pictures drawn", engine.frames_drawn)
        yield CounterMetricFamily(
            "glosscast_frames_skipped", "Pictures skipped to keep time", engine.frames_skipped
        )
        yield CounterMetricFamily(
            "glosscast_work_seconds", "Time spent making frames", engine.seconds_working
        )
        viewers = GaugeMetricFamily("glosscast_viewers", "Viewers", labels=["channel"])
        queued = GaugeMetricFamily(
            "glosscast_queued_seconds", "Signing in the queue", labels=["channel"]
        )
        for name, channel in engine.channels.items():
            viewers.add_metric([name], channel.viewers)
            queued.add_metric([name], channel.performer.scheduler.frames_queued / FPS)
        yield from (viewers, queued)
