"""One frame's heavy work for all channels, batched by the networks that they share."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import av
import numpy as np

from engine.channel import Channel
from engine.easel import paint
from engine.performer import Moment
from engine.scheduler import Cue

Shared = TypeVar("Shared")


@dataclass
class Job:
    channel: Channel
    cue: Cue
    draw: bool
    keyframe: bool | None  # None: no packet is wanted
    moment: Moment = field(init=False)
    packet: av.Packet | None = None


def work(jobs: list[Job]) -> dict[str, float]:
    """Returns the seconds that each stage took."""
    drawn, seconds = [job for job in jobs if job.draw], {}
    for name, stage, its_jobs in (
        ("forecast", _forecast, jobs),
        ("draw", _draw, drawn),
        ("encode", _encode, drawn),
    ):
        started = time.perf_counter()
        stage(its_jobs)
        seconds[name] = time.perf_counter() - started
    return seconds


def _forecast(jobs: list[Job]) -> None:
    for forecaster, batch in _grouped(jobs, lambda channel: channel.forecaster).items():
        histories = np.array([job.channel.performer.history for job in batch])
        memories = [job.channel.performer.memory for job in batch]
        poses = forecaster.step(histories, [job.cue for job in batch], memories)
        for job, pose in zip(batch, poses, strict=True):
            job.moment = job.channel.performer.move(pose, job.cue)


def _draw(jobs: list[Job]) -> None:
    for generator, batch in _grouped(jobs, lambda channel: channel.generator).items():
        paint(generator, [job.channel.easel for job in batch], [job.moment for job in batch])


def _encode(jobs: list[Job]) -> None:
    for job in jobs:
        if job.keyframe is not None:
            channel = job.channel
            job.packet = channel.encoder.encode(channel.easel.rgba, job.moment.number, job.keyframe)


def _grouped(jobs: list[Job], by: Callable[[Channel], Shared]) -> dict[Shared, list[Job]]:
    groups = defaultdict(list)
    for job in jobs:
        groups[by(job.channel)].append(job)
    return groups
