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
    named_values,
    print_json,
    publish,
)
from experiments.config.schema.fields import MAX_TRIALS
from experiments.errors import UserError
from experiments.loading import load_study
from experiments.simulation.request import MAX_SUBJECTS, SimulationRequest
from experiments.simulation.workers import MAX_OBSERVERS, SimulationOptions
from experiments.tables.numbers import loose_number
from experiments.tasks import TASKS


def simulate(
    config: Config,
    observers: Annotated[
        int | None,
        Option(
            min=1,
            max=MAX_OBSERVERS,
            help="The number of observers to simulate for each true model and method.",
        ),
    ] = None,
    trials: Annotated[
        int | None,
        Option(
            min=1,
            max=MAX_TRIALS,
            help="The number of trials for each observer. By default, it is as many as the tracks "
            "have.",
        ),
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Simulate this way of choosing stimuli, which is the name of a track, a session "
            "or a rule. Repeat the option to compare several. By default, adaptive and random "
            "stimuli are compared.",
        ),
    ] = None,
    track: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Simulate this track with its own models, and compare it with any --method.",
        ),
    ] = None,
    posterior: Posterior = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    condition: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Simulate only this condition. By default, conditions that fix a stimulus "
            "dimension at different values are simulated separately.",
        ),
    ] = None,
    power: Annotated[
        bool,
        Option(
            "--power",
            help="Estimate the power of the study's tests for several numbers of subjects and "
            "trials.",
        ),
    ] = False,
    effect: Annotated[
        list[str] | None,
        Option(
            metavar="PARAMETER=SIZE",
            help="Estimate the power to detect this difference in a parameter between two "
            "conditions that the same subjects do.",
        ),
    ] = None,
    subjects: Annotated[
        list[int] | None,
        Option(
            min=2,
            max=MAX_SUBJECTS,
            help="Estimate the power with this many subjects in each group. Repeat the option to "
            "try several numbers.",
        ),
    ] = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
    **task_options: Any,
) -> None:
    """Try a design on simulated observers.

    If the simulation is stopped, run the same command again to resume it.

    Example: psilab simulate configs/speed.yaml --observers 200

    To choose the number of subjects: psilab simulate configs/two_interval.yaml --power

    To compare a track with a staircase:
    psilab simulate configs/opl.yaml --track noise --method staircase
    """
    request = SimulationRequest(
        options=SimulationOptions(observers, trials, seed, jobs, scheduler),
        methods=method or [],
        track=track,
        condition=condition,
        posterior=posterior,
        power=power,
        effects=_effects(effect),
        subjects=subjects or [],
        task_options=task_options,
    )
    study = load_study(config, posterior)
    folder = out or RESULTS / request.name(study)
    results = []
    for outcome in request.outcomes(study, folder):
        report, numbers = outcome.report()
        if outcome.condition:
            report.findings.insert(0, f"In condition {outcome.condition}:")
            numbers = {"condition": outcome.condition} | numbers
        results.append(numbers | {"report": publish(report, folder / outcome.condition, as_json)})
    if as_json:
        print_json(results[0] if len(results) == 1 else {"conditions": results})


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
