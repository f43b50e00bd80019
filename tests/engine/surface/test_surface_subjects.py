"""One surface that is fitted to several subjects, who each depart from it."""

import numpy as np
import pytest
from scipy import linalg

from engine.surface import Axis, SurfaceModel, fit_surface
from engine.surface.weights import Answers, Subject, solve


def test_integrating_subjects_out_equals_one_regression_on_all_the_weights():
    rng = np.random.default_rng(0)
    place = np.array([0, 1, 2, 3, 1, 3, 0, 2, 3])
    owned = [slice(0, 4), slice(4, 6), slice(6, 9)]
    subjects = [Subject(spots, rng.normal(size=(2, len(place[spots])))) for spots in owned]
    spot = np.repeat(range(9), 2)
    answers = Answers(None, place, np.arange(0, 18, 2), spot, None, None, None, subjects)
    features = rng.normal(size=(1, 3, 4))
    precision, pull = rng.uniform(0.1, 2, (2, 1, 18))

    found = solve(features, answers, precision, pull)

    own = linalg.block_diag(*(subject.features for subject in subjects))
    design = np.vstack([features[0][:, place], own])[:, spot]
    covariance = np.linalg.inv(design * precision @ design.T + np.eye(9))
    weights = covariance @ design @ pull[0]
    averaging = linalg.block_diag(np.eye(3), np.tile(np.eye(2), 3) / 3)
    assert found.mean[0] == pytest.approx(weights @ design)
    assert found.variance[0] == pytest.approx(np.diag(design.T @ covariance @ design))
    assert found.means[0] == pytest.approx(averaging @ weights)
    assert found.covariances[0] == pytest.approx(averaging @ covariance @ averaging.T)
    assert found.log_determinant[0] == pytest.approx(-np.linalg.slogdet(covariance)[1])


def test_the_surface_is_the_subjects_mean_however_unequal_their_trials():
    thresholds = np.array([0.02, 0.03, 0.2])
    subject, x = np.indices((3, 15)).reshape(2, -1)
    x = np.geomspace(0.005, 0.8, 15)[x]
    totals = np.array([2000, 2000, 100])[subject]
    chance = 1 - 0.5 * 0.5 ** ((x / thresholds[subject]) ** 3)
    successes = np.random.default_rng(1).binomial(totals, chance)
    along = Axis("x", 0.005, 0.8, logarithmic=True)
    model = SurfaceModel(along, (), 0.5, 0.75, departures=np.array([[0.25]]))

    estimate = fit_surface(model, {"x": x}, successes, totals, subject).thresholds({}).estimate

    assert estimate == pytest.approx(np.exp(np.log(thresholds).mean()), rel=0.06)
