import numpy as np
import pytest

from stimuli.display.render import render
from stimuli.display.scene import Scene
from stimuli.errors import DisplayError
from stimuli.geometry import Screen
from stimuli.luminance import LuminanceCurve


def s_shaped(levels):
    return 1 + 300 / (1 + np.exp(-(levels - 150) / 35))


@pytest.mark.parametrize("count", [17, 64, 256])
@pytest.mark.parametrize("seed", range(5))
def test_the_curve_is_monotone_and_close_through_noise(count, seed):
    levels, rng = np.linspace(0, 255, count).repeat(3), np.random.default_rng(seed)
    readings = s_shaped(levels) * rng.normal(1, 0.005, len(levels))
    readings[rng.integers(len(levels))] *= 1.5
    order = rng.permutation(len(levels))
    table = LuminanceCurve.through(levels[order], readings[order]).table
    assert (np.diff(table) >= 0).all()
    assert table == pytest.approx(s_shaped(np.arange(256)), rel=0.02)


def test_a_slip_and_too_few_levels_are_refused():
    with pytest.raises(DisplayError, match="400 cd/m² at level 128"):
        LuminanceCurve.through([0, 64, 128, 192, 255], [1, 10, 400, 100, 200])
    with pytest.raises(DisplayError, match="5 or more levels"):
        LuminanceCurve.through([0, 100, 150, 255], [1, 40, 100, 200])


@pytest.mark.parametrize("count", [9, 113])
def test_only_measured_levels_are_shown(count):
    levels = np.linspace(16, 240, count)
    curve = LuminanceCurve.through(levels, s_shaped(levels))
    assert (curve.black, curve.white) == pytest.approx(s_shaped(np.array([16, 240])))
    assert curve.level(s_shaped(levels)) == pytest.approx(levels, abs=0.1)
    screen = Screen((32, 32), (2, 2), 50)
    for luminance, level in ((0, 16), (curve.black, 16), (curve.white, 240), (999, 240)):
        assert (render(Scene(luminance), screen, curve) == level).all()
    assert "reaches 7.383" in curve.reach_problem("it", 6)


@pytest.mark.parametrize("clipped_at", [250, 253, 255])
def test_a_dense_curve_ends_as_measured_unless_its_end_is_a_stray(clipped_at):
    levels = np.arange(256)
    readings = 0.3 + 200 * (np.minimum(levels, clipped_at) / 255) ** 2.2
    curve = LuminanceCurve.through(levels, readings)
    assert (curve.black, curve.white) == pytest.approx((0.3, readings[-1]), rel=1e-3)
    stray = LuminanceCurve.through(levels, np.r_[readings[:-1], 1.2 * readings[-1]])
    assert stray.white == pytest.approx(readings[-1], rel=0.04)


def test_dithering_reaches_luminances_between_levels():
    curve, screen = LuminanceCurve(s_shaped(np.arange(256))), Screen((64, 64), (2, 2), 50)
    for luminance in np.random.default_rng(0).uniform(curve.black, curve.white, 30):
        levels = render(Scene(luminance), screen, curve)
        assert np.ptp(levels) <= 1
        assert curve.table[levels].mean() == pytest.approx(luminance, abs=0.01)
