"""Conditions that share parameters, against a plain joint fit."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special, stats
from support.designs import CURVE_DESIGN, CURVE_MODEL, LEVELS, binomial_counts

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
    assert [v.parameters["mu"] for v in model_fits] == pytest.approx(joint.x[:3], abs=0.003)
    assert [v.parameters["sigma"] for v in model_fits] == pytest.approx([joint.x[3]] * 3, abs=0.003)
    for end in model_fits[2].intervals["sigma"]:
        at_end = least(lambda v: cost(v, [end] * 3), joint.x[:3])  # noqa: B023
        assert np.sqrt(2 * (at_end.fun - joint.fun)) == pytest.approx(1.96, abs=0.3)
    steady = [(data, replace(model_fit, overdispersion=1)) for data, model_fit in conditions]
    tests = parameter_tests(CURVE_MODEL, steady, ["sigma"])
    assert tests["mu"].deviance == pytest.approx(2 * (same.fun - joint.fun), abs=0.02)
    assert tests["mu"].p == pytest.approx(special.chdtrc(2, tests["mu"].deviance))
    assert tests["sigma"].p > 0.01
