"""A model of choices and their times, reduced to what it says about the choices.

A track that also learnt from response times would need fewer trials if its model were exact, but
its thresholds go wrong when it is not. So tracks learn from choices, and times are fitted later.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from typing_extensions import override

from engine.arrays import Array, stream, take
from engine.models.candidates import Candidates
from engine.models.likelihoods import Categorical, Likelihood
from engine.models.model import Model
from engine.models.parameters import Parameter

_PROBES = 64  # stimuli and observers at which each parameter is varied
_ROUNDING = 1e-9


@dataclass(frozen=True)
class ChoiceAlone(Categorical):
    """The choice of a response that also has a time.

    Attributes:
        timed: The likelihood of both together.
    """

    timed: Likelihood = field(kw_only=True)

    @override
    def distribution(self, result: Any, shape: tuple[int, ...]) -> Array:
        upper = self.timed.probabilities(self.timed.distribution(result, shape))[1]
        return super().distribution(np.asarray(upper), shape)


def choices_alone(model: Model, candidates: Candidates) -> Model:
    """Give the model of the choices that a model of choices and times predicts.

    Args:
        model: Its likelihood is a `ChoiceAndTime`.
        candidates: The stimuli at which to try it.

    Returns:
        A model of responses of 0 and 1. A parameter that bears only on the times, such as a
        delay, is fixed at the middle of its grid.
    """
    model = replace(model, likelihood=ChoiceAlone(timed=model.likelihood))
    rng = stream(0)
    stimuli = take(candidates.columns, rng.integers(len(candidates), size=_PROBES))
    points = {p.name: rng.choice(p.values, _PROBES) for p in model.free}
    usual = model.predict(stimuli, points)
    parameters = []
    for parameter in model.parameters:
        other = model.predict(
            stimuli, points | {parameter.name: rng.choice(parameter.values, _PROBES)}
        )
        if np.abs(other - usual).max() > _ROUNDING:
            parameters.append(parameter)
        else:
            middle = parameter.values[[len(parameter.values) // 2]]
            parameters.append(Parameter(parameter.name, middle))
    return replace(model, parameters=tuple(parameters))
