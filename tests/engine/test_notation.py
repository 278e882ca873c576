import random
import re
import unicodedata

import numpy as np
import pytest

from engine import pose as layout
from engine.errors import GlosscastError
from engine.notation.planner import Planner
from engine.pose import arms, mirror
from engine.rates import FPS


def shown(lexicon, glosses, **options):
    items = Planner(lexicon).plan(glosses, **options).items
    return " ".join(item.gloss + ("" if item.how == "sign" else f"<{item.how}>") for item in items)


def refusal(lexicon, glosses, **options):
    with pytest.raises(GlosscastError) as caught:
        Planner(lexicon).plan(glosses, **options)
    return caught.value


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("  hello,Mommy\tPLEASE! ", "HELLO MOMMY PLEASE"),
        ("\ufeff\u201cHELLO\u201d\u00a0\uff2d\uff2f\uff2d\uff2d\uff39\u2026", "HELLO MOMMY"),
        ("thank you THANK_YOU thank\u2013you Thanks", "THANK-YOU " * 3 + "THANK-YOU"),
        ("give me five", "GIVE-ME-FIVE"),
        ("give me, milk", "GIVE IX-1p MILK"),
        ("teddy bear", "TEDDY-BEAR"),
        (["teddy", "bear", "mine, my"], "TEDDY BEAR MINE"),
        ("my MOM don\u2019t", "MINE MOMMY DON'T"),
        ("fs-ANN #bus N-A-M-E fs-José", "ANN<spell> BUS<spell> NAME<spell> JOSE<spell>"),
        ("WAIT++ thank you+ GIRL+FRIEND WAIT-PLUSPLUS", "WAIT++ THANK-YOU+ GIRL+FRIEND WAIT++"),
        ("slide (noun) SLIDE(VERB) light", "SLIDE(NOUN) SLIDE(VERB) LIGHT(BULB)"),
        ("FULL FOOD", "FULL FOOD"),
        ("GIRL + FRIEND (1h)TEDDY BEAR", "GIRL+FRIEND TEDDY-BEAR"),
        ("CAT_1 (1h)CAT FIND/FIND-OUT POSS-1p", "CAT CAT FIND MINE"),
        ("YOU ix-3p:Mary IX-loc:left IX", "IX-2p IX-3p:mary IX-loc:left IX-3p"),
    ],
)
def test_glosses_as_people_write_them(ase, written, expected):
    assert shown(ase, written) == expected


def test_every_listed_gloss_selects_itself(ase, fsl):
    for lexicon in (ase, fsl):
        for entry in lexicon.entries:
            assert (
                shown(lexicon, entry.gloss) == shown(lexicon, [entry.gloss.lower()]) == entry.gloss
            )


def test_accents_may_be_left_off_but_not_changed(fsl):
    assert (
        shown(fsl, unicodedata.normalize("NFD", "école ecole sœur amie"))
        == "ÉCOLE ÉCOLE SOEUR AMI·E"
    )
    assert shown(fsl, "où ?") == "OÙ"
    assert "OÙ" in refusal(fsl, "CAFÉ OU THÉ").suggestions
    assert "FERMÉ" in refusal(fsl, "ferme").suggestions
    assert "PÂTE" in refusal(fsl, "pâté").suggestions


def test_english_finds_a_french_sign_but_never_selects_it(fsl):
    assert refusal(fsl, "dog").suggestions[0] == "CHIEN"


def test_an_unknown_gloss_is_refused_spelled_or_skipped(ase):
    error = refusal(ase, "HELLO MOMY")
    assert (error.code, error.suggestions[0]) == ("unknown_gloss", "MOMMY")
    assert shown(ase, "HELLO Zoe CAT_2", on_unknown="spell") == "HELLO ZOE<spell> CAT<spell>"
    assert shown(ase, "HELLO Zoe", on_unknown="skip") == "HELLO Zoe<skip>"
    assert "'7'" in str(refusal(ase, "R7", on_unknown="spell"))


def test_a_lexicon_without_an_alphabet_does_not_spell(fsl):
    assert "no alphabet" in str(refusal(fsl, "fs-ANNE"))
    assert "no alphabet" in str(refusal(fsl, "ANNE", on_unknown="spell"))


@pytest.mark.parametrize("on_unknown", ["error", "spell", "skip"])
def test_a_sense_is_never_guessed(ase, on_unknown):
    error = refusal(ase, "SLIDE", on_unknown=on_unknown)
    assert error.code == "ambiguous_gloss" and {"SLIDE(NOUN)", "SLIDE(VERB)"} <= set(
        error.suggestions
    )


@pytest.mark.parametrize(
    "gloss",
    [
        'SCL:I-L-Y"plane landing"',
        "CL:3",
        "CL: B",
        "CL_B",
        '"I do"',
        "fs-BILL:i",
        "GIVE++:i",
        "IX-1p:mary",
        "FIND/FIND-OUT^#OUT",
        '5"wow"',
        '"quote"',
        "ns-AMERICA",
        "i:GIVE:j",
        "(2h)CAT",
        "IX-3p-pl",
    ],
)
def test_what_cannot_be_performed_is_refused_by_name(ase, gloss):
    error = refusal(ase, f"HELLO {gloss}", on_unknown="spell")
    assert error.code == "unsupported_notation" and gloss in str(error)


def test_a_sensitive_sign_is_performed_but_not_suggested(ase):
    assert shown(ase, "penis") == "PENIS"
    assert "PENIS" not in refusal(ase, "penisx").suggestions


def test_markers_span_signs_and_punctuation_pauses(ase):
    items = Planner(ase).plan("[topic: MILK], [q: YOU [neg: LIKE]]. CAT").items
    assert [sorted(item.markers) for item in items] == [["topic"], ["q"], ["neg", "q"], []]
    assert [item.pause / FPS for item in items] == [0.3, 0, 0.6, 0]


@pytest.mark.parametrize(
    ("glosses", "options", "cause"),
    [
        (" , ", {}, "no glosses"),
        ("[q: CAT", {}, "never closed"),
        ("CAT]", {}, "stray ]"),
        ("[wow: CAT]", {}, "no marker wow"),
        ("CAT", {"speed": 3}, "speed"),
        ("CAT", {"speed": float("nan")}, "speed"),
        ([{"gloss": "CAT", "progress": [0, 0.8, 0.3, 1]}], {}, "must rise"),
        ([{"gloss": "CAT", "duration": 0}], {}, "duration"),
        ("CAT " * 1001, {}, "1000 glosses"),
        ("x" * 10**6, {}, "10000 characters"),
        ("CAT" + "+" * 20, {}, "repeated"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_name_their_cause(ase, glosses, options, cause):
    assert cause in str(refusal(ase, glosses, **options))


def test_pace(ase):
    def progress(**item):
        return Planner(ase).plan([{"gloss": "PLEASE", **item}]).items[0].strokes[0].progress

    assert len(progress(speed=0.25)) - 1 == 4 * (len(progress()) - 1)
    assert len(progress(duration=2)) - 1 == 2 * FPS
    assert progress(duration=2, progress=[0, 0.9, 1])[FPS] == pytest.approx(0.9)


def test_places_are_remembered_and_named_ones_survive_mirroring(ase):
    planner = Planner(ase)

    def motion(gloss, **options):
        return planner.plan(gloss, **options).items[0].strokes[0].motion

    mary, john = motion("IX-3p:mary"), motion("IX-3p:john")
    np.testing.assert_array_equal(motion("IX-3p:mary"), mary)
    assert arms(mary)[-1, 0, 0] < -0.5 < 0 < arms(john)[-1, 0, 0]
    assert arms(motion("IX-loc:left", left_handed=True))[-1, 1, 0] < -0.5
    np.testing.assert_array_equal(motion("CAT", left_handed=True), mirror(motion("CAT")))


def test_a_doubled_letter_slides(ase):
    x = [
        stroke.motion[0, layout.PLACE.start]
        for stroke in Planner(ase).plan("#ALLE").items[0].strokes
    ]
    assert x[0] == x[1] == x[3] > x[2] + 0.1


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("WAIT 1 DAY", "WAIT 1<skip> DAY"),
        ("LIGHT (weight) CAT", "LIGHT (weight)<skip> CAT"),
        ("HOW-MANY/MANY", "HOW-MANY/MANY<skip>"),
        ("CAT 1,000 2.5", "CAT 1,000<skip> 2.5<skip>"),
    ],
)
def test_nothing_is_swallowed_by_its_neighbour(ase, line, expected):
    assert shown(ase, line, on_unknown="skip") == expected


@pytest.mark.parametrize("seed", range(10))
def test_any_text_is_refused_or_planned_with_no_word_lost(ase, seed):
    chooser, signs = random.Random(seed), ["CAT", "DOG", "PLEASE", "YES"]
    noise = [
        "[q:",
        "[neg:",
        "]",
        ",",
        ".",
        "#",
        "fs-",
        "+",
        "IX:a",
        "é",
        "<b>",
        "\0",
        "\U0001f44b",
        "-",
    ]
    planned = 0
    for _ in range(300):
        words = chooser.choices(signs * 6 + noise, k=chooser.randint(1, 6))
        try:
            plan = Planner(ase).plan(" ".join(words), on_unknown=chooser.choice(["error", "skip"]))
        except GlosscastError:
            continue
        planned += 1
        shown = re.findall("|".join(signs), str(plan))
        assert shown == [word for word in words if word in signs]
        assert all(np.isfinite(s.motion).all() for item in plan.items for s in item.strokes)
    assert planned > 50
