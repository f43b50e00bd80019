"""When a track ends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from engine.arrays import Array, derive_seed
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.posteriors.particles import ParticlePosterior
from engine.posteriors.running import follow

_PARTICLES = 3000  # enough for a log evidence to about 0.1, and few enough to move between trials


@dataclass(frozen=True)
class Stop:
    """A track is finished as soon as any one of these is met.

    Attributes:
        trials: The most trials.
        bayes_factor: The best model's lead over every rival, on the grid and over the continuous
            priors alike.
        posterior_sd: The SD that each named parameter must reach, in the leading model.
        reversals: How many the rule must have counted.
    """

    trials: int | None = None
    bayes_factor: float | None = None
    posterior_sd: Mapping[str, float] = field(default_factory=dict)
    reversals: int | None = None

    def describe(self) -> str:
        """Give its Methods phrase: "80 trials or ended sooner at 10 reversals"."""
        early = [f"a Bayes factor of {self.bayes_factor:g}"] if self.bayes_factor else []
        if self.posterior_sd:
            sds = (f"{sd:g} in {name}" for name, sd in self.posterior_sd.items())
            early.append(f"an SD of {' and '.join(sds)}")
        if self.reversals:
            early.append(f"{self.reversals} reversals")
        length = f"{self.trials} trials" if self.trials else "no limit on trials"
        return length + (f" or ended sooner at {' or '.join(early)}" if early else "")


def decisive_model(log_evidence: Sequence[float], bayes_factor: float) -> int | None:
    """Give the place of the model that leads every rival by the factor, if one does."""
    *_, second, best = sorted(log_evidence)
    return list(log_evidence).index(best) if best - second >= np.log(bayes_factor) else None


class ContinuousEvidence:
    """A second opinion on the grid's evidence, which overstates once a posterior is narrow.

    Particles follow each gridded model a trial at a time. No single trial then costs much, and the
    result depends on the seed and the trials alone, not on when it was asked for.
    """

    def __init__(self, models: Sequence[Model], candidates: Candidates, seed: int) -> None:
        self._trials = 0
        self._posteriors = {
            index: follow(
                ParticlePosterior.prior(model, candidates, _PARTICLES, derive_seed(seed, index))
            )
            for index, model in enumerate(models)
            if model.free and model.particles is None
        }

    def catch_up(self, trials: Sequence[tuple[Mapping[str, float], int]]) -> None:
        """Learn from those of a track's stimuli and responses that are new."""
        for stimulus, response in trials[self._trials :]:
            for running in self._posteriors.values():
                running.learn(stimulus, running.row(stimulus, None), response)
        self._trials = len(trials)

    def in_place_of(self, log_evidence: Sequence[float] | Array) -> list[float]:
        """Give each model's log evidence, with the continuous one where it was a grid's."""
        return [
            self._posteriors[index].log_evidence if index in self._posteriors else own
            for index, own in enumerate(log_evidence)
        ]
