import numpy as np
import pytest

from stimuli.geometry import Screen

SCREEN = Screen((1600, 900), (40, 22.5), 50)


def test_degrees_are_exact_on_a_flat_screen():
    expected = 40 * 50 * np.tan(np.radians(10))
    assert SCREEN.to_pixels([[10, 0], [0, -10]]) == pytest.approx(
        np.array([[expected, 0], [0, -expected]])
    )
    places = np.random.default_rng(0).uniform(-30, 30, (200, 2))
    assert SCREEN.to_degrees(SCREEN.to_pixels(places)) == pytest.approx(places)


def test_pixels_need_not_be_square():
    x, y = Screen((1280, 1024), (40, 30), 50).to_pixels([5, 5])
    assert x / y == pytest.approx((1280 / 40) / (1024 / 30))


@pytest.mark.parametrize("scale", [1, 1.5, 2])
def test_a_click_lands_where_the_drawing_is_on_a_scaled_desktop(scale):
    size = np.divide(SCREEN.size_px, scale)
    point = np.floor((SCREEN.to_pixels([7, -3]) + np.divide(SCREEN.size_px, 2)) / scale)
    assert SCREEN.from_window(point, size) == pytest.approx([7, -3], abs=0.03)


def test_the_distance_offered_does_fit():
    problem = SCREEN.fit_problem("it", [[0, 14]])
    distance = float(problem.split("seat the subject at ")[1].split()[0])
    assert distance == pytest.approx(11.25 / np.tan(np.radians(14)), abs=0.1)
    assert Screen(SCREEN.size_px, SCREEN.size_cm, distance).fit_problem("it", [[0, 14]]) is None
