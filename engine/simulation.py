"""Simulated observers sitting a design, with the models and selection rules of a live session."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Columns, derive_seed, stream, take
from engine.batch import Batch, can_batch
from engine.design import Design
from engine.errors import ImpossibleResponseError
from engine.models.model import Model
from engine.models.parameters import Parameter
from engine.posteriors.posterior import Posterior
from engine.stopping import Stop
from engine.track import Track, interleave

_PARAMETERS, _TRACK, _RESPONSES, _ORDER = range(4)


@dataclass(frozen=True)
class Method:
    """Interleaved tracks choose the stimuli; `judge` weighs the rival models on all their trials.

    A single track with the rivals for its models is its own judge.
    """

    tracks: tuple[Design, ...]
    judge: Design

    @property
    def batched(self) -> bool:
        """Whether many observers can sit it at once."""
        return self.tracks == (self.judge,) and can_batch(self.judge)


@dataclass(frozen=True)
class Runs:
    log_evidence: Array  # (observers, trials, models)
    stopped_at: Array  # (observers,) trials that the judge's stopping rule would have allowed
    estimates: Array  # (observers, true model's free parameters, [mean, low, high])
    stimuli: Array  # (observers, trials, dimensions)
    responses: Array  # (observers, trials)


def draw_observers(
    distributions: Sequence[Parameter], observers: range, seed: int
) -> dict[str, Array]:
    """An observer's values depend on its number and the seed alone."""
    draws = np.array([stream(seed, _PARAMETERS, i).random(len(distributions)) for i in observers])
    return {
        p.name: p.at(p.quantile(column)) if p.free else np.full(len(column), p.low)
        for p, column in zip(distributions, draws.T, strict=True)
    }


def respond(probabilities: Array, draws: Array | float) -> Array:
    """Outcomes drawn from probabilities of shape (outcomes, ...)."""
    return np.asarray((probabilities.cumsum(axis=0)[:-1] <= draws).sum(axis=0))


def simulate(
    method: Method, truth: Model, values: Columns, observers: Sequence[int], trials: int, seed: int
) -> Runs:
    """Every observer does all the trials, so that any stopping point can be judged afterwards."""
    values = {p.name: values[p.name] for p in truth.parameters}
    seeds = [derive_seed(seed, _TRACK, observer) for observer in observers]
    draws = np.array([stream(seed, _RESPONSES, observer).random(trials) for observer in observers])
    if method.batched:
        return _together(method.judge, truth, values, seeds, draws)
    endless = [
        design if design is method.judge else _at_least_as_long(design, method, trials)
        for design in method.tracks
    ]
    alone = [
        _alone(endless, method.judge, truth, take(values, slice(i, i + 1)), seeds[i], draws[i])
        for i in range(len(seeds))
    ]
    return Runs(*(np.array(column) for column in zip(*alone, strict=True)))


def _at_least_as_long(design: Design, method: Method, trials: int) -> Design:
    """The design with its share of `trials` as its only stopping rule."""
    planned = sum(track.stop.trials or 1 for track in method.tracks)
    return design.varied(stop=Stop(-(-trials * (design.stop.trials or 1) // planned)))


def _together(
    design: Design, truth: Model, values: Columns, seeds: Sequence[int], draws: Array
) -> Runs:
    count, trials = draws.shape
    batch = Batch(design, seeds, trials)
    log_evidence = np.empty((count, trials, len(design.models)))
    rows, responses = np.empty((2, count, trials), int)
    for trial in range(trials):
        rows[:, trial] = batch.choose()
        probabilities = truth.predict(take(design.candidates.columns, rows[:, trial]), values)
        responses[:, trial] = respond(probabilities, draws[:, trial])
        batch.tell(rows[:, trial], responses[:, trial])
        log_evidence[:, trial] = batch.log_evidence
    stopped_at = np.full(count, min(trials, design.stop.trials or trials))
    model = [model.name for model in design.models].index(truth.name)
    estimates = [_estimates(batch.posterior(observer, model)) for observer in range(count)]
    stimuli = np.stack([column[rows] for column in design.candidates.columns.values()], axis=-1)
    return Runs(log_evidence, stopped_at, np.array(estimates), stimuli, responses)


def _alone(
    designs: Sequence[Design],
    judging: Design,
    truth: Model,
    values: Columns,
    seed: int,
    draws: Array,
) -> tuple[Array, int, Array, Array, Array]:
    judge = Track(judging, seed)
    tracks = [
        judge if design is judging else Track(design, derive_seed(seed, index))
        for index, design in enumerate(designs)
    ]
    order = stream(seed, _ORDER)
    log_evidence, stopped_at = [], 0
    for draw in draws:
        track = tracks[interleave(tracks, order.random()) if len(tracks) > 1 else 0]
        stimulus = track.ask()
        numbers = judging.candidates.numbered(stimulus)
        probabilities = truth.predict({k: np.array([v]) for k, v in numbers.items()}, values)
        response = int(respond(probabilities, draw)[0])
        for learner in [track] if track is judge else [track, judge]:
            with suppress(ImpossibleResponseError):
                learner.tell(stimulus, response)
        log_evidence.append(judge.log_evidence)
        if not stopped_at and judge.finished:
            stopped_at = judge.trials
    stimuli = np.array([list(stimulus.values()) for stimulus, _ in judge.history])
    estimates = _estimates(judge.posteriors[truth.name])
    responses = np.array([response for _, response in judge.history])
    return np.array(log_evidence), stopped_at or len(draws), estimates, stimuli, responses


def _estimates(posterior: Posterior) -> Array:
    names = [parameter.name for parameter in posterior.model.free]
    return np.array([[posterior.mean(n), *posterior.interval(n)] for n in names]).reshape(-1, 3)
