"""The test of whether a model describes the data, and the size of its misses."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from support.designs import (
    CURVE_MODEL,
    LEVELS,
    binomial_counts,
    model_of,
    noise_design,
    speed_trials,
)

from engine import Candidates, Design, Observations, Track
from engine.inference.fitting import fit
from engine.inference.goodness_of_fit import excess_error, goodness_of_fit
from engine.models.functions import normal
from engine.rules import Staircase

GENERALIZED = noise_design().models[2]


def p_value(model, data):
    return goodness_of_fit(fit(model, data, 10), data)


def three_answers(x, mu, middle):
    return softmax(np.stack(np.broadcast_arrays(mu - x, middle, x - mu), axis=-1), axis=-1)


def test_goodness_of_fit_rejects_a_wrong_model():
    rng = np.random.default_rng(0)
    constant = noise_design().models[0]
    assert max(p_value(constant, speed_trials(rng, 1500, gamma=0.1)) for _ in range(20)) < 0.01


@pytest.mark.parametrize(
    "chances",
    [
        normal(LEVELS, 0, 1, 0.01) - 0.3 * (LEVELS > 2),
        normal(LEVELS, 0, 0.7, 0.01, guess=0.3),
        normal(LEVELS, 0, 15, 0.01),
    ],
    ids=["non-monotonic", "wrong guess rate", "beyond a bound"],
)
def test_goodness_of_fit_rejects_a_wrong_curve(chances):
    rng = np.random.default_rng(0)
    sets = (binomial_counts(rng, chances, 150) for _ in range(10))
    assert max(p_value(CURVE_MODEL, data) for data in sets) < 0.01


@pytest.mark.parametrize("lapse", [0, 0.03])  # on a bound, and within
def test_goodness_of_fit_is_uniform_when_the_model_is_true(lapse):
    rng = np.random.default_rng(0)
    found = [p_value(GENERALIZED, speed_trials(rng, 400, lapse=lapse)) for _ in range(60)]
    assert stats.kstest(found, "uniform").pvalue > 0.01


@pytest.mark.parametrize("rule", [Staircase(down=1, start=0), "psi"], ids=["staircase", "psi"])
def test_goodness_of_fit_is_uniform_after_adaptive_trials(rule):
    rng = np.random.default_rng(0)
    grids = {"mu": np.linspace(-2, 2, 15), "sigma": np.geomspace(0.3, 4, 9), "lapse": 0.02}
    model = model_of(normal, ["x"], grids)
    design = Design(Candidates({"x": LEVELS}), (model,), rule)
    found = []
    for seed in range(150):
        track = Track(design, seed)
        mu = rng.uniform(-1, 1)
        for _ in range(60):
            stimulus = track.ask()
            track.tell(stimulus, int(rng.random() < normal(stimulus["x"], mu, 1.5, 0.02)))
        x, responses = np.array([(shown["x"], response) for shown, response in track.history]).T
        found.append(p_value(model, Observations.from_trials({"x": x}, responses)))
    assert stats.kstest(found, "uniform").pvalue > 0.01


def test_goodness_of_fit_with_three_answers():
    rng = np.random.default_rng(0)
    model = model_of(three_answers, ["x"], {"mu": [-2, 2], "middle": [-2, 2]}, outcomes=3)

    def simulated(middle):
        counts = rng.multinomial(20, three_answers(LEVELS, 0.3, middle))
        return Observations.from_counts({"x": LEVELS}, counts)

    found = [p_value(model, simulated(0.5)) for _ in range(300)]
    assert stats.kstest(found, "uniform").pvalue > 0.01
    assert p_value(model, simulated(0.5 + LEVELS)) < 0.001


def test_goodness_of_fit_is_pearsons_test_where_that_is_exact():
    """With many trials at each of two levels, one parameter leaves one degree of freedom."""
    model = model_of(normal, ["x"], {"mu": [-3, 3], "sigma": 1})
    counts = np.array([[69500, 30500], [16000, 84000]])
    data = Observations.from_counts({"x": np.array([-0.5, 1])}, counts)
    best = fit(model, data, 10)
    expected = 100_000 * model.predict(data.stimuli, best.points).T
    pearson = ((counts - expected) ** 2 / expected).sum()
    assert goodness_of_fit(best, data) == pytest.approx(stats.chi2.sf(pearson, 1), rel=0.01)


def test_goodness_of_fit_ignores_how_trials_are_listed():
    data = speed_trials(np.random.default_rng(0), 6000)
    rows = np.repeat(data.terms.rows, data.terms.counts.astype(int))
    outcomes = np.repeat(data.terms.outcomes, data.terms.counts.astype(int))
    singly = Observations(data.select(rows).stimuli, np.eye(2)[outcomes])
    best = fit(GENERALIZED, data, 10)
    assert goodness_of_fit(best, singly) == pytest.approx(goodness_of_fit(best, data))


@pytest.mark.parametrize(
    ("x", "counts"),
    [([0], [[0, 1]]), ([-1, 1], [[30, 10], [8, 32]]), ([-2, -1, 1], [[9, 0], [9, 0], [0, 9]])],
    ids=["one trial", "as many levels as parameters", "no errors"],
)
def test_goodness_of_fit_does_not_reject_with_nothing_to_test(x, counts):
    data = Observations.from_counts({"x": np.array(x, float)}, np.array(counts))
    assert 0.3 < p_value(CURVE_MODEL, data) <= 1


@pytest.mark.parametrize("miss", [0, 0.1])
def test_excess_error_is_the_miss_beyond_binomial_scatter(miss):
    model = model_of(normal, ["x"], {"mu": 0, "sigma": 4})
    data = binomial_counts(np.random.default_rng(0), normal(LEVELS, 0, 4) + miss, 1000)
    assert excess_error(fit(model, data), data) == pytest.approx(miss, abs=0.01)
