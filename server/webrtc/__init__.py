"""WebRTC for viewers."""
