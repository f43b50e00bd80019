"""Intervals for an observer who drifts."""

import numpy as np
import pytest
from support.designs import CURVE_DESIGN, CURVE_MODEL, LEVELS, binomial_counts

from engine.inference.comparison import compare
from engine.inference.fitting import fit
from engine.inference.overdispersion import overdispersion
from engine.models.functions import normal


@pytest.mark.parametrize("eta", [0, 0.25])
def test_intervals_allow_for_drift(eta):
    rng, plain, allowing = np.random.default_rng(0), [], []
    for _ in range(150):
        chances = normal(LEVELS, 0, 2, 0.01)
        if eta:
            chances = rng.beta(chances * (eta**-2 - 1), (1 - chances) * (eta**-2 - 1))
        data = binomial_counts(rng, chances, 60)
        best = fit(CURVE_MODEL, data, 4)
        z = best.parameters["mu"] / (6 * np.sqrt(np.linalg.inv(best.maxima.precision[0])[0, 0]))
        plain.append(abs(z) < 1.96)
        allowing.append(abs(z) < 1.96 * overdispersion(best, data))
    assert 0.88 < np.mean(allowing) < 0.99
    assert (np.mean(plain) < 0.75) == bool(eta)


def test_overdispersion_reaches_intervals_and_draws():
    chances = normal(LEVELS, 0, 2, 0.01) + 0.1 * (-1) ** np.arange(13) * (np.abs(LEVELS) < 2.1)
    model_fit = compare(CURVE_DESIGN, binomial_counts(np.random.default_rng(0), chances, 400))[
        "curve"
    ]
    plain = compare(
        CURVE_DESIGN, binomial_counts(np.random.default_rng(0), normal(LEVELS, 0, 2, 0.01), 400)
    )["curve"]
    assert model_fit.overdispersion > 3 and plain.overdispersion == 1
    ratio = np.ptp(model_fit.intervals["mu"]) / np.ptp(plain.intervals["mu"])
    assert ratio == pytest.approx(model_fit.overdispersion, rel=0.15)
    assert model_fit.draws[:, 0].std() / plain.draws[:, 0].std() == pytest.approx(ratio, rel=0.15)
