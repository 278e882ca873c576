import asyncio
import time

import numpy as np
import pytest

from engine import Engine
from engine.errors import GlosscastError
from engine.feed import Feed
from engine.rates import FPS


class Counting:
    """A stateful generator. Its picture says how many frames it has drawn for the channel."""

    size = 32, 32

    def __init__(self, seconds=0.0):
        self.batches, self.seconds = [], seconds

    def step(self, poses, cues, states):
        time.sleep(self.seconds)
        self.batches.append(len(poses))
        counts = [(state or 0) + 1 for state in states]
        frames = np.zeros((len(poses), 32, 32, 4), np.uint8)
        for frame, count, cue in zip(frames, counts, cues, strict=True):
            frame[:] = count % 256, len(cue.gloss or ""), 0, 255
        return frames, counts


def with_engine(scenario, generator=None):
    async def main():
        async with Engine(["ase"], generators={"counting": generator or Counting()}) as engine:
            return await asyncio.wait_for(scenario(engine), 60)

    return asyncio.run(main())


async def take(feed, count):
    items = [await anext(feed) for _ in range(count)]
    await feed.aclose()
    return items


def test_a_stateful_generator_keeps_each_channels_state_at_batch_two():
    async def scenario(engine):
        first, second = engine.channel(), engine.channel("second")
        early = asyncio.create_task(take(first.frames(), 30))
        await take(first.frames(), 8)
        await first.sign("PLEASE")
        await second.sign("CAT")
        return await asyncio.gather(early, take(second.frames(), 10))

    generator = Counting()
    first, second = with_engine(scenario, generator)
    assert 2 in generator.batches
    assert [frame.rgba[0, 0, 0] for frame in first] == list(range(1, 31))
    assert [frame.rgba[0, 0, 0] for frame in second] == list(range(1, 11))
    assert (first[15].rgba[0, 0, 1], second[5].rgba[0, 0, 1]) == (len("PLEASE"), len("CAT"))


def test_a_slow_generator_skips_pictures_and_never_progress():
    async def scenario(engine):
        channel = engine.channel()
        watching = asyncio.create_task(take(channel.frames(), 25))
        times = [time async for _, time in (await channel.sign("HELLO MOMMY")).events()]
        return round((times[-1] - times[0]) * FPS), await watching, channel.status

    duration, _, _ = with_engine(scenario)
    slow_duration, frames, status = with_engine(scenario, Counting(0.1))
    assert slow_duration == duration
    assert (frames[-1].time - frames[0].time) * FPS > 2 * len(frames)
    assert status.degraded


def test_an_interruption_cancels_the_queue_unless_it_is_refused():
    async def scenario(engine):
        channel = engine.channel()
        kept = await channel.sign("CAT")
        with pytest.raises(GlosscastError):
            await channel.sign("NOSUCH", interrupt=True)
        await kept.wait()
        requests = [kept, await channel.sign("DOG"), await channel.sign("DOG")]
        requests.append(await channel.sign("YES", interrupt=True))
        return [await request.wait() for request in requests]

    assert with_engine(scenario) == ["done", "cancelled", "cancelled", "done"]


def test_each_viewer_starts_on_a_keyframe_of_the_one_encode():
    async def scenario(engine):
        early = asyncio.create_task(take(engine.channel().packets(), 40))
        await take(engine.channel().frames(), 5)
        return await asyncio.gather(early, take(engine.channel().packets(), 3))

    early, late = with_engine(scenario)
    assert early[0].is_keyframe and late[0].is_keyframe and not late[1].is_keyframe
    assert any(packet is late[0] for packet in early)


def test_a_failing_generator_ends_requests_in_an_error():
    generator, endings = Counting(), []

    async def scenario(engine):
        request, generator.seconds = await engine.channel().sign("CAT"), -1
        assert [frame async for frame in engine.channel().frames()] == []
        endings.append(await request.wait())

    with pytest.raises(ValueError, match="sleep"):
        with_engine(scenario, generator)
    assert endings == ["error"]


def test_a_reader_that_falls_behind_starts_again_where_it_can():
    async def scenario():
        feed = Feed(4, lambda number: number % 5 == 0)
        reader = feed.read()
        first = asyncio.create_task(anext(reader))
        await asyncio.sleep(0)
        feed.publish(0)
        await first
        for number in range(1, 13):
            feed.publish(number)
            assert not feed.reader_is_waiting, "one that is stuck must not force keyframes on all"
        feed.close()
        return [number async for number in reader], len(feed)

    assert asyncio.run(scenario()) == ([10, 11, 12], 0)
