"""Everything that can be learnt about a study without opening a window."""

import io
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.monitors.monitor import study_monitor
from experiments.running.preflight import Preflight
from experiments.running.tracks import schedule_for
from experiments.trials.schedule import Plan
from experiments.trials.task import Experiment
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
    """The most trials that a session takes, its duration with breaks, and its memory."""

    name: str
    trials: int
    seconds: float
    memory_mb: float


@dataclass(frozen=True)
class DryRun:
    """What `psilab check` reports. The problems would bar a real session on the monitor."""

    models: list[ModelSize]
    tracks: list[TrackSize]
    sessions: list[SessionSize] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    screenshots: list[str] = field(default_factory=list)


def dry_run(study: Study, monitor_name: str | None, screenshots: Path | None) -> DryRun:
    """Check every model, track and trial of a study, and save its screens if a folder is given."""
    study.check()
    rivals = study.designs.rivals
    models = [
        ModelSize(
            m.name,
            [p.name for p in m.free],
            "grid" if m.name in rivals.grids else "particles",
            m.points,
        )
        for m in rivals.models
    ]
    tracks = [
        TrackSize(name, track.stop.trials, track.rule, study.design(name).memory_bytes() / 2**20)
        for name, track in study.config.tracks.items()
    ]
    found = DryRun(models, tracks)
    if isinstance(study, Experiment):
        with study.blaming():
            for name in study.config.sessions:
                _add_session(found, study, name, monitor_name, screenshots)
    elif monitor_name or screenshots:
        raise UserError(f"{study.document.path} has no task or trial, so it shows nothing")
    return found


def _add_session(
    found: DryRun, study: Experiment, name: str, monitor_name: str | None, screenshots: Path | None
) -> None:
    breaks, monitor = (
        study.config.breaks,
        study_monitor(study.config.monitor, study.folder, monitor_name),
    )
    schedule = schedule_for(Plan(study, name, settings=study.task.settings(name, None)), study.task)
    rate_hz, preflight = monitor.refresh_rate_hz, Preflight(study, name, schedule, monitor)
    appearance = preflight.appearance()
    found.problems.extend(
        p for p in preflight.problems(appearance, rate_hz) if p not in found.problems
    )
    rests = schedule.left // (breaks.every_trials or schedule.left + 1)
    seconds = schedule.seconds(rate_hz) + rests * breaks.at_least_s
    found.sessions.append(
        SessionSize(name, schedule.left, seconds, schedule.memory_bytes() / 2**20)
    )
    for title, scene in preflight.screens(appearance, appearance.canvas(rate_hz)).items():
        if screenshots:
            buffer, path = io.BytesIO(), screenshots / f"{name}-{title}.png"
            Image.fromarray(render(scene, appearance.screen, appearance.curve)).save(buffer, "png")
            write_whole(path, buffer.getvalue())
            found.screenshots.append(str(path))
