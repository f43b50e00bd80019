"""What a surface is of, and the places at which its thresholds are reported."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # loads `spatial` on first use, which a session's closing check seldom needs

from engine.arrays import Array, Columns, chunks, is_geometric
from engine.errors import DesignError
from engine.inference.answer_check import LEAST_TRIALS
from engine.rules.surface import Surface
from engine.surface import Axis, SurfaceModel
from experiments.analysis.built_in import validated
from experiments.analysis.layout import Layout
from experiments.analysis.splitting import Grouping, Sample, split_by_dimensions
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.grids import DimensionConfig
from experiments.config.schema.study import StudyConfig
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.tables.tidy import Trials

RULE = "surface"
NEAR = 0.2  # of a dimension's range
_EDGE = 0.02  # the same; levels that are drawn at random never quite reach the ends
_MOST_LEVELS = 41
_MOST_PLACES = 1024
_DECIBELS = re.compile(r"(?<![a-z])db(?![a-z])", re.IGNORECASE)
_BLANK = 1e-3  # a level of 0 on a logarithmic scale counts as this share of the least other one


@dataclass(frozen=True)
class SurfaceGrid:
    """A surface's dimensions, with the levels at which it is reported.

    A *place* is one combination of those levels. Thresholds are held in the unit coordinate of
    their dimension, so that their means are geometric if that is logarithmic.

    Attributes:
        model: What is declared of the surface.
        levels: Those of each dimension that it is over.
    """

    model: SurfaceModel
    levels: Mapping[str, Array]

    @property
    def along(self) -> Axis:
        """The dimension on which the threshold lies."""
        return self.model.along

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of levels of each dimension."""
        return tuple(map(len, self.levels.values()))

    @property
    def size(self) -> int:
        """The number of places."""
        return math.prod(self.shape)

    @cached_property
    def places(self) -> dict[str, Array]:
        """Each dimension's value at every place."""
        rows = np.array(list(itertools.product(*self.levels.values())))
        return dict(zip(self.levels, rows.T, strict=True))

    def intensities(self, stimuli: Columns) -> Array:
        """Give each row's level of the threshold's dimension, with any blank far below the rest."""
        levels = stimuli[self.along.name]
        if self.along.logarithmic:
            return np.where(levels == 0, _BLANK * self.along.low, levels)
        return levels

    def compared(self, differences: Array) -> Array:
        """Turn differences of unit coordinates into ratios, or into the threshold's own units."""
        values = self.along.from_unit(differences)
        return values / self.along.low if self.along.logarithmic else values - self.along.low

    def spanned(self, stimuli: Columns, trials: Array) -> Array:
        """Say whether each place is within the range that some trials have on every dimension."""
        inside = np.ones(self.size, bool)
        for axis in self.model.over:
            places = axis.to_unit(self.places[axis.name])
            shown = axis.to_unit(stimuli[axis.name][trials > 0])
            inside &= (places >= shown.min() - _EDGE) & (places <= shown.max() + _EDGE)
        return inside

    def skipped(self, stimuli: Columns, trials: Array) -> Array:
        """Say whether each place has a level that no trial is nearest to, though there are plenty.

        A short track passes over some levels by chance, which does not count.
        """
        skipped = np.zeros(self.size, bool)
        for axis in self.model.over:
            levels, level = np.unique(axis.to_unit(self.places[axis.name]), return_inverse=True)
            between = (levels[1:] + levels[:-1]) / 2
            nearest = np.searchsorted(between, axis.to_unit(stimuli[axis.name]))
            counts = np.bincount(nearest, trials, len(levels))
            skipped |= (counts[level] == 0) & (counts.mean() >= LEAST_TRIALS)
        return skipped

    def limits(self, stimuli: Columns, trials: Array) -> Array:
        """Give the least and the greatest level that was tested at each place: (2, places).

        A design may give each place its own levels, so these are those of the `LEAST_TRIALS`
        nearest trials. Where fewer are near, they are those of all the trials.
        """
        shown = trials > 0
        levels = self.along.to_unit(stimuli[self.along.name][shown])
        overall = np.full((self.size, 2), [levels.min(), levels.max()]).T
        if not self.levels:
            return overall
        where = np.column_stack([a.to_unit(stimuli[a.name][shown]) for a in self.model.over])
        sites, which = np.unique(where, axis=0, return_inverse=True)
        # The search names a neighbour that it did not find by one more index, which has no trials.
        counts = np.bincount(which.ravel(), trials[shown], len(sites) + 1)
        least, most = np.full(len(counts), np.inf), np.full(len(counts), -np.inf)
        np.minimum.at(least, which.ravel(), levels)
        np.maximum.at(most, which.ravel(), levels)
        places = np.column_stack([a.to_unit(self.places[a.name]) for a in self.model.over])
        tree = scipy.spatial.KDTree(sites)
        distances, nearest = tree.query(
            places, LEAST_TRIALS, p=np.inf, distance_upper_bound=NEAR + 1e-9
        )
        enough = counts[nearest].cumsum(axis=1) >= LEAST_TRIALS
        reach = np.where(enough, distances, np.inf).min(axis=1, keepdims=True)
        nearest = np.where(distances <= reach + 1e-9, nearest, len(sites))
        own = [least[nearest].min(axis=1), most[nearest].max(axis=1)]
        return np.where(enough.any(axis=1), own, overall)

    def trials_near(self, stimuli: Columns, trials: Array) -> Array:
        """Count the trials within `NEAR` of each place on every dimension; none if not spanned."""
        counts = np.zeros(self.size)
        for rows in chunks(len(trials), 1024):
            is_near = np.ones((self.size, len(trials[rows])), bool)
            for axis in self.model.over:
                places = axis.to_unit(self.places[axis.name])[:, None]
                is_near &= np.abs(places - axis.to_unit(stimuli[axis.name][rows])) <= NEAR + 1e-9
            counts += is_near @ trials[rows]
        return np.where(self.spanned(stimuli, trials), counts, 0).astype(int)


@dataclass(frozen=True)
class SurfaceRequest:
    """What a study's tracks, or the arguments of a fit, declare of a surface.

    Attributes:
        rule: Has the threshold's dimension, its level and direction, and the guess rate.
        levels: The declared values of that dimension, and of each one that it is over.
        tracks: The tracks that map it.
        pooled: The dimensions that those tracks vary, and that they declare not to matter.
        other_tracks: The surface tracks that are of another threshold.
        guessed: The dimensions whose scale was not declared, and was taken from their levels.
    """

    rule: Surface
    levels: Mapping[str, Array]
    tracks: Sequence[str] = ()
    pooled: Sequence[str] = ()
    other_tracks: Sequence[str] = ()
    guessed: Sequence[str] = ()

    @classmethod
    def of(cls, study: Study, settings: AnalysisConfig) -> "SurfaceRequest | None":
        """Read it off the study's first surface track and those like it; None if it has none.

        A dimension of texts, or one that the settings keep apart, gets a surface for each level.
        """
        config = study.config
        tracks = {k: t.build_rule(Surface) for k, t in config.tracks.items() if t.rule == RULE}
        rules = {name: rule for name, rule in tracks.items() if isinstance(rule, Surface)}
        if not rules:
            return None
        first = next(iter(rules.values()))
        kind = (first.along, first.guess, first.falling)
        alike = [k for k, rule in rules.items() if (rule.along, rule.guess, rule.falling) == kind]
        designs = [row.design for row in study.table.rows if row.track in alike]
        not_over = {*config.labels, *settings.apart, *settings.together} - {first.along}
        levels: dict[str, Array] = {}
        pooled: set[str] = set()
        for design in {id(d): d for d in designs or [study.designs.track(alike[0])]}.values():
            assert isinstance(design.rule, Surface)
            model = design.rule.model(design.candidates)
            names = [axis.name for axis in (model.along, *model.over)]
            for name, values in design.candidates.dimensions.items():
                if name in names and name not in not_over:
                    levels[name] = np.union1d(levels.get(name, values), values)
                elif name not in names and len(values) > 1:
                    pooled.add(name)
        others = [name for name in rules if name not in alike]
        return cls(first, levels, alike, sorted(pooled - {*settings.apart, *levels}), others)

    def split(
        self, trials: Trials, config: StudyConfig, settings: AnalysisConfig, grouping: Grouping
    ) -> tuple[Layout, list[Sample]]:
        """Cut trials into samples by some columns, and by each dimension beside the surface's."""
        pooled = {*self.levels, *self.pooled, *settings.together}
        return split_by_dimensions(trials, grouping, pooled, config.labels)

    def grid(self, config: StudyConfig, stimuli: Columns, asked: Sequence[float]) -> SurfaceGrid:
        """Lay out the surface, with ranges that hold both the declared levels and the trials.

        Args:
            config: The study's, which says which dimensions are logarithmic.
            stimuli: Those of all the trials that are used.
            asked: The settings' levels of the threshold. One alone replaces the rule's.

        Raises:
            UserError: If a level, a range or the guess rate cannot be used.
        """
        rule = self.rule
        if asked[1:] and not config.models:
            raise UserError("a surface is of the threshold at one level; give only one")
        axes = {}
        levels = {}
        try:
            for name, declared in self.levels.items():
                log = any(grids[name].log for grids in _grids(config, self.tracks) if name in grids)
                shown = stimuli[name]
                if log and name == rule.along:
                    shown = shown[shown != 0]
                axes[name] = Axis.spanning(name, np.concatenate([declared, shown]), log)
                levels[name] = declared
            along = axes.pop(rule.along)
            level = asked[0] if len(asked) == 1 else rule.level
            model = SurfaceModel(along, tuple(axes.values()), rule.guess, level, rule.falling)
        except DesignError as error:
            raise UserError(f"no surface can be fitted: {error}") from None
        own = {name: _levels(axis, levels[name]) for name, axis in axes.items()}
        counts = {name: min(len(values), _MOST_LEVELS) for name, values in own.items()}
        while math.prod(counts.values()) > _MOST_PLACES:
            counts[max(counts, key=counts.__getitem__)] -= 1
        return SurfaceGrid(model, {k: _few(axis, own[k], counts[k]) for k, axis in axes.items()})


def _grids(config: StudyConfig, tracks: Sequence[str]) -> list[Mapping[str, DimensionConfig]]:
    return [config.stimuli | config.tracks[name].stimuli for name in tracks] or [config.stimuli]


def _levels(axis: Axis, declared: Array) -> Array:
    """Keep the declared levels, unless the trials go beyond them."""
    if np.allclose(axis.to_unit(declared[[0, -1]]), [0, 1]):
        return declared
    return axis.from_unit(np.linspace(0, 1, _MOST_LEVELS))


def _few(axis: Axis, levels: Array, most: int) -> Array:
    """If the levels are too many, keep those that are nearest to being evenly spaced."""
    if len(levels) <= most:
        return levels
    distances = np.abs(axis.to_unit(levels)[:, None] - np.linspace(0, 1, most))
    return np.unique(levels[distances.argmin(axis=0)])


def dimension_name(column: str) -> str:
    """Give the name that a table's column has as a dimension, and in the tables of results."""
    return f"column_{column}" if column.isdecimal() else re.sub(r"\W+", "_", column).strip("_")


def table_surface(
    rule: Surface, stimuli: Columns, columns: Mapping[str, str], scales: Mapping[str, str]
) -> tuple[StudyConfig, SurfaceRequest]:
    """Make the config and the request of a surface that has no config.

    Args:
        rule: What the user declared.
        stimuli: Each dimension's levels in the table, the threshold's first.
        columns: The table's own name for each.
        scales: "log" or "linear" for some of them, by either name. Any other is logarithmic if its
            levels are spaced more nearly by equal ratios than by equal steps.

    Raises:
        UserError: If a dimension has one level, cannot have the scale that it is given, or is in
            decibels and would be made logarithmic again.
    """
    names = {theirs: name for name, theirs in columns.items()} | {name: name for name in stimuli}
    for name, scale in scales.items():
        if name not in names:
            raise UserError(f"--scale {name}: it is no dimension; {choose_from(name, names)}")
        if scale not in ("log", "linear"):
            raise UserError(f"--scale {name}={scale}: write log or linear")
    declared = {names[name]: scale == "log" for name, scale in scales.items()}
    grids = {}
    levels = {}
    for name, values in stimuli.items():
        own = np.unique(values)
        without_blanks = own[own != 0] if name == rule.along else own
        log = declared.get(name, is_geometric(without_blanks))
        column = columns.get(name, name)
        if log and name not in declared and _DECIBELS.search(column):
            raise UserError(
                f"the levels of {column} are spaced like those of a logarithmic scale, but "
                f"decibels are logarithms already. Give --scale {column}=linear, or else "
                f"--scale {column}=log. In Python, use scales="
            )
        levels[name] = own = without_blanks if log else own
        if len(own) < 2:
            raise UserError(f"a surface needs two or more levels of {column}")
        if log and own[0] <= 0:
            raise UserError(f"--scale {column}=log: it has the level {own[0]:g}")
        grids[name] = {"from": own[0], "to": own[-1], "steps": 2, "log": log}
    labels = {name: theirs[:100] for name, theirs in columns.items() if not theirs.isdecimal()}
    config = {"study": RULE, "stimuli": grids, "analysis": {"labels": labels}}
    guessed = [name for name in stimuli if name not in declared]
    return validated(StudyConfig, config), SurfaceRequest(rule, levels, guessed=guessed)
