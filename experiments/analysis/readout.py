"""Which thresholds, PSEs and JNDs are read off a study's curves, and where."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine import Design, Model, Observations
from engine.arrays import Array
from engine.inference.asymptotes import asymptotes
from engine.inference.comparison import ModelFit
from engine.inference.thresholds import Axis, Measure, measures, steepest_dimension
from experiments.analysis.samples import Sample
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.study import StudyConfig

_MOST_LEVELS = 10


@dataclass(frozen=True)
class Readout:
    """How curves are read.

    Attributes:
        axis: What they run along.
        held: The levels of each other dimension that a model uses.
        levels: The probabilities at which thresholds are read.
        forced: Whether responses are right or wrong. If not, and there are two, the PSE and
            the JND are read too.
    """

    axis: Axis
    held: dict[str, list[float]]
    levels: Sequence[float]
    forced: bool

    @classmethod
    def of(
        cls,
        config: StudyConfig,
        settings: AnalysisConfig,
        design: Design,
        samples: Sequence[Sample],
    ) -> "Readout | None":
        """Plan the reading; None if the models use no numeric dimension that varies."""
        shown = {
            name: np.unique(np.concatenate([sample.data.stimuli[name] for sample in samples]))
            for name in design.used_dimensions
        }
        numeric = [name for name in shown if name not in config.labels and len(shown[name]) > 1]
        if not numeric:
            return None
        model = max(design.models, key=lambda model: len(model.inputs))
        along = (
            settings.along
            if settings.along in numeric
            else steepest_dimension(model, design.candidates, numeric)
        )
        levels = shown.pop(along)
        logarithmic = config.stimuli[along].log and levels[0] > 0
        if logarithmic:  # a short track may have kept to a small part of its grid
            levels = np.union1d(levels, config.stimuli[along].array())
        axis = Axis(along, levels[0], levels[-1], logarithmic)
        ends = asymptotes(model, design.candidates)
        chance = ends.chance or (ends.floor if config.response_is_correctness() else None)
        if chance is not None:
            usual = [round((1 + chance) / 2, 3)]
        else:
            usual = [0.5] if design.outcomes > 2 else []
        held = {name: _few(config, name, values) for name, values in shown.items()}
        return cls(axis, held, settings.levels or usual, chance is not None)

    def settings_along(self, name: str) -> list[dict[str, float]]:
        """Give each level of one held dimension, with the others at their middle ones."""
        middle = {key: levels[len(levels) // 2] for key, levels in self.held.items()}
        return [middle | {name: level} for level in self.held[name]]

    def read(self, model: Model, verdict: ModelFit, data: Observations) -> list[Measure]:
        """Read a fit's measures, at the settings that lie within its own stimuli."""
        every = [setting for name in self.held for setting in self.settings_along(name)] or [{}]
        settings = [
            setting
            for place, setting in enumerate(every)
            if setting not in every[:place]
            and all(_within(v, data.stimuli[k]) for k, v in setting.items())
        ]
        units = np.vstack([verdict.unit, verdict.draws])
        symmetric = not self.forced and model.outcomes == 2
        return measures(model, self.axis, settings, units, self.levels, symmetric, verdict.censored)


def _few(config: StudyConfig, name: str, values: Array) -> list[float]:
    grid = config.stimuli[name].array()
    if (
        len(values) <= _MOST_LEVELS
        and name not in config.labels
        and np.isclose(values[:, None], grid).any(axis=1).all()
    ):
        values = grid[(grid > values[0] - 1e-9) & (grid < values[-1] + 1e-9)]  # skipped ones too
    if len(values) > _MOST_LEVELS and name not in config.labels:
        spaced = np.geomspace if config.stimuli[name].log and values[0] > 0 else np.linspace
        values = spaced(values[0], values[-1], _MOST_LEVELS - 1)
    return list(map(float, values))


def _within(level: float, shown: Array) -> bool:
    """A little beyond the stimuli still counts, since an adaptive track may skip an end."""
    margin = 0.25 * np.ptp(shown) + 1e-9
    return bool(shown.min() - margin <= level <= shown.max() + margin)
