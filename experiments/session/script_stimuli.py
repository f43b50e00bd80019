"""Stimuli that a lab's own script says it showed, which may lie where a model has no value."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine import DesignError
from engine.models.functions import weibull
from experiments.config.designs import Designs
from experiments.storage.headers import Value
from experiments.storage.progress import Progress
from experiments.storage.record import Record

_PROBES = 8  # parameter values at which each model is tried


def never_negative(designs: Designs) -> list[str]:
    """Name the dimensions on which a negative level must be a mistake.

    Their grids have no negative value, and either are logarithmic or feed a Weibull function.
    With an even slope, that function gives a probability for a negative level too.
    """
    config = designs.config
    weibull_inputs = [m.arguments["x"] for m in designs.overall.models if m.function is weibull]
    scopes = [config.stimuli, *(track.stimuli for track in config.tracks.values())]
    return [
        name
        for name, grid in config.stimuli.items()
        if (grid.log or name in weibull_inputs)
        and all(scope[name].array().min() >= 0 for scope in scopes if name in scope)
    ]


def stimulus_problem(designs: Designs, trials: Sequence[Mapping[str, Value]]) -> str | None:
    """Say why the study cannot take these trials' stimuli; None if it can."""
    design = designs.overall
    names = design.candidates.dimensions
    try:
        shown = [design.candidates.numbered({k: trial[k] for k in names}) for trial in trials]
    except DesignError as error:
        return str(error)
    stimuli = {name: np.array([stimulus[name] for stimulus in shown]) for name in names}
    for model in design.models:
        points = model.at(np.random.default_rng(0).random((_PROBES, len(model.free))))
        try:
            model.table(stimuli, points)
        except DesignError:
            return f"model {model.name} gives no probability there"
    for name in never_negative(designs):
        if stimuli[name].min() < 0:
            return f"{name} cannot be negative, since the config's grid for it is not"
    for track, name in _on_logarithmic_surfaces(designs):
        if any(row.get("track") == track and float(row[name] or 0) <= 0 for row in trials):
            return f"{name} must be above 0, since the surface has it on a logarithmic scale"
    return None


def _on_logarithmic_surfaces(designs: Designs) -> list[tuple[str, str]]:
    config = designs.config
    return [
        (track, name)
        for track, entry in config.surface_tracks.items()
        for name, grid in (config.stimuli | entry.stimuli).items()
        if grid.log
    ]


def without_refused_trials(designs: Designs, record: Record) -> tuple[Record, list[str]]:
    """Leave out the trials whose stimulus no fit could use, which only older records can have.

    Args:
        designs: The study's, whose models are tried on the stimuli.
        record: It stays as it is unless a lab's script made it.

    Returns:
        The record, and a problem for each trial that is left out.
    """
    if all(sitting.paced_by != "script" for sitting in record.sittings):
        return record, []
    if not designs.config.stimuli.keys() <= record.columns.keys():  # the config has changed
        return record, []
    main = [row for row in record.rows if row.valid and row.trial_type == "main"]
    if not main or stimulus_problem(designs, main) is None:
        return record, []
    reasons = {row.trial: reason for row in main if (reason := stimulus_problem(designs, [row]))}
    if len(reasons) == len(record.rows):  # the fault is then the config's, and is told as such
        return record, []
    problems = [
        f"trial {trial} of {record.path} is left out for its stimulus: {reason}"
        for trial, reason in reasons.items()
    ]
    return replace(record, rows=[row for row in record.rows if row.trial not in reasons]), problems


def leave_out_refused_trials(designs: Designs, progress: Progress) -> None:
    """Apply `without_refused_trials` to each of a subject's records, and note the problems."""
    usable = {}
    for record in progress.records:
        usable[record.path], problems = without_refused_trials(designs, record)
        progress.problems.extend(problems)
    progress.records[:] = usable.values()
    for label, record in progress.sessions.items():
        progress.sessions[label] = usable.get(record.path, record)
