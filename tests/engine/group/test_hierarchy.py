"""The hierarchical model, against its posterior worked out on a grid."""

import numpy as np
import pytest
from scipy import special, stats
from support.designs import model_of

from engine import Observations
from engine.group.chains import SubjectTrials
from engine.group.hierarchy import CONVERGED, sample_hierarchy, split_r_hat
from engine.inference.fitting import fit
from engine.inference.importance import importance_sample
from engine.models.functions import normal

X = np.linspace(-2, 2, 5)


def member(rng, model, subject, condition, mu, sigma=1, trials=12):
    yes = rng.binomial(trials, normal(X, mu, sigma))
    data = Observations({"x": X}, np.column_stack([trials - yes, yes]).astype(float))
    draws = importance_sample(fit(model, data, 5), data).resampled(500)
    return SubjectTrials(subject, condition, data, draws[:, : len(model.free)])  # without η


def likelihoods(members, mu):
    counts = np.array([m.data.counts for m in members])
    logs = counts[..., 1] @ special.log_ndtr(X[:, None] - mu) + counts[..., 0] @ special.log_ndtr(
        mu - X[:, None]
    )
    return np.exp(logs - logs.max(axis=1, keepdims=True))


def sd_prior(sd, members):
    error = np.median([1 / (1 / np.var(m.draws) - 12) for m in members])
    return np.exp(-((sd / 0.3) ** 2) / 2) / np.sqrt(sd**2 + error / 10)


def quantiles(values, weights):
    return np.interp([0.05, 0.5, 0.95], (weights.cumsum() - weights / 2) / weights.sum(), values)


@pytest.mark.parametrize("spread", [0, 0.7])
def test_one_parameter_against_quadrature(spread):
    rng, model = np.random.default_rng(0), model_of(normal, ["x"], {"mu": [-4, 4], "sigma": 1})
    members = [member(rng, model, s, 0, mu) for s, mu in enumerate(rng.normal(0.5, spread, 6))]
    unit, sd = np.linspace(0, 1, 1001), np.linspace(0.001, 0.5, 250)
    own = likelihoods(members, 8 * unit - 4)
    kernels = [stats.norm.pdf(unit[:, None], unit, s) for s in sd]
    marginals = np.array([own @ kernel for kernel in kernels])  # (SDs, subjects, means)
    joint = marginals.prod(axis=1) * sd_prior(sd, members)[:, None]
    first = own[0] * sum(
        k @ (j / (m[0] + 1e-300)) for k, j, m in zip(kernels, joint, marginals, strict=True)
    )
    found = sample_hierarchy(model, members)
    assert found.r_hat.max() < CONVERGED
    for draws, values, weights in (
        (found.means, unit, joint.sum(axis=0)),
        (found.spreads, sd, joint.sum(axis=1)),
        (found.individuals[:, 0], unit, first),
    ):
        wanted = quantiles(values, weights)
        assert np.quantile(draws, [0.05, 0.5, 0.95]) == pytest.approx(
            wanted, abs=0.1 * np.ptp(wanted)
        )


def test_pairing_sharing_and_groups():
    rng = np.random.default_rng(1)
    model = model_of(normal, ["x"], {"mu": [-4, 4], "sigma": [0.3, 3]})
    members = [
        member(
            rng,
            model,
            subject,
            2 * (subject % 2) + test,
            own + 0.4 * test,
            0.8 + 0.6 * (subject % 2),
            60,
        )
        for subject, own in enumerate(rng.normal(0, 0.7, 12))
        for test in (0, 1)
    ]
    found = sample_hierarchy(model, members, ["sigma"])
    mu, sigma = 8 * found.means[..., 0] - 4, 0.3 + 2.7 * found.means[..., 1]
    effect = mu[:, 1] - mu[:, 0]
    assert effect.mean() == pytest.approx(0.4, abs=0.15) and effect.std() < mu[:, 0].std() / 3
    assert sigma.mean(axis=0) == pytest.approx([0.8, 0.8, 1.4, 1.4], abs=0.1)
    assert np.array_equal(found.individuals[:, 0, 1], found.individuals[:, 1, 1])
    assert found.r_hat.max() < CONVERGED


def test_r_hat_shows_chains_that_differ_or_wander():
    draws = np.random.default_rng(0).normal(size=(200, 4))
    assert split_r_hat(draws) < 1.02
    assert split_r_hat(draws + np.array([0, 0, 0, 1])) > CONVERGED
    assert split_r_hat(draws + np.linspace(0, 2, 200)[:, None]) > CONVERGED
