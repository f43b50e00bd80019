"""A study's results in words, the most pressing first."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from engine.inference.differences import Cell
from engine.inference.hierarchy import CONVERGED
from engine.inference.screening import Flaw
from engine.inference.sharing import RatioTest
from experiments.analysis.fits import Compared
from experiments.analysis.flaws import FLAWS, flaw_findings
from experiments.analysis.naming import cell_words, level_words
from experiments.analysis.population import Population
from experiments.analysis.quantities import Difference, Quantity
from experiments.analysis.results import Results
from experiments.config.design import DesignConfig
from experiments.reports.wording import (
    counted,
    factor,
    listed,
    p_value,
    probability,
    sentence,
    with_interval,
)

_MOST_CELLS = 4  # whose means are listed in a sentence
_MOST_DIFFERENCES = 3
_MOST_NAMED = 6


def rejected_rates(results: Results) -> Iterator[str]:
    """Report each fixed guess or lapse rate that anyone's data reject."""
    for name in ("guess", "lapse"):
        found = [(r, rate) for r in results.every for rate in r.rejected if rate.name == name]
        if found:
            asked = "; ".join(f"{rate.estimate:.2g} for {r.sample.name}" for r, rate in found)
            yield (
                f"The data reject the {name} rate, which is fixed at {found[0][1].fixed:g}: they "
                f"put it at {asked.replace(' for All trials', '')} "
                f"({p_value(max(rate.p for _, rate in found))}). Estimates that assume it are "
                "biased, so correct it in the config, or give it a range."
            )


def sharing(results: Results) -> Iterator[str]:
    """Say what was shared between conditions, and if the data speak against that."""
    for name in results.settings.shared:
        tests = [o.tests[name] for o in results.observers if name in o.tests and not o.left_out]
        total = RatioTest(sum(t.deviance for t in tests), sum(t.freedom for t in tests))
        if tests:
            doubt = (
                f", but the data reject that ({p_value(total.p)}), so the other estimates are "
                "biased"
            )
            yield sentence(
                f"{results.config.words(name)} was shared between "
                f"conditions{doubt * (total.p < 0.01)}"
            )


def out_of_range(results: Results) -> Iterator[str]:
    """Say where a threshold that was asked for is missing from the means."""
    found = [m for result in results.counted for m in result.measures.get(results.model.name, ())]
    for name, count in Counter(m.name for m in found if math.isinf(m.value)).items():
        total = sum(m.name == name for m in found)
        yield (
            f"The {name} lies out of range on {count} of {total} curves, which are left out of it."
        )


def flaws(results: Results) -> list[str]:
    """Name everyone whose answers mean nothing, and say who is left out."""
    flawed: dict[str, Flaw] = {}
    for observer in results.observers:
        kinds = {result.flaw for result in observer.results}
        if len(kinds) == 1 and (flaw := kinds.pop()):
            flawed[observer.name] = flaw
        else:
            flawed |= {r.sample.name: r.flaw for r in observer.results if r.flaw}
    kept = [o.name for o in results.observers if any(r.flaw and r.counted for r in o.results)]
    insisted = (
        [f"As asked, group results count {listed(kept)} all the same, and may mislead."]
        if kept
        else []
    )
    return flaw_findings(flawed) + insisted


def left_out(names: Sequence[str], total: int) -> list[str]:
    """Say who stays out of group results, if there is a group."""
    if not names or total < 2:
        return []
    who = (
        f"All {total} are left out, so there are no"
        if len(names) == total
        else f"{listed(names)} {'are' if names[1:] else 'is'} left out of"
    )
    return [
        f"{who} group results. To count a subject whose answers look meaningless, add --include ID."
    ]


def verdict(results: Results, result: Compared) -> str:
    """Say which model one sample favours, and give its estimates."""
    config = results.config
    opening = f"{result.sample.name} ({counted(result.sample.data.trials, 'trial')})"
    if result.flaw and not result.counted:
        return f"{opening}: {FLAWS[result.flaw].finding}."
    if not result.verdicts:
        return f"{result.sample.name}: no fit exists, because {result.reason}."
    model, best = results.design.model(result.best), result.verdicts[result.best]
    estimates = [
        f"{config.words(name)} is {with_interval(best.parameters[name], *ends, config.unit(name))}"
        for name, ends in best.intervals.items()
    ]
    fixed = [f"{config.words(p.name)} fixed at {p.low:g}" for p in model.parameters if not p.free]
    values = listed(estimates or ["nothing is free"]) + (f", with {listed(fixed)}" if fixed else "")
    if len(result.verdicts) == 1:
        text = f"{opening}: under the {model.name} model, {values}."
    else:
        lead = result.log_bayes_factor(model.name)
        strength = "strongly favour" if lead > math.log(20) else "favour"
        if lead <= math.log(3):
            strength = "do not tell the models apart; they lean to"
        text = (
            f"{opening}: the data {strength} the {model.name} model (probability "
            f"{probability(best.probability)}, Bayes factor {factor(lead)} over the next). "
            f"Under it, {values}."
        )
    doubts = list(map(str, results.cautions(result)))
    return f"{text} Take care: {'; '.join(doubts)}." if doubts else text


def commonest_model(results: Results) -> Iterator[str]:
    """Say which model most observers follow, if there are several of both."""
    effects = results.random_effects
    if effects and min(effects.membership.shape) > 1:
        best = int(effects.protected.argmax())
        yield (
            f"Across all {len(effects.membership)}, the {results.design.models[best].name} model "
            f"{'is' if effects.protected[best] > 0.9 else 'may be'} the most common (protected "
            f"exceedance probability {probability(effects.protected[best])})."
        )


def population_means(results: Results, population: Population) -> Iterator[str]:
    """Give the population's parameters, if there are few enough conditions to list."""
    config, model, parts, spreads = results.config, results.model, [], []
    for name, found in population.parameters.items():
        if name in results.nuisance:
            continue
        if found.r_hat >= CONVERGED:
            yield (
                f"Take care: the chains did not converge for {config.words(name)} (R̂ = "
                f"{found.r_hat:.2f}), so its population figures are rough."
            )
        means = [
            _in(config, cell, with_interval(mean, low, high, config.unit(name)))
            for cell, (mean, low, high) in zip(population.cells, found.means.T, strict=True)
        ]
        parts.append(f"{config.words(name)} is {listed(means)}")
        spreads.append(f"{found.spreads[0, 0]:.2g}")
    subjects = counted(
        len({results.layout.subject_of(r.sample) for r in results.counted}), "subject"
    )
    if parts and len(population.cells) <= _MOST_CELLS:
        spread = f" Between subjects, the {'SDs are' if parts[1:] else 'SD is'} {listed(spreads)}."
        yield (
            f"In the population ({subjects}, {model.name} model), {'; '.join(parts)}."
            + spread * (len(population.cells) == 1)
        )


def fixed_values(results: Results) -> Iterator[str]:
    """Say what the leading model takes as given."""
    model, words = results.model, results.config.words
    fixed = [f"{words(p.name)} was fixed at {p.low:g}" for p in model.parameters if not p.free]
    if fixed and results.counted:
        yield f"In the {model.name} model, {listed(fixed)}."


def averages(config: DesignConfig, quantity: Quantity) -> Iterator[str]:
    """Give a quantity's means, if there are few enough cells to list."""
    if len(quantity.cells) <= _MOST_CELLS:
        means = listed(
            _in(config, cell, with_interval(*quantity.average(column), quantity.unit))
            for column, cell in enumerate(quantity.cells)
        )
        yield sentence(f"the {'mean ' * bool(quantity.subjects[1:])}{quantity.words} is {means}")


def compared(config: DesignConfig, found: Sequence[Difference]) -> Iterator[str]:
    """Give one quantity's clearest differences, or say that none is clear."""
    found = [difference for difference in found if not math.isnan(difference.adjusted_p)]
    if not found:
        return
    quantity, clear = found[0].quantity, [d for d in found if d.adjusted_p < 0.05]
    shown = clear if len(clear) <= _MOST_DIFFERENCES else sorted(clear, key=lambda d: d.mean.p)
    alone = ", in these subjects" if quantity.subjects[1:] else ""
    scope = "" if all(d.mean.of_population for d in clear or found) else alone
    if clear:
        more = len(clear) - _MOST_DIFFERENCES
        rest = (
            f"; the table has {more} more"
            if more > 0
            else "; no other difference is clear" * (len(found) > len(clear))
        )
        parts = "; ".join(_difference(config, d) for d in shown[:_MOST_DIFFERENCES])
        yield sentence(f"{quantity.words} is {parts}{scope}{rest}")
    elif len(found) == 1:
        mean, (first, second) = found[0].mean, _sides(config, found[0])
        size = with_interval(mean.value, mean.low, mean.high, quantity.unit)
        yield sentence(
            f"{quantity.words} shows no clear difference{scope}: {second} less {first} is {size}, "
            f"{_test(found[0])}"
        )
    else:
        yield sentence(
            f"{quantity.words} shows no clear difference in {len(found)} comparisons{scope}"
        )


def interaction(config: DesignConfig, found: Difference) -> str:
    """Say that a difference changes with another factor."""
    assert found.of
    first, second = (level_words(config, found.of.factor, level) for level in found.of.between)
    return sentence(
        f"the difference in {found.quantity.words}, {second} less {first}, is "
        f"{_difference(config, found)}"
    )


def learning(config: DesignConfig, quantity: Quantity, rate: Quantity) -> str:
    """Say how fast a quantity changes over days."""
    parts = []
    for column, cell in enumerate(rate.cells[:_MOST_NAMED]):
        value, low, high = (
            100 * np.expm1(end) if quantity.log else end for end in rate.average(column)
        )
        verb = "falls" if high < 0 else "rises" if low > 0 else "shows no clear trend"
        ends = (-value, -high, -low) if high < 0 else (value, low, high)
        size = with_interval(*ends, "% a day" if quantity.log else rate.unit).replace(" %", "%")
        parts.append(f"{_in(config, cell, verb)}, {'at' if low <= 0 <= high else 'by'} {size}")
    return sentence(f"over days, {quantity.words} {'; it '.join(parts)}")


def doubts(results: Results) -> Iterator[str]:
    """Count the fits that have cautions or do not exist, where each is not reported by itself."""
    found = Counter(c.summary for result in results.counted for c in results.cautions(result))
    if found:
        parts = "; ".join(f"{summary} ({count})" for summary, count in found.most_common())
        yield (
            f"Take care with some of the {len(results.counted)} fits: {parts}. The table of "
            "cautions names them."
        )
    if missing := [r.sample.name for r in results.every if not r.verdicts and not r.flaw]:
        yield f"No fit exists for {'; '.join(missing)}: see the table of cautions."


def _in(config: DesignConfig, cell: Cell, text: str) -> str:
    return f"{text} in {words}" if (words := cell_words(config, cell)) else text


def _test(found: Difference) -> str:
    """Its p, and how many subjects it rests on if some are missing."""
    mean, rows = found.mean, found.quantity.estimates.value
    sides = (found.contrast.first != 0) | (found.contrast.second != 0)
    missing = mean.subjects < np.isfinite(rows[:, sides]).any(axis=1).sum()
    used = (
        f", from the {counted(mean.subjects, 'subject')} with "
        f"{'both' if mean.paired else 'one only'}"
    )
    return (
        "adjusted " * (found.adjusted_p > mean.p) + p_value(found.adjusted_p) + used * bool(missing)
    )


def _sides(config: DesignConfig, found: Difference) -> list[str]:
    return [level_words(config, found.contrast.factor, level) for level in found.contrast.between]


def _difference(config: DesignConfig, found: Difference) -> str:
    mean, (first, second) = found.mean, _sides(config, found)
    ends = (mean.low, mean.high) if mean.value > 0 else (-mean.high, -mean.low)
    within = f", for {words}" if (words := cell_words(config, found.contrast.within)) else ""
    return (
        f"{'higher' if mean.value > 0 else 'lower'} in {second} than in {first}{within}, by "
        f"{with_interval(abs(mean.value), *ends, found.quantity.unit)}, {_test(found)}"
    )
