"""Starts a subject's next session, or goes on with an unfinished one."""

import secrets
import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from engine.arrays import derive_seed
from experiments.config.design import PopulationPrior
from experiments.errors import UserError
from experiments.monitors.monitor import study_monitor
from experiments.running import header
from experiments.running.opening import OpenWindow, open_rig
from experiments.running.preflight import Preflight
from experiments.running.presenter import Escaped, Presenter
from experiments.running.sitting import Sitting, learn
from experiments.running.tracks import schedule_for
from experiments.storage.bids import update_tables
from experiments.storage.changes import design_changes, design_warnings, display_changes
from experiments.storage.dataset import DataSet
from experiments.storage.events import unmatched_tables
from experiments.storage.headers import Kind, ObserverChoice, Result
from experiments.storage.progress import Progress, progress_of
from experiments.storage.record import Record
from experiments.storage.writer import Writer, create_record
from experiments.terminal import say
from experiments.trials.schedule import Plan
from experiments.trials.task import Experiment
from stimuli.errors import WindowClosedError
from stimuli.screens import open_window

_STOPS = {Escaped: "Escape", KeyboardInterrupt: "Ctrl-C", WindowClosedError: "closing the window"}


@dataclass(frozen=True)
class Request:
    """The options of `psilab run`."""

    subject: str
    session: str | None = None
    monitor: str | None = None
    data: Path | None = None
    seed: int | None = None
    stop_after: int | None = None
    pilot: bool = False
    observer: ObserverChoice | None = None
    no_display: bool = False
    order: Sequence[str] = ()

    @property
    def kind(self) -> Kind:
        """The data set that the session belongs in."""
        return "simulated" if self.observer else "pilot" if self.pilot else "real"


@dataclass(frozen=True)
class Outcome:
    """How a sitting ended."""

    data_set: DataSet
    session: str
    record: Record | None  # None if no trial has been finished
    result: Result
    stopped_by: str | None


def run(study: Experiment, request: Request, window: OpenWindow = open_window) -> Outcome:
    """Run one sitting, and bring the data set's tables up to date however it ends."""
    if request.no_display and not request.observer:
        raise UserError("--no-display needs --observer: a person cannot answer with no window")
    data_set, subject = DataSet.of(study, request.data, request.kind), request.subject
    monitor = study_monitor(study.config.monitor, study.folder, request.monitor)
    with (
        data_set.attending(subject, request.order) as enrolment,
        threadpool_limits(1),
        study.blaming(),
    ):
        update_tables(data_set)  # an earlier run may have been killed before it wrote its table
        progress = progress_of(data_set, subject)
        name = progress.next_session(request.session)
        for problem in unmatched_tables(data_set, subject):
            say(f"Take care: {problem}.")
        earlier, path = progress.sessions.get(name), data_set.record_path(subject, name)
        seed = earlier.header.seed if earlier else request.seed
        seed = secrets.randbits(32) if seed is None else seed
        plan = _plan(study, data_set, request, progress, name, seed)
        schedule = schedule_for(plan, study.task)
        preflight, stopped_by = Preflight(study, name, schedule, monitor), None
        try:
            if earlier is None:
                create_record(
                    path,
                    header.session_header(plan, preflight, request.kind, subject, enrolment, seed),
                )
            with closing(Writer(path)) as writer:
                _go_on(preflight, earlier or Record.read(path), writer, request, window)
        except (Escaped, KeyboardInterrupt, WindowClosedError) as stop:
            stopped_by = _STOPS[type(stop)]
        finally:
            data_set.forget(path)
            update_tables(data_set)
            record = _unless_empty(data_set, path)
        return Outcome(data_set, name, record, schedule.result(), stopped_by)


def _unless_empty(data_set: DataSet, path: Path) -> Record | None:
    """A session with no trial has not begun, so it binds no one to its design."""
    if path.exists() and (record := data_set.read(path)).rows:
        return record
    path.unlink(missing_ok=True)
    data_set.forget(path)
    return None


def _plan(
    study: Experiment, data_set: DataSet, request: Request, progress: Progress, name: str, seed: int
) -> Plan:
    if earlier := progress.sessions.get(name):
        _require_as_begun(study, request, earlier)
        prior, settings = earlier.header.population_prior, earlier.header.settings
    else:
        settings = study.task.settings(name, progress.sessions)
        for warning in design_warnings(study, progress.records):
            say(warning)
        if not progress.records:
            say(f"Subject {request.subject} is new.")
        prior = _prior_for(study.designs.prior, data_set, request.subject)
    session_seed = derive_seed(seed, zlib.crc32(name.encode()))
    return Plan(study.with_prior(prior), name, session_seed, request.observer, settings)


def _require_as_begun(study: Experiment, request: Request, record: Record) -> None:
    began = record.header
    if changes := design_changes(study, record):
        raise UserError(
            f"session {began.session} began under another design. Changed: "
            f"{'; '.join(changes[:20])}. Put these back to go on, or give the new design its own "
            "`study` name"
        )
    if request.seed not in (None, began.seed):
        raise UserError(f"this session began with --seed {began.seed}; give that one, or none")
    if request.observer != began.observer:
        raise UserError(f"this session began with --observer {began.observer}; give that one")


def _prior_for(
    prior: PopulationPrior | None, data_set: DataSet, subject: str
) -> PopulationPrior | None:
    if prior is None:
        return None
    if subject in prior.subjects:
        say(f"{subject} is in the population prior, and so gets the broad prior.")
        return None
    if prior.data_set.endswith("-simulated") and data_set.kind == "real":
        raise UserError("the population prior comes from simulated data; pool real subjects")
    gone = [other for other in prior.subjects if data_set.withdrawn(other)]
    if gone and prior.data_set == data_set.root.name:
        raise UserError(f"the population prior holds withdrawn subject {gone[0]}; run psilab pool")
    return prior


def _go_on(
    preflight: Preflight, record: Record, writer: Writer, request: Request, window: OpenWindow
) -> None:
    schedule = preflight.schedule
    for row in record.rows:
        learn(schedule, row, writer, quiet=True)
    schedule.begin_sitting()
    if not schedule.left:  # only the closing entry was missing
        writer.finish(schedule.result())
        return
    state = f"going on after {len(record.rows)} recorded trials" if record.rows else "starting"
    say(
        f"Subject {request.subject}, session {preflight.session}: {state} ({request.kind} data "
        "set)."
    )
    first = record.sittings[0] if record.sittings else None
    with open_rig(preflight, request.kind, None if request.no_display else window, first) as opened:
        refresh = None if request.no_display else opened.rig.refresh
        sitting = header.sitting_header(
            preflight, record, opened.appearance.screen, refresh, opened.problems
        )
        if first and (changes := display_changes(record.sittings[-1], sitting)):
            say(f"Take care: the display has changed within this session: {'; '.join(changes)}.")
        writer.begin_sitting(sitting)
        presenter = Presenter(opened.rig, opened.appearance, header.session_time(record))
        Sitting(schedule, presenter, writer, record).run(request.stop_after)
