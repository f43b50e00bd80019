"""Makes an analysis of some measures, with all that must be said of them and of their trials."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from engine.arrays import Array, wrap
from engine.measures.metacognition import BINS, MOST_RATINGS, RANGE
from engine.measures.spread import circular_mean
from experiments.analysis.analysis import Analysis, Source
from experiments.analysis.measures import MEASURES, UNTIMED, detection_counts
from experiments.analysis.measures_plots import roc_panels
from experiments.analysis.measuring import MeasureResults
from experiments.analysis.naming import Naming
from experiments.analysis.rows import Caution, SubjectEstimate
from experiments.config.schema.study import StudyConfig
from experiments.reports.prose import phrases
from experiments.reports.report import Report
from experiments.reports.wording import sentence
from experiments.tables.tidy import COUNT, TIME

_FEW_TIMES = (
    15  # with fewer, the median of skewed times is too high by enough to pass for an effect
)
_FAR = 7  # median distances from the middle, which is 4.7 SDs of normal errors
_MANY_FAR = 0.01
_ENOUGH_ERRORS = 20
_MANY_OPPOSITE = 0.3
_UNEQUAL = 1.2  # a ratio of two conditions' numbers of trials
_OTHER_UNIT = 100  # a ratio of two median times


def with_measures(analysis: Analysis, measured: MeasureResults | None) -> Analysis:
    """Put measures beside an analysis's own estimates, or in their place if it has none."""
    if measured is None or not measured.plan.names:
        return analysis
    if not (analysis.estimates or analysis.fits):
        own = analysis_of(measured, analysis.config, analysis.source)
        exclusions = [row for row in own.exclusions if row not in analysis.exclusions]
        return replace(own, exclusions=[*analysis.exclusions, *exclusions])
    beside = analysis_of(measured, analysis.config, Source(Report("")))
    quantities = beside.quantities
    if measured.plan.by_default:  # the tracks' results are the study's question
        quantities = [replace(q, role="secondary") if q.worded else q for q in quantities]
    exclusions = [row for row in beside.exclusions if row not in analysis.left_out]
    return analysis.with_beside(replace(beside, quantities=quantities, exclusions=exclusions))


def analysis_of(measured: MeasureResults, config: StudyConfig, source: Source) -> Analysis:
    """Make the analysis of some measures, and add their findings and cautions to the source."""
    naming = Naming(config)
    said = list(_what_was_used(measured, naming))
    source.report.findings[:0] = [*said, *_extremes(measured)]
    source.cautions += _cautions(measured)
    has_roc = "meta_d_prime" in measured.used and measured.rows("meta_d_prime", "meta_d_prime")
    return Analysis(
        config,
        measured.plan.settings,
        source,
        measured.layout,
        measured.quantities,
        measured.estimates,
        measured.exclusions,
        method=" ".join(filter(None, [*_methods(measured, naming), *said])),
        figures={"roc": partial(roc_panels, measured)} if has_roc else {},
    )


def _column(measured: MeasureResults, measure: str, name: str) -> Array:
    """One column of all the trials that a measure used."""
    return np.concatenate([[], *(used.values.get(name, []) for used in measured.used[measure])])


def _trials(measured: MeasureResults, name: str) -> Array:
    """One column of all the trials; it is empty if they do not have it."""
    return np.concatenate([sample.rows.measured.get(name, []) for sample in measured.samples])


def _methods(measured: MeasureResults, naming: Naming) -> Iterator[str]:
    say = phrases("measures")
    plan = measured.plan
    layout = measured.layout
    padding = plan.settings.padding
    words = [q.words for q in measured.quantities]
    apart = [*["subject"] * bool(layout.subject), *map(naming.words, (*layout.by, *layout.factors))]
    yield say.apart(words, apart)
    for name in plan.names:
        if name == "accuracy":
            yield say.accuracy()
        elif name == TIME:
            yield say.response_time()
        elif name in ("error", "setting"):
            yield say.spread(name == "error", plan.settings.period, [*plan.ends.values()])
    if "signal" in plan.columns:
        yield say.d_prime("d_prime" in plan.names, padding)
    if "meta_d_prime" in plan.names:
        yield say.meta_d_prime(RANGE)


def _what_was_used(measured: MeasureResults, naming: Naming) -> Iterator[str]:
    """Yield what both the findings and the Methods text must say of the trials."""
    say = phrases("measures")
    plan = measured.plan
    settings = plan.settings
    total = int(_trials(measured, COUNT).sum())
    for name in plan.names:
        left_out = measured.left_out[name]
        if name == TIME:
            scores = _column(measured, TIME, "correct")
            unscored = int(np.isnan(scores).sum())
            is_scored = bool(np.isfinite(_trials(measured, "correct")).any())
            facts = (is_scored, unscored, total, left_out, bool(settings.time_limits))
            yield say.times_used(*facts, bool(settings.time_unit))
        elif left_out:
            own = [quantity.words for quantity in plan.quantities(name).values()]
            yield say.left_out(own, total, left_out)
        if name == "accuracy" and (missed := _missed(measured)):
            yield say.missed_as_wrong(missed)
        if name in ("error", "setting"):
            target = settings.columns.get("target", "target") if name == "error" else None
            words = f"the {naming.words(target)}" if isinstance(target, str) else target
            unit = plan.quantities(name)["sd"].unit
            yield say.response(plan.expression, words, settings.period, unit)
    if "signal" in plan.columns:
        if settings.yes_from is not None:
            yield say.two_ended(settings.yes_from, settings.ratings)
        if measured.shares_blanks:
            factors = list(map(naming.words, measured.blanks))
            yield say.blanks(factors, "d_prime" in plan.names)
        if settings.padding:
            yield say.padding(settings.padding, "meta_d_prime" in plan.names)
    if "meta_d_prime" in plan.names and len(plan.scale) > MOST_RATINGS:
        yield say.binned(len(plan.scale), BINS)
    chosen = [naming.words(name) for name in measured.pooled if name in plan.chosen]
    asked = [naming.words(name) for name in measured.pooled if name not in plan.chosen]
    if measured.pooled:
        compared = bool(measured.layout.factors)
        yield say.pooled([q.words for q in measured.quantities], chosen, asked, compared)


def _missed(measured: MeasureResults) -> int:
    """Count the trials with no time that are scored as wrong, as PsychoPy scores a missed one."""
    correct, counts, times, untimed = (
        _column(measured, "accuracy", name) for name in ("correct", COUNT, TIME, UNTIMED)
    )
    untimed = ~(times > 0) if len(times) else untimed == 1
    return 0 if untimed.all() else int(counts[untimed & (correct == 0)].sum())


def _extremes(measured: MeasureResults) -> Iterator[str]:
    """Say why some estimates are censored. How many, and to what effect, is said of every kind."""
    say = phrases("measures")
    names = measured.plan.names
    if len(measured.samples) == 1:  # of several, the findings name each that is left out
        yield from map(sentence, measured.unmet)
    for name in [name for name in ("meta_d_prime", "d_prime") if name in names][:1]:
        rows = measured.rows(name, "d_prime")
        if extreme := sum(bool(row.censored) for row in rows):
            ratings = len(measured.plan.scale) if name == "meta_d_prime" else 1
            usual = 0.5 / (BINS if ratings > MOST_RATINGS else ratings)
            yield say.extreme_rates(extreme, len(rows), usual)
        elif padded := _padded_extremes(measured, name):
            yield say.padded_rates(padded, len(rows))
    if "meta_d_prime" in names:
        rows = measured.rows("meta_d_prime", "d_prime")
        if near_zero := sum(row.low <= 0 <= row.high for row in rows):
            yield say.no_ratio(near_zero, len(rows))
        rows = measured.rows("meta_d_prime", "meta_d_prime")
        if unbounded := sum(bool(row.censored) for row in rows):
            yield say.unbounded(unbounded, len(rows))
    for name in {"error", "setting"}.intersection(names):
        rows = measured.rows(name, MEASURES[name].quantities[0].name)
        if uniform := sum(row.censored == "both" for row in rows):
            yield say.uniform(uniform, len(rows), name == "error")
    if TIME in names:
        rows = measured.rows(TIME, TIME)
        if few := sum(np.isnan(row.low) for row in rows):
            yield say.no_interval(few, len(rows))


def _padded_extremes(measured: MeasureResults, name: str) -> int:
    """Count the samples with a rate of 0 or 1 that padding has hidden."""
    if not measured.plan.settings.padding:
        return 0
    tables = [detection_counts(used.values) for used in measured.used[name] if used.counted]
    return sum(1 for counts in tables if counts.any(axis=1).all() and not counts.all())


def _of_sensitivity(measured: MeasureResults, name: str) -> Iterator[Caution]:
    say = phrases("measures")
    rows = measured.rows(name, "d_prime")
    if rows and np.mean([row.high < 0 for row in rows]) > 0.5:
        yield Caution("", {}, say.all_reversed(), biases=True)
    if _padded_extremes(measured, name):
        sizes = _typical_trials(rows)
        if sizes and max(sizes) > _UNEQUAL * min(sizes):
            yield Caution("", {}, say.unequal_padding(min(sizes), max(sizes)), biases=True)


def _typical_trials(rows: Sequence[SubjectEstimate]) -> list[float]:
    """The median number of a subject's trials, in each cell."""
    return [float(np.median([row.trials for row in own])) for own in _by_cell(rows)]


def _cautions(measured: MeasureResults) -> Iterator[Caution]:
    names = measured.plan.names
    for name in names:
        if not (name == "d_prime" and "meta_d_prime" in names):
            yield from _reversed(measured, name)
    if TIME in names:
        yield from _of_times(measured.rows(TIME, TIME))
    for name in [name for name in ("d_prime", "meta_d_prime") if name in names][:1]:
        yield from _of_one_answer(measured, name)
        yield from _of_sensitivity(measured, name)
    if "error" in names:
        of_period = list(_of_errors(measured)) or list(_of_two_lobes(measured, "error"))
        yield from of_period or _of_tails(measured)
    if "setting" in names:
        yield from _of_two_lobes(measured, "setting")
    if "meta_d_prime" in names:
        rows = measured.rows("meta_d_prime", "m_ratio")
        if rows and np.mean([row.high < 0 for row in rows]) > 0.5:
            yield Caution("", {}, phrases("measures").ratings_reversed(), biases=True)


def _by_cell(rows: Sequence[SubjectEstimate]) -> list[list[SubjectEstimate]]:
    cells: dict[tuple[str, ...], list[SubjectEstimate]] = {}
    for row in rows:
        cells.setdefault(tuple(row.cell.values()), []).append(row)
    return list(cells.values())


def _reversed(measured: MeasureResults, name: str) -> Iterator[Caution]:
    """Name each estimate that is surely below chance, in a cell where most are above it."""
    usual = MEASURES[name].quantities[0].name
    chance = MEASURES[name].reversed_below
    for rows in _by_cell(measured.rows(name, usual)):
        lead = np.median([row.estimate for row in rows]) - chance
        for row in rows:
            # With the keys reversed, a typical subject would be as far below chance.
            if lead > 0 and row.high < chance and row.estimate < chance - lead / 2:
                quantity = measured.plan.quantities(name)[usual]
                warning = phrases("cautions").reversed(quantity, chance)
                yield Caution(row.subject, row.cell, warning, biases=True)


def _of_one_answer(measured: MeasureResults, name: str) -> Iterator[Caution]:
    """Name each subject who gave one answer throughout."""
    answers: dict[tuple[str, tuple[tuple[str, str], ...]], set[float]] = {}
    for used in measured.used[name]:
        if used.counted:
            who = (used.subject, tuple(measured.layout.person(used.cell).items()))
            given = used.values["response"][used.values[COUNT] > 0]
            answers.setdefault(who, set()).update(np.unique(given))
    for (subject, person), own in answers.items():
        if len(own) == 1:
            warning = phrases("measures").one_answer(own.pop(), "d_prime" in measured.plan.names)
            yield Caution(subject, dict(person), warning, biases=True)


def _of_times(rows: Sequence[SubjectEstimate]) -> Iterator[Caution]:
    say = phrases("measures")
    if not rows:
        return
    medians = [row.estimate for row in rows]
    if max(medians) > _OTHER_UNIT * min(medians):
        yield Caution("", {}, say.two_units(min(medians), max(medians)), biases=True)
    sizes = _typical_trials(rows)
    if min(sizes) < min(_FEW_TIMES, max(sizes) / 2):
        yield Caution("", {}, say.unequal_counts(min(sizes), max(sizes)))


def _of_errors(measured: MeasureResults) -> Iterator[Caution]:
    """Angles with no period, or in another unit than the period's, give sound-looking nonsense."""
    say = phrases("measures")
    period = measured.plan.settings.period
    responses, targets = (_column(measured, "error", name) for name in ("response", "target"))
    if not len(responses):
        return
    span = np.ptp(targets)
    sizes = np.abs(responses - targets)
    if not period:
        if span and np.mean(sizes > 0.8 * span) > 0.005 and np.median(sizes) < 0.25 * span:
            is_round = np.ptp(responses) < 1.25 * span  # which an outlier on a line would not be
            if is_round:
                yield Caution("", {}, say.looks_circular(), biases=True)
    elif period >= 90 and span > 1 and np.abs([responses, targets]).max() <= 2 * np.pi:
        yield Caution("", {}, say.looks_like_radians(period), biases=True)
    elif period < 7 and np.ptp(responses) > 4 * period:
        yield Caution("", {}, say.looks_like_degrees(period), biases=True)


def _of_two_lobes(measured: MeasureResults, name: str) -> Iterator[Caution]:
    """Orientations that are given the period of directions gather at two opposite points."""
    period = measured.plan.settings.period
    responses = _column(measured, name, "response")
    if not period or len(responses) < _ENOUGH_ERRORS:
        return
    opposite = between = 0
    for used in measured.used[name]:
        angles = used.values["response"] - (used.values["target"] if name == "error" else 0)
        turns = np.abs(wrap(angles - circular_mean(angles, period / 2), period)) / period
        opposite += min((turns < 1 / 12).sum(), (turns > 5 / 12).sum())
        between += (np.abs(turns - 1 / 4) < 1 / 24).sum()
    # Within half a circle, guesses land between the two points six times as often as opposite.
    if np.ptp(responses) <= period / 2:
        is_double = opposite > max(2, between / 2)
    else:  # a few directions are often seen reversed
        is_double = opposite > max(_MANY_OPPOSITE * len(responses), 4 * between)
    if is_double:
        yield Caution("", {}, phrases("measures").two_lobes(name, period), biases=True)


def _of_tails(measured: MeasureResults) -> Iterator[Caution]:
    period = measured.plan.settings.period
    far = total = 0
    for used in measured.used["error"]:
        errors = used.values["response"] - used.values["target"]
        if used.counted and len(errors) >= _ENOUGH_ERRORS:
            if period:
                errors = wrap(errors - circular_mean(errors, period), period)
            distances = np.abs(errors - np.median(errors))
            if usual := np.median(distances):
                far += int((distances > _FAR * usual).sum())
                total += len(errors)
    if far > max(2, _MANY_FAR * total):
        yield Caution("", {}, phrases("measures").heavy_tails(far / total, bool(period)))
