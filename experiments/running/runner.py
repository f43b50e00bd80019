"""Runs one sitting of a study that has a display."""

from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from experiments.errors import UserError
from experiments.monitors.monitor import study_monitor
from experiments.running.attendance import Attendance, Request, attend
from experiments.running.live import LiveView
from experiments.running.opening import Opened, OpenWindow, open_rig
from experiments.running.preflight import Preflight
from experiments.running.presenter import Presenter
from experiments.running.screens import Escaped
from experiments.running.sitting import Sitting, TrialCheck, learn
from experiments.running.tracks import schedule_for
from experiments.storage.changes import checksums, display_changes
from experiments.storage.columns import DEVICE_COLUMNS
from experiments.storage.dataset import DataSet
from experiments.storage.headers import Column, DisplayHeader, MonitorFile, Result, SittingHeader
from experiments.storage.record import Record
from experiments.storage.writer import Writer
from experiments.terminal import say
from experiments.trials.task import Experiment
from experiments.trials.trial import Trial
from stimuli.display.timing import why_queue_is_unknown
from stimuli.errors import WindowClosedError
from stimuli.screens import open_window

_STOPS = {Escaped: "Escape", KeyboardInterrupt: "Ctrl-C", WindowClosedError: "closing the window"}


@dataclass(frozen=True)
class Outcome:
    """How a sitting ended."""

    data_set: DataSet
    session: str
    record: Record | None  # None if no trial has been finished
    result: Result
    stopped_by: str | None


def run(study: Experiment, request: Request, window: OpenWindow = open_window) -> Outcome:
    """Start a subject's next session, or go on with an unfinished one."""
    if request.no_display and not request.observer:
        raise UserError("--no-display needs --observer: a person cannot answer with no window")
    monitor, stopped_by = study_monitor(study.config.monitor, study.folder, request.monitor), None
    with (
        study.blaming(),
        threadpool_limits(1),
        attend(study, request, study.task.settings) as attendance,
    ):
        schedule = schedule_for(attendance.plan, study.task)
        preflight = Preflight(study, attendance.plan.name, schedule, monitor, attendance.earlier)
        for device in preflight.devices.usable.values():
            device.describe()  # so that a fault in a lab's own is told before a record exists
        record = attendance.open_record(
            checksums=checksums(study.folder, preflight.files()),
            planned_trials=schedule.left,
            description=schedule.description(),
            columns=_columns(preflight),
            block_end=schedule.block_end,
        )
        try:
            writer = attendance.open_writer(record)
            _go_on(attendance, preflight, record, writer, None if request.no_display else window)
        except (Escaped, KeyboardInterrupt, WindowClosedError) as stop:
            stopped_by = _STOPS[type(stop)]
    data_set = attendance.data_set
    kept = data_set.read(record.path) if record.path.exists() else None
    return Outcome(data_set, attendance.label, kept, schedule.result(), stopped_by)


def _go_on(
    attendance: Attendance,
    preflight: Preflight,
    record: Record,
    writer: Writer,
    window: OpenWindow | None,
) -> None:
    schedule, request = preflight.schedule, attendance.request
    for row in record.rows:
        learn(schedule, row, writer, quiet=True)
    schedule.begin_sitting()
    if not schedule.left:  # only the closing entry was missing
        writer.finish(schedule.result())
        return
    state = f"going on after {len(record.rows)} recorded trials" if record.rows else "starting"
    say(
        f"Subject {request.subject}, session {attendance.label}: {state} ({request.kind} data set)."
    )
    first = record.sittings[0].display if record.sittings else None
    files = record.path.with_name(f"{record.path.stem}_sitting-{len(record.sittings) + 1}")
    with open_rig(preflight, request.kind, window, first, files) as opened:
        sitting = _sitting_header(attendance, preflight, opened)
        if first and (changes := display_changes(record.sittings[-1], sitting)):
            say(f"Take care: the display has changed within this session: {'; '.join(changes)}.")
        writer.begin_sitting(sitting)
        presenter = Presenter(opened.rig, opened.appearance, attendance.session_time())
        presenter.screens.await_calibration()
        view = LiveView(preflight.study, attendance.label, schedule, record.rows, request.blind)
        check = _trial_check(preflight, opened)
        trials = Sitting(attendance.plan, schedule, presenter, writer, record, check)
        trials.run(request.stop_after, view)


def _trial_check(preflight: Preflight, opened: Opened) -> TrialCheck:
    """Check each trial as it is made, since its random values may be any in their range."""
    canvas = opened.appearance.canvas(opened.rig.apparatus.refresh.rate_hz)

    def check(trial: Trial) -> list[str]:
        problems = preflight.problems_of([trial], canvas) if opened.rig.draws else []
        if problems and not opened.rig.strict:
            # A pilot has accepted the stimuli that no draw could show, or it would never end.
            draws = preflight.schedule.other_draws(trial)
            if all(preflight.problems_of([other], canvas) for other in draws):
                return []
        return problems

    return check


def _columns(preflight: Preflight) -> dict[str, Column]:
    has_events = preflight.study.config.devices or preflight.has_tones
    return preflight.schedule.columns | (DEVICE_COLUMNS if has_events else {})


def _devices_described(preflight: Preflight, opened: Opened) -> dict[str, str]:
    """Of those that opened. One that has failed since is opened again before any trial."""
    apparatus = opened.rig.apparatus
    names = {*apparatus.devices, *apparatus.failed}
    described = {}
    for name, device in preflight.devices.usable.items():
        if name in names:
            described[name] = device.describe()
    if "photodiode" in described and preflight.flash_problems(apparatus.refresh.rate_hz):
        described["photodiode"] += " Where marked phases began close together, its flashes merged."
    return described


def _sitting_header(attendance: Attendance, preflight: Preflight, opened: Opened) -> SittingHeader:
    screen, refresh = opened.appearance.screen, opened.rig.apparatus.refresh
    measured = opened.rig.draws and not why_queue_is_unknown(refresh, opened.rig.desktop)
    display = DisplayHeader(
        monitor=MonitorFile.model_validate(preflight.monitor.model_dump(mode="json")),
        resolution_px=screen.size_px,
        size_cm=screen.size_cm,
        refresh_hz=refresh.rate_hz,
        queued_frames=refresh.queued if measured else None,
        queue="corrected" if refresh.queued else "none" if measured else "not measured",
        compositor=opened.rig.desktop.compositor,
        renderer=opened.rig.desktop.renderer,
        colour_state=opened.rig.desktop.colour_state,
    )
    paced_by = "vertical sync" if refresh.synchronised else "clock"
    return attendance.sitting(
        _columns(preflight),
        opened.problems,
        display=display,
        cautions=opened.rig.apparatus.cautions(),
        sound=opened.sound,
        devices=_devices_described(preflight, opened),
        paced_by=paced_by if opened.rig.draws else "simulation",
    )
