"""Which sign each frame of a sequence shows, and how far it has come."""

from dataclasses import replace

import numpy as np

from engine.lexicon import Entry, Lexicon
from engine.scheduler import AT_REST, LEAD_IN, Cue, Phase
from training.dataset import Sequence

LEAD_IN_SECONDS = 0.45  # before a filmed stroke, that count as its transition

Action = tuple[str | None, float]


def actions_of(sequence: Sequence, lexicon: Lexicon | None) -> list[Action]:
    """A rendered sequence records them. A filmed one takes them from the sign made of its clip."""
    record, count = sequence.record, sequence.record["frames"]
    if lexicon and "times" in record:
        signs = [e for e in lexicon.entries if e.source.get("content") == record["content"]]
        return [_filmed(time, signs) for time in record["times"]]
    if lexicon and record.get("lexicon") == lexicon.fingerprint:
        return [(sign, progress if sign else 0) for sign, progress in record["actions"]]
    return [(None, 0)] * count


def _filmed(time: float, signs: list[Entry]) -> Action:
    for entry in signs:
        start, end = entry.source["stroke"]
        if start - LEAD_IN_SECONDS <= time <= end:
            knots = start - LEAD_IN_SECONDS, start, end
            return entry.gloss, float(np.interp(time, knots, (0, LEAD_IN, 1)))
    return None, 0


def takes_in(actions: list[Action]) -> list[list[int]]:
    """The frames of each performance of a sign."""
    takes: list[list[int]] = []
    for index, (sign, progress) in enumerate(actions):
        if sign and index and actions[index - 1][0] == sign and actions[index - 1][1] < progress:
            takes[-1].append(index)
        elif sign:
            takes.append([index])
    return takes


def cue_for(action: Action) -> Cue:
    """As much of one as a generator reads."""
    sign, progress = action
    phase, start, share = (
        (Phase.TRANSITION, 0, LEAD_IN)
        if progress < LEAD_IN
        else (Phase.STROKE, LEAD_IN, 1 - LEAD_IN)
    )
    return replace(AT_REST, phase=phase, sign=sign, next_progress=(progress - start) / share)
