"""Makes an analysis of threshold surfaces, with what must be said of their trials."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from engine.arrays import Array
from engine.inference.answer_check import EXCLUDING
from engine.inference.censoring import OpenSide, median_and_interval
from experiments.analysis.analysis import Analysis, Source
from experiments.analysis.flaws import FLAWS, chosen
from experiments.analysis.layout import Layout
from experiments.analysis.measuring import is_among
from experiments.analysis.rows import Caution, Exclusion, Quantity, SubjectEstimate
from experiments.analysis.splitting import Sample
from experiments.analysis.surface_plots import FIGURES
from experiments.analysis.surface_text import describe, region
from experiments.analysis.surfaces.fits import SurfaceFit, fit_observer
from experiments.analysis.surfaces.grid import NEAR, SurfaceGrid, SurfaceRequest
from experiments.analysis.surfaces.surfaces import Surfaces
from experiments.cores import in_order
from experiments.reports.prose import phrases
from experiments.reports.report import Report
from experiments.tables.tidy import Trials

OVERALL = "overall_threshold"
_LEAST_MEASURED = 0.25  # of the places; with fewer, the overall threshold is of them all


def with_surfaces(
    analysis: Analysis,
    request: SurfaceRequest,
    layout: Layout,
    samples: Sequence[Sample],
    failed_easy: Collection[str] = (),
    seed: int = 0,
    cores: int | None = None,
) -> Analysis:
    """Put surfaces beside an analysis's own estimates, or in their place if it has none.

    Args:
        analysis: Of the same trials. Whoever it leaves out is left out here too.
        request: What is declared of the surface.
        layout: What sets the samples apart.
        samples: The trials of each surface.
        failed_easy: The subjects whose easy trials were at chance.
        seed: Of the draws.
        cores: How many to use; by default, all that are worth starting.
    """
    samples = [sample for sample in samples if sample.data.trials]
    stimuli = Trials.joined([sample.rows for sample in samples]).stimuli
    grid = request.grid(analysis.config, stimuli, analysis.settings.levels)
    by_person: dict[tuple[str, ...], list[Sample]] = {}
    for sample in sorted(samples, key=lambda sample: layout.place(sample.cell)):
        person = (sample.subject, *layout.person(sample.cell).values())
        by_person.setdefault(person, []).append(sample)
    tasks = [
        partial(fit_observer, grid, own, own[0].subject in failed_easy, seed)
        for own in by_person.values()
    ]
    observers = in_order("Surfaces", tasks, cores)
    is_beside = bool(analysis.estimates or analysis.fits)
    source = Source(Report("")) if is_beside else analysis.source
    source.screened = True
    exclusions = []
    for own in observers:
        cautions, left_out = _standing(analysis, layout, own)
        source.cautions += cautions
        exclusions += left_out
    everyone_out = [*analysis.exclusions, *exclusions]
    fits = list(chain(*observers))
    counts = [not any(is_among(fit.sample, row) for row in everyone_out) for fit in fits]
    measured = _measured(grid, [fit for fit, ok in zip(fits, counts, strict=True) if ok])
    estimates = [_overall(grid, *each, measured) for each in zip(fits, counts, strict=True)]
    quantity = _quantity(analysis, grid, measured)
    surfaces = Surfaces(
        grid, layout, fits, quantity, estimates, measured, analysis.fits, seed, cores
    )
    source.cautions += _cautions(analysis, request, surfaces)
    pooled = [*request.pooled, *analysis.source.pooled]
    own_analysis = Analysis(
        analysis.config,
        analysis.settings,
        source,
        layout,
        [quantity],
        estimates,
        exclusions if is_beside else everyone_out,
        method=describe(analysis.naming, surfaces, pooled),
        figures=FIGURES if grid.levels else {},
        surfaces=surfaces,
    )
    return analysis.with_beside(own_analysis) if is_beside else own_analysis


def _standing(
    analysis: Analysis, layout: Layout, fits: Sequence[SurfaceFit]
) -> tuple[list[Caution], list[Exclusion]]:
    """Give one observer's flaws and exclusions, but for those that the analysis has already."""
    settings = analysis.settings
    subject = fits[0].sample.subject
    person = layout.person(fits[0].sample.cell)
    names = [subject, *person.values()]
    if analysis.fits:  # a model has checked these very answers
        return [], []
    reasons = []
    if excluded := chosen(names, settings.exclude):
        reasons.append(Exclusion(subject, person, settings.exclude[excluded]))
    cautions = []
    alike = len({fit.flaw for fit in fits}) == 1
    is_known = any(row.subject == subject for row in analysis.source.cautions)
    for fit in fits[:1] if alike else fits:
        cell = person if alike else fit.sample.cell
        if not fit.flaw or any(is_among(fit.sample, row) for row in analysis.exclusions):
            continue
        words = FLAWS[fit.flaw]
        if fit.flaw in EXCLUDING or not is_known:
            cautions.append(Caution(subject, cell, f"{words.finding}. {words.advice}."))
        if fit.flaw in EXCLUDING and not (excluded or chosen(names, settings.include)):
            reasons.append(Exclusion(subject, cell, words.finding))
    return cautions, [row for row in reasons if row not in analysis.exclusions]


def _measured(grid: SurfaceGrid, fits: Sequence[SurfaceFit]) -> Array:
    """Find the places that every cell has trials near, and at which most of it is in range."""
    cells: dict[tuple[str, ...], list[SurfaceFit]] = {}
    for fit in fits:
        cells.setdefault(tuple(fit.sample.cell.values()), []).append(fit)
    measured = np.ones(grid.size, bool)
    for own in cells.values():
        measured &= np.any([fit.band.trials_near for fit in own], axis=0)
        measured &= np.mean([fit.band.sides != 0 for fit in own], axis=0) <= 0.5
    return measured if measured.mean() >= _LEAST_MEASURED else np.ones(grid.size, bool)


def _overall(grid: SurfaceGrid, fit: SurfaceFit, counted: bool, places: Array) -> SubjectEstimate:
    band = fit.band
    ends = np.ravel([band.estimate, band.low, band.high])
    if grid.levels:
        errors = median_and_interval(band.errors[:, places].mean(axis=1))
        ends = band.estimate[places].mean() + np.array([0, *errors[1:]])
    estimate, low, high = grid.along.from_unit(ends).tolist()
    side: OpenSide = ""
    if abs(beyond := band.sides[places].mean()) > 0.5:
        side = "above" if beyond > 0 else "below"
    elif fit.flaw in ("chance", "flat") or fit.contradicted:
        side = "both"
    sample = fit.sample
    numbers = (estimate, low, high, math.nan, side, sample.data.trials)
    return SubjectEstimate(sample.subject, sample.cell, "", OVERALL, *numbers, counted)


def _quantity(analysis: Analysis, grid: SurfaceGrid, measured: Array) -> Quantity:
    config = analysis.config
    along = config.words(grid.along.name)
    words = f"overall {along} threshold" if grid.levels else f"{along} threshold"
    if analysis.fits:  # which has thresholds of its own
        words = f"model-free {words}"
    definition = phrases("surfaces").definition(
        along=along,
        level=grid.model.level,
        correct=config.response_is_correctness(),
        region=region(analysis.naming, grid, np.ones(grid.size, bool)),
        places=grid.size,
        measured=int(measured.sum()),
        log=grid.along.logarithmic,
    )
    unit = config.unit(grid.along.name)
    return Quantity(OVERALL, words, unit, grid.along.logarithmic, definition=definition)


def _cautions(analysis: Analysis, request: SurfaceRequest, surfaces: Surfaces) -> Iterator[Caution]:
    """Yield one for each surface that is in part an extrapolation, or that means nothing."""
    say = phrases("surfaces")
    grid = surfaces.grid
    along = analysis.naming.words(grid.along.name)
    if request.other_tracks:
        yield Caution("", {}, say.other_tracks(request.other_tracks, request.tracks[0]))
    for fit, row in zip(surfaces.fits, surfaces.estimates, strict=True):
        if fit.contradicted and fit.flaw != "reversed":
            warning = say.contradicted(along, grid.model.falling)
            yield Caution(row.subject, row.cell, warning, biases=True)
        elif row.counted:
            doubtful = {
                say.beyond(along, "above", bool(grid.levels)): fit.band.sides > 0,
                say.beyond(along, "below", bool(grid.levels)): fit.band.sides < 0,
                say.no_trials(NEAR): fit.band.trials_near == 0,
            }
            for warning, places in doubtful.items():
                if places.any():
                    where = region(analysis.naming, grid, places)
                    detail = say.places(int(places.sum()), grid.size, where)
                    yield Caution(row.subject, row.cell, warning, detail)
