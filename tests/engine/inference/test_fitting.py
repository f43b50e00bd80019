"""Maximum likelihood, credible intervals, and the comparison of models."""

import numpy as np
import pytest
from scipy import optimize, stats
from support.designs import GRIDS, SPEEDS, TRUTH, model_of, noise_design, speed_trials
from support.plain import speed_table

from engine import Candidates, Design, Observations
from engine.inference.comparison import compare, model_fit
from engine.inference.fitting import fit
from engine.inference.goodness_of_fit import goodness_of_fit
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
        found = model_fit(fit(GENERALIZED, data, starts=10), Candidates(SPEEDS), data).estimates
        covered.append([each.low <= TRUTH[name] <= each.high for name, each in found.items()])
    # Half of the prior allows for overdispersion, which gives a steady observer a little more.
    assert 0.925 < np.mean(covered) < 0.985
    assert np.mean(covered, axis=0).min() > 0.89


@pytest.mark.parametrize("trials", [200, 4000])
def test_a_model_with_nothing_free(trials):
    rng = np.random.default_rng(0)
    x = rng.normal(size=trials)
    yes = rng.random(trials) < stats.norm.cdf(x)
    levels = {"x": np.array([-1.0, 1.0])}
    models = tuple(model_of(normal, levels, {"mu": mu, "sigma": 1}, f"at {mu}") for mu in (0, 1))
    data = Observations.from_trials({"x": x}, yes)
    right, wrong = compare(Design(Candidates(levels), models, "random"), data).values()
    assert right.log_evidence == pytest.approx(stats.norm.logcdf(np.where(yes, x, -x)).sum())
    assert right.estimates == {}
    assert goodness_of_fit(wrong.best(models[1]), data) < 0.01
    assert goodness_of_fit(right.best(models[0]), data) > 0.01


def test_bounds_edges_and_undetermined_parameters_are_found():
    rng = np.random.default_rng(0)
    design = noise_design(names=["generalized"], rule="random")
    found = compare(design, speed_trials(rng, 2000, alpha=1))["generalized"]
    alpha = found.estimates["alpha"]
    assert (alpha.maximum_likelihood, alpha.censored) == (0.6, "above")
    assert "alpha" in found.best(design.models[0]).on_bound

    def ignores(x, mu, idle):
        return normal(x, mu, 1) + 0 * idle

    x = {"x": np.array([-1.0, 1.0])}
    design = Design(
        Candidates(x), (model_of(ignores, x, {"mu": [-2, 2], "idle": [0, 1]}),), "random"
    )
    data = Observations.from_counts(x, np.array([[80, 20], [20, 80]]))
    mu, idle = compare(design, data)["model"].estimates.values()
    assert idle[:3] == pytest.approx((0.5, 0.025, 0.975), abs=0.03)  # its prior
    assert (mu.censored, idle.censored) == ("", "both")
    alike = compare(design, Observations.from_counts(x, np.array([[5, 0], [5, 0]])))["model"]
    assert [each.censored for each in alike.estimates.values()] == ["above", "both"]
