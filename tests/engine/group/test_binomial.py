"""Score tests of one subject's proportions."""

import numpy as np
import pytest
from scipy import linalg, optimize, stats

from engine.group.binomial import Proportions


@pytest.mark.parametrize("right", [[20, 170], [0, 31], [7, 200], [12, 90, 40], [20, 200, 31, 0]])
def test_the_test_that_all_are_equal_is_pearsons(right):
    trials = np.array([20, 200, 40, 9][: len(right)])
    wanted = stats.chi2_contingency([right, trials - right], correction=False)
    counts = Proportions(np.array(right), trials)
    weights = linalg.helmert(len(right))
    assert counts.f_test(weights).p == pytest.approx(wanted.pvalue, rel=1e-4)
    if len(right) == 2:
        assert counts.z_tests(weights)[0] ** 2 == pytest.approx(wanted.statistic)


def test_an_interval_ends_where_the_score_test_rejects():
    right, trials = np.array([56, 48]), np.array([70, 80])
    _, *ends = Proportions(right, trials).z_tests(np.array([[1.0, -1]]))
    for (end,), z in zip(ends, (1.96, -1.96), strict=True):
        best = optimize.minimize_scalar(
            lambda p, end=end: -stats.binom.logpmf(right, trials, [p + end, p]).sum(),
            bounds=(0.3, 0.95 - end),
        ).x
        p = np.array([best + end, best])
        assert (0.2 - end) / np.sqrt((p * (1 - p) / trials).sum()) == pytest.approx(z, abs=0.001)


def test_two_perfect_scores_do_not_differ():
    z, low, high = Proportions(np.array([20, 9]), np.array([20, 9])).z_tests(np.array([[1.0, -1]]))
    assert z == pytest.approx(0, abs=1e-6) and low < 0 < high
