"""What a design refuses, and what its copies share."""

from dataclasses import replace

import numpy as np
import pytest
from support.designs import GRIDS, SPEEDS, model_of

from engine import (
    Candidates,
    Design,
    DesignError,
    Track,
)
from engine.models.functions import normal

LINE = Candidates({"x": np.linspace(-3, 3, 25)})
CURVE = {"mu": np.linspace(-2, 2, 11), "sigma": np.linspace(0.2, 3, 9), "lapse": [0, 0.02, 0.1]}


def curve_design(rule, **options):
    return Design(LINE, (model_of(normal, ["x"], CURVE),), rule, **options)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda s1, s2, beta: np.log(s2 - s1) * 0 + beta, r"nan at s1=9, s2=\S+ beta=0.01"),
        (lambda s1, beta: beta * s1, "1.1925 at s1=9, beta=0.1325"),
        (lambda s1, beta: np.full(7, 0.5), r"returned shape \(7,\)"),
        (lambda s1, beta: 0.5 if beta > 0.1 else 0.4, "np.where"),
        (lambda s1, delta: s1, "needs delta"),
    ],
)
def test_a_faulty_function_is_refused_with_its_place(function, message):
    with pytest.raises(DesignError, match=message):
        Design(Candidates(SPEEDS), (model_of(function, SPEEDS, GRIDS),), "random").check()


def test_a_users_lapse_rate_is_factored_out_like_a_built_in_one():
    def own(x, slips, mu):
        return 0.5 * slips + (1 - slips) / (1 + np.exp(mu - x))

    model = model_of(own, ["x"], {"mu": np.linspace(-1, 1, 9), "slips": [0, 0.05, 0.1]})
    assert Design(LINE, (model,), "psi").grids["model"].table.shape == (3, 9)


def test_a_grid_too_large_points_to_particles():
    grids = {name: np.linspace(0.1, 0.4, 300) for name in CURVE}
    with pytest.raises(DesignError, match="posterior: particles"):
        Track(Design(LINE, (model_of(normal, ["x"], grids),), "psi"))


@pytest.mark.parametrize("rule", ["psi", "psi-marginal", "joint"])
def test_a_track_with_nothing_to_measure_is_refused(rule):
    with pytest.raises(DesignError, match="nothing to measure"):
        Design(LINE, (model_of(normal, ["x"], {"mu": 0, "sigma": 1}),), rule)


@pytest.mark.parametrize("generator", [np.random.default_rng, lambda: np.random.default_rng(0)])
@pytest.mark.parametrize("particles", [None, 200])
def test_a_model_that_draws_random_numbers_is_refused(generator, particles):
    def noisy(x, mu):
        return normal(x, mu + 0.01 * generator().standard_normal(np.shape(x + mu)), 1)

    model = replace(model_of(noisy, ["x"], {"mu": [0, 1]}), particles=particles)
    with pytest.raises(DesignError, match="not deterministic"):
        Design(LINE, (model,), "psi").check()


def test_a_varied_design_shares_only_tables_that_are_still_right():
    design = curve_design("psi")
    assert design.varied(rule="random").grids is design.grids
    shifted = Candidates({"x": LINE.columns["x"] + 2})
    other = (model_of(normal, ["x"], CURVE | {"mu": [1, 2, 3]}),)
    for candidates, models in ((shifted, design.models), (LINE, other)):
        varied, fresh = (
            design.varied(candidates=candidates, models=models),
            Design(candidates, models, "psi"),
        )
        assert Track(varied).information_gain() == pytest.approx(Track(fresh).information_gain())
