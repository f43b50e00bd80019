"""Runs one sitting of a study that has a display: `psilab run`, from request to outcome."""

from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from experiments.config.schema.sessions import Estimate
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.monitors.monitor import Monitor, study_monitor
from experiments.presentation.live import LiveView
from experiments.presentation.no_display import sit_with_no_display
from experiments.presentation.opening import Opened, OpenWindow, open_rig
from experiments.presentation.preflight import Preflight
from experiments.presentation.presenter import Presenter
from experiments.presentation.screens import Escaped
from experiments.presentation.sitting import Sitting, TrialCheck
from experiments.session.admission import Request, admit
from experiments.session.estimates import display_cautions
from experiments.session.intent import guess_warnings
from experiments.session.order import TableColumns
from experiments.session.session import Session
from experiments.storage.changes import began_in_grey, checksums, display_changes
from experiments.storage.columns import DEVICE_COLUMNS
from experiments.storage.dataset import DataSet
from experiments.storage.headers import PICTURE, DisplayHeader, MonitorFile, Result
from experiments.storage.progress import progress_of_all
from experiments.storage.record import Record
from experiments.terminal import say
from experiments.trials.track_schedule import schedule_for
from experiments.trials.trial import Trial
from stimuli.display.timing import why_queue_is_unknown
from stimuli.errors import WindowClosedError
from stimuli.windowing import open_window

_STOPS = {Escaped: "Escape", KeyboardInterrupt: "Ctrl-C", WindowClosedError: "closing the window"}


@dataclass(frozen=True)
class SittingOutcome:
    """How a sitting ended.

    Attributes:
        data_set: The one that has the record.
        session: The session's name, with its day.
        record: As it now stands; None if no trial has been finished.
        result: What each track has found so far.
        stopped_by: What broke the sitting off, if anything did.
        on_choices_alone: Whether the result leaves out response times that the models describe.
    """

    data_set: DataSet
    session: str
    record: Record | None
    result: Result
    stopped_by: str | None
    on_choices_alone: bool = False


def run(study: Study, request: Request, window: OpenWindow = open_window) -> SittingOutcome:
    """Start a subject's next session, or go on with an unfinished one.

    Args:
        study: It must have a task.
        request: The subject, and the options of `psilab run`.
        window: Opens the window, unless the request has `no_display`.

    Raises:
        UserError: If the session may not start, or the display could not show it truly.
    """
    if request.no_display and not request.observer:
        raise UserError("--no-display needs --observer: a person cannot answer with no window")
    monitor = study_monitor(study.display.monitor, study.folder, request.monitor)
    stopped_by = None
    with study.locating_errors(), threadpool_limits(1), admit(study, request) as admission:
        schedule = schedule_for(admission.plan)
        preflight = Preflight(study, admission.plan.name, schedule, monitor, admission.begun)
        for device in preflight.devices.usable.values():
            device.describe()  # so that a fault in a lab's own is told before a record exists
        digests = checksums(study.folder, preflight.files())
        try:
            with Session(admission, schedule, _columns(preflight), digests) as session:
                if session.finished:
                    pass  # the record lacked only its closing entry
                elif request.no_display:
                    _sit_with_no_display(session, preflight)
                else:
                    _sit_in_window(session, preflight, window)
        except (Escaped, KeyboardInterrupt, WindowClosedError) as stop:
            stopped_by = _STOPS[type(stop)]
    data_set = admission.data_set
    record = data_set.read(admission.path) if admission.path.exists() else None
    is_timed = bool(study.config.models) and study.designs.overall.is_timed
    return SittingOutcome(
        data_set, admission.label, record, schedule.result(), stopped_by, is_timed
    )


def _sit_in_window(session: Session[Trial], preflight: Preflight, window: OpenWindow) -> None:
    _announce(session)
    for warning in (*guess_warnings(preflight.study), *preflight.sampling_notes()):
        say(f"Take care: {warning}.")
    earlier = session.earlier
    first_display = earlier.sittings[0].display if earlier.sittings else None
    files = earlier.path.with_name(f"{earlier.path.stem}_sitting-{len(earlier.sittings) + 1}")
    with open_rig(
        preflight, session.admission.request.kind, window, first_display, files
    ) as opened:
        _begin_sitting(session, problems=opened.problems, **_how_shown(preflight, opened))
        _announce_pictures(session, preflight, opened)
        presenter = Presenter(opened.rig, opened.appearance, session.elapsed_s())
        presenter.screens.await_calibration()
        sitting = Sitting(session, preflight.schedule, presenter, _trial_check(preflight, opened))
        sitting.run(LiveView(session))


def _sit_with_no_display(session: Session[Trial], preflight: Preflight) -> None:
    _announce(session)
    rate_hz = preflight.nominal_rate_hz
    geometry = preflight.monitor.geometry()
    display = DisplayHeader(
        monitor=_as_recorded(preflight.monitor),
        resolution_px=geometry.size_px,
        size_cm=geometry.size_cm,
        refresh_hz=rate_hz,
        colours=list(preflight.appearance().colours),
    )
    _begin_sitting(session, display=display, devices={}, paced_by="simulation")
    if session.admission.request.rehearsal:
        sit_with_no_display(session, preflight.schedule, rate_hz)
    else:
        with LiveView(session) as view:
            sit_with_no_display(session, preflight.schedule, rate_hz, view.tell)


def _announce(session: Session[Trial]) -> None:
    admission = session.admission
    trials = len(session.earlier.rows)
    state = f"resuming after {trials} recorded trials" if trials else "starting"
    say(
        f"Subject {admission.request.subject}, session {admission.label}: {state} "
        f"({admission.request.kind} data set)."
    )


def _announce_pictures(session: Session[Trial], preflight: Preflight, opened: Opened) -> None:
    """Say so if a study's pictures have colours now, and were grey for its earlier sessions."""
    if preflight.begun or PICTURE not in opened.appearance.colours:
        return
    subjects = progress_of_all(session.admission.data_set)
    if any(began_in_grey(record) for subject in subjects for record in subject.records):
        say(
            "Take care: this session shows pictures in colour, and earlier ones showed any in "
            "grey. They will be analysed separately. For grey, put `grey_pictures: true` in the "
            "config."
        )


def _begin_sitting(session: Session[Trial], **how_shown: Any) -> None:
    sitting = session.begin_sitting(**how_shown)
    earlier = session.earlier.sittings
    if earlier and (changes := display_changes(earlier[-1], sitting)):
        say(f"Take care: the display has changed within this session: {'; '.join(changes)}.")
    admission = session.admission
    plan = admission.plan
    rows = plan.study.table.rows_of(plan.group, plan.name, plan.day)
    if any(isinstance(value, Estimate) for row in rows for value in row.values.values()):
        records, _ = admission.data_set.records(admission.request.subject)
        by_session = {record.header.session: record for record in records}
        for caution in display_cautions(plan.study, rows, by_session, sitting):
            say(f"Take care: {caution}.")


def _trial_check(preflight: Preflight, opened: Opened) -> TrialCheck:
    """Check each trial as it is made, since its random values may be any in their range."""
    canvas = opened.appearance.canvas(opened.rig.apparatus.refresh.rate_hz)

    def check(trial: Trial) -> list[str]:
        problems = preflight.problems_of([trial], canvas)
        if problems and not opened.rig.strict:
            # A pilot has accepted the stimuli that no draw could show, or it would never end.
            draws = preflight.schedule.other_draws(trial)
            if all(preflight.problems_of([other], canvas) for other in draws):
                return []
        return problems

    return check


def _columns(preflight: Preflight) -> TableColumns:
    has_events = preflight.study.display.devices or preflight.has_tones
    return preflight.schedule.columns | (DEVICE_COLUMNS if has_events else {})


def _how_shown(preflight: Preflight, opened: Opened) -> dict[str, Any]:
    """The keys of a sitting's header that describe its display and devices."""
    rig = opened.rig
    screen = opened.appearance.screen
    refresh = rig.apparatus.refresh
    queue_is_known = not why_queue_is_unknown(refresh, rig.desktop)
    uncorrected_queue: Any = "none" if queue_is_known else "not measured"
    display = DisplayHeader(
        monitor=_as_recorded(preflight.monitor),
        resolution_px=screen.size_px,
        size_cm=screen.size_cm,
        refresh_hz=refresh.rate_hz,
        queued_frames=refresh.queued if queue_is_known else None,
        queue="corrected" if refresh.queued else uncorrected_queue,
        compositor=rig.desktop.compositor,
        renderer=rig.desktop.renderer,
        colour_state=rig.desktop.colour_state,
        colours=list(opened.appearance.colours),
    )
    return {
        "display": display,
        "cautions": rig.apparatus.cautions(),
        "sound": opened.sound,
        "devices": _devices_described(preflight, opened),
        "paced_by": "vertical sync" if refresh.synchronised else "clock",
    }


def _as_recorded(monitor: Monitor) -> MonitorFile:
    return MonitorFile.model_validate(monitor.model_dump(mode="json"))


def _devices_described(preflight: Preflight, opened: Opened) -> dict[str, str]:
    """Those that opened. One that has failed since is opened again before any trial."""
    apparatus = opened.rig.apparatus
    names = {*apparatus.devices, *apparatus.failed}
    described = {}
    for name, device in preflight.devices.usable.items():
        if name in names:
            described[name] = device.describe()
    if "photodiode" in described and preflight.flash_problems(apparatus.refresh.rate_hz):
        described["photodiode"] += " Where marked phases began close together, its flashes merged."
    return described
