"""What a fitted density predicts for some trials taken together, to set beside their responses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Columns, stream, take, wrap
from engine.inference.proportions import Z95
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
    """Give a weighted mean and SD. With a period they are circular, in the values' own units.

    Args:
        values: Of shape (values,).
        weights: Of shape (..., values).
        period: One turn, if the values lie on a circle.

    Returns:
        The mean and the SD, of shape (2, ...).
    """
    shares = weights / weights.sum(axis=-1, keepdims=True)
    if not period:
        mean = shares @ values
        return np.array([mean, np.sqrt((shares * (values - mean[..., None]) ** 2).sum(axis=-1))])
    radians = 2 * np.pi / period
    pull = shares @ np.cos(radians * values) + 1j * (shares @ np.sin(radians * values))
    sd = np.sqrt(-2 * np.log(np.clip(np.abs(pull), 1e-12, 1)))
    return np.array([np.angle(pull) / radians, sd / radians])


def mean_and_sd_intervals(values: Array, period: float | None = None) -> Array:
    """Give the mean and the SD of some values, each with the ends of its 95% interval: (2, 3).

    The intervals are normal, with the jackknife's errors; for the SD, those of its logarithm.
    """
    mean, sd = mean_and_sd(values, np.ones(len(values)), period)
    groups = min(len(values), 50)
    if groups < 3:
        return np.array([[mean, np.nan, np.nan], [sd if groups > 1 else np.nan, np.nan, np.nan]])
    kept = stream(0).permutation(len(values)) % groups != np.arange(groups)[:, None]
    means, sds = mean_and_sd(values, kept, period)
    shifts = [wrap(means - mean, period) if period else means - mean, np.log(sds + 1e-300)]
    reach = Z95 * np.sqrt(groups - 1) * np.std(shifts, axis=1)[:, None] * [0, -1, 1]
    if period:
        reach[0] = reach[0].clip(-period / 2, period / 2)
    return np.array([mean + reach[0], sd * np.exp(reach[1].clip(-2, 2))])
