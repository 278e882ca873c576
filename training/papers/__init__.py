"""Trains the models of Cui et al. and of SynthSL."""
