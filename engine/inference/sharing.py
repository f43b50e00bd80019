"""One observer's conditions, fitted together with some parameters shared (Prins & Kingdom 2018).

The shared values are searched for, and at each try every condition's own parameters are refitted.
The work therefore grows only in proportion to the number of conditions.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy  # loads scipy.optimize, which is slow, on first use
from scipy import special

from engine.arrays import Array
from engine.inference.censoring import OpenSide, side_at_limit
from engine.inference.comparison import DRAWS, ModelFit, particle_sample, widened
from engine.inference.optimiser import LikelihoodPoints, maximise
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.models.observations import Observations
from engine.models.parameters import Listed, Parameter

ConditionFit = tuple[Observations, ModelFit]  # a condition's trials, and the fit to them alone
_NEAR_END = 0.1


@dataclass(frozen=True)
class RatioTest:
    """A likelihood-ratio test of one value against a value for each condition.

    Attributes:
        deviance: Twice the log likelihood that separate values gain, less what drift explains.
        freedom: How many more parameters they take.
    """

    deviance: float
    freedom: int

    @property
    def p(self) -> float:
        """The p of the test, from the χ² distribution."""
        return float(special.chdtrc(self.freedom, max(self.deviance, 0)))

    @property
    def aic_gain(self) -> float:
        """By how much separate values lower the AIC."""
        return self.deviance - 2 * self.freedom


def parameter_tests(
    model: Model, conditions: Sequence[ConditionFit], shared: Collection[str]
) -> dict[str, RatioTest]:
    """Test each free parameter for a difference between one observer's conditions.

    Args:
        model: The model that is fitted to all the conditions.
        conditions: Two or more conditions.
        shared: The parameters that have one value in all of them, while another is tested.

    Returns:
        The tests, by the parameter's name.
    """

    @cache
    def log_likelihood(names: frozenset[str]) -> float:
        return float(sum(point.log_likelihood[0] for point in _maximum(model, conditions, names)))

    variance_ratio = np.mean([alone.overdispersion**2 for _, alone in conditions])
    tests = {}
    for parameter in model.free:
        apart = log_likelihood(frozenset(shared) - {parameter.name})
        together = log_likelihood(frozenset(shared) | {parameter.name})
        deviance = 2 * max(apart - together, 0) / variance_ratio
        tests[parameter.name] = RatioTest(float(deviance), len(conditions) - 1)
    return tests


def with_shared(
    model: Model,
    candidates: Candidates,
    conditions: Sequence[ConditionFit],
    shared: Collection[str],
    seed: int = 0,
) -> list[ModelFit]:
    """Fit one observer's conditions together, with some parameters shared.

    Intervals are credible ones, with the other conditions as a normal prior on what is shared.
    The evidence and the tests of fit stay those of each condition alone.

    Args:
        model: The model that is fitted to all the conditions.
        candidates: The study's stimuli.
        conditions: Two or more conditions.
        shared: The parameters that have one value in all of them.
        seed: Fixes the posterior draws.

    Returns:
        Each condition's fit, with the estimates of the joint one.
    """
    points = _maximum(model, conditions, shared)
    is_shared = [p.name in shared for p in model.free]
    slopes = np.array([point.gradient[0] for point in points])
    information = np.array([_information(point, is_shared) for point in points])
    joint_fits: list[ModelFit] = []
    for index, ((data, alone), point) in enumerate(zip(conditions, points, strict=True)):
        unit = point.unit[0]
        others_slope = np.delete(slopes, index, axis=0).sum(axis=0)
        others_information = np.delete(information, index, axis=0).sum(axis=0)
        informed = {
            p.name: _informed(p, unit[column], others_slope[column], others_information[column])
            for column, p in enumerate(model.free)
            if p.name in shared
        }
        parameters = tuple(informed.get(p.name, p) for p in model.parameters)
        sample = particle_sample(replace(model, parameters=parameters), candidates, data, seed)
        draws = widened(sample.resampled(DRAWS), alone.overdispersion)
        low, high = np.quantile(draws, [0.025, 0.975], axis=0)
        ends = model.at(np.array([np.minimum(low, unit), np.maximum(high, unit)]))
        intervals = {name: (float(pair[0]), float(pair[1])) for name, pair in ends.items()}
        if joint_fits:  # a shared parameter has one interval
            intervals |= {name: joint_fits[0].intervals[name] for name in informed}
        censored: dict[str, OpenSide] = {
            p.name: "" if p.name in informed else _joint_side(p, alone, unit[i], low[i], high[i])
            for i, p in enumerate(model.free)
        }
        estimate = {name: float(values[0]) for name, values in model.at(point.unit).items()}
        joint_fits.append(
            replace(
                alone,
                parameters=alone.parameters | estimate,
                unit=unit,
                intervals=intervals,
                censored=censored,
                means={name: sample.posterior.mean(name) for name in estimate},
                draws=draws,
            )
        )
    return joint_fits


def _joint_side(
    parameter: Parameter, alone: ModelFit, estimate: float, low: float, high: float
) -> OpenSide:
    """A side stays open only if the joint fit, in unit coordinates, still comes near that end."""
    before = alone.censored[parameter.name]
    below = estimate < 1e-6 or (before in ("below", "both") and low < _NEAR_END)
    above = estimate > 1 - 1e-6 or (before in ("above", "both") and high > 1 - _NEAR_END)
    ends = parameter.at(np.array([0 if below else 0.5, 1 if above else 0.5]))
    return side_at_limit(parameter, *ends)


def _maximum(
    model: Model, conditions: Sequence[ConditionFit], shared: Collection[str]
) -> list[LikelihoodPoints]:
    """Find each condition's point at the joint maximum."""
    columns = np.array([p.name in shared for p in model.free])

    def refitted(values: Array) -> list[LikelihoodPoints]:
        low = np.zeros(len(columns))
        high = np.ones(len(columns))
        low[columns] = high[columns] = values
        points = []
        for data, alone in conditions:
            start = LikelihoodPoints.at(model, data, np.clip(alone.unit[None], low, high))
            points.append(maximise(model, data, start, 30, (low, high), 1e-4))
        return points

    def cost(values: Array) -> tuple[float, Array]:
        points = refitted(values)
        slope = np.sum([point.gradient[0, columns] for point in points], axis=0)
        return -sum(point.log_likelihood[0] for point in points), -slope

    if not columns.any():
        return refitted(np.zeros(0))
    separate = np.array([alone.unit[columns] for _, alone in conditions])
    start = min(np.quantile(separate, [0, 0.5, 1], axis=0), key=lambda values: cost(values)[0])
    optimum = scipy.optimize.minimize(
        cost, start, jac=True, bounds=[(0, 1)] * len(start), options={"ftol": 1e-6, "maxfun": 40}
    )
    return refitted(optimum.x)


def _information(point: LikelihoodPoints, is_shared: Sequence[bool]) -> Array:
    """Give the information about each shared parameter, once the others are refitted."""
    rest = ~np.array(is_shared)
    information = point.information[0]
    rest_precision = point.precision[0][rest][:, rest]
    explained = information[:, rest] @ np.linalg.solve(rest_precision, information[rest])
    return np.asarray(np.diag(information - explained))


def _informed(parameter: Parameter, unit: float, slope: float, information: float) -> Parameter:
    """Multiply a parameter's prior by a likelihood whose logarithm is quadratic about `unit`."""
    places = np.linspace(0, 1, 2001)
    logs = slope * (places - unit) - information * (places - unit) ** 2 / 2
    weights = special.softmax(logs + parameter.log_density(places))
    return replace(parameter, values=parameter.at(places), prior=Listed(tuple(weights)))
