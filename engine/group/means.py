"""The population's mean in each cell of a design, and tests of any contrast between those means.

With no cell missing, a mean is the plain mean of the subjects' estimates, a contrast's test is
Student's paired one or Welch's, and an effect's test is that of an analysis of variance with the
Greenhouse-Geisser correction. All are cases of the ANOVA-type statistic (Brunner et al. 1997),
which takes neither sphericity nor equal variances for granted.

Where subjects lack cells, the means are those of a mixed model with an intercept for each subject,
and their errors come from leaving out each subject in turn.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from engine.arrays import Array, chunks

_MOST_CORRELATION = 0.999


class TTests(NamedTuple):
    """Contrasts with their standard errors and degrees of freedom, each of shape (contrasts,)."""

    value: Array
    error: Array
    df: Array

    @property
    def t(self) -> Array:
        """Each one's statistic, against 0."""
        return np.asarray(self.value / np.where(self.error > 0, self.error, np.nan))

    @property
    def p(self) -> Array:
        """Each one's two-sided p."""
        return np.asarray(2 * special.stdtr(self.df, -np.abs(self.t)))

    @property
    def interval(self) -> tuple[Array, Array]:
        """The ends of each one's 95% confidence interval."""
        margin = special.stdtrit(self.df, 0.975) * self.error
        return self.value - margin, self.value + margin


class FTest(NamedTuple):
    """The test of several contrasts at once."""

    F: float
    df1: float
    df2: float
    p: float


class _Group(NamedTuple):
    """Subjects who are linked by the cells that they have in common.

    Attributes:
        root: A matrix, (any number, cells), whose `root.T @ root` is the covariance of the means.
        subjects: How many of them each cell's error rests on, (cells,); infinite if it is known.
    """

    root: Array
    subjects: Array

    def df(self, contrasts: Array) -> Array:
        """Give the degrees of freedom of each contrast's error; small cells count for most."""
        if np.isinf(self.subjects).any():
            return np.full(len(contrasts), np.inf)
        squares = contrasts**2 * (self.subjects > 0)
        shares = squares / np.maximum(self.subjects, 1)
        return np.asarray(np.maximum(squares.sum(axis=1) / (shares.sum(axis=1) + 1e-300) - 1, 1))


@dataclass(frozen=True)
class CellMeans:
    """The means of one quantity. Make them with `of`.

    Attributes:
        values: Each cell's mean, (cells,).
        testable: Whether it has an error. One subject's cell has none, beside cells of several.
        of_population: If not, every cell has one subject, and errors are those of their own trials.
        has_level_only: Whether some subject adds to their level, but not to their differences.
    """

    values: Array
    testable: Array
    of_population: bool
    _groups: list[_Group]
    _own_variances: Array
    has_level_only: bool = False

    @classmethod
    def of(cls, estimates: Array, errors: Array, level_only: Array | None = None) -> "CellMeans":
        """Average subjects' estimates.

        Args:
            estimates: Of shape (subjects, cells), with NaN where a subject has none. Every cell
                must have one.
            errors: Each estimate's own standard error, of the same shape.
            level_only: Which subjects say nothing of the differences between their cells, as one
                who is at floor in all of them does: (subjects,).
        """
        present = np.isfinite(estimates)
        counts = present.sum(axis=0)
        values = np.where(present, estimates, 0).sum(axis=0) / counts
        own_variances = np.where(present, errors**2, 0).sum(axis=0) / counts**2
        if counts.max() == 1:
            known = _Group(np.diag(np.sqrt(own_variances)), np.full(len(counts), np.inf))
            return cls(values, np.isfinite(own_variances), False, [known], own_variances)
        if level_only is None:
            level_only = np.zeros(len(estimates), bool)
        groups = []
        for subjects, cells in _linked(present & (counts > 1)):
            own = estimates[np.ix_(subjects, cells)]
            group = _Group(np.zeros((len(own), len(counts))), np.zeros(len(counts)))
            values[cells], group.root[:, cells], group.subjects[cells] = _means(
                own, level_only[subjects]
            )
            groups.append(group)
        has_level_only = (sum(group.subjects for group in groups) < counts)[counts > 1].any()
        return cls(values, counts > 1, True, groups, own_variances, bool(has_level_only))

    def with_error(self, root: Array) -> "CellMeans":
        """Add an error that the scatter between subjects does not show.

        Args:
            root: A matrix, (any number, cells), whose `root.T @ root` is its known covariance.
        """
        known = _Group(root, np.full(len(self.values), np.inf))
        return replace(self, _groups=[*self._groups, known])

    def t_tests(self, contrasts: Array) -> TTests:
        """Estimate weighted sums of the means, from weights of shape (contrasts, cells)."""
        parts = np.array([((contrasts @ g.root.T) ** 2).sum(axis=1) for g in self._groups])
        dfs = np.array([group.df(contrasts) for group in self._groups])
        variance = parts.sum(axis=0)
        # Subjects with the very same counts agree exactly, and their own errors must then serve.
        own = contrasts**2 @ np.nan_to_num(self._own_variances)
        tied = variance <= 1e-12 * own
        with np.errstate(divide="ignore", invalid="ignore"):
            df = np.where(tied, np.inf, variance**2 / (parts**2 / dfs).sum(axis=0))  # Satterthwaite
        error = np.sqrt(np.where(tied, own, variance))
        untestable = (contrasts[:, ~self.testable] != 0).any(axis=1)
        error[untestable] = df[untestable] = np.nan
        sums = contrasts @ self.values
        sums[np.abs(sums) < 1e-13 * (np.abs(contrasts) @ np.abs(self.values))] = 0  # rounding error
        return TTests(sums, error, df)

    def f_test(self, contrasts: Array) -> FTest:
        """Test that orthonormal contrasts, (contrasts, cells), of testable cells are all 0."""
        if len(contrasts) == 1:
            test = self.t_tests(contrasts)
            return FTest(float(test.t[0] ** 2), 1.0, float(test.df[0]), float(test.p[0]))
        parts = [(g.root @ contrasts.T).T @ (g.root @ contrasts.T) for g in self._groups]
        covariance = np.sum(parts, axis=0)
        total = np.trace(covariance)
        if not total > 1e-12 * (contrasts**2 @ np.nan_to_num(self._own_variances)).sum():
            return FTest(np.nan, np.nan, np.nan, np.nan)
        sums = contrasts @ self.values
        if not (self.of_population or self._groups[1:]):  # known errors make Wald's test exact
            wald = float(sums @ np.linalg.pinv(covariance, hermitian=True) @ sums)
            return FTest(wald / len(sums), len(sums), np.inf, special.chdtrc(len(sums), wald))
        statistic = float((sums**2).sum() / total)
        df1 = float(total**2 / (covariance**2).sum())
        involved = np.sqrt((contrasts**2).sum(axis=0, keepdims=True))
        each = zip(parts, self._groups, strict=True)
        estimated = sum((part**2).sum() / g.df(involved)[0] for part, g in each)
        if not estimated:
            return FTest(statistic, df1, np.inf, float(special.chdtrc(df1, df1 * statistic)))
        df2 = float(total**2 / estimated)
        return FTest(statistic, df1, df2, float(special.fdtrc(df1, df2, statistic)))


def _linked(present: Array) -> Iterator[tuple[Array, Array]]:
    """Yield masks of the subjects and the cells of each group that shares nothing with the rest."""
    left = np.asarray(present.any(axis=0))
    while left.any():
        cells = np.arange(len(left)) == left.argmax()
        while True:
            subjects = np.asarray(present[:, cells].any(axis=1))
            reached = present[subjects].any(axis=0)
            if reached.sum() == cells.sum():
                break
            cells = reached
        yield subjects, cells
        left &= ~cells


def _means(estimates: Array, level_only: Array) -> tuple[Array, Array, Array]:
    """Give one group's means, the root of their covariance, and each cell's number of subjects."""
    present = np.isfinite(estimates)
    count = len(estimates)
    if present[~level_only].sum(axis=0).min() < 2:  # the others could not give the differences
        level_only = np.zeros(count, bool)
    subjects = present[~level_only].sum(axis=0)
    if present.all() and not level_only.any():
        means = estimates.mean(axis=0)
        return means, (estimates - means) / np.sqrt(count * (count - 1)), subjects
    # Generalised least squares. A subject's precision has a part for their own mean, and a part
    # for the departures of their cells from that.
    values = np.where(present, estimates, 0)
    sizes = present.sum(axis=1)
    correlation = _correlation(estimates[~level_only])
    of_mean = (1 - correlation) / (1 + (sizes - 1) * correlation)
    of_departures = (~level_only).astype(float)
    within = present * of_departures[:, None]
    shared = present * ((of_mean - of_departures) / sizes)[:, None]
    matrix = np.diag(within.sum(axis=0)) + shared.T @ present
    own_totals = within * values + shared * values.sum(axis=1, keepdims=True)
    totals = own_totals.sum(axis=0)
    without = np.empty(present.shape)  # the means with each subject left out in turn
    for rows in chunks(count, matrix.size):
        own = within[rows, None] * np.eye(len(matrix)) + shared[rows, :, None] * present[rows, None]
        others = totals - own_totals[rows]
        without[rows] = np.linalg.solve(matrix - own, others[..., None])[..., 0]
    root = (without - without.mean(axis=0)) * np.sqrt((count - 1) / count)
    return np.linalg.solve(matrix, totals), root, subjects


def _correlation(estimates: Array) -> float:
    """Estimate the correlation between a subject's cells, from two residual mean squares."""
    present = np.isfinite(estimates)
    subjects, cells = estimates.shape
    df = present.sum() - subjects - cells + 1
    by_cell = np.where(present, estimates - np.nanmean(estimates, axis=0), 0)
    if df < 1 or not by_cell.any():
        return 0.0
    shares = present / present.sum(axis=1, keepdims=True)
    within = present * (by_cell - (shares * by_cell).sum(axis=1, keepdims=True))
    totals = within.sum(axis=0)
    effects = np.linalg.lstsq(np.diag(present.sum(axis=0)) - shares.T @ present, totals)[0]
    residual = ((within**2).sum() - effects @ totals) / df
    overall = (by_cell**2).sum() / (present.sum() - cells)
    return float(np.clip(1 - residual / overall, 0, _MOST_CORRELATION))
