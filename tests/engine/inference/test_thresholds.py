"""Thresholds, PSEs and JNDs, against the inverse of the curve."""

import numpy as np
import pytest
from scipy import optimize
from support.designs import model_of

from engine import Candidates
from engine.inference.asymptotes import asymptotes
from engine.inference.thresholds import Axis, measures, steepest_dimension
from engine.models.functions import weber_noise, weibull


def test_measures_are_the_inverse_of_the_curve():
    grids = {"alpha": [-1, 1], "beta": [0.01, 0.5], "lapse": 0.04}
    model, units = model_of(weber_noise, ["s1", "s2"], grids), np.array([[0.6, 0.3]] * 2)
    alpha, beta = 0.2, 0.157
    found = measures(model, Axis("s2", 0.3, 9, False), [{"s1": 9.0}], units, [0.9, 0.99], True)

    def place(p):
        return optimize.brentq(lambda s2: weber_noise(9, s2, alpha, beta, 0.04) - p, 0, 50)

    wanted = [place(0.9), np.inf, 9.2, (place(0.75) - place(0.25)) / 2]
    assert [m.name for m in found] == ["threshold at 90%", "threshold at 99%", "PSE", "JND"]
    assert [m.estimate.maximum_likelihood for m in found] == pytest.approx(wanted, rel=1e-4)
    assert [m.estimate.censored for m in found] == ["", "above", "", ""]


def test_a_threshold_is_read_off_every_draw_and_is_censored_with_its_parameter():
    model = model_of(weibull, ["x"], {"threshold": [0.1, 0.5], "slope": [1, 4], "guess": 0.5})
    units = np.random.default_rng(0).random((402, 2))
    points = model.at(units)
    inverse = points["threshold"] * np.log(2) ** (1 / points["slope"])
    arguments = (model, Axis("x", 0.01, 1, True), [{}], units, [0.75], False)
    (found,) = measures(*arguments)
    wanted = [*np.quantile(inverse[1:], [0.5, 0.025, 0.975]), inverse[0]]
    assert (found.estimate[:4], found.estimate.censored) == (pytest.approx(wanted, rel=1e-4), "")
    assert measures(*arguments, {"threshold": "above"})[0].estimate.censored == "above"
    assert measures(*arguments, {"slope": "above"})[0].estimate.censored == ""


def test_a_falling_curve_and_one_that_holds_only_in_range():
    def falling(x, scale):
        return np.where(x <= 4, np.exp(-x / scale), np.nan)

    model = model_of(falling, ["x"], {"scale": [1, 3]})
    (found,) = measures(model, Axis("x", 0, 4, False), [{}], np.array([[0.5]] * 2), [0.3], False)
    assert found.estimate.maximum_likelihood == pytest.approx(-2 * np.log(0.3), rel=1e-4)


def test_curves_run_along_the_dimension_that_rises():
    def csf(frequency, contrast, peak):
        return weibull(contrast, 2 ** (np.log2(frequency / 2) ** 2) / peak, 3, 0.02, 0.25)

    candidates = Candidates(
        {"frequency": np.geomspace(0.5, 8, 30), "contrast": np.geomspace(0.002, 1, 9)}
    )
    model = model_of(csf, candidates.columns, {"peak": [10, 300]})
    assert steepest_dimension(model, candidates, list(candidates.columns)) == "contrast"
    ends = asymptotes(model, candidates)
    assert (ends.chance, ends.ceiling) == pytest.approx((0.25, 0.98), abs=1e-4)
