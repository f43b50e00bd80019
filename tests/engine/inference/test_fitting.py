"""Maximum likelihood, its intervals, and the comparison of models."""

import numpy as np
import pytest
from scipy import optimize, stats
from support.designs import GRIDS, TRUTH, model_of, noise_design, speed_trials
from support.plain import speed_table

from engine import Candidates, Design, Observations
from engine.inference.comparison import compare
from engine.inference.fitting import fit
from engine.inference.profile import intervals
from engine.models.functions import normal

GENERALIZED = noise_design().models[2]


@pytest.mark.parametrize("seed", range(3))
def test_no_worse_than_scipy(seed):
    rng = np.random.default_rng(seed)
    data = speed_trials(rng, 400, gamma=rng.uniform(0, 1.5), beta=rng.uniform(0.05, 0.4))

    def cost(values):
        grids = {name: [value] for name, value in zip(GRIDS, values, strict=True)}
        faster = speed_table("generalized", *data.stimuli.values(), grids)[:, 0]
        return -(data.counts * np.log(np.column_stack([1 - faster, faster]) + 1e-300)).sum()

    bounds = np.array([grid[[0, -1]] for grid in GRIDS.values()])
    plain = min(
        optimize.minimize(cost, rng.uniform(*bounds.T), bounds=bounds).fun for _ in range(10)
    )
    best = fit(GENERALIZED, data)
    assert best.log_likelihood == pytest.approx(-cost([best.parameters[name] for name in GRIDS]))
    assert best.log_likelihood >= -plain - 1e-6
    assert best.aic == pytest.approx(8 - 2 * best.log_likelihood)


def test_intervals_cover_the_truth_95_percent_of_the_time():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        data = speed_trials(rng, 1500)
        found = intervals(fit(GENERALIZED, data, starts=10), data)
        covered.append([low <= TRUTH[name] <= high for name, (low, high) in found.items()])
    assert 0.925 < np.mean(covered) < 0.975
    assert np.mean(covered, axis=0).min() > 0.89


@pytest.mark.parametrize("trials", [200, 4000])  # particles, then importance sampling
def test_a_model_with_nothing_free(trials):
    rng = np.random.default_rng(0)
    x = rng.normal(size=trials)
    yes = rng.random(trials) < stats.norm.cdf(x)
    levels = {"x": np.array([-1.0, 1.0])}
    models = tuple(model_of(normal, levels, {"mu": mu, "sigma": 1}, f"at {mu}") for mu in (0, 1))
    data = Observations.from_trials({"x": x}, yes)
    right, wrong = compare(Design(Candidates(levels), models, "random"), data).values()
    assert right.log_evidence == pytest.approx(stats.norm.logcdf(np.where(yes, x, -x)).sum())
    assert right.intervals == {}
    assert wrong.goodness_of_fit < 0.01 < right.goodness_of_fit


def test_bounds_edges_and_undetermined_parameters_are_found():
    rng = np.random.default_rng(0)
    model_fit = compare(
        noise_design(names=["generalized"], rule="random"), speed_trials(rng, 2000, alpha=1)
    )
    assert model_fit["generalized"].parameters["alpha"] == 0.6
    assert ("alpha", 0.6) in model_fit["generalized"].mass_at_bounds

    def ignores(x, mu, idle):
        return normal(x, mu, 1) + 0 * idle

    x = {"x": np.array([-1.0, 1.0])}
    design = Design(
        Candidates(x), (model_of(ignores, x, {"mu": [-2, 2], "idle": [0, 1]}),), "random"
    )
    data = Observations.from_counts(x, np.array([[80, 20], [20, 80]]))
    assert compare(design, data)["model"].intervals["idle"] == (0, 1)
    alike = compare(design, Observations.from_counts(x, np.array([[5, 0], [5, 0]])))["model"]
    assert alike.censored == {"mu": "above", "idle": "both"}
