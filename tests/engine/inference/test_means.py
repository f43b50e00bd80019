"""Student's and Welch's tests, against their textbook formulas."""

import numpy as np
import pytest
from scipy.special import stdtr

from engine.inference.means import margin_of_error, t_test


def answers(right, total):
    return np.arange(total) < right


def test_the_unpaired_test_is_welchs():
    assert t_test(answers(19, 20), answers(400, 500), False) == pytest.approx(0.0093, abs=5e-5)
    # A perfect score has no variance, so the other sample sets the degrees of freedom.
    t = 0.2 / np.sqrt(0.16 / 9)
    assert t_test(answers(50, 50), answers(8, 10), False) == pytest.approx(2 * stdtr(9, -t))


def test_the_paired_test_is_on_the_differences():
    t = 0.3 / np.sqrt(0.21 / 9)
    assert t_test(answers(8, 10), answers(5, 10), True) == pytest.approx(2 * stdtr(9, -t))


@pytest.mark.parametrize("paired", [True, False])
def test_no_p_without_variance(paired):
    assert np.isnan(t_test(answers(5, 5), answers(0, 5), paired))
    assert np.isnan(t_test(answers(1, 1), answers(0, 1), paired))


def test_margin_of_error():
    assert margin_of_error(np.array([1, 2, 3])) == pytest.approx(4.3027 / np.sqrt(3), rel=1e-4)
    assert margin_of_error(np.array([7, 7, 7])) == 0
    assert np.isnan(margin_of_error(np.array([7])))
