"""The manual's pages, and the blocks of code in them."""

import re

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# A block is run if its fence says `sh`, `python` or `LANGUAGE title="FILE"`. Commands that need a
# person, a display or hours are fenced as `console`, and only their options are checked. Code for
# another program, or that needs a display, is fenced as `py`.
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def page_name(page):
    return page.relative_to(ROOT).as_posix()
