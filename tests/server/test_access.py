import time
from contextlib import ExitStack
from urllib.parse import quote

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from clients.address import Address, ClientError
from clients.sync import connect
from tests.fixtures.sockets import SDP, channel


@pytest.mark.parametrize("origin", ["http://pages.example", "http://127.0.0.1:1", "null"])
def test_other_origins_are_refused(address, http, origin):
    assert http.post("/v1/channels/main/whep", headers=SDP | {"Origin": origin}).status_code == 403
    with pytest.raises(InvalidStatus, match="403"), channel(address, "main", origin=origin):
        pass
    assert http.get("/healthz", headers={"Origin": address}).status_code == 200


def test_another_name_for_loopback_and_an_unannounced_proxy_are_refused(http):
    page = {"Host": "pages.example", "Origin": "http://pages.example"}
    assert http.get("/", headers=page).status_code == 403
    assert "--token" in http.get("/", headers={"X-Forwarded-For": "192.0.2.1"}).text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--host 0.0.0.0", "needs --token"),
        ("--public-url https://example.org", "needs --token"),
        ("--token short", "16 or more"),
        ("--udp-ports 9-1", "range of ports"),
        ("--push http://127.0.0.1/x", "rtmp"),
        ("--lexicon nosuch", "neither a built-in lexicon"),
    ],
)
def test_bad_settings_are_named(command, options, cause):
    assert cause in command("server", "--port", 0, *options.split(), succeeds=False).stderr


def test_each_token_has_its_rights(guarded):
    page = Address(guarded.url, "lobby", guarded.token).watch_token()
    routes = ["GET /healthz", "GET /v1/rights", "GET /metrics", "GET /v1/lexicons/ase"]
    routes += ["POST /v1/tokens", "POST /v1/lexicons/ase/reload"]
    with httpx.Client(base_url=guarded.url, trust_env=False) as http:
        for token, statuses in {
            "wrong": [200, 401, 401, 401, 401, 401],
            page[:-4] + "AAAA": [200, 401, 401, 401, 401, 401],
            page: [200, 200, 403, 403, 403, 403],
            guarded.watch_token: [200, 200, 200, 200, 403, 403],
            guarded.token: [200, 200, 200, 200, 201, 200],
        }.items():
            http.headers["Authorization"] = f"Bearer {token}"
            assert [http.request(*route.split()).status_code for route in routes] == statuses
        assert http.get("/v1/rights", headers={"Origin": "http://pages.example"}).status_code == 403
    with pytest.raises(ClientError, match="needs a token"), connect(guarded.url):
        pass
    for token in (page, guarded.watch_token):
        with connect(guarded.url, "lobby", token=token) as watcher:
            assert next(watcher.frames()).rgb.shape == (480, 640, 3)
            with pytest.raises(ClientError, match="only watch"):
                watcher.sign("CAT")
    for name, cause in (
        ("main?", "for the channel lobby"),
        ("lobby?background=red&", "not choose"),
    ):
        with channel(guarded.url, f"{name}token={page}") as socket:
            assert cause in socket.hear()["message"]


def test_a_token_that_expires_ends_its_video(guarded):
    token, started = Address(guarded.url, "main", guarded.token).watch_token(1), time.time()
    with connect(guarded.url, token=token) as watcher, pytest.raises(ClientError, match="expired"):
        for _ in watcher.frames():
            assert time.time() < started + 30
    with pytest.raises(ClientError, match="expired"), connect(guarded.url, token=token):
        pass


def test_channels_and_viewers_have_limits(guarded):
    def join(stack, name):
        return stack.enter_context(
            channel(guarded.url, f"{name}?token={quote(guarded.token)}", max_queue=None)
        )

    with ExitStack() as stack:
        for name in ("main/video", "main/video", "main/video", "one", "two"):
            socket = join(stack, name)
            if "video" in name:
                assert isinstance(socket.recv(30), bytes)
            else:
                socket.say(type="watch")
                assert socket.hear()["type"] == "status"
        assert join(stack, "main/video").hear()["message"] == "there can be 3 viewers"
        assert join(stack, "three").hear()["message"] == "there can be 3 channels"
