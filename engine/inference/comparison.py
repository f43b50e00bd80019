"""The comparison of candidate models on one set of trials."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Array, normalise
from engine.design import Design
from engine.errors import DesignError
from engine.inference.censoring import OpenSide, side_at_limit
from engine.inference.fitting import MaximumLikelihood, fit
from engine.inference.goodness_of_fit import excess_error, goodness_of_fit
from engine.inference.importance import Draws, importance_sample
from engine.inference.overdispersion import overdispersion
from engine.inference.profile import intervals
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.models.observations import Observations
from engine.posteriors.grid import GridPosterior
from engine.posteriors.particles import ParticlePosterior

_PARTICLES = 4000
_PARTICLE_STIMULI = 3000  # past this, particles are too slow to stand in for importance sampling
DRAWS = 1000


@dataclass(frozen=True)
class ModelFit:
    """One model's fit, and its standing among the candidates. It holds no function, so it pickles.

    Attributes:
        parameters: The maximum-likelihood estimate, the fixed values included.
        unit: That estimate in unit coordinates, (free parameters,).
        log_likelihood: The log likelihood at the estimate.
        aic: Akaike's information criterion.
        intervals: Each free parameter's 95% profile-likelihood interval, allowing for drift.
        censored: The side on which each of those intervals ends only because its range does.
        overdispersion: The factor by which drift has widened those intervals, and the draws.
        goodness_of_fit: The p of the test that the model describes the data.
        excess_error: By how much observed proportions miss the fitted ones, beyond chance.
        mass_at_bounds: Each parameter whose posterior lies mostly at a bound, with that bound.
        log_evidence: The log evidence over the continuous priors, in nats.
        probability: The model's posterior probability, from that evidence.
        grid_log_evidence: The log evidence on the grid, as in a session; None with particles.
        grid_probability: The probability from that evidence. A coarse grid overstates certainty.
        means: Each free parameter's mean under the continuous posterior.
        draws: Draws from that posterior, in unit coordinates: (DRAWS, free parameters).
    """

    parameters: dict[str, float]
    unit: Array
    log_likelihood: float
    aic: float
    intervals: dict[str, tuple[float, float]]
    censored: dict[str, OpenSide]
    overdispersion: float
    goodness_of_fit: float
    excess_error: float
    mass_at_bounds: list[tuple[str, float]]
    log_evidence: float
    probability: float
    grid_log_evidence: float | None
    grid_probability: float | None
    means: dict[str, float]
    draws: Array

    def medians(self, model: Model) -> dict[str, float]:
        """Give each free parameter's posterior median, which exists at floor and ceiling too."""
        middle = model.at(np.median(self.draws, axis=0, keepdims=True))
        return {name: float(values[0]) for name, values in middle.items()}


def particle_sample(
    model: Model, candidates: Candidates, data: Observations, seed: int = 0
) -> Draws:
    """Compute a model's posterior over its continuous prior, by sequential Monte Carlo."""
    count = max(model.particles or 0, _PARTICLES)
    posterior = ParticlePosterior.prior(model, candidates, count, seed).after(data)
    return Draws(posterior, posterior.table.unit)


def continuous_posterior(
    best: MaximumLikelihood, candidates: Candidates, data: Observations, seed: int = 0
) -> Draws:
    """Compute a fitted model's posterior by importance sampling, or by particles if that fails.

    Args:
        best: The fit to these trials.
        candidates: The study's stimuli.
        data: The trials.
        seed: Fixes the draws.
    """
    draws = importance_sample(best, data, seed)
    if draws.reliable or len(data) > _PARTICLE_STIMULI or not best.model.free:
        return draws
    return particle_sample(best.model, candidates, data, seed)


def widened(draws: Array, factor: float) -> Array:
    """Spread draws in unit coordinates, (draws, free parameters), about their mean."""
    centre = draws.mean(axis=0)
    return np.asarray(np.clip(centre + factor * (draws - centre), 0, 1))


def compare(design: Design, data: Observations, seed: int = 0) -> dict[str, ModelFit]:
    """Fit every model, and weigh them against each other (Cooke Eqs. 2 and 6 to 8).

    Args:
        design: Gives the models and their priors.
        data: The trials, whose stimuli need not be among the design's candidates.
        seed: Fixes every search and simulation.

    Returns:
        The fits by model name, in the design's order.

    Raises:
        DesignError: If there are no trials, or no model allows them.
    """
    if not data.trials:
        raise DesignError("there are no usable trials")
    estimates = [fit(model, data, seed=seed) for model in design.models]
    continuous = [continuous_posterior(best, design.candidates, data, seed) for best in estimates]
    evidence = [draws.posterior.log_evidence for draws in continuous]
    if max(evidence) == -np.inf:
        raise DesignError("no model allows these responses; give the models a lapse rate")
    posteriors = [
        draws.posterior if model.particles else GridPosterior(design.grids[model.name]).after(data)
        for model, draws in zip(design.models, continuous, strict=True)
    ]
    probabilities = normalise(design.log_model_priors + evidence)
    on_grid = normalise(design.log_model_priors + [p.log_evidence for p in posteriors])
    model_fits = {}
    for index, (best, draws) in enumerate(zip(estimates, continuous, strict=True)):
        model = best.model
        best = replace(best, overdispersion=overdispersion(best, data))
        ends = intervals(best, data, seed)
        model_fits[model.name] = ModelFit(
            parameters=best.parameters,
            unit=best.unit,
            log_likelihood=best.log_likelihood,
            aic=best.aic,
            intervals=ends,
            censored={p.name: side_at_limit(p, *ends[p.name]) for p in model.free},
            overdispersion=best.overdispersion,
            goodness_of_fit=goodness_of_fit(best, data, seed),
            excess_error=excess_error(best, data),
            mass_at_bounds=posteriors[index].mass_at_bounds(),
            log_evidence=evidence[index],
            probability=float(probabilities[index]),
            grid_log_evidence=None if model.particles else posteriors[index].log_evidence,
            grid_probability=None if model.particles else float(on_grid[index]),
            means={p.name: draws.posterior.mean(p.name) for p in model.free},
            draws=widened(draws.resampled(DRAWS), best.overdispersion),
        )
    return model_fits
