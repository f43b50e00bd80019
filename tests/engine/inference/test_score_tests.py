"""The tests for a change within the session and for a side bias."""

import numpy as np
import pytest
from scipy import stats
from support.designs import model_of

from engine import Observations
from engine.inference.fitting import fit
from engine.inference.score_tests import TrialScores, first_and_last
from engine.models.functions import logistic

MODEL = model_of(logistic, ["x"], {"mu": [-3, 3], "slope": [0.2, 6]})


def session(rng, count, drift=0, bias=0, staircase=False):
    """Single trials with their progress and sides. The PSE runs from −drift to drift."""
    progress = np.linspace(0, 1, count)
    sides = rng.integers(2, size=count)
    mu = drift * (2 * progress - 1) - bias * (2 * sides - 1)
    noise = rng.logistic(0, 1 / 1.5, count)
    x = rng.uniform(-2, 2, count)
    if staircase:
        for trial in range(1, count):
            said_yes = x[trial - 1] + noise[trial - 1] > mu[trial - 1]
            x[trial] = x[trial - 1] + (-0.5 if said_yes else 0.5)
    return Observations({"x": x}, np.eye(2)[(x + noise > mu).astype(int)]), progress, sides


def scores_of(trials):
    return TrialScores(MODEL, fit(MODEL, trials, 2).unit, trials)


@pytest.mark.parametrize("staircase", [False, True])
def test_p_is_uniform_for_a_steady_observer_with_no_bias(staircase):
    rng = np.random.default_rng(0)
    found = []
    for _ in range(200):
        trials, progress, sides = session(rng, 150, staircase=staircase)
        scores = scores_of(trials)
        changes = [scores.change(name, progress) for name in ("mu", "slope")]
        three_places = scores.dependence(rng.integers(3, size=150))
        found.append([test.p for test in (*changes, scores.dependence(sides), three_places)])
    assert stats.kstest(found, "uniform").pvalue.min() > 0.01
    assert np.mean(np.less(found, 0.05)) < 0.07


def test_the_statistic_is_raos_for_a_logistic_regression():
    from statsmodels.api import GLM, families

    trials, progress, sides = session(np.random.default_rng(0), 2000, drift=0.1, bias=0.1)
    columns = np.column_stack([np.ones(2000), trials.stimuli["x"]])
    plain = GLM(trials.counts[:, 1], columns, families.Binomial()).fit()
    scores = scores_of(trials)
    for found, added in (
        (scores.change("mu", progress), progress),
        (scores.dependence(sides), sides),
    ):
        statistic, p = plain.score_test(exog_extra=added[:, None])[:2]
        assert (found.chi_square, found.p) == pytest.approx(np.ravel([statistic, p]), rel=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_change_and_a_bias_are_each_found_with_their_direction(sign):
    rng = np.random.default_rng(0)
    trials, progress, sides = session(rng, 600, drift=0.8 * sign)
    assert sign * scores_of(trials).change("mu", progress).z > 4
    first, last = first_and_last(MODEL, "mu", trials, progress)
    for end, truth in ((first, -0.8 * sign), (last, 0.8 * sign)):
        error = (end.high - end.low) / 3.92
        assert error < 0.2 and end.estimate == pytest.approx(truth, abs=3 * error)
    trials, progress, sides = session(rng, 600, bias=0.5 * sign)
    assert sign * scores_of(trials).dependence(sides).z > 4


def test_a_change_is_not_taken_for_a_bias_nor_a_bias_for_a_change():
    rng = np.random.default_rng(0)
    found = []
    for _ in range(60):
        drifting, _, sides = session(rng, 300, drift=0.8)
        biased, progress, _ = session(rng, 300, bias=0.5)
        tests = scores_of(drifting).dependence(sides), scores_of(biased).change("mu", progress)
        found.append([test.p for test in tests])
    assert stats.kstest(found, "uniform").pvalue.min() > 0.01


def test_trials_that_cannot_show_a_change_give_no_p():
    trials, _, _ = session(np.random.default_rng(0), 50)
    test = scores_of(trials).change("mu", np.zeros(50))
    assert test.df == 0 and np.isnan(test.p)
