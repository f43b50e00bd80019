"""From each subject's surface to the population's, and the tests of its shape.

A surface is smoothed, so every subject's peaks and notches are too shallow, and no number of
subjects would average that away. A cell's mean therefore takes only its broad shape, a quadratic,
from the subjects' surfaces. Its detail is the `residual_surface` of all their trials, which are
many enough to need far less smoothing. The uncertainty of that detail is an error that the subjects
share, and it enters every band and test beside their scatter.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import linalg

from engine.arrays import Array, Columns, stream
from engine.group.censored import ALPHA
from engine.group.means import CellMeans
from engine.inference.proportions import Z95
from experiments.analysis.group import GroupEstimates
from experiments.analysis.rows import Difference, EffectTest
from experiments.analysis.surfaces.fits import DRAWS, Band, SurfaceFit, residual_surface
from experiments.analysis.surfaces.grid import RULE, SurfaceGrid
from experiments.cores import in_order

_MOST_LEVELS = 9  # of a dimension, in a test. Neighbouring levels say much the same.
Key = tuple[str, ...]  # a subject, and their cell's levels


class ShapeTest(NamedTuple):
    """Whether the threshold varies along a dimension, or whether that differs between cells.

    Attributes:
        dimension: Its name.
        factors: Those with which it interacts; none for its main effect.
        test: The row of `effects`.
        size: For a main effect, the same with the ratio or difference between two levels.
        between: Those levels. They have the least and the greatest threshold; or if the effect is
            not clear, they are the dimension's ends.
    """

    dimension: str
    factors: tuple[str, ...]
    test: EffectTest
    size: EffectTest | None = None
    between: tuple[float, ...] = ()


class SurfaceGroup:
    """The surfaces of the cells that are compared.

    Args:
        grid: The surfaces'.
        group: Their overall thresholds, which say who counts and which cells are compared.
        fits: Every sample's surface.
        measured: Whether each place's threshold was measured in every cell.
        seed: Of the draws.
        cores: How many to use; by default, all that are worth starting.

    Attributes:
        members: The fits in each of the group's cells.
        has_shape: Whether each cell's shape can be tested. That of one which is mostly beyond the
            range would be the prior's.
    """

    def __init__(
        self,
        grid: SurfaceGrid,
        group: GroupEstimates,
        fits: Mapping[Key, SurfaceFit],
        measured: Array,
        seed: int,
        cores: int | None,
    ) -> None:
        self.grid = grid
        self.group = group
        self._measured = measured
        self._seed = seed
        counting = [fits[(row.subject, *row.cell.values())] for row in group.estimates]
        self.members = [[f for f in counting if f.sample.cell == cell] for cell in group.cells]
        overall = group.censored_means
        self.has_shape = overall.means.testable & (overall.open_sides == 0)
        tasks = [partial(_correction, grid, own, seed) for own in self.members]
        self._corrections = in_order("Population", tasks, cores)
        people: dict[Key, int] = {}
        self._table = np.full((group.subjects, len(group.cells), grid.size), np.nan)
        for column, own in enumerate(self.members):
            for fit in own:
                person = (fit.sample.subject, *group.layout.person(fit.sample.cell).values())
                corrected = fit.band.estimate + self._corrections[column].estimate
                self._table[people.setdefault(person, len(people)), column] = corrected

    @cached_property
    def means(self) -> list[Band]:
        """Each cell's mean. With one subject, it is that subject's surface."""
        bands = []
        each = self._at_each_place(np.eye(len(self.members)))
        for column, own in enumerate(self.members):
            if len(own) == 1:
                bands.append(replace(own[0].band, subject=""))
                continue
            sides = np.array([fit.band.sides for fit in own])
            above, below = ((sides == side).mean(axis=0) > 0.5 for side in (1, -1))
            correction = self._corrections[column]
            errors = correction.errors + self._scatter(own)
            estimate, low, high = each[:, column]
            facts = (errors, above.astype(int) - below, correction.trials_near)
            bands.append(Band("", self.group.cells[column], estimate, low, high, *facts))
        return bands

    @cached_property
    def differences(self) -> list[tuple[Difference, Band]]:
        """The difference at each place, for each pair of cells in the table `differences`."""
        if not self.group.pairs:
            return []
        cells = np.eye(len(self.members))
        weights = np.array([cells[pair.second] - cells[pair.first] for pair, _ in self.group.pairs])
        each = self._at_each_place(weights)
        found = []
        for index, (pair, row) in enumerate(self.group.pairs):
            first = self.means[pair.first]
            second = self.means[pair.second]
            # Two thresholds that are both beyond the range leave their difference open both ways.
            sides = np.where(first.sides * second.sides > 0, 2, np.sign(second.sides - first.sides))
            facts = (np.zeros(0), sides, np.minimum(first.trials_near, second.trials_near))
            estimate, low, high = each[:, index]
            found.append((row, Band("", row.cell, estimate, low, high, *facts)))
        return found

    @cached_property
    def tests(self) -> list[ShapeTest]:
        """Each dimension's main effect, and its interaction with each effect of the design."""
        names = self.grid.levels if self.has_shape.any() else ()
        return [test for name in names for test in self._tests_along(name)]

    def _tests_along(self, name: str) -> Iterator[ShapeTest]:
        overall = self.group.censored_means
        levels, means = self._profiles(name, np.ones(self.grid.size, bool))
        cells = self.has_shape / self.has_shape.sum()
        test = means.f_test(np.kron(cells, linalg.helmert(len(levels))))
        profile = cells @ means.values.reshape(len(cells), -1)
        ends = [profile.argmin(), profile.argmax()] if test.p < ALPHA else [0, -1]
        size = means.t_tests(np.kron(cells, np.diff(np.eye(len(levels))[ends], axis=0)))
        estimate, low, high = self.grid.compared(np.ravel([size.value, *size.interval])).tolist()
        row = EffectTest(RULE, self.group.stratum, name, *test, test.p, "", *[np.nan] * 3)
        sized = row._replace(estimate=estimate, low=low, high=high)
        yield ShapeTest(name, (), row, sized, tuple(levels[ends]))
        # Where only one cell's threshold is beyond the range, that alone would change its shape.
        levels, means = self._profiles(name, self._measured)
        for effect, _ in self.group.effects if len(levels) > 1 else ():
            contrasts = overall.spread(effect.contrasts)
            if effect.trend or contrasts[:, ~self.has_shape].any():
                continue
            test = means.f_test(np.kron(contrasts, linalg.helmert(len(levels))))
            own = row._replace(effect=f"{effect.name}:{name}", p_at_limits=test.p, **test._asdict())
            yield ShapeTest(name, effect.factors, own)

    def _profiles(self, name: str, used: Array) -> tuple[Array, CellMeans]:
        """Average some places over the other dimensions. Give the levels, and each cell's means."""
        values = self.grid.places[name]
        levels = np.unique(values[used])
        levels = levels[
            np.unique(np.linspace(0, len(levels) - 1, _MOST_LEVELS).round()).astype(int)
        ]
        weights = (values[:, None] == levels) & used[:, None]
        weights = weights / weights.sum(axis=0)
        table = (self._table @ weights).reshape(len(self._table), -1)
        roots = [np.linalg.qr(own.errors @ weights, "r") for own in self._corrections]
        means = CellMeans.of(table, np.zeros(table.shape))
        return levels, means.with_error(linalg.block_diag(*roots) / np.sqrt(DRAWS))

    def _at_each_place(self, weights: Array) -> Array:
        """Give weighted sums of the cells with the ends of their bands: (3, contrasts, places)."""
        no_errors = np.zeros(self._table.shape[:2])
        tests = [
            CellMeans.of(own, no_errors).t_tests(weights) for own in self._table.transpose(2, 0, 1)
        ]
        values = np.transpose([test.value for test in tests])
        of_scatter = np.transpose([test.interval[1] for test in tests]) - values
        variances = weights**2 @ [(own.errors**2).mean(axis=0) for own in self._corrections]
        margins = np.sqrt(of_scatter**2 + Z95**2 * variances)
        return np.array([values, values - margins, values + margins])

    def _scatter(self, fits: Sequence[SurfaceFit]) -> Array:
        """Draw the error that a mean of these subjects has, from Student's t."""
        count = len(fits)
        estimates = np.array([fit.band.estimate for fit in fits])
        root = (estimates - estimates.mean(axis=0)) / np.sqrt(count * (count - 1))
        rng = stream(self._seed, 1)
        scales = np.sqrt((count - 1) / rng.chisquare(count - 1, (DRAWS, 1)))
        return np.asarray(scales * rng.normal(size=(DRAWS, count)) @ root)


def _correction(grid: SurfaceGrid, fits: Sequence[SurfaceFit], seed: int) -> Band:
    """Give what to add to the mean of some surfaces. One alone is left as it is, with its error."""
    if len(fits) == 1:
        return replace(fits[0].band, estimate=np.zeros(grid.size))
    samples = [fit.sample for fit in fits]
    estimates = np.array([fit.band.estimate for fit in fits])
    at_places = _quadratic_terms(grid, grid.places, grid.size)
    weights = np.linalg.lstsq(at_places, estimates.T, rcond=1e-9)[0].T
    expected = [
        _quadratic_terms(grid, sample.rows.stimuli, len(sample.rows)) @ own
        for sample, own in zip(samples, weights, strict=True)
    ]
    detail = residual_surface(grid, samples, expected, seed)
    change = at_places @ weights.mean(axis=0) + detail.estimate - estimates.mean(axis=0)
    # The detail is smoothed too, if less. So the change may be short by as much as its own size.
    errors = detail.errors + stream(seed, 3).normal(size=(DRAWS, 1)) * change / Z95
    return replace(detail, estimate=change, errors=errors)


def _quadratic_terms(grid: SurfaceGrid, stimuli: Columns, rows: int) -> Array:
    """Give the terms of a quadratic in the surface's dimensions, of shape (rows, terms)."""
    linear = [np.ones(rows), *(axis.to_unit(stimuli[axis.name]) for axis in grid.model.over)]
    return np.column_stack([a * b for a, b in combinations_with_replacement(linear, 2)])
