"""Everything that can be learnt about a study without opening a window."""

import io
from pathlib import Path

from PIL import Image

from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.running.look import Look
from experiments.running.preflight import design_problems
from experiments.running.runner import study_monitor
from experiments.running.session import Plan
from experiments.storage.record import Fields
from experiments.tasks import TASKS
from stimuli.render import render


def rehearse(study: Study, monitor_name: str | None, screenshots: Path | None) -> Fields:
    rivals = study.designs.rivals
    models = [
        {
            "model": model.name,
            "parameters": [parameter.name for parameter in model.free],
            "posterior": "grid" if model.name in rivals.grids else "particles",
            "points": rivals.grids[model.name].size
            if model.name in rivals.grids
            else model.particles,
        }
        for model in rivals.models
    ]
    tracks = [
        {"name": name, "trials": track.stop.trials, "rule": track.rule}
        | {"memory_mb": study.design(name).memory_bytes() / 2**20}
        for name, track in study.config.tracks.items()
    ]
    result = {"models": models, "tracks": tracks, "sessions": [], "problems": [], "screenshots": []}
    if study.config.task is not None:
        return result | _sessions(study, monitor_name, screenshots)
    if monitor_name or screenshots:
        raise UserError(f"{study.document.path} names no task, so it shows nothing on a monitor")
    return result


def _sessions(study: Study, monitor_name: str | None, screenshots: Path | None) -> Fields:
    config, monitor = study.procedure, study_monitor(study, monitor_name)
    task, look = TASKS[config.task], Look(study, monitor.geometry(), monitor.curve())
    sessions, problems, saved = [], [], []
    for name in config.sessions:
        session = task.session(Plan(study, name, settings=task.settings(study, name, None)))
        rests = session.left // (config.breaks.every_trials or session.left + 1)
        sessions.append(
            {
                "name": name,
                "trials": session.left,
                "seconds": session.seconds() + rests * config.breaks.at_least_s,
                "memory_mb": session.memory_bytes() / 2**20,
            }
        )
        problems += design_problems(session, name, look, monitor, monitor.refresh_rate_hz)
        for title, scene in (look.pages(name) | session.screens(look)).items():
            if screenshots:
                buffer = io.BytesIO()
                Image.fromarray(render(scene, look.screen, look.curve)).save(buffer, "png")
                saved.append(screenshots / f"{name}-{title}.png")
                write_whole(saved[-1], buffer.getvalue())
    return {
        "sessions": sessions,
        "problems": list(dict.fromkeys(problems)),
        "screenshots": list(map(str, saved)),
    }
