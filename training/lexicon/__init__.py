"""Builds a lexicon from labelled clips."""
