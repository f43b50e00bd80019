"""Chooses what is said of threshold surfaces. The words are in reports/templates/surfaces.j2."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from engine.arrays import Array
from engine.group.censored import ALPHA
from engine.inference.censoring import Estimate, median_and_interval, open_side
from experiments.analysis.analysis import Analysis
from experiments.analysis.naming import Naming
from experiments.analysis.surfaces.fits import Band
from experiments.analysis.surfaces.grid import SurfaceGrid
from experiments.analysis.surfaces.misfit import FALSE_ALARMS, Disagreement
from experiments.analysis.surfaces.population import ShapeTest, SurfaceGroup
from experiments.analysis.surfaces.surfaces import Surfaces
from experiments.reports.prose import phrases
from experiments.reports.wording import capitalised, listed

_MOST_LISTED = 4  # cells, strata or disagreements that get a sentence each
_LOCATED = 0.7  # of a range; a lowest point whose interval is wider could be anywhere


def amount(naming: Naming, name: str, *values: float) -> str:
    """Word a dimension's value, or a range of it, with its unit."""
    numbers = dict.fromkeys(f"{float(f'{value:.3g}'):g}".replace("-", "−") for value in values)
    return f"{' to '.join(numbers)} {naming.config.unit(name)}".strip()


def region(naming: Naming, grid: SurfaceGrid, places: Array) -> str:
    """Word the range of each dimension that holds some places; nothing if there is no dimension."""
    spans = [
        f"{naming.words(name)} {amount(naming, name, values[places].min(), values[places].max())}"
        for name, values in grid.places.items()
    ]
    return listed(spans) if spans else ""


def describe(naming: Naming, surfaces: Surfaces, pooled: Sequence[str]) -> str:
    """Give the Methods text on how each subject's surface was fitted."""
    model = surfaces.grid.model
    layout = surfaces.layout
    apart = [naming.words(name) for name in (*layout.by, *layout.factors)]
    axes = (model.along, *model.over)
    shown = (fit.sample.rows.stimuli[model.along.name] for fit in surfaces.fits)
    return phrases("surfaces").fitting(
        along=naming.words(model.along.name),
        over=[naming.words(axis.name) for axis in model.over],
        logarithmic=[naming.words(axis.name) for axis in axes if axis.logarithmic],
        guess=model.guess,
        falling=model.falling,
        bent=not model.along.logarithmic,
        blanks=model.along.logarithmic and any((levels == 0).any() for levels in shown),
        apart=["subject", *apart] if layout.subject else apart,
        pooled=list(map(naming.words, dict.fromkeys(pooled))),
        definition=surfaces.quantity.definition,
    )


def surface_methods(surfaces: Surfaces) -> str:
    """Give the Methods text on the population's surfaces, and on the tests that were made."""
    tests = [test for group in surfaces.groups for test in group.tests if test.test.p >= 0]
    return phrases("surfaces").tests(
        population=any(own[1:] for group in surfaces.groups for own in group.members),
        dimensions=len(surfaces.grid.levels),
        tested=bool(tests),
        partly=not all(group.has_shape.all() for group in surfaces.groups),
        interactions=any(test.factors for test in tests),
        model=surfaces.models.model.name if surfaces.models and surfaces.comparisons else "",
        together=any(each.subjects > 1 for each in surfaces.comparisons),
        false_alarms=FALSE_ALARMS,
    )


def shape_findings(analysis: Analysis) -> Iterator[str]:
    """Say along which dimensions the threshold varies, and where it is lowest."""
    surfaces = analysis.surfaces
    if not surfaces or len(surfaces.groups) > _MOST_LISTED:
        return
    for group in surfaces.groups:
        stratum = capitalised(analysis.naming.cell(group.group.stratum))
        for line in _shape(analysis, surfaces, group):
            yield f"{stratum}: {line}" if stratum else line


def _shape(analysis: Analysis, surfaces: Surfaces, group: SurfaceGroup) -> Iterator[str]:
    say = phrases("surfaces")
    naming = analysis.naming
    overall = group.group
    tests = [test for test in group.tests if not math.isnan(test.test.p)]
    scope = ""
    if not overall.of_population and analysis.layout.subject:
        scope = phrases("findings").scope(overall.subjects, True)
    cells = [cell for cell, ok in zip(overall.cells, group.has_shape, strict=True) if ok]
    varying = [name for name in analysis.layout.factors if len({c[name] for c in cells}) > 1]
    main = [test for test in tests if not test.factors]
    for test in main:
        name = test.dimension
        held = naming.where({k: cells[0][k] for k in analysis.layout.factors if k not in varying})
        averaged = [naming.words(k) for k in (*surfaces.grid.levels, *varying) if k != name]
        ends = [amount(naming, name, level) for level in test.between]
        opening = ", ".join(filter(None, [scope, held]))
        facts = (test.test, test.size, naming.words(name), ends, averaged, opening)
        yield say.dependence(surfaces.quantity, overall.of_population, *facts)
    clear = [test.dimension for test in main if test.test.p < ALPHA]
    for band, own in zip(group.means, group.members, strict=True):
        if band.cell in cells and len(cells) <= _MOST_LISTED:
            yield from _lowest(analysis, surfaces, band, clear, is_mean=len(own) > 1)
    yield from _changes_of_shape(naming, [test for test in tests if test.factors], scope)


def _lowest(
    analysis: Analysis, surfaces: Surfaces, band: Band, clear: Sequence[str], is_mean: bool
) -> Iterator[str]:
    """Name the lowest point on each dimension that clearly matters, if the draws agree on it."""
    naming = analysis.naming
    grid = surfaces.grid
    lowest = np.vstack([band.estimate, band.estimate + band.errors]).argmin(axis=1)
    places = []
    for axis in (axis for axis in grid.model.over if axis.name in clear):
        best, *drawn = grid.places[axis.name][lowest]
        span = np.append(median_and_interval(np.array(drawn)), best)
        if np.ptp(axis.to_unit(span)) <= _LOCATED:
            level = amount(naming, axis.name, best)
            interval = amount(naming, axis.name, span.min(), span.max())
            is_end = best in grid.levels[axis.name][[0, -1]]
            places.append((naming.words(axis.name), level, interval, is_end))
    if not places:
        return
    value = None
    if len(places) == len(grid.levels):
        ends = np.array([band.estimate, band.low, band.high])[:, lowest[0]]
        estimate, low, high = grid.along.from_unit(ends).tolist()
        side = open_side(below=band.sides[lowest[0]] < 0, above=band.sides[lowest[0]] > 0)
        value = Estimate(estimate, low, high, math.nan, side)
    where = naming.where({name: band.cell[name] for name in analysis.layout.factors})
    yield phrases("surfaces").lowest(surfaces.quantity, where, places, value, is_mean)


def _changes_of_shape(naming: Naming, tests: Sequence[ShapeTest], scope: str) -> Iterator[str]:
    say = phrases("surfaces")
    clear = [test for test in tests if test.test.p < ALPHA]
    for test in clear:
        factors = list(map(naming.words, test.factors))
        yield say.other_shape(test.test, naming.words(test.dimension), factors, scope)
    if unclear := [test for test in tests if test.test.p >= ALPHA]:
        factors = [naming.words(k) for k in dict.fromkeys(k for t in unclear for k in t.factors)]
        yield say.same_shape(factors, [test.test.p for test in unclear], bool(clear))


def disagreement_findings(analysis: Analysis) -> Iterator[str]:
    """Say where the study's model and its surfaces disagree, or that they do not."""
    surfaces = analysis.surfaces
    if not (surfaces and surfaces.models):
        return
    say = phrases("surfaces")
    model = surfaces.models.model.name
    each = surfaces.comparisons
    clear = [one for one in each if one.clear.any()]
    if not each:
        yield say.not_compared(model, analysis.naming.words(surfaces.grid.along.name))
    elif not clear:
        # The best evidence says how small a difference could have been seen.
        margin = min(np.median(one.band.high - one.band.low) / 2 for one in each)
        yield say.agreement(model, surfaces.quantity, float(surfaces.grid.compared(margin)))
    else:
        together = [one for one in clear if one.subjects > 1]
        parts = [
            part
            for one in (together or clear)[:_MOST_LISTED]
            for part in _parts(analysis, surfaces, one)
        ]
        alone = [one for one in each if one.subjects == 1]
        counts = (sum(one.clear.any() for one in alone), len(alone))
        yield say.disagreement(model, surfaces.quantity, parts, *counts)


def _parts(
    analysis: Analysis, surfaces: Surfaces, one: Disagreement
) -> Iterator[dict[str, object]]:
    """Describe the places at which the thresholds are above the model's, and those below."""
    grid = surfaces.grid
    band = one.band
    for sign in (1, -1):
        if (places := one.clear & (sign * band.estimate > 0)).any():
            worst = np.arange(grid.size) == np.where(places, sign * band.estimate, 0).argmax()
            numbers = grid.compared(np.array([band.estimate, band.low, band.high])[:, worst][:, 0])
            yield {
                "who": analysis.naming.who(band.subject, band.cell),
                "subjects": one.subjects,
                "higher": sign > 0,
                "region": region(analysis.naming, grid, places),
                "worst": region(analysis.naming, grid, worst) if places.sum() > 1 else "",
                "row": dict(zip(("estimate", "low", "high"), numbers.tolist(), strict=True)),
            }
