"""The technician's commands."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Exit, Option, prompt

from engine.inference.answer_check import LEAST_TRIALS
from experiments.cli.options import (
    Config,
    Data,
    Json,
    MonitorName,
    Subject,
    check_analysis,
    named_values,
    print_json,
)
from experiments.config.observers import ObserverChoice
from experiments.config.study import Study
from experiments.loading import load_study
from experiments.presentation import runner
from experiments.presentation.live import result_lines
from experiments.session.admission import Request
from experiments.storage.dataset import DataSet
from experiments.storage.events import events_path
from experiments.storage.record import Record
from experiments.storage.status import SessionStatus, Status, status_of
from experiments.terminal import say, show_table

STOPPED = 130  # the exit status of a sitting that was broken off
_MOST_ORDERS = 24  # that `status` lists


def run(
    config: Config,
    subject: Subject,
    session: Annotated[
        str | None,
        Option(metavar="NAME", help="Run this session instead of the subject's next one."),
    ] = None,
    monitor: MonitorName = None,
    data: Data = None,
    seed: Annotated[
        int | None,
        Option(
            min=0, help="The seed of the session's random numbers. By default, a new one is drawn."
        ),
    ] = None,
    stop_after: Annotated[
        int | None,
        Option(min=1, help="Stop after this many more trials. The session can be resumed later."),
    ] = None,
    pilot: Annotated[
        bool,
        Option(
            "--pilot",
            help="Run a pilot, which accepts any display and keeps its data apart from the real "
            "data.",
        ),
    ] = False,
    observer: Annotated[
        str | None,
        Option(
            metavar="MODEL:k=v,k=v",
            help="Have a simulated observer answer instead of a person. Name a model and any "
            "parameter values, or write guessing or one-key.",
        ),
    ] = None,
    no_display: Annotated[
        bool,
        Option("--no-display", help="Run a simulated --observer at full speed, with no window."),
    ] = False,
    order: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Give a new subject this order of sessions instead of the counterbalanced one.",
        ),
    ] = None,
    group: Annotated[
        str | None, Option(metavar="NAME", help="Put a new subject in this group.")
    ] = None,
    field: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE",
            help="Give a detail that the config asks of each new subject, as in age=24. Repeat "
            "the option for several details.",
        ),
    ] = None,
    early: Annotated[
        bool,
        Option(
            "--early",
            help="Start the session even though the minimum time since the previous one has not "
            "passed. This is recorded.",
        ),
    ] = False,
    blind: Annotated[
        bool,
        Option(
            "--blind", help="Hide the estimates from the terminal, during and after the session."
        ),
    ] = False,
    note: Annotated[
        str, Option(metavar="TEXT", help="Save this note with the subject's records.")
    ] = "",
    as_json: Json = False,
) -> None:
    """Start a subject's next session, or go on with an unfinished one.

    Example: psilab run configs/speed.yaml --subject 007
    """
    request = Request(
        subject=subject,
        session=session,
        monitor=monitor,
        data=data,
        seed=seed,
        stop_after=stop_after,
        pilot=pilot,
        observer=ObserverChoice.parse(observer) if observer else None,
        no_display=no_display,
        order=[name.strip() for name in order.split(",")] if order else [],
        group=group,
        participant=dict(named_values("--field", field)),
        early=early,
        ask=_ask if sys.stdin.isatty() and not observer else None,
        blind=blind,
        before_new=check_analysis,
    )
    study = load_study(config)
    outcome = runner.run(study, request)
    if note and outcome.record:
        outcome.data_set.add_note(subject, f"Session {outcome.session}. {note}")
    summary = report_sitting(outcome, subject, as_json, blind or study.display.blind)
    if outcome.record and sum(outcome.record.analysed) >= LEAST_TRIALS:
        summary["findings"] = _closing_check(study, outcome.record)
        for finding in summary["findings"]:
            say(f"Take care: {finding}", as_json)
    if as_json:
        print_json(summary)
    if outcome.stopped_by:
        raise Exit(STOPPED)


def _closing_check(study: Study, record: Record) -> list[str]:
    """Fit the session's answers, in little more memory than the session took."""
    study.designs.free_tables()
    # pandas loads pyarrow wherever PsychoPy has installed it, and does as well without its 35 MB.
    hidden = {} if "pyarrow" in sys.modules else {"pyarrow": None}
    sys.modules.update(hidden)  # type: ignore[arg-type]
    try:
        from experiments.analysis.from_records import session_findings
    finally:
        for name in hidden:
            del sys.modules[name]
    return session_findings(study.with_prior(None), record)


def _ask(question: str) -> str:
    return str(prompt(question, "", show_default=False, err=True))


def report_sitting(
    outcome: runner.SittingOutcome, subject: str, to_stderr: bool, blind: bool = False
) -> dict[str, Any]:
    """Tell the technician how a sitting ended.

    Args:
        outcome: What `runner.run` gave.
        subject: The subject's ID.
        to_stderr: Whether stdout is kept for JSON.
        blind: Whether the tracks' estimates are left out.

    Returns:
        The same facts, for `--json`.
    """
    record = outcome.record
    stopped = f"stopped by {outcome.stopped_by or '--stop-after'}"
    finished = bool(record and record.finished)
    summary: dict[str, Any] = {"subject": subject, "session": outcome.session, "finished": finished}
    if record is None:
        say(f"Session {outcome.session} was {stopped} before its first trial.", to_stderr)
        return summary
    counts = record.tally()
    state = "is finished" if finished else f"was {stopped}; run the same command again to resume it"
    tally = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
    table = events_path(outcome.data_set, record)
    lines = [f"Session {outcome.session} of subject {subject} {state}.", f"Trials: {tally}."]
    result = {} if blind else outcome.result
    lines += result_lines(result)
    if result and outcome.on_choices_alone:
        lines.append(
            "  These estimates use only the choices. `psilab analyze` uses the response times too."
        )
    say("\n".join([*lines, f"Table: {table}"]), to_stderr)
    summary |= {"trials": counts, "result": result, "record": str(record.path), "table": str(table)}
    return summary


def status(config: Config, data: Data = None, as_json: Json = False) -> None:
    """Show who has done what, and what comes next.

    Example: psilab status configs/speed.yaml
    """
    study = load_study(config, with_prior=False)
    real = DataSet.of(study, data)
    others = [data_set for data_set in DataSet.in_use(study, data) if data_set != real]
    by_kind = {data_set.kind: status_of(data_set) for data_set in [real, *others]}
    if as_json:
        print_json({**by_kind.pop("real"), **by_kind})
        return
    for summary in by_kind.values():
        say(f"Data set {summary['folder']}", stderr=False)
        if summary["subjects"]:
            _show_subjects(summary, list(real.config.session_days))
        say("".join(f"{line}\n" for line in _remarks(summary)), stderr=False)


def _show_subjects(summary: Status, sessions: list[str]) -> None:
    names = ["subject", "group"] if summary["groups"] else ["subject"]
    rows = []
    for subject in summary["subjects"]:
        who = [subject["subject"], subject["group"]] if summary["groups"] else [subject["subject"]]
        progress = [_progress(subject["sessions"].get(name)) for name in sessions]
        next_session = "withdrawn" if subject["withdrawn"] else subject["next"]
        rows.append([*who, ",".join(subject["order"]), *progress, next_session or "–"])
    show_table([*names, "order", *sessions, "next"], rows, stderr=False)


def _remarks(summary: Status) -> Iterator[str]:
    """The lines below the table: the counterbalancing, the notes and the problems."""
    if summary["groups"]:
        counts = [f"{group}: {count}" for group, count in summary["groups"].items()]
        yield f"Subjects in each group: {'; '.join(counts)}"
    if len(summary["orders"]) > len(summary["groups"]):
        counts = [
            f"{row['group'] or ''} {','.join(row['order'])}: {row['subjects']}".strip()
            for row in summary["orders"][:_MOST_ORDERS]
        ]
        yield f"Subjects in each order: {'; '.join(counts)}"
    if summary["next_order"]:
        yield f"A new subject gets the order: {','.join(summary['next_order'])}"
    for subject in summary["subjects"]:
        yield from (f"Note on {subject['subject']}, {note}" for note in subject["notes"])
    yield from (f"Problem: {problem}." for problem in summary["problems"])


def _progress(session: SessionStatus | None) -> str:
    if session is None:
        return "–"
    if session["state"] == "unfinished":
        return f"{session['trials']}/{session['planned']}"
    return str(session["state"])
