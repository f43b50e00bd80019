"""Collects findings, tables and figures, and writes them out."""

import base64
import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from jinja2 import Environment, PackageLoader

from experiments.cores import in_order
from experiments.files import write_whole
from experiments.reports.panels import Panel
from experiments.storage.report_files import LISTING, listed_files
from experiments.terminal import say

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
        rows: Of a table.
        panels: Of a figure.
        columns: The most panels in a row.
        image: The figure as base64 SVG, once it is drawn.
        shown: Whether a table is on the page, or only linked.
        folded: Whether a table opens only on a click.
        formats: Of a figure's files.
        inches: A figure's width, once it is drawn.
    """

    kind: Literal["heading", "subheading", "text", "caution", "table", "figure", "fold", "unfold"]
    text: str
    name: str = ""
    rows: Sequence[Row] = ()
    panels: Sequence[Panel] = ()
    columns: int = 3
    image: str = ""
    shown: bool = True
    folded: bool = False
    formats: Sequence[str] = ()
    inches: float = 0.0

    @property
    def header(self) -> list[str]:
        """A table's column names, in the order first met."""
        return list(dict.fromkeys(key for row in self.rows for key in row))

    @property
    def prose(self) -> set[str]:
        """A table's columns that hold a long text, and so are set left and wrapped."""
        return {k for row in self.rows for k, value in row.items() if len(_cell(value)) > _LONG}


@dataclass
class Report:
    """A page that is built up block by block, and then written.

    Attributes:
        title: Its heading.
        notice: Stands above all else, such as that the data are simulated.
        findings: The results in words, which open the page and are said in the terminal.
        blocks: The body.
        methods: Paragraphs on how the analyses were done.
    """

    title: str
    notice: str = ""
    findings: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)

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
        self, name: str, caption: str, rows: Sequence[Row], shown: bool = True, folded: bool = True
    ) -> None:
        """Add a table, if it has rows. A long one is folded away; one not shown is only linked."""
        if rows:
            name, shown = self._file_name("table", name), shown and len(rows) <= _ROWS_SHOWN
            folded &= shown and len(rows) > _ROWS_OPEN
            self.blocks.append(Block("table", caption, name, rows, shown=shown, folded=folded))

    def figure(
        self, name: str, caption: str, panels: Sequence[Panel], columns: int = 3, pdf: bool = True
    ) -> None:
        """Add a figure, if it has panels, with up to `columns` of them in a row."""
        if panels:
            name, formats = self._file_name("figure", name), ["svg", *["pdf"] * pdf]
            self.blocks.append(Block("figure", caption, name, (), panels, columns, formats=formats))

    def write(self, folder: Path, cores: int | None = None) -> Path:
        """Write the page with its `tables` and `figures` folders, and give the page's path."""
        files = {f"tables/{b.name}.csv": _csv(b) for b in self.blocks if b.kind == "table"}
        figures = [block for block in self.blocks if block.kind == "figure"]
        batches = [figures[start : start + _AT_ONCE] for start in range(0, len(figures), _AT_ONCE)]
        drawn = in_order("Figures", [partial(_drawn, batch) for batch in batches], cores)
        for block, (inches, contents) in zip(figures, chain(*drawn), strict=True):
            files |= {f"figures/{block.name}.{kind}": data for kind, data in contents.items()}
            block.image, block.inches = base64.b64encode(contents["svg"]).decode(), inches
        pages = Environment(loader=PackageLoader("experiments.reports", "."), autoescape=True)
        pages.filters["cell"] = _cell
        page = pages.get_template("report.html").render(report=self, version=version("psilab"))
        write_whole(folder / "report.html", page)
        _replace_files(folder, files)
        return folder / "report.html"

    def _file_name(self, kind: str, name: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:80]
        taken = {block.name.lower() for block in self.blocks if block.kind == kind}
        choices = (stem if count == 1 else f"{stem}-{count}" for count in range(1, len(taken) + 2))
        return next(choice for choice in choices if choice.lower() not in taken)


def _drawn(figures: Sequence[Block]) -> list[tuple[float, dict[str, bytes]]]:
    from experiments.reports.drawing import draw, width_of  # matplotlib is slow to import

    return [
        (width_of(block.panels, block.columns), draw(block.panels, block.columns, block.formats))
        for block in figures
    ]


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


def _cell(value: Any) -> str:
    if _missing(value):
        return "–"
    if isinstance(value, float):
        return f"{value:.2f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"
    return str(value)


def _csv(table: Block) -> bytes:
    def inert(value: Any) -> Any:
        """A leading apostrophe keeps a spreadsheet from running text as a formula."""
        if isinstance(value, str) and re.match(r"\s*[=+@]|\s*-(?![\d.]+$)|[\t\r]", value):
            return f"'{value}"
        return "" if _missing(value) else value

    buffer, header = io.StringIO(), table.header
    lines: list[Sequence[Any]] = [header, *([row.get(key) for key in header] for row in table.rows)]
    csv.writer(buffer).writerows(map(inert, line) for line in lines)
    return buffer.getvalue().encode("utf-8-sig")
