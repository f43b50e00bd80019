"""Which of a written trial's stimuli overlap, for its Methods text.

The text is written from a config alone, so the stimuli are laid out on a nominal display, in a
sample of trials.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import combinations
from typing import Any, TypeVar

import numpy as np

from engine import DesignError
from engine.arrays import stream
from engine.models.formulas import PREVIOUS
from experiments.config.schema.fields import ConfigError
from experiments.config.schema.sessions import Estimate
from experiments.config.terms import Scope, Term, derived_values
from experiments.trials.arrays import ELEMENT_SEED, ArrayTemplate
from experiments.trials.config import PhaseConfig, StimulusEntry, TrialStudyConfig, stem_and_unit
from experiments.trials.templates import Absent, StimulusTemplate
from stimuli.errors import DisplayError
from stimuli.geometry import Screen
from stimuli.library import BUILT_IN, Box, Canvas, Image, Needs, Stimulus
from stimuli.library.overlap import overlap
from stimuli.luminance import LuminanceCurve

_TRIALS = 40
_MOST_ELEMENTS = 400  # over all those trials; large arrays are tried in fewer
_STAND_IN = 0.1  # for a value that moves nothing, such as a contrast at a subject's threshold
_T = TypeVar("_T")
_overlap = lru_cache(1000)(overlap)  # most trials have the same few layouts


def overlapping_entries(config: TrialStudyConfig, phase: PhaseConfig) -> set[tuple[int, int]]:
    """Find the entries of a phase's `show` that overlap on some trial.

    Args:
        config: The study's.
        phase: One of its trial's.

    Returns:
        The places of two entries, the earlier first. They are equal if an array's elements overlap
        each other. An entry that cannot be laid out from the config, such as a lab's own stimulus,
        is taken to overlap all the others.
    """
    if len(phase.show) < 2 and not any(shown.indices for shown in phase.show):
        return set()
    canvas = Canvas(Screen((1920, 1080), (53.3, 30), 57), LuminanceCurve.nominal(), 50, 60)
    trials = list(_some_values(config))
    scope = Scope([*trials[0], *config.derived], {})
    entries = [_Entry(shown, scope, canvas) for shown in phase.show]
    found = set()
    tried = 0
    for values in trials:
        parts = [(k, part) for k, entry in enumerate(entries) for part in entry.laid_out(values)]
        for (earlier, first), (later, second) in combinations(parts, 2):
            if (earlier, later) not in found and _overlap(first, second):
                found.add((earlier, later))
        tried += len(parts)
        if tried > _MOST_ELEMENTS:
            break
    return found


class _Entry:
    """Lays out one entry of a phase's `show`."""

    def __init__(self, shown: StimulusEntry, scope: Scope, canvas: Canvas) -> None:
        self._canvas = canvas
        self._template: ArrayTemplate | StimulusTemplate | None = None
        if shown.kind in BUILT_IN:
            kind = ArrayTemplate if shown.indices else StimulusTemplate
            with suppress(ConfigError):  # an older record's config may be refused today
                self._template = kind((), shown, scope, {}, {})
        sizes = [v for k, v in shown.parameters.items() if stem_and_unit(k)[1] == "deg"]
        self._placing = set(re.findall(r"[\w.]+", f"{sizes} {shown.indices} {shown.when}"))

    def laid_out(self, values: dict[str, Any]) -> list[tuple[Stimulus, Needs]]:
        """Give its stimuli on one trial. If their places are unknown, one fills the screen."""
        anywhere: list[tuple[Stimulus, Needs]] = [(Absent(), Needs())]
        unknown = {name for name, value in values.items() if value is None}
        if self._template is None or unknown & self._placing:
            return anywhere
        try:
            made = self._template(values | dict.fromkeys(unknown, _STAND_IN))
            stimuli = made if isinstance(made, tuple) else (made,)
            return [(k, _needs(k, self._canvas)) for k in stimuli if not isinstance(k, Absent)]
        except (ConfigError, DesignError, DisplayError):
            return anywhere


def _needs(stimulus: Stimulus, canvas: Canvas) -> Needs:
    if isinstance(stimulus, Image):  # its file may not be at hand, so it is taken to be square
        return Needs(Box.around(stimulus.x_deg, stimulus.y_deg, stimulus.size_deg))
    return stimulus.needs(canvas)


def _some_values(config: TrialStudyConfig) -> Iterator[dict[str, Any]]:
    """The values of some main trials. One that the config does not fix is None."""
    rng = stream(0)
    trial = config.trial
    derived = {name: Term(("derived", name), each) for name, each in config.formulas.items()}
    values: dict[str, Any] = {}
    for number in range(_TRIALS):
        before = {name: value for name, value in values.items() if value is not None}
        before = config.no_previous | before
        values = dict.fromkeys(config.given_names())
        values |= {k: before.get(k.removeprefix(PREVIOUS)) for k in config.previous_names}
        for name, grid in config.stimuli.items():
            values[name] = _any_of(grid.labels or grid.array().tolist(), rng)
        values |= _any_cell(config, rng)
        values |= {name: _any_of(levels, rng) for name, levels in trial.vary.items()}
        values |= {k: float(span.at(np.array(rng.random()))) for k, span in trial.random.items()}
        if config.trial_list:
            values |= config.trial_list.row(1 + int(rng.integers(config.trial_list.length)))
        for name, question in trial.adjusted_names.items():
            scale = trial.every_question[question].scale
            values[name] = scale.build().draw(rng) if scale else None
        try:
            values |= derived_values(derived, values)
        except ConfigError:  # these values never come together
            values |= dict.fromkeys(derived)
        yield values | {ELEMENT_SEED: number}


def _any_cell(config: TrialStudyConfig, rng: np.random.Generator) -> dict[str, Any]:
    """The values that one group, session and condition set."""
    group = _any_of(list(config.groups), rng) if config.groups else None
    session = _any_of(config.sessions_of(group), rng)
    condition = _any_of(list(config.conditions_of(session)), rng)
    values = config.values_of(group, session)
    if condition:
        values |= config.all_conditions[condition].values
    day = 1 + int(rng.integers(config.sessions[session].days or 1))
    cell = {"group": group, "session": session, "condition": condition, "day": day}
    stated = {k: v.otherwise if isinstance(v, Estimate) else v for k, v in values.items()}
    return {**stated, **cell, "trial_type": "main"}


def _any_of(options: Sequence[_T], rng: np.random.Generator) -> _T:
    return options[int(rng.integers(len(options)))]
