"""Collects findings, tables and figures, and writes them out."""

from __future__ import annotations

import base64
import csv
import io
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from jinja2 import Environment, PackageLoader

from experiments.cores import in_order
from experiments.files import write_whole
from experiments.reports.figures.layout import Draw, panels
from experiments.reports.figures.saving import rendered, saved_style
from experiments.reports.wording import decimals
from experiments.storage.report_files import LISTING, listed_files
from experiments.terminal import say

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Row = Mapping[str, Any]
Fields = dict[str, Any]  # a row that is being built, or part of a `--json` result
_ROWS_OPEN = 12  # a longer table is folded away
_ROWS_SHOWN = 1000
_LONG = 45  # letters in a cell
_AT_ONCE = 4  # figures in one task


@dataclass
class Block:
    """One part of a report's body.

    Attributes:
        kind: What it is.
        text: Its words, or its caption.
        name: The stem of a table's or figure's file.
        rows: All of a table's.
        page_rows: Those that the page shows, which may be none.
        p_columns: A table's columns of p values.
        make: Draws a figure.
        image: The figure as base64 SVG, once it is drawn.
        folded: Whether a table opens only on a click.
        formats: Of a figure's files.
        inches: A figure's width, once it is drawn.
    """

    kind: Literal["heading", "subheading", "text", "caution", "table", "figure", "fold", "unfold"]
    text: str
    name: str = ""
    rows: Sequence[Row] = ()
    page_rows: Sequence[Row] = ()
    p_columns: Sequence[str] = ()
    make: Callable[[], Figure] | None = None
    image: str = ""
    folded: bool = False
    formats: Sequence[str] = ()
    inches: float = 0.0

    @property
    def header(self) -> list[str]:
        """The names of a table's columns on the page."""
        return _columns(self.page_rows)

    @property
    def prose(self) -> set[str]:
        """A table's columns that hold a long text, and so are set left and wrapped."""
        return {k for row in self.page_rows for k, v in row.items() if len(_cell(v)) > _LONG}


@dataclass
class Report:
    """A page that is built up block by block, and then written.

    Attributes:
        title: Its heading.
        notice: Stands above all else, such as that the data are simulated.
        findings: The results in words, which open the page and are said in the terminal.
        blocks: The body.
        methods: Paragraphs on how the analyses were done.
        style: Names of matplotlib styles, or paths of .mplstyle files. They come on top of psilab's
            own style and the user's rcParams.
    """

    title: str
    notice: str = ""
    findings: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    style: list[str | Path] = field(default_factory=list)

    def heading(self, text: str, minor: bool = False) -> None:
        """Start a section, or a subsection if it is minor."""
        self.blocks.append(Block("subheading" if minor else "heading", text))

    @contextmanager
    def folded(self, summary: str) -> Iterator[None]:
        """Fold what is added meanwhile away, behind one line."""
        self.blocks.append(Block("fold", summary))
        yield
        self.blocks.append(Block("unfold", ""))

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self.blocks.append(Block("text", text))

    def caution(self, text: str) -> None:
        """Add a paragraph that stands out as a warning."""
        self.blocks.append(Block("caution", text))

    def table(
        self,
        name: str,
        caption: str,
        rows: Sequence[Row] | pd.DataFrame,
        shown: bool = True,
        folded: bool = True,
        shown_rows: Sequence[Row] | pd.DataFrame | None = None,
        p_columns: Sequence[str] = ("p",),
    ) -> None:
        """Add a table, if it has rows.

        Args:
            name: The stem of its CSV file.
            caption: Its words on the page.
            rows: All that goes into the CSV file.
            shown: Whether it is on the page, or only linked. Over 1,000 rows are only linked.
            folded: Whether it opens only on a click, if it is long.
            shown_rows: What the page shows in place of `rows`, such as some rows or columns.
            p_columns: The columns that the page words as p values, such as "< .001".
        """
        if not len(rows):
            return
        block = Block("table", caption, self._file_name("table", name), _records(rows))
        page_rows = block.rows if shown_rows is None else _records(shown_rows)
        if shown and len(page_rows) <= _ROWS_SHOWN:
            block.page_rows = page_rows
            block.p_columns = p_columns
            block.folded = folded and len(page_rows) > _ROWS_OPEN
        self.blocks.append(block)

    def figure(
        self,
        name: str,
        caption: str,
        draw: Sequence[Draw],
        titles: Sequence[str] = (),
        columns: int = 3,
        share_y: bool = False,
        pdf: bool = True,
    ) -> None:
        """Add a figure, if it has panels. Nothing is drawn until the report is written.

        Args:
            name: The stem of its files.
            caption: Its words on the page.
            draw: A function for each panel, which takes `ax` and can be pickled.
            titles: One for each panel, or none.
            columns: The most panels in a row.
            share_y: Whether all panels have the same y axis.
            pdf: Whether it is saved as PDF, beside the SVG.
        """
        if draw:
            block = Block("figure", caption, self._file_name("figure", name))
            block.make = partial(panels, draw, titles, columns, share_y)
            block.formats = ["svg", "pdf"] if pdf else ["svg"]
            self.blocks.append(block)

    def write(self, folder: Path, cores: int | None = None) -> Path:
        """Write the page with its `tables` and `figures` folders, and give the page's path."""
        files = {f"tables/{b.name}.csv": _csv(b) for b in self.blocks if b.kind == "table"}
        figures = [block for block in self.blocks if block.kind == "figure"]
        batches = [figures[start : start + _AT_ONCE] for start in range(0, len(figures), _AT_ONCE)]
        style = saved_style(self.style) if figures else {}
        drawn = in_order("Figures", [partial(_drawn, batch, style) for batch in batches], cores)
        for block, (inches, contents) in zip(figures, chain(*drawn), strict=True):
            files |= {f"figures/{block.name}.{kind}": data for kind, data in contents.items()}
            block.image, block.inches = base64.b64encode(contents["svg"]).decode(), inches
        pages = Environment(loader=PackageLoader("experiments.reports"), autoescape=True)
        pages.filters["entry"] = _entry
        page = pages.get_template("report.html").render(report=self, version=version("psilab"))
        write_whole(folder / "report.html", page)
        _replace_files(folder, files)
        return folder / "report.html"

    def _file_name(self, kind: str, name: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:80]
        taken = {block.name.lower() for block in self.blocks if block.kind == kind}
        choices = (stem if count == 1 else f"{stem}-{count}" for count in range(1, len(taken) + 2))
        return next(choice for choice in choices if choice.lower() not in taken)


def finite(value: Any) -> Any:
    """Give a result with None for each NaN or infinity, which JSON does not have."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _drawn(figures: Sequence[Block], style: Any) -> list[tuple[float, dict[str, bytes]]]:
    return [rendered(block.make, block.formats, style) for block in figures if block.make]


def _records(table: Sequence[Row] | pd.DataFrame) -> Sequence[Row]:
    if isinstance(table, Sequence):
        return table
    if any(table.index.names):  # a named index is data, as after a group-by
        table = table.reset_index()
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))


def _columns(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Removes what an earlier report left, such as a withdrawn subject's figures."""
    for name in sorted({*files, *listed_files(folder)}):
        try:
            if name in files:
                write_whole(folder / name, files[name])
            else:
                (folder / name).unlink(missing_ok=True)
        except PermissionError:
            say(f"Note: {folder / name} was not updated; is it open in another program?")
    write_whole(folder / LISTING, "\n".join(files))


def _missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _entry(row: Row, key: str, is_p: bool) -> str:
    """An estimate far from 0, such as a wavelength, needs more figures to show its interval."""
    ends = [row.get("low"), row.get("high")]
    if key in ("estimate", "low", "high") and all(isinstance(end, float) for end in ends):
        places = decimals(*cast(list[float], ends))
        if places is not None and isinstance(row.get(key), float):
            return f"{row[key]:.{places}f}"
    return _cell(row.get(key), is_p)


def _cell(value: Any, is_p: bool = False) -> str:
    if _missing(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        if math.isinf(value):
            return "∞" if value > 0 else "−∞"
        if is_p:
            return "< .001" if value < 0.001 else f"{value:.3f}".removeprefix("0")
        return f"{value:.2f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"
    return str(value)


def _csv(table: Block) -> bytes:
    def inert(value: Any) -> Any:
        """A leading apostrophe keeps a spreadsheet from running text as a formula."""
        if isinstance(value, str) and re.match(r"\s*[=+@]|\s*-(?![\d.]+$)|[\t\r]", value):
            return f"'{value}"
        return "" if _missing(value) else value

    buffer = io.StringIO()
    header = _columns(table.rows)
    lines: list[Sequence[Any]] = [header, *([row.get(key) for key in header] for row in table.rows)]
    csv.writer(buffer).writerows(map(inert, line) for line in lines)
    return buffer.getvalue().encode("utf-8-sig")
