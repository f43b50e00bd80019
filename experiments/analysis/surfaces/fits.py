"""Fits a surface to each of one observer's samples, in any process, and checks their answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Array, stream
from engine.group.contrasts import Cell
from engine.inference.answer_check import AnswerProblem, check_subject, weigh_by_evidence
from engine.surface import Axis, SurfacePosterior, fit_surface
from experiments.analysis.splitting import Sample
from experiments.analysis.surfaces.grid import SurfaceGrid

DRAWS = 400
_SURELY_SEEING = 15  # the log Bayes factor over guessing at which reversed keys need no fit
# A cumulative normal that is fitted to a Weibull function misses its threshold by about this share
# of its own SD, however many the trials.
_CURVE_ERROR = 0.08
_ZOOM = 3  # residuals are smaller than thresholds' own ups and downs, so they get a narrower prior


@dataclass(frozen=True)
class Band:
    """Thresholds, or differences of them, at every place, in the unit coordinate.

    Attributes:
        subject: Whose they are; empty if they are of the population.
        cell: Their level of each factor.
        estimate: Of shape (places,).
        low: The low end of the 95% band, at each place by itself.
        high: The high end.
        errors: Joint draws of how far the truth lies from the estimate, of shape (draws, places).
        sides: 1 where the threshold is above the levels that were tested, −1 where it is below.
        trials_near: How many trials lie near each place.
        curve_error: The SD of a further error at every place alike, which comes of assuming the
            psychometric function's shape. It cancels in a difference between conditions.
    """

    subject: str
    cell: Cell
    estimate: Array
    low: Array
    high: Array
    errors: Array
    sides: Array
    trials_near: Array
    curve_error: float = 0


@dataclass(frozen=True)
class SurfaceFit:
    """One sample's surface.

    Attributes:
        sample: The trials.
        band: The thresholds.
        contradicted: Whether performance runs the other way along the threshold's dimension.
        spanned: Whether each place is within the trials' range on every dimension.
        skipped: Whether each place has a level that the trials passed over.
        limits: The least and the greatest level that was tested at each place, in the unit
            coordinate: (2, places).
        floor: The estimated rate of responses of 1 to the hardest stimuli.
        flaw: What is amiss with the answers, if anything.
    """

    sample: Sample
    band: Band
    contradicted: bool
    spanned: Array
    skipped: Array
    limits: Array
    floor: float
    flaw: AnswerProblem | None = None


def fit_observer(
    grid: SurfaceGrid, samples: Sequence[Sample], failed_easy: bool, seed: int
) -> list[SurfaceFit]:
    """Fit one observer's samples, and look for guessing, one key and reversed keys."""
    model = grid.model
    fits = []
    each = []
    for sample in samples:
        rows = sample.rows
        stimuli = rows.stimuli | {grid.along.name: grid.intensities(rows.stimuli)}
        totals = rows.counts.sum(axis=1)
        posterior = fit_surface(model, stimuli, rows.counts[:, 1], totals)
        band = _band(grid, posterior, [sample], seed)
        lowest, highest = grid.limits(stimuli, totals)
        # A track keeps to the easy side of its threshold. So within the declared range, a threshold
        # is beyond the hardest stimulus only if its whole band is.
        least, most = (band.low, band.estimate) if model.falling else (band.estimate, band.high)
        above = (band.estimate > 1) | (least > highest)
        sides = above.astype(int) - ((band.estimate < 0) | (most < lowest))
        fits.append(
            SurfaceFit(
                sample,
                replace(band, sides=sides),
                posterior.contradicted,
                grid.spanned(stimuli, totals),
                grid.skipped(stimuli, totals),
                np.array([lowest.clip(0), highest]),
                posterior.floor,
            )
        )
        facts = (sample.data, model.guess, model.level, posterior.log_evidence)
        evidence = weigh_by_evidence(*facts, -np.inf)
        if evidence.over_chance < _SURELY_SEEING or posterior.contradicted:
            mirrored = fit_surface(model, stimuli, rows.counts[:, 0], totals)
            evidence = weigh_by_evidence(*facts, mirrored.log_evidence)
        each.append(evidence)
    keys = Counter(key for sample in samples for key in filter(None, sample.rows.keys))
    key_share = max(keys.values(), default=0) / sum(sample.data.trials for sample in samples)
    overall = check_subject(None, each, key_share, failed_easy)
    return [replace(fit, flaw=overall or own.problem) for fit, own in zip(fits, each, strict=True)]


def residual_surface(
    grid: SurfaceGrid,
    samples: Sequence[Sample],
    expected: Sequence[Array],
    seed: int,
    departures: Array | None = None,
) -> Band:
    """Estimate how far the thresholds lie from some expected ones, from all the samples' trials.

    Each trial's level is measured from the threshold that was expected of it, and one surface is
    fitted to those distances. If the expectations are right, it is 0 everywhere.

    Args:
        grid: The surface's.
        samples: The trials.
        expected: For each sample, the threshold at each of its `rows`, in the unit coordinate.
        seed: Of the draws.
        departures: The shapes by which several samples' distances differ from their mean.
    """
    rows = [sample.rows for sample in samples]
    shown = np.concatenate([grid.intensities(own.stimuli) for own in rows])
    distances = grid.along.to_unit(shown) - np.concatenate(expected)
    # An axis of ratios is never bent, so equal distances count alike on both sides of 0.
    axis = Axis(grid.along.name, 1, 10, logarithmic=True)
    stimuli = {name: np.concatenate([own.stimuli[name] for own in rows]) for name in grid.levels}
    stimuli[axis.name] = axis.from_unit(0.5 + _ZOOM * distances.round(2))
    counts = np.concatenate([own.counts for own in rows])
    owners = np.repeat(range(len(rows)), [len(own) for own in rows])
    zoomed = None if departures is None else _ZOOM * departures
    model = replace(grid.model, along=axis, rough=True, departures=zoomed)
    posterior = fit_surface(model, stimuli, counts[:, 1], counts.sum(1), owners)
    band = _band(grid, posterior, samples, seed)
    estimate, low, high = (np.array([band.estimate, band.low, band.high]) - 0.5) / _ZOOM
    band = replace(band, estimate=estimate, low=low, high=high, errors=band.errors / _ZOOM)
    return replace(band, curve_error=_CURVE_ERROR / posterior.slope / _ZOOM)


def _band(
    grid: SurfaceGrid, posterior: SurfacePosterior, samples: Sequence[Sample], seed: int
) -> Band:
    to_unit = posterior.model.along.to_unit
    estimate, low, high = to_unit(posterior.thresholds(grid.places)).reshape(3, -1)
    draws = to_unit(posterior.draws(grid.places, DRAWS, stream(seed))).reshape(DRAWS, -1)
    near = [grid.trials_near(each.rows.stimuli, each.rows.counts.sum(axis=1)) for each in samples]
    return Band(
        subject="" if samples[1:] else samples[0].subject,
        cell=samples[0].cell,
        estimate=estimate,
        low=low,
        high=high,
        errors=(draws - estimate).astype(np.float32),
        sides=np.zeros(grid.size, int),
        trials_near=np.sum(near, axis=0),
    )
