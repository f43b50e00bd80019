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


@pytest.mark.parametrize("rate", [60, 59.94])
@pytest.mark.parametrize(
    ("noise", "signal", "released"),
    [
        ("direction", "different", -12.241500623),
        ("walk", "same", -24.379570346),
        ("walk", "different", -80.464816507),
        ("position", "same", 17.315154938),
    ],
)
def test_a_seed_gives_the_frames_that_released_versions_gave(noise, signal, released, rate):
    kind = {"noise": noise, "signal": signal, "coherence": 0.37, "lifetime_s": 0.2}
    dots = RandomDots(size_deg=10, count=50, speed_deg_s=rate / 10, direction_deg=33, **kind)
    *_, last = islice(dots.positions(rate, np.random.default_rng(1)), 40)
    assert last.sum() == pytest.approx(released, abs=1e-7)


@pytest.mark.parametrize("signal", ["same", "different"])
def test_a_walk_travels_as_far_at_any_refresh_rate(signal):
    """After n steps of length s in random directions, the mean squared distance is n s²."""
    dots = RandomDots(
        size_deg=160, count=4000, speed_deg_s=0.06, coherence=0, noise="walk", signal=signal
    )
    for rate in (30, 60, 100, 144, 240):
        first, *_, last = islice(dots.positions(rate, np.random.default_rng(0)), rate // 2 + 1)
        travel = np.hypot(*(last - first).T)
        assert np.mean(travel[travel < 1] ** 2) == pytest.approx(30 * 0.001**2, rel=0.05)


def test_the_signal_in_a_walk_keeps_its_speed_at_any_refresh_rate():
    dots = RandomDots(size_deg=100, count=100, speed_deg_s=0.0144, coherence=0.3, noise="walk")
    places = np.array(list(islice(dots.positions(144, np.random.default_rng(0)), 30))) @ [1, 1j]
    assert (abs(np.diff(places, axis=0) - 1e-4) < 1e-10).sum(axis=1).tolist() == [30] * 29


@pytest.mark.parametrize("speed_sd", [1e-4, 3e-4])
def test_spreads_are_exact_on_every_step_and_no_dot_goes_backward(speed_sd):
    spreads = {"direction_deg": 10, "direction_sd_deg": 20, "speed_sd_deg_s": speed_sd}
    steps = 60 * np.diff(
        paths(5, size_deg=100, count=400, speed_deg_s=6e-4, coherence=0.5, **spreads), axis=0
    )
    directions = np.angle(steps[:, :200], deg=True)
    assert directions.mean(axis=1) == pytest.approx(10)
    assert directions.std(axis=1) == pytest.approx(20)
    assert stats.shapiro(directions[0]).pvalue > 0.01
    for speeds in (abs(steps[:, :200]), abs(steps[:, 200:])):
        assert speeds.mean(axis=1) == pytest.approx(6e-4)
        assert speeds.std(axis=1) == pytest.approx(speed_sd)
    assert steps[0] == pytest.approx(steps[-1])


@pytest.mark.parametrize("flow_speed", ["even", "graded"])
def test_flow_shows_in_neither_density_nor_lifetime(flow_speed):
    replaced = []
    for flow, coherence in [(0, 1), (45, 1), (90, 1), (180, 1), (225, 0.5), (0, 0)]:
        kind = {"flow_deg": flow, "coherence": coherence, "flow_speed": flow_speed}
        places = paths(41, count=5000, speed_deg_s=12, **kind)
        assert abs(places).max() <= 5
        for frame in places[[1, 10, 40]]:
            assert stats.kstest(abs(frame / 5) ** 2, "uniform").pvalue > 0.001
            assert stats.kstest(np.angle(frame), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.001
        # The very centre and the rim are where a cue would first show.
        assert (abs(places) < 0.5).mean() == pytest.approx(0.01, rel=0.15)
        assert (abs(places) > 4.8).mean() == pytest.approx(1 - 0.96**2, rel=0.05)
        replaced.append((abs(np.diff(places, axis=0)) > 0.21).mean())
    assert replaced == pytest.approx([4 * 0.2 / 10] * 6, rel=0.06)


@pytest.mark.parametrize("flow", [0, 30, 90, 180, 270])
def test_graded_flow_has_its_angle_and_is_proportional_to_the_radius(flow):
    before, after = paths(2, flow_deg=flow, flow_speed="graded", speed_deg_s=0.3)
    rates = 60 * np.log(after / before)
    assert np.isclose(rates, 0.3 / 5 * np.exp(1j * np.radians(flow))).mean() > 0.98


def test_dots_go_on_from_where_they_are_when_flow_and_spread_are_adjusted():
    field = {"size_deg": 10, "speed_deg_s": 0.06, "signal": "different", "noise": "walk"}
    now = RandomDots(count=50, flow_deg=0, **field)
    positions = now.positions(144, np.random.default_rng(0), lambda: now)
    last = next(positions)
    for count in (80, 30, 60):
        now = RandomDots(count=count, flow_deg=count, direction_sd_deg=count, **field)
        places = next(positions)
        assert (len(places), abs(places[:30] - last[:30]).max() < 0.001) == (count, True)
        last = places


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"speed_sd_deg_s": 3.1}, "at most half"),
        ({"flow_deg": 0, "direction_deg": 90}, "not both"),
        ({"flow_deg": 0, "aperture": "square"}, "circular"),
        ({"flow_speed": "graded"}, "needs flow_deg"),
    ],
)
def test_motion_that_cannot_be_made_is_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        paths(**parameters)
