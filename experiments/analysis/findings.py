"""A study's fits and its population in words, the most pressing first."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from engine import Model
from engine.group.hierarchy import CONVERGED
from engine.inference.censoring import opened
from engine.inference.rates import RejectedRate
from engine.inference.sharing import RatioTest
from experiments.analysis.comparison_findings import MOST_CELLS, in_cell
from experiments.analysis.fits import ModelComparison
from experiments.analysis.flaws import flaw_findings
from experiments.analysis.population import Population
from experiments.analysis.results import Results
from experiments.reports.wording import (
    counted,
    estimate,
    factor,
    listed,
    p_value,
    probability,
    sentence,
    with_interval,
)

_MOST_NAMED = 6


def rejected_rates(results: Results) -> Iterator[str]:
    """Report each guess or lapse rate that anyone's data put elsewhere than the model allows."""
    for name, has_range in product(("guess", "lapse"), (False, True)):
        found = [
            (result, rate)
            for result in results.every
            for rate in result.rejected
            if (rate.name, rate.has_range) == (name, has_range)
        ]
        if not found:
            continue
        limit = found[0][1].fixed
        cases = "; ".join(_freed(results, result, rate) for result, rate in found[:_MOST_NAMED])
        if found[_MOST_NAMED:]:
            cases += f"; and likewise for {len(found) - _MOST_NAMED} more"
        if held := _held_at_limits(results, [result for result, _ in found]):
            cases += (
                f". But {listed(held)} {'lie' if held[1:] else 'lies'} at a limit of its range, "
                "which can look the same, so widen that first"
            )
        if has_range:
            yield (
                f"The {name} rate seems to exceed its range, which ends at {limit:g}: set free, it "
                f"is {cases}. Estimates are biased if the rate's range is too narrow, so widen it."
            )
        else:
            yield (
                f"The data reject the {name} rate, which is fixed at {limit:g}: they put it at "
                f"{cases}. A wrong rate biases the estimates, so correct it in the config, or "
                "give it a range."
            )


def _held_at_limits(results: Results, fits: Sequence[ModelComparison]) -> list[str]:
    """The parameters, rates aside, whose estimate is on a bound in all of these fits."""
    held = []
    for result in fits:
        model = results.design.model(result.best)
        units = zip(model.free, result.fits[result.best].unit, strict=True)
        on_bound = {p.name for p, unit in units if min(unit, 1 - unit) < 1e-6}
        held.append(on_bound - results.roles(model).rates)
    return [results.config.words(name) for name in sorted(set.intersection(*held))]


def _freed(results: Results, result: ModelComparison, rate: RejectedRate) -> str:
    """A rate's value when it is set free, and what that does to the sensitivity."""
    text = f"{rate.estimate:.2g}"
    if result.sample.label:
        text += f" for {result.sample.name}"
    text += f" ({p_value(rate.p)})"
    before = result.fits[result.best].parameters
    changes = [
        f"{results.config.words(name)} {rate.refitted[name]:.3g} in place of {before[name]:.3g}"
        for name in sorted(results.roles(results.design.model(result.best)).sensitivity)
    ]
    return f"{text}, which makes {listed(changes)}" if changes else text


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


def flaws(results: Results) -> list[str]:
    """Name everyone whose answers ignore the stimulus or the task, or whom no model describes."""
    flawed: dict[str, ModelComparison] = {}
    for observer in results.observers:
        if len({result.finding for result in observer.results}) == 1:
            flawed[observer.name] = observer.results[0]
        else:
            flawed |= {result.sample.name: result for result in observer.results}
    found = flaw_findings(
        {name: result.flaw for name, result in flawed.items() if result.flaw},
        {name: result.finding for name, result in flawed.items()},
    )
    if kept := results.included_on_request:
        found.append(f"As asked, group results count {listed(kept)} all the same, and may mislead.")
    return found


def verdict(results: Results, result: ModelComparison) -> str:
    """Say which model one sample favours, and give its estimates."""
    config = results.config
    opening = f"{result.sample.name} ({counted(result.sample.data.trials, 'trial')})"
    if result.flaw == "misfit" or (result.flaw and not result.counted):
        return f"{opening}: {result.finding}."
    if not result.fits:
        return f"{result.sample.name}: no fit exists, because {result.reason}."
    if result.at_floor:
        own = sorted(results.sensitivity - {*results.settings.shared})
        limits = [_estimate(results, result, results.model, name) for name in own]
        return f"{opening}: {result.finding}{', so ' + listed(limits) if limits else ''}."
    model, best = results.design.model(result.best), result.fits[result.best]
    estimates = [_estimate(results, result, model, name) for name in best.intervals]
    fixed = [f"{config.words(p.name)} fixed at {p.low:g}" for p in model.parameters if not p.free]
    values = listed(estimates or ["nothing is free"]) + (f", with {listed(fixed)}" if fixed else "")
    if len(result.fits) == 1:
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


def _estimate(results: Results, result: ModelComparison, model: Model, name: str) -> str:
    config, fitted = results.config, result.fits[model.name]
    roles = results.roles(model)
    side = "" if name in roles.rates else result.open_side(model.name, roles, name)
    if side == "both":
        return f"{config.words(name)} is not determined"
    value, (low, high) = fitted.parameters[name], fitted.intervals[name]
    limit = high if side == "above" else low
    if not side:
        text = with_interval(value, low, high, config.unit(name))
    elif result.at_floor or result.all_alike or math.isclose(value, limit, rel_tol=1e-4):
        text = estimate(value, *opened(low, high, side), config.unit(name))
    else:
        ends = f"{low:.3g} to {high:.3g} or more"
        if side == "below":
            ends = f"{low:.3g} or less to {high:.3g}"
        text = f"{value:.3g} {config.unit(name)}".strip() + f" ({ends})"
    return f"{config.words(name)} is {text}"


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
            in_cell(config, cell, estimate(mean, low, high, config.unit(name)))
            for cell, (mean, low, high) in zip(population.cells, found.means.T, strict=True)
            if not math.isnan(mean)
        ]
        if means:
            parts.append(f"{config.words(name)} is {listed(means)}")
            spreads.append(f"{found.spreads[0, 0]:.2g}")
    used = results.counted if results.sensitivity else results.above_floor
    subjects = counted(len({results.layout.subject_of(r.sample) for r in used}), "subject")
    if parts and len(population.cells) <= MOST_CELLS:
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


def doubts(results: Results) -> Iterator[str]:
    """Count the fits that have cautions or do not exist, where each is not reported by itself."""
    found = Counter(c.summary for result in results.counted for c in results.cautions(result))
    if found:
        parts = "; ".join(f"{summary} ({count})" for summary, count in found.most_common())
        yield (
            f"Take care with some of the {len(results.counted)} fits: {parts}. The table of "
            "cautions names them."
        )
    if missing := [r.sample.name for r in results.every if not r.fits and not r.flaw]:
        yield f"No fit exists for {'; '.join(missing)}: see the table of cautions."
