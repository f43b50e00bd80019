"""One observer's conditions, fitted together with some parameters shared (Prins & Kingdom 2018).

The shared values are searched for, and at each try every condition's own parameters are refitted.
The work therefore grows only in proportion to the number of conditions.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # loads scipy.optimize, which is slow, on first use
from scipy import special

from engine.arrays import Array
from engine.inference.censoring import OpenSide, side_at_limit
from engine.inference.comparison import DRAWS, Verdict, particle_sample, widened
from engine.inference.optimiser import LikelihoodPoints, maximise
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.models.observations import Observations
from engine.models.parameters import Listed, Parameter

Condition = tuple[Observations, Verdict]  # its trials, and the model's fit to them alone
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
        """From the χ² distribution."""
        return float(special.chdtrc(self.freedom, max(self.deviance, 0)))

    @property
    def aic_gain(self) -> float:
        """By how much separate values lower the AIC."""
        return self.deviance - 2 * self.freedom


def parameter_tests(
    model: Model, conditions: Sequence[Condition], shared: Collection[str]
) -> dict[str, RatioTest]:
    """Test each free parameter for a difference, with the others shared or free as they are."""
    heights: dict[frozenset[str], float] = {}
    drifting, tests = np.mean([verdict.widening**2 for _, verdict in conditions]), {}
    for name in (parameter.name for parameter in model.free):
        apart, together = frozenset(shared) - {name}, frozenset(shared) | {name}
        for names in {apart, together} - heights.keys():
            heights[names] = sum(p.log_likelihood[0] for p in _maximum(model, conditions, names))
        deviance = 2 * max(heights[apart] - heights[together], 0) / drifting
        tests[name] = RatioTest(float(deviance), len(conditions) - 1)
    return tests


def with_shared(
    model: Model,
    candidates: Candidates,
    conditions: Sequence[Condition],
    shared: Collection[str],
    seed: int = 0,
) -> list[Verdict]:
    """Give each condition's verdict with the estimates of the joint fit.

    Intervals are credible ones, with the other conditions as a normal prior on what is shared.
    The evidence and the tests of fit stay those of each condition alone.
    """
    points, verdicts = _maximum(model, conditions, shared), list[Verdict]()
    slopes = np.array([point.gradient[0] for point in points])
    columns = [p.name in shared for p in model.free]
    information = np.array([_information(point, columns) for point in points])
    for index, ((data, verdict), point) in enumerate(zip(conditions, points, strict=True)):
        others = [np.delete(values, index, axis=0).sum(axis=0) for values in (slopes, information)]
        informed = {
            p.name: _informed(p, point.unit[0, column], others[0][column], others[1][column])
            for column, p in enumerate(model.free)
            if p.name in shared
        }
        parameters = tuple(informed.get(p.name, p) for p in model.parameters)
        sample = particle_sample(replace(model, parameters=parameters), candidates, data, seed)
        draws = widened(sample.resampled(DRAWS), verdict.widening)
        low, high = np.quantile(draws, [0.025, 0.975], axis=0)
        ends = model.at(np.array([np.minimum(low, point.unit[0]), np.maximum(high, point.unit[0])]))
        intervals = {name: (float(low), float(high)) for name, (low, high) in ends.items()}
        common = {name: verdicts[0].intervals[name] for name in informed if verdicts}
        estimate = {name: float(values[0]) for name, values in model.at(point.unit).items()}
        verdicts.append(
            replace(
                verdict,
                parameters=verdict.parameters | estimate,
                unit=point.unit[0],
                intervals=intervals | common,
                censored={
                    p.name: "" if p.name in informed else _joint_side(p, verdict, *unit_ends)
                    for p, *unit_ends in zip(model.free, point.unit[0], low, high, strict=True)
                },
                means={name: sample.posterior.mean(name) for name in estimate},
                draws=draws,
            )
        )
    return verdicts


def _joint_side(
    parameter: Parameter, alone: Verdict, estimate: float, low: float, high: float
) -> OpenSide:
    """A side stays open only if the joint fit, in unit coordinates, still comes near that end."""
    before = alone.censored[parameter.name]
    below = estimate < 1e-6 or (before in ("below", "both") and low < _NEAR_END)
    above = estimate > 1 - 1e-6 or (before in ("above", "both") and high > 1 - _NEAR_END)
    ends = parameter.at(np.array([0 if below else 0.5, 1 if above else 0.5]))
    return side_at_limit(parameter, *ends)


def _maximum(
    model: Model, conditions: Sequence[Condition], shared: Collection[str]
) -> list[LikelihoodPoints]:
    """Each condition's point at the joint maximum."""
    columns = np.array([p.name in shared for p in model.free])

    def refitted(values: Array) -> list[LikelihoodPoints]:
        low, high = np.zeros(len(columns)), np.ones(len(columns))
        low[columns] = high[columns] = values
        starts = [LikelihoodPoints.at(model, d, np.clip(v.unit[None], low, high)) for d, v in conditions]
        return [
            maximise(model, data, start, 30, (low, high), 1e-4)
            for (data, _), start in zip(conditions, starts, strict=True)
        ]

    def cost(values: Array) -> tuple[float, Array]:
        points = refitted(values)
        slope = np.sum([point.gradient[0, columns] for point in points], axis=0)
        return -sum(point.log_likelihood[0] for point in points), -slope

    if not columns.any():
        return refitted(np.zeros(0))
    own = np.array([verdict.unit[columns] for _, verdict in conditions])
    start = min(np.quantile(own, [0, 0.5, 1], axis=0), key=lambda values: cost(values)[0])
    bounds, options = [(0, 1)] * len(start), {"ftol": 1e-6, "maxfun": 40}
    return refitted(
        scipy.optimize.minimize(cost, start, jac=True, bounds=bounds, options=options).x
    )


def _information(point: LikelihoodPoints, shared: Sequence[bool]) -> Array:
    """About each shared parameter, once the condition's own are refitted."""
    own, curvature = ~np.array(shared), point.information[0]
    explained = curvature[:, own] @ np.linalg.solve(point.precision[0][own][:, own], curvature[own])
    return np.asarray(np.diag(curvature - explained))


def _informed(parameter: Parameter, unit: float, slope: float, information: float) -> Parameter:
    """The parameter with its prior times a likelihood that is quadratic about `unit`."""
    places = np.linspace(0, 1, 2001)
    logs = slope * (places - unit) - information * (places - unit) ** 2 / 2
    weights = special.softmax(logs + parameter.log_density(places))
    return replace(parameter, values=parameter.at(places), prior=Listed(tuple(weights)))
