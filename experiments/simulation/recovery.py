"""`psilab simulate`: how well each method recovers the true model, and its parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine import Design
from engine.arrays import Array, normalise
from engine.inference.proportions import identified
from engine.simulation import Method
from experiments.config.designs import Held
from experiments.config.serialised import SerialisedDesigns
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Fields
from experiments.simulation.job import Job, ObserverTable
from experiments.simulation.methods import MethodChoice
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.workers import BUDGET_S, SimulationOptions, run_jobs, seconds_a_trial
from experiments.terminal import say

# What `--method` means if it is not given.
_TO_COMPARE_MODELS = ("adaptive", "random")
_TO_MEASURE_WITH_NO_TRACK = ("psi",)
TIMES_IN_WORDS = (
    "The tracks used only the choices, but the estimates and the evidence here use the response "
    "times too. Response times soon make a posterior narrower than one step of a grid. On a grid, "
    "the errors are therefore larger, and more intervals miss the true value, than in the "
    "analysis, which uses no grid. A model with `posterior: particles` avoids this, but is slower "
    "to simulate."
)


@dataclass(frozen=True)
class Recovery:
    """A finished simulation. Every method and true model had the same observers.

    Attributes:
        study: What was simulated.
        design: Has the models that were weighed. Each was the true one in turn.
        observers: How many there were for each method and true model.
        trials: Of each observer.
        seed: Of every random number.
        methods: By name.
        values: The observers' true parameters, each of shape (observers,).
        tables: By the names of the method and of the true model.
    """

    study: Study
    design: Design
    observers: int
    trials: int
    seed: int
    methods: dict[str, Method]
    values: dict[str, Array]
    tables: dict[tuple[str, str], ObserverTable]

    @property
    def models(self) -> list[str]:
        """The models' names."""
        return [model.name for model in self.design.models]

    def probabilities(self, method: str, truth: str) -> Array:
        """Give the model probabilities at each of `evidence_points`: (observers, those, models)."""
        return normalise(self.tables[method, truth].log_evidence + self.design.log_model_priors)

    def count_identified(self, method: str, truth: str) -> Array:
        """Count the observers whose true model is found, at each of `evidence_points`."""
        bayes_factor = self.study.config.simulation.bayes_factor
        log_evidence = self.tables[method, truth].log_evidence
        return identified(log_evidence, self.models.index(truth), bayes_factor).sum(axis=0)  # type: ignore[no-any-return]

    def rows(self) -> Iterator[Fields]:
        """Yield the final result of each method, true model, observer and free parameter."""
        for (method, truth), table in self.tables.items():
            probabilities = normalise(table.log_evidence[:, -1] + self.design.log_model_priors)
            free = [parameter.name for parameter in self.design.model(truth).free]
            for observer, chances in enumerate(probabilities.tolist()):
                who = {"method": method, "true_model": truth, "observer": observer + 1}
                run = {"trials": self.trials, "stopped_at": int(table.stopped_at[observer])}
                run |= {f"probability_{k}": p for k, p in zip(self.models, chances, strict=True)}
                if not free:
                    yield who | run
                for column, name in enumerate(free):
                    true = table.true_values[observer, column]
                    mean, low, high, sd = table.estimates[observer, -1, column]
                    found = {"estimate": mean, "low": low, "high": high, "sd": sd}
                    yield {**who, "name": name, "truth": true, **found, **run}


def evidence_points(trials: int) -> list[int]:
    """List the trials after which the evidence is kept."""
    step = 10 if trials <= 2000 else 50
    return [*range(step, trials, step), trials]


def estimate_points(trials: int, models: int) -> list[int]:
    """List the trials after which parameters are estimated: more, if that is the study's aim."""
    points = 10 if models == 1 else 4
    return sorted({-(-trials * point // points) for point in range(1, points + 1)})


def simulate_recovery(
    study: Study,
    options: SimulationOptions,
    folder: Path,
    methods: Sequence[str] = (),
    track: str | None = None,
    held: Held | None = None,
) -> Recovery:
    """Have observers from the priors follow each model in turn, and sit each method.

    Args:
        study: Has the models and the tracks.
        options: Its `observers` are for each method and true model.
        folder: For checkpoints. What is there already is not simulated again.
        methods: Names of tracks, sessions or rules.
        track: Simulate this one on its own models, beside the methods.
        held: The stimulus dimensions that a condition holds at one level.
    """
    study.check()
    config = study.config
    design = (study.design(track, held) if track else study.designs.overall).with_times
    if not design.models:
        raise UserError(
            "a simulated observer follows a model, and the config has none; add one under models, "
            "or give --track with a track that has its own"
        )
    if track:
        methods = [track, *methods]
    elif not methods and len(design.models) > 1:
        methods = _TO_COMPARE_MODELS
    elif not methods:
        methods = list(config.tracks) or _TO_MEASURE_WITH_NO_TRACK
    if not config.stimuli:
        raise UserError("the config has no stimuli for a track to choose; give a dimension")
    choices = {name: MethodChoice.named(config, name, held or {}, track) for name in methods}
    trials = options.trials or max(choice.planned_trials(config) for choice in choices.values())
    if not trials:
        raise UserError("the config has no track to give a number of trials; add --trials N")
    built = {name: choice.build(study.designs, trials) for name, choice in choices.items()}
    seconds_each = sum(map(seconds_a_trial, built.values())) * trials * len(design.models)
    observers = range(
        options.observers or int(np.clip(BUDGET_S / seconds_each // 10 * 10, 10, 200))
    )
    say(
        f"Simulating {len(observers):,} observers for each true model and method "
        f"({', '.join(choices)}), {trials:,} trials each."
    )
    values = SimulatedPopulation(study, options.seed).from_priors(observers, track)
    designs = SerialisedDesigns.of(study.designs)
    jobs = {
        (name, truth.name): Job(
            designs,
            choice,
            truth.name,
            values,
            observers,
            trials,
            options.seed,
            evidence_at=tuple(evidence_points(trials)),
            estimate_at=tuple(estimate_points(trials, len(design.models))),
            trials_kept_for=1,
        )
        for name, choice in choices.items()
        for truth in design.models
    }
    part_size = 5 if any(model.particles for model in design.followed) else 50
    tables = run_jobs(jobs, part_size, folder, options)
    return Recovery(study, design, len(observers), trials, options.seed, built, values, tables)
