import asyncio
import signal
import socket
import subprocess
import sys
import time
from itertools import islice

import av
import numpy as np
import pytest

from clients import backlog, client, sync
from clients.address import ClientError
from tests.fixtures.sockets import eventually


def test_the_async_client_has_events_statuses_and_errors(address):
    async def scenario():
        async with client.connect(address, "async", lexicon="fsl") as signer:
            with pytest.raises(ClientError) as refused:
                await signer.sign("dog")
            assert refused.value.suggestions[0] == "CHIEN"
            with pytest.raises(ClientError, match="bytes"):
                await signer.sign("x" * 10**6)
            first, second = await signer.sign("MERCI", speed=2), await signer.sign("BONJOUR")
            assert (first.plan[0].gloss, second.queue) == ("MERCI", 1)
            assert (await anext(signer.statuses())).lexicon == "fsl"
            await second.cancel()
            assert [event.type async for event in first.events()] == ["gloss_start", "gloss_end"]
            assert (await first.wait(), await second.wait()) == ("done", "cancelled")
            unfinished = await signer.sign("MERCI")
        with pytest.raises(ClientError, match="closed"):
            await unfinished.wait()

    asyncio.run(asyncio.wait_for(scenario(), 30))


def test_the_sync_client_shows_poses_reads_frames_and_records(address, ase, tmp_path):
    with sync.connect(address, "sync", signer="navy", background="#ff0000") as signer:
        frames = signer.frames()
        resting = next(frames)
        with signer.record(tmp_path / "out.mp4"):
            requests = [signer.show([pose]) for pose in ase.find("MOMMY").motion]
            moved = next(
                frame
                for frame in islice(frames, 300)
                if (np.abs(frame.rgb.astype(int) - resting.rgb) > 60).mean() > 0.01
            )
            assert {request.wait() for request in requests} == {"done"}
        with pytest.raises(FileExistsError), signer.record(tmp_path / "out.mp4"):
            pass
    np.testing.assert_allclose(resting.rgb[5, 5], (255, 0, 0), atol=4)
    assert moved.time > resting.time
    with av.open(tmp_path / "out.mp4") as file:
        assert len(list(file.decode(video=0))) > 15


def test_a_slow_reader_of_frames_skips_ahead(address, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_WAITING", 5)

    async def skips():
        async with client.connect(address, "slow") as signer:
            frames = signer.frames()
            last = await anext(frames)
            for _ in range(40):
                time.sleep(0.2)
                frame = await anext(frames)
                if frame.time - last.time > 0.5:
                    return True
                last = frame

    assert asyncio.run(skips())


def test_a_backlog_starts_again_where_it_can_and_comes_before_an_error(monkeypatch):
    monkeypatch.setattr(backlog, "MOST_WAITING", 4)

    async def source():
        for number in range(13):
            yield number
        raise ClientError("it ended")

    async def scenario():
        reader = backlog.read_ahead(source(), lambda number: number % 5 == 0)
        assert [await anext(reader) for _ in range(3)] == [10, 11, 12]
        with pytest.raises(ClientError, match="it ended"):
            await anext(reader)

    asyncio.run(scenario())


def test_piped_lines_are_signed_as_they_come_and_a_bad_one_is_named(address):
    command = [sys.executable, "-m", "clients", "say", "--url", address, "--speed", "2"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write("\ufeffcat\r\n".encode())
        process.stdin.flush()
        assert process.stdout.readline() == b"plan: CAT\n"
        output, errors = process.communicate(b"\r\nhelo\r\ndog", 30)
    assert b"line 3: ase has no sign helo" in errors and process.returncode == 1
    assert b"plan: DOG" in output and output.count(b"done") == 2


def test_piping_stops_when_nobody_reads_its_output(address):
    command = [sys.executable, "-m", "clients", "say", "--url", address, "--channel", "unread"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, "--interrupt"], **pipes) as process:
        process.stdout.close()
        _, errors = process.communicate(b"CAT\n" * 40, 30)
    assert b"and the rest were not sent" in errors and b"Traceback" not in errors
    assert process.returncode


def test_a_recording_is_finished_on_sigterm(address, tmp_path):
    path = tmp_path / "a.mp4"
    command = [sys.executable, "-m", "clients", "record", "--url", address, "-o", path]
    with subprocess.Popen(command) as process:
        eventually(path.exists)
        time.sleep(0.3)
        process.send_signal(signal.SIGTERM)
    with av.open(path) as file:
        assert list(file.decode(video=0)) and process.returncode == 0


def test_say(command, address, tmp_path):
    lines = command(
        "clients", "say", "hello zoe", "--url", address, "--on-unknown", "spell"
    ).stdout.splitlines()
    assert [line.split(" ", 1)[-1] for line in lines] == [
        "HELLO ZOE (spell)",
        "HELLO",
        "ZOE",
        "done",
    ]
    misspelt = "say", "helo", "--url", address, "--record", tmp_path / "a.mp4"
    assert "try HELLO" in command("clients", *misspelt, succeeds=False).stderr
    assert not (tmp_path / "a.mp4").exists()


def test_say_gives_the_reason_for_a_refused_channel(command, address):
    result = command(
        "clients", "say", "MERCI", "--url", address, "--lexicon", "fsl", succeeds=False
    )
    assert "use another name" in result.stderr


def test_say_without_a_server(command):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert (
            f"no answer from a Glosscast server at {url}"
            in command("clients", "say", "CAT", "--url", url, succeeds=False).stderr
        )
