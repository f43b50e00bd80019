"""Chooses what a study's findings say. The words are in reports/templates/findings.j2."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from engine.group.censored import ALPHA
from engine.group.contrasts import Cell, Effect
from experiments.analysis.analysis import Analysis
from experiments.analysis.cautions import NOTABLE, misfits
from experiments.analysis.diagnostics import EVERYONE
from experiments.analysis.fits import Fits
from experiments.analysis.group import SIDES, GroupEstimates, main_first, trend_axes
from experiments.analysis.rows import Caution, Difference, EffectTest, Quantity
from experiments.analysis.surface_text import disagreement_findings, scale_findings, shape_findings
from experiments.analysis.trend_text import (
    bend,
    departure,
    doubtful_scales,
    own_slopes,
    with_own_slopes,
)
from experiments.reports.prose import phrases
from experiments.reports.wording import capitalised, counted
from experiments.tables.tidy import TIME

_MOST_LISTED = 12  # samples or strata that get a sentence each
_MOST_CELLS = 6  # whose means are listed in a sentence
_FEW_CELLS = 3  # the same, for a secondary quantity
_MOST_PAIRS = 3
_MOST_NAMED = 20


def findings(analysis: Analysis) -> list[str]:
    """Give the results in words: what biases them, the models, the estimates, and the cautions."""
    if not (analysis.estimates or analysis.fits):
        return [*analysis.source.report.findings, *caution_findings(analysis, analysis.cautions)]
    groups = _worded(analysis, analysis.groups)
    lines = list(caution_findings(analysis, [row for row in analysis.cautions if row.biases]))
    lines += scale_findings(analysis)
    if analysis.fits:
        lines += _model_findings(analysis, analysis.fits)
        for part in (part for part in analysis.parts if part.surfaces):
            lines += disagreement_findings(part)
    lines += _estimates(analysis, groups)
    lines += shape_findings(analysis)
    lines += doubtful_scales(analysis.naming, groups)
    lines += _missing_cells(analysis)
    lines += _unbounded(analysis)
    lines += _differing_rates(analysis)
    lines += analysis.source.report.findings
    # The Methods text has the censoring of the other quantities too.
    clear = {g.quantity for g in groups for _, test in g.effects if test.p < ALPHA}
    clear |= {g.quantity for g in groups if g.quantity.is_proportion}
    lines += omissions(analysis, [q for q in analysis.quantities if q.role == "main" or q in clear])
    lines += caution_findings(analysis, [row for row in analysis.cautions if not row.biases])
    lines += _sound_checks(analysis)
    return [*lines, *findings(analysis.beside)] if analysis.beside else lines


def caution_findings(analysis: Analysis, cautions: Sequence[Caution]) -> Iterator[str]:
    """Say each warning once, with everyone whom it concerns."""
    concerned: dict[str, list[Caution]] = {}
    for caution in cautions:
        concerned.setdefault(caution.warning, []).append(caution)
    for warning, rows in concerned.items():
        overall = [row for row in rows if row.subject == EVERYONE and not row.cell]
        singles = [(row.subject, row.cell) for row in rows if row not in overall]
        few = len(singles) <= _MOST_NAMED and len({str(cell) for _, cell in singles}) <= _FEW_CELLS
        who = analysis.naming.several(singles) if singles and few else f"in {len(singles)} fits"
        if overall:
            who = "over all the fits"
        parts = [f"{who}: {warning}" if who else warning]
        if overall or len(rows) == 1:
            parts.append((overall or rows)[0].detail)
        if overall and singles:
            parts.append(f"It is also clear in {counted(len(singles), 'single fit')}.")
        if not few or (rows[1:] and any(row.detail for row in rows)):
            parts.append("The table of warnings lists them all.")
        yield capitalised(" ".join(filter(None, parts)))


def omissions(analysis: Analysis, quantities: Sequence[Quantity]) -> Iterator[str]:
    """Say who was left out, the main result with them left in, and what was censored."""
    say = phrases("findings")
    naming = analysis.naming
    unmeasured = [] if analysis.fits else analysis.exclusions  # a caution names what has no fit
    samples = {(row.subject, *row.cell.values()) for row in analysis.estimates}
    if len(samples | {(row.subject, *row.cell.values()) for row in unmeasured}) < 2:
        return
    reasons = {
        reason: naming.several(
            (r.subject, r.cell) for r in analysis.exclusions if r.reason == reason
        )
        for reason in dict.fromkeys(row.reason for row in analysis.exclusions)
    }
    if reasons:
        yield say.left_out(reasons, everyone=not analysis.counted)
    if everyone := analysis.groups_with_everyone:
        both = (*analysis.groups, *everyone)
        differing = {g.quantity.name for g in both for _, test in g.effects if test.p < ALPHA}
        main = next((g for g in everyone if g.quantity.name in differing), everyone[0])
        lines = list(_effects(analysis, main)) or _estimates(analysis, [main])[:1]
        yield say.with_everyone(lines[:_MOST_PAIRS])
    for quantity in quantities:
        sides = [row.censored for row in analysis.counted if row.name == quantity.name]
        if len(sides) > 1 and any(sides) and not quantity.shared:
            silent = sides.count("both")
            censored = sides.count("above") + sides.count("below")
            groups = [group for group in analysis.groups if group.quantity == quantity]
            used = sum(len(group.estimates) for group in groups)
            counts = (len(sides), censored, silent, len(sides) - silent - used)
            is_open = any(g.cells[1:] and g.censored_means.open_sides.any() for g in groups)
            level_only = any(group.censored_means.means.has_level_only for group in groups)
            bounded = [
                (naming.who(row.subject, row.cell), row)
                for row in analysis.counted
                if row.name == quantity.name and row.censored in SIDES
            ]
            of_posterior = bool(analysis.fits or analysis.surfaces)
            named = bounded if len(bounded) <= _FEW_CELLS else []
            yield say.censoring(quantity, *counts, of_posterior, is_open, named, level_only)


def _worded(analysis: Analysis, groups: Sequence[GroupEstimates]) -> list[GroupEstimates]:
    """The groups that the findings speak of. A model that misses all its data gets no estimates."""
    missed = set()
    if analysis.diagnostics:
        each = zip(analysis.diagnostics.fits.fitted, analysis.diagnostics.each, strict=True)
        missed = {(r.sample.subject, *r.sample.cell.values()) for r, d in each if misfits(d, r)}
    columns = (*analysis.layout.by, *analysis.layout.factors)
    return [
        group
        for group in main_first(groups)
        if group.quantity.worded
        and group.stratum.keys() <= set(analysis.layout.by)
        and any((row.subject, *map(row.cell.get, columns)) not in missed for row in group.estimates)
    ]


def _model_findings(analysis: Analysis, fits: Fits) -> Iterator[str]:
    say = phrases("findings")
    names = [model.name for model in fits.design.models]
    telling = [result for result in fits.fitted if result.telling]
    if len(names) < 2 or not telling:
        return
    if effects := fits.random_effects:
        best = int(effects.protected.argmax())
        winners = (fits.group_evidence + fits.design.log_model_priors).argmax(axis=1)
        noun = "subject" if analysis.layout.subject else "data set"
        counting = sum(not all(result.left_out for result in own) for own in fits.observers)
        counts = (int((winners == best).sum()), len(winners), noun, counting)
        yield say.commonest_model(names[best], float(effects.protected[best]), *counts)
    if len(telling) <= (3 if analysis.layout.subject and effects else _MOST_LISTED):
        for result in telling:
            others = {k: fit.log_evidence for k, fit in result.fits.items() if k != result.best}
            rival = max(others, key=others.__getitem__)
            lead = result.fits[result.best].log_evidence - others[rival]
            who = analysis.naming.who(result.sample.subject, result.sample.cell)
            yield say.best_model(who, result.best, result.probabilities[result.best], rival, lead)


def _estimates(analysis: Analysis, groups: Sequence[GroupEstimates]) -> list[str]:
    say = phrases("findings")
    naming = analysis.naming
    strata: dict[str, list[GroupEstimates]] = {}
    for group in groups:
        strata.setdefault(naming.cell(group.stratum), []).append(group)
    if len(strata) > _MOST_LISTED:
        return [say.many_fits(len(strata))]
    lines = []
    model = analysis.model if analysis.fits and analysis.fits.design.models[1:] else ""
    for stratum, own in strata.items():
        if not analysis.layout.factors:
            first = own[0].estimates[0]
            alone = all(group.subjects == 1 for group in own)
            who = naming.who(first.subject if alone else "", own[0].stratum)
            means = [(group.quantity, group.population[0]) for group in own]
            lines.append(say.estimates(who, first.trials if alone else 0, model, means))
            continue
        for group in own:
            said = [*_means(analysis, group, model), *_effects(analysis, group)]
            is_time = group.quantity.name == TIME and group.quantity.role == "main"
            if is_time and len(group.cells) == len(said) == 2:
                said.reverse()  # two means hide an effect that is small beside people's differences
            lines += [f"{capitalised(stratum)}: {line}" if stratum else line for line in said]
    quantities = dict.fromkeys(group.quantity for group in groups)
    notes = [quantity.definition for quantity in quantities if quantity.definition]
    if analysis.fits and groups:
        fixed = {naming.words(p.name): p.low for p in analysis.fits.model.parameters if not p.free}
        shared = [naming.words(name) for name in analysis.settings.shared]
        notes.append(say.constraints(fixed, shared))
    return [*lines, *filter(None, [" ".join(notes).strip()])]


def _missing_cells(analysis: Analysis) -> Iterator[str]:
    """Name the subjects who have no trials in a cell that others like them have."""
    group = next((group for group in analysis.groups if group.lacks_cells), None)
    if group is None:
        return
    factors = analysis.layout.factors
    own: dict[tuple[str, ...], list[Cell]] = {}
    samples = [(row.subject, row.cell) for row in analysis.estimates]
    for subject, cell in samples + [(row.subject, row.cell) for row in analysis.exclusions]:
        if cell.keys() >= set(factors):
            person = (subject, *analysis.layout.person(cell).values())
            own.setdefault(person, []).append({name: cell[name] for name in factors})
    missing = []
    people = {(r.subject, *group.layout.person(r.cell).values()): r for r in group.estimates}
    for person, row in people.items():
        alike = [c for c in group.cells if all(c[k] == row.cell[k] for k in group.between)]
        cells = [{name: cell[name] for name in factors} for cell in alike]
        missing += [(row.subject, cell) for cell in cells if cell not in own[person]]
    if missing:
        names = analysis.naming.several(missing) if len(missing) <= _MOST_CELLS else ""
        yield phrases("findings").missing(names, len({subject for subject, _ in missing}))


def _unbounded(analysis: Analysis) -> Iterator[str]:
    """With one fit nothing counts what was censored, so an estimate must not just be missing."""
    results = analysis.fits.every if analysis.fits else []
    if len(results) == 1 and not (results[0].flaw or results[0].all_alike):
        silent = {row.name for row in analysis.counted if row.censored == "both"}
        if names := [q.words for q in analysis.quantities if q.role == "main" and q.name in silent]:
            yield phrases("findings").unbounded(names)


def _differing_rates(analysis: Analysis) -> Iterator[str]:
    """A guess or lapse rate is worded only if it differs, since that distorts the other effects."""
    for group in analysis.groups:
        if group.quantity.role == "nuisance" and group.quantity.is_proportion:
            clear = [(effect, test) for effect, test in group.effects if test.p < NOTABLE]
            for effect, test in clear[:1]:
                said = _effect(analysis, group, effect, test)
                has_curve = not analysis.fits or analysis.fits.design.likelihood.discrete
                stratum = analysis.naming.cell(group.stratum)
                yield phrases("findings").differing_rate(stratum, said, has_curve)


def _means(analysis: Analysis, group: GroupEstimates, model: str) -> Iterator[str]:
    say = phrases("findings")
    if group.quantity.shared and not group.between:
        yield say.estimates("", 0, model, [(group.quantity, group.population[0])])
        return
    if len(group.cells) <= (_MOST_CELLS if group.quantity.role == "main" else _FEW_CELLS):
        if group.quantity.role != "main" and any(row.censored for row in group.population):
            return
        factors = analysis.layout.factors
        places = [analysis.naming.where({k: cell[k] for k in factors}) for cell in group.cells]
        yield say.means(group.quantity, model, list(zip(places, group.population, strict=True)))
        return
    # "No effect on the bias" must not be all that is said of a bias that every cell has.
    is_sound = not (group.quantity.period or any(row.censored for row in group.population))
    is_level = group.effects and all(test.p >= ALPHA for e, test in group.effects if not e.trend)
    if is_sound and is_level and group.of_population and group.tested_cells == group.cells:
        (mean,) = group.contrasts(np.full((1, len(group.cells)), 1 / len(group.cells)))
        if not group.quantity.is_proportion or 0 <= mean.low <= mean.high <= 1:
            yield say.overall_mean(group.quantity, model, mean)


def _effects(analysis: Analysis, group: GroupEstimates) -> Iterator[str]:
    """Word the main effects, interactions and trends, and then the pairs that they call for."""
    say = phrases("findings")
    quantity = group.quantity
    tests = {effect.name: test for effect, test in group.effects}
    days = [name for name, axis in trend_axes(group.layout).items() if axis.in_time]
    by_pairs = set[str]()  # the factors whose effect no one number gives
    says_each = quantity.role == "main" or any(group.goes_round(e) for e, _ in group.effects)
    in_each = with_own_slopes(group)  # an average of slopes that differ says little
    unclear = []
    for effect, test in group.effects:
        # Days are a question of learning. Any other trend only describes an effect that is clear.
        if effect.trend and effect.trend not in days:
            is_replaced = effect.trend in in_each and not effect.factors[1:]
            if is_replaced or not tests[":".join(effect.factors)].p < ALPHA:
                continue
        is_clear = test.p < ALPHA
        if not effect.trend and _line_says_all(group, effect, days, is_clear):
            continue
        has_no_size = len(effect.factors) > 1 or effect.size is None
        if (is_clear or math.isnan(test.p)) and has_no_size and not effect.trend:
            by_pairs.update(effect.factors)
        if is_clear or says_each:
            yield _effect(analysis, group, effect, test)
        elif not math.isnan(test.p):
            unclear.append(test.p)
    if unclear:
        yield say.no_effects(
            quantity, len(unclear), min(unclear), any(t.p < ALPHA for t in tests.values())
        )
    elif tests and not says_each and all(math.isnan(t.p) for t in tests.values()):
        yield say.mostly_censored(quantity, any(row.censored for row in group.estimates))
    yield from own_slopes(analysis.naming, group)
    yield from _pairs(analysis, group, [d for d in group.differences if d.factor in by_pairs])
    if quantity.role != "main":
        return
    if group.cells[1:] and (untested := [c for c in group.cells if c not in group.tested_cells]):
        places = [analysis.naming.where(cell) for cell in untested]
        yield say.untested(quantity, places[:_MOST_CELLS], len(places), group.of_population)
    if confounded := group.confounded:
        yield say.confounded(quantity, list(map(analysis.naming.words, confounded)))
    elif empty := group.empty_cells:
        run = {tuple(map(row.cell.get, empty[0])) for row in analysis.estimates}
        all_run = all(tuple(cell.values()) in run for cell in empty)
        places = list(map(analysis.naming.where, empty[:_FEW_CELLS]))
        yield say.empty(quantity, places, len(empty), all_run)


def _line_says_all(
    group: GroupEstimates, effect: Effect, days: Sequence[str], is_clear: bool
) -> bool:
    """A trend speaks for an effect of days, unless they differ in a way that no line shows."""
    for trend, test in group.effects:
        if trend.factors == effect.factors and trend.trend in days:
            return not is_clear or (test.p < ALPHA and not departure(group, trend))
    return False


def _effect(analysis: Analysis, group: GroupEstimates, effect: Effect, test: EffectTest) -> str:
    say = phrases("findings")
    naming = analysis.naming
    factors = [naming.words(name) for name in effect.factors]
    scope, averaged = _scope(analysis, group, effect)
    context = {"quantity": group.quantity, "test": test, "scope": scope, "averaged": averaged}
    if group.goes_round(effect):
        return say.goes_round(group.quantity, factors)
    if math.isnan(test.p):
        censored = any(row.censored for row in group.estimates)
        return say.untestable(group.quantity, factors, censored, bool(effect.trend))
    if effect.trend:
        per = trend_axes(group.layout)[effect.trend].per
        others = [naming.words(name) for name in effect.factors if name != effect.trend]
        axis = {"along": naming.words(effect.trend), "unit": naming.config.unit(effect.trend)}
        is_plain = not (others or trend_axes(group.layout)[effect.trend].in_time)
        if is_plain and (bent := bend(naming, group, effect)):
            return say.bent(**context, **axis, per=per, bend=bent)
        return say.trend(**context, **axis, per=per, others=others)
    if len(factors) > 1:
        return say.interaction(**context, factors=factors)
    if effect.size is None:
        return say.main_effect(**context, factor=factors[0])
    ((factor, levels),) = effect.between.items()
    first, second = (naming.where({factor: level}) for level in levels)
    return say.two_levels(**context, first=first, second=second)


def _scope(analysis: Analysis, group: GroupEstimates, effect: Effect) -> tuple[str, list[str]]:
    """Say where an effect holds, and list the factors that it is averaged over.

    Where cells are empty, or one factor lies within another, it rests on only some of the cells.
    """
    say = phrases("findings")
    naming = analysis.naming
    whole = next(each for each, _ in group.effects if each.factors == effect.factors)  # no trend
    cells = [group.tested_cells[place] for place in np.flatnonzero(whole.contrasts.any(axis=0))]
    rest = {k: {c[k] for c in cells} for k in group.layout.factors if k not in effect.factors}
    averaged = [naming.words(name) for name, levels in rest.items() if len(levels) > 1]
    held = {name: min(levels) for name, levels in rest.items() if len(levels) == 1 and any(levels)}
    whose = "" if group.of_population else say.scope(group.subjects, bool(group.layout.subject))
    left = [c for c in group.tested_cells if c not in cells and held.items() <= c.items()]
    if whole.size is not None and not whole.factors[1:]:  # the sentence names its two levels
        left = [c for c in left if all(c[k] in both for k, both in whole.between.items())]
    outside = [naming.where(level) for level in _levels_that_mark(left, cells)]
    return ", ".join(filter(None, [whose, naming.where(held), say.apart_from(outside)])), averaged


def _levels_that_mark(some: Sequence[Cell], others: Sequence[Cell]) -> list[Cell]:
    """Name some cells by the fewest levels of one factor that none of the others has."""
    ways: list[list[Cell]] = []
    for name in others[0]:
        levels = dict.fromkeys(cell[name] for cell in some)
        if "" not in levels and not any(cell[name] in levels for cell in others):
            ways.append([{name: level} for level in levels])
    return min(ways, key=len) if ways else list(some[:_FEW_CELLS])


def _pairs(analysis: Analysis, group: GroupEstimates, pairs: Sequence[Difference]) -> Iterator[str]:
    """Word the largest of the clear differences, and the largest that goes the other way."""
    quantity = group.quantity
    naming = analysis.naming
    clear = [pair for pair in pairs if pair.adjusted_p < ALPHA]
    clear.sort(key=lambda pair: -abs(np.log(pair.estimate) if quantity.log else pair.estimate))
    named = []
    ways = {(pair.factor, pair.t > 0) for pair in clear[:_MOST_PAIRS]}
    opposite = [
        pair
        for pair in clear
        if (pair.factor, pair.t < 0) in ways and (pair.factor, pair.t > 0) not in ways
    ]
    for pair in [*clear[:_MOST_PAIRS], *opposite[:1]]:
        first, second = (naming.where({pair.factor: level}) for level in (pair.first, pair.second))
        within = {k: level for k, level in pair.cell.items() if k in analysis.layout.factors}
        named.append((pair, first, second, naming.where(within)))
    tested = sum(not math.isnan(pair.p) for pair in pairs)
    if clear or (tested and quantity.role == "main"):
        some = any(map(group.lacks_pairs, {pair.factor for pair in pairs}))
        yield phrases("findings").pairs(quantity, named, len(clear), tested, some, _MOST_PAIRS)


def _sound_checks(analysis: Analysis) -> Iterator[str]:
    """Report the checks that found nothing. The others are among the cautions."""
    if not analysis.diagnostics:
        return
    checks = analysis.diagnostics.checks
    failed = {
        (c.check, c.name if c.check == "side" else "") for c in checks if c.adjusted_p < NOTABLE
    }
    overall = {(check.check, check.name): check for check in checks}  # those of all come last
    sound = [
        (analysis.naming.words(check.name), check)
        for check in overall.values()
        if not {(check.check, ""), (check.check, check.name)} & failed
    ]
    if sound:
        changes = [(words, check) for words, check in sound if check.check == "change"]
        sides = [(words, check) for words, check in sound if check.check == "side"]
        yield phrases("findings").checks(changes, sides, NOTABLE)
