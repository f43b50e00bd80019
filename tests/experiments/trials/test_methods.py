"""The Methods text of a written trial says what the trial showed."""

import pytest
from support.colour import study_showing

from experiments import load_study
from experiments.config.terms import algebra
from experiments.trials.methods import describe_trial
from experiments.trials.phrases import Phrases

RED = {"disc": {"size_deg": 6, "colour": "red"}}
GRATING = {"size_deg": 4, "frequency_c_deg": 1, "contrast": 0.2}
VARY = {"a": [1, 2], "b": [1, 2], "c": [1, 2]}


def methods(lab, *shown, **trial):
    return describe_trial(load_study(study_showing(lab, shown, trial=trial)).config)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        (
            "(7 if a == 1 else 8) if b == 2 else 9",
            "7 when the b was 2 and the a was 1, otherwise 8 when the b was 2, and otherwise 9",
        ),
        (
            "(7 if a == 1 or c == 1 else 8) if b == 2 else 9",
            "7 when the b was 2 and (the a was 1 or the c was 1), otherwise 8 when the b was 2, "
            "and otherwise 9",
        ),
        ("a + b * (c == 1)", "given by a + b when the c was 1, and otherwise the a"),
        ("a - (c == 1) * b", "given by a − b when the c was 1, and otherwise the a"),
        ("a > b", "1 when the a was above the b, and otherwise 0"),
        ("7 if a % 2 == 1 else 8", "7 when the a was odd, and otherwise 8"),
        ("a * k ** 2", "given by a × (−3)^2"),
        ("sin(radians(a))", "given by sin(radians(a))"),
    ],
)
def test_an_expression_keeps_its_meaning_in_words(lab, expression, words):
    config = study_showing(lab, [RED], trial={"vary": VARY}, values={"k": -3})
    assert Phrases(load_study(config).config).quantity(expression) == words


@pytest.mark.parametrize(
    ("expression", "formula"),
    [
        ("a + b % 7", "a + mod(b, 7)"),
        ("(a + b) // (2 * c)", "floor((a + b) / (2 × c))"),
        ("a or b and c", "a or (b and c)"),
        ("max(a if b else c, 2)", "max((a if b, otherwise c), 2)"),
        ("(a > 1) + (b > 1)", "(1 if a > 1, otherwise 0) + (1 if b > 1, otherwise 0)"),
    ],
)
def test_a_formula_needs_no_knowledge_of_python(expression, formula):
    assert algebra(expression) == formula


def test_arrays_that_share_their_draws_are_said_to(lab):
    def letters(text, name):
        return {
            "text": {"text": text, "x_deg": f"3 * {name}", "y_deg": "3 * i"},
            "for": {"i": 2},
            "shuffled": {name: 4},
        }

    shared = methods(lab, letters("T", "place"), letters("X", "place"))
    assert shared.count("drawn without replacement") == 1
    assert "the place was the same as for the corresponding element" in shared
    apart = methods(lab, letters("T", "place"), letters("X", "slot"))
    assert apart.count("drawn without replacement") == 2 and "corresponding" not in apart


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ({"disc": {"size_deg": 2, "luminance_cd_m2": 60}}, "added, so its stated luminance is"),
        ({"disc": {"size_deg": 2, "opaque": True}}, "It covered the first where they overlapped."),
        ({"disc": {"size_deg": 2, "colour": "green", "x_deg": "3 * a"}}, "It covered the first"),
        ({"disc": {"size_deg": 2, "colour": "green", "x_deg": "3 + 2 * a"}}, ""),
        ({"ring": {"size_deg": 7, "opaque": True}}, ""),
        ({"gabor": GRATING}, "Where it overlapped the first, their differences from the"),
    ],
)
def test_overlaps_are_told_of_only_where_there_are_any(lab, second, words):
    text = methods(lab, RED, second, vary={"a": [1, 2]})
    assert words in text if words else "overlap" not in text
    assert "dots" not in text.lower()


def test_directions_colours_and_proportions_are_as_shown(lab):
    drifting = {"speed_deg_s": 2, "orientation_deg": "way", "contrast": 1}
    grating = GRATING | drifting | {"colour": {"cone_contrast": [0.05, -0.05, 0]}}
    text = methods(lab, {"grating": grating}, vary={"way": [0, 0, 180]})
    assert "drifted rightward (0°) or leftward (180°)" in text
    assert "peak L, M and S cone contrasts (0.05, -0.05, 0)" in text and "contrast 1" not in text
    assert "(0° or 180°, in the ratio 2:1)" in text and "equally" not in text
