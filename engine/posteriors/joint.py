"""The posterior over the candidate models and their parameters, as a track keeps it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from engine.arrays import Array
from engine.models.candidates import Candidates
from engine.models.likelihoods import Response
from engine.posteriors.loading import kernel
from engine.posteriors.posterior import Posterior
from engine.posteriors.running import PriorPoints, Shown, running_posterior

_ROUNDING = 2.5e-7  # of a float32 prediction or entropy


class JointPosterior:
    """Each model's posterior, together with the models' prior probabilities.

    Args:
        priors: Each model's prior over its parameters.
        log_priors: The models' log prior probabilities, of shape (models,).
        candidates: The stimuli to choose from.
    """

    def __init__(
        self, priors: Sequence[PriorPoints], log_priors: Array, candidates: Candidates
    ) -> None:
        self.models = [prior.model for prior in priors]
        self._log_priors = log_priors
        self._candidates = candidates
        self._running = [running_posterior(prior) for prior in priors]
        self._weights: Array | None = None  # the models', once a choice has asked for them

    @property
    def posteriors(self) -> list[Posterior]:
        """Each model's posterior as it is now."""
        return [running.posterior for running in self._running]

    def posterior(self, model: int) -> Posterior:
        """Give one of `posteriors` by its index, which is quicker than making them all."""
        return self._running[model].posterior

    @property
    def log_evidence(self) -> list[float]:
        """Each model's log evidence, in nats."""
        return [running.log_evidence for running in self._running]

    def learn(self, stimulus: Shown, response: Response) -> bool:
        """Update every model with a trial.

        Returns:
            False if there are models and none allows the response. Nothing is then updated.
        """
        candidate = self._candidates.find(stimulus)
        rows = []
        allowed = not self._running
        for running in self._running:
            row = running.row(stimulus, candidate)
            rows.append((running, row))
            allowed = allowed or running.allows(stimulus, row, response)
        if not allowed:
            return False
        for running, row in rows:
            running.learn(stimulus, row, response)
        self._weights = None
        return True

    def information(
        self, about_model: bool, targets: tuple[str, ...], rows: Array | None = None
    ) -> Array:
        """Give the exact information gain: I(model; r) + Σ P(model) I(targets; r | model).

        Args:
            about_model: Whether the first term counts.
            targets: The parameters of the second term, if any.
            rows: The candidates to work it out for; by default, all.

        Returns:
            The gains in nats, of shape (rows,).
        """
        rows = np.arange(len(self._candidates)) if rows is None else np.asarray(rows, np.int64)
        weights = self._model_weights()
        gains = np.zeros(len(rows))
        if about_model:
            predictions = np.zeros((len(weights), self.models[0].outcomes, len(rows)))
            for index, running in enumerate(self._running):
                if weights[index]:
                    running.predict(rows, predictions[index])
            gains = kernel().information(weights, predictions)
        for index in self._models_with(targets):
            gains += weights[index] * self._running[index].information(targets, rows)
        return gains

    def most_informative(
        self, about_model: bool, targets: tuple[str, ...], allowed: Array
    ) -> Array:
        """List candidates that may be the most informative, and are surely within 0.1% of it.

        Every gain is estimated first, with a bound on its error. Exact gains are worked out only
        if those bounds are too wide to vouch for any candidate.

        Args:
            about_model: As for `information`.
            targets: As for `information`.
            allowed: Which candidates may be chosen, of shape (candidates,).

        Returns:
            One or more rows, among which a rule should pick at random.
        """
        rows, good_enough = self._contenders(about_model, targets, allowed)
        if good_enough:
            return rows
        return kernel().best(self.information(about_model, targets, rows), rows)  # type: ignore[no-any-return]

    def _contenders(
        self, about_model: bool, targets: tuple[str, ...], allowed: Array
    ) -> tuple[Array, bool]:
        """Estimate every candidate's gain, and give the result of `kernel.contenders`."""
        weights = self._model_weights()
        predictions, errors, gains = self._estimates
        fine = bool(targets)
        for index, weight in enumerate(weights.tolist()):
            if weight:
                estimate = self._running[index].estimator(fine)
                errors[index] = _ROUNDING + estimate(predictions[index])
            else:
                errors[index] = predictions[index] = 0
        if targets:
            gains = np.zeros(gains.shape)
            remaining = np.empty(len(allowed))
            for index in self._models_with(targets):
                slack = _ROUNDING + self._running[index].estimate_entropy(targets, remaining)
                kernel().add_gain(
                    predictions[index], errors[index], remaining, slack, weights[index], gains
                )
        compared = weights if about_model else np.empty(0)
        return kernel().contenders(compared, predictions, errors, gains, allowed)  # type: ignore[no-any-return]

    @cached_property
    def _estimates(self) -> tuple[Array, Array, Array]:
        """Room for the models' predictions and their errors, and gains that are all zero."""
        shape = (len(self.models), self.models[0].outcomes, len(self._candidates))
        return np.empty(shape), np.empty(shape[0]), np.zeros((2, shape[2]))

    def _model_weights(self) -> Array:
        if self._weights is None:
            self._weights = self._log_priors + self.log_evidence
            kernel().hypothesis_weights(self._weights)
        return self._weights

    def _models_with(self, targets: tuple[str, ...]) -> list[int]:
        """List the indices of the models that have one of the targets and still count."""
        if not targets:
            return []
        weights = self._model_weights()
        return [
            index
            for index, model in enumerate(self.models)
            if weights[index] and any(p.name in targets for p in model.free)
        ]
