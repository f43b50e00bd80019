"""What each of a model's parameters does, found from the model's structure and not from names."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engine.arrays import Array, stream, take
from engine.inference.asymptotes import asymptotes, prior_points
from engine.inference.censoring import OpenSide
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.models.parameters import Parameter

_STIMULI = 200
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Roles:
    """The parameters that the analysis treats in a way of their own.

    Attributes:
        guess: Those that raise the curve's floor and leave its ceiling.
        lapse: Those that lower its ceiling.
        sensitivity: Those, other than the rates, that bring every answer nearer to chance as they
            rise or as they fall, such as a threshold or an SD. Answers that ignore the stimulus
            bound these from one side, and say nothing about the others. Each is given with the
            side on which chance lies.
        location: Those that make one response likelier at every stimulus, such as a threshold or
            a PSE. Answers that are all alike say nothing about the others.
    """

    guess: frozenset[str]
    lapse: frozenset[str]
    sensitivity: dict[str, OpenSide]
    location: frozenset[str]

    @property
    def rates(self) -> frozenset[str]:
        """The guess and lapse rates, which are seldom a study's question."""
        return self.guess | self.lapse


@lru_cache(64)
def roles(model: Model, candidates: Candidates) -> Roles:
    """Find the roles by moving each free parameter through its range.

    A parameter is also a rate if it is given to a function's argument `guess` or `lapse`.

    Args:
        model: Any model.
        candidates: The study's stimuli, at which the model is tried.
    """
    names = {parameter.name for parameter in model.parameters}
    guess = names & {model.arguments.get("guess", "")}
    lapse = names & {model.arguments.get("lapse", "")}
    sensitivity: dict[str, OpenSide] = {}
    location = set()
    ends = asymptotes(model, candidates)
    chance = ends.floor if ends.chance else 1 / model.outcomes
    for parameter in model.free:
        if parameter.name in guess | lapse:
            continue
        low, middle, high = _curves(model, candidates, parameter)
        if _squeezes(parameter, low, middle, high):
            if (high < low - _ROUNDING).any():  # it lowers the ceiling
                lapse.add(parameter.name)
            else:
                guess.add(parameter.name)
            continue
        curves = np.array([low, middle, high])
        if _direction(curves):
            location.add(parameter.name)
        if from_chance := _direction(np.abs(curves - chance)):
            sensitivity[parameter.name] = "below" if from_chance > 0 else "above"
    return Roles(frozenset(guess), frozenset(lapse), sensitivity, frozenset(location))


def _curves(model: Model, candidates: Candidates, parameter: Parameter) -> list[Array]:
    """Give the highest response's probability, (stimuli, observers), at three of its values."""
    rows = stream(0).permutation(len(candidates))[:_STIMULI]
    stimuli = take(candidates.columns, rows)
    points = prior_points(model)
    count = len(points[parameter.name])
    return [
        model.table(stimuli, points | {parameter.name: np.full(count, value)})[-1]
        for value in np.linspace(parameter.low, parameter.high, 3)
    ]


def _squeezes(parameter: Parameter, low: Array, middle: Array, high: Array) -> bool:
    """Say whether it is a probability that shrinks the whole curve evenly, as a rate does."""
    if parameter.low < 0 or parameter.high > 1:
        return False
    if not np.allclose(middle, (low + high) / 2, atol=_ROUNDING):
        return False
    before = low - low.mean(axis=0)
    after = high - high.mean(axis=0)
    varies = np.ptp(low, axis=0) > 1e-3
    if not varies.any():
        return False
    scale = (before * after).sum(axis=0)[varies] / (before**2).sum(axis=0)[varies]
    in_proportion = np.allclose(after[:, varies], scale * before[:, varies], atol=_ROUNDING)
    return bool(in_proportion and (scale < 1 - _ROUNDING).all())


def _direction(values: Array) -> int:
    """Give 1 if the values only rise along their first axis, −1 if they only fall, or else 0."""
    steps = np.diff(values, axis=0)
    rises = (steps > _ROUNDING).any()
    falls = (steps < -_ROUNDING).any()
    if rises == falls:
        return 0
    return 1 if rises else -1
