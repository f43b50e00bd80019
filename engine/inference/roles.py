"""What each of a model's parameters does, found from the model's structure and not from names."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engine.arrays import Array, stream, take
from engine.inference.asymptotes import asymptotes, prior_points
from engine.inference.censoring import OpenSide
from engine.models.candidates import Candidates
from engine.models.densities import VonMises
from engine.models.measured import Measured
from engine.models.mixtures import WEIGHT, parts_of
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
    if isinstance(model.likelihood, Measured):
        return _density_roles(model, candidates)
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


def moved_fields(model: Model, candidates: Candidates, parameter: Parameter) -> dict[str, int]:
    """Find the fields of a model's density that a parameter moves as it rises.

    Returns:
        For each such field, 1 if it only rises, −1 if it only falls, or else 0.
    """
    assert isinstance(model.likelihood, Measured)
    rows = stream(0).permutation(len(candidates))[:_STIMULI]
    values = np.linspace(parameter.low, parameter.high, 3)[:, None, None]
    stimuli = {name: column[rows, None] for name, column in candidates.columns.items()}
    table = model.distribution(stimuli, prior_points(model) | {parameter.name: values})
    moved: dict[str, int] = {}
    for name, own in zip(model.likelihood.example.names(), table, strict=True):
        if np.ptp(own, axis=0).any():  # the parts of a mixture may have fields of one name
            moved[name] = _direction(own) if moved.get(name) in (None, _direction(own)) else 0
    return moved


@lru_cache(64)
def stray_rates(model: Model, candidates: Candidates) -> frozenset[str]:
    """Name the parameters that are shares of the trials: guess and lapse rates, and weights."""
    if not isinstance(model.likelihood, Measured):
        return roles(model, candidates).rates
    shares = {"guess", "lapse", WEIGHT}
    return frozenset(
        p.name
        for p in model.free
        if 0 <= p.low < p.high <= 1
        and (moved := moved_fields(model, candidates, p))
        and moved.keys() <= shares
    )


def _density_roles(model: Model, candidates: Candidates) -> Roles:
    """A density has no curve. Its guess rate is no nuisance, since a study may ask about it."""
    assert isinstance(model.likelihood, Measured)
    moved = {p.name: moved_fields(model, candidates, p) for p in model.free}
    lapse = frozenset(name for name, own in moved.items() if list(own) == ["lapse"])
    sensitivity: dict[str, OpenSide] = {}
    if all(isinstance(part, VonMises) for part in parts_of(model.likelihood.example)):
        # If every response may be a guess, then guesses say nothing about the concentration.
        for field, at_chance in (("guess", 1), ("kappa", -1)):
            sensitivity = sensitivity or {
                name: "above" if own[field] == at_chance else "below"
                for name, own in moved.items()
                if own.get(field)
            }
    return Roles(frozenset(), lapse, sensitivity, frozenset())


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
