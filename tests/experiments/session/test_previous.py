"""Expressions that use the trial before, or a trial's random values."""

from itertools import pairwise

import numpy as np
import pytest
from support.lists import list_config, phases, sit

from experiments import UserError, load_study
from experiments.interface import analyze
from experiments.presentation.dry_run import dry_run
from experiments.session.planning import example_plans
from experiments.session.tracks import TrackOrder
from experiments.simulation.rehearsal import rehearse, truth_rows
from experiments.storage.headers import Row

NO_LIST = {"trial.list": None, "analysis": None}
ONE_BACK = NO_LIST | {
    "trial.vary": {"again": [0, 1], "fresh": ["A", "B", "C"]},
    "derived": {"letter": 'previous.letter if again and previous.letter != "none" else fresh'},
    "no_previous": {"letter": "none"},
    "trial.phases": phases('text: {text: "{letter}", height_deg: 1}'),
    "trial.answers": {"f": 0, "j": 1},
    "trial.correct": "answer == (letter == previous.letter)",
}
SERIAL = NO_LIST | {
    "trial.random": {"direction": {"from": 0, "to": 360}},
    "derived": {
        "x": "5 * cos(radians(direction))",
        "change": "wrap(previous.direction - direction)",
        "was_slow": "previous.response_time > 0.1 and previous.answer in [-1, 1]",
    },
    "trial.phases": phases("disc: {x_deg: x, size_deg: 1}"),
    "trial.correct": "answer == (1 if x > 0 else -1)",
    "sessions.main.repeats": 12,
}


def test_a_one_back_task_is_scored_by_the_row_before_even_across_sittings(lab):
    whole = sit(list_config(lab / "whole", ONE_BACK)).rows
    config = list_config(lab / "parts", ONE_BACK)
    sit(config, stop_after=7)
    rows = sit(config).rows
    assert [row["letter"] for row in rows] == [row["letter"] for row in whole]
    assert rows[0]["previous.letter"] == "none" and rows[0]["correct"] == (rows[0]["answer"] == 0)
    for before, row in pairwise(rows):
        assert row["letter"] == (before["letter"] if row["again"] else row["fresh"])
        assert row["correct"] == (row["answer"] == (row["letter"] == before["letter"]))


def test_a_derived_value_uses_random_ones_and_is_missing_with_no_trial_before(lab):
    rows = sit(list_config(lab, SERIAL)).rows
    assert rows[0]["change"] is None and rows[0]["was_slow"] is None and len(rows) == 12
    for before, row in pairwise(rows):
        change = (before["direction"] - row["direction"] + 180) % 360 - 180
        assert row["change"] == pytest.approx(change) and row["was_slow"] == 1


def test_a_missed_trial_counts_as_shown_but_gives_no_answer(lab):
    changes = {"derived": {"cue": "previous.cue_x", "said": "previous.answer"}}
    order = TrackOrder(next(example_plans(load_study(list_config(lab, changes)))), {})
    first = order.next_trial(1)
    observed = order.as_observed(first)
    assert (observed["cue"], observed["said"]) == (first["cue_x"], 0)
    blank = dict.fromkeys(("sitting", "onset", "duration", "key", "response_time", "answer"))
    order.learn(Row.of(blank | first | {"trial": 1, "valid": 0, "dropped_frames": 0}))
    second = order.next_trial(2)
    assert (second["cue"], second["said"]) == (first["cue_x"], None)


def test_a_simulated_observer_can_follow_its_last_answer(lab):
    changes = {
        "stimuli": {"cue_x": [-5, 5]},
        "parameters": {"bias": {"values": [-50, 50]}},
        "models": {"stubborn": {"formula": "Phi(cue_x + bias)"}},
        "trial.response": "answer == 1",
    }
    rows = sit(list_config(lab, changes), observer="stubborn:bias=-50*previous.answer").rows
    assert rows[0]["answer"] * rows[0]["cue_x"] > 0
    assert all(row["answer"] == -before["answer"] for before, row in pairwise(rows))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"no_previous": None}, r"needs previous.letter.*no_previous: {letter: VALUE}"),
        ({"trial.correct": "answer == previous.agian"}, "did you mean previous.again"),
        ({"trial.scored": 'previous.fresh == "D"', "trial.response": "answer"}, "no_previous"),
        ({"derived.odd": 'previous.fresh == "D"'}, "previous.fresh is never 'D'"),
    ],
)
def test_nothing_is_guessed(lab, changes, message):
    with pytest.raises(UserError, match=message):
        load_study(list_config(lab, ONE_BACK | changes))


@pytest.mark.parametrize(
    ("x", "fits"),
    [
        ("previous.cue_x + 5 * previous.answer", True),
        ("previous.cue_x + (70 if previous.answer == 1 and previous.cue_x < cue_x else 0)", False),
        ("previous.x + 4", False),
        ("max(-9, min(9, previous.x + 4 * previous.answer))", True),
        ("70 * sin(radians(turn)) ** 2", False),
    ],
)
def test_the_checks_meet_what_may_follow_any_trial(lab, x, fits):
    changes = {
        "trial.random": {"turn": {"from": 0, "to": 180}},
        "derived": {"x": x},
        "no_previous": {"cue_x": 0, "answer": 0, "x": 0},
        "trial.phases": phases("disc: {x_deg: x, size_deg: 1 + turn / 1000}"),
    }
    problems = dry_run(load_study(list_config(lab, changes)), None, None).problems
    assert any("off the screen" in problem for problem in problems) != fits


def test_a_first_trial_makes_no_level_of_its_own_in_the_analysis(lab):
    changes = {"derived": {"last": "previous.validity"}, "analysis.apart": ["last"]}
    config = list_config(lab, changes)
    for subject in "12":
        sit(config, subject, "plain:accuracy=0.9")
    results = analyze(config, data_set="simulated", jobs=1)
    assert set(results.estimates["last"]) == {"valid", "invalid"}
    assert any("Of 30 trials, 2 were left out" in finding for finding in results.findings)


PULLED = SERIAL | {
    "derived": {"change": "wrap(previous.direction - direction)"},
    "trial.phases": phases("line: {orientation_deg: direction, length_deg: 2}"),
    "trial.answers": None,
    "trial.correct": None,
    "trial.dial": {"radius_deg": 4},
    "trial.response": "wrap(answer - direction)",
}
MODEL = {
    "parameters": {"pull": {"from": -0.5, "to": 0.5, "steps": 11}, "sd": 3},
    "models": {"linear": {"formula": "gaussian(pull * change, sd)"}},
}
CHANGE = {"stimuli": {"change": {"from": -180, "to": 180, "steps": 5}}}


def test_a_model_is_fitted_to_a_value_from_the_trial_before(lab):
    config = list_config(lab, PULLED | MODEL | CHANGE | {"sessions.main.repeats": 30})
    rows = sit(config, observer="linear:pull=0.2").rows[1:]
    change, error = np.array([(row["change"], row["response"]) for row in rows]).T
    results = analyze(config, data_set="simulated", jobs=1)
    (fit,) = results.estimates.itertuples()
    assert fit.trials == 29 and fit.estimate == pytest.approx(0.2, abs=0.02)
    assert fit.estimate == pytest.approx(change @ error / (change @ change), abs=0.002)
    assert any("Of 30 trials, 1 were left out" in finding for finding in results.findings)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "list change under `stimuli` too"),
        ({"models.linear.formula": "gaussian(pull * previous.direction, sd)"}, "last_direction"),
        ({"stimuli": {"previous.direction": [0, 90]}}, "last_direction"),
        (CHANGE | {"tracks.one": {"rule": "random", "stop": {"trials": 2}}}, "remove the tracks"),
    ],
)
def test_a_model_that_cannot_reach_the_trial_before_is_told_how(lab, changes, message):
    with pytest.raises(UserError, match=message):
        load_study(list_config(lab, PULLED | MODEL | changes))


def test_a_model_can_use_a_random_value(lab):
    changes = {
        "stimuli": {"direction": {"from": 0, "to": 360, "steps": 5}},
        "models.linear.formula": "gaussian(pull * direction, sd)",
    }
    config = list_config(lab, PULLED | MODEL | changes)
    assert len({row["direction"] for row in sit(config, observer="linear:pull=0.2").rows}) == 12
    (fit,) = analyze(config, data_set="simulated", jobs=1).estimates.itertuples()
    assert fit.trials == 12 and fit.estimate == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("changes", "parameters"),
    [
        (PULLED, {"mean": "change / 10", "sd": 3, "reacting_s": "0.3 + abs(change) / 1000"}),
        (PULLED, {"mean": "previous.response / 10", "sd": 3}),
        (
            {"trial.answers": {"f": "no", "j": "yes"}, "trial.correct": 'answer == "yes"'},
            {"accuracy": '0.9 if previous.answer == "yes" else 0.6'},
        ),
    ],
)
def test_a_rehearsed_observer_may_rest_on_the_trial_before(lab, changes, parameters):
    observer = "gaussian" if "mean" in parameters else "plain"
    rehearsal = {"simulation.rehearsal": {"observer": observer, "parameters": parameters}}
    data_set = rehearse(load_study(list_config(lab, changes | rehearsal)), lab, 1, cores=1)
    (truth,) = truth_rows(data_set)
    assert all(str(expression) in truth["observer"] for expression in parameters.values())
