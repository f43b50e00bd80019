"""The bootstrap test of whether a model describes the data."""

import numpy as np
import pytest
from scipy import stats
from support.designs import noise_design, speed_trials

from engine.inference.fitting import fit
from engine.inference.goodness_of_fit import goodness_of_fit

GENERALIZED = noise_design().models[2]


def test_goodness_of_fit_rejects_a_wrong_model():
    rng, constant = np.random.default_rng(0), noise_design().models[0]
    sets = [speed_trials(rng, 1500, gamma=0.1) for _ in range(20)]
    assert max(goodness_of_fit(fit(constant, data, 10), data) for data in sets) < 0.01


@pytest.mark.parametrize("lapse", [0, 0.03])  # on a bound, and within
def test_goodness_of_fit_is_uniform_when_the_model_is_true(lapse):
    rng = np.random.default_rng(0)
    sets = (speed_trials(rng, 400, lapse=lapse) for _ in range(60))
    found = [goodness_of_fit(fit(GENERALIZED, data, 10), data) for data in sets]
    assert stats.kstest(found, "uniform").pvalue > 0.01
