"""Common causes of a poor fit to continuous responses, which a warning can name."""

from operator import itemgetter

import numpy as np

from engine.arrays import Array
from engine.inference.censoring import OpenSide
from engine.inference.fitting import MaximumLikelihood
from engine.inference.residuals import Residuals
from engine.inference.roles import moved_fields
from engine.models.candidates import Candidates
from engine.models.measured import Continuous
from engine.models.model import Model
from engine.models.observations import Observations
from engine.models.parameters import Parameter

_PILED = 0.02  # of the responses, at the least
_TIMES_ITS_NEIGHBOURS = 3
_OUTLYING = 0.02  # the chance of any one response so far out, under a true model
_MOST_OUTLYING = 0.05  # of the responses; more are a wrong shape


def piled_up_end(model: Model, data: Observations) -> tuple[float, int] | None:
    """Find a least or greatest response along a line that came far more often than those near it.

    Returns:
        Its value and its count; None if there is none.
    """
    if not isinstance(model.likelihood, Continuous) or model.likelihood.period:
        return None
    assert data.responses is not None
    return largest_pile(data.responses)


def largest_pile(responses: Array) -> tuple[float, int] | None:
    """Give the larger of the ends that are `piled_up`, unless it holds hardly any responses."""
    ends = [end for end in piled_up(responses).values() if end[1] > _PILED * len(responses)]
    return max(ends, key=itemgetter(1), default=None)


def piled_up(responses: Array) -> dict[OpenSide, tuple[float, int]]:
    """Give the value and the count of each extreme response that far outnumbers those near it."""
    values, counts = np.unique(responses[np.isfinite(responses)], return_counts=True)
    ends: dict[OpenSide, tuple[float, int]] = {}
    ways: dict[OpenSide, int] = {"below": 1, "above": -1}
    for side, step in ways.items() if len(values) else ():
        count, *near = counts[::step][:3].tolist()
        if count > _TIMES_ITS_NEIGHBOURS * (max(near, default=1) + 1):
            ends[side] = (float(values[::step][0]), count)
    return ends


def outliers(best: MaximumLikelihood, data: Observations) -> list[int]:
    """List the rows of a few responses that lie far out in their density, the furthest first."""
    if not isinstance(best.model.likelihood, Continuous) or best.log_likelihood == -np.inf:
        return []
    ranks = Residuals.of_trials(best.model, best.unit, data).ranks
    tails = 2 * np.minimum(ranks, 1 - ranks)
    count = int((tails * len(data) < _OUTLYING).sum())
    return tails.argsort()[:count].tolist() if count <= _MOST_OUTLYING * len(data) + 1 else []


def on_seam(model: Model, candidates: Candidates, parameter: Parameter, draws: Array) -> bool:
    """Say whether an angle's range goes round the circle, and its posterior is where the ends meet.

    Args:
        model: A model of continuous responses.
        candidates: The study's stimuli.
        parameter: One of its free parameters.
        draws: From that one's posterior, in unit coordinates.
    """
    assert isinstance(model.likelihood, Continuous)
    period = model.likelihood.period
    if (
        not period
        or parameter.logarithmic
        or not 0.9 < (parameter.high - parameter.low) / period < 1.1
    ):
        return False
    near_an_end = np.mean(np.abs(draws - 0.5) > 0.4) > 0.5
    return bool(near_an_end and "mean" in moved_fields(model, candidates, parameter))
