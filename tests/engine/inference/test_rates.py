"""Guess and lapse rates that the data reject."""

import numpy as np
import pytest
from support.designs import binomial_counts, model_of

from engine import Candidates
from engine.inference.fitting import fit
from engine.inference.rates import rejected_rates
from engine.models.functions import weibull


@pytest.mark.parametrize(
    ("guess", "lapse", "rejected"),
    [(0.5, 0.02, {}), (0.25, 0.02, {"guess": 0.25}), (0.5, 0.2, {"lapse": 0.2})],
)
def test_a_fixed_rate_is_rejected_only_if_wrong(guess, lapse, rejected):
    def written_in(x, threshold):
        return weibull(x, threshold, 3, 0.02, 0.5)

    x = np.geomspace(0.01, 1, 9)
    model = model_of(written_in, ["x"], {"threshold": [0.02, 1]})
    data = binomial_counts(np.random.default_rng(0), weibull(x, 0.1, 3, lapse, guess), 100, x)
    found = rejected_rates(fit(model, data), Candidates({"x": x}), data)
    assert {rate.name: rate.estimate for rate in found} == pytest.approx(rejected, abs=0.05)
