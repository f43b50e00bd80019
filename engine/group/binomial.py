"""Score tests of contrasts between proportions, each of which is one subject's count of trials.

Wald's test takes a proportion's error from its observed value, and near ceiling that is far too
small. A score test takes it from the proportions that are likeliest if the hypothesis is true. For
two cells it is Pearson's χ², and its interval is that of Mee (1984).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from scipy import special

from engine.arrays import Array
from engine.group.means import FTest
from engine.inference.proportions import Z95

_LOG_PULLS = (-30.0, 30.0)
_HALVINGS = 50


@dataclass(frozen=True)
class Proportions:
    """Some cells' counts, each of shape (cells,).

    Attributes:
        successes: How many trials were correct.
        trials: How many there were.
    """

    successes: Array
    trials: Array

    def z_tests(self, weights: Array) -> tuple[Array, Array, Array]:
        """Give the z against 0, and the ends of the 95% interval, of each row of weights."""
        rounded = (weights @ (self.successes / self.trials)).round(12)
        towards_zero = np.sign(rounded)[:, None] * weights
        at_zero = _least(towards_zero, lambda pulls: self._sums(towards_zero, pulls) <= 0)
        low, high = (
            self._sums(weights, _least(way, lambda pulls: self._chi_square(pulls) >= Z95**2))
            for way in (weights, -weights)
        )
        return np.sign(rounded) * np.sqrt(self._chi_square(at_zero)), low, high

    def f_test(self, weights: Array) -> FTest:
        """Test that independent contrasts, (contrasts, cells), are all 0."""
        scale = self.trials.mean()

        def dual(multipliers: Array) -> tuple[float, Array]:
            pulls = scale * multipliers @ weights
            p = self._pulled(pulls)
            failures = self.trials - self.successes
            best = special.xlogy(self.successes, p) + special.xlogy(failures, 1 - p) - pulls * p
            return float(best.sum() / scale), -weights @ p

        start = np.zeros(len(weights))
        found = scipy.optimize.minimize(dual, start, jac=True, method="BFGS", tol=1e-9)
        statistic = float(self._chi_square(scale * found.x @ weights))
        df = len(weights)
        return FTest(statistic / df, df, np.inf, float(special.chdtrc(df, statistic)))

    def _pulled(self, pulls: Array) -> Array:
        """The proportions at which each cell's log likelihood has these slopes."""
        middle = pulls + self.trials
        root = np.sqrt(np.maximum(middle**2 - 4 * pulls * self.successes, 0))
        with np.errstate(divide="ignore", invalid="ignore"):  # each form is exact on its own side
            p = np.where(
                middle > 0, 2 * self.successes / (middle + root), (middle - root) / (2 * pulls)
            )
        return np.asarray(p.clip(0, 1))

    def _sums(self, weights: Array, pulls: Array) -> Array:
        return np.asarray((weights * self._pulled(pulls)).sum(axis=-1))

    def _chi_square(self, pulls: Array) -> Array:
        p = self._pulled(pulls)
        return np.asarray((pulls * (self.successes / self.trials - p)).sum(axis=-1))


def _least(ways: Array, is_enough: Callable[[Array], Array]) -> Array:
    """Find the least multiple of each row that is enough, by bisection."""
    low, high = (np.full((len(ways), 1), end) for end in _LOG_PULLS)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        enough = is_enough(np.exp(middle) * ways)[:, None]
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return np.asarray(np.exp(high) * ways)
