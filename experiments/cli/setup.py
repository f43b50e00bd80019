"""Commands for getting started: demo, init, check and rehearse."""

import os
import subprocess
import sys
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from experiments import lab
from experiments.cli.options import (
    RESULTS,
    Config,
    Jobs,
    Json,
    MonitorName,
    Out,
    Seed,
    check_analysis,
    print_json,
    publish,
)
from experiments.cli.sessions import STOPPED, report_sitting
from experiments.config.observers import ObserverChoice
from experiments.errors import UserError, choose_from
from experiments.loading import load_study
from experiments.presentation import runner
from experiments.presentation.dry_run import dry_run
from experiments.session.admission import Request
from experiments.simulation import rehearsal
from experiments.simulation.population import SimulatedPopulation
from experiments.storage.dataset import DataSet
from experiments.storage.versions import edits_since_last_run
from experiments.terminal import duration, say, show_table
from stimuli.windowing import has_desktop, virtual_desktop


def demo(
    name: Annotated[
        str, Argument(help=f"The example study to run, one of {', '.join(lab.DEMOS)}.")
    ] = next(iter(lab.DEMOS)),
    simulated: Annotated[
        bool,
        Option(
            "--simulated", help="Watch a simulated observer answer, instead of answering yourself."
        ),
    ] = False,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Run a short session in a real window, then report on it. It needs no set-up.

    Example: psilab demo --simulated
    """
    if name not in lab.DEMOS:
        raise UserError(f"there is no demo {name}; {choose_from(name, lab.DEMOS)}")
    if not has_desktop():
        say("There is no screen, so a virtual one is used and a simulated observer answers.")
        options = [*(["--out", str(out)] if out else []), *(["--json"] if as_json else [])]
        # In a process of its own, since Xlib ends any process whose screen goes away.
        command = [sys.executable, "-m", "experiments.cli", "demo", name, "--simulated", *options]
        with virtual_desktop() as display:
            raise Exit(subprocess.call(command, env=os.environ | {"DISPLAY": display}))
    stamp = f"{datetime.now():%Y%m%d%H%M%S}"
    folder = out or RESULTS / f"demo-{name}-{stamp}"
    # Each run has records of its own, so that the report pools no earlier one.
    data_dir = f"data-{stamp}" if (folder / "data").exists() else "data"
    study = load_study(lab.demo_config(name, folder, data_dir))
    observer = None
    if simulated:
        observer = SimulatedPopulation(study).typical_observer(next(iter(study.config.sessions)))
    request = Request(f"demo{stamp if out else ''}", pilot=True, observer=observer)
    outcome = runner.run(study, request)
    summary = report_sitting(outcome, request.subject, as_json)
    if outcome.record:
        from experiments.interface import analyze_data_set  # pandas is slow to import

        results = analyze_data_set(study, outcome.data_set, study.config.analysis, None)
        summary["report"] = publish(results.report(), folder, as_json)
    if as_json:
        print_json(summary)
    if outcome.stopped_by:
        raise Exit(STOPPED)


def init(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="The lab folder. It is created if it does not exist.")
    ],
) -> None:
    """Make a lab folder that holds the example studies' configs. No file is overwritten.

    Example: psilab init my-lab
    """
    for path in lab.copy_shipped_configs(folder):
        say(f"Kept your {path}.")
    say(f"{folder} is ready. From inside it, try: psilab check configs/speed.yaml", stderr=False)


def check(
    config: Config,
    monitor: MonitorName = None,
    screenshots: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Save a picture of each screen that the subject will see into this folder.",
        ),
    ] = None,
    design: Annotated[
        bool,
        Option(
            "--design",
            help="Print the design table, which has a row for each group, session, day, condition "
            "and track.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Check a config for mistakes, and show each session's length and memory. No window opens.

    With --monitor, the check fails unless that monitor could run every session.

    Example: psilab check configs/speed.yaml --screenshots screens
    """
    study = load_study(config)
    found = dry_run(study, monitor, screenshots)
    check_analysis(study)
    say(f"{config} is valid.", stderr=as_json)
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        ("model", "free parameters", "points"): [
            (m.model, ", ".join(m.parameters), f"{m.points:,} ({m.posterior})")
            for m in found.models
        ],
        ("track", "trials", "rule", "memory"): [
            (t.name, t.trials, t.rule, f"{t.memory_mb:.0f} MB") for t in found.tracks
        ],
        ("session", "days", "trials", "duration", "memory"): [
            (s.name, s.days, s.trials, duration(s.seconds), f"{s.memory_mb:.0f} MB")
            for s in found.sessions
        ],
    }
    for header, rows in tables.items():
        if rows:
            show_table([f"\n{title}" for title in header], rows, as_json)
    if design:
        _show_design(found.design, as_json)
    if study.config.sessions:
        say(f"\nRecords go to {DataSet.of(study, None).root}.", stderr=as_json)
        for data_set in DataSet.in_use(study, None):
            for line in edits_since_last_run(study, data_set):
                say(line, stderr=as_json)
    if screenshots:
        say(f"Saved {len(found.screenshots)} screens in {screenshots}.", stderr=as_json)
    if as_json:
        print_json(asdict(found))
    if found.problems and study.task:
        name = monitor or study.display.monitor
        problems = "\n- ".join(
            [f"on monitor {name}, only a pilot session could run, because:", *found.problems]
        )
        if monitor:
            raise UserError(problems)
        say(f"\nNote: {problems}", stderr=as_json)


def _show_design(rows: list[dict[str, Any]], to_stderr: bool) -> None:
    """Print the design table, with a column for each named value."""
    fullest_first = sorted(rows, key=len, reverse=True)
    columns = list(dict.fromkeys(name for row in fullest_first for name in row if name != "values"))
    # Kept apart from those, since a value may be called `rule` or `trials` too.
    value_names = list(dict.fromkeys(name for row in rows for name in row["values"]))
    cells = [
        [row.get(name, "–") for name in columns] + [row["values"].get(k, "–") for k in value_names]
        for row in rows
    ]
    show_table([f"\n{name}" for name in (*columns, *value_names)], cells, to_stderr)


def rehearse(
    config: Config,
    subjects: Annotated[
        int | None,
        Option(
            min=1,
            max=1000,
            help="Simulate this many subjects instead of the number that the config gives.",
        ),
    ] = None,
    also: Annotated[
        list[str] | None,
        Option(
            metavar="OBSERVER",
            help="Add a subject who answers as this observer does, such as guessing or one-key. "
            "Repeat the option to add several.",
        ),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Run the whole study on simulated subjects, and write its report. No window opens.

    The config says how they answer, under simulation.rehearsal.

    Example: psilab rehearse configs/training.yaml --also guessing
    """
    from joblib import cpu_count

    from experiments.interface import analyze_data_set  # pandas is slow to import

    study = load_study(config)
    folder = out or RESULTS / f"rehearse-{study.config.study}"
    others = [ObserverChoice.parse(text) for text in also or ()]
    jobs = jobs or cpu_count()  # once started, the workers repay even a few fits and figures
    data_set = rehearsal.rehearse(study, folder, subjects, others, seed, jobs)
    settings = study.config.analysis
    if "subject_pdfs" not in settings.model_fields_set:  # no paper will print a simulated subject
        settings = settings.model_copy(update={"subject_pdfs": 0})
    results = analyze_data_set(study.with_prior(None), data_set, settings, jobs)
    report = results.report()
    rows = list(rehearsal.truth_rows(data_set))
    report.heading("The simulated subjects")
    report.table("truth", "How each simulated subject answered.", rows)
    path = publish(report, folder, as_json, jobs)
    if as_json:
        print_json(results.to_json() | {"truth": rows, "data": str(data_set.root), "report": path})
