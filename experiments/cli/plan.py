"""The command that searches for better stimuli."""

import math
from pathlib import Path
from typing import Annotated

from typer import Option

from engine.stimulus_search import Range
from experiments.cli.options import (
    RESULTS,
    Config,
    Jobs,
    Json,
    MonitorName,
    Out,
    Scheduler,
    Seed,
    named_values,
    print_json,
    publish,
)
from experiments.config.schema.fields import MAX_TRIALS
from experiments.errors import UserError
from experiments.loading import load_study
from experiments.simulation.optimise.layouts import Layouts, default_track
from experiments.simulation.optimise.report import plan_report
from experiments.simulation.optimise.search import find_layout
from experiments.simulation.optimise.writing import write_config
from experiments.simulation.workers import MAX_OBSERVERS, SimulationOptions
from experiments.storage.dataset import DataSet
from experiments.terminal import say


def plan(
    config: Config,
    allow: Annotated[
        list[str],
        Option(
            metavar="DIMENSION=LOW:HIGH",
            help="Let the search choose this dimension's values within this range. Repeat the "
            "option for each dimension that may change.",
        ),
    ],
    write: Annotated[Path, Option(metavar="FILE", help="Write the new config to this file.")],
    monitor: MonitorName = None,
    track: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The track to plan for. By default, it is the first whose rule chooses the most "
            "informative stimuli, as the psi method does.",
        ),
    ] = None,
    precision: Annotated[
        list[str] | None,
        Option(
            metavar="PARAMETER=SD",
            help="Aim to estimate this parameter with this posterior SD, such as 0.05, or 15% of "
            "the estimate.",
        ),
    ] = None,
    trials: Annotated[
        int | None,
        Option(
            min=1,
            max=MAX_TRIALS,
            help="The most trials that you can afford. By default, it is the track's own number.",
        ),
    ] = None,
    observers: Annotated[
        int | None,
        Option(
            min=2,
            max=MAX_OBSERVERS,
            help="The number of observers to simulate for each true model in the report.",
        ),
    ] = None,
    trial_seconds: Annotated[
        float | None,
        Option(
            min=0,
            max=3600,
            help="The length of a trial in seconds, for a study whose trials your own script "
            "shows.",
        ),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Find the candidate stimuli that reach the study's aim soonest, and write them into a config.

    If the search is stopped, run the same command again to resume it.

    Example: psilab plan configs/speed.yaml --allow s1=0.1:14 --allow s2=0.05:14 --write new.yaml
    """
    study = load_study(config)
    if write.is_dir() or (write.exists() and write.samefile(config)):
        raise UserError(f"--write {write}: name a new file, such as {config.stem}-planned.yaml")
    if write.exists():
        say(f"Note: {write} exists, and will not be replaced.")
    layouts = Layouts(study, track or default_track(study), _ranges(allow), monitor)
    folder = out or RESULTS / f"plan-{study.config.study}"
    options = SimulationOptions(observers, trials, seed, jobs, scheduler)
    search = find_layout(
        layouts, named_values("--precision", precision), options, folder / "checkpoints"
    )
    report, numbers = plan_report(search, trial_seconds or layouts.trial_seconds)
    numbers |= {"report": publish(report, folder, as_json), "config": str(write)}
    write_config(search, write)
    say(f"Config: {write}", stderr=as_json)
    if numbers["changed"] and study.config.sessions and DataSet.in_use(study, None):
        say(f"Study {study.config.study} has data; give the new config another `study` name.")
    if as_json:
        print_json(numbers)


def _ranges(texts: list[str]) -> dict[str, Range]:
    ranges: dict[str, Range] = {}
    for name, text in named_values("--allow", texts):
        try:
            low, high = map(float, text.split(":"))
        except ValueError:
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise UserError(
                f"--allow {name}={text}: give two numbers, the lower first, as in {name}=0.1:14"
            )
        if name in ranges:
            raise UserError(f"--allow {name} is given twice; give each dimension once")
        ranges[name] = low, high
    return ranges
