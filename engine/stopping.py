"""When a track ends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from engine.arrays import Array, derive_seed
from engine.models.candidates import Candidates
from engine.models.likelihoods import Response
from engine.models.model import Model
from engine.posteriors.particles import ParticlePosterior
from engine.posteriors.running import running_posterior

_PARTICLES = 3000  # enough for a log evidence to about 0.1, and few enough to move between trials


@dataclass(frozen=True)
class Stop:
    """When a track ends. It is finished as soon as any one of these criteria is met.

    Attributes:
        trials: The greatest number of trials.
        bayes_factor: The lead that the best model must have over every other, both on the grid and
            over the continuous priors.
        posterior_sd: The SD to which each named parameter must shrink, in the leading model.
        reversals: The number of reversals that the rule must have counted.
        band_width: The mean width to which the 95% band of a threshold surface must shrink.
        band_ratio: The same for the band's upper end over its lower, as a geometric mean.
    """

    trials: int | None = None
    bayes_factor: float | None = None
    posterior_sd: Mapping[str, float] = field(default_factory=dict)
    reversals: int | None = None
    band_width: float | None = None
    band_ratio: float | None = None

    def met_by_band(self, low: Array, high: Array) -> str | None:
        """Name the criterion that a band with these ends meets, if any."""
        if self.band_width and band_width(low, high) <= self.band_width:
            return "band_width"
        if self.band_ratio and band_ratio(low, high) <= self.band_ratio:
            return "band_ratio"
        return None


def band_width(low: Array, high: Array) -> float:
    """Give the mean distance between the ends of a band."""
    return float(np.mean(high - low))


def band_ratio(low: Array, high: Array) -> float:
    """Give the geometric mean of a band's upper end over its lower, which must be above 0."""
    return float(np.exp(np.mean(np.log(high / low))))


def decisive_model(log_evidence: Sequence[float], bayes_factor: float) -> int | None:
    """Give the index of the model that leads every other by the Bayes factor, if one does."""
    *_, second, best = sorted(log_evidence)
    return list(log_evidence).index(best) if best - second >= np.log(bayes_factor) else None


class ContinuousEvidence:
    """A second opinion on the grid's evidence, which overstates once a posterior is narrow.

    Particles follow each gridded model a trial at a time. No single trial then costs much, and the
    result depends on the seed and the trials alone, not on when it was asked for.

    Args:
        models: The track's models.
        candidates: The track's stimuli.
        seed: Fixes the particles.
    """

    def __init__(self, models: Sequence[Model], candidates: Candidates, seed: int) -> None:
        self._trials = 0
        self._posteriors = {
            index: running_posterior(
                ParticlePosterior.prior(model, candidates, _PARTICLES, derive_seed(seed, index))
            )
            for index, model in enumerate(models)
            if model.free and model.particles is None
        }

    def catch_up(self, trials: Sequence[tuple[Mapping[str, float], Response]]) -> None:
        """Learn from those of a track's stimuli and responses that are new."""
        for stimulus, response in trials[self._trials :]:
            for running in self._posteriors.values():
                running.learn(stimulus, running.row(stimulus, None), response)
        self._trials = len(trials)

    def in_place_of(self, log_evidence: Sequence[float] | Array) -> list[float]:
        """Give each model's log evidence, with the continuous one where it was a grid's."""
        return [
            self._posteriors[index].log_evidence if index in self._posteriors else value
            for index, value in enumerate(log_evidence)
        ]
