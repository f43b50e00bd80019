"""Gives trials their deadlines, so that a model of times knows which answers were lost."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Array
from engine.models.observations import DEADLINE
from experiments.analysis.rows import Caution
from experiments.analysis.splitting import Sample
from experiments.config.schema.analysis import AnalysisConfig
from experiments.errors import UserError
from experiments.reports.prose import phrases
from experiments.storage.columns import RESPONSE_DEADLINE
from experiments.tables.numbers import loose_number
from experiments.tables.tidy import TIME, Trials

NO_DEADLINE_S = 1e6
_GRACE_S = 0.05  # a program may take a press until its next frame or two
_OTHER_UNIT = 500  # times the slowest answer, as a deadline in milliseconds would be
_FEW_MISSED = 0.002  # so small a share biases nothing


def deadline_column(settings: AnalysisConfig) -> str:
    """Name the column that has each trial's deadline, if there is such a column."""
    return settings.deadline if isinstance(settings.deadline, str) else RESPONSE_DEADLINE


def with_deadlines(
    trials: Trials,
    texts: Array | None,
    settings: AnalysisConfig,
    place: Callable[[int], str],
    per_second: float = 1,
) -> Trials:
    """Add the measured column `DEADLINE`, if any trial had one.

    Args:
        trials: With their times in seconds.
        texts: The cells of `deadline_column`; None if there is no such column.
        settings: Their deadline is that of each trial which has none of its own.
        place: Says where a row is, for a message.
        per_second: How many of the column's units make a second.

    Raises:
        UserError: If a column that was named is missing, or an answer came after its deadline.
    """
    declared = settings.deadline
    if texts is None and isinstance(declared, str):
        raise UserError(f"there is no column {declared} of deadlines; name one, or give seconds")
    own = np.array([loose_number(text) for text in (() if texts is None else texts)], float)
    deadlines = np.full(len(trials), declared if isinstance(declared, float) else NO_DEADLINE_S)
    deadlines[np.flatnonzero(np.isfinite(own))] = own[np.isfinite(own)] / per_second
    if (deadlines[trials.used] >= NO_DEADLINE_S).all():
        if isinstance(declared, str):
            raise UserError(f"the column {declared} has no numbers, and so no deadlines")
        return trials
    times = trials.measured[TIME]
    if isinstance(declared, float) and declared > _OTHER_UNIT * times[trials.used].max():
        raise UserError(
            f"the deadline is {declared:g} s, and no answer took over "
            f"{times[trials.used].max():g} s; give it in seconds, whatever unit the times have"
        )
    if (late := trials.used & (times > deadlines + _GRACE_S)).any():
        row = int(late.argmax())
        raise UserError(
            f"{place(row)}: this answer took {times[row]:g} s, and its deadline is "
            f"{deadlines[row]:g} s. Check the deadline and the unit of the times; if late answers "
            "were kept, the model needs no deadline"
        )
    return replace(trials, measured=trials.measured | {DEADLINE: np.fmax(deadlines, times)})


def deadline_methods(samples: Sequence[Sample]) -> list[str]:
    """Say, for the Methods text, which deadlines the fits allowed for."""
    each = np.concatenate([sample.data.stimuli.get(DEADLINE, []) for sample in samples])
    if not len(known := each[each < NO_DEADLINE_S]):
        return []
    return [phrases("methods").deadline(*np.quantile(known, [0, 1]).round(2))]


def unknown_deadline(samples: Sequence[Sample], missed: int) -> list[Caution]:
    """Give a caution if so many trials had no answer, and the fits know of no deadline."""
    trials = missed + sum(sample.data.trials for sample in samples)
    if missed <= _FEW_MISSED * trials or any(DEADLINE in s.data.stimuli for s in samples):
        return []
    return [Caution("", {}, phrases("cautions").unknown_deadline(missed, trials), biases=True)]
