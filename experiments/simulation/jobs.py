"""A simulation in pieces. Each piece depends only on its own description, wherever it runs."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits
from typing_extensions import override

from engine import DesignError, Observations, Stop
from engine.arrays import Array, Columns, normalise, take
from engine.inference.fitting import fit
from engine.inference.proportions import identified
from engine.rules import RULES
from engine.simulation import Method, draw_observers, simulate
from experiments.config.design import DesignConfig
from experiments.config.designs import Designs
from experiments.config.lab_files import blaming_lab_files
from experiments.config.recipe import Recipe
from experiments.errors import UserError, choose_from

Summary = dict[str, Array]
EXAMPLES = 4  # observers whose whole course is kept


@dataclass(frozen=True)
class MethodChoice:
    """What a `--method` stands for: some tracks, or one of them with another rule."""

    name: str
    tracks: tuple[str, ...]
    rule: str | None = None  # in place of the track's own

    @classmethod
    def named(cls, config: DesignConfig, name: str) -> "MethodChoice":
        """Find a track, a session or a rule by its name, in that order."""
        if name in config.tracks:
            return cls(name, (name,))
        if name in config.session_tracks():
            return cls(name, tuple(config.session_tracks()[name]))
        if name not in RULES:
            known = [*config.tracks, *config.session_tracks(), *RULES]
            raise UserError(f"there is no method {name}; {choose_from(name, known)}")
        plain = [key for key, track in config.tracks.items() if not track.models]
        plain.sort(key=lambda key: config.tracks[key].rule != name)
        return cls(name, tuple(plain[:1]), name)

    def planned_trials(self, config: DesignConfig) -> int:
        """Give the most trials that its tracks may take."""
        return sum(config.tracks[name].stop.trials for name in self.tracks)

    def build(self, designs: Designs, trials: int) -> Method:
        """Give the engine's method. `trials` is its length if the config has no track."""
        rivals = designs.rivals.varied(stop=Stop(self.planned_trials(designs.config) or trials))
        tracks = [designs.track(name) for name in self.tracks] or [rivals]
        if self.rule and type(tracks[0].rule) is not RULES[self.rule]:
            try:
                tracks = [tracks[0].with_rule(RULES[self.rule])]
            except DesignError as error:
                raise UserError(f"--method {self.name} does not suit this study: {error}") from None
        entries = [designs.config.tracks[name] for name in self.tracks]
        own_judge = len(tracks) == 1 and not any(e.models or e.parameters for e in entries)
        return Method(tuple(tracks), tracks[0] if own_judge else rivals)


def checkpoints(trials: int) -> Array:
    """List the trials after which the evidence is kept."""
    step = 10 if trials <= 2000 else 50
    return np.unique(np.r_[np.arange(step, trials, step), trials])


def estimate_points(trials: int, models: int) -> list[int]:
    """List the trials after which parameters are estimated: more, if that is the study's aim."""
    points = 10 if models == 1 else 4
    return sorted({-(-trials * point // points) for point in range(1, points + 1)})


def observer_values(designs: Designs, observers: range, seed: int) -> dict[str, Array]:
    """Draw the observers' true parameters, each of shape (observers,)."""
    config = designs.config
    grids = config.parameters | config.simulation.observers
    return draw_observers([grid.build(name) for name, grid in grids.items()], observers, seed)


@dataclass(frozen=True)
class Job(ABC):
    """Some simulated observers, whose result depends on nothing but these fields."""

    recipe: Recipe
    observers: range
    trials: int
    seed: int

    @property
    def name(self) -> str:
        """A hash of all that its result depends on."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:24]

    def work(self) -> Summary:
        """Do the job, in any process."""
        threadpool_limits(1)  # more threads would compete for cores, and change the rounding
        designs = self.recipe.designs()
        with blaming_lab_files(designs.sources):
            return self.summary(designs, observer_values(designs, self.observers, self.seed))

    @abstractmethod
    def summary(self, designs: Designs, values: Columns) -> Summary:
        """Simulate observers with these parameters, and give what is to be kept."""


@dataclass(frozen=True)
class MethodJob(Job):
    """Observers who follow one model and sit one method. Their curves are summed, to stay small."""

    method: MethodChoice
    truth: int  # the true model's place among the rivals

    @override
    def summary(self, designs: Designs, values: Columns) -> Summary:
        rivals, method = designs.rivals, self.method.build(designs, self.trials)
        truth, at = rivals.models[self.truth], estimate_points(self.trials, len(rivals.models))
        runs = simulate(method, truth, values, self.observers, self.trials, self.seed, at)
        course = runs.log_evidence[:, checkpoints(self.trials) - 1]
        chances = normalise(course + rivals.log_model_priors)
        found = identified(course, self.truth, designs.config.simulation.bayes_factor)
        examples = EXAMPLES if self.observers.start == 0 else 0
        return {
            "found": found.sum(axis=0),
            "probability_sum": chances.sum(axis=0),
            "probability_squares": (chances**2).sum(axis=0),
            "final": course[:, -1],
            "at_stop": runs.log_evidence[np.arange(len(course)), runs.stopped_at - 1],
            "stopped_at": runs.stopped_at,
            "estimates": runs.estimates,
            "rule_estimates": runs.rule_estimates,
            "rule_aims": runs.rule_aims,
            "example_probabilities": chances[:examples],
            "example_stimuli": runs.stimuli[: min(examples, 1)],
        }


@dataclass(frozen=True)
class ArmJob(Job):
    """Simulated subjects who sit one condition."""

    model: str
    tracks: tuple[str, ...]
    lengths: tuple[int, ...]
    truth: tuple[tuple[str, tuple[float, ...]], ...]  # each parameter's value for each observer

    @override
    def summary(self, designs: Designs, values: Columns) -> Summary:
        model, tracks = designs.rivals.model(self.model), [designs.track(k) for k in self.tracks]
        judge = designs.rivals.varied(models=(), stop=Stop(self.trials))
        method = Method.of(tracks[0]) if len(tracks) == 1 else Method(tuple(tracks), judge)
        truth = {name: np.array(own) for name, own in self.truth}
        runs = simulate(method, model, truth, self.observers, self.trials, self.seed)
        estimates = np.empty((len(self.observers), len(self.lengths), len(model.free)))
        for (row, stimuli), (place, length) in product(
            enumerate(runs.stimuli), enumerate(self.lengths)
        ):
            shown = take(dict(zip(judge.candidates.columns, stimuli.T, strict=True)), slice(length))
            data = Observations.from_trials(shown, runs.responses[row, :length], model.outcomes)
            estimates[row, place] = [own[0] for own in fit(model, data, starts=12).points.values()]
        return {"estimates": estimates}
