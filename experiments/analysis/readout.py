"""Which thresholds, PSEs and JNDs are read off a study's curves, and where."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine import Design, Model, Observations
from engine.arrays import Array
from engine.inference.asymptotes import asymptotes
from engine.inference.comparison import ModelFit
from engine.inference.thresholds import Axis, Measure, measures, steepest_dimension
from engine.models.functions import BUILT_IN
from engine.models.measured import Continuous
from experiments.analysis.splitting import Sample
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.study import StudyConfig
from experiments.errors import UserError

_MARGIN = 1e-6
_MOST_LEVELS = 10


@dataclass(frozen=True)
class Readout:
    """How curves are read.

    Attributes:
        axis: What they run along.
        held: The levels of each other dimension that a model uses.
        levels: The probabilities at which thresholds are read.
        forced: Whether responses are right or wrong.
        has_pse: The models whose PSE and JND are read too.
    """

    axis: Axis
    held: dict[str, list[float]]
    levels: Sequence[float]
    forced: bool
    has_pse: Sequence[str]

    @classmethod
    def of(
        cls,
        config: StudyConfig,
        settings: AnalysisConfig,
        design: Design,
        samples: Sequence[Sample],
    ) -> "Readout | None":
        """Plan the reading; None if the models have no curve along a numeric dimension that varies.

        Raises:
            UserError: If a level is asked for at which the models have no threshold.
        """
        if isinstance(design.likelihood, Continuous):
            if settings.levels:
                raise UserError(
                    "a threshold is the stimulus level at which a given proportion of choices is "
                    "reached, so continuous responses have none; do not ask for a level"
                )
            return None
        if not (design.likelihood.discrete or settings.levels):
            return None  # a model of choices and times has its own parameters to report
        shown = {
            name: np.unique(np.concatenate([sample.data.stimuli[name] for sample in samples]))
            for name in design.used_dimensions
        }
        numeric = [name for name in shown if name not in config.labels and len(shown[name]) > 1]
        if not numeric:
            return None
        model = max(design.models, key=lambda model: len(model.inputs))
        along = settings.along if settings.along in numeric else numeric[0]
        if settings.along not in numeric and len(numeric) > 1:
            along = steepest_dimension(model, design.candidates, numeric)
        assert along
        levels = shown.pop(along)
        logarithmic = config.stimuli[along].log and levels[0] > 0
        if logarithmic:  # a short track may have kept to a small part of its grid
            levels = np.union1d(levels, config.stimuli[along].array())
        axis = Axis(along, levels[0], levels[-1], logarithmic)
        ends = asymptotes(model, design.candidates)
        lowest = ends.floor if ends.fixed_floor else 0
        highest = ends.ceiling if ends.fixed_ceiling else 1
        for level in settings.levels if design.outcomes == 2 else ():
            if not lowest + _MARGIN < level < highest - _MARGIN:
                raise UserError(
                    f"there is no threshold at {level:g}, since the {model.name} model runs only "
                    f"from {lowest:.3g} to {highest:.3g}; give a level between those"
                )
        chance = ends.chance or (ends.floor if config.response_is_correctness() else None)
        if config.response_is_correctness() and not ends.fixed_floor:
            chance = config.chance_correct() or chance  # a bias moves the floor, but not chance
        usual = []
        has_pse = []
        if not design.likelihood.discrete:
            chance = 0.5 if config.response_is_correctness() else None
        elif chance is not None:
            usual = [round((1 + chance) / 2, 3)]
        elif design.outcomes == 2:
            has_pse = [k for k in config.models if settings.along or _is_a_curve(config, k)]
        elif settings.along:
            usual = [0.5]
        held = {name: _few(config, name, values) for name, values in shown.items()}
        return cls(axis, held, settings.levels or usual, chance is not None, has_pse)

    @property
    def middle(self) -> dict[str, float]:
        """The middle level of each held dimension."""
        return {name: levels[len(levels) // 2] for name, levels in self.held.items()}

    def read(self, model: Model, fit: ModelFit, data: Observations) -> list[Measure]:
        """Read a fit's measures at each level of each held dimension, with the rest at the middle.

        Only levels that lie within the fit's own stimuli are read.
        """
        if not self.levels and model.name not in self.has_pse:
            return []
        ranges = {name: data.stimuli[name] for name in self.held}
        # A dimension that was fitted apart has one level here, whichever is the middle one.
        middle = self.middle | {k: float(v[0]) for k, v in ranges.items() if not np.ptp(v)}
        every = [middle | {k: level} for k, levels in self.held.items() for level in levels]
        settings = []
        for setting in [*every, middle]:
            if setting not in settings and all(_within(v, ranges[k]) for k, v in setting.items()):
                settings.append(setting)
        units = np.vstack([fit.maxima.unit[:1], fit.draws])
        censored = {name: estimate.censored for name, estimate in fit.estimates.items()}
        has_pse = model.name in self.has_pse
        return measures(model, self.axis, settings, units, self.levels, has_pse, censored)


def _is_a_curve(config: StudyConfig, model: str) -> bool:
    """Whether a model is a built-in psychometric function, or a formula that is a call of one."""
    entry = config.models[model]
    called = re.match(r"\s*(\w+)\(", entry.formula[0]) if entry.formula else None
    return (called[1] if called else entry.function) in BUILT_IN


def _few(config: StudyConfig, name: str, values: Array) -> list[float]:
    if name in config.labels:
        return list(map(float, values))
    grid = config.stimuli[name].array()
    if len(values) <= _MOST_LEVELS and np.isclose(values[:, None], grid).any(axis=1).all():
        values = grid[(grid > values[0] - 1e-9) & (grid < values[-1] + 1e-9)]  # skipped ones too
    if len(values) > _MOST_LEVELS:
        spaced = np.geomspace if config.stimuli[name].log and values[0] > 0 else np.linspace
        values = spaced(values[0], values[-1], _MOST_LEVELS - 1)
    return list(map(float, values))


def _within(level: float, shown: Array) -> bool:
    """A little beyond the stimuli still counts, since an adaptive track may skip an end."""
    margin = 0.25 * np.ptp(shown) + 1e-9
    return bool(shown.min() - margin <= level <= shown.max() + margin)
