"""Tests of what a fit takes for granted: one curve for the whole session, and for either side.

Each is a score test (Rao 1948) of terms that are added to the model, with its own parameters
allowed for (Neyman 1959). A trial's score is a martingale difference whichever rule chose its
stimulus, so the tests hold after adaptive trials too.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from engine.arrays import Array
from engine.inference.censoring import Estimate, parameter_estimate
from engine.inference.fitting import fit
from engine.inference.importance import importance_sample
from engine.inference.optimiser import UNIFORM_PRECISION, difference_probes
from engine.inference.residuals import Residuals
from engine.models.model import Model
from engine.models.observations import Observations

_LEAST_PROBABILITY = 0.01  # keeps one slip on an easy trial from deciding a test
_ALIKE = 25  # trials, at least, whose scores give one variance
_MOST_BINS = 8  # of each dimension
# No name in a config has a space.
_PROGRESS = "share of session"
_FINAL = "final value"


class ScoreTest(NamedTuple):
    """The result of a score test.

    Attributes:
        chi_square: Its statistic.
        df: Its degrees of freedom; 0 if the trials cannot test the terms.
        z: With one degree of freedom, the statistic's signed root.
    """

    chi_square: float
    df: int
    z: float

    @property
    def p(self) -> float:
        """The probability of so large a statistic if the added terms are 0."""
        return float(special.chdtrc(self.df, self.chi_square)) if self.df else np.nan


class TrialScores:
    """A fitted model's predictions for single trials, and their slopes.

    Args:
        model: Any model of choices.
        unit: Its fitted parameters in unit coordinates, (free,).
        trials: The trials, one in each row.
    """

    def __init__(self, model: Model, unit: Array, trials: Observations) -> None:
        probes, step = difference_probes(model, unit[None])
        table = model.predict(trials.stimuli, probes)
        table = np.broadcast_to(
            table.reshape(model.outcomes, len(unit) + 1, -1),
            (model.outcomes, len(unit) + 1, len(trials)),
        )
        self._names = [parameter.name for parameter in model.free]
        self._predicted = table[:, 0]  # (outcomes, trials)
        self._slopes = (table[:, 1:] - table[:, :1]) / step[0, :, None]  # (outcomes, free, trials)
        self._responses = trials.counts.T

    @property
    def residuals(self) -> Array:
        """Whether each trial got the highest response, less the probability of that."""
        return np.asarray(self._responses[-1] - self._predicted[-1])

    def change(self, name: str, progress: Array) -> ScoreTest:
        """Test whether a parameter changes steadily through the session.

        Args:
            name: A free parameter.
            progress: Each trial's place in its session, from 0 to 1.

        Returns:
            The test. Its z is positive if the parameter rises.
        """
        slopes = self._slopes[:, self._names.index(name)]
        return self._test((slopes * (progress - progress.mean()))[:, None])

    def dependence(self, levels: Array) -> ScoreTest:
        """Test whether the highest response is likelier at some levels of a column than at others.

        Args:
            levels: Each trial's level, numbered from 0.

        Returns:
            The test. With two levels, its z is positive if the response is likelier at the second.
        """
        is_highest = np.arange(len(self._predicted))[:, None] == len(self._predicted) - 1
        in_log_odds = self._predicted * (is_highest - self._predicted[-1])
        return self._test(in_log_odds[:, None] * _centred(levels))

    def _test(self, added: Array) -> ScoreTest:
        """Test terms whose slopes are of shape (outcomes, terms, trials)."""
        slopes = np.concatenate([self._slopes, added], axis=1)
        weighted = slopes / np.maximum(self._predicted, _LEAST_PROBABILITY)[:, None]
        weighted -= (weighted * self._predicted[:, None]).sum(axis=0)  # so that each has mean 0
        scores = np.einsum("okt,ot->k", weighted, self._responses)
        variances = np.einsum("okt,ot,olt->kl", weighted, self._predicted, weighted, optimize=True)
        return _beyond_own(scores, variances, len(self._names))


class DensityScores:
    """The same tests as `TrialScores` makes, with the same arguments, for a density.

    Their variances are those of the observed scores, were they shuffled among trials at like
    stimuli. One wild response therefore cannot decide a test.

    Attributes:
        residuals: Each choice less its probability; with no choice, each response's rank less ½.
    """

    def __init__(self, model: Model, unit: Array, trials: Observations) -> None:
        ranks, choices, self._scores = Residuals.of_trials(model, unit, trials)
        self._names = [parameter.name for parameter in model.free]
        self.residuals = ranks - 0.5 if choices is None else choices
        varying = [values for values in trials.stimuli.values() if np.ptp(values)]
        bins = int(np.clip((len(trials) / _ALIKE) ** (1 / max(len(varying), 1)), 1, _MOST_BINS))
        self._strata = np.zeros(len(trials), int)
        for values in varying:
            edges = np.quantile(values, np.arange(1, bins) / bins)
            self._strata = bins * self._strata + np.digitize(values, edges)

    def change(self, name: str, progress: Array) -> ScoreTest:
        """Test whether a parameter changes steadily through the session."""
        return self._test(self._scores[self._names.index(name)], (progress - progress.mean())[None])

    def dependence(self, levels: Array) -> ScoreTest:
        """Test whether the responses are higher at some levels of a column than at others."""
        return self._test(self.residuals, _centred(levels))

    def _test(self, score: Array, weights: Array) -> ScoreTest:
        """Test terms whose scores are one score, (trials,), times weights, (terms, trials)."""
        scores = np.vstack([self._scores, np.broadcast_to(score, weights.shape)])
        scores -= scores.mean(axis=1, keepdims=True)  # it is not 0 where a bound holds a fit back
        weights = np.vstack([np.ones(self._scores.shape), weights])
        variances = np.zeros((len(scores), len(scores)))
        for stratum in np.unique(self._strata):
            own, weighted = (each[:, self._strata == stratum] for each in (scores, weights))
            variances += (own @ own.T) * (weighted @ weighted.T) / own.shape[1]
        return _beyond_own((scores * weights).sum(axis=1), variances, len(self._names))


def _centred(levels: Array) -> Array:
    """Mark the trials of each level but the first, (levels − 1, trials), with a mean of 0."""
    members = (levels == np.unique(levels)[1:, None]).astype(float)
    return np.asarray(members - members.mean(axis=1, keepdims=True))


def _beyond_own(scores: Array, variances: Array, parameters: int) -> ScoreTest:
    """Test the scores that follow those of the model's own parameters, allowing for those."""
    own = slice(parameters)
    new = slice(parameters, None)
    precision = variances[own, own] + UNIFORM_PRECISION * np.eye(parameters)
    explained = np.linalg.solve(precision, variances[own, new]).T
    score = scores[new] - explained @ scores[own]
    spreads, axes = np.linalg.eigh(variances[new, new] - explained @ variances[own, new])
    testable = spreads > 1e-9
    z = (score @ axes)[testable] / np.sqrt(spreads[testable])
    chi_square = float(z @ z)
    signed = np.sign(score[0]) * np.sqrt(chi_square) if len(score) == len(z) == 1 else np.nan
    return ScoreTest(chi_square, len(z), float(signed))


def first_and_last(
    model: Model, name: str, trials: Observations, progress: Array, seed: int = 0
) -> tuple[Estimate, Estimate]:
    """Estimate a parameter at the start and at the end of a session, if it changes steadily.

    Args:
        model: Any model.
        name: A free parameter. On a logarithmic grid it changes by equal ratios.
        trials: The trials, one in each row.
        progress: Each trial's place in its session, from 0 to 1.
        seed: Fixes the draws.
    """
    column = [parameter.name for parameter in model.free].index(name)
    parameter = model.free[column]
    fed = [argument for argument, source in model.arguments.items() if source == name]

    def changing(**arguments: Array) -> Any:
        share = arguments.pop(_PROGRESS)
        last = arguments.pop(_FINAL)
        first = arguments[fed[0]]
        if parameter.logarithmic:
            now = first * (last / first) ** share
        else:
            now = first + (last - first) * share
        return model.function(**arguments | dict.fromkeys(fed, now))

    extended = replace(
        model,
        function=changing,
        arguments={**model.arguments, _PROGRESS: _PROGRESS, _FINAL: _FINAL},
        parameters=(*model.parameters, replace(parameter, name=_FINAL)),
    )
    data = replace(trials, stimuli={**trials.stimuli, _PROGRESS: progress})
    best = fit(extended, data, starts=20, seed=seed)
    draws = importance_sample(best, data, seed).resampled(2000)
    first, last = (parameter_estimate(parameter, draws[:, i], best.unit[i]) for i in (column, -1))
    return first, last
