"""Plans a simulation of a whole study, runs it, and gathers the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import cpu_count

from engine.arrays import Array
from engine.simulation import Method
from experiments.config.designs import Designs
from experiments.config.recipe import Recipe
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.simulation.jobs import (
    Job,
    MethodChoice,
    MethodJob,
    Summary,
    observer_values,
)
from experiments.simulation.workers import complete, result_of
from experiments.terminal import say

MAX_OBSERVERS = 100_000
_SUMMED = ("found", "probability_sum", "probability_squares")
BUDGET_S = 65  # by the estimate below, for a run with no --observers


@dataclass(frozen=True)
class Settings:
    """What to simulate, and where. None takes the default.

    Attributes:
        methods: Names of tracks, sessions or rules.
        observers: For each true model and method.
        trials: For each observer.
        seed: Of every random number.
        cores: Processes on this computer.
        scheduler: The address of a Dask scheduler to use in their place.
        track: Simulate this track on its own models, beside the methods.
    """

    methods: Sequence[str] = ()
    observers: int | None = None
    trials: int | None = None
    seed: int = 0
    cores: int | None = None
    scheduler: str | None = None
    track: str | None = None


@dataclass(frozen=True)
class Results:
    """A finished simulation. Every method and true model had the same observers."""

    designs: Designs
    observers: int
    trials: int
    seed: int
    methods: dict[str, Method]
    values: dict[str, Array]  # each observer's true parameters
    cells: dict[tuple[str, str], Summary]  # by method and true model

    @property
    def truths(self) -> list[str]:
        """The models' names."""
        return list(self.designs.config.models)


def simulate_study(study: Study, settings: Settings, folder: Path) -> Results:
    """Run what is not yet among the checkpoints in `folder`, and gather everything."""
    study.check()
    designs, names = study.designs, list(settings.methods)
    if settings.track:
        study.design(settings.track)  # refuses an unknown name
        designs, names = designs.of_track(settings.track), [settings.track, *names]
    config = designs.config
    if not config.models:
        raise UserError(
            "a simulated observer follows a model, and the config has none; add one under models, "
            "or give --track with a track that has its own"
        )
    usual = ["adaptive", "random"] if len(config.models) > 1 else [*config.tracks] or ["psi"]
    choices = [MethodChoice.named(config, name) for name in dict.fromkeys(names or usual)]
    trials = settings.trials or max(choice.planned_trials(config) for choice in choices)
    if not trials:
        raise UserError("the config has no track to give a number of trials; add --trials N")
    methods = {choice.name: choice.build(designs, trials) for choice in choices}
    cost = sum(map(seconds_a_trial, methods.values())) * trials * len(config.models)
    observers = settings.observers or int(np.clip(BUDGET_S / cost // 10 * 10, 10, 200))
    say(
        f"Simulating {observers:,} observers for each true model and method "
        f"({', '.join(methods)}), {trials:,} trials each."
    )
    recipe = Recipe.of(designs)
    jobs = {
        (choice.name, model): [
            MethodJob(recipe, part, trials, settings.seed, choice, truth)
            for part in _parts(observers, methods[choice.name])
        ]
        for choice in choices
        for truth, model in enumerate(config.models)
    }
    every = [job for cell in jobs.values() for job in cell]
    complete(every, folder, settings.cores or cpu_count(), settings.scheduler)
    cells = {key: _joined(cell, folder) for key, cell in jobs.items()}
    values = observer_values(designs, range(observers), settings.seed)
    return Results(designs, observers, trials, settings.seed, methods, values, cells)


def seconds_a_trial(method: Method) -> float:
    """Estimate from sizes, not a stopwatch, so that the default run is the same everywhere."""
    seconds = 0.0
    for design in {method.judge, *method.tracks}:
        share = 1 if design is method.judge else 1 / len(method.tracks)
        for prior in design.priors(seed=0):
            # Particles move, and their tables must then be made again.
            tables = design.rule.memory_bytes(prior.table) * (
                1e-10 if prior.model.particles else 4e-12
            )
            seconds += share * (1e-5 + 5e-10 * prior.model.points + tables)
    return seconds


def _parts(observers: int, method: Method) -> list[range]:
    size = 5 if any(model.particles for model in method.judge.models) else 50
    return [range(start, min(start + size, observers)) for start in range(0, observers, size)]


def _joined(jobs: Sequence[Job], folder: Path) -> Summary:
    parts: dict[str, list[Array]] = {}
    for job in jobs:
        for key, array in result_of(job, folder).items():
            kept = parts.setdefault(key, [])
            kept.append(array + kept.pop() if key in _SUMMED and kept else array)
    return {key: np.concatenate(arrays) for key, arrays in parts.items()}
