// Plays a channel in a <video>: by WebRTC, or over a websocket where that cannot connect.

const CONNECT_MS = 3000;

/** Resolves with the transport's name and a function that stops it. `onLost` is called once. */
export async function play(video, channelUrl, onLost) {
  try {
    return await overWebRtc(video, channelUrl("/whep"), onLost);
  } catch {
    return overWebSocket(video, channelUrl("/video", "ws"), onLost);
  }
}

async function overWebRtc(video, url, onLost) {
  const peer = new RTCPeerConnection({ iceServers: [] });
  let session;
  const stop = () => {
    peer.close();
    if (session) fetch(session, { method: "DELETE", keepalive: true }).catch(() => {});
  };
  try {
    const { receiver } = peer.addTransceiver("video", { direction: "recvonly" });
    await peer.setLocalDescription();
    const headers = { "Content-Type": "application/sdp" };
    const response = await fetch(url, { method: "POST", headers, body: peer.localDescription.sdp });
    if (!response.ok) throw new Error(await response.text());
    session = new URL(response.headers.get("Location"), url);
    await peer.setRemoteDescription({ type: "answer", sdp: await response.text() });
    await new Promise((resolve, reject) => {
      setTimeout(reject, CONNECT_MS);
      peer.onconnectionstatechange = () => peer.connectionState === "connected" && resolve();
    });
    peer.onconnectionstatechange = () => peer.connectionState === "failed" && onLost();
    video.srcObject = new MediaStream([receiver.track]);
    return { transport: "WebRTC", stop };
  } catch (error) {
    stop();
    throw error;
  }
}

function overWebSocket(video, url, onLost) {
  if (!window.VideoDecoder) throw new Error("This browser can play neither WebRTC nor WebCodecs here.");
  const canvas = document.createElement("canvas");
  const context = canvas.getContext("2d");
  const decoder = new VideoDecoder({
    output(frame) {
      if (canvas.width !== frame.displayWidth) canvas.width = frame.displayWidth;
      if (canvas.height !== frame.displayHeight) canvas.height = frame.displayHeight;
      context.drawImage(frame, 0, 0);
      frame.close();
    },
    error: onLost,
  });
  decoder.configure({ codec: "avc1.42E01F", optimizeForLatency: true });
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  socket.onclose = onLost;
  socket.onmessage = ({ data, timeStamp }) => {
    if (typeof data === "string" || decoder.state !== "configured") return;
    const bytes = new Uint8Array(data);
    const chunk = { type: bytes[0] ? "key" : "delta", timestamp: 1000 * timeStamp, data: bytes.subarray(1) };
    decoder.decode(new EncodedVideoChunk(chunk));
  };
  video.srcObject = canvas.captureStream();
  const stop = () => {
    socket.onclose = null;
    socket.close();
    if (decoder.state !== "closed") decoder.close();
  };
  return { transport: "websocket", stop };
}
