"""The posterior with overdispersion, against SciPy's distributions and against simulated truths."""

import numpy as np
import pytest
from scipy import special, stats
from support.designs import CURVE_DESIGN, CURVE_MODEL, LEVELS, binomial_counts, model_of
from support.grids import eta_nodes, log_mean, mass_below

from engine import Candidates, Observations
from engine.inference.comparison import compare, model_fit
from engine.inference.fitting import fit
from engine.models.functions import normal

CURVE = normal(LEVELS, 0, 2, 0.01)


def drifting(rng, chances, eta):
    return rng.beta(chances * (eta**-2 - 1), (1 - chances) * (eta**-2 - 1)) if eta else chances


def posterior(model, data):
    return model_fit(fit(model, data, 4), Candidates({"x": LEVELS}), data)


def centres(low, high, steps):
    return low + (high - low) * (np.arange(steps) + 0.5) / steps


def assert_matches(found, axes, steady, scattered):
    """`scattered` has a first axis for `eta_nodes`. Together they weigh as much as `steady`."""
    logs = np.concatenate([[steady] * len(scattered), scattered])
    assert found.log_evidence == pytest.approx(log_mean(logs), abs=0.06)
    for place, (estimate, axis) in enumerate(zip(found.estimates.values(), axes, strict=True), 1):
        z = special.ndtri(mass_below(estimate[:3], axis, logs, place))
        assert z == pytest.approx([0, -1.96, 1.96], abs=0.21)  # over seeds, an end's SD is 0.07
    etas = np.concatenate([np.zeros(len(scattered)), eta_nodes(len(scattered))])
    mass = special.softmax(logs).reshape(len(etas), -1).sum(axis=1)
    assert found.eta == pytest.approx(etas[np.searchsorted(mass.cumsum(), 0.5)], abs=0.02)


@pytest.mark.parametrize("eta", [0, 0.4])
def test_the_posterior_is_that_of_a_beta_binomial_grid(eta):
    rng = np.random.default_rng(0)
    data = binomial_counts(rng, drifting(rng, normal(LEVELS, 0.3, 1.2, 0.01), eta), 20)
    model = model_of(normal, ["x"], {"mu": [-1.5, 1.5], "sigma": [0.4, 3], "lapse": 0.01})
    mu = centres(-1.5, 1.5, 60)
    sigma = centres(0.4, 3, 50)
    p = normal(LEVELS, mu[:, None, None], sigma[:, None], 0.01)
    yes = data.counts[:, 1]
    orders = np.log(special.comb(20, yes)).sum()  # psilab's evidence is of the trials in order
    scattered = [
        stats.betabinom.logpmf(yes, 20, size * p, size * (1 - p)).sum(axis=-1) - orders
        for size in eta_nodes(50) ** -2 - 1
    ]
    steady = stats.binom.logpmf(yes, 20, p).sum(axis=-1) - orders
    found = posterior(model, data)
    assert_matches(found, [mu, sigma], steady, scattered)
    assert (found.eta > 0.15) == bool(eta)
    assert found.log_likelihood == pytest.approx(steady.max(), abs=0.05)  # the AIC stays binomial


def test_three_answers_are_dirichlet_multinomial():
    def three_answers(x, mu):
        return special.softmax(np.stack(np.broadcast_arrays(mu - x, 0.5, x - mu), -1), axis=-1)

    rng = np.random.default_rng(0)
    chances = [rng.dirichlet(10 * each) for each in three_answers(LEVELS, 0.3)]
    counts = rng.multinomial(20, chances)
    mu = centres(-2, 2, 200)
    p = three_answers(LEVELS, mu[:, None])
    orders = (special.gammaln(21) - special.gammaln(counts + 1).sum(axis=1)).sum()
    scattered = [
        stats.dirichlet_multinomial.logpmf(counts, size * p, 20).sum(axis=-1) - orders
        for size in eta_nodes(50) ** -2 - 1
    ]
    model = model_of(three_answers, ["x"], {"mu": [-2, 2]}, outcomes=3)
    found = posterior(model, Observations.from_counts({"x": LEVELS}, counts))
    assert_matches(found, [mu], (counts * np.log(p)).sum(axis=(1, 2)), scattered)
    assert found.eta > 0.15


@pytest.mark.parametrize("eta", [0, 0.25])
def test_intervals_allow_for_drift(eta):
    rng, binomial, allowing = np.random.default_rng(0), [], []
    for _ in range(300):
        data = binomial_counts(rng, drifting(rng, CURVE, eta), 60)
        found = posterior(CURVE_MODEL, data)
        mu, sigma = found.estimates.values()
        error = 6 * np.sqrt(np.linalg.inv(found.maxima.precision[0])[0, 0])
        binomial.append(abs(mu.maximum_likelihood) < 1.96 * error)
        allowing.append([mu.low < 0 < mu.high, sigma.low < 2 < sigma.high])
    assert (0.9 if eta else 0.92) <= np.mean(allowing) < 0.99
    assert (np.mean(binomial) < 0.75) == bool(eta)


def test_overdispersion_reaches_intervals_and_draws():
    def fitted(chances):
        return compare(CURVE_DESIGN, binomial_counts(np.random.default_rng(0), chances, 400))[
            "curve"
        ]

    scattered = fitted(CURVE + 0.1 * (-1) ** np.arange(13) * (np.abs(LEVELS) < 2.1))
    steady = fitted(CURVE)
    assert scattered.variance_ratio > 9 and steady.variance_ratio == 1
    ratio = np.ptp(scattered.estimates["mu"][1:3]) / np.ptp(steady.estimates["mu"][1:3])
    assert ratio == pytest.approx(np.sqrt(scattered.variance_ratio), rel=0.15)
    assert scattered.draws[:, 0].std() / steady.draws[:, 0].std() == pytest.approx(ratio, rel=0.15)
