"""Why a model that gives a density cannot account for some responses at all."""

import numpy as np

from engine.arrays import Array, take
from engine.errors import DesignError
from engine.inference.asymptotes import prior_points
from engine.inference.fitting import MaximumLikelihood
from engine.models.measured import ChoiceAndTime, Measured
from engine.models.model import Model
from engine.models.observations import Observations

_SLOW_S = 60  # a median time above this is likelier to be in ms, unless the model expects it


def require_seconds(model: Model, data: Observations) -> None:
    """Refuse response times that look like milliseconds, of which a fit would mean nothing.

    Raises:
        DesignError: If most times are over a minute, and beyond all that a typical observer gives.
    """
    if not isinstance(model.likelihood, ChoiceAndTime):
        return
    assert data.responses is not None
    median = np.median(data.responses[:, 1])
    if median > _SLOW_S and median > np.median(_span(model, data, 0, prior_points(model))[1]):
        raise DesignError(
            f"the response times look like milliseconds (their median is {median:g}), and the "
            "model takes seconds; say so with --time-unit ms, or time_unit under analysis"
        )


def why_impossible(best: MaximumLikelihood, data: Observations) -> str:
    """Name a response that has no chance even under a density's best fit, with the remedy."""
    model = best.model
    assert data.responses is not None
    distribution = model.distribution(data.stimuli, best.points)
    logs = model.likelihood.log_densities(distribution[:, None], data)[0]
    rows = np.flatnonzero(logs == logs.min())
    if isinstance(model.likelihood, ChoiceAndTime):
        row = int(rows[data.responses[rows, 1].argmin()])
        time = data.responses[row, 1]
        ends = np.random.default_rng(0).uniform(-1, 2, (256, len(model.free))).clip(0, 1)
        least = np.min(_span(model, data, row, model.at(ends))[0])
        if time < np.max(_span(model, data, row, best.points)[0]) + 1e-9:
            return (
                f"the fastest response took {time:g} s, and the {model.name} model allows no "
                f"response before its shortest delay, {least:g} s; give it a lapse rate, lower the "
                "range of its delay, or leave out such trials"
            )
    return (
        f"the {model.name} model gives zero probability to a response of "
        f"{', '.join(f'{value:g}' for value in np.ravel(data.responses[rows[0]]))}; check the "
        "units, widen its ranges, or mix its density with a broad one"
    )


def _span(
    model: Model, data: Observations, row: int, points: dict[str, Array]
) -> tuple[Array | float, Array | float]:
    assert isinstance(model.likelihood, Measured)
    distribution = model.distribution(take(data.stimuli, slice(row, row + 1)), points)
    low, high = model.likelihood.density(distribution).span()
    return low, high
