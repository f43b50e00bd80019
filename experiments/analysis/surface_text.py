"""Chooses what is said of threshold surfaces. The words are in reports/templates/surfaces.j2."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from engine.arrays import Array
from engine.group.censored import ALPHA
from engine.inference.censoring import Estimate, open_side
from experiments.analysis.analysis import Analysis
from experiments.analysis.naming import Naming
from experiments.analysis.surfaces.fits import Band, SurfaceFit
from experiments.analysis.surfaces.grid import SurfaceGrid
from experiments.analysis.surfaces.measured import spanned_by_most
from experiments.analysis.surfaces.misfit import FALSE_ALARMS, Disagreement, ignored
from experiments.analysis.surfaces.population import ShapeTest, SurfaceGroup
from experiments.analysis.surfaces.surfaces import Surfaces
from experiments.reports.prose import phrases
from experiments.reports.wording import capitalised, listed

_MOST_LISTED = 4  # cells, strata or disagreements that get a sentence each
_NOTABLE_FLOOR = 0.1  # a rate of false alarms that the findings give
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


def named(naming: Naming, grid: SurfaceGrid, places: Array) -> str:
    """Name some places by their levels, with their number if those levels hold others too."""
    if not (grid.levels and places.any()):
        return ""
    spans = []
    held = np.ones(grid.size, bool)
    for name, levels in grid.levels.items():
        own = np.flatnonzero(np.isin(levels, grid.places[name][places]))
        runs = np.split(own, np.flatnonzero(np.diff(own) > 1) + 1)
        if len(runs) > _MOST_LISTED:
            runs = [np.arange(own[0], own[-1] + 1)]
        held &= np.isin(grid.places[name], levels[np.concatenate(runs)])
        if len(runs[0]) < len(levels):
            amounts = (amount(naming, name, *levels[run[[0, -1]]]) for run in runs)
            spans.append(f"{naming.words(name)} {listed(amounts)}")
    count = 0 if spans and (held == places).all() else int(places.sum())
    return phrases("surfaces").named(spans, count, grid.size)


def _scales(naming: Naming, grid: SurfaceGrid) -> list[list[str]]:
    """Give the words for the logarithmic dimensions, and those for the linear ones."""
    axes = (grid.along, *grid.model.over)
    return [[naming.words(a.name) for a in axes if a.logarithmic == log] for log in (True, False)]


def scale_findings(analysis: Analysis) -> Iterator[str]:
    """Say which scale each dimension had, since every number that follows depends on it."""
    if surfaces := analysis.surfaces:
        guessed = list(map(analysis.naming.words, surfaces.guessed))
        yield phrases("surfaces").scales(*_scales(analysis.naming, surfaces.grid), guessed)


def describe(naming: Naming, surfaces: Surfaces, pooled: Sequence[str]) -> str:
    """Give the Methods text on how each subject's surface was fitted."""
    model = surfaces.grid.model
    layout = surfaces.layout
    apart = [naming.words(name) for name in (*layout.by, *layout.factors)]
    shown = (fit.sample.rows.stimuli[model.along.name] for fit in surfaces.fits)
    return phrases("surfaces").fitting(
        along=naming.words(model.along.name),
        over=[naming.words(axis.name) for axis in model.over],
        scaled=_scales(naming, surfaces.grid),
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
        joint=any(test.dimensions[1:] for test in tests),
        ragged=not all(group.used.all() for group in surfaces.groups),
        at_limits=any(group.out_of_range for group in surfaces.groups),
        refitted=bool(surfaces.models and ignored(surfaces.grid, surfaces.models)),
        model=surfaces.models.model.name if surfaces.models and surfaces.comparisons else "",
        together=any(each.subjects > 1 for each in surfaces.comparisons),
        false_alarms=FALSE_ALARMS,
    )


def shape_findings(analysis: Analysis) -> Iterator[str]:
    """Say along which dimensions the threshold varies, and where it is lowest."""
    surfaces = analysis.surfaces
    if not surfaces:
        return
    for group in surfaces.groups if len(surfaces.groups) <= _MOST_LISTED else ():
        stratum = capitalised(analysis.naming.cell(group.group.stratum))
        for line in (*_out_of_range(analysis, surfaces, group), *_shape(analysis, surfaces, group)):
            yield f"{stratum}: {line}" if stratum else line
    floors = [fit.floor for fit in surfaces.counted]
    if not surfaces.grid.model.guess and max(floors, default=0) > _NOTABLE_FLOOR:
        yield phrases("surfaces").false_alarms(floors, surfaces.grid.model.level)


def _where(analysis: Analysis, band: Band) -> str:
    return analysis.naming.where({name: band.cell[name] for name in analysis.layout.factors})


def _out_of_range(analysis: Analysis, surfaces: Surfaces, group: SurfaceGroup) -> Iterator[str]:
    """Say where thresholds lay beyond the range, and how the cells differed there."""
    say = phrases("surfaces")
    naming = analysis.naming
    grid = surfaces.grid
    along = naming.words(grid.along.name)
    each = sorted(group.out_of_range, key=lambda one: -one.bound)
    for one in each[:_MOST_LISTED]:
        yield say.out_of_range(
            quantity=surfaces.quantity,
            along=along,
            places=named(naming, grid, one.places),
            above=one.side > 0,
            beyond=_where(analysis, group.means[one.beyond]),
            within=_where(analysis, group.means[one.within]),
            bound=float(grid.compared(np.array(one.bound))) if one.bound > 0 else None,
            test=one.test,
            is_mean=group.group.of_population,
        )
    if each[_MOST_LISTED:]:
        yield say.more_out_of_range(len(each) - _MOST_LISTED)
    for side in (1, -1) if grid.levels else ():
        places = np.all([band.sides == side for band in group.means], axis=0)
        places &= ~surfaces.measured.untested
        if places.any() and not places.all() and group.group.of_population:
            facts = (named(naming, grid, places), side > 0, len(group.means) > 1)
            yield say.all_out_of_range(along, *facts)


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
    left_out = say.leaving_out(named(naming, surfaces.grid, ~group.used))
    scope = ", ".join(filter(None, [scope, left_out]))
    main = []
    for test in (test for test in tests if not test.factors):
        names = test.dimensions
        held = naming.where({k: cells[0][k] for k in analysis.layout.factors if k not in varying})
        averaged = [naming.words(k) for k in (*surfaces.grid.levels, *varying) if k not in names]
        opening = ", ".join(filter(None, [held, scope]))
        words = list(map(naming.words, names))
        if not names[1:]:
            main.append(test)
            ends = [amount(naming, names[0], level) for level in test.between]
            compared = (len(test.levels), amount(naming, names[0], test.levels[0], test.levels[-1]))
            facts = (test.test, test.size, words[0], ends, compared, averaged, opening)
            yield say.dependence(surfaces.quantity, overall.of_population, *facts)
        elif test.test.p < ALPHA:
            yield say.joint(test.test, words, averaged, opening)
    joint = [test for test in tests if test.dimensions[1:]]
    if unclear := [test for test in joint if test.test.p >= ALPHA]:
        each = [(list(map(naming.words, test.dimensions)), test.test) for test in unclear]
        yield say.no_interaction(each, scope)
    clear = [test.dimensions[0] for test in main if test.test.p < ALPHA]
    for band, own in zip(group.means, group.members, strict=True):
        if band.cell in cells and len(cells) <= _MOST_LISTED:
            yield from _lowest(analysis, surfaces, band, clear, own)
    yield from _changes_of_shape(naming, [test for test in tests if test.factors], scope)


def _lowest(
    analysis: Analysis,
    surfaces: Surfaces,
    band: Band,
    clear: Sequence[str],
    fits: Sequence[SurfaceFit],
) -> Iterator[str]:
    """Name the lowest point on each dimension that clearly matters, if the draws agree on it."""
    naming = analysis.naming
    grid = surfaces.grid
    tested = spanned_by_most(fits)
    drawn_surfaces = np.vstack([band.estimate, band.estimate + band.errors])
    lowest = np.where(tested, drawn_surfaces, np.inf).argmin(axis=1)
    places = []
    is_there = np.ones(grid.size, bool)
    for axis in (axis for axis in grid.model.over if axis.name in clear):
        values = grid.places[axis.name]
        ends = np.array([values[tested].min(), values[tested].max()])
        best, *drawn = values[lowest]
        # The interval's ends are levels, and not values between them.
        span = np.append(np.quantile(drawn, [ALPHA / 2, 1 - ALPHA / 2], method="nearest"), best)
        if np.ptp(axis.to_unit(span)) <= _LOCATED * np.ptp(axis.to_unit(ends)):
            level = amount(naming, axis.name, best)
            interval = amount(naming, axis.name, span.min(), span.max())
            places.append((naming.words(axis.name), level, interval, best in ends))
            is_there &= values == best
    if not (places and band.trials_near[is_there].any()):
        return
    value = None
    side = open_side(below=band.sides[lowest[0]] < 0, above=band.sides[lowest[0]] > 0)
    if len(places) == len(grid.levels) and not side:
        ends = np.array([band.estimate, band.low, band.high])[:, lowest[0]]
        estimate, low, high = grid.along.from_unit(ends).tolist()
        value = Estimate(estimate, low, high, math.nan, side)
    say = phrases("surfaces")
    left_out = say.leaving_out(named(naming, grid, ~tested))
    where = ", ".join(filter(None, [_where(analysis, band), left_out]))
    yield say.lowest(surfaces.quantity, where, places, value, side, len(fits) > 1)


def _changes_of_shape(naming: Naming, tests: Sequence[ShapeTest], scope: str) -> Iterator[str]:
    say = phrases("surfaces")
    unclear = []
    for test in tests:
        factors = list(map(naming.words, test.factors))
        dimension = naming.words(test.dimensions[0])
        if test.test.p < ALPHA:
            yield say.other_shape(test.test, dimension, factors, scope)
        else:
            unclear.append(([*factors, dimension], test.test))
    if unclear:
        yield say.no_interaction(unclear, scope)


def disagreement_findings(analysis: Analysis) -> Iterator[str]:
    """Say where the study's model and its surfaces disagree, or that they do not."""
    surfaces = analysis.surfaces
    if not (surfaces and surfaces.models):
        return
    say = phrases("surfaces")
    model = surfaces.models.model.name
    unused = list(map(analysis.naming.words, ignored(surfaces.grid, surfaces.models)))
    each = surfaces.comparisons
    clear = [one for one in each if one.clear.any()]
    if not each:
        yield say.not_compared(model, analysis.naming.words(surfaces.grid.along.name))
    elif not clear:
        # The best evidence says how small a difference could have been seen.
        margin = min(np.median(one.band.high - one.band.low) / 2 for one in each)
        yield say.agreement(model, surfaces.quantity, float(surfaces.grid.compared(margin)), unused)
    else:
        together = [one for one in clear if one.subjects > 1]
        parts = [
            part
            for one in (together or clear)[:_MOST_LISTED]
            for part in _parts(analysis, surfaces, one)
        ]
        alone = [one for one in each if one.subjects == 1]
        counts = (sum(one.clear.any() for one in alone), len(alone))
        yield say.disagreement(model, surfaces.quantity, parts, *counts, unused)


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
                "region": named(analysis.naming, grid, places),
                "worst": region(analysis.naming, grid, worst) if places.sum() > 1 else "",
                "row": dict(zip(("estimate", "low", "high"), numbers.tolist(), strict=True)),
            }
