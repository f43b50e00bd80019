"""The search for a layout, on scores whose best is known."""

import numpy as np
import pytest

from engine import DesignError
from engine.stimulus_search import Span, hardest, search, widest

LIMITS = [(0.1, 100.0), (-50.0, 50.0)]
START = (Span(1, 10, 8, True), Span(-40, 40, 9))


def scoring(quality, noise, seed=0):
    rng, seen = np.random.default_rng(seed), []

    def score(layouts):
        seen.extend(layouts)
        return [quality(layout) + noise * rng.standard_normal(100) for layout in layouts]

    return score, seen


def test_it_finds_ends_that_lie_inside_the_limits():
    def quality(layout):
        first, second = layout
        misses = [
            np.log(first.low / 0.3),
            np.log(first.high / 5),
            second.low / 20,
            second.high / 20 - 1,
        ]
        return -np.square(misses).sum()

    score, seen = scoring(quality, 0.01)
    best = search(START, LIMITS, score, 150)[0]
    assert quality(best) > -0.1 > -5 > quality(START)
    assert len(set(seen)) == len(seen) <= 150


@pytest.mark.parametrize("seed", range(20))
def test_every_layout_is_a_grid_within_the_limits(seed):
    rng = np.random.default_rng(seed)
    limits = [tuple(np.sort(rng.normal(size=2)) * 10.0 ** rng.integers(-4, 5)) for _ in range(2)]
    start = tuple(Span.like(np.sort(rng.normal(size=5)), ends) for ends in limits)
    score, seen = scoring(lambda _: rng.normal(), 0.1)
    for layout in [*search(start, limits, score, 40, selective=bool(seed % 2)), *seen]:
        for span, (low, high) in zip(layout, limits, strict=True):
            assert low <= span.low < span.high <= high
            assert span.steps >= 2
            assert span.low > 0 or not span.log


def test_noise_seldom_moves_it():
    stayed = [
        search(START, LIMITS, scoring(lambda _: 0, 1, s)[0], 24)[0] == START for s in range(40)
    ]
    assert np.mean(stayed) > 0.6


def test_a_layout_that_cannot_be_used_is_never_offered():
    def score(layouts):
        return [
            None if one[0].high > 20 or one == START else np.full(5, one[0].high) for one in layouts
        ]

    found = search(START, LIMITS, score, 40)
    assert 15 < found[0][0].high <= 20
    assert START not in found


def test_the_widest_layout_stops_just_short_of_each_problem():
    def problem(layout):
        if layout[0].high > 30:
            return "too fast"
        return "too far" if layout[1].low < -20 else ""

    (first, second), reasons = widest(START, LIMITS, problem)
    assert (first.low, second.high) == (0.1, 50)
    assert 28 <= first.high <= 30
    assert -20 <= second.low <= -18
    assert reasons == {0: "too fast", 1: "too far"}
    with pytest.raises(DesignError, match="never"):
        widest(START, LIMITS, lambda _: "never")


def test_a_span_is_like_the_values():
    assert Span.like(np.array([1.0, 2, 4, 8]), (2, 20)) == Span(2, 8, 4, True)
    assert Span.like(np.array([1.0, 2, 3, 4]), (0, 20)) == Span(1, 4, 4, False)
    assert Span.like(np.array([3.0]), (1, 5)) == Span(1, 5, 9, False)


def test_the_hardest_observers_are_marked_out_only_if_they_stand_out():
    rng = np.random.default_rng(0)
    values = {"fixed": np.ones(300), "a": rng.random(300), "b": rng.random(300)}
    split = hardest(values, rng.random(300) < np.where(values["b"] > 0.8, 0.7, 0.05))
    assert (split.parameter, split.below) == ("b", False)
    assert split.value == pytest.approx(0.8, abs=0.03)
    assert np.array_equal(split.inside, values["b"] > split.value)
    assert np.mean([hardest(values, rng.random(300) < 0.2) is not None for _ in range(200)]) < 0.08


def test_a_limit_far_beyond_the_problem_hides_no_usable_range():
    def problem(layout):
        return "over" if layout[0].high > 1 else ""

    ((span,), _) = widest((Span(0.02, 0.4, 9),), [(0, 100)], problem)
    assert (span.low, span.high) == (0, pytest.approx(0.99, abs=0.011))
