"""The report's findings and sections, which `analyze` and `fit` share."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from engine.inference.thresholds import JND, PSE
from engine.rules import RULES
from experiments.analysis import (
    comparison_findings,
    courses,
    findings,
    omissions,
    quantities,
    tables,
)
from experiments.analysis.curves import condition_panels, rival_panels
from experiments.analysis.estimate_figures import estimate_panels
from experiments.analysis.fits import HeldOutPrediction, Observer
from experiments.analysis.population import Population, population_of
from experiments.analysis.quantities import Difference, Quantity
from experiments.analysis.results import Results
from experiments.config.schema.study import StudyConfig
from experiments.reports.panels import Panel
from experiments.reports.report import Fields, Report
from experiments.reports.stimuli import stimulus_panels

MOST_DRAWN = 200  # observers who get figures of their own
_MOST_LISTED = 12  # samples whose verdicts stand among the findings, if there is no population
_EACH_SUBJECT = "faint marks are single subjects"
Section = Callable[[Report, Results], None]  # adds a paper's own figures, if they apply


def add_results(
    report: Report, results: Results, seed: int = 0, extra_sections: Sequence[Section] = ()
) -> Fields:
    """Add the findings, and the sections on the estimates and the models. Give the main numbers."""
    config, model, population = results.config, results.model, population_of(results, seed)
    parameters, measures = quantities.parameters(results, model), list(quantities.measures(results))
    main = [q for q in parameters if q.name not in results.roles(model).rates]
    plain = _at_one_setting(results, measures)
    listed = len(results.every) <= (3 if population else _MOST_LISTED)
    _add_opening(report, results, population, listed)
    alone = len(results.counted) == 1 and results.counted[0].flaw not in ("misfit", "flat")
    if results.settings.levels or alone or (population and len(population.cells) == 1):
        report.findings += [
            line for quantity in plain for line in comparison_findings.averages(config, quantity)
        ]
    report.heading("Results")
    _add_figures(report, results, main, population, measures)
    if results.above_floor:
        for add_section in extra_sections:
            add_section(report, results)
    varying = [q for q in parameters if q.name not in results.settings.shared]
    worded = _worded(results, parameters, measures)
    numbers = add_comparisons(report, config, varying, measures, worded)
    if results.every[1:]:
        _add_omissions(report, results, worded)
    for rival in (rival for rival in results.design.models if rival is not model):
        own = (
            q
            for q in quantities.parameters(results, rival)
            if q.name not in results.settings.shared
        )
        numbers["differences"] += [
            tables.difference_json(d) for q in own for d in quantities.differences_of(q)
        ]
    if not listed:
        report.findings += [*findings.fixed_values(results), *findings.doubts(results)]
    _add_estimates(report, results, population, measures)
    _add_models(report, results)
    return numbers | {
        "groups": [tables.group_json(results, result) for result in results.every],
        "random_effects": tables.random_effect_rows(results),
        "population": population and tables.population_json(results, population),
        "tests": tables.ratio_test_rows(results),
        "left_out_subjects": {o.name: o.left_out for o in results.observers if o.left_out},
    }


def _at_one_setting(results: Results, measures: Sequence[Quantity]) -> list[Quantity]:
    """The measures that are not also drawn against another dimension."""
    return [q for q in measures if q.cells and len(q.cells[0]) == len(results.layout.levels)]


def _worded(
    results: Results, parameters: Sequence[Quantity], measures: Sequence[Quantity]
) -> list[Quantity]:
    """The quantities whose comparisons are findings."""
    worded = [q for q in parameters if q.name not in {*results.settings.shared, *results.nuisance}]
    if results.settings.levels:
        worded += [q for q in _at_one_setting(results, measures) if q.name not in (PSE, JND)]
    return worded


def _add_omissions(report: Report, results: Results, worded: Sequence[Quantity]) -> None:
    """Say in the Methods text what was left out, and give the main result with it left in."""
    said = [*omissions.exclusion_methods(omissions.left_out_of(results))]
    everyone = results.with_everyone()
    if results.counted and len(everyone.counted) > len(results.counted):
        whole = _worded(
            everyone,
            quantities.parameters(everyone, everyone.model),
            list(quantities.measures(everyone)),
        )
        said += add_result_with_everyone(report, results.config, worded, whole)
    said += omissions.floor_methods(results)
    said += [line for quantity in worded for line in omissions.censoring(quantity)]
    if said:
        report.methods.append(" ".join(said))


def add_result_with_everyone(
    report: Report, config: StudyConfig, counted: Sequence[Quantity], whole: Sequence[Quantity]
) -> list[str]:
    """Add the main finding as it would be if no one were left out, and give it.

    Args:
        report: Gains the finding.
        config: The study.
        counted: The quantities of the findings, from those who count.
        whole: The same, from everyone.
    """

    def least_p(quantity: Quantity) -> float:
        return min((d.adjusted_p for d in quantities.differences_of(quantity)), default=1.0)

    # The main one is the first that differs, with or without them.
    differing = {q.name for q in (*counted, *whole) if least_p(q) < 0.05}
    lines = []
    for quantity in ([q for q in whole if q.name in differing] or whole)[:1]:
        rate = quantities.learning_rate(quantity)
        compared = list(
            comparison_findings.compared(config, quantities.differences_of(rate or quantity))
        )
        if rate and not compared:
            compared = [comparison_findings.learning(config, quantity, rate)]
        for line in compared or comparison_findings.averages(config, quantity):
            lines.append(f"With no one left out: {line}")
    report.findings += lines
    return lines


def add_comparisons(
    report: Report,
    config: StudyConfig,
    parameters: Sequence[Quantity],
    measures: Sequence[Quantity],
    worded: Sequence[Quantity],
) -> Fields:
    """Add the differences and learning rates of some quantities, and findings for the `worded`."""
    found: dict[str, list[Difference]] = {
        key: []
        for key in ("differences", "measure_differences", "interactions", "learning_differences")
    }
    rates = []
    for quantity in (*parameters, *measures):
        own, crossed = quantities.differences_of(quantity), quantities.interactions_of(quantity)
        rate = quantities.learning_rate(quantity)
        of_rate = quantities.differences_of(rate) if rate else []
        found["differences" if quantity in parameters else "measure_differences"] += own
        found["interactions"] += crossed
        found["learning_differences"] += of_rate
        rates += [rate] if rate else []
        if quantity in worded and rate:
            report.findings += [
                comparison_findings.learning(config, quantity, rate),
                *comparison_findings.compared(config, of_rate),
            ]
            own = [
                d
                for d in own
                if not d.contrast.within.get(quantities.DAY, d.contrast.factor == quantities.DAY)
            ]
        if quantity in worded:
            report.findings += comparison_findings.compared(config, own)
            report.findings += [
                comparison_findings.interaction(config, d) for d in crossed if d.adjusted_p < 0.05
            ]
            report.findings += omissions.censoring(quantity)
    for key, caption in _CAPTIONS.items():
        report.table(key, caption, [tables.difference_row(one) for one in found[key]])
    caption = "The slope of a line through each subject's days; of the logarithm, if that is drawn."
    report.table("learning-rates", caption, learning := tables.average_rows(rates))
    report.table(
        "own-differences",
        "Each subject's own differences.",
        list(tables.own_differences(found["differences"])),
    )
    caption = (
        "Estimates that the data bound from one side only, and fits that say nothing about a "
        "quantity."
    )
    report.table("censored", caption, list(omissions.censoring_rows([*parameters, *measures])))
    return {key: list(map(tables.difference_json, own)) for key, own in found.items()} | {
        "learning": learning
    }


_CAPTIONS = {
    "differences": "Differences, in the population if there are several subjects; for a quantity "
    "on a logarithmic grid, ratios. The adjusted p allows for a quantity's other comparisons on "
    "that factor.",
    "measure_differences": "Differences in what is read off the curves.",
    "interactions": "How a difference changes with another factor.",
    "learning_differences": "Differences in the daily change.",
}


def add_observers(report: Report, results: Results) -> None:
    """Add each observer's verdicts and figures, folded away."""
    report.heading("Each subject" if results.layout.subject else "Each fit")
    for place, observer in enumerate(results.observers):
        with report.folded(": ".join(filter(None, [observer.name, observer.left_out]))):
            for result in observer.results:
                report.text(findings.verdict(results, result))
            if place < MOST_DRAWN:
                figure = partial(report.figure, pdf=place < results.settings.subject_pdfs)
                for name, caption, panels in _own_figures(results, observer):
                    figure(f"{name}-{observer.name}", caption, panels)


def _add_opening(
    report: Report, results: Results, population: Population | None, listed: bool
) -> None:
    report.findings += [*findings.rejected_rates(results), *findings.flaws(results)]
    report.findings += findings.sharing(results)
    if results.every[1:]:
        gone = list(omissions.left_out_of(results))
        report.findings += omissions.exclusion_findings(gone, not results.counted)
        report.findings += omissions.floor_findings(results)
    report.findings += findings.commonest_model(results)
    if population:
        report.findings += findings.population_means(results, population)
    if listed:
        sound = (r for r in results.every if not r.flaw or (r.counted and r.flaw != "misfit"))
        report.findings += [findings.verdict(results, result) for result in sound]


def _add_figures(
    report: Report,
    results: Results,
    parameters: Sequence[Quantity],
    population: Population | None,
    measures: Sequence[Quantity],
) -> None:
    config, model, factors = results.config, results.model, results.layout.factors
    shown = results.counted or [result for result in results.every if result.sample.data.trials]
    several = f" Bold marks are the population's; {_EACH_SUBJECT}." * bool(population)
    censored = " A triangle is a censored estimate, which may lie further that way."
    if several and factors and any(q.censored for q in (*parameters, *measures)):
        several += censored
    estimates = [
        panel
        for quantity in parameters
        for panel in estimate_panels(
            config, quantity, population.of(quantity.name, quantity.cells) if population else None
        )
    ]
    thresholds = [panel for q in measures if any(q.cells) for panel in estimate_panels(config, q)]
    if len(shown) == 1:
        curves = _curve_caption(shown[0].held_out), rival_panels(results, shown[0])
    else:
        pooled = f" Points pool the subjects' trials, bold curves are means, and {_EACH_SUBJECT}."
        caption = f"The data, with 95% intervals, against the {model.name} model."
        curves = caption + pooled * bool(population), condition_panels(results, shown, model)
    figures = {
        "estimates": (
            f"The {model.name} model's estimates, with 95% intervals." + several * bool(factors),
            estimates,
        ),
        "thresholds": (
            f"Read off the {model.name} model's curves, with 95% intervals."
            + several.replace("the population's", "means"),
            thresholds,
        ),
        "curves": curves,
    }
    # The study's question comes first: what differs by condition, or else along a dimension.
    for name in (
        ("estimates", "curves", "thresholds") if factors else ("thresholds", "curves", "estimates")
    ):
        caption, panels = figures[name]
        report.figure(name, caption, panels, 2 if len(panels) == 4 else 3)


def _add_estimates(
    report: Report, results: Results, population: Population | None, measures: Sequence[Quantity]
) -> None:
    report.heading("Estimates")
    if population:
        caption = (
            f"The population under the {results.model.name} model. R-hat should be below 1.05."
        )
        report.table("population", caption, tables.population_rows(results, population))
        report.table(
            "mean-thresholds",
            "What is read off the curves, averaged over subjects.",
            tables.average_rows(measures),
        )
    for name, caption, rows in (
        (
            "parameters",
            "Maximum-likelihood estimates, with their intervals.",
            tables.parameter_rows(results, population),
        ),
        (
            "thresholds",
            "What is read off each curve. An infinite value lies out of range.",
            tables.measure_rows(results),
        ),
        (
            "tests",
            "Likelihood-ratio tests, for each observer, of one value against one for each "
            "condition.",
            tables.ratio_test_rows(results),
        ),
        ("cautions", "Fits that should not be taken at face value.", tables.caution_rows(results)),
    ):
        report.table(name, caption, list(rows))


def _add_models(report: Report, results: Results) -> None:
    models = list(results.config.models)
    report.heading("Models")
    report.table(
        "random-effects",
        "Random-effects model selection. The exceedance probability is that a model is the most "
        "common; the protected one allows that all may be equally common.",
        [{"model": name} | row for name, row in tables.random_effect_rows(results).items()],
    )
    caption = "Model probabilities over the trials of each method, as a live session has them"
    caption += ": mean ± SEM." if results.above_floor[1:] else "."
    report.figure(
        "probabilities-group", caption, courses.course_panels(models, results.above_floor)
    )
    caption = "The probabilities at the end of each method's trials: means, and single subjects."
    report.figure("final-probabilities", caption, courses.final_panel(models, results.above_floor))
    report.table(
        "final-probabilities",
        "Each subject's probabilities at the end of each method's trials.",
        courses.final_rows(results),
    )
    report.table(
        "model-comparison",
        "Probability and evidence are over the continuous priors, with the grid's beside them: a "
        "coarse grid overstates certainty. Each Bayes factor is against the strongest other model. "
        "A small absolute-fit p means that the model does not describe the data.",
        list(tables.model_rows(results)),
    )


def _own_figures(results: Results, observer: Observer) -> Iterator[tuple[str, str, list[Panel]]]:
    """Yield each one's name, caption and panels."""
    own = [result for result in observer.results if result.sample.data.trials]
    if len(own) == 1:
        yield "curves", _curve_caption(own[0].held_out), rival_panels(results, own[0], 3)
    elif own:
        caption = f"The data, with 95% intervals, against the {results.model.name} model."
        yield "curves", caption, condition_panels(results, own, results.model)
    caption = "Model probabilities over the trials of each method."
    yield "probabilities", caption, courses.course_panels(list(results.config.models), own)
    used = list(dict.fromkeys(rule for result in own for rule in result.sample.by_rule))
    comparing_models = [rule for rule in used if getattr(RULES.get(rule), "about_model", False)]
    for rule in comparing_models or used[:1]:
        parts = [r.sample.by_rule[rule].stimuli for r in own if rule in r.sample.by_rule]
        stimuli = np.vstack([np.column_stack(list(part.values())) for part in parts])
        caption = (
            f"The stimuli of the {rule} trials{', one condition after another' * bool(parts[1:])}."
        )
        caption += " A bubble's area is its number of trials." * (stimuli.shape[1] > 1)
        yield f"stimuli-{rule}", caption, stimulus_panels(results.config, stimuli)


def _curve_caption(held_out: HeldOutPrediction | None) -> str:
    if held_out:
        return (
            f"The {held_out.predicted} trials, with 95% intervals, against models fitted to the "
            f"{held_out.fitted_to} trials only."
        )
    return "The data, with 95% intervals, against the fitted models."
