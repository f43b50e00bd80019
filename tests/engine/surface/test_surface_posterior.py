from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from scipy.stats import norm
from support import outside_data

from engine import DesignError
from engine.surface import Axis, SurfaceModel, SurfacePosterior, fit_surface
from engine.surface.bank import Bank, prior_scores
from engine.surface.basis import shapes

X = Axis("x", 0, 10)
PLACE = Axis("place", 1, 100, logarithmic=True)
KIND = Axis.spanning("kind", [], labels=["a", "b", "c"])
MODEL = SurfaceModel(X, (PLACE, KIND), guess=0.5, level=0.75)
POINTS = {"place": [2, 10, 50], "kind": [["a"], ["b"], ["c"]]}


def truth(place, kind):
    return 3 + np.log10(place) + 2 * (np.asarray(kind) == "b")


def trials(count, seed=0, slope=1.2, lapse=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.integers(0, 11, count),
            "place": rng.choice([1, 3, 10, 30, 100], count),
            "kind": rng.choice(KIND.labels, count),
        }
    )
    chance = 0.5 + (0.5 - lapse) * ndtr(slope * (table.x - truth(table.place, table.kind)))
    return table, (rng.random(count) < chance).to_numpy()


@pytest.fixture(scope="module")
def fitted():
    table, successes = trials(900)
    return fit_surface(MODEL, dict(table), successes)


def exact(bank, xs, successes):
    """Each member's log evidence, mean and SD of a single threshold, by quadrature."""
    h = np.linspace(-3, 3, 1201)
    density = norm.pdf(h, 0, bank.sds)
    for (x, success), count in Counter(zip(xs, successes, strict=True)).items():
        ease = np.log(1 + bank.bend * x / 10) / np.log(1 + bank.bend) - 0.5
        chance = bank.floor + bank.span * norm.cdf(bank.slope * (ease - h) + bank.shift)
        density = density * (chance if success else 1 - chance) ** count
    total = density.sum(axis=1)
    mean = density @ h / total
    return np.log(total * 0.005), mean, np.sqrt(density @ h**2 / total - mean**2)


@pytest.mark.parametrize("success", [True, False])
def test_one_trial_gives_the_moments_of_bayes_rule(success):
    posterior = SurfacePosterior(SurfaceModel(X, (), 0.5, 0.75))
    posterior.learn({"x": 2}, success)
    log_evidence, mean, sd = exact(posterior.bank, [2], [success])
    scale = posterior.bank.sds[:, 0]
    assert posterior.log_weights == pytest.approx(log_evidence, abs=1e-6)
    assert posterior.means[:, 0] * scale == pytest.approx(mean, abs=1e-6)
    assert np.sqrt(posterior.covariances[:, 0, 0]) * scale == pytest.approx(sd, abs=1e-6)


def test_a_fit_agrees_with_quadrature():
    rng = np.random.default_rng(0)
    xs = rng.integers(0, 11, 200)
    successes = rng.random(200) < 0.25 + 0.73 * ndtr(xs - 4)
    model = SurfaceModel(X, (), 0.25, 0.6)
    posterior = fit_surface(model, {"x": xs}, successes)
    best = posterior.log_weights.argmax()
    bank = posterior.bank[best : best + 1]
    _, mean, sd = exact(bank, xs, successes)
    assert posterior.means[best] * bank.sds[0] == pytest.approx(mean, abs=0.15 * sd[0])
    assert np.sqrt(posterior.covariances[best, 0]) * bank.sds[0] == pytest.approx(sd, rel=0.15)
    evidence = np.exp(exact(Bank.of(model, prior_scores(model, 150), 1), xs, successes)[0])
    assert posterior.log_evidence == pytest.approx(np.log(evidence.mean()), abs=0.5)


def test_a_fit_recovers_a_surface_over_numbers_and_texts(fitted):
    estimate, low, high = fitted.thresholds(POINTS)
    right = truth(POINTS["place"], POINTS["kind"])
    assert np.sqrt(np.mean((estimate - right) ** 2)) < 0.4
    assert ((low < right) & (right < high)).sum() >= 8
    # By their Fisher information, a kind's 300 trials fix its mean threshold to an SD of 0.27.
    assert 1 < np.mean(high - low) / (2 * 1.96 * 0.27) < 2
    assert not fitted.contradicted


def test_human_counts_give_the_thresholds_of_separate_weibull_fits():
    table = pd.read_csv(outside_data("answers/ecc2.csv"))
    over = (
        Axis.spanning("Size", table.Size, True),
        Axis.spanning("task", [], labels=["DET", "ID"]),
    )
    model = SurfaceModel(Axis.spanning("Contr", table.Contr, True), over, 0.25, 0.625)
    posterior = fit_surface(model, dict(table), table.Correct, table.Correct + table.Incorrect)
    points = {"Size": [12.4, 20.6, 41.3, 83], "task": [["DET"], ["ID"]]}
    right = np.array([[0.135, 0.0671, 0.0340, 0.0196], [0.299, 0.120, 0.0500, 0.0270]])
    assert posterior.thresholds(points).estimate == pytest.approx(right, rel=0.15)


def test_draws_and_predictions_agree_with_the_band(fitted):
    estimate, low, high = fitted.thresholds(POINTS, mass=0.8)
    draws = fitted.draws(POINTS, 8000, np.random.default_rng(0))
    for threshold, share in ((low, 0.1), (estimate, 0.5), (high, 0.9)):
        assert (draws < threshold).mean(axis=0) == pytest.approx(share, abs=0.025)
    assert fitted.chance(POINTS | {"x": estimate}) == pytest.approx(0.75, abs=0.02)
    near = fitted.draws({"place": [10, 11], "kind": "a"}, 500, np.random.default_rng(0))
    assert np.corrcoef(near.T)[0, 1] > 0.9


def test_the_order_and_grouping_of_rows_change_nothing(fitted):
    table, successes = trials(900)
    counts = table.assign(y=successes).groupby(list(table)).y.agg(["sum", "size"]).reset_index()
    counts = counts.sample(frac=1, random_state=0)
    again = fit_surface(MODEL, dict(counts), counts["sum"], counts["size"])
    assert np.array_equal(again.thresholds(POINTS), fitted.thresholds(POINTS))


def test_a_million_trials_a_row_give_the_exact_threshold():
    xs = np.arange(11)
    successes = np.round(1e6 * (0.5 + 0.49 * ndtr(xs - 4.3)))
    estimate, _, _ = fit_surface(
        SurfaceModel(X, (), 0.5, 0.745), {"x": xs}, successes, 10**6
    ).thresholds({})
    assert estimate == pytest.approx(4.3, abs=0.1)


def test_the_lapse_rate_is_learnt(fitted):
    table, successes = trials(900, lapse=0.1)
    assert fitted.lapse < 0.025
    assert fit_surface(MODEL, dict(table), successes).lapse > 0.06


@pytest.mark.parametrize("falling", [False, True])
def test_data_that_run_the_other_way_are_noticed(falling):
    table, successes = trials(300, slope=-1.2)
    model = SurfaceModel(X, (PLACE, KIND), 0.5, 0.75, falling)
    assert fit_surface(model, dict(table), successes).contradicted != falling


@pytest.mark.parametrize(("successes", "side"), [(40, -1), (20, 1), (0, 1)])
def test_a_flat_curve_has_its_threshold_outside_the_range(successes, side):
    posterior = fit_surface(SurfaceModel(X, (), 0.5, 0.75), {"x": np.arange(11)}, successes, 40)
    assert X.side(posterior.thresholds({}).estimate) == side


def test_the_order_of_texts_means_nothing(fitted):
    table, successes = trials(900)
    model = SurfaceModel(X, (PLACE, Axis.spanning("kind", [], labels=["b", "a", "c"])), 0.5, 0.75)
    estimate = fit_surface(model, dict(table), successes).thresholds(POINTS).estimate
    assert estimate == pytest.approx(fitted.thresholds(POINTS).estimate, abs=0.03)


def test_the_shapes_are_orthonormal_and_ever_finer():
    values = shapes(X, np.linspace(0, 10, 1000))
    assert values.T @ values / 1000 == pytest.approx(np.eye(24), abs=0.08)
    assert (np.diff(np.sign(values), axis=0) != 0).sum(axis=0).tolist() == list(range(24))


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ({"place": 10}, "needs values of kind"),
        ({"place": 200, "kind": "a"}, "measured for place from 1 to 100"),
        ({"place": np.nan, "kind": "a"}, "finite"),
        ({"place": 10, "kind": "d"}, "only a, b, c"),
        ({"place": [1, 2], "kind": ["a", "b", "c"]}, "differ in shape"),
    ],
)
def test_impossible_points_are_refused(fitted, points, message):
    with pytest.raises(DesignError, match=message):
        fitted.thresholds(points)


@pytest.mark.parametrize(
    ("successes", "totals"), [([3, 1], 2), ([-1, 1], 2), ([0.5, 1], 1), (0, 0), ([1, 1, 1], 1)]
)
def test_impossible_counts_are_refused(successes, totals):
    with pytest.raises(DesignError):
        fit_surface(SurfaceModel(X, (), 0.5, 0.75), {"x": [1, 2]}, successes, totals)
