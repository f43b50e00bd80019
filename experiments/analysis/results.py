"""The results of an analysis: its tables, and the findings, figures and report made of them."""

from __future__ import annotations

import html
from collections.abc import Mapping
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from experiments.analysis import json_view, rows
from experiments.analysis.analysis import Analysis
from experiments.analysis.findings import findings
from experiments.analysis.group import GroupEstimates
from experiments.analysis.layout import Layout
from experiments.analysis.methods import methods
from experiments.analysis.panels import Choice, Panels
from experiments.analysis.report import build_report, named_panels
from experiments.analysis.surfaces.surfaces import SURFACE_TABLES
from experiments.errors import UserError
from experiments.reports.figures.layout import panels as lay_out
from experiments.reports.references import cited_in
from experiments.reports.report import Fields, Report, finite

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TABLES = (
    "estimates",
    "population",
    "effects",
    "trends",
    "differences",
    "models",
    "random_effects",
    "checks",
    "exclusions",
    "warnings",
)


class Results:
    """What `psilab.analyze` and `psilab.fit` give. Each table is a pandas DataFrame.

    Every table has a column for each factor. Nothing is drawn or written until it is asked for,
    and the checks of the fits are made when they are first needed. The manual says what each
    column means.

    Example:
        >>> results = psilab.fit("weibull", table, columns={"x": "contrast"}, fixed={"guess": 0.5})
        >>> results.estimates.query("name == 'threshold'")
        >>> results.plot_curves()
        >>> results.save("report")
    """

    def __init__(self, analysis: Analysis, folder: Path = Path(), cores: int | None = None) -> None:
        self._analysis = analysis
        self._layout = reduce(Layout.joined, (part.layout for part in analysis.parts))
        self._surfaces = next((p.surfaces for p in analysis.parts if p.surfaces), None)
        self._folder = folder
        self._cores = cores

    @property
    def model(self) -> str:
        """The model that the group's results and the figures are of; empty if there is none."""
        return self._analysis.model

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """A row for each subject, cell, model and quantity, with its estimate and interval."""
        every = [row for part in self._analysis.parts for row in part.estimates]
        return self._layout.frame(every, rows.SubjectEstimate)

    @cached_property
    def population(self) -> pd.DataFrame:
        """A row for each cell and quantity, with the mean over subjects."""
        means = [row for group in self._groups for row in group.population]
        return self._layout.frame(means, rows.PopulationMean)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """A row for each quantity's main effects, interactions and trends."""
        tests = [test for group in self._groups for _, test in group.effects]
        for surface in self._surfaces.groups if self._surfaces else ():
            tests += [each.test for each in surface.tests]
        table = self._layout.frame(tests, rows.EffectTest)
        # A model's dimension, at whose levels thresholds are read, may be a measure's factor too.
        held = {name for test in tests for name in test.cell}
        return table.drop(columns=[Layout.column(k) for k in self._layout.factors if k not in held])

    @cached_property
    def trends(self) -> pd.DataFrame:
        """A row for each slope along a numeric factor, at each level of the other factors."""
        slopes = [trend for group in self._groups for _, trend in group.trends]
        return self._layout.frame(slopes, rows.Trend)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """A row for each quantity and pair of cells that differ in one factor."""
        pairs = [row for group in self._groups for row in group.differences]
        return self._layout.frame(pairs, rows.Difference)

    @property
    def surfaces(self) -> pd.DataFrame:
        """A row for each subject, cell and place of a threshold surface, with its band."""
        return self._surface_table("surfaces")

    @property
    def surface_population(self) -> pd.DataFrame:
        """A row for each cell and place, with the population's threshold."""
        return self._surface_table("surface_population")

    @property
    def surface_differences(self) -> pd.DataFrame:
        """A row for each place, and each pair of cells that differ in one factor."""
        return self._surface_table("surface_differences")

    @property
    def disagreements(self) -> pd.DataFrame:
        """A row for each subject, cell and place, with how far the threshold is from a model's."""
        return self._surface_table("disagreements")

    @cached_property
    def models(self) -> pd.DataFrame:
        """A row for each subject, cell and model, with its evidence, AIC and goodness of fit."""
        diagnostics = self._analysis.diagnostics
        return self._analysis.layout.frame(
            diagnostics.models if diagnostics else [], rows.ModelStanding
        )

    @cached_property
    def random_effects(self) -> pd.DataFrame:
        """A row for each model, with how common it is among the subjects."""
        each = json_view.random_effect_rows(self._analysis)
        table = pd.DataFrame([{"model": name, **row} for name, row in each.items()])
        return table.rename(columns=lambda name: name.replace(" ", "_"))

    @cached_property
    def checks(self) -> pd.DataFrame:
        """A row for each test of a change within the session, or of a side or interval bias."""
        diagnostics = self._analysis.diagnostics
        return self._analysis.layout.frame(diagnostics.checks if diagnostics else [], rows.Check)

    @cached_property
    def exclusions(self) -> pd.DataFrame:
        """A row for each subject, or cell of one, that is left out of group results."""
        return self._layout.frame(self._analysis.left_out, rows.Exclusion)

    @cached_property
    def warnings(self) -> pd.DataFrame:
        """A row for each thing that stands in the way of taking the results at face value."""
        every = [row for part in self._analysis.parts for row in part.cautions]
        return self._layout.frame(every, rows.Caution)

    @property
    def notes(self) -> list[str]:
        """What was read from the tables, and which rows were left out."""
        return list(self._analysis.source.notes)

    @cached_property
    def findings(self) -> list[str]:
        """The results in sentences, as the report opens with them."""
        return findings(self._analysis)

    @cached_property
    def methods(self) -> str:
        """The Methods text, with its references, in paragraphs."""
        paragraphs = methods(self._analysis)
        return "\n\n".join([*paragraphs, *cited_in(paragraphs)])

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table by name: those above, and those of the records, the files or the task."""
        blocks = self._analysis.source.report.blocks
        others = {block.name: pd.DataFrame(block.rows) for block in blocks if block.kind == "table"}
        names = [*TABLES, *(SURFACE_TABLES if self._surfaces else ())]
        return others | {name: getattr(self, name) for name in names}

    def plot(
        self,
        name: str,
        x: str | None = None,
        hue: str | None = None,
        col: str | None = None,
        where: Mapping[str, Any] | None = None,
        ax: Axes | None = None,
    ) -> Any:
        """Draw one quantity's means with each subject beside them, in the current matplotlib style.

        A factor that is given no place sets the x axis or the colours, or else has panels. None is
        ever averaged over.

        Args:
            name: A `name` in `estimates`, such as "threshold"; or "roc" for meta-d′'s type-2 ROC.
                A threshold surface has "surface", which gives curves along `x`; "map", whose y
                axis is `hue`; "surface_differences"; and "disagreements".
            x: The column along the x axis. With "subject", each one's own interval is drawn.
            hue: The column that has a series for each of its levels.
            col: The column that has a panel for each of its levels.
            where: Only what has this level, or one of these levels, of each column is drawn.
            ax: Where to draw: one Axes, or one for each panel. By default, in a new figure.

        Returns:
            The Axes; an array of them if there are several panels.

        Raises:
            UserError: If there is no such quantity, column or level, or `ax` has too few Axes.
        """
        return _draw(named_panels(self._analysis, name, Choice(x, hue, col, where)), ax)

    def plot_curves(
        self,
        hue: str | None = None,
        col: str | None = None,
        where: Mapping[str, Any] | None = None,
        ax: Axes | None = None,
    ) -> Any:
        """Draw the observed proportions as points, and the fitted curves as lines.

        The arguments and the result are those of `plot`. The columns include "model", "subject",
        and each dimension of the model but the one that the curves run along. For a model that
        gives a density, it draws the summaries (the mean and SD, or the psychometric and
        chronometric curves) and the distributions; `plot("summaries")` and `plot("distributions")`
        give each alone.
        """
        return self.plot("curves", None, hue, col, where, ax)

    def plot_models(self, ax: Axes | None = None) -> Any:
        """Draw the models' probabilities, over the trials of each method if those are known.

        The argument and the result are those of `plot`.
        """
        return self.plot("models", ax=ax)

    def report(self) -> Report:
        """Make the report, to which a caller may add before it is written."""
        return build_report(self._analysis, self.tables, self._folder)

    def save(self, folder: str | Path) -> Path:
        """Write the report, with its tables as CSV and its figures as SVG and PDF.

        Args:
            folder: Where it goes. An earlier report's files there are replaced.

        Returns:
            The path of its page.
        """
        return self.report().write(Path(folder), self._cores)

    def to_json(self) -> Fields:
        """Give what `--json` prints, as plain lists and dictionaries."""
        tables = {
            name: table.astype(object).where(table.notna(), None).to_dict("records")
            for name, table in (
                ("estimates", self.estimates),
                ("means", self.population),
                ("effects", self.effects),
                ("checks", self.checks),
                *((name, getattr(self, name)) for name in SURFACE_TABLES if self._surfaces),
            )
        }
        numbers = json_view.as_json(self._analysis)
        for beside in map(json_view.as_json, self._analysis.parts[1:]):
            numbers["measure_differences"] += beside["differences"]
            for key in ("interactions", "learning", "learning_differences"):
                numbers[key] += beside[key]
        return dict(finite(numbers | tables))

    def __repr__(self) -> str:
        return "\n".join(self._summary())

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{html.escape(line)}</li>" for line in self._summary())
        # The classes keep a notebook from reading a label with dollar signs as mathematics.
        return f'<ul class="tex2jax_ignore mathjax_ignore">{items}</ul>'

    @property
    def _groups(self) -> list[GroupEstimates]:
        return [group for part in self._analysis.parts for group in part.groups]

    def _surface_table(self, name: str) -> pd.DataFrame:
        return getattr(self._surfaces, name) if self._surfaces else pd.DataFrame()

    def _summary(self) -> list[str]:
        return list(
            filter(None, [self._analysis.source.report.notice, *self.findings, *self.notes])
        )


def _draw(panels: Panels, ax: Any) -> Any:
    if not panels.draw:
        raise UserError("no fit has anything to draw here")
    if ax is None:
        from matplotlib import pyplot

        figure = lay_out(panels.draw, panels.titles, share_y=True, figure=pyplot.figure())
        axes = np.array(figure.axes)
    else:
        axes = np.ravel(ax)
        if len(axes) != len(panels.draw):
            raise UserError(
                f"this figure has {len(panels.draw)} panels ({'; '.join(panels.titles[:3])}), but "
                f"ax has {len(axes)}. Give one Axes for each, or choose among them with where"
            )
        for draw, title, own in zip(panels.draw, panels.titles, axes, strict=True):
            draw(ax=own)
            if title and len(axes) > 1:
                own.set_title(title, parse_math=False)
    return axes[0] if len(axes) == 1 else axes
