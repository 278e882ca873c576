import asyncio
import json
import re
from contextlib import contextmanager

import httpx
import pytest
from aiortc import RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.rig import running_server
from server.aiortc_private import listen_only_on

SDP = {"Content-Type": "application/sdp"}


@pytest.fixture
def http(address):
    with httpx.Client(base_url=address, trust_env=False) as client:
        yield client


@contextmanager
def channel(address, name, **options):
    with connect(f"ws{address[4:]}/v1/channels/{name}", proxy=None, **options) as socket:
        socket.say = lambda **message: socket.send(json.dumps(message))
        socket.hear = lambda: json.loads(socket.recv(30))
        yield socket


def until_ended(socket, count=1):
    messages = []
    while sum(message["type"] in ("done", "cancelled", "error") for message in messages) < count:
        messages.append(socket.hear())
    return messages


def test_what_is_loaded(address, http):
    assert address.startswith("http://127.0.0.1:")
    assert [each["name"] for each in http.get("/v1/lexicons").json()] == ["ase", "fsl"]
    assert [each["name"] for each in http.get("/v1/signers").json()] == [
        "charcoal",
        "linen",
        "navy",
    ]
    assert "HELLO" in [entry["gloss"] for entry in http.get("/v1/lexicons/ase").json()["entries"]]
    assert http.get("/v1/lexicons/nosuch").status_code == 404
    assert http.get("/healthz").json()["runtime"] == "onnx"
    assert 'glosscast_viewers{channel="main"}' in http.get("/metrics").text


def test_a_request_from_accepted_to_done(address):
    with channel(address, "events") as socket:
        socket.say(
            type="sign",
            id="a",
            glosses=["hello", "nosuch", {"gloss": "mom", "duration": 0.2}],
            on_unknown="skip",
        )
        accepted, *events, done = until_ended(socket)
    plan = [
        {"gloss": "HELLO", "as": "sign"},
        {"gloss": "nosuch", "as": "skip"},
        {"gloss": "MOMMY", "as": "sign"},
    ]
    assert accepted == {"type": "accepted", "id": "a", "plan": plan}
    assert [(event["type"], event["index"], event["gloss"]) for event in events] == [
        (kind, index, gloss)
        for index, gloss in ((0, "HELLO"), (2, "MOMMY"))
        for kind in ("gloss_start", "gloss_end")
    ]
    assert events[0]["time"] < events[1]["time"] == events[2]["time"] < events[3]["time"]
    assert done == {"type": "done", "id": "a"}


def test_cancel_and_interrupt(address):
    with channel(address, "cancel") as socket:
        for name in "abc":
            socket.say(type="sign", id=name, glosses="PLEASE " * 20)
        socket.say(type="cancel", id="b")
        socket.say(type="sign", id="a", glosses="CAT")
        socket.say(type="sign", id="d", glosses="YES", interrupt=True)
        endings = [
            (m.get("id"), m["type"])
            for m in until_ended(socket, 5)
            if m["type"] in ("done", "cancelled", "error")
        ]
    assert dict(endings) == {
        "a": "cancelled",
        "b": "cancelled",
        "c": "cancelled",
        "d": "done",
        None: "error",
    }


@pytest.mark.parametrize(
    ("text", "expected", "cause"),
    [
        ('{"type":"sign","id":1,"glosses":"HELO"}', {"id": 1, "code": "unknown_gloss"}, "HELLO"),
        (
            '{"type":"sign","id":1,"glosses":"CAT","sped":2}',
            {"id": 1, "code": "bad_request"},
            "sped",
        ),
        ('{"type":"sign","id":1,"glosses":[{"gloss":"CAT","speed":"x"}]}', {"id": 1}, "speed"),
        ('{"type":"sign","glosses":"CAT"}', {"code": "bad_request"}, "id"),
        ('{"type":"dance"}', {"code": "bad_request"}, "dance"),
        ("HELLO", {"code": "bad_request"}, "JSON"),
    ],
)
def test_a_bad_message_is_answered_and_the_socket_lives(address, text, expected, cause):
    with channel(address, "errors") as socket:
        socket.send(text)
        error = socket.hear()
        socket.say(type="watch")
        assert socket.hear()["type"] == "status"
    assert error.items() >= (expected | {"type": "error"}).items() and cause in error["message"]


def test_an_id_is_free_as_soon_as_it_is_cancelled(address):
    with channel(address, "again") as socket:
        socket.say(type="sign", id="a", glosses="PLEASE")
        socket.say(type="cancel", id="a")
        socket.say(type="sign", id="a", glosses="YES")
        kinds = [message["type"] for message in until_ended(socket, 2) if "gloss" not in message]
    assert kinds == ["accepted", "cancelled", "accepted", "done"]


def test_signing_goes_on_after_its_sender_leaves(address):
    with channel(address, "left") as watcher:
        watcher.say(type="watch")
        with channel(address, "left") as sender:
            sender.say(type="sign", id=1, glosses="CAT DOG")
        assert "DOG" in (watcher.hear()["gloss"] for _ in range(3))


def test_a_channel_keeps_its_lexicon_and_an_unused_one_is_reclaimed(address):
    with channel(address, "main?lexicon=fsl") as socket:
        assert "signing ase" in socket.hear()["message"]
    for number in range(40):
        with channel(address, f"brief{number}?lexicon=fsl") as socket:
            socket.say(type="sign", id=1, glosses="dog")
            assert socket.hear()["suggestions"][0] == "CHIEN"


@pytest.mark.parametrize("origin", ["http://pages.example", "http://127.0.0.1:1", "null"])
def test_other_origins_are_refused(address, http, origin):
    assert http.post("/v1/channels/main/whep", headers=SDP | {"Origin": origin}).status_code == 403
    with pytest.raises(InvalidStatus, match="403"), channel(address, "main", origin=origin):
        pass
    assert http.get("/healthz", headers={"Origin": address}).status_code == 200


def test_another_name_for_loopback_is_refused(http):
    assert (
        http.get(
            "/", headers={"Host": "pages.example", "Origin": "http://pages.example"}
        ).status_code
        == 403
    )


def test_bad_offers(http):
    url = "/v1/channels/main/whep"
    assert http.post(url, content="v=0").status_code == 415
    assert http.post(url, content="nonsense", headers=SDP).status_code == 400
    assert http.post(url, content="x" * 10**5, headers=SDP).status_code == 413
    assert http.delete(f"{url}/nosuch").status_code == 404


def test_whep_plays_on_loopback_and_answers_a_keyframe_request(http):
    async def watch():
        peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        transceiver = peer.addTransceiver("video", "recvonly")
        await listen_only_on(transceiver.sender, "127.0.0.1")
        await peer.setLocalDescription(await peer.createOffer())
        response = http.post(
            "/v1/channels/whep/whep", content=peer.localDescription.sdp, headers=SDP
        )
        assert response.status_code == 201
        assert set(re.findall(r"a=candidate:\S+ \d udp \d+ (\S+)", response.text)) == {"127.0.0.1"}
        await peer.setRemoteDescription(RTCSessionDescription(response.text, "answer"))
        receiver = transceiver.receiver
        frames = [await receiver.track.recv() for _ in range(12)]
        await receiver._send_rtcp_pli(receiver.getSynchronizationSources()[0].source)
        frames += [await receiver.track.recv() for _ in range(20)]
        assert http.delete(response.headers["Location"]).status_code == 200
        await peer.close()
        return frames

    frames = asyncio.run(asyncio.wait_for(watch(), 30))
    assert (frames[0].width, frames[0].height) == (640, 480)
    assert [frame.key_frame for frame in frames].count(True) == 2
    assert 'channel="whep"' not in http.get("/metrics").text


def test_made_bundles_are_exported_and_served(command, made, tmp_path):
    command("exporters.trt", "--lexicon", made.lexicon, "--signer", made.signer, "-o", tmp_path)
    with (
        running_server(
            "--lexicon", str(tmp_path / "words"), "--signer", str(tmp_path / "puppet")
        ) as address,
        channel(address, "main/video") as video,
    ):
        assert video.recv(30)[:5] == b"\1\0\0\0\1"
        output = command("clients", "say", "rap two hands", "--url", address).stdout
    assert output.splitlines()[0] == "plan: KNOCK TWO-HANDS" and output.endswith("done\n")


def test_a_busy_port_is_named(command, address):
    assert (
        "cannot listen"
        in command("server", "--port", address.rpartition(":")[2], succeeds=False).stderr
    )
