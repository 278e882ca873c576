import asyncio
import random
import re
from collections import Counter

import jsonschema
import pytest
from PIL import Image
from websockets.exceptions import ConnectionClosed

from benchmarks.peers import whep_peer
from engine.bundle import open_bundle
from engine.pose import REST
from tests.fixtures.sockets import ENDINGS, SDP, channel, until_ended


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
    assert accepted == {"type": "accepted", "id": "a", "plan": plan, "queue": 0, "delay": 0}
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


def test_a_screen_that_connects_first_does_not_decide_the_cast(address):
    with channel(address, "lobby") as screen:
        screen.say(type="watch")
        assert screen.hear()["lexicon"] == "ase"
        with channel(address, "lobby?lexicon=fsl&background=chroma"):
            assert screen.hear().items() >= {"lexicon": "fsl", "background": "chroma"}.items()
        with channel(address, "lobby?lexicon=ase&signer=navy") as other:
            assert "charcoal signing fsl" in other.hear()["message"]


def test_a_screen_settles_only_what_it_names_and_a_request_the_rest(address):
    with channel(address, "news?background=chroma") as screen:
        screen.say(type="watch")
        assert screen.hear()["lexicon"] == "ase"
        with channel(address, "news?lexicon=fsl") as sender:
            assert screen.hear().items() >= {"lexicon": "fsl", "background": "chroma"}.items()
            sender.say(type="sign", id=1, glosses="MERCI", speed=2)
            assert sender.hear()["type"] == "accepted"
        with channel(address, "news?signer=navy") as other:
            assert "charcoal signing fsl" in other.hear()["message"]


@pytest.mark.parametrize("kind", ["lexicon", "signer", "background"])
def test_a_client_cannot_name_a_path(address, http, kind, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    path = tmp_path / "a.png" if kind == "background" else open_bundle(kind).folder
    with channel(address, f"path?{kind}={path}") as socket:
        assert socket.hear()["code"] == "bad_request"
    assert http.post("/v1/render", json={"glosses": "CAT", kind: str(path)}).status_code == 400


def test_an_urgent_request_goes_ahead_and_the_queue_is_reported(address, http):
    with channel(address, "urgent") as socket:
        socket.say(type="sign", id="a", glosses=[{"gloss": "CAT", "duration": 4}, "DOG"])
        socket.say(type="sign", id="b", glosses="YES", speed=2)
        heard = [socket.hear() for _ in range(3)]
        assert 'glosscast_queued_requests{channel="urgent"}' in http.get("/metrics").text
        socket.say(type="sign", id="c", glosses="NO", speed=2, urgent=True)
        heard += until_ended(socket, 3)
    accepted = {m["id"]: m for m in heard if m["type"] == "accepted"}
    starts = {m["gloss"]: m["time"] for m in heard if m["type"] == "gloss_start"}
    assert list(starts) == ["CAT", "NO", "DOG", "YES"]
    assert [accepted[name]["queue"] for name in "abc"] == [0, 1, 0]
    alone = starts["YES"] - starts["CAT"] - (starts["DOG"] - starts["NO"])
    assert accepted["b"]["delay"] == pytest.approx(alone, abs=0.4)


@pytest.mark.parametrize("seed", range(3))
def test_every_request_ends_exactly_once_and_fits_the_schema(address, http, seed):
    chooser, schema, sent = random.Random(seed), http.get("/v1/schema").json(), []
    fits = {
        side: jsonschema.Draft202012Validator(schema | {"anyOf": [{"$ref": f"#/$defs/{side}"}]})
        for side in ("Command", "Reply")
    }
    with channel(address, f"seed{seed}") as socket:
        for number in range(120):
            words = chooser.choices(["CAT", "#HI", "NOSUCH", "[q:", "]", "IX:a", ","], k=2)
            flags = {name: chooser.random() < 0.2 for name in ("interrupt", "urgent", "catch_up")}
            message = chooser.choice(
                [{"type": "sign", "glosses": " ".join(words)} | flags] * 4
                + [{"type": "poses", "poses": [REST.tolist()[: chooser.choice([5, 138])]]}]
                + [{"type": "sign", "glosses": 7}, {"type": "sign", "glosses": "CAT", "x": 1}]
            )
            sent.append(message | {"id": number})
            socket.say(**sent[-1])
            if chooser.random() < 0.3:
                socket.say(type="cancel", id=chooser.randint(0, number))
        sent.append({"type": "sign", "id": "last", "glosses": "CAT", "speed": 2, "interrupt": True})
        socket.say(**sent[-1])
        heard = until_ended(socket, len(sent))
    assert heard[-1] == {"type": "done", "id": "last"}
    assert all(map(fits["Reply"].is_valid, heard))
    assert Counter(m["id"] for m in heard if m["type"] in ENDINGS) == {m["id"]: 1 for m in sent}
    for message in sent:
        own = " ".join(m["type"] for m in heard if m["id"] == message["id"])
        assert re.fullmatch("error|accepted( gloss_start gloss_end)* (done|cancelled)", own)
        assert fits["Command"].is_valid(message) or own == "error"


def test_limits_are_refused_by_name(address):
    with channel(address, "limits") as socket:
        socket.say(type="sign", id="long", glosses=[{"gloss": "CAT", "duration": 30}] * 50)
        assert "20 minutes" in socket.hear()["message"]
        for number in range(600):
            socket.say(type="sign", id=number, glosses="")
        assert any("100 requests a second" in m["message"] for m in until_ended(socket, 600))
        socket.send("x" * 300_000)
        with pytest.raises(ConnectionClosed, match="1009"):
            socket.hear()


def test_a_phrase_can_be_downloaded_as_captions_or_refused(http):
    response = http.post("/v1/render", json={"glosses": "MERCI", "lexicon": "fsl", "format": "vtt"})
    assert response.text.startswith("WEBVTT") and response.text.endswith("\nMERCI\n")
    assert http.post("/v1/render", json={"glosses": "HELO"}).json()["code"] == "unknown_gloss"


def test_bad_offers(http):
    url = "/v1/channels/main/whep"
    assert http.post(url, content="v=0").status_code == 415
    assert http.post(url, content="nonsense", headers=SDP).status_code == 400
    assert http.post(url, content="x" * 10**5, headers=SDP).status_code == 413
    assert http.delete(f"{url}/nosuch").status_code == 404


def test_an_offer_without_h264_is_refused(address, http):
    async def offer():
        async with whep_peer(f"{address}/v1/channels/main/whep") as peer:
            return peer.localDescription.sdp

    without = asyncio.run(offer()).replace("H264/", "VP9/")
    response = http.post("/v1/channels/main/whep", content=without, headers=SDP)
    assert response.status_code == 400 and "H.264" in response.text


def test_whep_plays_on_loopback_and_answers_a_keyframe_request(address, http):
    async def watch():
        async with whep_peer(f"{address}/v1/channels/whep/whep") as peer:
            hosts = re.findall(r"a=candidate:\S+ \d udp \d+ (\S+)", peer.remoteDescription.sdp)
            (receiver,) = peer.getReceivers()
            frames = [await receiver.track.recv() for _ in range(12)]
            await receiver._send_rtcp_pli(receiver.getSynchronizationSources()[0].source)
            return hosts, frames + [await receiver.track.recv() for _ in range(20)]

    hosts, frames = asyncio.run(asyncio.wait_for(watch(), 30))
    assert hosts == ["127.0.0.1"] and (frames[0].width, frames[0].height) == (640, 480)
    assert [frame.key_frame for frame in frames].count(True) == 2
    metrics = http.get("/metrics").text
    assert 'channel="whep"' not in metrics and 'frame_seconds_count{stage="draw"}' in metrics


def test_a_busy_port_is_named(command, address):
    assert (
        "cannot listen"
        in command("server", "--port", address.rpartition(":")[2], succeeds=False).stderr
    )
