"""Conditions that share parameters, against a plain joint fit."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special, stats
from support.designs import CURVE_DESIGN, CURVE_MODEL, LEVELS, binomial_counts
from support.grids import mass_below, with_eta

from engine.inference.comparison import compare
from engine.inference.sharing import parameter_tests, with_shared
from engine.models.functions import normal


def test_shared_parameters_match_a_plain_joint_fit():
    rng = np.random.default_rng(0)
    parts = [
        binomial_counts(rng, normal(LEVELS, mu, sigma, 0.01))
        for mu, sigma in ((0, 1), (0.8, 1.2), (-1, 0.9))
    ]
    conditions = [(data, compare(CURVE_DESIGN, data)["curve"]) for data in parts]

    def cost(mus, sigmas):
        return -sum(
            stats.binom.logpmf(data.counts[:, 1], 30, normal(LEVELS, mu, sigma, 0.01)).sum()
            for data, mu, sigma in zip(parts, mus, sigmas, strict=True)
        )

    def least(function, start):
        return optimize.minimize(function, start, method="Nelder-Mead", tol=1e-7)

    joint = least(lambda v: cost(v[:3], [v[3]] * 3), [0, 1, -1, 1])
    same = least(lambda v: cost([v[0]] * 3, [v[1]] * 3), [0, 1])
    model_fits = with_shared(CURVE_MODEL, CURVE_DESIGN.candidates, conditions, ["sigma"])
    maxima = [each.best(CURVE_MODEL).parameters for each in model_fits]
    assert [best["mu"] for best in maxima] == pytest.approx(joint.x[:3], abs=0.003)
    assert [best["sigma"] for best in maxima] == pytest.approx([joint.x[3]] * 3, abs=0.003)
    (shared,) = {each.estimates["sigma"][:3] for each in model_fits}
    # Each condition's own mu and η are summed out on a grid.
    mu = np.linspace(-1.6, 1.4, 100)
    sigma = np.linspace(0.6, 1.6, 60)
    chances = normal(LEVELS[:, None, None], mu[:, None], sigma, 0.01)
    logs = sum(special.logsumexp(with_eta(chances, d.counts)[1], axis=(0, 1)) for d in parts)
    median, low, high = mass_below(shared, sigma, logs, 0)
    assert median == pytest.approx(0.5, abs=0.05)
    assert (low, high) == pytest.approx((0.025, 0.975), abs=0.012)
    steady = [(data, replace(model_fit, variance_ratio=1)) for data, model_fit in conditions]
    tests = parameter_tests(CURVE_MODEL, steady, ["sigma"])
    assert tests["mu"].deviance == pytest.approx(2 * (same.fun - joint.fun), abs=0.02)
    assert tests["mu"].p == pytest.approx(special.chdtrc(2, tests["mu"].deviance))
    assert tests["sigma"].p > 0.01
