import pytest

from stimuli.display.fonts import split_by_font
from stimuli.errors import DisplayError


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
