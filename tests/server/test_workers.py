import asyncio
import fcntl
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import zmq

from benchmarks.kills import kill_workers
from benchmarks.rig import running_server
from clients.address import ClientError
from clients.messages import Sign
from clients.sync import connect
from engine.bundle import open_bundle
from engine.casting import Cast
from engine.errors import LimitError
from server.channel import Channel
from server.workers import link
from server.workers.pool import Pool
from server.workers.shelf import Shelf
from server.workers.slot import Slot
from tests.fixtures.sockets import channel, eventually, until_ended


def test_a_server_is_reloaded_loses_workers_and_drains(tmp_path):
    words = shutil.copytree(open_bundle("lexicon", "ase").folder, tmp_path / "words")
    options = "--lexicon", words, "--signer", "charcoal", "--workers", 1, "--drain-seconds", 2
    with running_server(*options, stderr=subprocess.PIPE) as server, connect(server.url) as client:
        reload = f"{server.url}/v1/lexicons/words/reload"
        (words / "entries.safetensors").write_text("half copied")
        assert "damaged" in httpx.post(reload, trust_env=False).json()["message"]
        queued = client.sign("CAT", speed=2)
        shutil.copytree(open_bundle("lexicon", "fsl").folder, words, dirs_exist_ok=True)
        assert httpx.post(reload, trust_env=False).json()["signs"] == 540
        assert client.sign("MERCI", speed=2).wait() == queued.wait() == "done"
        shutil.copytree(open_bundle("lexicon", "ase").folder, words, dirs_exist_ok=True)
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: "HELLO" in httpx.get(reload[:-7], trust_env=False).text[2000:])

        (words / "manifest.json").write_text("being edited, while workers start")
        tally = asyncio.run(kill_workers(server, 1, 1))
        assert {len(endings) for endings in tally.endings.values()} == {1}

        frames, hung = client.frames(), client.sign("PLEASE " * 20)
        before = next(frames).time
        server.workers()[0].suspend()
        with pytest.raises(ClientError, match="worker stopped"):
            hung.wait()
        eventually(lambda: next(frames).time > before + 4)

        (worker,) = server.workers()
        with channel(server.url, "main") as sender:
            sender.say(type="sign", id="short", glosses="YES", speed=2)
            sender.say(type="sign", id="long", glosses="PLEASE " * 20)
            while sender.hear()["id"] != "long":
                pass
            server.process.terminate()
            eventually(lambda: httpx.get(f"{server.url}/healthz", trust_env=False).is_error)
            sender.say(type="sign", id="late", glosses="NO")
            endings = {m["id"]: m.get("code", m["type"]) for m in until_ended(sender, 3)}
        assert endings == {"short": "done", "long": "unavailable", "late": "unavailable"}
        log = server.process.communicate(timeout=30)[1]
    assert server.process.returncode == 0 and not worker.is_running()
    assert "being replaced" in log and "PLEASE" not in log and "Traceback" not in log


class Watched:
    def __init__(self, frame_seconds):
        self.frame_seconds = frame_seconds


@pytest.fixture
def pool():
    """Of two slots, whose workers never start."""
    pool, socket = Pool(link.Stock(), None, 2), SimpleNamespace(send_multipart=lambda parts: None)
    pool.catalogue = SimpleNamespace(frame_seconds={"quick": 0.012, "slow": 0.1})
    pool._add_slot = lambda: pool.slots.append(Slot(socket)) or pool.slots[-1]
    return pool


def test_a_channel_waits_for_its_own_worker_before_it_crowds_another(pool, monkeypatch):
    monkeypatch.setattr("server.channel.SEARCH_SECONDS", 0.001)

    async def placed(patience):
        monkeypatch.setattr("server.channel.STARTING_SECONDS", patience)
        await asyncio.sleep(0.05)
        return [len(slot.tenants) for slot in pool.slots]

    async def scenario(viewers):
        pool._add_slot().fill(b"first")
        for name in "abc":
            channel = Channel(name, Cast(signer="quick"), pool, lambda: None)
            channel.submit(Sign(id=1, glosses="CAT"), lambda outcome: None)
            await asyncio.sleep(0)
            viewers.enter_context(channel.watched())
        assert await placed(60) == [2, 1]
        assert await placed(0) == [3, 0]
        # With no worker at all, they take whichever comes first.
        pool.slots[0].vacate()
        assert await placed(0) == [3, 0]
        pool.slots[1].fill(b"second")
        assert await placed(60) == [1, 2]
        assert await placed(0) == [0, 3]
        # A new channel does not wait on an empty place while a worker has room.
        viewers.close()
        viewers.enter_context(channel.watched())
        Channel("d", Cast(signer="quick"), pool, lambda: None)
        assert len(pool.slots[0].tenants) == 1 and await placed(60) == [0, 4]

    with ExitStack() as viewers:
        asyncio.run(scenario(viewers))


def test_channels_spread_over_workers_and_are_refused_before_others_fall_below_22_fps(pool):
    placed = []
    with pytest.raises(LimitError, match="below 22 fps"):
        for _ in range(9):
            slot = pool.place(Cast(signer="quick"))
            slot.tenants.add(Watched(0.012))
            placed.append(pool.slots.index(slot))
    assert placed == [0, 0, 1, 1, 0, 1]
    with pytest.raises(LimitError, match=r"slow draws 10\.0 frames a second"):
        pool.place(Cast(signer="slow"))
    slot.tenants.pop()
    assert slot.has_room(0.012, 22)
    for _ in range(10):
        slot.note(link.Pulse(ticks=[{"draw": 0.035}] * 15))
    assert not slot.has_room(0.012, 22)


def test_only_an_invited_worker_is_heard():
    async def scenario():
        with link.listening("127.0.0.1") as (router, invitation):
            stranger = replace(invitation, keys=zmq.curve_keypair())
            with link.calling(stranger) as other, link.calling(invitation) as worker:
                other.linger = 0
                await other.send(b"stranger")
                await worker.send(b"worker")
                assert (await router.recv_multipart())[1] == b"worker"
                assert not await router.poll(300)

    asyncio.run(asyncio.wait_for(scenario(), 30))


def test_private_copies_are_locked_against_the_systems_cleaning():
    shelf, folder = Shelf(), open_bundle("lexicon").folder
    (copy,) = shelf.stock(link.Stock((str(folder),), (), (), (640, 480), "onnx")).lexicons
    with pytest.raises(BlockingIOError):
        fcntl.flock(os.open(Path(copy).parents[1], os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
