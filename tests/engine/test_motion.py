"""The scheduler, the forecaster and the face, through a performer."""

import random
from itertools import groupby

import numpy as np
import pytest

from engine import pose as layout
from engine.errors import GlosscastError
from engine.notation.planner import Planner
from engine.performer import Performer, perform
from engine.plan import Plan, plan_poses
from engine.pose import REST, arms, face_index
from engine.rates import FPS
from engine.scheduler import HOLD_FRAMES, Phase, Scheduler, transition_frames


def phases(moments):
    return [
        (phase, len(list(run))) for phase, run in groupby(moment.cue.phase for moment in moments)
    ]


def test_signs_chain_and_then_hold_retract_and_rest(ase, forecaster):
    runs = phases(perform(Planner(ase).plan("HELLO MOMMY"), forecaster))
    assert (
        " ".join(phase for phase, _ in runs)
        == "rest transition stroke transition stroke hold retract rest"
    )
    assert dict(runs)[Phase.HOLD] == HOLD_FRAMES


def test_a_longer_way_takes_longer(ase):
    start = ase.find("MOMMY").motion[0]
    assert transition_frames(REST, start) > transition_frames(ase.find("DADDY").motion[0], start)


@pytest.mark.parametrize("speed", [0.25, 1, 1.25, 2])
def test_the_forecast_follows_each_stroke_from_any_start(ase, forecaster, speed):
    performer, glosses = Performer(), [e.gloss for e in random.Random(0).sample(ase.entries, 12)]
    performer.scheduler.submit(Planner(ase).plan(glosses, speed))
    steps = [(performer.step(forecaster).cue, performer.history[-1]) for _ in range(40 * 12 * 4)]
    for _, run in groupby(
        (step for step in steps if step[0].phase is Phase.STROKE), lambda step: step[0].gloss
    ):
        wanted, shown = np.array([(cue.goals[0], pose) for cue, pose in run]).transpose(1, 0, 2)
        sizes = [
            np.linalg.norm(np.ptp(poses[:, layout.PLACE], axis=0)) for poses in (shown, wanted)
        ]
        assert sizes[0] >= 0.95 * sizes[1]
        assert np.abs(shown - wanted)[:, layout.FINGERS].mean() < 0.02
    np.testing.assert_allclose(performer.history[-1], REST, atol=1e-3)


def test_a_late_gloss_does_not_go_by_way_of_rest(ase, forecaster):
    performer, heights = Performer(), []
    for gloss in ("DADDY", "MOMMY"):
        performer.scheduler.submit(Planner(ase).plan(gloss))
        while performer.scheduler.queue:
            heights.append(performer.step(forecaster).pose[1])
        heights += [performer.step(forecaster).pose[1] for _ in range(round(0.3 * FPS))]
    assert min(heights[20:]) > -0.5


@pytest.mark.parametrize("seed", range(20))
def test_every_plan_ends_exactly_once(ase, seed):
    chooser, scheduler, plans, events, pose = random.Random(seed), Scheduler(), [], [], REST
    for frame in range(3000):
        if frame < 600 and chooser.random() < 0.03:
            words = chooser.choices(["CAT", "NOSUCH", "DOG,", "#HI"], k=chooser.randint(1, 3))
            plan = Planner(ase).plan(" ".join(words), on_unknown="skip")
            plans.append(Plan(plan.items, chooser.random() < 0.3, chooser.random() < 0.3))
            scheduler.submit(plans[-1])
        if plans and chooser.random() < 0.02:
            events += scheduler.cancel(chooser.choice(plans))
        cue, new = scheduler.step(pose)
        pose, events = cue.goals[0], events + new
    for plan in plans:
        *glosses, ending = [event for event in events if event.plan is plan]
        assert ending.type in ("done", "cancelled")
        assert [event.type for event in glosses] == ["gloss_start", "gloss_end"] * (
            len(glosses) // 2
        )
        if ending.type == "done":
            assert [event.gloss for event in glosses[::2]] == [
                i.gloss for i in plan.items if i.how != "skip"
            ]
    assert cue.phase is Phase.REST


def history_of(forecaster, submissions, frames):
    """`submissions` are plans by frame."""
    performer, poses = Performer(), []
    for frame in range(frames):
        if frame in submissions:
            performer.scheduler.submit(submissions[frame])
        performer.step(forecaster)
        poses.append(performer.history[-1])
    return np.array(poses)


def test_glosses_streamed_one_at_a_time_move_as_one_request_does(ase, forecaster):
    words, planner = ["HELLO", "MOMMY", "PLEASE"], Planner(ase)
    whole = history_of(forecaster, {0: planner.plan(words)}, 130)
    streamed = history_of(forecaster, {15 * i: planner.plan(w) for i, w in enumerate(words)}, 130)
    np.testing.assert_array_equal(streamed, whole)


def test_poses_streamed_one_a_frame_are_each_shown_once(ase, forecaster):
    motion = ase.find("PLEASE").motion
    shown = history_of(forecaster, {i: plan_poses([pose]) for i, pose in enumerate(motion)}, 90)
    first = transition_frames(REST, motion[0])
    np.testing.assert_allclose(shown[first : first + len(motion) - 1], motion[1:], atol=1e-5)
    assert np.abs(np.diff(shown[:, :3], 2, axis=0)).max() < 0.1


@pytest.mark.parametrize("poses", [[], [[0] * 5], [[0] * 138, [0]], [[np.nan] * 138], [[99] * 138]])
def test_bad_poses_are_refused(poses):
    with pytest.raises(GlosscastError, match="numbers"):
        plan_poses(poses)


def test_catching_up_is_faster_only_while_behind(ase):
    def frames(count, catch_up):
        scheduler, pose, steps = Scheduler(), REST, 0
        for _ in range(count):
            scheduler.submit(Plan(Planner(ase).plan("PLEASE").items, catch_up=catch_up))
        while scheduler.queue:
            pose, steps = scheduler.step(pose)[0].goals[0], steps + 1
        return steps

    assert frames(1, True) == frames(1, False)
    assert 0.63 < frames(12, True) / frames(12, False) < 0.72


def test_an_interruption_turns_the_hand_within_three_frames_without_a_jump(ase, forecaster):
    def places(interrupt):
        performer, plan = Performer(), Planner(ase).plan("PLEASE PLEASE")
        performer.scheduler.submit(plan)
        before = [performer.step(forecaster).pose[:3] for _ in range(22)]
        if interrupt:
            performer.scheduler.cancel(plan)
            performer.scheduler.submit(Planner(ase).plan("DADDY"))
        return np.array(before + [performer.step(forecaster).pose[:3] for _ in range(20)])

    assert np.linalg.norm(places(True)[24] - places(False)[24]) > 0.02
    assert np.abs(np.diff(places(True)[20:], 2, axis=0)).max() < 0.1


def test_cancelling_makes_no_jump(ase, forecaster):
    performer, plan = Performer(), Planner(ase).plan("WINDOW")
    performer.scheduler.submit(plan)
    places = [performer.step(forecaster).pose[:3] for _ in range(20)]
    performer.scheduler.cancel(plan)
    places += [performer.step(forecaster).pose[:3] for _ in range(40)]
    assert np.abs(np.diff(places[18:], 2, axis=0)).max() < 0.1
    np.testing.assert_allclose(places[-1], REST[:3], atol=0.01)


def test_spelling_runs_at_about_three_letters_a_second(ase, forecaster):
    moments = [
        m
        for m in perform(Planner(ase).plan("#ABCDEFGHIJKLMNOPQRSTUVWXYZ"), forecaster)
        if m.cue.gloss
    ]
    assert 2.6 < 26 * FPS / len(moments) < 3.4
    for letter, entry in ase.alphabet.items():
        moves = np.ptp(arms(entry.motion)[:, 0, : layout.FINGERS.start], axis=0).max() > 0.1
        assert moves == (letter in "JZ")


def test_markers_and_blinks_show_on_the_face(ase, forecaster):
    def poses(text):
        moments = perform(Planner(ase).plan(text), forecaster)
        return np.array([moment.pose for moment in moments if moment.cue.phase is Phase.STROKE])

    up, down = face_index("browInnerUp"), face_index("browDown")
    question, wh_question = poses("[q: PLEASE]"), poses("[whq: PLEASE]")
    assert question[:, up].min() > 0.8 and question[:, down].max() < 0.05
    assert wh_question[:, down].min() > 0.8 and wh_question[:, up].max() < 0.05
    assert poses("[topic: PLEASE]")[:, up].min() > 0.6
    assert np.ptp((poses("[neg: PLEASE]") - poses("PLEASE"))[:, layout.HEAD.start + 1]) > 0.3
    performer = Performer()
    closed = [
        performer.step(forecaster).pose[face_index("eyeBlinkLeft")[0]] > 0.9
        for _ in range(30 * FPS)
    ]
    assert 5 <= np.count_nonzero(np.diff(closed)) / 2 <= 15
