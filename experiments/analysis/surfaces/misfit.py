"""Where a study's parametric model disagrees with the thresholds that its trials show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from engine.arrays import Array, Columns, stream, take
from engine.inference.fitting import fit
from engine.inference.proportions import Z95
from engine.inference.thresholds import Axis, thresholds_at
from engine.models.observations import Observations
from experiments.analysis.diagnostics import EVERYONE
from experiments.analysis.fits import Fits
from experiments.analysis.splitting import Sample
from experiments.analysis.surfaces.departures import departures
from experiments.analysis.surfaces.fits import DRAWS, Band, SurfaceFit, residual_surface
from experiments.analysis.surfaces.grid import SurfaceGrid
from experiments.cores import in_order

FALSE_ALARMS = 0.05  # the chance of any, over all the places of all the comparisons
_SIMULATIONS = 10_000
_STARTS = 20


class Prediction(NamedTuple):
    """The model's thresholds for one surface's sample, in the unit coordinate.

    Attributes:
        sample: The trials.
        at_rows: The threshold at each of its `rows`.
        at_places: That at each place; NaN if the model was fitted to these trials in parts.
    """

    sample: Sample
    at_rows: Array
    at_places: Array


class Disagreement(NamedTuple):
    """How far some trials' thresholds lie from the model's.

    Attributes:
        band: The thresholds less the model's.
        clear: Whether each place differs, allowing for all the places and comparisons.
        subjects: Of how many it is.
    """

    band: Band
    clear: Array
    subjects: int

    @property
    def subject(self) -> str:
        """Whose trials they are, as the tables say it."""
        return EVERYONE if self.subjects > 1 else self.band.subject


def ignored(grid: SurfaceGrid, fits: Fits) -> list[str]:
    """Name the surface's dimensions that no model uses, and so gets a fit at each level of."""
    return [name for name in grid.levels if name not in fits.design.used_dimensions]


def predictions(grid: SurfaceGrid, surfaces: Sequence[SurfaceFit], fits: Fits) -> list[Prediction]:
    """Read the model's thresholds for each surface whose trials all have a fit that counts."""
    if fits.design.outcomes != 2 or grid.along.name not in fits.design.used_dimensions:
        return []
    if ignored(grid, fits):
        return [each for surface in surfaces for each in _as_a_whole(grid, fits, surface.sample)]
    # A model may join conditions that surfaces keep apart, or part them by a dimension.
    results = [result for result in fits.fitted if result.telling]
    owners = {row: k for k, result in enumerate(results) for row in _row_names(result.sample)}
    found = []
    for sample in (surface.sample for surface in surfaces):
        owner = np.array([owners.get(row, -1) for row in _row_names(sample)])
        stimuli = sample.rows.stimuli
        at_rows = np.full(len(owner), np.nan)
        at_places = np.full(grid.size, np.nan)
        for index in np.unique(owner[owner >= 0]):
            own = owner == index
            point = results[index].fits[fits.model.name].best(fits.model).points
            at_rows[own] = _read(grid, fits, point, take(stimuli, own))
            if own.all():
                at_places = _read(grid, fits, point, _at_places(grid, stimuli))
        if np.isfinite(at_rows).all():
            found.append(Prediction(sample, at_rows, at_places))
    return found


def _as_a_whole(grid: SurfaceGrid, fits: Fits, sample: Sample) -> Iterator[Prediction]:
    """Fit the model once. With a fit at each level of a dimension, it could follow any surface."""
    if not fits.design.likelihood.discrete:  # a surface's sample has no response times
        return
    stimuli = sample.rows.stimuli
    data = Observations.from_counts(stimuli, sample.rows.counts)
    point = fit(fits.model, data, _STARTS, fits.seed).points
    at_rows = _read(grid, fits, point, stimuli)
    if np.isfinite(at_rows).all():
        yield Prediction(sample, at_rows, _read(grid, fits, point, _at_places(grid, stimuli)))


def _at_places(grid: SurfaceGrid, stimuli: Columns) -> Columns:
    return {name: np.full(grid.size, levels[0]) for name, levels in stimuli.items()} | grid.places


def _row_names(sample: Sample) -> Iterator[tuple[str, str, float]]:
    rows = sample.rows
    return ((sample.subject, *each) for each in zip(rows.files, rows.rows, strict=True))


def _read(grid: SurfaceGrid, fits: Fits, point: Columns, stimuli: Columns) -> Array:
    along = grid.along
    model = fits.model
    axis = Axis(along.name, along.low, along.high, along.logarithmic)
    found = thresholds_at(model, axis, stimuli, point, grid.model.level)
    shape = stimuli[along.name].shape
    return np.full(shape, np.nan) if found is None else np.broadcast_to(along.to_unit(found), shape)


def disagreements(
    grid: SurfaceGrid, predicted: Sequence[Prediction], seed: int, cores: int | None
) -> list[Disagreement]:
    """Compare the model with each cell's subjects together, and then with each one alone."""
    cells: dict[tuple[str, ...], list[int]] = {}
    for index, each in enumerate(predicted):
        cells.setdefault(tuple(each.sample.cell.values()), []).append(index)
    together = [own for own in cells.values() if len(own) > 1]
    # The two kinds share the false alarms equally, so that many subjects do not weaken the first.
    alpha = FALSE_ALARMS / 2 if together else FALSE_ALARMS
    tasks = [partial(_compared, grid, [each], alpha / len(predicted), seed) for each in predicted]
    alone = in_order("Model and surface", tasks, cores)
    tasks = []
    for own in together:
        shapes = departures(grid, np.array([alone[index].band.estimate for index in own]))
        members = [predicted[index] for index in own]
        tasks.append(partial(_compared, grid, members, alpha / len(together), seed, shapes))
    return [*in_order("Model and population", tasks, cores), *alone]


def _compared(
    grid: SurfaceGrid,
    predicted: Sequence[Prediction],
    alpha: float,
    seed: int,
    shapes: Array | None = None,
) -> Disagreement:
    """A place differs if 0 lies outside a band that holds the whole surface at once.

    A fault at one level of a dimension shows best in that level's mean over the other dimensions,
    so the band holds each such mean too.
    """
    samples = [each.sample for each in predicted]
    band = residual_surface(grid, samples, [each.at_rows for each in predicted], seed, shapes)
    of_curve = band.curve_error * stream(seed, 3).normal(size=(DRAWS, 1))
    is_tried = band.trials_near > 0
    levels = [grid.places[k][:, None] == own for k, own in grid.levels.items() if grid.shape[1:]]
    members = np.hstack([np.eye(grid.size, dtype=bool), *levels]) & is_tried[:, None]
    members = members[:, members.any(axis=0)].astype(np.float32)
    errors = (band.errors + of_curve.astype(np.float32)) @ members
    sds = np.sqrt((errors**2).mean(axis=0))
    normal = stream(seed, 2).standard_normal((_SIMULATIONS, DRAWS), np.float32)
    greatest = np.abs(normal @ (errors / sds)).max(axis=1, initial=0) / np.sqrt(DRAWS)
    z = band.estimate @ members / sds
    signs = np.sign(z) * (np.abs(z) > np.quantile(greatest, 1 - alpha))
    clear = (members * signs * band.estimate[:, None] > 0).any(axis=1)
    below, above = np.hypot([band.low, band.high] - band.estimate, Z95 * band.curve_error)
    band = replace(band, low=band.estimate - below, high=band.estimate + above, errors=np.zeros(0))
    return Disagreement(band, clear, len(samples))
