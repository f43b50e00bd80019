import math

import numpy as np
import pytest
from support.designs import GRIDS, SPEEDS, answer, model_of, noise_design

from engine import Candidates, Design, DesignError, Track
from engine.models.formulas import Formula, model_function, needed_for, with_derived

VALUES = {"a": np.array([-1.5, 0.0, 2.0]), "b": 2.0, "side": np.array(["left", "right", "left"])}


@pytest.mark.parametrize(
    "text",
    [
        "-a ** 2 + 3 * b / 4 - a // 2 + a % b",
        "a if a > 0 else b if side == 'left' else 7",
        "-1 < a <= b",
        "(a in [0, b]) + 2 * (side not in ['right', 'up']) + 4 * (-a in [1.5])",
        "not a > 0 and (side != 'left' or b >= 3)",
        "max(a, b, 1) + min(a, 0) + abs(a) + floor(a)",
        "sqrt(b) * exp(a) + log(b) + sin(radians(90 * a)) + hypot(a, b) + atan2(a, b) + pi",
    ],
)
def test_an_expression_gives_what_python_does_element_by_element(text):
    rows = zip(VALUES["a"].tolist(), VALUES["side"].tolist(), strict=True)
    due = [eval(text, vars(math) | {"a": a, "b": 2.0, "side": side}) for a, side in rows]
    assert Formula(text)(VALUES) == pytest.approx(np.array(due, float))


def test_wrap_gives_the_angle_of_the_same_direction_that_is_nearest_to_zero():
    angles = np.random.default_rng(0).uniform(-1000, 1000, 200)
    for text, period in (("wrap(a)", 360), ("wrap(a, 180)", 180)):
        due = np.angle(np.exp(2j * np.pi * angles / period)) * period / (2 * np.pi)
        assert Formula(text)({"a": angles}) == pytest.approx(due)
    assert Formula("wrap(180)")({}) == -180


def test_a_previous_value_is_one_name_and_texts_in_a_list_are_known():
    formula = Formula("previous.a - a if side in ['left', 'up'] else 0")
    assert formula.names == ("previous.a", "a", "side")
    assert formula.compared_texts == [("side", "left"), ("side", "up")]
    assert formula(VALUES | {"previous.a": 1}).tolist() == [2.5, 0, -1]


def test_a_grid_value_equals_the_number_that_it_stands_for():
    values = {"x": 0.1 + 0.2}
    assert [Formula(f"x {op} 0.3")(values) for op in ("==", ">", "<=", "!=")] == [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a ^ 2", r"\*\*"),
        ("0,5 * a", "decimals with a point"),
        ("2 a", "not a number or an expression"),
        ("cube(a)", "calls cube"),
        ("a.real", "may hold only"),
        ("previous.a.b", "may hold only"),
        ("a in b", "needs a list"),
        ("a in []", "needs a list"),
        ("[a] + 1", "needs a list"),
        ("a in (1, 2)", "square brackets"),
        ("side in [1]", "text is compared with a number"),
        ("a[0]", "may hold only"),
        ("a + " * 300 + "1", "1,000 characters"),
        ("side + 1", "text is used where a number"),
        ("side == 1", "text is compared with a number"),
        ("side if a else 1", "text in one case"),
        ("sqrt(a, b)", "wrong arguments"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(DesignError, match=message):
        Formula(text)(VALUES)


def test_derived_values_build_on_each_other():
    derived = {"c": Formula("2 * b"), "unused": Formula("a"), "d": Formula("c + 1")}
    assert list(needed_for(["d"], derived)) == ["c", "d"]
    assert with_derived(VALUES, derived)["d"] == 5


def test_a_formula_model_runs_as_the_built_in_one_on_the_same_small_table():
    text = "lapse + (1 - 2 * lapse) * Phi((s2 - s1 - alpha) / (beta * hypot(s1, s2)))"
    design, rng = noise_design(names=("constant", "weber")), np.random.default_rng(0)
    own = model_of(model_function([Formula(text)]), SPEEDS, GRIDS, "weber")
    built_in, written = Track(design), Track(design.varied(models=(design.models[0], own)))
    for _ in range(30):
        stimulus = built_in.ask()
        assert written.ask() == stimulus
        response = answer(rng, stimulus)
        for track in (built_in, written):
            track.tell(stimulus, response)
    assert written.log_evidence == pytest.approx(built_in.log_evidence, abs=1e-9)
    assert written.design.grids["weber"].table.shape == (4, 63)


def test_a_list_of_formulas_gives_each_outcome():
    function = model_function([Formula(text) for text in ("0.1", "p * x", "0.9 - p * x")])
    model = model_of(function, ["x"], {"p": [0.2, 0.4]}, outcomes=3)
    track = Track(Design(Candidates({"x": np.array([1.0, 2.0])}), (model,), "psi"))
    track.tell({"x": 2}, 2)
    assert track.leading_posterior.marginal("p")[1] == pytest.approx([5 / 6, 1 / 6])
