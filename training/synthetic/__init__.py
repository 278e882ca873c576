"""Rigged characters, posed and rendered, as training data for a signer."""
