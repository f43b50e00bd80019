"""Sphinx's settings, with which scripts/manual.py makes a searchable site of these pages."""

import re
import shutil
from pathlib import Path

project = "psilab"
extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**/*.md"]
exclude_patterns = [".*", "data", "results", "site"]  # only so that they are not searched
smartquotes = False
myst_heading_anchors = 4
suppress_warnings = ["misc.highlighting_failure"]  # such as a CSV file, which is left plain
html_theme = "furo"
html_title = "psilab"
html_show_copyright = False
html_copy_source = False


def contents(readme):
    """Make the site's menu from the README's tables of pages, so that there is only one list."""
    menu = ""
    for title, table in re.findall(r"^### (.+)\n((?:(?!#).*\n)+)", readme, re.MULTILINE):
        pages = "\n".join(re.findall(r"^\| \[.*?\]\((.+?)\.md\)", table, re.MULTILINE))
        menu += f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n{pages}\n```\n"
    return menu


def prepare(app, page, source):
    """Show each example file's name above it, and give the first page the menu."""
    titled = r'^```(\w+) title="(.+)"'
    text = re.sub(titled, r"```{code-block} \1\n:caption: \2\n", source[0], flags=re.MULTILINE)
    text = re.sub(r"^(```|```\{code-block\} )csv$", r"\1text", text, flags=re.MULTILINE)
    source[0] = text + contents(text) if page == root_doc else text


def add_index(app, error):
    """Let the site open at index.html, as browsers and servers expect."""
    if not error:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    """Have Sphinx call the two functions above."""
    app.connect("source-read", prepare)
    app.connect("build-finished", add_index)
