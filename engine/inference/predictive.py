"""What a fitted density predicts for some trials taken together, to set beside their responses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Columns, stream, take
from engine.models.measured import Continuous, Measured
from engine.models.model import Model
from engine.models.observations import Observations

_FOLLOWS = 0.25  # of the variance of the model's centres, the most that a target leaves over
_FEW_LEVELS = 12


@dataclass(frozen=True)
class Prediction:
    """One observer's distribution of responses, over a mixture of stimuli.

    Attributes:
        model: A model that gives a density.
        stimuli: The stimuli of the mixture, each of shape (rows,).
        trials: How many trials each of those stands for.
        distribution: The model's at each, (components, rows).
        targets: What is taken off a continuous response at each, to make it an error.
    """

    model: Model
    stimuli: Columns
    trials: Array
    distribution: Array
    targets: Array

    @classmethod
    def of(
        cls, model: Model, unit: Array, data: Observations, target: str | None, most: int
    ) -> "Prediction":
        """Predict some trials.

        Args:
            model: A model that gives a density.
            unit: Its parameters in unit coordinates, (free,).
            data: The trials.
            target: The dimension from which responses are measured, if any.
            most: If there are more stimuli, this many trials stand in for all.
        """
        rows, trials = data.typical_rows(most)
        stimuli = take(data.stimuli, rows)
        distribution = model.distribution(stimuli, model.at(unit[None]))
        return cls(model, stimuli, trials, distribution, stimuli.get(target or "", 0 * trials))

    def responses(self) -> tuple[Array, Array]:
        """Give responses that stand for the mixture, (responses, columns), and their weights."""
        assert isinstance(self.model.likelihood, Measured)
        expected = self.model.likelihood.expected(self.stimuli, self.distribution)
        assert expected.responses is not None
        responses = expected.responses - self.targets[:, None, None]
        return np.vstack(list(responses)), np.ravel(expected.counts * self.trials[:, None])

    def densities(self, responses: Array) -> Array:
        """Give the mixture's density at some responses, (responses, columns), times its trials."""
        table = responses + self.targets[:, None, None]
        runs = Observations(self.stimuli, np.ones(table.shape[:2]), table)
        logs = self.model.likelihood.log_densities(self.distribution[:, None], runs)
        return np.asarray(self.trials @ np.exp(logs).reshape(table.shape[:2]))


def find_target(model: Model, unit: Array, data: Observations, among: Sequence[str]) -> str | None:
    """Find a dimension that a continuous response's centre follows one for one, if there is one.

    Along a line, one with few levels does not count, since each level can be drawn by itself.

    Args:
        model: A model that gives a density.
        unit: Its parameters in unit coordinates, (free,).
        data: The trials.
        among: The numeric dimensions that vary.
    """
    likelihood = model.likelihood
    if not isinstance(likelihood, Continuous):
        return None
    period = likelihood.period
    stimuli = take(data.stimuli, stream(0).permutation(len(data))[:200])
    centres = likelihood.density(model.distribution(stimuli, model.at(unit[None]))).centre()

    def variance(values: Array) -> float:
        mean = mean_and_sd(values, np.ones(len(values)), period)[0]
        return float(np.mean(likelihood.in_turn(values - mean) ** 2))

    left_over = {
        name: variance(centres - stimuli[name])
        for name in among
        if period or len(np.unique(stimuli[name])) > _FEW_LEVELS
    }
    best = min(left_over, key=left_over.__getitem__, default=None)
    return best if best and left_over[best] < _FOLLOWS * variance(centres) else None


def mean_and_sd(values: Array, weights: Array, period: float | None = None) -> Array:
    """Give a weighted mean and SD. With a period they are circular, in the values' own units."""
    if not period:
        mean = np.average(values, weights=weights)
        return np.array([mean, np.sqrt(np.average((values - mean) ** 2, weights=weights))])
    radians = 2 * np.pi / period
    pull = np.average(np.exp(1j * radians * values), weights=weights)
    sd = np.sqrt(-2 * np.log(np.clip(np.abs(pull), 1e-12, 1)))
    return np.array([np.angle(pull) / radians, sd / radians])
