"""Intervals of proportions, against worked values."""

import numpy as np
import pytest

from engine.inference.proportions import wilson


def test_wilson_intervals():
    low, high = wilson(np.array([7, 0, 0]), np.array([20, 10, 0]))
    assert low == pytest.approx([0.1812, 0, 0], abs=1e-4)
    assert high == pytest.approx([0.5671, 0.2775, 1], abs=1e-4)
