"""The command that tries a design on simulated observers."""

from inspect import Parameter, Signature, signature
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
    pairs,
    print_json,
    publish,
)
from experiments.config.fields import MAX_TRIALS
from experiments.errors import UserError
from experiments.loading import load_study
from experiments.simulation.conditions import in_each_condition
from experiments.simulation.own import OwnSimulation
from experiments.simulation.power import SIZES, PowerSettings, simulate_power
from experiments.simulation.power_report import power_report
from experiments.simulation.report import simulation_report
from experiments.simulation.study import MAX_OBSERVERS, Settings, simulate_study
from experiments.tables.numbers import loose_number
from experiments.tasks import TASKS
from experiments.trials.task import Experiment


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
    **own: Any,
) -> None:
    """Try a design on simulated observers. If it is stopped, the same command goes on.

    Example: psilab simulate configs/speed.yaml --observers 200

    How many subjects? psilab simulate configs/two_interval.yaml --power

    Why not a staircase? psilab simulate configs/opl.yaml --track noise --method staircase
    """
    study = load_study(config, posterior)
    task = study.task if isinstance(study, Experiment) else None
    folder = RESULTS / f"simulate-{study.config.study}"
    of_tracks = any((observers, trials, method, track, condition, posterior, scheduler))
    if power or effect or subjects:
        if method or track or condition or any(value is not None for value in own.values()):
            raise UserError("--power simulates the study's own tracks and conditions; name none")
        effects = {name: _size(name, text) for name, text in pairs("--effect", effect)}
        wanted = PowerSettings(
            effects, sorted({*(subjects or SIZES)}), observers, trials, seed, jobs, scheduler
        )
        folder = out or RESULTS / f"power-{study.config.study}"
        report, numbers = power_report(simulate_power(study, wanted, folder / "checkpoints"))
        results = [numbers | {"report": publish(report, folder, as_json)}]
    elif isinstance(task, OwnSimulation) and not of_tracks:
        report, numbers = task.simulate(
            {name: own.get(name) for name in task.simulate_options}, seed
        )
        results = [numbers | {"report": publish(report, out or folder, as_json)}]
    else:
        for name in (name for name, value in own.items() if value is not None):
            raise UserError(
                f"--{name.replace('_', '-')} is for a task's own simulation; for tracks, use "
                "--observers N, and simulation.observers in the config"
            )
        part = track or ("tracks" if isinstance(task, OwnSimulation) else "")
        folder = out or folder.with_name("-".join(filter(None, [folder.name, part])))
        settings = Settings(method or (), observers, trials, seed, jobs, scheduler, track)
        results = []
        for name, held in in_each_condition(study, condition, track).items():
            report, numbers = simulation_report(
                simulate_study(held, settings, folder / name / "checkpoints")
            )
            report.findings[:0] = [f"In condition {name}:"] * bool(name)
            named = {"condition": name} if name else {}
            results.append(named | numbers | {"report": publish(report, folder / name, as_json)})
    if as_json:
        print_json(results[0] if len(results) == 1 else {"conditions": results})


def _size(name: str, text: str) -> float:
    if (size := loose_number(text)) is None:
        raise UserError(f"--effect {name}={text}: give a number, in the parameter's own units")
    return size


def _add_options_of_tasks() -> None:
    """Typer reads a command's options from its signature."""
    tasks = [task for task in TASKS.values() if issubclass(task, OwnSimulation)]
    options = {name: kind for task in tasks for name, kind in task.simulate_options.items()}
    *common, _ = signature(simulate).parameters.values()
    own = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in options.items()
    ]
    vars(simulate)["__signature__"] = Signature([*common, *own])
    simulate.__annotations__ |= options


_add_options_of_tasks()
