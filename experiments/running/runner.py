"""Starts a subject's next session, or goes on with an unfinished one."""

import secrets
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from engine.arrays import derive_seed
from experiments.config.counterbalancing import Order
from experiments.config.design import PopulationPrior
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.monitors.monitor import Monitor, find_monitor, read_monitor
from experiments.running import header
from experiments.running.look import Look
from experiments.running.preflight import design_problems, display_problems
from experiments.running.session import ObserverChoice, Plan, Session
from experiments.running.sitting import learn, sit
from experiments.running.stage import Escaped, Stage
from experiments.storage import bids
from experiments.storage.dataset import DataSet, Kind
from experiments.storage.record import Fields, Record, Writer
from experiments.tasks import TASKS
from experiments.terminal import say
from stimuli.display import Display, VirtualDisplay
from stimuli.errors import WindowClosedError
from stimuli.screens import open_window
from stimuli.timing import Refresh, measure_refresh

_NOTICES = {
    "real": "",
    "pilot": "PILOT: luminance and timing are not assured",
    "simulated": "SIMULATED OBSERVER",
}
_STOPS = {Escaped: "Escape", KeyboardInterrupt: "Ctrl-C", WindowClosedError: "closing the window"}


@dataclass(frozen=True)
class Request:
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
        return "simulated" if self.observer else "pilot" if self.pilot else "real"


@dataclass(frozen=True)
class Outcome:
    data_set: DataSet
    session: str
    record: Record | None  # None if no trial has been finished
    result: Fields
    stopped_by: str | None


def study_monitor(study: Study, name: str | None) -> Monitor:
    if name:
        return read_monitor(find_monitor(name, study.folder))
    return read_monitor(find_monitor(study.procedure.monitor, study.folder, study.folder))


def run(study: Study, request: Request, window: Callable[[int], Display] = open_window) -> Outcome:
    if request.no_display and not request.observer:
        raise UserError("--no-display needs --observer: a person cannot answer with no window")
    data_set = DataSet.of(study, request.data, request.kind)
    monitor = study_monitor(study, request.monitor)
    with data_set.attending(request.subject, request.order) as order, threadpool_limits(1):
        name = _session_to_run(data_set, request, order)
        path = data_set.record_path(request.subject, name)
        _discard_if_empty(path)
        earlier = data_set.record(request.subject, name)
        seed = earlier.header["seed"] if earlier else request.seed
        seed = secrets.randbits(32) if seed is None else seed
        plan = _plan(study, data_set, request, name, seed, earlier)
        session = TASKS[study.procedure.task].session(plan)
        if earlier is None:
            fields = header.session_header(plan, session, data_set, request.subject, order, seed)
            Writer.create(path, fields)
        stopped_by = None
        try:
            with closing(Writer(path)) as writer:
                _go_on(
                    plan, session, earlier or Record.read(path), writer, monitor, request, window
                )
        except (Escaped, KeyboardInterrupt, WindowClosedError) as stop:
            stopped_by = _STOPS[type(stop)]
        finally:
            _discard_if_empty(path)
            for problem in bids.export(data_set, always=path):
                say(f"Note: {problem}.")
        record = data_set.record(request.subject, name)
        return Outcome(data_set, name, record, session.result(), stopped_by)


def _session_to_run(data_set: DataSet, request: Request, order: Order) -> str:
    subject, sessions = request.subject, data_set.sessions_of(order)
    if request.session and request.session not in sessions:
        remedy = choose_from(request.session, sessions)
        raise UserError(f"there is no session {request.session}; {remedy}")
    records = {
        name: data_set.record(subject, name)
        for name in ([request.session] if request.session else sessions)
    }
    begun = [name for name, record in records.items() if record and not record.finished]
    if waiting := begun + [name for name, record in records.items() if record is None]:
        return waiting[0]
    what = f"session {request.session}" if request.session else "every session"
    raise UserError(f"{subject} has finished {what}, and a finished session is never overwritten")


def _discard_if_empty(path: Path) -> None:
    """A session with no trial has not begun, so it binds no one to its design."""
    if path.exists():
        record = Record.read(path)
        if not record.rows and not record.finished:
            path.unlink()


def _plan(
    study: Study, data_set: DataSet, request: Request, name: str, seed: int, earlier: Record | None
) -> Plan:
    prior = study.designs.prior
    if earlier:
        header.require_same_design(study, earlier)
        if request.seed not in (None, seed):
            raise UserError(f"this session began with --seed {seed}; give that one, or none")
        if earlier.header["observer"] != (request.observer and vars(request.observer)):
            began = ObserverChoice(**earlier.header["observer"])
            raise UserError(f"this session began with --observer {began}; give that one")
        kept, settings = earlier.header["population_prior"], earlier.header["settings"]
        prior = PopulationPrior.model_validate(kept) if kept else None
    else:
        task = TASKS[study.procedure.task]
        settings = task.settings(study, name, lambda other: data_set.record(request.subject, other))
        others = data_set.records(request.subject)[0]
        for warning in header.design_changes(study, others):
            say(warning)
        if not others:
            say(f"Subject {request.subject} is new.")
        prior = _prior_for(prior, data_set, request.subject)
    session_seed = derive_seed(seed, zlib.crc32(name.encode()))
    return Plan(study.with_prior(prior), name, session_seed, request.observer, settings)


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
    plan: Plan,
    session: Session,
    record: Record,
    writer: Writer,
    monitor: Monitor,
    request: Request,
    window: Callable[[int], Display],
) -> None:
    for fields in record.rows:
        learn(session, fields, writer, quiet=True)
    session.begin_sitting()
    if not session.left:  # only the closing entry was missing
        writer.finish(session.result())
        return
    state = f"going on after {len(record.rows)} recorded trials" if record.rows else "starting"
    say(f"Subject {request.subject}, session {plan.name}: {state} ({request.kind} data set).")
    strict = request.kind == "real"
    rate_hz = plan.study.procedure.sessions[plan.name].refresh_rate_hz or monitor.refresh_rate_hz
    look = Look(plan.study, monitor.geometry(), monitor.curve(), _NOTICES[request.kind])
    if strict:
        _refuse(design_problems(session, plan.name, look, monitor, monitor.refresh_rate_hz))
    virtual = VirtualDisplay(monitor.resolution_px, rate_hz)
    with closing(virtual if request.no_display else window(monitor.screen)) as display:
        look = replace(look, screen=monitor.geometry(display.size_px))
        look.pages(plan.name), session.screens(look)  # a missing letter is found before any trial
        problems = display.prepare(look.screen, look.curve)
        refresh = measure_refresh(display, look.blank)
        first = record.sittings[0] if record.sittings else None
        problems += display_problems(display.size_px, refresh, monitor, first)
        if not refresh.synchronised:
            refresh = Refresh(rate_hz, synchronised=False)
        problems += design_problems(session, plan.name, look, monitor, refresh.rate_hz)
        if strict:
            _refuse(problems)
        elif problems and not request.no_display:
            say("\n- ".join([f"This {request.kind} run goes on although:", *problems]))
        sitting = header.sitting_header(monitor, look.screen, refresh, problems)
        writer.begin_sitting(sitting | ({"paced_by": "simulation"} if request.no_display else {}))
        simulated = request.observer is not None
        stage = Stage(display, look, refresh, header.session_time(record), simulated, strict)
        sit(session, stage, writer, record, request.stop_after)


def _refuse(problems: list[str]) -> None:
    if problems:
        raise UserError(
            "\n- ".join(["the session cannot start:", *problems])
            + "\nTo try the study out regardless, add --pilot"
        )
