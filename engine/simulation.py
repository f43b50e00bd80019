"""Simulated observers sitting a design. Each has the very `Track` that a subject would have.

To try a design on 200 observers who follow its first model:

    truth, observers = design.models[0], range(200)
    values = draw_observers(truth.parameters, observers, seed=0)
    runs = simulate(Method.of(design), truth, values, observers, trials=250, seed=0)
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from engine.arrays import Array, Columns, derive_seed, stream, take
from engine.design import Design
from engine.models.model import Model
from engine.models.parameters import Parameter
from engine.stopping import Stop
from engine.track import Track, interleave

_PARAMETERS, _TRACK, _RESPONSES, _ORDER = range(4)


@dataclass(frozen=True)
class Method:
    """How a simulated observer's stimuli are chosen, and how their responses are weighed.

    Attributes:
        tracks: These choose the stimuli, interleaved at random.
        comparison: Has the candidate models, and learns from every track's trials. A single track
            that has those models serves for this itself, unless they describe response times: a
            track leaves those out, and the comparison weighs them as the analysis would.
    """

    tracks: tuple[Design, ...]
    comparison: Design

    @classmethod
    def of(cls, design: Design) -> "Method":
        """Give the method of one track that has the candidate models itself."""
        return cls((design,), design.with_times)

    @property
    def stopping(self) -> Design:
        """The design whose stopping rule ends a run."""
        is_alone = len(self.tracks) == 1 and self.comparison.uses_times
        return self.tracks[0] if is_alone else self.comparison


@dataclass(frozen=True)
class Runs:
    """What simulated observers did. The first axis of each array is the observer.

    Attributes:
        log_evidence: Of each candidate model, after each trial: (observers, trials, models).
        stopped_at: The trials that the method's stopping rule would have allowed.
        stimuli: As in `Candidates.columns`: (observers, trials, dimensions).
        responses: (observers, trials), and then [choice, time] if the model describes times.
        estimates: Posterior means, 95% intervals and SDs at the trials asked for:
            (observers, those trials, the true model's free parameters, [mean, low, high, SD]).
        rule_estimates: The first track's `Rule.estimate` at the same trials; NaN if it has none.
        rule_aims: The true value of what that estimates; NaN if there is none.
    """

    log_evidence: Array
    stopped_at: Array
    stimuli: Array
    responses: Array
    estimates: Array
    rule_estimates: Array
    rule_aims: Array


def draw_observers(
    distributions: Sequence[Parameter], observers: range, seed: int
) -> dict[str, Array]:
    """Draw each observer's parameters, which depend on its number and the seed alone."""
    draws = np.array([stream(seed, _PARAMETERS, i).random(len(distributions)) for i in observers])
    return {
        p.name: p.at(p.quantile(column)) if p.free else np.full(len(column), p.low)
        for p, column in zip(distributions, draws.T, strict=True)
    }


def simulate(
    method: Method,
    truth: Model,
    values: Columns,
    observers: Sequence[int],
    trials: int,
    seed: int,
    estimate_at: Sequence[int] = (),
) -> Runs:
    """Let every observer do all the trials, so that any stopping point can be tried afterwards.

    Args:
        method: Its designs keep their tables, so use the same ones for further observers.
        truth: The model that the observers follow.
        values: Each of its parameters, of shape (observers,).
        observers: Their numbers. With the seed, a number fixes an observer's random draws.
        trials: For each observer.
        seed: Of the whole simulation.
        estimate_at: Trials after which to estimate the parameters of `truth`, which must then be
            one of the comparison's models.
    """
    values = {p.name: values[p.name] for p in truth.parameters}
    planned = sum(design.stop.trials or 1 for design in method.tracks)
    shares = tuple(  # each with its share of `trials` as its only stopping rule
        design
        if design is method.stopping
        else design.varied(stop=Stop(-(-trials * (design.stop.trials or 1) // planned)))
        for design in method.tracks
    )
    runs = [
        _sit(
            Method(shares, method.comparison),
            truth,
            take(values, slice(place, place + 1)),
            trials,
            stream(seed, _RESPONSES, observer),
            derive_seed(seed, _TRACK, observer),
            set(estimate_at),
        )
        for place, observer in enumerate(observers)
    ]
    return Runs(*(np.array([getattr(run, f.name) for run in runs]) for f in fields(Runs)))


def _sit(
    method: Method,
    truth: Model,
    values: Columns,
    trials: int,
    rng: np.random.Generator,
    seed: int,
    estimate_at: set[int],
) -> Runs:
    """Give one observer's run, without the first axis."""
    comparison = Track(method.comparison, seed)
    tracks = [
        comparison if design is method.comparison else Track(design, derive_seed(seed, index))
        for index, design in enumerate(method.tracks)
    ]
    distributions = [truth.distribution(d.candidates.columns, values).T for d in method.tracks]
    stopping = comparison if method.stopping is method.comparison else tracks[0]
    order = stream(seed, _ORDER)
    rule = tracks[0].rule
    log_evidence = np.empty((trials, len(method.comparison.models)))
    estimates = []
    rule_estimates = []
    stopped_at = 0
    for trial in range(1, trials + 1):
        index = interleave(tracks, order.random()) if len(tracks) > 1 else 0
        track = tracks[index]
        row = track.choose()
        shown = track.design.candidates.shown[row]
        response = truth.likelihood.draw(distributions[index][row], rng)
        track.learn(shown, response)
        if track is not comparison:
            comparison.learn(shown, response)
        log_evidence[trial - 1] = comparison.log_evidence
        if not stopped_at and stopping.finished:
            stopped_at = trial
        if trial in estimate_at:
            posterior = comparison.posterior_of(truth.name)
            estimates += [
                [posterior.mean(p.name), *posterior.interval(p.name), posterior.sd(p.name)]
                for p in truth.free
            ]
            rule_estimates.append(rule.estimate())
    return Runs(
        log_evidence,
        np.array(stopped_at or trials),
        np.array([list(shown.values()) for shown, _ in comparison.history]),
        np.array([response for _, response in comparison.history]),
        np.reshape(estimates, (len(rule_estimates), len(truth.free), 4)),
        np.array(rule_estimates, float),
        np.array(rule.aim(truth.likelihood.probabilities(distributions[0].T)), float),
    )
