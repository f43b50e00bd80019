from PIL import features

from stimuli.display import text
from stimuli.geometry import Screen

STYLE = text.TextStyle(Screen((800, 600), (40, 30), 57), 0.7, 0)


def test_long_text_fits_the_screen():
    height, width = STYLE.text("word " * 900 + "x" * 300).coverage.shape
    assert 300 < height <= 600
    assert 400 < width <= 800


def test_hebrew_runs_right_to_left_without_raqm(monkeypatch):
    monkeypatch.setattr(features, "check", lambda feature: False)
    assert text._shaped("אבג", None)[0][0] == "גבא"
