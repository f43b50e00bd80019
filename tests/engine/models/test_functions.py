"""The built-in models, against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats

from engine.models.functions import logistic, noise_threshold, normal, sinusoidal_bias, weibull


def test_built_in_curves_against_scipy():
    x = np.linspace(0.1, 3, 7)
    assert normal(x, 1, 2, 0.1) == pytest.approx(0.1 + 0.8 * stats.norm.cdf(x, 1, 2))
    assert logistic(x, 1, 4, 0.1, 0.5) == pytest.approx(0.5 + 0.4 * stats.logistic.cdf(x, 1, 0.25))
    assert weibull(x, 2, 3) == pytest.approx(stats.weibull_min.cdf(x, 3, scale=2))
    assert sinusoidal_bias(x, 1, 2, 3, 0.5, 4) == pytest.approx(
        stats.norm.cdf(x, 2 + 3 * np.sin(1.5), 4)
    )
    assert noise_threshold(0.8, 0.8, 3, 0.04) == pytest.approx(0.75)
