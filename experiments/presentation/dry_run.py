"""Everything that can be learnt about a study without opening a window."""

import io
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.monitors.monitor import study_monitor
from experiments.presentation.appearance import Appearance
from experiments.presentation.preflight import Preflight
from experiments.session.intent import guess_warnings, require_clear_intent, require_sound_typing
from experiments.session.planning import example_plans
from experiments.session.tracks import TrackOrder
from experiments.terminal import say
from experiments.trials.track_schedule import schedule_for
from stimuli.display.render import render


@dataclass(frozen=True)
class ModelSize:
    """A model's free parameters, and the points of its posterior."""

    model: str
    parameters: list[str]
    posterior: str
    points: int


@dataclass(frozen=True)
class TrackSize:
    """The most trials that a track takes, and its memory."""

    name: str
    trials: int
    rule: str
    memory_mb: float


@dataclass(frozen=True)
class SessionSize:
    """The most trials that one day of a session takes, its duration with breaks, and its memory."""

    name: str
    trials: int
    seconds: float
    memory_mb: float
    days: int


@dataclass(frozen=True)
class DryRun:
    """What `psilab check` reports. The problems would bar a real session on the monitor."""

    models: list[ModelSize]
    tracks: list[TrackSize]
    design: list[dict[str, object]]  # the rows of the design table
    sessions: list[SessionSize] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    screenshots: list[str] = field(default_factory=list)
    sampled: dict[str, int] = field(default_factory=dict)  # stimuli, by each track checked in part


def dry_run(study: Study, monitor_name: str | None, screenshots: Path | None) -> DryRun:
    """Check every model, track and trial of a study, as `psilab check` does.

    Args:
        study: The study to check.
        monitor_name: A monitor's name or file, in place of the config's.
        screenshots: If given, a picture of each screen is saved in this folder.

    Returns:
        The sizes of its parts, and any problems that the monitor would have in showing it.

    Raises:
        UserError: If the study could not be run on any monitor.
    """
    study.check()
    require_sound_typing(study)
    overall = study.designs.overall
    models = []
    for model in overall.followed:
        posterior = "grid" if model.name in overall.grids else "particles"
        models.append(ModelSize(model.name, [p.name for p in model.free], posterior, model.points))
    tracks = [
        TrackSize(name, track.stop.trials, track.rule, study.design(name).memory_bytes() / 2**20)
        for name, track in study.config.tracks.items()
    ]
    report = DryRun(models, tracks, study.table.as_records())
    with study.locating_errors():
        if study.task:
            warnings = guess_warnings(study)
            for preflight in preflights(study, monitor_name):
                appearance = preflight.appearance()
                _add_session(report, preflight, appearance, screenshots)
                warnings += preflight.colour_warnings(appearance) + preflight.sampling_notes()
                report.sampled.update(preflight.schedule.sampled())
            for warning in dict.fromkeys(warnings):
                say(f"Take care: {warning}.")
        elif monitor_name or screenshots:
            raise UserError(f"{study.document.path} has no task or trial, so it shows nothing")
        else:
            for plan in example_plans(study):
                order = TrackOrder(plan, vary={})
                list(order.examples())  # works every derived value out
                report.sampled.update(order.sampled())
    require_clear_intent(study)  # last, since an outright fault is the better thing to be told
    return report


def preflights(
    study: Study, monitor_name: str | None, sessions: Container[str] | None = None
) -> Iterator[Preflight]:
    """Give the checks of these sessions, or of all, for each group and each day that may differ."""
    monitor = study_monitor(study.display.monitor, study.folder, monitor_name)
    for plan in example_plans(study):
        if sessions is None or plan.name in sessions:
            yield Preflight(study, plan.name, schedule_for(plan), monitor)


def _add_session(
    report: DryRun, preflight: Preflight, appearance: Appearance, screenshots: Path | None
) -> None:
    name = preflight.session
    rate_hz = preflight.monitor.refresh_rate_hz
    for problem in preflight.problems(appearance, rate_hz):
        if problem not in report.problems:
            report.problems.append(problem)
    if name in (session.name for session in report.sessions):  # for another group or day
        return
    report.sessions.append(_session_size(preflight, rate_hz))
    unused = preflight.unused_screens() if screenshots else []
    for title, scene in preflight.screens(appearance, appearance.canvas(rate_hz)).items():
        if screenshots and title not in unused:
            png = io.BytesIO()
            Image.fromarray(render(scene, appearance.screen, appearance.curve)).save(png, "png")
            path = screenshots / f"{name}-{title}.png"
            write_whole(path, png.getvalue())
            report.screenshots.append(str(path))


def _session_size(preflight: Preflight, rate_hz: float) -> SessionSize:
    schedule = preflight.schedule
    breaks = preflight.study.display.breaks
    break_count = schedule.left // breaks.every_trials if breaks.every_trials else 0
    seconds = schedule.seconds(rate_hz) + break_count * breaks.at_least_s
    days = preflight.study.config.sessions[preflight.session].days or 1
    memory_mb = schedule.memory_bytes() / 2**20
    return SessionSize(preflight.session, schedule.left, seconds, memory_mb, days)
