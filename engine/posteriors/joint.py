"""The posterior over rival models and their parameters, as a track keeps it."""

from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Array
from engine.posteriors.information import hypothesis_weights, information
from engine.posteriors.posterior import Posterior

_TIE = 1e-9  # relative


class JointPosterior:
    """Each model's posterior, with the models' prior probabilities."""

    def __init__(self, posteriors: Sequence[Posterior], log_priors: Array) -> None:
        self.posteriors, self.log_priors = list(posteriors), log_priors
        self.models = [posterior.model for posterior in posteriors]

    @property
    def log_evidence(self) -> Array:
        """Of each model."""
        return np.array([posterior.log_evidence for posterior in self.posteriors])

    def learn(self, stimulus: Mapping[str, float], response: int) -> bool:
        """Take in a trial, unless no model allows it; say whether one did."""
        updated = [posterior.after_trial(stimulus, response) for posterior in self.posteriors]
        if updated and all(posterior.peak == -np.inf for posterior in updated):
            return False
        self.posteriors = updated
        return True

    def information(self, about_model: bool, targets: tuple[str, ...]) -> Array:
        """Give each candidate's information gain in nats."""
        count = self.posteriors[0].predict().shape[1]
        return self._gains(about_model, targets, np.arange(count))[0]

    def most_informative(
        self, about_model: bool, targets: tuple[str, ...], allowed: Array
    ) -> Array:
        """List the allowed rows that tie for the greatest gain."""
        rows = np.flatnonzero(contenders(*self._gains(about_model, targets), allowed))
        return self.settle(about_model, targets, rows)

    def settle(self, about_model: bool, targets: tuple[str, ...], rows: Array) -> Array:
        """Keep the best, in float64, of candidates that are too close for float32."""
        if len(rows) > 1:
            gains = self._gains(about_model, targets, rows)[0]
            rows = rows[contenders(gains, 0.0, np.ones(len(rows), bool))]
        return rows

    def _gains(
        self, about_model: bool, targets: tuple[str, ...], rows: Array | None = None
    ) -> tuple[Array, Array]:
        alive = [i for i, posterior in enumerate(self.posteriors) if posterior.peak > -np.inf]
        posteriors = [self.posteriors[i] for i in alive]
        rough = rows is None
        rounding = max(posterior.rounding for posterior in posteriors) if rough else 0.0
        weights = np.ones(1)
        if len(posteriors) > 1:
            evidence = [p.rough_log_evidence if rough else p.log_evidence for p in posteriors]
            weights = hypothesis_weights(self.log_priors[alive] + evidence)
        gain = error = np.zeros(1)
        if about_model:
            predictions = np.stack([posterior.predict(rows) for posterior in posteriors])
            gain, error = information(weights, predictions, rounding)
        if targets:
            gain = gain + weights @ np.stack([p.information(targets, rows) for p in posteriors])
            error = error + 4 * rounding
        return gain, error


def contenders(gain: Array, error: Array | float, allowed: Array) -> Array:
    """Say which allowed stimuli could be the best, given the error. They are on the last axis."""
    assured = np.where(allowed, gain - error, -np.inf).max(axis=-1, keepdims=True)
    return np.asarray(allowed & (gain + error >= assured - _TIE * np.abs(assured)))
