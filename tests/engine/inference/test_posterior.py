"""The one posterior: with very many rows, after adaptive trials, and at the end of a range."""

import numpy as np
import pytest
from scipy import special, stats
from support.designs import model_of
from support.grids import log_mean, mass_below

from engine import Beta, Candidates, Design, Observations, Parameter, Track
from engine.inference import importance
from engine.inference.censoring import opened, parameter_estimate
from engine.inference.comparison import model_fit
from engine.inference.fitting import fit
from engine.models.functions import normal, weibull
from engine.rules import Staircase

CONTRASTS = Candidates({"x": np.geomspace(0.005, 0.5, 21)})
GRIDS = {
    "threshold": Parameter("threshold", np.geomspace(0.005, 0.5, 21), logarithmic=True),
    "slope": Parameter("slope", np.geomspace(1, 8, 7), logarithmic=True),
    "lapse": 0.02,
    "guess": 0.5,
}
WEIBULL = model_of(weibull, ["x"], GRIDS)
QUANTILES = (np.arange(2000) + 0.5) / 2000


def two_peaks(x, mu, sigma):
    return normal(x, np.abs(mu), sigma)


@pytest.mark.parametrize(
    ("function", "sigma_high", "stands_in"),
    [(normal, 1.3, True), (normal, 1, True), (two_peaks, 1.3, False)],
    ids=["one peak", "on a bound", "two peaks"],
)
def test_with_many_rows_a_quadratic_stands_in_only_if_it_is_as_good(
    monkeypatch, function, sigma_high, stands_in
):
    rng = np.random.default_rng(0)
    levels = np.linspace(-2, 2, 9)
    x = np.repeat(levels, 700)
    yes = rng.random(len(x)) < normal(x, 0.2, 1)
    data = Observations.from_trials({"x": x + np.linspace(0, 1e-9, len(x))}, yes)  # all distinct
    unit = (np.arange(300) + 0.5) / 300
    axes = [0.8 * unit - 0.4, 0.7 + (sigma_high - 0.7) * unit]
    p = function(levels, axes[0][:, None, None], axes[1][:, None])
    successes = yes.reshape(9, -1).sum(axis=1)
    logs = np.log(p) @ successes + np.log1p(-p) @ (700 - successes)
    stand_ins = []
    quadratic = importance._quadratic

    def watched(*arguments):
        stand_ins.append(quadratic(*arguments))
        return stand_ins[-1]

    monkeypatch.setattr(importance, "_quadratic", watched)
    model = model_of(function, ["x"], {"mu": [-0.4, 0.4], "sigma": [0.7, sigma_high]})
    found = model_fit(fit(model, data, 10), Candidates({"x": levels}), data)
    assert any(stand_ins) == stands_in
    assert found.log_evidence == pytest.approx(log_mean(logs), abs=0.1)
    for column, estimate in enumerate(found.estimates.values()):
        median, *ends = mass_below(estimate[:3], axes[column], logs, column)
        assert median == pytest.approx(0.5, abs=0.05)
        assert ends == pytest.approx([0.025, 0.975], abs=0.015)


@pytest.mark.parametrize("rule", [Staircase(down=3, start=0.2), "psi"], ids=["staircase", "psi"])
def test_intervals_cover_the_truth_after_40_adaptive_trials(rule):
    rng = np.random.default_rng(0)
    design = Design(CONTRASTS, (WEIBULL,), rule)
    covered = []
    for seed in range(100):
        truth = {"threshold": rng.uniform(0.03, 0.1), "slope": rng.uniform(1.5, 4)}
        track = Track(design, seed)
        for _ in range(40):
            stimulus = track.ask()
            chance = weibull(stimulus["x"], **truth, lapse=0.02, guess=0.5)
            track.tell(stimulus, int(rng.random() < chance))
        x, responses = np.array([(shown["x"], response) for shown, response in track.history]).T
        data = Observations.from_trials({"x": x}, responses)
        found = model_fit(fit(WEIBULL, data, 4), CONTRASTS, data).estimates
        covered.append([found[k].low < value < found[k].high for k, value in truth.items()])
    assert np.mean(covered, axis=0).min() >= 0.92


@pytest.mark.parametrize(
    ("threshold", "side"), [(0.04, ""), (0.1, ""), (50, "above"), (1e-5, "below")]
)
def test_floor_and_ceiling_bound_a_threshold_from_one_side(threshold, side):
    x = np.geomspace(0.01, 0.16, 7)
    right = np.round(40 * weibull(x, threshold, 3, 0, 0.5))
    data = Observations.from_counts({"x": x}, np.column_stack([40 - right, right]))
    found = model_fit(fit(WEIBULL, data), CONTRASTS, data).estimates["threshold"]
    low, high = opened(found.low, found.high, found.censored)
    assert found.censored == side and low < threshold < high
    assert low < 0.01 or high > 0.16 or high / low < 2


@pytest.mark.parametrize(
    ("peak", "side"), [(0.5, ""), (0.89, ""), (0.92, "above"), (1.1, "above"), (0.08, "below")]
)
def test_an_end_is_open_if_the_likelihood_peaks_within_two_sds_of_it(peak, side):
    draws = stats.truncnorm.ppf(QUANTILES, -peak / 0.05, (1 - peak) / 0.05, peak, 0.05)
    found = parameter_estimate(Parameter("mu", np.array([1.0, 3])), draws, min(peak, 1))
    wanted = 1 + 2 * np.array([*np.quantile(draws, [0.5, 0.025, 0.975]), min(peak, 1)])
    assert (found[:4], found.censored) == (pytest.approx(wanted, abs=0.002), side)


def test_a_range_that_ends_at_zero_censors_nothing_there():
    near_zero = 0.05 * special.ndtri((1 + QUANTILES) / 2)
    assert parameter_estimate(Parameter("sd", np.array([0.0, 3])), near_zero, 0).censored == ""
    assert parameter_estimate(Parameter("sd", np.array([0.1, 3])), near_zero, 0).censored == "below"


def test_a_posterior_that_is_only_its_prior_says_nothing():
    parameter = Parameter("rate", np.linspace(0, 1, 11), Beta(20, 20))
    assert parameter_estimate(parameter, stats.beta.ppf(QUANTILES, 20, 20), 0.5).censored == "both"
