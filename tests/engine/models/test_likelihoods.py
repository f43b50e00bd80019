"""A likelihood that the engine has never seen, against the closed forms of a normal mean."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support.designs import model_of

from engine import (
    Candidates,
    Categorical,
    Design,
    DesignError,
    Likelihood,
    Normal,
    Observations,
    Parameter,
    Track,
)
from engine.group.chains import SubjectTrials
from engine.group.hierarchy import sample_hierarchy
from engine.inference.comparison import compare
from engine.inference.fitting import fit
from engine.inference.goodness_of_fit import goodness_of_fit
from engine.models.likelihoods import deviance, saturated_log_likelihood
from engine.posteriors.grid import GridPosterior

SPEEDS = Candidates({"speed": np.array([0.5, 1.0, 2.0])})
PRIOR = Normal(1.0, 0.3)
NOISE = 0.8


class Gaussian(Likelihood):
    """A measurement with a mean and an SD, binned only in order to choose stimuli."""

    edges = np.array([-np.inf, 0.5, 1.0, 1.5, 2.0, 2.5, np.inf])
    outcomes = len(edges) - 1

    def log_densities(self, distribution, data):
        return stats.norm.logpdf(data.responses, *distribution)

    def probabilities(self, distribution):
        return np.diff([stats.norm.cdf(edge, *distribution) for edge in self.edges], axis=0)

    def outcome_of(self, responses):
        return np.digitize(responses, self.edges[1:-1])

    def draw(self, distribution, rng):
        return rng.normal(*distribution)


def estimate(speed, gain):
    return np.stack(np.broadcast_arrays(gain * speed, NOISE), axis=-1)


GAIN = Parameter("gain", np.linspace(-1, 3, 201), PRIOR)
MODEL = model_of(estimate, SPEEDS.columns, {"gain": GAIN}, likelihood=Gaussian())


def simulated(trials, gain=1.3, seed=0):
    rng = np.random.default_rng(seed)
    stimuli = {"speed": rng.choice(SPEEDS.columns["speed"], trials)}
    responses = MODEL.draw_responses(stimuli, {"gain": np.array(gain)}, rng)
    return MODEL.likelihood.observations(stimuli, responses)


def closed_form(x, y):
    """Give the gain's posterior mean and SD, and the log evidence."""
    precision = 1 / PRIOR.sd**2 + x @ x / NOISE**2
    mean = (PRIOR.mean / PRIOR.sd**2 + x @ y / NOISE**2) / precision
    covariance = NOISE**2 * np.eye(len(x)) + PRIOR.sd**2 * np.outer(x, x)
    return mean, precision**-0.5, stats.multivariate_normal.logpdf(y, PRIOR.mean * x, covariance)


def test_a_density_is_fitted_by_the_code_that_fits_choices():
    data = simulated(60)
    x = data.stimuli["speed"]
    mean, sd, log_evidence = closed_form(x, data.responses)
    least_squares = x @ data.responses / (x @ x)
    design = Design(SPEEDS, (MODEL,), "random")
    (model_fit,) = compare(design, data).values()
    gain = model_fit.estimates["gain"]
    assert gain.maximum_likelihood == pytest.approx(least_squares, abs=1e-5)
    assert model_fit.log_likelihood == pytest.approx(
        stats.norm.logpdf(data.responses, least_squares * x, NOISE).sum()
    )
    assert (gain.low, gain.high) == pytest.approx(stats.norm.interval(0.95, mean, sd), abs=0.1 * sd)
    on_grid = GridPosterior(design.grids[MODEL.name]).after(data)
    assert on_grid.log_evidence == pytest.approx(log_evidence, abs=1e-6)
    assert model_fit.log_evidence == pytest.approx(log_evidence, abs=0.05)
    assert gain.estimate == pytest.approx(mean, abs=0.1 * sd)
    assert goodness_of_fit(model_fit.best(MODEL), data) > 0.01


def test_an_outlier_keeps_its_full_weight_in_a_large_set():
    data = simulated(4000)
    data.responses[0] = 100
    x = data.stimuli["speed"]
    least_squares = x @ data.responses / (x @ x)
    assert fit(MODEL, data, 5).parameters["gain"] == pytest.approx(least_squares, abs=1e-4)


@pytest.mark.parametrize(("particles", "within"), [(None, 1e-6), (2000, 0.05)])
def test_a_track_chooses_by_bins_and_learns_from_the_response_itself(particles, within):
    track = Track(Design(SPEEDS, (replace(MODEL, particles=particles),), "psi"))
    rng = np.random.default_rng(0)
    for _ in range(40):
        stimulus = track.ask()
        assert stimulus == {"speed": 2}  # which tells most about a gain
        track.tell(stimulus, rng.normal(1.3 * 2, NOISE))
    responses = np.array([response for _, response in track.history])
    mean, sd, log_evidence = closed_form(np.full(40, 2.0), responses)
    posterior = track.leading_posterior
    assert posterior.mean("gain") == pytest.approx(mean, abs=2 * within * sd)
    assert posterior.sd("gain") == pytest.approx(sd, rel=within)
    assert track.log_evidence[0] == pytest.approx(log_evidence, abs=2 * within)
    with pytest.raises(DesignError, match="finite numbers"):
        track.tell({"speed": 2}, np.nan)


def test_the_hierarchy_takes_a_density():
    gains = [0.8, 1.0, 1.2, 1.4]
    draws = np.random.default_rng(0).normal(0.5, 0.01, (100, 1))
    subjects = [
        SubjectTrials(number, 0, simulated(300, gain, number), draws)
        for number, gain in enumerate(gains)
    ]
    individuals = GAIN.at(sample_hierarchy(MODEL, subjects).individuals[..., 0])
    assert individuals.mean(axis=0) == pytest.approx(gains, abs=0.1)


def test_a_faulty_distribution_is_refused_with_its_place():
    model = replace(MODEL, function=lambda speed, gain: estimate(speed, np.sqrt(gain)))
    with pytest.raises(DesignError, match=r"a value of nan at speed=\S+ gain=-"):
        Design(SPEEDS, (model,), "psi").check()


def test_a_choice_is_drawn_with_its_probability():
    probabilities = np.array([0.2, 0.0, 0.5, 0.3])
    rng = np.random.default_rng(0)
    responses = [Categorical(4).draw(probabilities, rng) for _ in range(4000)]
    assert np.bincount(responses) / 4000 == pytest.approx(probabilities, abs=0.025)
    assert 1 not in responses


def test_the_deviance_is_twice_the_shortfall_from_the_saturated_model():
    model = model_of(lambda x, p: p + 0 * x, ["x"], {"p": 0.3})
    data = Observations({"x": np.arange(2.0)}, np.array([[6.0, 4.0], [5.0, 0.0]]))
    shortfall = saturated_log_likelihood(data.counts.T).sum() - model.log_likelihood(data, {})[0]
    assert deviance(data.counts, np.outer([10, 5], [0.7, 0.3])) == pytest.approx(2 * shortfall)
