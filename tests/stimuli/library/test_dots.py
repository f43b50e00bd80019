"""Random dots, measured from their positions alone."""

from itertools import islice

import numpy as np
import pytest
from scipy import stats

from stimuli.library import RandomDots


def paths(frames=60, seed=0, **parameters):
    dots = RandomDots(**{"size_deg": 10, "count": 200, "speed_deg_s": 6} | parameters)
    return np.array(list(islice(dots.positions(60, np.random.default_rng(seed)), frames))) @ [1, 1j]


def signal_steps(places, direction_deg):
    return np.isclose(
        np.diff(places, axis=0), 0.1 * np.exp(1j * np.radians(direction_deg)), atol=1e-9, rtol=0
    )


@pytest.mark.parametrize("noise", ["direction", "walk", "position"])
@pytest.mark.parametrize("signal", ["same", "different"])
def test_coherence_is_exact_on_every_step(noise, signal):
    # So slow that no dot reaches the rim.
    places = paths(
        size_deg=100, speed_deg_s=6e-4, coherence=0.35, direction_deg=70, noise=noise, signal=signal
    )
    carried = signal_steps(places * 1e4 - places[0] * 1e4, 70)
    assert carried.sum(axis=1).tolist() == [70] * 59
    assert carried.all(axis=0).sum() == (70 if signal == "same" else 0)


def test_a_coherence_under_one_dot_is_exact_over_time_and_a_negative_one_reverses():
    places = paths(101, size_deg=100, speed_deg_s=6e-4, coherence=-0.0035)
    assert signal_steps((places - places[0]) * 1e4, 180).sum() == 70


def test_each_kind_of_noise_dot_moves_in_its_own_way():
    steps = {
        noise: np.diff(paths(3, size_deg=100, coherence=0, noise=noise), axis=0)
        for noise in ("direction", "walk", "position")
    }
    assert np.isclose(*steps["direction"]).mean() > 0.98
    assert np.isclose(*steps["walk"]).mean() == 0
    assert np.median(abs(steps["walk"])) == pytest.approx(0.1)
    assert np.median(abs(steps["position"])) > 20
    assert (
        stats.kstest(np.angle(steps["direction"][0]), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.01
    )


def test_dots_live_their_lifetime_and_die_evenly():
    places = paths(size_deg=100, speed_deg_s=6e-4, lifetime_s=5 / 60)
    jumps = abs(np.diff(places, axis=0)) > 1e-3
    assert jumps.sum(axis=1).tolist() == [40] * 59
    assert {*np.diff(np.flatnonzero(jumps[:, 7]))} == {5}


@pytest.mark.parametrize("aperture", ["circle", "square"])
@pytest.mark.parametrize("more", [{}, {"lifetime_s": 0.2, "coherence": 0.5, "noise": "walk"}])
def test_no_frame_tells_the_direction_by_its_density(aperture, more):
    last = paths(90, count=10_000, direction_deg=30, aperture=aperture, **more)[-1]
    if aperture == "circle":
        shares = [abs(last / 5) ** 2, np.angle(last) / (2 * np.pi) + 0.5]
    else:
        shares = [last.real / 10 + 0.5, last.imag / 10 + 0.5]
    counts = np.histogram2d(*shares, 6, [[0, 1], [0, 1]])[0]
    assert counts.sum() == 10_000
    assert stats.chisquare(counts.ravel()).pvalue > 0.001
