"""Likelihoods with several peaks or ridges, against sums and maxima over dense grids."""

import runpy

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, ndtr
from support import ROOT
from support.designs import model_of
from support.grids import log_mean, mass_below, with_eta

from engine import Candidates, Normal, Observations, Parameter
from engine.inference.comparison import model_fit
from engine.inference.fitting import fit
from engine.inference.importance import importance_sample


def ripple(x, a, b):
    """A weak ripple of unknown frequency: noise raises many peaks."""
    return 0.5 + 0.2 * a * np.sin(30 * b * x)


def mirrored(x, a, b):
    """Four peaks, of unequal widths."""
    return ndtr(3 * (x - (a**2 - 0.4) ** 2 * 4) + 20 * (b - 0.5) ** 2 - 1)


def twins(x, a, b):
    """Two peaks so close that only many trials part them."""
    return ndtr(3 * (x - a) + 20 * np.abs(b - 0.5) * np.cos(9 * x))


def ring(x, a, b):
    """A curved ridge, along which the data say nothing."""
    return ndtr(3 * (x - 3 * np.hypot(a - 0.5, b - 0.5)))


def hinge(x, a, b):
    """Kinks wherever the corner passes a stimulus."""
    return 0.1 + 0.8 * np.minimum(x, b) * a


TRUTHS = {
    ripple: (0.2, 0.6),
    mirrored: (0.85, 0.7),
    twins: (0.5, 0.51),
    ring: (0.7, 0.5),
    hinge: (0.7, 0.6),
}


def problem(function, seed, trials, levels, steps, jitter=0.0, priors=(None, None)):
    """Trials, a model, and its binomial log likelihood at the centres of a grid's cells."""
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, levels)
    level = rng.integers(levels, size=trials)
    yes = rng.random(trials) < function(x[level], *TRUTHS[function])
    axis = (np.arange(steps) + 0.5) / steps
    logs = np.zeros((steps, steps))
    for index, value in enumerate(x):
        p = np.clip(function(value, axis[:, None], axis), 1e-300, 1 - 1e-16)
        logs += yes[level == index].sum() * np.log(p) + (~yes)[level == index].sum() * np.log1p(-p)
    # Jitter makes every stimulus distinct, and is too small to change the likelihood.
    data = Observations.from_trials({"x": x[level] + jitter * rng.random(trials)}, yes)
    grids = {
        name: Parameter(name, np.array([0.0, 1.0]), prior)
        for name, prior in zip("ab", priors, strict=True)
    }
    return data, model_of(function, ["x"], grids), axis, logs


def assert_posterior_matches(model, data, axis, logs, evidence_within):
    """Between two peaks a quantile is ill defined, so the mass below it is what is compared."""
    found = model_fit(fit(model, data), Candidates({"x": axis[:2]}), data)
    assert found.log_evidence == pytest.approx(log_mean(logs), abs=evidence_within)
    for column, estimate in enumerate(found.estimates.values()):
        median, *ends = mass_below(estimate[:3], axis, logs, column)
        assert median == pytest.approx(0.5, abs=0.05)
        assert ends == pytest.approx([0.025, 0.975], abs=0.015)
    return found


def assert_overdispersed_posterior_matches(function, seed, trials, evidence_within):
    data, model, axis, binomial = problem(function, seed, trials, 12, 160)
    chances = function(data.stimuli["x"][:, None, None], axis[:, None], axis)
    logs = logsumexp(with_eta(chances, data.counts, 16)[1], axis=0) - np.log(32)
    found = assert_posterior_matches(model, data, axis, logs, evidence_within)
    assert found.log_likelihood >= binomial.max() - 0.01


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("function", TRUTHS)
def test_the_posterior_has_every_peak(function, seed):
    data, model, axis, logs = problem(function, seed, 300, 12, 400, jitter=1e-9)
    found = assert_posterior_matches(model, data, axis, logs, 0.12)
    assert found.log_likelihood >= logs.max() - 0.01


def test_a_low_peak_counts():
    assert_overdispersed_posterior_matches(ripple, 25, 300, 0.12)  # 2ΔLL is 3.81 there


@pytest.mark.parametrize("function", TRUTHS)
def test_evidence_and_intervals_past_3000_stimuli(function):
    data, model, axis, logs = problem(function, 0, 4000, 12, 500, jitter=1e-9)
    assert len(data) > 3900
    found = assert_posterior_matches(model, data, axis, logs, 0.15)
    assert found.log_likelihood >= logs.max() - 0.01
    weights = np.exp(logs - logsumexp(logs))
    assert found.draws[:, 1].mean() == pytest.approx(weights.sum(axis=0) @ axis, abs=0.02)


@pytest.mark.parametrize("trials", [10, 60, 300])
@pytest.mark.parametrize("function", TRUTHS)
def test_evidence_and_intervals_of_few_trials_with_repeats(function, trials):
    assert_overdispersed_posterior_matches(function, 1, trials, 0.12)


def test_the_prior_chooses_among_peaks():
    priors = (Normal(0.2, 0.1), Normal(0.3, 0.1))
    data, model, axis, logs = problem(mirrored, 0, 3200, 12, 500, 1e-9, priors)
    log_prior = -50 * ((axis[:, None] - 0.2) ** 2 + (axis - 0.3) ** 2)
    wanted = logsumexp(logs + log_prior) - logsumexp(log_prior)
    found = importance_sample(fit(model, data), data).posterior
    assert found.log_evidence == pytest.approx(wanted, abs=0.15)


def test_the_posterior_takes_in_a_second_ridge():
    cases = ROOT / "tests/fixtures/cases"
    table = pd.read_csv(cases / "kinked.csv")
    stimuli = {"c": table.c.to_numpy() + 1e-12 * np.arange(len(table)), "sf": table.sf.to_numpy()}
    data = Observations.from_trials(stimuli, table.response.to_numpy())
    grids = {
        "gain": Parameter("gain", np.array([10.0, 500]), logarithmic=True),
        "peak": Parameter("peak", np.array([0.5, 8]), logarithmic=True),
        "bw": [1, 6],
        "trunc": [0.05, 1],
    }
    csf = runpy.run_path(str(cases / "kinked.py"))["csf"]
    model = model_of(csf, data.stimuli, grids)
    axis = (np.arange(24) + 0.5) / 24
    gain, peak, bw, trunc = np.ix_(10 * 50**axis, 1.4 * 4**axis, 1 + 5 * axis, 0.05 + 0.95 * axis)
    logs = 0
    for c, sf, response in table[["c", "sf", "response"]].to_numpy():
        p = csf(c, sf, gain, peak, bw, trunc)
        logs += np.log(p if response else 1 - p)
    for seed in range(3):
        found = model_fit(fit(model, data, seed=seed), Candidates(data.stimuli), data, seed)
        # The grid has half of the peak's range, beyond which there is next to no mass.
        assert found.log_evidence == pytest.approx(log_mean(logs) - np.log(2), abs=0.15)
        below = mass_below(np.log(found.estimates["peak"][:3]), np.log(peak.ravel()), logs, 1)
        assert below[0] == pytest.approx(0.5, abs=0.05)
        assert below[1:] == pytest.approx([0.025, 0.975], abs=0.015)
