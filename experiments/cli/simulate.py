"""The command that tries a design on simulated observers."""

from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from experiments.cli.options import (
    RESULTS,
    Config,
    Jobs,
    Json,
    Out,
    Posterior,
    Scheduler,
    Seed,
    named_values,
    print_json,
    publish,
)
from experiments.config.schema.fields import MAX_TRIALS
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.loading import load_study
from experiments.reports.report import Fields
from experiments.simulation.methods import distinct_holdings
from experiments.simulation.recovery import simulate_recovery
from experiments.simulation.recovery_report import recovery_report
from experiments.simulation.workers import MAX_OBSERVERS, SimulationOptions
from experiments.tables.numbers import loose_number
from experiments.tasks import TASKS


def simulate(
    config: Config,
    observers: Annotated[
        int | None, Option(min=1, max=MAX_OBSERVERS, help="For each true model and method.")
    ] = None,
    trials: Annotated[
        int | None, Option(min=1, max=MAX_TRIALS, help="By default, as many as the tracks have.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A track, session or rule; by default adaptive and random."),
    ] = None,
    track: Annotated[
        str | None,
        Option(metavar="NAME", help="Simulate this track on its own models, beside any --method."),
    ] = None,
    posterior: Posterior = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    condition: Annotated[
        str | None,
        Option(metavar="NAME", help="By default, each one that holds a dimension fixed."),
    ] = None,
    power: Annotated[
        bool,
        Option(
            "--power", help="Give the power of the study's comparisons, by subjects and trials."
        ),
    ] = False,
    effect: Annotated[
        list[str] | None,
        Option(
            metavar="PARAMETER=SIZE", help="The power of two paired conditions that differ by this."
        ),
    ] = None,
    subjects: Annotated[
        list[int] | None, Option(min=2, max=1000, help="For power: a number in each group to try.")
    ] = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
    **task_options: Any,
) -> None:
    """Try a design on simulated observers. If it is stopped, the same command goes on.

    Example: psilab simulate configs/speed.yaml --observers 200

    How many subjects? psilab simulate configs/two_interval.yaml --power

    Why not a staircase? psilab simulate configs/opl.yaml --track noise --method staircase
    """
    study = load_study(config, posterior)
    options = SimulationOptions(observers, trials, seed, jobs, scheduler)
    task_simulation = study.task.custom_simulation if study.task else None
    given_for_task = [name for name, value in task_options.items() if value is not None]
    about_tracks = any((observers, trials, method, track, condition, posterior, scheduler))
    name = study.config.study
    if power or effect or subjects:
        from experiments.simulation.power import SIZES, simulate_power  # pandas is slow to import
        from experiments.simulation.power_report import power_report

        if method or track or condition or given_for_task:
            raise UserError("--power simulates the study's own tracks and conditions; name none")
        folder = out or RESULTS / f"power-{name}"
        sizes = sorted(set(subjects or SIZES))
        results = simulate_power(study, options, folder / "checkpoints", _effects(effect), sizes)
        report, numbers = power_report(results)
        numbers["report"] = publish(report, folder, as_json)
    elif task_simulation and not about_tracks:
        settings = {key: task_options.get(key) for key in task_simulation.options}
        report, numbers = task_simulation.simulate(study, settings, seed)
        numbers["report"] = publish(report, out or RESULTS / f"simulate-{name}", as_json)
    elif given_for_task:
        raise UserError(
            f"--{given_for_task[0].replace('_', '-')} is for a task's own simulation; for tracks, "
            "use --observers N, and simulation.observers in the config"
        )
    else:
        if track or task_simulation:
            name += f"-{track or 'tracks'}"
        folder = out or RESULTS / f"simulate-{name}"
        numbers = _recovery(study, options, folder, method or [], track, condition, as_json)
    if as_json:
        print_json(numbers)


def _recovery(
    study: Study,
    options: SimulationOptions,
    folder: Path,
    methods: list[str],
    track: str | None,
    condition: str | None,
    as_json: bool,
) -> Fields:
    """Simulate and report on each condition that differs in its stimuli, in a folder of its own."""
    results = []
    for name, held in distinct_holdings(study, condition, track).items():
        checkpoints = folder / name / "checkpoints"
        recovery = simulate_recovery(study, options, checkpoints, methods, track, held)
        report, numbers = recovery_report(recovery)
        if name:
            report.findings.insert(0, f"In condition {name}:")
            numbers = {"condition": name} | numbers
        results.append(numbers | {"report": publish(report, folder / name, as_json)})
    return results[0] if len(results) == 1 else {"conditions": results}


def _effects(texts: list[str] | None) -> dict[str, float]:
    effects = {}
    for name, text in named_values("--effect", texts):
        if (size := loose_number(text)) is None:
            raise UserError(f"--effect {name}={text}: give a number, in the parameter's own units")
        effects[name] = size
    return effects


def _add_options_of_tasks() -> None:
    """Put the tasks' options in place of `**task_options`, where Typer will find them."""
    options: dict[str, Any] = {}
    for task in TASKS.values():
        if task.custom_simulation:
            options |= task.custom_simulation.options
    *common, _ = signature(simulate).parameters.values()
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in options.items()
    ]
    vars(simulate)["__signature__"] = Signature([*common, *added])
    simulate.__annotations__ |= options


_add_options_of_tasks()
