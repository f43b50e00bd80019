"""The table and the report of `psilab simulate --power`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from engine.group.contrasts import Effect
from experiments.analysis.group import trend_axes
from experiments.analysis.naming import Naming
from experiments.analysis.rows import Difference
from experiments.config.study import Study
from experiments.reports.figures.axes import PROBABILITY
from experiments.reports.figures.layout import Draw
from experiments.reports.figures.levels import stacked
from experiments.reports.figures.lines import plot_lines
from experiments.reports.report import Fields, Report
from experiments.reports.wording import capitalised, listed, number, sentence, with_unit
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.power import Power, PowerResults

_MOST_SHOWN = 6  # tests with a finding and a panel; the table has them all


def power_table(parts: Sequence[PowerResults]) -> pd.DataFrame:
    """Give a row for each true effect or pair, number of trials and number of subjects."""
    rows = []
    for results in parts:
        for power in results.powers:
            rows += [_table_names(results, power) | row for row in _numbers(results, power)]
    return pd.DataFrame(rows)


def power_cautions(parts: Sequence[PowerResults]) -> Iterator[str]:
    """Say what makes the simulated study easier than the real one, or unlike it."""
    if not parts[0].study.config.simulation.variation:
        yield (
            "Take care: every simulated subject has the same effect, which overstates the power of "
            "a paired comparison. Say how much it varies under simulation.variation."
        )
    for results in parts:
        yield from results.cautions


def power_report(parts: Sequence[PowerResults]) -> tuple[Report, Fields]:
    """Report how many subjects and trials it takes to find each true effect.

    Args:
        parts: A finished power analysis: of a model's parameters, of measures, or one of each.

    Returns:
        The report, and the same numbers for `--json`.
    """
    study = parts[0].study
    fewest = min(parts, key=lambda results: results.observers)
    shown = [(results, power) for results in parts for power in _most_important(results)]
    cautions = list(power_cautions(parts))
    report = Report(f"Power of study {study.config.study}", "These subjects are simulated.")
    report.findings += [*(_finding(*each) for each in shown), *cautions]
    sizes = dict.fromkeys((fewest.sizes[0], fewest.sizes[-1]))
    errors = listed(f"{fewest.standard_error(size):.2f} for {size} subjects" for size in sizes)
    report.findings.append(
        f"The studies were drawn from {fewest.observers:,} simulated subjects{_per_group(fewest)}, "
        f"so a power has a standard error of up to {errors}. A larger --observers lowers that."
    )
    report.heading("Power")
    caption = "The share of simulated studies that find each true effect or difference."
    titles = [capitalised(_name(*each)) for each in shown]
    report.figure("power", caption, [_panel(*each) for each in shown], titles)
    caption = (
        "The power for every true effect, and then for every true pairwise difference, by the "
        "numbers of trials and subjects."
    )
    report.table("power", caption, power_table(parts))
    report.heading("Methods")
    report.text(
        "The typical simulated subject had the parameters of simulation.rehearsal in the config, "
        f"or else the middle of each grid. {_how_subjects_differ(study)}"
    )
    for results in parts:
        report.text(
            f"{results.observers:,} simulated subjects{_per_group(results)} did every condition. "
            f"{results.method}"
        )
    report.text(
        "Studies of each size were drawn from the subjects with replacement, and were given the "
        "analysis's own tests, on logarithms wherever it uses those. An effect counted as found if "
        "p < .05 and its sign, if it has one, was right. So did a difference between two "
        "conditions, after Holm's adjustment over that factor's pairs."
    )
    numbers: Fields = {"observers": fewest.observers, "effects": [], "power": []}
    for results in parts:
        for power in results.powers:
            key = "effects" if isinstance(power.test, Effect) else "power"
            numbers[key] += [_json_names(power) | row for row in _numbers(results, power)]
    return report, numbers | {"warnings": cautions}


def _table_names(results: PowerResults, power: Power) -> Fields:
    test = power.test
    names: Fields = {"name": power.truth.quantity.name}
    if isinstance(test, Difference):
        names |= {"test": "pair", "effect": test.factor, "first": test.first, "second": test.second}
        return names | {"within": Naming(results.study.config).cell(test.cell) or None}
    kind = "interaction" if test.factors[1:] else "trend" if test.trend else "main effect"
    names |= {"test": kind, "effect": test.name, "first": None, "second": None}
    if kind == "main effect" and test.between:
        names["first"], names["second"] = test.between[test.name]
    return names | {"within": None}


def _numbers(results: PowerResults, power: Power) -> Iterator[Fields]:
    scale = None if np.isnan(power.size) else power.truth.quantity.scale
    for (length, size), share in np.ndenumerate(power.share_found):
        study = {"trials": results.lengths[length], "subjects": results.sizes[size]}
        yield {"scale": scale, "size": power.size, **study, "power": float(share)}


def _json_names(power: Power) -> Fields:
    test = power.test
    quantity = power.truth.quantity
    if isinstance(test, Effect):
        return {"parameter": quantity.name, "effect": test.name}
    cell = {**test.cell, test.factor: test.first}
    first = next(mean.estimate for mean in power.truth.population if mean.cell == cell)
    return {
        "parameter": quantity.name,
        "factor": test.factor,
        "between": [test.first, test.second],
        "within": dict(test.cell),
        "difference": first * (power.size - 1) if quantity.log else power.size,
    }


def _most_important(results: PowerResults) -> list[Power]:
    """The effects that a report words, and then each factor's largest pair, if that is news."""
    factors = results.layout.factors
    days = {name for name, axis in trend_axes(results.layout).items() if axis.in_time}
    tests = [(p.truth.quantity, p.test) for p in results.powers]
    trends = {
        (q, test.factors) for q, test in tests if isinstance(test, Effect) and test.trend in days
    }
    effects = []
    pairs: dict[object, list[Power]] = {}
    for power, (quantity, test) in zip(results.powers, tests, strict=True):
        if isinstance(test, Difference):
            if factors[1:] or len(power.truth.cells) > 2:
                pairs.setdefault((quantity, test.factor), []).append(power)
        elif test.trend or (quantity, test.factors) not in trends:
            effects.append(power)

    def magnitude(power: Power) -> float:
        return float(abs(np.log(power.size) if power.truth.quantity.log else power.size))

    return [*effects, *(max(each, key=magnitude) for each in pairs.values())][:_MOST_SHOWN]


def _finding(results: PowerResults, power: Power) -> str:
    wanted = results.study.config.simulation.success_rate
    subjects = f"subjects{_per_group(results)}"
    enough: dict[int, str] = {}  # more trials are worth naming only if they save subjects
    for trials, reached in zip(results.lengths, power.share_found >= wanted, strict=True):
        size = results.sizes[int(reached.argmax())]
        if reached.any() and all(size < other for other in enough):
            enough[size] = f"{size} {subjects} with {trials} trials"
    if enough:
        advice = f"{wanted:.0%} power requires {', or '.join(enough.values())} {results.trials_are}"
    else:
        advice = (
            f"{results.sizes[-1]} {subjects} with {results.lengths[-1]} trials "
            f"{results.trials_are} give only {power.share_found[-1, -1]:.0%} power"
        )
    if np.isnan(power.size) or (isinstance(power.test, Effect) and power.test.factors[2:]):
        return sentence(f"for {_name(results, power)}, {advice}")
    return sentence(f"for {_name(results, power)} ({_size(results, power)}), {advice}")


def _name(results: PowerResults, power: Power) -> str:
    """Name a test, as "the trend of threshold over days"."""
    naming = Naming(results.study.config)
    words = power.truth.quantity.words
    test = power.test
    if isinstance(test, Difference):
        levels = listed(naming.level(test.factor, level) for level in (test.first, test.second))
        return f"the difference in {words} between {levels} {naming.where(test.cell)}".strip()
    factors = [naming.words(name) for name in test.factors if name != test.trend]
    if not test.trend:
        return f"the {'interaction' if factors[1:] else 'effect'} of {listed(factors)} on {words}"
    axis = trend_axes(results.layout)[test.trend]
    along = f"{axis.per}s" if axis.in_time else naming.words(test.trend)
    trend = f"the trend of {words} over {along}"
    return f"the effect of {listed(factors)} on {trend}" if factors else trend


def _size(results: PowerResults, power: Power) -> str:
    """Word a true size, as "a factor of 0.8 a day"."""
    naming = Naming(results.study.config)
    quantity = power.truth.quantity
    test = power.test
    size = number(power.size) if quantity.log else with_unit(power.size, quantity.unit)
    if isinstance(test, Effect) and test.trend:
        axis = trend_axes(results.layout)[test.trend]
        step = f"a {axis.per}" if axis.in_time else f"for each {axis.per}"
        slope = f"a factor of {size} {step}" if quantity.log else f"{size} {step}"
        return f"trends that differ by {slope}" if test.factors[1:] else slope
    if isinstance(test, Difference):
        factor = test.factor
        levels = (test.first, test.second)
    elif test.factors[1:]:
        return f"a {quantity.scale} of {quantity.scale}s of {size}"
    else:
        ((factor, levels),) = test.between.items()
    first, second = (naming.where({factor: level}) for level in levels)
    if quantity.log:
        return f"{size} times as high {second} as {first}"
    size = with_unit(abs(power.size), quantity.unit)
    direction = quantity.directions[0 if power.size > 0 else 1]
    return f"{size} {direction} {second} than {first}"


def _panel(results: PowerResults, power: Power) -> Draw:
    curves = {
        trials: {"subjects": results.sizes, "estimate": shares}
        for trials, shares in zip(results.lengths, power.share_found, strict=True)
    }
    return partial(
        plot_lines,
        stacked("trials", curves),
        "subjects",
        "trials",
        reference=results.study.config.simulation.success_rate,
        y_label="Power",
        y_limits=PROBABILITY,
        labels={
            "subjects": f"Subjects{_per_group(results)}",
            "trials": f"Trials {results.trials_are}",
        },
    )


def _how_subjects_differ(study: Study) -> str:
    """Word what `SimulatedPopulation.parameters` does with `spread` and `variation`."""
    population = SimulatedPopulation(study)
    spreads = [population.session_entry(name).spread for name in study.config.sessions or [""]]
    variation = study.config.simulation.variation
    names = dict.fromkeys(name for each in (*spreads, variation) for name in each)

    def sds_in_words(by_cell: Sequence[Mapping[str, float]]) -> list[str]:
        phrases = []
        for name in names:
            sds = sorted({cell.get(name, 0) for cell in by_cell})
            scale = f"the natural logarithm of {name}" if population.is_logarithmic(name) else name
            if len(sds) > 1:
                phrases.append(f"{sds[0]:g} to {sds[-1]:g} (by session) in {scale}")
            elif sds[0]:
                phrases.append(f"{sds[0]:g} in {scale}")
        return phrases

    sentences = []
    if sds := sds_in_words(spreads):
        sentences.append(
            "Each subject differed from those values by a normally distributed amount that was "
            f"constant throughout the study, with an SD of {listed(sds)}."
        )
    if sds := sds_in_words([variation]):
        sentences.append(
            "A new normal deviate was added for each subject in each condition, day and session, "
            f"with an SD of {listed(sds)}."
        )
    if reflected := sorted(filter(population.is_reflected, names)):
        sentences.append(f"Negative values of {listed(reflected)} were reflected at 0.")
    return " ".join(sentences) or "Every subject had exactly those values."


def _per_group(results: PowerResults) -> str:
    return " in each group" if results.groups > 1 else ""
