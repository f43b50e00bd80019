"""Parameters and their priors."""

import numpy as np
import pytest
from scipy import stats

from engine import (
    Beta,
    Listed,
    Normal,
    Parameter,
)


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (Normal(0.3, 0.1), stats.norm(0.3, 0.1).pdf),
        (Beta(2, 20), stats.beta(2, 20).pdf),
        (Listed((1, 0, 2, 3, 4)), lambda _: np.array([1, 0, 2, 3, 4])),
    ],
)
def test_priors_weigh_the_grid(prior, density):
    values = np.linspace(0, 0.5, 5)
    assert Parameter("p", values, prior).weights == pytest.approx(
        density(values) / density(values).sum()
    )
