"""HTTP, the gloss websocket and WebRTC, on one port."""
