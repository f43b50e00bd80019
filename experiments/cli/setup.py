"""Commands for getting started: demo, init and check."""

import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from experiments import lab
from experiments.analysis.records import analyze
from experiments.cli.options import RESULTS, Config, Json, MonitorName, Out, print_json, publish
from experiments.cli.sessions import STOPPED, summarise
from experiments.config.study import load_study
from experiments.errors import UserError, choose_from
from experiments.running import runner
from experiments.running.rehearsal import rehearse
from experiments.running.session import ObserverChoice
from experiments.tasks import TASKS
from experiments.terminal import duration, say, show_table
from stimuli.screens import has_screen, virtual_screen


def demo(
    task: Annotated[str, Argument(metavar=f"[{'|'.join(TASKS)}]", help="The task.")] = "speed",
    simulated: Annotated[
        bool, Option("--simulated", help="Watch a model observer answer.")
    ] = False,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Run a short session in a real window, then report on it. It needs no set-up.

    Example: psilab demo opl
    """
    if task not in TASKS:
        raise UserError(f"there is no task {task}; {choose_from(task, TASKS)}")
    if not has_screen():
        say("There is no screen, so a virtual one is used and a simulated observer answers.")
        options = [*(["--out", str(out)] if out else []), *(["--json"] if as_json else [])]
        # In a process of its own, since Xlib ends any process whose screen goes away.
        command = [sys.executable, "-m", "experiments.cli", "demo", task, "--simulated", *options]
        with virtual_screen() as display:
            raise Exit(subprocess.call(command, env=os.environ | {"DISPLAY": display}))
    stamp = f"{datetime.now():%Y%m%d%H%M%S}"
    folder = out or RESULTS / f"demo-{task}-{stamp}"
    study = load_study(lab.demo_config(task, folder))
    observer = ObserverChoice.parse(TASKS[task].demo_observer) if simulated else None
    request = runner.Request(f"demo{stamp if out else ''}", pilot=True, observer=observer)
    outcome = runner.run(study, request)
    summary = summarise(outcome, request.subject, as_json)
    if outcome.record:
        summary["report"] = publish(analyze(study, outcome.data_set)[0], folder, as_json)
    if as_json:
        print_json(summary)
    if outcome.stopped_by:
        raise Exit(STOPPED)


def init(folder: Annotated[Path, Argument(metavar="DIR", help="Made if need be.")]) -> None:
    """Make a lab folder with the shipped configs. No file is overwritten.

    Example: psilab init my-lab
    """
    for path in lab.fill(folder):
        say(f"Kept your {path}.")
    say(f"{folder} is ready. From inside it, try: psilab check configs/speed.yaml", stderr=False)


def check(
    config: Config,
    monitor: MonitorName = None,
    screenshots: Annotated[
        Path | None, Option(metavar="DIR", help="Save each screen that the subject will see.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Validate a study, and show its sessions, duration and memory. No window opens.

    With --monitor, it fails unless that monitor could run every session.
    Example: psilab check configs/speed.yaml --screenshots screens
    """
    study = load_study(config)
    study.check()
    result = rehearse(study, monitor, screenshots)
    say(f"{config} is valid.", stderr=as_json)
    models = [
        [m["model"], ", ".join(m["parameters"]), f"{m['points']:,} ({m['posterior']})"]
        for m in result["models"]
    ]
    show_table(["model", "free parameters", "points"], models, as_json)
    for kind in ("tracks", "sessions"):
        rows = [
            [
                row["name"],
                row["trials"],
                duration(row["seconds"]) if "seconds" in row else row["rule"],
                f"{row['memory_mb']:.0f} MB",
            ]
            for row in result[kind]
        ]
        if rows:
            middle = "duration" if kind == "sessions" else "rule"
            show_table([f"\n{kind[:-1]}", "\ntrials", f"\n{middle}", "\nmemory"], rows, as_json)
    if screenshots:
        say(f"Saved {len(result['screenshots'])} screens in {screenshots}.", stderr=as_json)
    if as_json:
        print_json(result)
    if result["problems"]:
        name = monitor or study.procedure.monitor
        problems = "\n- ".join([f"on monitor {name}, only a pilot could run:", *result["problems"]])
        if monitor:
            raise UserError(problems)
        say(f"\nNote: {problems}", stderr=as_json)
