"""The posterior over rival models and their parameters, as a track keeps it."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Array
from engine.models.candidates import Candidates
from engine.posteriors.loading import kernel
from engine.posteriors.posterior import Posterior
from engine.posteriors.running import Prior, Shown, follow

_ROUNDING = 2.5e-7  # of a float32 prediction or entropy
_FINEST_CUT, _COARSEST_CUT = 1e-10, 1e-5  # the share of weight below which the screen skips a point
_TARGET_CUT = 1e-9  # the same, for information about parameters
_FEW, _MANY = 3, 12  # contenders; it is quicker to screen again than to value many in float64


class JointPosterior:
    """Each model's posterior, with the models' prior probabilities.

    Args:
        priors: Each model's.
        log_priors: Of the models.
        candidates: The stimuli to choose from.
    """

    def __init__(self, priors: Sequence[Prior], log_priors: Array, candidates: Candidates) -> None:
        self.models = [prior.model for prior in priors]
        self._log_priors, self._candidates = log_priors, candidates
        self._running = [follow(prior) for prior in priors]
        self._cut = _COARSEST_CUT
        self._weights: Array | None = None  # the models', once a choice has asked for them

    @property
    def posteriors(self) -> list[Posterior]:
        """Each model's, as it is now."""
        return [running.posterior for running in self._running]

    def posterior(self, model: int) -> Posterior:
        """Give one of `posteriors`, which is quicker than making them all."""
        return self._running[model].posterior

    @property
    def log_evidence(self) -> list[float]:
        """Of each model."""
        return [running.log_evidence for running in self._running]

    def learn(self, stimulus: Shown, response: int) -> bool:
        """Take in a trial, unless no model allows it; say whether one did, if there are any."""
        candidate = self._candidates.find(stimulus)
        rows = [(running, running.row(stimulus, candidate)) for running in self._running]
        if rows and not any(running.allows(stimulus, row, response) for running, row in rows):
            return False
        for running, row in rows:
            running.learn(stimulus, row, response)
        self._weights = None
        return True

    def information(
        self, about_model: bool, targets: tuple[str, ...], rows: Array | None = None
    ) -> Array:
        """Give the information gain in nats: I(model; r) + Σ P(model) I(targets; r | model).

        Args:
            about_model: Whether the first term counts.
            targets: The parameters of the second term, if any.
            rows: The candidates to value; by default, all.
        """
        rows = np.arange(len(self._candidates)) if rows is None else np.array(rows, np.int64)
        weights, gains = self._model_weights(), np.zeros(len(rows))
        if about_model:
            predictions = np.zeros((len(weights), self.models[0].outcomes, len(rows)))
            for index, running in enumerate(self._running):
                if weights[index]:
                    running.predict(rows, predictions[index])
            gains = kernel().information(weights, predictions)
        for index in self._measured(targets):
            gains += weights[index] * self._running[index].information(targets, rows)
        return gains

    def most_informative(
        self, about_model: bool, targets: tuple[str, ...], allowed: Array
    ) -> Array:
        """List the allowed rows that tie for the greatest of `information`."""
        rows = self._screen(about_model, targets, allowed)
        while len(rows) > _MANY and not targets and self._cut > _FINEST_CUT:
            self._cut /= 30
            rows = self._screen(about_model, targets, allowed)
        # The next screen is as rough as it can be and still leave few contenders.
        self._cut = min(
            max(self._cut * (1.5 if len(rows) <= _FEW else 0.5), _FINEST_CUT), _COARSEST_CUT
        )
        if len(rows) > 1:
            rows = kernel().best_rows(self.information(about_model, targets, rows), rows)
        return rows

    def _screen(self, about_model: bool, targets: tuple[str, ...], allowed: Array) -> Array:
        weights, count = self._model_weights(), len(self._candidates)
        predictions = np.zeros((len(weights), self.models[0].outcomes, count))
        cut, error = _TARGET_CUT if targets else self._cut, _ROUNDING
        for index, weight in enumerate(weights.tolist()):
            if weight:
                off = self._running[index].screen_predictions(
                    cut, bool(targets), predictions[index]
                )
                error = max(error, _ROUNDING + off)
        gains = np.zeros((2, count))
        for index in self._measured(targets):
            remaining = np.empty(count)
            slack = _ROUNDING + self._running[index].screen_entropy(targets, cut, remaining)
            kernel().add_gain(predictions[index], error, remaining, slack, weights[index], gains)
        rivals = weights if about_model else weights[:0]
        return kernel().contenders(rivals, predictions, error, gains, allowed)  # type: ignore[no-any-return]

    def _model_weights(self) -> Array:
        if self._weights is None:
            self._weights = kernel().hypothesis_weights(self._log_priors + self.log_evidence)
        return self._weights

    def _measured(self, targets: tuple[str, ...]) -> list[int]:
        """List the places of the models that have one of the targets and still count."""
        return [
            index
            for index, model in enumerate(self.models if targets else ())
            if self._model_weights()[index] and any(p.name in targets for p in model.free)
        ]
