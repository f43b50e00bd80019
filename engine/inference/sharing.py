"""One observer's conditions, fitted together with some parameters shared (Prins & Kingdom 2018).

The shared values are searched for, and at each try every condition's own parameters are refitted.
The work therefore grows only in proportion to the number of conditions.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy  # loads its slow submodules on first use
from scipy import special

from engine.arrays import Array, log
from engine.inference.censoring import parameter_estimate
from engine.inference.comparison import ModelFit, model_fit
from engine.inference.fitting import MaximumLikelihood
from engine.inference.optimiser import LikelihoodPoints, maximise
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.models.observations import Observations
from engine.models.parameters import Listed, Parameter

ConditionFit = tuple[Observations, ModelFit]  # a condition's trials, and the fit to them alone
_PLACES = np.linspace(0, 1, 2001)  # in a parameter's range
_SMOOTHING = 0.2  # of the draws' SD
_TAILS = 0.01


@dataclass(frozen=True)
class RatioTest:
    """A likelihood-ratio test of one value against a value for each condition.

    Attributes:
        deviance: Twice the log likelihood that separate values gain, over the variance ratio.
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

    variance_ratio = np.mean([alone.variance_ratio for _, alone in conditions])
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

    In each condition's posterior, what the others say of each shared parameter is its prior.
    The evidence and the maximum log likelihood stay those of each condition alone.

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
    log_likelihoods = {
        p.name: np.array([_marginal(p, alone.draws[:, column]) for _, alone in conditions])
        for column, p in enumerate(model.free)
        if p.name in shared
    }
    joint_fits: list[ModelFit] = []
    for index, ((data, alone), point) in enumerate(zip(conditions, points, strict=True)):
        unit = point.unit[0]
        informed = {
            p.name: _informed(p, np.delete(log_likelihoods[p.name], index, axis=0).sum(axis=0))
            for p in model.free
            if p.name in shared
        }
        parameters = tuple(informed.get(p.name, p) for p in model.parameters)
        best = MaximumLikelihood(replace(model, parameters=parameters), point, alone.log_likelihood)
        joint = model_fit(best, candidates, data, seed)
        # A shared parameter has one estimate, whose ends are judged against its own prior.
        estimates = {
            p.name: parameter_estimate(p, joint.draws[:, column], unit[column])
            for column, p in enumerate(model.free)
        }
        if joint_fits:
            estimates |= {name: joint_fits[0].estimates[name] for name in informed}
        joint_fits.append(replace(alone, estimates=estimates, draws=joint.draws, maxima=point))
    return joint_fits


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
            start = LikelihoodPoints.at(model, data, np.clip(alone.maxima.unit[:1], low, high))
            points.append(maximise(model, data, start, 30, (low, high), 1e-4))
        return points

    def cost(values: Array) -> tuple[float, Array]:
        points = refitted(values)
        slope = np.sum([point.gradient[0, columns] for point in points], axis=0)
        return -sum(point.log_likelihood[0] for point in points), -slope

    if not columns.any():
        return refitted(np.zeros(0))
    separate = np.array([alone.maxima.unit[0, columns] for _, alone in conditions])
    start = min(np.quantile(separate, [0, 0.5, 1], axis=0), key=lambda values: cost(values)[0])
    optimum = scipy.optimize.minimize(
        cost, start, jac=True, bounds=[(0, 1)] * len(start), options={"ftol": 1e-6, "maxfun": 40}
    )
    return refitted(optimum.x)


def _marginal(parameter: Parameter, draws: Array) -> Array:
    """Give a parameter's log likelihood at `_PLACES`, from its posterior draws in one condition."""
    # Among the prior's quantiles the prior is flat, so the draws' density is the likelihood.
    quantiles = parameter.cumulative(draws)
    sd = max(quantiles.std(), 1 / len(_PLACES))
    counts = np.histogram(quantiles, len(_PLACES), (0, 1), density=True)[0]
    density = scipy.ndimage.gaussian_filter1d(counts, _SMOOTHING * sd * len(_PLACES))
    places = parameter.cumulative(_PLACES)
    # Past the last draws, where conditions that disagree must meet, a normal's tails carry it on.
    tails = np.log(_TAILS / sd) - ((places - quantiles.mean()) / sd) ** 2 / 2
    return np.asarray(np.logaddexp(log(np.interp(places, _PLACES, density)), tails))


def _informed(parameter: Parameter, log_likelihood: Array) -> Parameter:
    """Multiply a parameter's prior by a likelihood at `_PLACES`."""
    weights = special.softmax(log_likelihood + parameter.log_density(_PLACES))
    return replace(parameter, values=parameter.at(_PLACES), prior=Listed(tuple(weights)))
