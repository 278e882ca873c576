"""Trains a signer: its texture and light first, then its two networks."""
