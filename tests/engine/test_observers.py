"""Thresholds, drift, shared parameters and the signs of meaningless answers, on one observer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special, stats
from support.designs import model_of

from engine import Candidates, Design, Observations
from engine.inference.asymptotes import asymptotes
from engine.inference.comparison import compare
from engine.inference.drift import widening
from engine.inference.fitting import fit
from engine.inference.rates import rejected_rates
from engine.inference.screening import score_flaw, signs_of
from engine.inference.sharing import parameter_tests, with_shared
from engine.inference.thresholds import Axis, measures, steepest_dimension
from engine.models.functions import normal, weber_noise, weibull

X = np.linspace(-3, 3, 13)
CURVE = model_of(normal, ["x"], {"mu": [-3, 3], "sigma": [0.2, 6], "lapse": 0.01}, "curve")
DESIGN = Design(Candidates({"x": X}), (CURVE,), "random")


def counts(rng, chances, trials=30, x=X):
    yes = rng.binomial(trials, np.broadcast_to(chances, len(x)))
    return Observations({"x": x}, np.column_stack([trials - yes, yes]).astype(float))


def test_measures_are_the_inverse_of_the_curve():
    grids = {"alpha": [-1, 1], "beta": [0.01, 0.5], "lapse": 0.04}
    model, units = model_of(weber_noise, ["s1", "s2"], grids), np.array([[0.6, 0.3]])
    alpha, beta = 0.2, 0.157
    found = measures(model, Axis("s2", 0.3, 9, False), [{"s1": 9.0}], units, [0.9, 0.99], True)

    def place(p):
        return optimize.brentq(lambda s2: weber_noise(9, s2, alpha, beta, 0.04) - p, 0, 50)

    wanted = [place(0.9), np.inf, 9.2, (place(0.75) - place(0.25)) / 2]
    assert [m.name for m in found] == ["threshold at 90%", "threshold at 99%", "PSE", "JND"]
    assert [m.value for m in found] == pytest.approx(wanted, rel=1e-4)


def test_a_falling_curve_and_one_that_holds_only_in_range():
    def falling(x, scale):
        return np.where(x <= 4, np.exp(-x / scale), np.nan)

    model = model_of(falling, ["x"], {"scale": [1, 3]})
    (found,) = measures(model, Axis("x", 0, 4, False), [{}], np.array([[0.5]]), [0.3], False)
    assert found.value == pytest.approx(-2 * np.log(0.3), rel=1e-4)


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


@pytest.mark.parametrize("eta", [0, 0.25])
def test_intervals_allow_for_drift(eta):
    rng, plain, allowing = np.random.default_rng(0), [], []
    for _ in range(150):
        chances = normal(X, 0, 2, 0.01)
        if eta:
            chances = rng.beta(chances * (eta**-2 - 1), (1 - chances) * (eta**-2 - 1))
        data = counts(rng, chances, 60)
        best = fit(CURVE, data, 4)
        z = best.parameters["mu"] / (6 * np.sqrt(np.linalg.inv(best.maxima.precision[0])[0, 0]))
        plain.append(abs(z) < 1.96)
        allowing.append(abs(z) < 1.96 * widening(best, data))
    assert 0.88 < np.mean(allowing) < 0.99
    assert (np.mean(plain) < 0.75) == bool(eta)


def test_widening_reaches_intervals_and_draws():
    chances = normal(X, 0, 2, 0.01) + 0.1 * (-1) ** np.arange(13) * (np.abs(X) < 2.1)
    verdict = compare(DESIGN, counts(np.random.default_rng(0), chances, 400))["curve"]
    plain = compare(DESIGN, counts(np.random.default_rng(0), normal(X, 0, 2, 0.01), 400))["curve"]
    assert verdict.widening > 3 and plain.widening == 1
    ratio = np.ptp(verdict.intervals["mu"]) / np.ptp(plain.intervals["mu"])
    assert ratio == pytest.approx(verdict.widening, rel=0.15)
    assert verdict.draws[:, 0].std() / plain.draws[:, 0].std() == pytest.approx(ratio, rel=0.15)


def test_shared_parameters_match_a_plain_joint_fit():
    rng = np.random.default_rng(0)
    parts = [
        counts(rng, normal(X, mu, sigma, 0.01)) for mu, sigma in ((0, 1), (0.8, 1.2), (-1, 0.9))
    ]
    conditions = [(data, compare(DESIGN, data)["curve"]) for data in parts]

    def cost(mus, sigmas):
        return -sum(
            stats.binom.logpmf(data.counts[:, 1], 30, normal(X, mu, sigma, 0.01)).sum()
            for data, mu, sigma in zip(parts, mus, sigmas, strict=True)
        )

    def least(function, start):
        return optimize.minimize(function, start, method="Nelder-Mead", tol=1e-7)

    joint = least(lambda v: cost(v[:3], [v[3]] * 3), [0, 1, -1, 1])
    same = least(lambda v: cost([v[0]] * 3, [v[1]] * 3), [0, 1])
    verdicts = with_shared(CURVE, DESIGN.candidates, conditions, ["sigma"])
    assert [v.parameters["mu"] for v in verdicts] == pytest.approx(joint.x[:3], abs=0.003)
    assert [v.parameters["sigma"] for v in verdicts] == pytest.approx([joint.x[3]] * 3, abs=0.003)
    for end in verdicts[2].intervals["sigma"]:
        at_end = least(lambda v: cost(v, [end] * 3), joint.x[:3])  # noqa: B023
        assert np.sqrt(2 * (at_end.fun - joint.fun)) == pytest.approx(1.96, abs=0.3)
    steady = [(data, replace(verdict, widening=1)) for data, verdict in conditions]
    tests = parameter_tests(CURVE, steady, ["sigma"])
    assert tests["mu"].deviance == pytest.approx(2 * (same.fun - joint.fun), abs=0.02)
    assert tests["mu"].p == pytest.approx(special.chdtrc(2, tests["mu"].deviance))
    assert tests["sigma"].p > 0.01


@pytest.mark.parametrize(
    ("chances", "flaw"),
    [
        (normal(X, 0, 1, 0.02), None),
        (normal(X, 1, 4, 0.01), None),
        (0.5, "chance"),
        (0.7, "flat"),
        (0.98, "flat"),
        (1 - normal(X, 0, 1, 0.02), "reversed"),
        (0.1 + 0.8 * (np.abs(X) > 1.5), "misfit"),
    ],
)
def test_each_flaw_is_told_from_the_others(chances, flaw):
    for seed in range(4):
        data = counts(np.random.default_rng(seed), chances)
        assert signs_of(DESIGN, data, compare(DESIGN, data)).flaw == flaw


def test_trials_that_hug_the_pse_are_not_taken_for_guessing():
    x = np.array([-0.1, 0, 0.1])
    for seed in range(10):
        data = counts(np.random.default_rng(seed), normal(x, 0, 1), 40, x)
        assert signs_of(DESIGN, data, compare(DESIGN, data)).flaw is None


@pytest.mark.parametrize(
    ("guess", "lapse", "rejected"),
    [(0.5, 0.02, {}), (0.25, 0.02, {"guess": 0.25}), (0.5, 0.2, {"lapse": 0.2})],
)
def test_a_fixed_rate_is_rejected_only_if_wrong(guess, lapse, rejected):
    def written_in(x, threshold):
        return weibull(x, threshold, 3, 0.02, 0.5)

    x = np.geomspace(0.01, 1, 9)
    model = model_of(written_in, ["x"], {"threshold": [0.02, 1]})
    data = counts(np.random.default_rng(0), weibull(x, 0.1, 3, lapse, guess), 100, x)
    design = Design(Candidates({"x": x}), (model,), "random")
    found = rejected_rates(model, design.candidates, data, compare(design, data)[model.name])
    assert {rate.name: rate.estimate for rate in found} == pytest.approx(rejected, abs=0.05)


def test_a_plain_score():
    scores = [(75, 100), (50, 100), (15, 100), (5, 10), (2160, 4000)]
    assert [score_flaw(*score, 0.5) for score in scores] == [
        None,
        "chance",
        "reversed",
        None,
        None,
    ]
