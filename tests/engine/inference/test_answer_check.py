"""The live and the final check for guessing, one key and reversed keys."""

import numpy as np
import pytest
from support.designs import CURVE_DESIGN, LEVELS, binomial_counts

from engine import Observations
from engine.inference.answer_check import (
    LiveAnswerCheck,
    check_score,
    check_subject,
    score_problem,
    weigh_answers,
)
from engine.inference.comparison import compare
from engine.models.functions import normal


@pytest.mark.parametrize(
    ("chances", "problem"),
    [
        (normal(LEVELS, 0, 1, 0.02), None),
        (normal(LEVELS, 1, 4, 0.01), None),
        (0.5, "chance"),
        (0.7, "flat"),
        (0.98, "flat"),
        (1 - normal(LEVELS, 0, 1, 0.02), "reversed"),
        (0.1 + 0.8 * (np.abs(LEVELS) > 1.5), None),  # no model fits, but these are no guesses
    ],
)
def test_each_problem_is_told_from_the_others(chances, problem):
    for seed in range(4):
        data = binomial_counts(np.random.default_rng(seed), chances)
        assert weigh_answers(CURVE_DESIGN, data, compare(CURVE_DESIGN, data)).problem == problem


def test_trials_that_hug_the_pse_are_not_taken_for_guessing():
    x = np.array([-0.1, 0, 0.1])
    for seed in range(10):
        data = binomial_counts(np.random.default_rng(seed), normal(x, 0, 1), 40, x)
        assert weigh_answers(CURVE_DESIGN, data, compare(CURVE_DESIGN, data)).problem is None


def live_alarm(chances, responses, keys):
    """Give the first alarm and its trial, for one possible observer with these chances of a 1."""
    check = LiveAnswerCheck()
    for trial, (yes, response, key) in enumerate(zip(chances, responses, keys, strict=True), 1):
        given = yes if response else 1 - yes
        if problem := check.tell(np.array([[given], [1 - given]]), 0.5, key):
            return problem, trial
    return None


@pytest.mark.parametrize(
    ("habit", "problem"),
    [("attends", None), ("guesses", "chance"), ("reverses", "reversed"), ("sticks", "one key")],
)
def test_the_live_and_the_final_checks_name_the_same_problem(habit, problem):
    x = np.tile([-2.0, 2.0, 2.0, -2.0], 15)
    correct = x > 0
    responses = {
        "attends": correct,
        "guesses": np.arange(60) % 2 == 0,
        "reverses": ~correct,
        "sticks": np.ones(60, bool),
    }[habit]
    keys = np.where(responses, "right", "left").tolist()
    alarm = live_alarm(normal(x, 0, 1), responses, keys)
    assert (alarm and alarm[0]) == problem
    assert check_score((responses == correct).tolist(), keys, 0.5) == problem
    data = Observations.from_trials({"x": x}, responses)
    evidence = weigh_answers(CURVE_DESIGN, data, compare(CURVE_DESIGN, data))
    key_share = max(responses.mean(), 1 - responses.mean())
    assert check_subject(CURVE_DESIGN, [evidence], key_share, failed_easy=False) == problem


def test_one_key_needs_no_other_evidence_if_it_is_all_that_is_pressed():
    assert live_alarm([0.5] * 30, [1] * 30, ["a"] * 30) == ("one key", 20)
    assert live_alarm([0.5] * 38, [1] * 38, (["a"] * 18 + ["b"]) * 2) is None
    assert check_score([], ["a"] * 49 + ["b"], 0.5) == "one key"
    assert check_score([], ["a"] * 48 + ["b"] * 2, 0.5) is None


def test_a_plain_score():
    scores = [(75, 100), (50, 100), (15, 100), (5, 10), (2160, 4000)]
    assert [score_problem(*score, 0.5) for score in scores] == [
        None,
        "chance",
        "reversed",
        None,
        None,
    ]
