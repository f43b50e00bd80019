"""`psilab simulate` for a surface: how well and how soon a track recovers a true one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine import Design, DesignError
from engine.arrays import Array
from engine.inference.means import margin_of_error
from engine.models.candidates import labelled
from engine.models.formulas import Formula, needed_for
from engine.models.functions import BUILT_IN
from engine.surface import Axis
from experiments.config.design_table import Cell
from experiments.config.designs import Held
from experiments.config.observers import HABITS, MANNER, ObserverChoice
from experiments.config.schema.simulation import Rehearsal
from experiments.config.serialised import SerialisedDesigns
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.reports.report import Fields
from experiments.simulation.job import ObserverTable
from experiments.simulation.methods import MethodChoice
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.recovery import estimate_points
from experiments.simulation.surface_job import SurfaceJob, places_of, surface_of
from experiments.simulation.workers import BUDGET_S, SimulationOptions, run_jobs
from experiments.terminal import say

RANDOM = "random stimuli"  # no track can have this name
_SECONDS_A_TRIAL = 4e-3  # for both methods together
_PART_SIZE = 5


@dataclass(frozen=True)
class SurfaceRecovery:
    """A finished simulation of one surface track, and of random stimuli with the same observers.

    Attributes:
        study: What was simulated.
        design: The track's.
        job: That of the track, with its observers and trials.
        truth: Who the observers were, as words that complete "They followed …".
        tables: By the track's name, and then RANDOM.
    """

    study: Study
    design: Design
    job: SurfaceJob
    truth: str
    tables: dict[str, ObserverTable]

    @property
    def along(self) -> Axis:
        """The dimension on which the threshold lies."""
        return surface_of(self.design).along

    def accuracy(self, method: str, point: int) -> Fields:
        """Sum up the errors at the places whose true threshold lies within the stimuli.

        They are in log10 units if `along` is logarithmic. A margin is half the width of a 95%
        interval over observers, since one observer's places are not independent.

        Args:
            method: A key of `tables`.
            point: An index into the job's `estimate_at`; or -1, for the track's own stop.
        """
        table = self.tables[method]
        is_judged = np.isfinite(table.true_values).any(axis=1)
        true = self.along.scaled(table.true_values[is_judged])
        estimate, low, high = np.moveaxis(
            self.along.scaled(table.estimates[is_judged, point]), 2, 0
        )

        def of_each_observer(values: Array) -> Array:
            return np.asarray(np.mean(values, axis=1, where=np.isfinite(true)))

        squares = of_each_observer((estimate - true) ** 2)
        covered = of_each_observer((low <= true) & (true <= high))
        rmse = float(np.sqrt(squares.mean()))
        return {
            "method": method,
            "trials": float(table.stopped_at.mean()) if point < 0 else self.job.estimate_at[point],
            "scale": "log10" if self.along.logarithmic else "linear",
            "bias": float(of_each_observer(estimate - true).mean()),
            "rmse": rmse,
            "rmse_margin": margin_of_error(squares) / (2 * rmse),  # the delta method
            "coverage": float(covered.mean()),
            "coverage_margin": margin_of_error(covered),
            "band": float((high - low).mean()),
        }

    def rows(self) -> Iterator[Fields]:
        """Yield the final threshold of each method, observer and place, beside the true one."""
        places = labelled(places_of(self.design), self.design.candidates.labels)
        for method, table in self.tables.items():
            for observer, place in np.ndindex(*table.true_values.shape):
                estimate, low, high = table.estimates[observer, -2, place].tolist()
                yield {
                    **{name: values[place].item() for name, values in places.items()},
                    "method": method,
                    "observer": observer + 1,
                    "truth": float(table.true_values[observer, place]),
                    "estimate": estimate,
                    "low": low,
                    "high": high,
                    "trials": self.job.trials,
                    "stopped_at": int(table.stopped_at[observer]),
                }


def surface_to_simulate(study: Study, track: str | None, methods: Sequence[str]) -> str | None:
    """Name the surface track that `simulate` is about, or None if it is about the study's models.

    It is the track that `--track` names. With no such option, it is the first surface track of a
    study that has no model, or no other kind of track.

    Raises:
        UserError: If another method than random stimuli is named beside it.
    """
    config = study.config
    surfaces = list(config.surface_tracks)
    if track is None and surfaces and not (config.models and len(surfaces) < len(config.tracks)):
        track = next((name for name in methods if name in surfaces), surfaces[0])
        if len(surfaces) > 1:
            say(f"This is for the track {track}; name another surface with --track.")
    if track not in surfaces:
        return None
    if others := [name for name in methods if name not in (track, "surface", "random")]:
        raise UserError(
            f"a surface is compared only with random stimuli; drop --method {others[0]}"
        )
    return track


def simulate_surface(
    study: Study, options: SimulationOptions, folder: Path, track: str, held: Held, condition: str
) -> SurfaceRecovery:
    """Have observers sit a surface track, and then as many trials with random stimuli.

    Args:
        study: Its `simulation.rehearsal` describes the observers. With no such entry, they follow
            its first model, with parameters from the priors.
        options: The numbers of observers and trials, the seed, and where to do the work.
        folder: For checkpoints. What is there already is not simulated again.
        track: The track's name.
        held: The stimulus dimensions that the condition holds at one level.
        condition: The one whose values the observers' expressions have; if empty, the first.

    Raises:
        UserError: If there are no such observers, or they have no threshold among the stimuli.
    """
    design = study.design(track, held)
    rows = [row for row in study.table.rows if row.track == track and row.held == held]
    row = next((row for row in rows if row.cell.condition == condition), next(iter(rows), None))
    cell = row.cell if row else Cell(None, "", None, "")
    known = {**cell.context, **(row.known_values if row else {}), "track": track}
    trials = options.trials or study.config.tracks[track].stop.trials
    affordable = int(np.clip(BUDGET_S / (_SECONDS_A_TRIAL * trials) // 10 * 10, 10, 100))
    observers = range(options.observers or affordable)
    model, expressions, own, truth = _observers(study, cell, observers, options.seed)
    derived = _derived_for(study, expressions, [*known, *own])
    jobs = {
        name: SurfaceJob(
            SerialisedDesigns.of(study.designs),
            MethodChoice((track,), held, rule),
            model,
            own,
            observers,
            trials,
            options.seed,
            estimate_at=tuple(estimate_points(trials, models=1)),
            expressions=expressions,
            derived=derived,
            known=known,
        )
        for name, rule in ((track, None), (RANDOM, "random"))
    }
    _require_thresholds(study, design, jobs[track])
    say(f"Simulating {len(observers):,} observers on {track} and {RANDOM}, {trials:,} trials each.")
    tables = run_jobs(jobs, _PART_SIZE, folder, options)
    where = f", as in condition {cell.condition}" if cell.condition else ""
    return SurfaceRecovery(study, design, jobs[track], truth + where, tables)


def _observers(
    study: Study, cell: Cell, observers: range, seed: int
) -> tuple[str, dict[str, str], dict[str, Array], str]:
    """Their model, its parameters' expressions, each one's own numbers, and all that in words."""
    config = study.config
    population = SimulatedPopulation(study, seed)
    if config.models and config.simulation.rehearsal == Rehearsal():
        model = study.designs.overall.models[0]
        drawn = population.from_priors(observers)
        own = {p.name: drawn[p.name] for p in model.parameters}
        words = f"the model {model.name}, with parameters from its priors"
        return model.name, {name: name for name in own}, own, words
    population.check_rehearsal()
    typical = population.typical_observer(cell.session).without(*MANNER)
    if habits := [name for name in typical.values if name in HABITS]:
        raise UserError(
            f"only a rehearsal's observers take {habits[0]}; remove it, or give a lapse"
        )
    known = [*config.models, *BUILT_IN]
    if typical.name not in known:
        raise UserError(f"there is no model {typical.name}; {choose_from(typical.name, known)}")
    expressions, own = population.as_expressions(typical, cell, len(observers))
    words = f"the function {typical.name}, as simulation.rehearsal in the config describes it"
    return typical.name, expressions, own, words


def _derived_for(study: Study, expressions: dict[str, str], known: list[str]) -> dict[str, str]:
    """The derived values that the expressions need. It is an error if they need anything else."""
    config = study.config
    names = [name for text in expressions.values() for name in Formula(text).names]
    derived = needed_for(names, config.formulas)
    for name in [*names, *(name for formula in derived.values() for name in formula.names)]:
        if name not in (*known, *config.stimuli, *derived):
            raise UserError(
                f"the simulated observers depend on {name}, which no track knows of; "
                f"{choose_from(name, config.stimuli)}"
            )
    return {name: formula.text for name, formula in derived.items()}


def _require_thresholds(study: Study, design: Design, job: SurfaceJob) -> None:
    with study.locating_errors(), study.document.errors_at("simulation"):
        allowed = [parameter.name for parameter in job.observer(study.designs, 0).model.parameters]
        ObserverChoice(job.true_model, dict(job.expressions)).require([], allowed)
        observers = (job.observer(study.designs, place) for place in range(len(job.observers)))
        if not any(np.isfinite(observer.thresholds(design)).any() for observer in observers):
            along = surface_of(design).along
            raise DesignError(
                f"these observers have no threshold at a {along.name} from {along.low:g} to "
                f"{along.high:g}; change their parameters, or the grid"
            )
