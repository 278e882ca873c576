"""Fits clips, notes what is doubtful in each, and chooses one take of every sign."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from engine.errors import GlosscastError
from engine.fitting.motion import Motion, fit_sign
from engine.fitting.series import present
from engine.fitting.track import NOSE_TIP, RIGHT_EYE, SHOULDERS, Track
from engine.notation.names import key_of
from engine.notation.planner import MOST_GLOSS_CHARACTERS
from engine.parallel import in_parallel
from engine.pose import LEFT, PLACE, RIGHT, arms, mirror
from training.about import About
from training.clips import attempt
from training.lexicon.clip import Clip
from training.lexicon.corrections import HANDS, Correction
from training.lexicon.likeness import DIFFERENT, distances, signatures

MOST_TRIED = 5  # of the many takes that a corpus has of a common sign
CLEAR_LEAD = 0.88  # the share of both hands' travel that shows, alone, which one leads


@dataclass(frozen=True)
class Take:
    clip: Clip
    motion: Motion  # led by the right hand, once takes are chosen
    problems: dict[str, float]  # each with its weight
    leading: int = RIGHT  # in the source
    others: tuple[str, ...] = ()  # the takes that it was preferred to


def fit_clips(
    clips: list[Clip], about: About, corrections: dict[str, Correction], workers: int | None
) -> tuple[list[Take], dict[str, str]]:
    """A take for each sign, and the clips that gave none, each with the reason."""
    left_out, groups = {}, defaultdict(list)
    for clip in clips:
        if clip.label in about.leave_out:
            left_out[clip.name] = about.leave_out[clip.label]
        elif corrections.get(clip.name, Correction()).reject:
            left_out[clip.name] = "a reviewer rejected it"
        else:
            groups[clip.take_of or clip].append(clip)
    queues = {key: _most_usual_first(group, corrections) for key, group in groups.items()}
    fitted: dict[str | Clip, list[Take]] = {key: [] for key in groups}
    # A sign whose first takes all fail gets its next ones.
    while tried := [
        (key, c) for key, queue in queues.items() if not fitted[key] for c in _next(queue)
    ]:
        jobs = [(clip, corrections.get(clip.name, Correction())) for _, clip in tried]
        _track_ahead([clip for clip, _ in jobs], workers)
        results = in_parallel(partial(attempt, partial(_fit, about)), jobs, "fitting", workers)
        for (key, clip), result in zip(tried, results, strict=True):
            if isinstance(result, str):
                left_out[clip.name] = result
            else:
                fitted[key].append(result)
    habits = _habits([take for takes in fitted.values() for take in takes])
    chosen = [
        _best(
            [_right_handed(take, habits, corrections) for take in takes], queues[key], corrections
        )
        for key, takes in fitted.items()
        if takes
    ]
    return chosen, left_out


def _next(queue: list[Clip]) -> list[Clip]:
    count = MOST_TRIED if queue and queue[0].span else len(queue)
    taken, queue[:] = queue[:count], queue[count:]
    return taken


def _most_usual_first(clips: list[Clip], corrections: dict[str, Correction]) -> list[Clip]:
    """By length, after any that a reviewer has corrected."""
    lengths = {clip: clip.span[1] - clip.span[0] if clip.span else 0 for clip in clips}
    usual = np.percentile(list(lengths.values()), 60, method="nearest")
    return sorted(
        clips, key=lambda clip: (clip.name not in corrections, abs(lengths[clip] - usual))
    )


def _track_ahead(clips: list[Clip], workers: int | None) -> None:
    """A long film's pieces, or workers on neighbouring signs would each track the same one."""
    if filmed := [clip for clip in clips if clip.is_filmed and clip.surroundings]:
        from training.tracking import track_spans

        track_spans(
            [(clip.path, clip.surroundings) for clip in filmed if clip.surroundings], workers
        )


def _fit(about: About, job: tuple[Clip, Correction]) -> Take:
    clip, correction = job
    if not key_of(clip.label):
        raise GlosscastError("its label has no letters or digits")
    if len(clip.label) > MOST_GLOSS_CHARACTERS or {*"[]"} & {*clip.label}:
        raise GlosscastError(
            f"a gloss has no square brackets, and {MOST_GLOSS_CHARACTERS} characters at most"
        )
    given, track = correction.stroke or about.strokes.get(clip.label), clip.track()
    stroke = (given[0], given[1]) if given else None
    motion = fit_sign(track, stroke, clip.label in about.one_handed, clip.span)
    return Take(clip, motion, _problems(track, motion, clip, bool(given)))


def _problems(track: Track, motion: Motion, clip: Clip, trimmed: bool) -> dict[str, float]:
    (start, end), stroke = motion.span, track.during(motion.span[0] - 0.1, motion.span[1] + 0.1)
    rate = 1 / np.median(np.diff(track.times))
    shoulders = np.nanmedian(np.linalg.norm(np.diff(stroke.body[:, SHOULDERS, :2], axis=1), axis=2))
    hands = stroke.hands[:, list(motion.seen), :, :2]
    outside = np.mean(((hands < 0) | (hands > track.size)).any(axis=(1, 2, 3)))
    faceless = 1 - (present(stroke.face[:, NOSE_TIP]) | present(stroke.face[:, RIGHT_EYE])).mean()
    whole = not (trimmed or clip.span)
    doubts = {
        f"The {HANDS[side]} hand is lost or flips in {1 - share:.0%} of the frames": 4
        * (1 - share)
        * (share < 0.85)
        for side, share in motion.seen.items()
    } | {
        "A hand leaves the picture": 1.0 * (outside > 0.2),
        f"The face is not found in {faceless:.0%} of the frames": 0.5 * (faceless > 0.3),
        f"The signer is small: {shoulders:.0f} pixels between the shoulders": 0.6
        * (clip.is_filmed and shoulders < 100),
        f"It has only {rate:.0f} frames a second": 0.3 * (rate < 20),
        f"The sign lasts {end - start:.1f} s, and may hold more than one": 1.0
        * (end - start > 3 and not trimmed),
        "The clip starts during the sign": 0.7 * (whole and start - track.times[0] < 0.05),
        "The clip ends during the sign": 0.7 * (whole and track.times[-1] - end < 0.05),
        "It was cut from a sentence by machine": 0.5 * ("aligned" in clip.source and not trimmed),
    }
    return {text: float(weight) for text, weight in doubts.items() if weight}


def _right_share(motion: Motion) -> float:
    """Of the signing hands' travel."""
    if len(motion.seen) == 1:
        return float(RIGHT in motion.seen)
    travel = np.abs(np.diff(arms(motion.poses)[..., PLACE][..., :2], axis=0)).sum(axis=(0, 2))
    return float((travel[RIGHT] + 0.03) / (travel.sum() + 0.06))


def _habits(takes: list[Take]) -> dict[object, int]:
    """The hand that each signer leads with. Clips that name no signer are one person's."""
    votes: dict[object, float] = defaultdict(float)
    for take in takes:
        lead = _right_share(take.motion) - 0.5
        votes[take.clip.source.get("signer")] += lead * (abs(lead) > 0.15)
    return {signer: LEFT if vote < 0 else RIGHT for signer, vote in votes.items()}


def _right_handed(
    take: Take, habits: dict[object, int], corrections: dict[str, Correction]
) -> Take:
    share, habit = _right_share(take.motion), habits[take.clip.source.get("signer")]
    leading = RIGHT if share > CLEAR_LEAD else LEFT if share < 1 - CLEAR_LEAD else habit
    problems = take.problems
    if given := corrections.get(take.clip.name, Correction()).leading:
        leading = HANDS.index(given)
    elif leading != habit:
        problems = problems | {f"The {HANDS[leading]} hand leads, unlike in most clips": 0.8}
    poses = mirror(take.motion.poses) if leading == LEFT else take.motion.poses
    return Take(take.clip, replace(take.motion, poses=poses), problems, leading)


def _best(takes: list[Take], untried: list[Clip], corrections: dict[str, Correction]) -> Take:
    """One that a reviewer corrected, or else the best tracked of those that are like the rest."""
    marks = signatures([take.motion.poses for take in takes])
    apart = distances(marks, marks)
    costs = np.median(apart, axis=1) + [sum(take.problems.values()) / 2 for take in takes]
    index = int(np.argmin(costs - [99 * (take.clip.name in corrections) for take in takes]))
    unlike = [
        take.clip.name for take, gap in zip(takes, apart[index], strict=True) if gap > DIFFERENT
    ]
    problems = takes[index].problems
    if unlike:
        problems = problems | {
            f"Other takes look like another sign: {', '.join(unlike)}": 2 * len(unlike) / len(takes)
        }
    others = [take.clip for take in takes if take is not takes[index]] + untried
    return replace(takes[index], problems=problems, others=tuple(clip.name for clip in others))
