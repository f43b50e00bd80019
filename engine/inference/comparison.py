"""The whole comparison of rival models on one set of trials."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import normalise
from engine.design import Design
from engine.errors import DesignError
from engine.inference import diagnostics, fitting
from engine.inference.importance import sampled_evidence
from engine.inference.profile import intervals
from engine.models.observations import Observations
from engine.posteriors.posterior import Posterior

_PARTICLES = 4000
_AUTOMATIC_STIMULI = 3000  # past this, importance sampling stands in for particles
MAX_PARTICLE_STIMULI = 20_000


@dataclass(frozen=True)
class Verdict:
    """How one model fared against its rivals.

    Attributes:
        fit: The maximum-likelihood estimate.
        intervals: Each free parameter's 95% profile-likelihood interval.
        absolute_fit: The goodness-of-fit p.
        piled_edges: Each parameter whose posterior piles up at an end of its grid, with that end.
        log_evidence: Over the continuous priors, in nats.
        probability: The model's posterior probability, from that evidence.
        grid_log_evidence: Summed over the grid, as in a session; None for a model with particles.
        grid_probability: From that evidence. A coarse grid overstates certainty.
        means: Each free parameter's mean under the continuous posterior.
    """

    fit: fitting.Fit
    intervals: dict[str, tuple[float, float]]
    absolute_fit: float
    piled_edges: list[tuple[str, float]]
    log_evidence: float
    probability: float
    grid_log_evidence: float | None
    grid_probability: float | None
    means: dict[str, float]

    @property
    def undetermined(self) -> list[str]:
        """Parameters whose interval spans all that the bounds allow."""
        return [
            p.name
            for p in self.fit.model.free
            if np.allclose(self.intervals[p.name], (p.low, p.high), rtol=1e-6, atol=0)
        ]


def continuous_posteriors(design: Design, data: Observations, seed: int = 0) -> list[Posterior]:
    """Compute each model's posterior with particles, even where the design asks for a grid.

    Raises:
        DesignError: If the trials have more than `MAX_PARTICLE_STIMULI` distinct stimuli.
    """
    if len(data) > MAX_PARTICLE_STIMULI:
        raise DesignError(
            f"the trials have {len(data):,} distinct stimuli, and particles take up to "
            f"{MAX_PARTICLE_STIMULI:,}; round the stimuli, or use the grid"
        )
    models = tuple(replace(m, particles=max(m.particles or 0, _PARTICLES)) for m in design.models)
    return [prior.after(data) for prior in replace(design, models=models).priors(seed)]


def compare(design: Design, data: Observations, seed: int = 0) -> dict[str, Verdict]:
    """Fit every model, and weigh them against each other (Cooke Eqs. 2 and 6 to 8).

    Args:
        design: Gives the models and their priors.
        data: The trials, whose stimuli need not be among the design's candidates.
        seed: Of every search and simulation.

    Returns:
        The verdicts by model name, in the design's order.

    Raises:
        DesignError: If there are no trials, all responses are alike, or no model allows them.
    """
    if not data.trials:
        raise DesignError("there are no usable trials")
    given = np.flatnonzero(data.counts.any(axis=0))
    if len(given) == 1:
        raise DesignError(
            f"all {data.trials} responses are {given[0]}, so no curve or threshold exists"
        )
    continuous = None
    if len(data) <= _AUTOMATIC_STIMULI or any(model.particles for model in design.models):
        continuous = continuous_posteriors(design, data, seed)
    posteriors = [
        continuous[index] if continuous and prior.model.particles else prior.after(data)
        for index, prior in enumerate(design.priors(seed))
    ]
    if all(posterior.peak == -np.inf for posterior in posteriors):
        raise DesignError("no model allows these responses; give the models a lapse rate")

    fits = [fitting.fit(model, data, seed=seed) for model in design.models]
    if continuous:
        evidence = [posterior.log_evidence for posterior in continuous]
        means = [{name: p.mean(name) for name in p.points} for p in continuous]
    else:
        sampled = [sampled_evidence(best, data, seed) for best in fits]
        evidence, means = [value for value, _ in sampled], [mean for _, mean in sampled]
    probabilities = normalise(design.log_model_priors + evidence)
    on_grid = normalise(design.log_model_priors + [p.log_evidence for p in posteriors])
    return {
        best.model.name: Verdict(
            fit=best,
            intervals=intervals(best, data, seed),
            absolute_fit=diagnostics.absolute_fit(best, data, seed),
            piled_edges=posteriors[index].piled_edges(),
            log_evidence=evidence[index],
            probability=float(probabilities[index]),
            grid_log_evidence=None if best.model.particles else posteriors[index].log_evidence,
            grid_probability=None if best.model.particles else float(on_grid[index]),
            means=means[index],
        )
        for index, best in enumerate(fits)
    }
