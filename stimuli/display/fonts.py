"""Finds installed fonts that have a text's letters, so that no script shows as empty boxes."""

import unicodedata
from contextlib import suppress
from functools import cache
from itertools import groupby

from stimuli.errors import DisplayError


@cache
def _letters(path: str) -> frozenset[str]:
    from matplotlib.ft2font import FT2Font

    try:
        return frozenset(map(chr, FT2Font(path).get_charmap()))
    except (OSError, RuntimeError):
        raise DisplayError(f"{path} is not a readable font; name a .ttf or .otf file") from None


@cache
def _default() -> str:
    from matplotlib import get_data_path

    return f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf"


@cache
def _installed_with(letter: str) -> str:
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


def runs(line: str, preferred: str | None) -> list[tuple[str, str]]:
    """The line in pieces, each with its font file."""
    fonts = [preferred, _default()] if preferred else [_default()]
    chosen: list[str] = []
    for letter in line:
        invisible = unicodedata.category(letter) in ("Cf", "Cc", "Zs")
        if chosen and (invisible or letter in _letters(chosen[-1])):
            chosen.append(chosen[-1])
            continue
        having = (font for font in fonts if invisible or letter in _letters(font))
        chosen.append(next(having, None) or _installed_with(letter))
        if chosen[-1] not in fonts:
            fonts.append(chosen[-1])
    pieces = groupby(zip(line, chosen, strict=True), key=lambda pair: pair[1])
    return [("".join(letter for letter, _ in piece), font) for font, piece in pieces]
