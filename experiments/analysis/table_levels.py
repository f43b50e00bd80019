"""Whether the study's models can take the levels in people's tables."""

from bisect import bisect_left

import numpy as np

from engine import Design, DesignError, Model
from engine.arrays import Columns, chunks, take
from engine.models.candidates import labelled, values_in_words
from experiments.config.designs import Designs
from experiments.errors import UserError
from experiments.session.script_stimuli import never_negative
from experiments.tables.tidy import Trials
from experiments.tables.trials import Reading

_PROBES = 4  # parameter values at which a model is tried on each level


def require_possible_levels(reading: Reading, designs: Designs) -> None:
    """Refuse the first row with a level that a sound model, or its own dimension, cannot take."""
    design = designs.overall
    if not design.candidates.columns:
        return
    used = np.flatnonzero(reading.trials.used)
    stimuli = take(reading.trials.stimuli, used)
    for model in design.models:
        points = model.at(np.random.default_rng(0).random((_PROBES, len(model.free))))
        if not _takes(model, design.candidates.columns, points):
            continue
        row = _first_refused(model, stimuli, points)
        if row is not None:
            level = labelled(take(stimuli, np.array([row])), model.labels)
            raise UserError(
                f"{reading.place(used[row])}: model {model.name} cannot take "
                f"{values_in_words({name: values[0] for name, values in level.items()})}"
                f"{_remedy(stimuli, design.candidates.columns, row)}"
            )
    for name in never_negative(designs):
        for row in np.flatnonzero(stimuli[name] < 0).tolist():
            raise UserError(
                f"{reading.place(used[row])}: {name} cannot be {stimuli[name][row]:g}, "
                "since the config's grid for it has no negative level"
                f"{_remedy(stimuli, design.candidates.columns, row, 'a grid')}"
            )


def outside_range(trials: Trials, design: Design) -> dict[str, float]:
    """Note each dimension that has levels far from the config's, as those in other units are.

    Returns:
        Each note, with the share of the rows that lie so far out.
    """
    notes = {}
    for name, levels in take(trials.stimuli, trials.used).items():
        own = design.candidates.columns[name]
        distances = np.abs(levels - (own.min() + own.max()) / 2)
        far = distances > 1.5 * np.ptp(own)
        if name not in design.used_dimensions or not np.ptp(own) or not far.any():
            continue
        if far.mean() > 0.5 or distances.max() > 5 * np.ptp(own):
            note = (
                f"the units look wrong. Here {name} runs from {levels.min():g} to "
                f"{levels.max():g}, but from {own.min():g} to {own.max():g} in the config. "
                "Check the units, since the config's ranges bound the fit."
            )
            notes[note] = float(far.mean())
    return notes


def _takes(model: Model, stimuli: Columns, points: Columns) -> bool:
    try:
        for rows in chunks(len(next(iter(stimuli.values()))), _PROBES):
            model.table(take(stimuli, rows), points)
    except DesignError:
        return False
    return True


def _first_refused(model: Model, stimuli: Columns, points: Columns) -> int | None:
    def fails_by(row: int) -> bool:
        return not _takes(model, {k: values[: row + 1] for k, values in stimuli.items()}, points)

    rows = range(len(next(iter(stimuli.values()))))
    return bisect_left(rows, True, key=fails_by) if rows and fails_by(rows[-1]) else None


def _remedy(stimuli: Columns, candidates: Columns, row: int, other: str = "a model") -> str:
    for name, levels in stimuli.items():
        distinct = np.unique(levels)
        negative = int((distinct < 0).sum())
        if levels[row] < 0 <= candidates[name].min() and negative >= max(2, len(distinct) / 4):
            return (
                f". The levels of {name} run from {distinct[0]:g} to {distinct[-1]:g}, and look "
                "logarithmic. Convert them (10^level for log10 units), or use a model that takes "
                "them, with ranges in those units: normal, logistic, or weibull_db for decibels. "
                "If their sign is a side or direction, use normal or logistic"
            )
    return f"; correct or delete that row, or use {other} that allows this level"
