"""Makes an analysis of threshold surfaces, with what must be said of their trials."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from engine.arrays import Array
from engine.inference.answer_check import EXCLUDING, LEAST_TRIALS
from engine.inference.censoring import OpenSide, median_and_interval
from experiments.analysis.analysis import Analysis, Source
from experiments.analysis.flaws import FLAWS, chosen
from experiments.analysis.layout import Layout
from experiments.analysis.measuring import is_among
from experiments.analysis.rows import Caution, Exclusion, Quantity, SubjectEstimate
from experiments.analysis.splitting import Sample
from experiments.analysis.surface_plots import FIGURES
from experiments.analysis.surface_text import describe, named, region
from experiments.analysis.surfaces.fits import SurfaceFit, fit_observer
from experiments.analysis.surfaces.grid import NEAR, SurfaceGrid, SurfaceRequest
from experiments.analysis.surfaces.measured import Measured, measured_places
from experiments.analysis.surfaces.surfaces import Surfaces
from experiments.cores import in_order
from experiments.reports.prose import phrases
from experiments.reports.report import Report
from experiments.tables.tidy import Trials

OVERALL = "overall_threshold"
_FEW_TRIALS = 0.25  # of another sample's number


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
    exclusions += _too_short(analysis, grid, layout, samples, exclusions)
    everyone_out = [*analysis.exclusions, *exclusions]
    fits = list(chain(*observers))
    counts = [not any(is_among(fit.sample, row) for row in everyone_out) for fit in fits]
    counting = [fit for fit, ok in zip(fits, counts, strict=True) if ok]
    measured = measured_places(grid.size, counting)
    estimates = [_overall(grid, *each, measured.places) for each in zip(fits, counts, strict=True)]
    quantity = _quantity(analysis, grid, measured)
    surfaces = Surfaces(
        grid,
        layout,
        fits,
        quantity,
        estimates,
        measured,
        request.guessed,
        analysis.fits,
        seed,
        cores,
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


def _too_short(
    analysis: Analysis,
    grid: SurfaceGrid,
    layout: Layout,
    samples: Sequence[Sample],
    known: Sequence[Exclusion],
) -> list[Exclusion]:
    """Leave out a surface that is little but the prior, beside others with far more trials."""
    most = max(sample.data.trials for sample in samples)
    least = min(LEAST_TRIALS * max(1, len(grid.levels)), _FEW_TRIALS * most)
    say = phrases("surfaces")
    return [
        Exclusion(sample.subject, sample.cell, say.too_short(sample.data.trials))
        for sample in samples
        if sample.data.trials < least
        and not chosen(
            [sample.subject, *layout.person(sample.cell).values()], analysis.settings.include
        )
        and not any(is_among(sample, row) for row in (*analysis.exclusions, *known))
    ]


def _overall(grid: SurfaceGrid, fit: SurfaceFit, counted: bool, places: Array) -> SubjectEstimate:
    band = fit.band
    is_comparable = places.any()
    places = places if is_comparable else np.ones(grid.size, bool)
    ends = np.ravel([band.estimate, band.low, band.high])
    if grid.levels:
        errors = median_and_interval(band.errors[:, places].mean(axis=1))
        ends = band.estimate[places].mean() + np.array([0, *errors[1:]])
    estimate, low, high = grid.along.from_unit(ends).tolist()
    side: OpenSide = ""
    if not is_comparable or fit.contradicted:
        side = "both"
    elif abs(beyond := band.sides[places].mean()) > 0.5:
        side = "above" if beyond > 0 else "below"
    elif fit.flaw in ("chance", "flat"):
        side = "both"
    sample = fit.sample
    numbers = (estimate, low, high, math.nan, side, sample.data.trials)
    return SubjectEstimate(sample.subject, sample.cell, "", OVERALL, *numbers, counted)


def _quantity(analysis: Analysis, grid: SurfaceGrid, measured: Measured) -> Quantity:
    config = analysis.config
    along = config.words(grid.along.name)
    words = f"overall {along} threshold" if grid.levels else f"{along} threshold"
    if analysis.fits:  # which has thresholds of its own
        words = f"model-free {words}"
    say = phrases("surfaces")
    kept = measured.places
    untested, beyond = (named(analysis.naming, grid, own) for own in measured)
    # The places go into the quantity's name, so that no sentence on it can be quoted without them.
    left_out = named(analysis.naming, grid, ~kept) if kept.any() else ""
    definition = say.definition(
        along=along,
        level=grid.model.level,
        correct=config.response_is_correctness(),
        region=region(analysis.naming, grid, np.ones(grid.size, bool)),
        places=grid.size,
        measured=int(kept.sum()),
        untested=untested,
        beyond=beyond,
        log=grid.along.logarithmic,
    )
    unit = config.unit(grid.along.name)
    in_full = f"{words} ({say.leaving_out(left_out)})" if left_out else words
    log = grid.along.logarithmic
    return Quantity(OVERALL, in_full, unit, log, definition=definition, brief=words)


def _cautions(analysis: Analysis, request: SurfaceRequest, surfaces: Surfaces) -> Iterator[Caution]:
    """Yield one for each surface that is in part an extrapolation, or that means nothing."""
    say = phrases("surfaces")
    grid = surfaces.grid
    along = analysis.naming.words(grid.along.name)
    if request.other_tracks:
        yield Caution("", {}, say.other_tracks(request.other_tracks, request.tracks[0]))
    if not surfaces.measured.places.any():
        yield Caution("", {}, say.nothing_in_common(), biases=True)
    trials: dict[tuple[str, ...], list[int]] = {}
    for row in surfaces.estimates:
        trials.setdefault(tuple(row.cell.values()), []).append(row.trials)
    for fit, row in zip(surfaces.fits, surfaces.estimates, strict=True):
        if fit.contradicted and fit.flaw != "reversed":
            warning = say.contradicted(along, grid.model.falling)
            yield Caution(row.subject, row.cell, warning, biases=True)
        elif row.counted:
            usual = float(np.median(trials[tuple(row.cell.values())]))
            if row.trials < _FEW_TRIALS * usual:
                words = phrases("cautions")
                detail = words.trials(row.trials, usual)
                yield Caution(row.subject, row.cell, words.few_trials(), detail)
            # Answers that ignore the stimulus have their own warning, and no range would help them.
            sides = np.where(fit.spanned & (not fit.flaw), fit.band.sides, 0)
            doubtful = {
                say.beyond(along, "above", not (sides > 0).all()): sides > 0,
                say.beyond(along, "below", not (sides < 0).all()): sides < 0,
                say.not_spanned(): ~fit.spanned,
                say.no_trials(NEAR): fit.spanned & (fit.band.trials_near == 0),
            }
            for warning, places in doubtful.items():
                if places.any():
                    where = "" if places.all() else named(analysis.naming, grid, places)
                    yield Caution(row.subject, row.cell, warning, say.places(where))
