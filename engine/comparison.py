"""The whole comparison of rival models on one set of trials."""

from dataclasses import dataclass, replace

import numpy as np

from engine import diagnostics, fitting
from engine.arrays import normalise
from engine.design import Design
from engine.errors import DesignError
from engine.observations import Observations
from engine.posterior import Posterior

_PARTICLES = 4000
_AUTOMATIC_STIMULI = 3000  # past this, particles are too slow to run unasked
MAX_PARTICLE_STIMULI = 20_000


@dataclass(frozen=True)
class Verdict:
    """How one model fared."""

    fit: fitting.Fit
    intervals: dict[str, tuple[float, float]]
    absolute_fit: float
    piled_edges: list[tuple[str, float]]
    log_evidence: float  # under the design's own posterior, grid or particles
    probability: float
    continuous_log_evidence: float | None
    continuous_probability: float | None
    means: dict[str, float]  # of the posterior

    @property
    def stated_probability(self) -> float:
        """Under the continuous priors where that is known, since coarse grids overstate."""
        continuous = self.continuous_probability
        return self.probability if continuous is None else continuous

    @property
    def stated_log_evidence(self) -> float:
        continuous = self.continuous_log_evidence
        return self.log_evidence if continuous is None else continuous

    @property
    def undetermined(self) -> list[str]:
        """Parameters whose interval spans all that the bounds allow."""
        return [
            p.name
            for p in self.fit.model.free
            if np.allclose(self.intervals[p.name], (p.low, p.high), rtol=1e-6, atol=0)
        ]


def continuous_posteriors(design: Design, data: Observations, seed: int = 0) -> list[Posterior]:
    """Posteriors over the continuous priors, whichever kind the design asks for."""
    if len(data) > MAX_PARTICLE_STIMULI:
        raise DesignError(
            f"the trials have {len(data):,} distinct stimuli, and particles take up to "
            f"{MAX_PARTICLE_STIMULI:,}; round the stimuli, or use the grid"
        )
    models = tuple(replace(m, particles=max(m.particles or 0, _PARTICLES)) for m in design.models)
    return [prior.after(data) for prior in replace(design, models=models).priors(seed)]


def compare(design: Design, data: Observations, seed: int = 0) -> dict[str, Verdict]:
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

    def probability(rivals: list[Posterior], index: int) -> float:
        return float(normalise(design.log_model_priors + [p.log_evidence for p in rivals])[index])

    verdicts = {}
    for index, model in enumerate(design.models):
        best = fitting.fit(model, data, seed=seed)
        verdicts[model.name] = Verdict(
            best,
            fitting.intervals(best, data),
            diagnostics.absolute_fit(best, data, seed),
            diagnostics.piled_edges(posteriors[index]),
            posteriors[index].log_evidence,
            probability(posteriors, index),
            continuous[index].log_evidence if continuous else None,
            probability(continuous, index) if continuous else None,
            {p.name: (continuous or posteriors)[index].mean(p.name) for p in model.free},
        )
    return verdicts
