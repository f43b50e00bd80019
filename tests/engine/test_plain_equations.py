"""The kinds of run in test_published.py, against equations that are written out here.

That file needs other people's data, and skips without them. This one always runs, and takes no
function, table or posterior from psilab.
"""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import entr
from support.designs import model_of

from engine import Candidates, Design, Observations, Track
from engine.inference.fitting import fit
from engine.models.functions import normal, weibull_db


def plain_weibull(x, threshold, slope, lapse, guess):
    """Watson (2017), Eq. 1, in decibels."""
    return 1 - lapse - (1 - guess - lapse) * np.exp(-(10 ** (slope * (x - threshold) / 20)))


def plain_normal(x, mu, sigma, lapse):
    return lapse + (1 - 2 * lapse) * stats.norm.cdf(x, mu, sigma)


def plain_sensitivity(x, frequency, least, at_zero, rise):
    return plain_weibull(x, np.maximum(least, at_zero + rise * frequency), 3, 0.01, 0.5)


def sensitivity(x, frequency, least, at_zero, rise):
    return weibull_db(x, np.maximum(least, at_zero + rise * frequency), 3, 0.01, 0.5)


DECIBELS = np.arange(-40.0, 1, 2)
WEIBULL = {"threshold": DECIBELS, "slope": [2, 3, 4, 5], "lapse": [0, 0.02, 0.04], "guess": [0.5]}
NORMAL = {"mu": np.arange(-5.0, 6), "sigma": np.arange(1.0, 11), "lapse": [0, 0.02, 0.04]}
SENSITIVITY = {"least": [-40, -35, -30], "at_zero": [-60, -50, -40], "rise": [0.8, 1.2, 1.6]}
RUNS = {
    "weibull": (weibull_db, plain_weibull, {"x": DECIBELS}, WEIBULL, ()),
    "marginal": (weibull_db, plain_weibull, {"x": DECIBELS}, WEIBULL, ("threshold",)),
    "normal": (normal, plain_normal, {"x": np.arange(-10.0, 11)}, NORMAL, ()),
    "two dimensions": (
        sensitivity,
        plain_sensitivity,
        {"x": DECIBELS, "frequency": np.arange(0.0, 41, 4)},
        SENSITIVITY,
        (),
    ),
}


def entropy(joint):
    """The entropy that is expected to remain, times its probability, for each stimulus."""
    return entr(joint).sum(axis=1) - entr(joint.sum(axis=1))


@pytest.mark.parametrize("name", RUNS)
def test_psi_chooses_the_stimulus_that_leaves_the_least_entropy(name):
    function, plain, stimuli, grids, targets = RUNS[name]
    model = model_of(function, stimuli, grids)
    track = Track(
        Design(Candidates(stimuli), (model,), "psi-marginal" if targets else "psi", targets)
    )
    axes = {**stimuli, **grids}
    table = plain(**dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True)))
    first = next(iter(grids))
    # Stimuli × values of the first parameter × values of the others.
    table = table.reshape(len(track.design.candidates), len(grids[first]), -1)
    posterior = np.full(table.shape[1:], 1 / table[0].size)
    rng = np.random.default_rng(0)
    truth = tuple(size // 2 for size in posterior.shape)
    for _ in range(40):
        joints = [posterior * table, posterior * (1 - table), posterior[None]]
        *after, now = (
            entropy(joint.sum(axis=2) if targets else joint.reshape(len(joint), -1))
            for joint in joints
        )
        gains = now - sum(after)
        stimulus = track.ask()
        places = [list(stimuli[key]).index(stimulus[key]) for key in stimuli]
        row = np.ravel_multi_index(places, [len(levels) for levels in stimuli.values()])
        assert gains[row] >= 0.999 * gains.max()
        response = int(rng.random() < table[row][truth])
        track.tell(stimulus, response)
        posterior = posterior * (table[row] if response else 1 - table[row])
        posterior /= posterior.sum()
    found = track.leading_posterior
    assert found.mean(first) == pytest.approx(posterior.sum(axis=1) @ grids[first], rel=1e-6)
    assert found.mode()[first] == grids[first][posterior.max(axis=1).argmax()]


@pytest.mark.parametrize("seed", range(6))
def test_a_curve_with_a_bounded_lapse_rate_has_its_greatest_likelihood(seed):
    rng = np.random.default_rng(seed)
    levels = np.linspace(0.35, 0.45, 11)
    ones = rng.binomial(30, plain_normal(levels, 0.4, rng.uniform(0.01, 0.04), 0.02))
    bounds = {"mu": [0.3, 0.5], "sigma": [0.001, 0.5], "lapse": [0, 0.05]}

    def cost(values):
        chances = np.clip(plain_normal(levels, *values), 1e-12, 1 - 1e-12)
        return -stats.binom.logpmf(ones, 30, chances).sum()

    best = optimize.differential_evolution(cost, list(bounds.values()), seed=0, tol=1e-8, popsize=8)
    counts = Observations.from_counts({"x": levels}, np.column_stack([30 - ones, ones]))
    found = fit(model_of(normal, ["x"], bounds), counts).parameters
    assert [found[name] for name in bounds] == pytest.approx(best.x, abs=1e-4)
