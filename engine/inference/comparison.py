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
    """How one model fared."""

    fit: fitting.Fit
    intervals: dict[str, tuple[float, float]]
    absolute_fit: float
    piled_edges: list[tuple[str, float]]
    log_evidence: float  # under the design's own posterior, grid or particles
    probability: float
    continuous_log_evidence: float  # the verdict rests on this, since coarse grids overstate
    continuous_probability: float
    means: dict[str, float]  # of the continuous posterior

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

    fits = [fitting.fit(model, data, seed=seed) for model in design.models]
    if continuous:
        summaries = [
            (p.log_evidence, {name: p.mean(name) for name in p.points}) for p in continuous
        ]
    else:
        summaries = [sampled_evidence(best, data, seed) for best in fits]
    own = normalise(design.log_model_priors + [posterior.log_evidence for posterior in posteriors])
    stated = normalise(design.log_model_priors + [log_evidence for log_evidence, _ in summaries])
    return {
        best.model.name: Verdict(
            best,
            intervals(best, data, seed),
            diagnostics.absolute_fit(best, data, seed),
            diagnostics.piled_edges(posteriors[index]),
            posteriors[index].log_evidence,
            float(own[index]),
            summaries[index][0],
            float(stated[index]),
            summaries[index][1],
        )
        for index, best in enumerate(fits)
    }
