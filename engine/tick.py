"""One frame's heavy work for all channels, batched by the networks that they share."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import av
import numpy as np

from engine.channel import Channel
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
    rgba: np.ndarray | None = None
    packet: av.Packet | None = None


def work(jobs: list[Job]) -> None:
    for forecaster, batch in _grouped(jobs, lambda channel: channel.forecaster).items():
        histories = np.array([job.channel.performer.history for job in batch])
        for job, pose in zip(
            batch, forecaster.step(histories, [job.cue for job in batch]), strict=True
        ):
            job.moment = job.channel.performer.move(pose, job.cue)
    drawn = [job for job in jobs if job.draw]
    for generator, batch in _grouped(drawn, lambda channel: channel.generator).items():
        frames, states = generator.step(
            np.array([job.moment.pose for job in batch]),
            [job.cue for job in batch],
            [job.channel.generator_state for job in batch],
        )
        for job, rgba, state in zip(batch, frames, states, strict=True):
            job.rgba, job.channel.generator_state = rgba, state
            if job.keyframe is not None:
                job.packet = job.channel.encoder.encode(rgba, job.moment.number, job.keyframe)


def _grouped(jobs: list[Job], by: Callable[[Channel], Shared]) -> dict[Shared, list[Job]]:
    groups = defaultdict(list)
    for job in jobs:
        groups[by(job.channel)].append(job)
    return groups
