"""Chooses and runs the simulation that `psilab simulate` or `psilab.simulate` is asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from experiments.config.schema.models import PosteriorKind
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Fields, Report
from experiments.simulation.methods import distinct_holdings
from experiments.simulation.recovery import simulate_recovery
from experiments.simulation.recovery_report import recovery_report
from experiments.simulation.surface_recovery import simulate_surface, surface_to_simulate
from experiments.simulation.surface_report import surface_report
from experiments.simulation.workers import SimulationOptions
from experiments.trials.custom_results import CustomSimulation

MAX_SUBJECTS = 1000  # in each group of a study whose power is found


@dataclass(frozen=True)
class Outcome:
    """One simulation, with its two views. Neither is made until it is called.

    Attributes:
        table: Gives its rows, in any form that `pandas.DataFrame` takes.
        report: Gives its report, and the numbers for `--json`.
        condition: Its name, if conditions that differ in their stimuli are simulated apart.
        cautions: What a reader of the table must be told. The report has them too.
    """

    table: Callable[[], Any]
    report: Callable[[], tuple[Report, Fields]]
    condition: str = ""
    cautions: Sequence[str] = ()


@dataclass(frozen=True)
class SimulationRequest:
    """What is to be simulated. `psilab.simulate` says what each attribute means."""

    options: SimulationOptions
    methods: Sequence[str]
    track: str | None
    condition: str | None
    posterior: PosteriorKind | None
    power: bool
    effects: Mapping[str, float]
    subjects: Sequence[int]
    task_options: Mapping[str, Any]

    def name(self, study: Study) -> str:
        """Give the name of the folder that its results have by default."""
        name = study.config.study
        if self._is_of_power:
            return f"power-{name}"
        if self.track or (_task_simulation(study) and self._is_about_tracks):
            return f"simulate-{name}-{self.track or 'tracks'}"
        return f"simulate-{name}"

    def outcomes(self, study: Study, folder: Path) -> Iterator[Outcome]:
        """Run the simulation, with its checkpoints under a folder, and yield each part of it.

        Raises:
            UserError: If the options do not go together, or do not suit the study.
        """
        of_task = _task_simulation(study)
        given = [name for name, value in self.task_options.items() if value is not None]
        if self._is_of_power:
            if self.methods or self.track or self.condition or given:
                raise UserError(
                    "--power simulates the study's own tracks and conditions; leave out --method, "
                    "--track, --condition and any option of a task's own simulation"
                )
            yield self._power(study, folder)
        elif of_task and not self._is_about_tracks:
            settings = {key: self.task_options.get(key) for key in of_task.options}
            arguments = (study, settings, self.options.seed)
            yield Outcome(partial(of_task.table, *arguments), partial(of_task.simulate, *arguments))
        elif given:
            raise UserError(
                f"--{given[0].replace('_', '-')} is for a task's own simulation; for tracks, "
                "use --observers N, and simulation.observers in the config"
            )
        elif surface := surface_to_simulate(study, self.track, self.methods):
            for name, held in distinct_holdings(study, self.condition, surface).items():
                checkpoints = folder / name / "checkpoints"
                found = simulate_surface(study, self.options, checkpoints, surface, held, name)
                yield Outcome(found.rows, partial(surface_report, found), name)
        else:
            for name, held in distinct_holdings(study, self.condition, self.track).items():
                checkpoints = folder / name / "checkpoints"
                recovery = simulate_recovery(
                    study, self.options, checkpoints, self.methods, self.track, held
                )
                yield Outcome(recovery.rows, partial(recovery_report, recovery), name)

    @property
    def _is_of_power(self) -> bool:
        return bool(self.power or self.effects or self.subjects)

    @property
    def _is_about_tracks(self) -> bool:
        sizes = (self.options.observers, self.options.trials, self.options.scheduler)
        return any((*sizes, self.methods, self.track, self.condition, self.posterior))

    def _power(self, study: Study, folder: Path) -> Outcome:
        # pandas is slow to import
        from experiments.simulation import measure_power, model_power, power, power_report

        config = study.config
        if config.surface_tracks and not config.models and config.analysis.measures is None:
            raise UserError(
                "--power is for a model's parameters or for analysis.measures, and not for a "
                "surface; try a number of subjects with psilab rehearse --subjects N"
            )
        sizes = sorted(set(self.subjects or power.SIZES))
        has_measures = not self.effects and measure_power.has_measures(study)
        checkpoints = folder / "checkpoints"
        found = []
        if config.models or not has_measures:
            arguments = (self.options, checkpoints, self.effects, sizes)
            found.append(model_power.model_power(study, *arguments))
        if has_measures:
            found.append(measure_power.measure_power(study, self.options, checkpoints, sizes))
        if not (parts := [results for results in found if results]):
            raise UserError(
                "no parameter or measure differs between conditions that the analysis compares; "
                "make one of simulation.rehearsal.parameters depend on the condition, or for a "
                "model give --effect NAME=SIZE. Conditions that it fits together, or that share "
                "the parameter, are not compared"
            )
        return Outcome(
            partial(power_report.power_table, parts),
            partial(power_report.power_report, parts),
            cautions=list(power_report.power_cautions(parts)),
        )


def _task_simulation(study: Study) -> CustomSimulation | None:
    return study.task.custom_simulation if study.task else None
