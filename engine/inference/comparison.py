"""The comparison of candidate models on one set of trials, from one posterior for each."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Array, normalise, stream, take
from engine.design import Design
from engine.errors import DesignError
from engine.inference.censoring import Estimate, parameter_estimate
from engine.inference.fitting import MaximumLikelihood, fit
from engine.inference.importance import Draws, importance_sample
from engine.inference.impossible import require_seconds, why_impossible
from engine.inference.optimiser import LikelihoodPoints
from engine.inference.overdispersion import ETA_QUANTILE, Overdispersed, eta_at, variance_ratio
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.models.observations import Observations
from engine.posteriors.particles import ParticlePosterior
from engine.posteriors.posterior import Posterior

_PARTICLES = 4000
_PARTICLE_STIMULI = 3000  # past this, particles are too slow to stand in for importance sampling
_DRAWS = 2000
_PROBES = 20_000


@dataclass(frozen=True)
class ModelFit:
    """One model's posterior and its maximum likelihood. It holds no function, so it pickles.

    Attributes:
        estimates: Of each free parameter.
        draws: From the posterior, in unit coordinates: (draws, free parameters).
        log_evidence: The log probability of the trials under the model and its priors, in nats.
        eta: The posterior median of the overdispersion η.
        variance_ratio: How many times as much the counts vary as binomial ones, at that η.
        maxima: The binomial likelihood's local maxima, the highest first.
        log_likelihood: Its value there.
    """

    estimates: dict[str, Estimate]
    draws: Array
    log_evidence: float
    eta: float
    variance_ratio: float
    maxima: LikelihoodPoints
    log_likelihood: float

    def best(self, model: Model) -> MaximumLikelihood:
        """Give the maximum-likelihood estimate, with the model that was fitted."""
        return MaximumLikelihood(model, self.maxima, self.log_likelihood)


def particle_sample(
    model: Model, candidates: Candidates, data: Observations, seed: int = 0
) -> Draws:
    """Compute a model's posterior over its continuous prior, by sequential Monte Carlo."""
    count = max(model.particles or 0, _PARTICLES)
    if not isinstance(model, Overdispersed):
        posterior = ParticlePosterior.prior(model, candidates, count, seed).after(data)
        return Draws(posterior, posterior.table.unit)
    # Tempering favours a large η at first, and would lose every particle of a steady observer.
    # So each half of η's prior has particles of its own.
    units = []
    log_joints = []
    for ends in ([0, 0.5], [0.5, 1]):
        eta = replace(ETA_QUANTILE, values=np.array(ends, float))
        half = replace(model, parameters=(*model.parameters[:-1], eta))
        posterior = ParticlePosterior.prior(half, candidates, count, seed).after(data)
        own = posterior.table.unit
        units.append(np.column_stack([own[:, :-1], eta.at(own[:, -1])]))
        log_joints.append(posterior.log_joint - np.log(2))
    unit = np.vstack(units)
    return Draws(Posterior(model, model.at(unit), np.concatenate(log_joints)), unit)


def continuous_posterior(
    best: MaximumLikelihood, candidates: Candidates, data: Observations, seed: int = 0
) -> Draws:
    """Compute a fitted model's posterior by importance sampling, or by particles if that fails.

    Args:
        best: The fit to these trials.
        candidates: The study's stimuli.
        data: The trials.
        seed: Fixes the draws.

    Returns:
        The posterior. If the trials can show overdispersion, that is its last parameter.
    """
    draws = importance_sample(best, data, seed)
    if draws.reliable or len(data) > _PARTICLE_STIMULI or not draws.posterior.model.free:
        return draws
    return particle_sample(draws.posterior.model, candidates, data, seed)


def model_fit(
    best: MaximumLikelihood, candidates: Candidates, data: Observations, seed: int = 0
) -> ModelFit:
    """Compute a fitted model's posterior, and sum it up. The arguments are those above."""
    posterior = continuous_posterior(best, candidates, data, seed)
    free = best.model.free
    draws = posterior.resampled(_DRAWS)
    overdispersed = draws.shape[1] > len(free)
    eta = eta_at(np.array(np.median(draws[:, -1]) if overdispersed else 0.0))
    return ModelFit(
        estimates={
            parameter.name: parameter_estimate(parameter, draws[:, column], best.unit[column])
            for column, parameter in enumerate(free)
        },
        draws=draws[:, : len(free)],
        log_evidence=posterior.posterior.log_evidence,
        eta=float(eta),
        variance_ratio=float(variance_ratio(eta, data)),
        maxima=best.maxima,
        log_likelihood=best.log_likelihood,
    )


def check_models(design: Design) -> None:
    """Try each model over its ranges, with no grid, which a fit does not need.

    Raises:
        DesignError: If a model fails at a corner of its ranges or within, or is not deterministic.
    """
    rng = stream(0)
    for model in design.models:
        stimuli = take(
            design.candidates.columns, rng.integers(len(design.candidates), size=_PROBES)
        )
        unit = rng.uniform(-1, 2, (_PROBES, len(model.free))).clip(0, 1)
        model.distribution(stimuli, model.at(unit))
        model.check_deterministic(design.candidates)


def compare(design: Design, data: Observations, seed: int = 0) -> dict[str, ModelFit]:
    """Fit every model, and find its evidence (Cooke Eqs. 2 and 6 to 8).

    Args:
        design: Gives the models and their priors.
        data: The trials, whose stimuli need not be among the design's candidates.
        seed: Fixes every search and draw.

    Returns:
        The fits by model name, in the design's order.

    Raises:
        DesignError: If there are no trials, or no model allows them.
    """
    if not data.trials:
        raise DesignError("there are no usable trials")
    require_seconds(design.models[0], data)
    fits = {
        model.name: model_fit(fit(model, data, seed=seed), design.candidates, data, seed)
        for model in design.models
    }
    if all(each.log_evidence == -np.inf for each in fits.values()):
        if design.likelihood.discrete:
            raise DesignError("no model allows these responses; give the models a lapse rate")
        raise DesignError(why_impossible(fits[design.models[0].name].best(design.models[0]), data))
    return fits


def model_probabilities(design: Design, fits: dict[str, ModelFit]) -> dict[str, float]:
    """Give each model's posterior probability, from the result of `compare`."""
    evidence = [each.log_evidence for each in fits.values()]
    return dict(zip(fits, normalise(design.log_model_priors + evidence).tolist(), strict=True))
