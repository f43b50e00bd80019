"""The technician's commands."""

import sys
from typing import Annotated, Any

from typer import Exit, Option, prompt

from engine.inference.screening import LEAST_TRIALS
from experiments.cli.options import (
    Config,
    Data,
    Json,
    MonitorName,
    Subject,
    pairs,
    print_json,
)
from experiments.config.observers import ObserverChoice
from experiments.loading import load_study
from experiments.presentation import runner
from experiments.presentation.live import result_lines
from experiments.session.admission import Request
from experiments.storage.dataset import DataSet
from experiments.storage.events import events_path
from experiments.storage.status import SessionStatus, Status, status_of
from experiments.terminal import say, show_table

STOPPED = 130  # the exit status of a sitting that was broken off


def run(
    config: Config,
    subject: Subject,
    session: Annotated[str | None, Option(metavar="NAME", help="In place of the next one.")] = None,
    monitor: MonitorName = None,
    data: Data = None,
    seed: Annotated[int | None, Option(min=0, help="By default, a fresh one.")] = None,
    stop_after: Annotated[
        int | None, Option(min=1, help="End the sitting after this many more trials.")
    ] = None,
    pilot: Annotated[
        bool, Option("--pilot", help="Accept any display, and keep the data apart.")
    ] = False,
    observer: Annotated[
        str | None, Option(metavar="MODEL:k=v,k=v", help="A simulated observer answers.")
    ] = None,
    no_display: Annotated[
        bool, Option("--no-display", help="With --observer: no window and no waiting.")
    ] = False,
    order: Annotated[
        str | None, Option(metavar="A,B", help="Give a new subject this order of sessions.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="NAME", help="Put a new subject in this group.")
    ] = None,
    field: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Answer one of the config's questions at enrolment."),
    ] = None,
    early: Annotated[
        bool, Option("--early", help="Start a day before its least gap is over.")
    ] = False,
    blind: Annotated[bool, Option("--blind", help="Show no estimates.")] = False,
    note: Annotated[str, Option(metavar="TEXT", help="Kept with the records.")] = "",
    as_json: Json = False,
) -> None:
    """Start a subject's next session, or go on with an unfinished one.

    Example: psilab run configs/speed.yaml --subject 007
    """
    choice = ObserverChoice.parse(observer) if observer else None
    names = [name.strip() for name in order.split(",")] if order else []
    request = Request(
        subject,
        session,
        monitor,
        data,
        seed,
        stop_after,
        pilot,
        choice,
        no_display,
        names,
        group,
        dict(pairs("--field", field)),
        early,
        _ask if sys.stdin.isatty() and not choice else None,
        blind,
    )
    study = load_study(config)
    outcome = runner.run(study, request)
    if note and outcome.record:
        outcome.data_set.add_note(subject, f"Session {outcome.session}. {note}")
    summary = summarise(outcome, subject, as_json, blind or study.display.blind)
    if outcome.record and sum(outcome.record.analysed) >= LEAST_TRIALS:
        from experiments.analysis.records import session_findings  # pandas is slow to import

        summary["findings"] = session_findings(study.with_prior(None), outcome.record)
        for finding in summary["findings"]:
            say(f"Take care: {finding}", as_json)
    if as_json:
        print_json(summary)
    if outcome.stopped_by:
        raise Exit(STOPPED)


def _ask(question: str) -> str:
    return str(prompt(question, "", show_default=False, err=True))


def summarise(
    outcome: runner.SittingOutcome, subject: str, to_stderr: bool, blind: bool = False
) -> dict[str, Any]:
    """Say how a sitting ended, and give the same as numbers."""
    record, stopped = outcome.record, f"stopped by {outcome.stopped_by or '--stop-after'}"
    finished = bool(record and record.finished)
    summary: dict[str, Any] = {"subject": subject, "session": outcome.session, "finished": finished}
    if record is None:
        say(f"Session {outcome.session} was {stopped} before its first trial.", to_stderr)
        return summary
    counts = record.tally()
    state = "is finished" if finished else f"was {stopped}; the same command goes on from here"
    tally = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
    table = events_path(outcome.data_set, record)
    lines = [f"Session {outcome.session} of subject {subject} {state}.", f"Trials: {tally}."]
    result = {} if blind else outcome.result
    lines += result_lines(result)
    say("\n".join([*lines, f"Table: {table}"]), to_stderr)
    paths = {"record": str(record.path), "table": str(table)}
    return summary | {"trials": counts, "result": result} | paths


def status(config: Config, data: Data = None, as_json: Json = False) -> None:
    """Show who has done what, and what comes next.

    Example: psilab status configs/speed.yaml
    """
    study = load_study(config, with_prior=False)
    real = DataSet.of(study, data)
    others = [data_set for data_set in DataSet.in_use(study, data) if data_set != real]
    states = {data_set.kind: status_of(data_set) for data_set in [real, *others]}
    if as_json:
        print_json({**states.pop("real"), **states})
        return
    for state in states.values():
        _show(state, list(real.config.session_days))


def _show(state: Status, sessions: list[str]) -> None:
    grouped = bool(state["groups"])
    say(f"Data set {state['folder']}", stderr=False)
    rows = [
        [row["subject"], *[row["group"]] * grouped, ",".join(row["order"])]
        + [_progress(row["sessions"].get(name)) for name in sessions]
        + ["withdrawn" if row["withdrawn"] else row["next"] or "–"]
        for row in state["subjects"]
    ]
    if rows:
        show_table(
            ["subject", *["group"] * grouped, "order", *sessions, "next"], rows, stderr=False
        )
    uses = [
        f"{o['group'] or ''} {','.join(o['order'])}: {o['subjects']}".strip()
        for o in state["orders"]
    ]
    lines = [
        f"Subjects in each group: {'; '.join(f'{k}: {n}' for k, n in state['groups'].items())}"
    ] * grouped
    if len(uses) > len(state["groups"]):
        lines.append(f"Subjects in each order: {'; '.join(uses[:24])}")
    if state["next_order"]:
        lines.append(f"A new subject gets: {','.join(state['next_order'])}")
    lines += [
        f"Note on {row['subject']}, {note}" for row in state["subjects"] for note in row["notes"]
    ]
    say(
        "\n".join([*lines, *(f"Problem: {problem}." for problem in state["problems"]), ""]),
        stderr=False,
    )


def _progress(session: SessionStatus | None) -> str:
    if session is None:
        return "–"
    if session["state"] == "unfinished":
        return f"{session['trials']}/{session['planned']}"
    return str(session["state"])
