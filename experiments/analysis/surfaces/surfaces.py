"""A study's surfaces, and the tables that are made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from engine.group.contrasts import Cell
from experiments.analysis.fits import Fits
from experiments.analysis.group import group_estimates
from experiments.analysis.layout import Layout
from experiments.analysis.rows import Quantity, SubjectEstimate
from experiments.analysis.splitting import Sample
from experiments.analysis.surfaces import misfit
from experiments.analysis.surfaces.fits import Band, SurfaceFit
from experiments.analysis.surfaces.grid import SurfaceGrid
from experiments.analysis.surfaces.measured import Measured
from experiments.analysis.surfaces.population import Key, SurfaceGroup

SURFACE_TABLES = ("surfaces", "surface_population", "surface_differences", "disagreements")
_SIDES = np.array(["", "above", "both", "below"], object)  # for 0, 1, 2 and −1


class _Heading(NamedTuple):
    subject: str
    cell: Cell


@dataclass(frozen=True)
class Surfaces:
    """Every sample's surface. All else is worked out when it is asked for.

    Attributes:
        grid: What they are of.
        layout: What sets the samples apart.
        fits: One for each sample.
        quantity: The overall threshold.
        estimates: Each fit's overall threshold, which says too whether the fit counts.
        measured: The places that the overall threshold is a mean of, and those that it leaves out.
        guessed: The dimensions whose scale was taken from their levels.
        models: The fits of the study's parametric models, if it has any.
        seed: Of the draws.
        cores: How many to use for further work.
    """

    grid: SurfaceGrid
    layout: Layout
    fits: Sequence[SurfaceFit]
    quantity: Quantity
    estimates: Sequence[SubjectEstimate]
    measured: Measured
    guessed: Sequence[str]
    models: Fits | None
    seed: int
    cores: int | None

    @cached_property
    def groups(self) -> list[SurfaceGroup]:
        """The population's surfaces, for each level of the columns that are not compared."""
        counted = [row for row in self.estimates if row.counted]
        fits = {_key(fit.sample): fit for fit in self.fits}
        return [
            SurfaceGroup(self.grid, group, fits, self.measured.places, self.seed, self.cores)
            for group in group_estimates([self.quantity], counted, self.layout)
        ]

    @property
    def counted(self) -> list[SurfaceFit]:
        """The fits that the group's results rest on."""
        return [fit for fit, row in zip(self.fits, self.estimates, strict=True) if row.counted]

    @cached_property
    def _predictions(self) -> list[misfit.Prediction]:
        return misfit.predictions(self.grid, self.counted, self.models) if self.models else []

    @cached_property
    def comparisons(self) -> list[misfit.Disagreement]:
        """Each comparison with the study's model; none if it has no threshold to compare."""
        return misfit.disagreements(self.grid, self._predictions, self.seed, self.cores)

    @cached_property
    def surfaces(self) -> pd.DataFrame:
        """Each subject's thresholds. The manual says what the four tables' columns mean."""
        return self._frame(
            [fit.band for fit in self.fits],
            counted=[row.counted for row in self.estimates],
            **self._of_model([[fit] for fit in self.fits]),
        )

    @cached_property
    def surface_population(self) -> pd.DataFrame:
        """The population's thresholds."""
        members = [own for group in self.groups for own in group.members]
        bands = [band for group in self.groups for band in group.means]
        subjects = [own for group in self.groups for own in group.subjects]
        table = self._frame(bands, subjects=subjects, **self._of_model(members))
        return table.drop(columns="subject")

    @cached_property
    def surface_differences(self) -> pd.DataFrame:
        """The differences between pairs of cells."""
        pairs = [pair for group in self.groups for pair in group.differences]
        named = {k: [getattr(row, k) for row, _ in pairs] for k in ("factor", "first", "second")}
        table = self._frame([band for _, band in pairs], self.quantity.scale, **named)
        return table[list(dict.fromkeys([*named, *table]))].drop(columns="subject")

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        """The differences between the thresholds and the model's."""
        table = self._frame(
            [each.band for each in self.comparisons],
            self.quantity.scale,
            subject=[each.subject for each in self.comparisons],
            clear=[each.clear for each in self.comparisons],
        )
        return table.drop(columns="censored")

    def _of_model(self, each: Sequence[Sequence[SurfaceFit]]) -> dict[str, Any]:
        """Give the column of the model's thresholds, as a mean over each list of fits."""
        known = {_key(own.sample): own.at_places for own in self._predictions}
        if not (known and each):
            return {}
        unknown = np.full(self.grid.size, np.nan)
        means = [np.mean([known.get(_key(f.sample), unknown) for f in fits], 0) for fits in each]
        return {"model_estimate": self.grid.along.from_unit(np.array(means))}

    def _frame(self, bands: Sequence[Band], scale: str = "", **others: Any) -> pd.DataFrame:
        """Make a row for each place of each band. With a `scale`, the bands are differences.

        Each of the `others` has a value, or one for every place, for each band.
        """
        grid = self.grid
        shape = (len(bands), grid.size)
        headings = self.layout.frame([_Heading(b.subject, b.cell) for b in bands], _Heading)
        table = headings.loc[headings.index.repeat(grid.size)].reset_index(drop=True)
        for name, values in grid.places.items():
            table[Layout.column(name)] = np.tile(values, len(bands))
        if scale:
            table["scale"] = scale
        in_units = grid.compared if scale else grid.along.from_unit
        for name in ("estimate", "low", "high"):
            table[name] = in_units(np.ravel([getattr(band, name) for band in bands]))
        table["censored"] = _SIDES[np.ravel([band.sides for band in bands]).astype(int)]
        table["trials_near"] = np.ravel([band.trials_near for band in bands])
        for name, values in others.items():
            table[name] = np.broadcast_to(np.transpose(values), shape[::-1]).T.ravel()
        return table


def _key(sample: Sample) -> Key:
    return (sample.subject, *sample.cell.values())
