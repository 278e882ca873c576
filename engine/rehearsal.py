"""Finds what a frame costs on this machine, before anyone depends on it."""

import time

import numpy as np

from engine.encoder import Encoder
from engine.forecaster import Forecaster
from engine.generator import Generator
from engine.lexicon import Lexicon
from engine.picture.background import load_background
from engine.pose import LEFT, RIGHT, arms, sample
from engine.rates import SLOWEST_FPS
from engine.scheduler import Cue, Phase

FRAMES = 5


def rehearse(lexicon: Lexicon, forecaster: Forecaster, generator: Generator) -> float:
    """A frame's seconds with both hands up. In processor time, which a busy start leaves alone."""
    entry, encoder = lexicon.entries[0], Encoder(load_background(None, generator.size))
    poses = sample(entry.motion, np.arange(FRAMES + 3.0))
    arms(poses)[:, LEFT] = arms(poses)[:, RIGHT]
    times = []
    for number in range(FRAMES):
        started, recent = time.thread_time(), poses[number : number + 3]
        cue = Cue(Phase.STROKE, recent, gloss=entry.gloss, sign=entry.gloss)
        frames, _ = generator.step(forecaster.step(recent[None], [cue], [{}]), [cue], [None])
        encoder.encode(frames[0], number)
        times.append(time.thread_time() - started)
        # More of a model that is far too slow would only hold up the start.
        if number and min(times) > 4 / SLOWEST_FPS:
            break
    return min(times)
