from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from engine.opl.correspondence import correspondence_noise
from engine.opl.efficiency import ReferenceObservers
from engine.opl.evidence import Condition, log_wrapped_normal, shown_evidence
from engine.opl.fitting import ObserverCurves
from engine.opl.observers import OplObserver, respond
from engine.opl.simulation import learning_curve, noise_surface


def at_d_prime(d_prime, samples=120, direction_sd=0.826):
    return Condition(samples, direction_sd, 4, 0.5, d_prime * 0.5 / 4 / np.sqrt(samples))


def wrapped(angles, sd):
    return sum(stats.norm.pdf(angles + 2 * np.pi * k, 0, sd) for k in range(-12, 13))


def literal(observer, condition, speeds, directions, places, faster):
    """Eqs. 2 to 10 for one block, with no logarithms."""
    weights, odds = np.ones(4), []
    for speed, direction, place, truth in zip(speeds, directions, places, faster, strict=True):
        turned = np.array(
            [
                [wrapped(d - i * np.pi / 2, condition.direction_sd).prod() for i in range(4)]
                for d in direction
            ]
        )
        likelihood = dict.fromkeys((1, -1), 0.0)
        for sign in likelihood:
            for assignment in permutations(range(4)):
                for target in range(4):
                    means = condition.speed * (
                        1 + sign * condition.contrast * (np.arange(4) == target)
                    )
                    likelihood[sign] += (
                        weights[assignment[target]]
                        * turned[range(4), assignment].prod()
                        * stats.norm.pdf(speed, means[:, None], condition.speed_sd).prod()
                    )
        odds.append(likelihood[1] / likelihood[-1])
        if observer.learns and (not observer.cautious or (odds[-1] > 1) == truth):
            shares = np.where(np.arange(4) == place, observer.fm, (1 - observer.fm) / 3)
            weights = weights * (shares @ (turned / turned.sum(axis=1, keepdims=True)))
    return np.log(odds), weights / weights.sum()


@pytest.mark.parametrize(
    "observer",
    [OplObserver(), OplObserver(learns=False), OplObserver(fm=0.4), OplObserver(cautious=True)],
)
@pytest.mark.parametrize("direction_sd", [0.7, 1.9, 2.4])
def test_observers_follow_the_literal_equations(observer, direction_sd):
    rng, condition = np.random.default_rng(3), Condition(3, direction_sd, 4, 1, 0.1)
    speeds, directions = rng.normal(4, 1, (4, 4, 3)), rng.uniform(-np.pi, np.pi, (4, 4, 3))
    places, faster = rng.integers(4, size=4), rng.random(4) < 0.5
    block = (speeds, directions, places, faster)
    evidence = shown_evidence(condition, *(part[None] for part in block), 0, rng)
    responses, (odds, weights) = (
        respond(observer, evidence, condition.d_prime),
        literal(observer, condition, *block),
    )
    assert responses.log_odds[0] == pytest.approx(odds)
    assert responses.weights[0, -1] == pytest.approx(weights)


@pytest.mark.parametrize("sd", [0.3, 1.99, 2.01, 2 * np.pi])
def test_wrapped_normal(sd):
    angles = np.linspace(-7, 7, 29)
    assert log_wrapped_normal(angles, sd) == pytest.approx(
        np.log(2 * np.pi * wrapped(angles, sd)), abs=1e-12
    )


@pytest.mark.parametrize(
    ("observer", "d_prime", "expected", "within"),
    [
        (OplObserver(), 0.5, [0.599, 0.691, 0.691, 0.691], 0.011),
        (OplObserver(), 1, [0.694, 0.841, 0.841, 0.841], 0.011),
        (OplObserver(), 1.5, [0.785, 0.933, 0.933, 0.933], 0.011),
        (OplObserver(learns=False), 1, [0.694] * 4, 0.011),
        (OplObserver(fm=0.4), 0.8, [0.66, 0.72, 0.76, 0.77], 0.02),
        (OplObserver(cautious=True), 0.8, [0.66, 0.74, 0.77, 0.77], 0.02),
    ],
)
def test_reference_curves(observer, d_prime, expected, within):
    curve = learning_curve(observer, at_d_prime(d_prime), 16_000)
    assert curve.proportion_correct == pytest.approx(expected, abs=within)


def test_memory_noise_costs_little_at_first_and_everything_in_the_end():
    found = [
        learning_curve(OplObserver(noise=q), at_d_prime(1), 2000).direction_correct
        for q in (1.5, 6)
    ]
    assert found == pytest.approx([1, 0.25], abs=0.03)


def test_a_surface_is_made_of_learning_curves():
    condition = Condition(20, 1.0, 4, 3.0, 0.2)
    surface = noise_surface(
        OplObserver(), condition, np.array([1.0, 6.0]), np.array([1.0, 3.0]), 2000
    )
    assert surface[0, 1] == pytest.approx(
        learning_curve(OplObserver(), condition, 8000).proportion_correct, abs=0.035
    )
    assert surface[0, 1, 3] == pytest.approx(stats.norm.cdf(condition.d_prime), abs=0.025)
    assert surface[1, 1, 3] < surface[0, 1, 3] - 0.08


def test_the_points_of_a_surface_have_independent_errors():
    # Alike in all but their draws, so that only sampling error sets the points apart.
    condition, blocks = at_d_prime(1, samples=20), 200
    surface = noise_surface(OplObserver(), condition, np.full(10, 0.6), np.full(11, 0.5), blocks)
    assert 35 < (surface[..., 2] > surface[..., 3]).sum() < 70
    p = stats.norm.cdf(1)
    for axis in (0, 1):
        variance = surface[..., 1:].var(axis=axis, ddof=1).mean()
        assert variance == pytest.approx(p * (1 - p) / blocks, rel=0.25)


def test_efficiencies_and_fits():
    reference = ReferenceObservers(at_d_prime(10, samples=40))
    absolute, learning = reference.efficiencies(np.array([694, 841, 841, 841]), 1000)
    assert absolute.value == pytest.approx([0.01] * 4, rel=0.1)
    assert learning.value[1:] == pytest.approx([100] * 3, abs=6)
    assert (learning.low[1:] < 100).all() and (learning.high[1:] > 100).all()
    assert reference.efficiencies(np.full(4, 694), 1000)[1].value[1:] == pytest.approx([0] * 3)
    curve = learning_curve(OplObserver(fm=0.35), at_d_prime(1.2, samples=40), 20_000, seed=9)
    correct = np.rint(curve.proportion_correct * 20_000)
    curves = ObserverCurves(reference.condition, reference.plausible_d_primes(correct, 20_000))
    fits = curves.fit(correct, 20_000)
    assert fits["partial-memory"].d_prime == pytest.approx(1.2, abs=0.08)
    assert fits["partial-memory"].value == pytest.approx(0.35, abs=0.03)
    assert fits["partial-memory"].aic < min(fits["ideal"].aic, fits["cautious"].aic) - 10


def test_correspondence_noise_counts_likelier_origins():
    apart = np.array([[[0, 0], [0, 5]], [[1, 0], [1, 5]]], float)
    swapped = np.array([[[0, 0], [0, 0.3]], [[1, 0.3], [1, 0]]], float)
    assert [correspondence_noise(p, 1, 0.1, 0, 0.5) for p in (apart, swapped)] == [0, 1]


def test_an_observer_who_declines_within_a_block_has_room_for_their_d_prime():
    condition = at_d_prime(1.3, samples=220)
    curve = learning_curve(OplObserver(noise=2.8), condition, 4000, seed=2).proportion_correct
    assert curve[1:].mean() < curve[0] - 0.03
    correct = np.rint(curve * 4000)
    d_primes = ReferenceObservers(condition).plausible_d_primes(correct, 4000)
    low, high = (
        ObserverCurves(condition, d_primes).fit(correct, 4000)["noisy-memory"].d_prime_interval
    )
    assert low < 1.3 < high < d_primes[1]
