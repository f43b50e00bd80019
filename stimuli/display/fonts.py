"""Finds installed fonts that have a text's letters, so that no script shows as empty boxes."""

import unicodedata
from contextlib import suppress
from functools import cache

from stimuli.errors import DisplayError


@cache
def _letters(path: str) -> frozenset[str]:
    from matplotlib.ft2font import FT2Font

    try:
        return frozenset(map(chr, FT2Font(path).get_charmap()))
    except (OSError, RuntimeError):
        raise DisplayError(f"{path} is not a readable font; name a .ttf or .otf file") from None


@cache
def _default_font() -> str:
    from matplotlib import get_data_path

    return f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf"


@cache
def _installed_font_with(letter: str) -> str:
    from matplotlib.font_manager import findSystemFonts

    def plainest_first(path: str) -> tuple[bool, bool, str]:
        return any(style in path for style in ("Bold", "Italic")), "Sans" not in path, path

    for path in sorted(findSystemFonts(), key=plainest_first):
        with suppress(DisplayError):
            if letter in _letters(path):
                return path
    raise DisplayError(
        f"no installed font has the letter {letter} (U+{ord(letter):04X}); "
        "install one that does, or name its file under text.font"
    )


def split_by_font(line: str, preferred: str | None) -> list[tuple[str, str]]:
    """Split a line of text into pieces that can each be set in one font.

    Args:
        line: The text.
        preferred: A font file to try first, if there is one.

    Returns:
        Each piece with the path of its font file, in the line's order.

    Raises:
        DisplayError: If the preferred font is unreadable, or no installed font has a letter.
    """
    fonts = [preferred, _default_font()] if preferred else [_default_font()]
    pieces: list[tuple[str, str]] = []
    for letter in line:
        invisible = unicodedata.category(letter) in ("Cf", "Cc", "Zs")
        if pieces:
            piece, font = pieces[-1]
            if invisible or letter in _letters(font):
                pieces[-1] = (piece + letter, font)
                continue
        suitable = (font for font in fonts if invisible or letter in _letters(font))
        font = next(suitable, None) or _installed_font_with(letter)
        if font not in fonts:
            fonts.append(font)
        pieces.append((letter, font))
    return pieces
