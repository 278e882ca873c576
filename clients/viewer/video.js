// Plays a channel in a <video>: by WebRTC, or over a websocket where that cannot connect.

import { failure } from "./route.js";

const CONNECT_MS = 3000;
const GATHER_MS = 2000;
const FPS = 30;
export const TICKS_A_SECOND = 90000;

/**
 * Resolves with the transport's name. It plays until `signal` aborts, or it calls `onLost`.
 * `onFrame` gets the RTP time of each frame as it is shown.
 */
export async function play(playback, transport) {
  if (transport !== "websocket") {
    try {
      await overWebRtc(playback);
      return "WebRTC";
    } catch (error) {
      if (transport === "webrtc" || playback.signal.aborted) throw error;
    }
  }
  await overWebSocket(playback);
  return "websocket";
}

function until(target, event, condition, milliseconds) {
  return new Promise((resolve) => {
    const check = () => condition() && resolve();
    target.addEventListener(event, check);
    setTimeout(resolve, milliseconds);
    check();
  });
}

async function overWebRtc({ video, route, iceServers, signal, onLost, onFrame }) {
  const peer = new RTCPeerConnection({ iceServers });
  let session, callback;
  const stop = () => {
    peer.close();
    video.cancelVideoFrameCallback?.(callback);
    if (session) route.fetch(route.channelPath(`/whep/${session}`), { method: "DELETE", keepalive: true }).catch(() => {});
    session = null;
  };
  signal.addEventListener("abort", stop);
  try {
    const { receiver } = peer.addTransceiver("video", { direction: "recvonly" });
    receiver.jitterBufferTarget = 0;
    await peer.setLocalDescription();
    // The offer is sent once, so relayed and public addresses must be in it.
    if (iceServers.length) await until(peer, "icegatheringstatechange", () => peer.iceGatheringState === "complete", GATHER_MS);
    const headers = { "Content-Type": "application/sdp" };
    const response = await route.fetch(route.channelPath("/whep"), { method: "POST", headers, body: peer.localDescription.sdp });
    session = response.headers.get("Location").split("/").pop();
    await peer.setRemoteDescription({ type: "answer", sdp: await response.text() });
    await until(peer, "connectionstatechange", () => peer.connectionState === "connected", CONNECT_MS);
    if (peer.connectionState !== "connected") throw new Error("WebRTC cannot connect");
    peer.onconnectionstatechange = () => peer.connectionState === "failed" && onLost();
    video.srcObject = new MediaStream([receiver.track]);
    const shown = (now, frame) => {
      if (frame?.rtpTimestamp) onFrame(frame.rtpTimestamp);
      callback = video.requestVideoFrameCallback?.(shown);
    };
    shown();
  } catch (error) {
    stop();
    throw error;
  }
}

function overWebSocket({ video, route, signal, onLost, onFrame }) {
  if (!window.VideoDecoder) throw new Error("WebRTC cannot connect, and video by websocket needs HTTPS or localhost");
  const { promise, resolve, reject } = Promise.withResolvers();
  const lose = (error) => (reject(error), onLost(error));
  const canvas = document.createElement("canvas");
  const context = canvas.getContext("2d", { alpha: false });
  const decoder = new VideoDecoder({
    output(frame) {
      if (canvas.width !== frame.displayWidth) canvas.width = frame.displayWidth;
      if (canvas.height !== frame.displayHeight) canvas.height = frame.displayHeight;
      context.drawImage(frame, 0, 0);
      onFrame(Math.round((frame.timestamp * TICKS_A_SECOND) / 1e6));
      frame.close();
      resolve();
    },
    error: lose,
  });
  decoder.configure({ codec: "avc1.42E028", optimizeForLatency: true });
  const socket = route.socket("/video");
  socket.binaryType = "arraybuffer";
  socket.onclose = () => lose(new Error("the connection closed"));
  let behind = false;
  socket.onmessage = ({ data }) => {
    if (typeof data === "string") return lose(failure(JSON.parse(data)));
    const header = new DataView(data);
    const type = header.getUint8(0) ? "key" : "delta";
    // A slow machine skips to the next keyframe instead of falling ever further back.
    behind = decoder.decodeQueueSize > FPS || (behind && type !== "key");
    if (behind || decoder.state !== "configured") return;
    const timestamp = (header.getUint32(1) * 1e6) / FPS;
    decoder.decode(new EncodedVideoChunk({ type, timestamp, data: new Uint8Array(data, 5) }));
  };
  video.srcObject = canvas.captureStream();
  signal.addEventListener("abort", () => {
    socket.close();
    if (decoder.state !== "closed") decoder.close();
  });
  return promise;
}
