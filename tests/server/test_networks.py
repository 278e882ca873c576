"""Against a real coturn, nginx and MediaMTX, on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import islice

import av
import pytest
from playwright.sync_api import expect

from benchmarks.loss import lossy_viewer, recovery
from benchmarks.rig import KEEP_PEERS, blank_page, received, running_server
from clients.sync import connect
from tests.fixtures.sockets import ONE_OF_EACH, eventually, free_port, program

TOKEN = "a-token-for-this-test"
PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", f"{sys.prefix}/mediamtx/bin"])
RELAY_ONLY = """window.RTCPeerConnection = class extends RTCPeerConnection {
  constructor(settings) { super({ ...settings, iceTransportPolicy: "relay" }); }
};"""
CHOSEN_PATH = """async () => {
  const stats = await peers.at(-1).getStats();
  const transport = [...stats.values()].find((entry) => entry.type === "transport");
  const pair = stats.get(transport.selectedCandidatePairId);
  return [stats.get(pair.localCandidateId).candidateType, stats.get(pair.remoteCandidateId).port];
}"""
NGINX = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log access.log; server {{ listen 127.0.0.1:{port}; location /signs/ {{
  proxy_pass {upstream}/;
  proxy_http_version 1.1;
  proxy_set_header Host $http_host;
  proxy_set_header Upgrade $http_upgrade;
  proxy_set_header Connection upgrade;
}} }}
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp;
  scgi_temp_path tmp;
}}"""


def installed(name):
    return shutil.which(name, path=PATH) or pytest.skip(f"{name} is not installed")


def test_chromium_plays_through_a_proxy_with_a_prefix_tls_and_turn(tmp_path, monkeypatch):
    relay, proxy, pem = free_port(), free_port(), tmp_path / "server.pem"
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout /dev/stdout"
    pem.write_bytes(
        subprocess.check_output([*making.split(), "-addext", "subjectAltName=IP:127.0.0.1"])
    )
    coturn = f"""-n -L 127.0.0.1 -E 127.0.0.1 -p {relay} --no-tls --no-dtls --no-cli -r test
        --use-auth-secret --static-auth-secret shared --allow-loopback-peers -l stdout
        --pidfile {tmp_path}/turn.pid -b {tmp_path}/turn.db"""
    public = f"http://127.0.0.1:{proxy}/signs"
    options = f"""--token {TOKEN} --public-url {public} --certificate {pem} --udp-ports 20100-20101
        --turn turn:127.0.0.1:{relay} --turn-secret shared --stun stun:127.0.0.1:{relay}
        --public-address 127.0.0.2"""
    with (
        program(installed("turnserver"), *coturn.split(), port=relay),
        running_server(*ONE_OF_EACH, *options.split()) as server,
    ):
        (tmp_path / "nginx.conf").write_text(NGINX.format(port=proxy, upstream=server.url))
        nginx = installed("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"
        with program(*nginx, port=proxy), blank_page(loopback_webrtc=True) as page:
            page.add_init_script(KEEP_PEERS + RELAY_ONLY)
            page.goto(f"{public}/?transport=webrtc#token={TOKEN}")
            expect(page.locator("#connection")).to_have_text("Live over WebRTC", timeout=30_000)
            eventually(lambda: received(page).get("framesDecoded", 0) > 5)
            assert page.evaluate(CHOSEN_PATH) == ["relay", 20100]
            assert "127.0.0.2 20100 typ srflx" in page.evaluate("peers[0].remoteDescription.sdp")
            monkeypatch.setenv("SSL_CERT_FILE", str(pem))
            for url in (public, server.url, f"{server.url}/signs"):
                with connect(url, token=TOKEN) as client:
                    assert client.sign("PLEASE").plan
            expect(page.locator("#gloss")).to_have_text("PLEASE")
    assert TOKEN not in (tmp_path / "access.log").read_text()


def test_a_viewer_recovers_from_losing_packets(address):
    with (
        connect(address, "loss") as client,
        lossy_viewer(f"{address}/?channel=loss") as (page, link, _),
    ):
        request, before = client.sign("PLEASE " * 20), received(page)
        recovery(page, link, 1.5)
        after = received(page)
        request.cancel()
        assert page.evaluate("peers.length") == 1
    assert after["nackCount"] > 0 and after["framesDecoded"] > before["framesDecoded"]


def test_a_channel_is_pushed_to_mediamtx_which_may_start_late(tmp_path):
    ports = {kind: free_port() for kind in ("rtsp", "rtmp", "srt")}
    settings = {f"{kind}Address": f"127.0.0.1:{port}" for kind, port in ports.items()}
    settings |= {
        "hls": False,
        "webrtc": False,
        "rtspTransports": ["tcp"],
        "paths": {"all_others": {}},
    }
    (tmp_path / "mediamtx.yml").write_text(json.dumps(settings))
    mediamtx, base = installed("mediamtx"), {k: f"{k}://127.0.0.1:{p}" for k, p in ports.items()}
    pushes = [f"{base['rtsp']}/by/rtsp", f"main={base['srt']}?streamid=publish:by/srt"]
    pushes.append(f"green?background=chroma={base['rtmp']}/by/rtmp")

    def corner(kind):
        options = {"rtsp_transport": "tcp", "probesize": "32", "timeout": "10000000"}
        with (
            suppress(av.FFmpegError),
            av.open(f"{base['rtsp']}/by/{kind}", options=options) as file,
        ):
            frames = list(islice(file.decode(video=0), 10))
            assert (frames[-1].width, frames[-1].height) == (640, 480)
            return frames[-1].to_ndarray(format="rgb24")[5, 5].tolist()

    with (
        running_server(
            *ONE_OF_EACH, *(f"--push={p}" for p in pushes), stderr=subprocess.PIPE
        ) as server,
    ):
        assert "will be tried again" in (complaint := server.process.stderr.readline())
        with program(mediamtx, cwd=tmp_path, port=ports["rtsp"]):
            corners = {kind: eventually(lambda kind=kind: corner(kind)) for kind in ports}
    assert "/by/" not in complaint
    assert corners["rtmp"] == pytest.approx([0, 177, 64], abs=4)
    assert corners["rtsp"] == corners["srt"] == pytest.approx([124, 146, 170], abs=4)
