"""From each subject's surface to the population's, and the tests of its shape.

A surface is smoothed, so every subject's peaks and notches are too shallow, and no number of
subjects would average that away. A cell's mean is therefore fitted to all its subjects' trials at
once, with each subject departing from it in their own way. The uncertainty of that fit is
an error that the subjects share, and it enters every band and test beside their scatter.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from engine.arrays import Array, stream
from engine.group.censored import ALPHA
from engine.group.means import CellMeans, FTest
from engine.inference.proportions import Z95
from experiments.analysis.group import GroupEstimates
from experiments.analysis.rows import Difference, EffectTest
from experiments.analysis.surfaces.departures import (
    departures,
    filled_in,
    filling_margin,
    quadratic_weights,
)
from experiments.analysis.surfaces.fits import DRAWS, Band, SurfaceFit, residual_surface
from experiments.analysis.surfaces.grid import RULE, SurfaceGrid
from experiments.analysis.surfaces.measured import sides_of_most, skipped_by_all, spanned_by_all
from experiments.cores import in_order

_MOST_LEVELS = {1: 9, 2: 5}  # in a test of one dimension or two. Neighbours say much the same.
Key = tuple[str, ...]  # a subject, and their cell's levels


class ShapeTest(NamedTuple):
    """Whether the threshold varies along a dimension, or whether that depends on something else.

    Attributes:
        dimensions: Its name, or the names of two whose interaction is tested.
        factors: Those with which it interacts; none for its main effect.
        test: The row of `effects`.
        size: For a main effect, the same with the ratio or difference between two levels.
        between: Those levels, which have the least and the greatest threshold.
        levels: For a main effect, all those that were compared.
    """

    dimensions: tuple[str, ...]
    factors: tuple[str, ...]
    test: EffectTest
    size: EffectTest | None = None
    between: tuple[float, ...] = ()
    levels: tuple[float, ...] = ()


class OutOfRange(NamedTuple):
    """A difference at the places where one cell's threshold is beyond the range, and another's not.

    Attributes:
        beyond: The index of the first cell.
        within: That of the other.
        side: 1 if the first is above the range, and −1 if it is below.
        places: Whether each place is one of them.
        bound: The least difference on that side that the 95% interval allows, with the first
            cell's thresholds at the end of the range. It is in the unit coordinate.
        test: Of that difference.
    """

    beyond: int
    within: int
    side: int
    places: Array
    bound: float
    test: FTest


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
        used: Whether each place is among those on which the tests of shape rest.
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
        self._seed = seed
        counting = [fits[(row.subject, *row.cell.values())] for row in group.estimates]
        self.members = [[f for f in counting if f.sample.cell == cell] for cell in group.cells]
        overall = group.censored_means
        self.has_shape = overall.means.testable & (overall.open_sides == 0)
        self._surfaces = [filled_in(own) for own in self.members]
        each = list(zip(self.members, self._surfaces, strict=True))
        self._filling_margins = np.array([filling_margin(*cell) for cell in each])
        tasks = [partial(_correction, grid, *cell, seed) for cell in each]
        self._corrections = in_order("Population", tasks, cores)
        self._rows: dict[Key, int] = {}
        self._table = np.full((group.subjects, len(group.cells), grid.size), np.nan)
        for column, (own, surfaces) in enumerate(each):
            for fit, thresholds in zip(own, surfaces, strict=True):
                row = self._rows.setdefault(self._person(fit), len(self._rows))
                self._table[row, column] = thresholds + self._corrections[column].estimate
        # All the trials together can show a blind place that each subject's surface smooths over.
        estimates = np.nanmean(self._table, axis=0)
        of_most = np.array([sides_of_most(own) for own in self.members])
        self._sides = np.where(of_most, of_most, (estimates > 1).astype(int) - (estimates < 0))
        self.used = measured & ~self._sides[self.has_shape].any(axis=0)

    @property
    def subjects(self) -> Array:
        """How many subjects' trials reached each place in each cell: (cells, places)."""
        return np.array([np.sum([fit.spanned for fit in own], axis=0) for own in self.members])

    @cached_property
    def means(self) -> list[Band]:
        """Each cell's mean. With one subject, it is that subject's surface."""
        bands = []
        curve_errors = np.array([own.curve_error for own in self._corrections])
        each = self._at_each_place(np.eye(len(self.members)), curve_errors[:, None])
        for column, own in enumerate(self.members):
            correction = self._corrections[column]
            trials_near = correction.trials_near * ~skipped_by_all(own)
            if len(own) == 1:
                bands.append(replace(own[0].band, subject="", trials_near=trials_near))
                continue
            errors = correction.errors + self._scatter(self._surfaces[column])
            estimate, low, high = each[:, column]
            facts = (errors, self._sides[column], trials_near)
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
    def out_of_range(self) -> list[OutOfRange]:
        """The differences at places that the other tests leave out for being beyond the range."""
        found = []
        for pair, _ in self.group.pairs:
            cells = (pair.first, pair.second)
            tested = np.all([spanned_by_all(self.members[k]) for k in cells], axis=0)
            for beyond, within in (cells, cells[::-1]):
                for side in (1, -1):
                    places = tested & ~self.used & (self.means[beyond].sides == side)
                    if (places := places & (self.means[within].sides == 0)).any():
                        found.append(self._at_limit(beyond, within, side, places))
        return [each for each in found if each.test.p >= 0]

    def _at_limit(self, beyond: int, within: int, side: int, places: Array) -> OutOfRange:
        """Compare two cells, with no extrapolation in the one that is beyond the range."""
        table = self._table[:, :, places]
        for fit in self.members[beyond]:
            lowest, highest = fit.limits
            ends = (-np.inf, highest) if side > 0 else (lowest, np.inf)
            table[self._rows[self._person(fit)], beyond] = fit.band.estimate.clip(*ends)[places]
        cells = np.eye(len(self.members))
        errors = self._corrections[within].errors[:, places].mean(axis=1)
        means = CellMeans.of(table.mean(axis=2), np.zeros(table.shape[:2]))
        means = means.with_error(np.sqrt((errors**2).mean()) * cells[[within]])
        weights = side * (cells[[beyond]] - cells[[within]])
        test = self._f_test(means, weights)
        bound = float(self._interval(means, weights)[1])
        return OutOfRange(beyond, within, side, places, bound, test)

    @cached_property
    def tests(self) -> list[ShapeTest]:
        """Each dimension's main effect, and its interactions with the design and the others."""
        names = list(self.grid.levels) if self.has_shape.any() and self.used.any() else []
        alone = [test for name in names for test in self._tests_along(name)]
        return [*alone, *(test for both in combinations(names, 2) for test in self._joint(both))]

    def _tests_along(self, name: str) -> Iterator[ShapeTest]:
        overall = self.group.censored_means
        combined, weights = self._weights([name])
        levels = combined[:, 0]
        if len(levels) < 2:
            return
        means = self._profiles(weights)
        cells = self.has_shape / self.has_shape.sum()
        row = self._row(name, means, np.kron(cells, linalg.helmert(len(levels))))
        profile = cells @ means.values.reshape(len(cells), -1)
        ends = [profile.argmin(), profile.argmax()]
        size = self._interval(means, np.kron(cells, np.diff(np.eye(len(levels))[ends], axis=0)))
        estimate, low, high = self.grid.compared(size).tolist()
        sized = row._replace(estimate=estimate, low=low, high=high)
        yield ShapeTest((name,), (), row, sized, tuple(levels[ends]), tuple(levels))
        for effect, _ in self.group.effects:
            contrasts = overall.spread(effect.contrasts)
            if effect.trend or contrasts[:, ~self.has_shape].any():
                continue
            contrasts = np.kron(contrasts, linalg.helmert(len(levels)))
            row = self._row(f"{effect.name}:{name}", means, contrasts)
            yield ShapeTest((name,), effect.factors, row)

    def _joint(self, names: tuple[str, str]) -> Iterator[ShapeTest]:
        """Test what is left of two dimensions' means once each one's own effect is taken out."""
        combined, weights = self._weights(names)
        if not len(combined):
            return
        contrasts = linalg.null_space(np.hstack([_indicators(own) for own in combined.T]).T).T
        if len(contrasts):
            contrasts = np.kron(self.has_shape / self.has_shape.sum(), contrasts)
            yield ShapeTest(
                names, (), self._row(":".join(names), self._profiles(weights), contrasts)
            )

    def _row(self, effect: str, means: CellMeans, contrasts: Array) -> EffectTest:
        test = self._f_test(means, contrasts)
        return EffectTest(RULE, self.group.stratum, effect, *test, test.p, "", *[np.nan] * 3)

    def _f_test(self, means: CellMeans, contrasts: Array) -> FTest:
        """The shared error counts as known, but may not give more freedom than the subjects do."""
        test = means.f_test(contrasts)
        if not means.of_population or np.isnan(test.p):
            return test
        cells = contrasts.reshape(len(contrasts), len(self.members), -1).any(axis=(0, 2))
        people = {self._person(fit) for k in np.flatnonzero(cells) for fit in self.members[k]}
        groups = {person[1:] for person in people}
        df2 = min(test.df2, test.df1 * max(1, len(people) - len(groups)))
        return test._replace(df2=df2, p=float(special.fdtrc(test.df1, df2, test.F)))

    def _interval(self, means: CellMeans, contrast: Array) -> Array:
        """Give one contrast's value and the ends of its 95% interval, as `_f_test` would."""
        test = means.t_tests(contrast)
        margin = special.stdtrit(self._f_test(means, contrast).df2, 1 - ALPHA / 2) * test.error
        return np.ravel([test.value, test.value - margin, test.value + margin])

    def _person(self, fit: SurfaceFit) -> Key:
        return (fit.sample.subject, *self.group.layout.person(fit.sample.cell).values())

    def _weights(self, names: Sequence[str]) -> tuple[Array, Array]:
        """Give some dimensions' levels, (means, names), and each mean's weights, (places, means).

        Where places are left out, plain means would be over different levels of the other
        dimensions, and would take on their effects. So these are least-squares means.
        """
        places = self.grid.places
        used = self.used.copy()
        for name in names:
            levels = np.unique(places[name][self.used])
            chosen = np.linspace(0, len(levels) - 1, _MOST_LEVELS[len(names)]).round().astype(int)
            used &= np.isin(places[name], levels[chosen])
        values = np.column_stack([places[name][used] for name in names])
        combined, which = np.unique(values, axis=0, return_inverse=True)
        others = [_indicators(own[used]) for name, own in places.items() if name not in names]
        design = np.hstack([_indicators(which.ravel()), *others])
        wanted = np.tile(design.sum(axis=0) / max(1, len(design)), (len(combined), 1))
        wanted[:, : len(combined)] = np.eye(len(combined))
        weights = np.zeros((self.grid.size, len(combined)))
        weights[used] = (wanted @ np.linalg.pinv(design, 1e-9)).T
        if not np.allclose(weights[used].T @ design, wanted):  # the dimensions are confounded
            return combined[:0], weights[:, :0]
        return combined, weights

    def _profiles(self, weights: Array) -> CellMeans:
        """Give each cell's weighted sums of the places, with their errors."""
        table = (self._table @ weights).reshape(len(self._table), -1)
        roots = [np.linalg.qr(own.errors @ weights, "r") for own in self._corrections]
        means = CellMeans.of(table, np.zeros(table.shape))
        return means.with_error(linalg.block_diag(*roots) / np.sqrt(DRAWS))

    def _at_each_place(self, weights: Array, further_sds: Array | float = 0) -> Array:
        """Give weighted sums of the cells with the ends of their bands: (3, contrasts, places)."""
        no_errors = np.zeros(self._table.shape[:2])
        tables = self._table.transpose(2, 0, 1)
        tests = [CellMeans.of(own, no_errors).t_tests(weights) for own in tables]
        values = np.transpose([test.value for test in tests])
        of_scatter = np.transpose([test.interval[1] for test in tests]) - values
        variances = weights**2 @ [(own.errors**2).mean(axis=0) for own in self._corrections]
        of_filling = weights[:, :, None] * self._filling_margins
        of_filling = (of_filling**2).sum(axis=1, where=weights[:, :, None] != 0)
        margins = np.sqrt(of_scatter**2 + of_filling + Z95**2 * (variances + further_sds**2))
        return np.array([values, values - margins, values + margins])

    def _scatter(self, surfaces: Array) -> Array:
        """Draw the error that a mean of these subjects' surfaces has, from Student's t."""
        count = len(surfaces)
        root = (surfaces - surfaces.mean(axis=0)) / np.sqrt(count * (count - 1))
        rng = stream(self._seed, 1)
        scales = np.sqrt((count - 1) / rng.chisquare(count - 1, (DRAWS, 1)))
        return np.asarray(scales * rng.normal(size=(DRAWS, count)) @ root)


def _indicators(values: Array) -> Array:
    """Give a column of 0s and 1s for each distinct value."""
    return np.asarray(values[:, None] == np.unique(values), float)


def _correction(grid: SurfaceGrid, fits: Sequence[SurfaceFit], surfaces: Array, seed: int) -> Band:
    """Give what to add to the mean of some surfaces. One alone is left as it is, with its error."""
    if len(fits) == 1:
        return replace(fits[0].band, estimate=np.zeros(grid.size))
    samples = [fit.sample for fit in fits]
    mean = surfaces.mean(axis=0)
    quadratic = quadratic_weights(grid, mean[None])[0]
    basis = grid.model.basis
    expected = [quadratic @ basis.at(own.rows.stimuli, len(own.rows)) for own in samples]
    detail = residual_surface(grid, samples, expected, seed, departures(grid, surfaces))
    joint = quadratic @ basis.at(grid.places, grid.size) + detail.estimate
    return replace(detail, estimate=joint - mean)
