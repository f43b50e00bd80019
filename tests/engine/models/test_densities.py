"""The densities, against SciPy's, against plain series, and against simulated random walks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from support import outside_data

from engine import (
    Candidates,
    Density,
    DesignError,
    Diffusion,
    Gaussian,
    Model,
    Parameter,
    TimedChoice,
    VonMises,
)
from engine.models.bins import with_likelihoods
from engine.models.formulas import Formula, model_function

LEVELS = Candidates({"x": np.array([0.5, 1.0, 2.0])})
WIDTH = Parameter("width", np.array([1.0, 2.0, 3.0]))


def models(*functions):
    functions = [model_function([Formula(f)]) if isinstance(f, str) else f for f in functions]
    bound = [Model.bind(f"m{n}", f, ["x"], [WIDTH]) for n, f in enumerate(functions)]
    return with_likelihoods(bound, LEVELS)


def arrays(*numbers):
    return [np.array(float(number)) for number in numbers]


def plain_passage(time, drift, bound, start):
    """Feller's series for the lower bound, with far more terms than are needed."""
    k = np.arange(1, 400)
    modes = k * np.exp(-((k * np.pi / bound) ** 2) * time / 2) * np.sin(k * np.pi * start)
    return np.pi / bound**2 * np.exp(-drift * bound * start - drift**2 * time / 2) * modes.sum()


@dataclass(frozen=True)
class Triangle(Density):
    half_width: np.ndarray

    def log_density(self, response):
        return np.log(np.maximum(self.half_width - abs(response), 1e-300) / self.half_width**2)

    def span(self):
        return -self.half_width, self.half_width


@dataclass(frozen=True)
class Race(TimedChoice):
    """Two exponential runners, of whom the one for response 0 has a rate of 1."""

    rate: np.ndarray

    def log_density(self, response, time):
        return np.log(np.where(response == 1, self.rate, 1)) - (self.rate + 1) * time

    def span(self):
        return 0, 20 / (self.rate + 1)


@pytest.mark.parametrize(("kappa", "period"), [(0.3, 360), (30, 180), (900, 360)])
def test_von_mises_is_scipys_with_uniform_guesses_per_degree(kappa, period):
    density = VonMises(*arrays(80, kappa, 0.1, period))
    angles = np.linspace(-period / 2, period / 2, 20_001)
    radians = 2 * np.pi / period
    plain = 0.9 * radians * stats.vonmises.pdf((angles - 80) * radians, kappa) + 0.1 / period
    assert np.exp(density.log_density(angles)) == pytest.approx(plain)
    below = integrate.cumulative_trapezoid(plain, angles, initial=0)
    assert density.cumulative(angles) == pytest.approx(below, abs=1e-5)


@pytest.mark.parametrize(
    ("function", "truth"),
    [
        ("gaussian(x, width)", stats.norm(2, 3)),
        ("von_mises(0, width, 0, 2 * pi)", stats.vonmises(3)),
        (lambda x, width: stats.laplace(x, scale=width), stats.laplace(2, 3)),
        (lambda x, width: Triangle(x * width), stats.triang(0.5, -6, 12)),
    ],
)
def test_a_model_scores_bins_and_draws_as_its_distribution_does(function, truth):
    (model,) = models(function)
    stimuli = {"x": np.full(1500, 2.0)}
    width = {"width": np.array([3.0])}
    responses = model.draw_responses(stimuli, width, np.random.default_rng(0))
    assert stats.kstest(responses, truth.cdf).pvalue > 0.01
    data = model.likelihood.observations(stimuli, responses)
    assert model.log_likelihood(data, width) == pytest.approx(truth.logpdf(responses).sum())
    below = np.cumsum(model.predict({"x": np.array([2.0])}, width)[:-1, 0])
    assert below == pytest.approx(truth.cdf(model.likelihood.edges), abs=1e-4)


def test_a_response_may_be_in_any_turn_of_the_circle():
    (model,) = models("von_mises(170, width)")
    outcomes = model.likelihood.outcome_of(np.array([-170.0, 190, 550]))
    assert len(set(outcomes)) == 1


def test_diffusion_is_the_plain_series_at_both_bounds():
    rng = np.random.default_rng(0)
    for drift, bound, start, time in rng.uniform([-4, 0.5, 0.1, 0.15], [4, 3, 0.9, 3], (300, 4)):
        found = Diffusion(*arrays(drift, bound, 0.3, start)).log_density(np.arange(2), time + 0.3)
        plain = [
            plain_passage(time, *args)
            for args in ((drift, bound, start), (-drift, bound, 1 - start))
        ]
        assert np.exp(found) == pytest.approx(plain, rel=1e-6)


@pytest.mark.parametrize(
    "values", [(0, 1, 0.3), (6, 2.8, 0.4, 0.4, 2.3), (-25, 2, 0.2, 0.7), (1, 0.6, 0, 0.3, 1, 0.1)]
)
def test_each_choices_times_add_up_to_its_probability(values):
    density = Diffusion(*arrays(*values))
    totals = [density.times(np.array(choice)).total for choice in (0, 1)]
    upper = float(density.probability())
    assert totals == pytest.approx([1 - upper, upper], abs=1e-3)


def test_diffusion_with_a_varying_drift_matches_random_walks():
    rng = np.random.default_rng(1)
    step_s = 2e-4
    drifts = rng.normal(1, 1.5, 3000)
    places = np.full(len(drifts), 0.4)
    times = np.full(len(drifts), 0.25)
    while (walking := np.flatnonzero((places > 0.008) & (places < 0.992))).size:  # steps overshoot
        places[walking] += rng.normal(drifts[walking] * step_s, np.sqrt(step_s))
        times[walking] += step_s
    density = Diffusion(*arrays(1, 1, 0.25, 0.4, 1.5))
    assert np.mean(places > 0.5) == pytest.approx(density.probability(), abs=0.025)
    for choice in (0, 1):
        own = times[(places > 0.5) == choice]
        assert stats.kstest(own, density.times(np.array(choice)).below).pvalue > 0.01


def test_the_published_diffusion_fit_has_its_published_log_likelihood():
    table = pd.read_csv(outside_data("answers/trueblood_expert2.csv"))
    drifts = np.where(table.classification == "blast", 5.681, -2.189)
    density = Diffusion(drifts, *arrays(2.791, 0.3764, 0.401, 2.281))
    logs = density.log_density((table.response == "blast").to_numpy(), table.rt.to_numpy())
    assert logs.sum() == pytest.approx(-42.472, abs=0.002)


def test_a_labs_own_choice_and_time_needs_only_its_density():
    (model,) = models(lambda x, width: Race(x * width))
    width = {"width": np.array([3.0])}
    rates = 3 * LEVELS.columns["x"]
    assert model.predict(LEVELS.columns, width)[1] == pytest.approx(rates / (rates + 1), abs=1e-4)
    responses = model.draw_responses({"x": np.ones(500)}, width, np.random.default_rng(0))
    assert responses[:, 0].mean() == pytest.approx(0.75, abs=0.05)
    assert stats.kstest(responses[:, 1], stats.expon(scale=1 / 4).cdf).pvalue > 0.01


def test_quantiles_of_many_distributions_at_once_are_each_ones_own():
    widths = np.array([[1.0, 2, 3]])
    shares = np.array([[0.001], [0.3], [0.9]])
    expected = stats.triang(0.5, -widths, 2 * widths).ppf(shares)
    assert Triangle(widths).quantile(shares) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (["gaussian(0, width - x)"], r"an SD of (0|-1) at width=\d, x=\d"),
        (["von_mises(0, 1, width / 2)"], "a guess rate of 1.5 at width=3"),
        (["von_mises(0, 1, 0, 100 * width)"], "the period of model m0 varies"),
        (["gaussian(x, width)", "von_mises(x, width)"], "a number, and m1 an angle with a period"),
        (["expit(x * width)", "diffusion(x, width, 0.3)"], "a choice, and m1 a choice with its"),
    ],
)
def test_an_unsound_density_is_refused_with_its_cause(formulas, message):
    with pytest.raises(DesignError, match=message):
        models(*formulas)


@pytest.mark.parametrize("text", ["2 + gaussian(0, 1)", "gaussian(0, 1) if 1 else gaussian(1, 1)"])
def test_a_density_cannot_be_part_of_a_formula(text):
    with pytest.raises(DesignError, match="must be the whole of a model's one formula"):
        model_function([Formula(text)])()


def test_gaussian_quantiles_undo_its_cumulative():
    density = Gaussian(*arrays(3, 2))
    assert density.quantile(density.cumulative(np.array([0.0, 4]))) == pytest.approx([0, 4])
