"""A track's choices and posteriors, against the plain equations."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from scipy import stats
from support.designs import GRIDS, answer, model_of, noise_design
from support.plain import PlainComparison, marginal_gains

from engine import (
    Candidates,
    Design,
    DesignError,
    ImpossibleResponseError,
    Stop,
    Track,
)
from engine.models.functions import normal

LINE = Candidates({"x": np.linspace(-3, 3, 25)})
CURVE = {"mu": np.linspace(-2, 2, 11), "sigma": np.linspace(0.2, 3, 9), "lapse": [0, 0.02, 0.1]}


def curve_design(rule, **options):
    return Design(LINE, (model_of(normal, ["x"], CURVE),), rule, **options)


@pytest.mark.parametrize("seed", range(4))
def test_adaptive_follows_the_plain_equations(seed):
    rng, design = np.random.default_rng(seed), noise_design()
    track = Track(design, seed)
    plain = PlainComparison(*design.candidates.columns.values(), GRIDS)
    for trial in range(80):
        gains, row = plain.gains(), track.choose()
        assert gains[row] >= 0.999 * gains.max()
        assert track.information_gain() == pytest.approx(gains, abs=1e-12)
        shown = {k: v + (trial % 3 == 0) * rng.random() for k, v in design.candidates[row].items()}
        response = answer(rng, shown)
        track.tell(shown, response)
        plain.tell(**shown, response=response)
        found = list(track.model_probabilities.values())
        assert found == pytest.approx(plain.probabilities(), abs=1e-9)


@pytest.mark.parametrize("targets", [("mu",), ("mu", "sigma"), ("lapse",), ("sigma", "lapse"), ()])
def test_psi_rules_follow_the_full_tensor(targets):
    rng = np.random.default_rng(1)
    track = Track(curve_design("psi-marginal" if targets else "psi", targets=targets))
    x, mu, sigma, lapse = np.meshgrid(LINE.columns["x"], *CURVE.values(), indexing="ij")
    yes = lapse + (1 - 2 * lapse) * stats.norm.cdf(x, mu, sigma)
    table, weights = np.array([1 - yes, yes]), np.full(yes.shape[1:], 1 / yes[0].size)
    nuisance = [axis for axis, name in enumerate(CURVE) if targets and name not in targets]
    for _ in range(40):
        gains, row = marginal_gains(table, weights, nuisance), track.choose()
        assert gains[row] >= 0.999 * gains.max()
        response = int(rng.random() < yes[row, 6, 3, 1])
        track.tell(LINE[row], response)
        weights *= table[response, row] / (weights * table[response, row]).sum()
    values, marginal = track.leading_posterior.marginal("sigma")
    assert (values, marginal) == (pytest.approx(CURVE["sigma"]), pytest.approx(weights.sum((0, 2))))


def test_joint_rule_is_information_about_model_and_parameters():
    design = noise_design("joint")
    track = Track(design)
    plain = PlainComparison(*design.candidates.columns.values(), GRIDS)
    for told in (track.tell, lambda stimulus, r: plain.tell(**stimulus, response=r)):
        told({"s1": 2.0, "s2": 2.5}, 1)
    yes, weights = np.hstack(plain.tables), np.exp(np.concatenate(plain.logs))
    gains = marginal_gains(np.array([1 - yes, yes]), weights / weights.sum(), [])
    assert track.information_gain() == pytest.approx(gains, abs=1e-10)


def test_three_outcomes():
    def rating(x, centre, width):
        below, above = stats.norm.cdf(centre - width - x), stats.norm.sf(centre + width - x)
        return np.stack(np.broadcast_arrays(below, 1 - below - above, above), axis=-1)

    grids = {"centre": np.linspace(-1, 1, 7), "width": np.linspace(0.2, 1.5, 5)}
    track = Track(Design(LINE, (model_of(rating, ["x"], grids, outcomes=3),), "psi"))
    table = np.moveaxis(
        rating(*np.meshgrid(LINE.columns["x"], *grids.values(), indexing="ij")), -1, 0
    )
    weights = np.full((7, 5), 1 / 35)
    for response in (0, 1, 2, 1, 1, 2):
        gains, row = marginal_gains(table, weights, []), track.choose()
        assert gains[row] >= 0.999 * gains.max()
        track.tell(LINE[row], response)
        weights *= table[response, row] / (weights * table[response, row]).sum()


def test_priors_over_models():
    design = noise_design()
    models = tuple(replace(m, prior=p) for m, p in zip(design.models, (1, 3, 4), strict=True))
    track = Track(replace(design, models=models))
    assert list(track.model_probabilities.values()) == pytest.approx([0.125, 0.375, 0.5])


def test_ten_thousand_trials_leave_no_nan():
    rng, track = np.random.default_rng(0), Track(noise_design())
    for trial in range(10_000):
        stimulus = track.ask() if trial % 10 == 0 else track.design.candidates[rng.integers(60)]
        track.tell(stimulus, answer(rng, stimulus))
    assert track.model_probabilities["generalized"] > 0.999
    assert np.isfinite(track.information_gain()).all()


def test_selection_stays_informative_at_a_huge_lead_and_the_loser_can_return():
    def flat(x):
        return 0.5 + 0 * x

    def bump(x):
        return 0.5 + 0.4 * np.exp(-((x - 1) ** 2))

    track = Track(Design(LINE, tuple(model_of(f, ["x"], {}, f.__name__) for f in (flat, bump))))
    track.tell({"x": 1}, 0, times=60)
    assert track.model_probabilities["bump"] < 1e-40
    assert track.ask() == {"x": 1}
    track.tell({"x": 1}, 1, times=200)
    assert track.model_probabilities["bump"] > 0.99


def test_a_response_that_no_model_allows_is_named_and_kept():
    model = model_of(normal, ["x"], {"mu": [0, 0.1], "sigma": 0.001})
    track = Track(Design(LINE, (model,), "psi"))
    with pytest.raises(ImpossibleResponseError, match="response 0 at x=3"):
        track.tell({"x": 3}, 0)
    assert track.history == [({"x": 3}, 0)]
    assert track.leading_posterior.mean("mu") == pytest.approx(0.05)


def test_ties_break_by_the_seed():
    design = Design(Candidates({"x": np.array([-1.0, 1.0])}), curve_design("psi").models, "psi")
    firsts = [Track(design, seed).ask()["x"] for seed in range(20)]
    assert set(firsts) == {-1, 1}
    assert firsts == [Track(design, seed).ask()["x"] for seed in range(20)]


@pytest.mark.parametrize("cap", [None, 2])
def test_cap_on_repeats(cap):
    rng, track = np.random.default_rng(0), Track(noise_design(max_repeats=cap))
    for _ in range(100):
        track.tell(stimulus := track.ask(), answer(rng, stimulus))
    longest = max(len(list(run)) for _, run in groupby(shown for shown, _ in track.history))
    assert longest == 2 if cap else longest > 2


@pytest.mark.parametrize(
    ("stop", "reason", "met"),
    [
        (Stop(7, 1e9), "trials", lambda t: t.trials == 7),
        (
            Stop(900, None, {"beta": 0.05}),
            "posterior_sd",
            lambda t: t.leading_posterior.sd("beta") <= 0.05,
        ),
    ],
)
def test_stops_at_the_first_rule_met(stop, reason, met):
    rng, track = np.random.default_rng(2), Track(noise_design(stop=stop))
    while not track.finished:
        assert not met(track)
        track.tell(stimulus := track.ask(), answer(rng, stimulus))
    assert met(track)
    assert track.stopped_by == reason


@pytest.mark.parametrize(
    ("stimulus", "response"),
    [
        ({"s1": 1}, 1),
        ({"s1": 1, "s2": np.nan}, 1),
        ({"s1": 1, "s2": 1}, 2),
        ({"s1": 1, "s2": 1}, None),
    ],
)
def test_a_bad_trial_changes_nothing(stimulus, response):
    track = Track(noise_design())
    with pytest.raises(DesignError):
        track.tell(stimulus, response)
    assert track.trials == 0
