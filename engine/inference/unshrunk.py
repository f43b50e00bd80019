"""Estimates of rates that can be averaged and compared.

A rate near 0 has a posterior median that rises wherever the data say less, since its range stops
at 0. So does its maximum-likelihood estimate, though by less. Conditions that differ only in
precision would then seem to differ in the rate. One step of Fisher scoring, which may go below 0,
takes that bias out: a response's probability is linear in a rate, so the mean score is too.
"""

from collections.abc import Collection

import numpy as np

from engine.arrays import Array, take
from engine.inference.comparison import ModelFit
from engine.inference.optimiser import UNIFORM_PRECISION, LikelihoodPoints
from engine.models.measured import Measured
from engine.models.model import Model
from engine.models.observations import Observations

_MOST_STIMULI = 100
_TRACE = 0.9  # of one trial


def unshrunk_rates(
    model: Model, fitted: ModelFit, rates: Collection[str], data: Observations
) -> dict[str, float]:
    """Give each of some rates as it would be estimated if its range had no ends.

    Args:
        model: Any model.
        fitted: Its fit to these trials, from whose posterior medians the step is taken.
        rates: The names of some of its free parameters.
        data: The trials.
    """
    if not rates or fitted.log_likelihood == -np.inf:
        return {}
    unit = np.median(fitted.draws, axis=0)[None]
    score = LikelihoodPoints.at(model, data, unit).gradient[0]
    information = LikelihoodPoints.at(model, _expected(model, unit, data), unit).information[0]
    # The other parameters keep about to their ranges, where the data say little of them.
    ridge = [1e-3 if parameter.name in rates else UNIFORM_PRECISION for parameter in model.free]
    steps = np.linalg.solve(information + np.diag(ridge), score)
    found = {}
    # Where the likelihood is greatest at the lower end, the step must reach at least that far.
    places = np.where(fitted.maxima.unit[0] > 0, unit[0] + steps, np.minimum(unit[0] + steps, 0))
    for parameter, place in zip(model.free, places, strict=True):
        if parameter.name in rates and not parameter.logarithmic:
            rate = parameter.low + place * (parameter.high - parameter.low)
            # Where no response strays, a trace of a trial is left, much the same in everyone.
            found[parameter.name] = float(rate) if abs(rate) * data.trials > _TRACE else 0.0
    return found


def _expected(model: Model, unit: Array, data: Observations) -> Observations:
    """The responses that the model expects. The observed ones may hold no stray one at all."""
    points = model.at(unit)
    if isinstance(model.likelihood, Measured):
        rows, repeats = data.typical_rows(_MOST_STIMULI)
        stimuli = take(data.stimuli, rows)
        one = model.likelihood.expected(stimuli, model.distribution(stimuli, points))
        return Observations(stimuli, one.counts * repeats[:, None], one.responses)
    chances = model.predict(data.stimuli, points).T
    return Observations(data.stimuli, chances * data.counts.sum(axis=1, keepdims=True))
