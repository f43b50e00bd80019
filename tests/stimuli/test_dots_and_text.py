import numpy as np
import pytest
from PIL import features
from scipy import stats
from scipy.spatial.distance import pdist

from stimuli.display import text
from stimuli.display.fonts import split_by_font
from stimuli.errors import DisplayError
from stimuli.geometry import Screen
from stimuli.library.patches import Patch, steps_shown

STYLE = text.TextStyle(Screen((800, 600), (40, 30), 57), 0.7, 0)


def test_dots_start_uniformly_and_apart():
    rng, patch = np.random.default_rng(0), Patch(20, 5, 0.4, 12, 60, 0.5, 0.8)
    starts = np.array([patch.positions(4, 0, rng)[0] for _ in range(100)])
    assert min(pdist(start).min() for start in starts) >= 0.4
    areas = (starts[:, 0] ** 2).sum(axis=1) / 2.5**2
    assert stats.kstest(areas, "uniform").pvalue > 0.01


def test_every_step_is_a_fresh_draw():
    positions = Patch(200, 5, 0, 12, 60, 0.5, 0.6).positions(
        4.8, np.pi / 2, np.random.default_rng(0)
    )
    speeds, directions = steps_shown(positions, 60)
    assert stats.kstest(speeds, stats.norm(4.8, 0.5).cdf).pvalue > 0.01
    assert stats.kstest(directions, stats.norm(np.pi / 2, 0.6).cdf).pvalue > 0.01
    assert abs(np.corrcoef(speeds[:-200], speeds[200:])[0, 1]) < 0.08


def test_too_many_dots_is_an_error_and_the_most_allowed_fit():
    with pytest.raises(DisplayError, match="at most 315"):
        Patch(316, 5, 1 / 6, 12, 60, 0.5, 0.8)
    assert (
        len(Patch(315, 5, 1 / 6, 2, 60, 0.5, 0.8).positions(4, 0, np.random.default_rng(0))[0])
        == 315
    )


def test_long_text_fits_the_screen():
    height, width = STYLE.text("word " * 900 + "x" * 300).coverage.shape
    assert 300 < height <= 600
    assert 400 < width <= 800


def test_each_script_gets_a_font_that_has_it():
    assert len(split_by_font("Ελληνικά, русский, עברית, العربية", None)) == 1
    with pytest.raises(DisplayError, match=r"U\+10FFFD"):
        split_by_font("\U0010fffd", None)
    try:
        pieces = split_by_font("Space दबाएँ", None)
    except DisplayError:
        pytest.skip("no Devanagari font is installed")
    assert [piece for piece, _ in pieces] == ["Space ", "दबाएँ"]
    assert pieces[0][1] != pieces[1][1]


def test_hebrew_runs_right_to_left_without_raqm(monkeypatch):
    monkeypatch.setattr(features, "check", lambda feature: False)
    assert text._shaped("אבג", None)[0][0] == "גבא"
