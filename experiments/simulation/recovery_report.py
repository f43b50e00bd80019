"""The report of a simulated study."""

from collections.abc import Sequence

import numpy as np

from engine.inference.proportions import Z95, wilson
from experiments.reports.panels import PROBABILITY, Panel, Series, Surface
from experiments.reports.report import Fields, Report, Row
from experiments.reports.stimuli import stimulus_panels
from experiments.reports.wording import counted, listed, share
from experiments.simulation import model_recovery
from experiments.simulation.parameter_recovery import (
    accuracy,
    accuracy_findings,
    add_accuracy,
    parameter_recovery,
)
from experiments.simulation.recovery import Recovery, evidence_points

_EXAMPLES = 4  # observers whose own trajectories are drawn
_SPECKS = 400  # observers drawn in a scatter plot
_WORDS = {
    "low": "95% low",
    "high": "95% high",
    "mean_trials_margin": "± trials",
    "bias_margin": "± bias",
    "rmse_margin": "± rmse",
}


def simulation_report(results: Recovery) -> tuple[Report, Fields]:
    """Give the report, and the same numbers for `--json`."""
    config = results.study.config
    numbers: Fields = {
        "recovery": model_recovery.recovery(results),
        "trials_needed": model_recovery.trials_needed(results),
        "confusion": model_recovery.confusion(results),
        "stopping": model_recovery.stopping(results),
        "probability_calibration": model_recovery.stated_against_right(results),
        "parameter_recovery": parameter_recovery(results),
        "accuracy": accuracy(results),
    }
    report = Report(f"{config.study}: a simulation of the design", "These results are simulated.")
    if len(results.models) > 1:
        for method in results.methods:
            report.findings += _findings(results, numbers, method)
        _add_recovery(report, results, numbers)
        _add_errors(report, results, numbers)
    else:
        report.findings += accuracy_findings(results, numbers["accuracy"])
    _add_parameters(report, results, numbers)
    _add_stimuli(report, results)
    report.heading("Methods")
    report.text(_method(results))
    return report, numbers | {
        "observers": results.observers,
        "trials": results.trials,
        "seed": results.seed,
    }


def _findings(results: Recovery, numbers: Fields, method: str) -> list[str]:
    settings, models = results.study.config.simulation, results.models
    own = {key: [row for row in rows if row["method"] == method] for key, rows in numbers.items()}
    found = listed(
        f"{share(int(results.found(method, truth)[-1]), results.observers)} of {truth}"
        for truth in models
    )
    needed = listed(
        f"{row['trials'] or f'over {results.trials}'} for {row['true_model']}"
        for row in own["trials_needed"]
    )
    total = len(models) * results.observers
    wrong = round(sum(row["error_rate"] for row in own["stopping"]) * results.observers)
    length = np.mean([row["mean_trials"] for row in own["stopping"]])
    sure = [row for row in own["probability_calibration"] if row["from"] >= 0.95]
    verdicts, mistaken = (sum(row[key] for row in sure) for key in ("verdicts", "wrong"))
    calibration = "No verdict reached 95%."
    if verdicts:
        stated = sum(row["stated"] * row["verdicts"] for row in sure) / verdicts
        calibration = (
            f"Of {counted(verdicts, 'verdict')} at 95% or more, which claimed {stated:.1%} on "
            f"average, {share(verdicts - mistaken, verdicts)} were right."
        )
        calibration += "".join(
            f" Those from {row['from']:.0%} to {row['to']:.0%} overstate: {row['wrong']} of "
            f"{row['verdicts']:,} were wrong."
            for row in sure
            if row["overconfident"]
        )
    return [
        f"{method}: {results.trials:,} trials find the true model, by a Bayes factor above "
        f"{settings.bayes_factor:g}, in {found} observers. To succeed {settings.success_rate:.0%} "
        f"of the time takes this many trials: {needed}.",
        f"{method}: under its stopping rule ({length:.0f} trials on average), the leading model is "
        f"wrong for {share(wrong, total)} of observers. {calibration}",
    ]


def _worded(rows: Sequence[Fields]) -> list[Row]:
    return [{_WORDS.get(k, k.replace("_", " ")): v for k, v in row.items()} for row in rows]


def _add_recovery(report: Report, results: Recovery, numbers: Fields) -> None:
    settings, models = results.study.config.simulation, list(results.models)
    trials, count = evidence_points(results.trials), results.observers
    report.heading("Telling the models apart")
    panels = []
    for truth in models:  # Cooke Figs. 2 and 9
        found = {method: results.found(method, truth) for method in results.methods}
        series = [
            Series(trials, values / count, method, "line", colour, wilson(values, count))
            for colour, (method, values) in enumerate(found.items())
        ]
        label = f"Share with Bayes factor > {settings.bayes_factor:g}"
        panels.append(Panel(f"true: {truth}", "Trial", label, series, PROBABILITY))
    caption = "Observers whose true model leads every rival, with 95% intervals."
    report.figure("recovery", caption, panels)
    report.table("recovery", "The values drawn.", _worded(numbers["recovery"]), shown=False)
    caption = (
        f"Trials from which the true model is found {settings.success_rate:.0%} of the time. "
        f"A dash means more than {results.trials:,}."
    )
    report.table("trials-needed", caption, _worded(numbers["trials_needed"]))
    panels = []
    for index, model in enumerate(models):  # Cooke Figs. 1 and 8
        for truth in models:
            series = []
            for colour, method in enumerate(results.methods):
                probabilities = results.probabilities(method, truth)[..., index]
                mean = probabilities.mean(axis=0)
                margin = Z95 * probabilities.std(axis=0) / np.sqrt(count)
                examples = probabilities[:_EXAMPLES]
                series += [Series(trials, course, "", "faint", colour) for course in examples]
                series.append(
                    Series(trials, mean, method, "line", colour, (mean - margin, mean + margin))
                )
            panels.append(Panel(f"true: {truth}", "Trial", f"P({model})", series, PROBABILITY))
    caption = "Mean model probabilities, with 95% intervals. Faint lines are single observers."
    report.figure("probabilities", caption, panels, len(models))


def _add_errors(report: Report, results: Recovery, numbers: Fields) -> None:
    report.heading("How often it is wrong")
    matrix: dict[tuple[str, str], Fields] = {}
    for row in numbers["confusion"]:
        names = {"method": row["method"], "true model": row["true_model"]}
        chosen = share(round(row["proportion"] * results.observers), results.observers)
        matrix.setdefault((row["method"], row["true_model"]), names)[
            f"chose {row['chosen_model']}"
        ] = chosen
    caption = f"The most probable model after {results.trials:,} trials, with 95% intervals."
    report.table("confusion", caption, list(matrix.values()))
    caption = (
        "Under each track's stopping rule: the trials taken, and how often the leader is wrong."
    )
    report.table("stopping", caption, _worded(numbers["stopping"]))
    caption = "Verdicts by the probability that they stated, and the share that were right."
    report.table("probability-calibration", caption, _worded(numbers["probability_calibration"]))


def _add_parameters(report: Report, results: Recovery, numbers: Fields) -> None:
    config = results.study.config
    report.heading("Parameters")
    add_accuracy(report, results, numbers["accuracy"])
    if len(results.models) > 1 and len(results.design.free_parameters) > 1:
        caption = "The true model's final probability: one point an observer."
        report.figure(
            "probability-by-parameter", caption, _probability_maps(results), len(results.models)
        )
    estimates = []
    for truth in results.models:
        for place, parameter in enumerate(results.design.model(truth).free):
            true, label = results.values[parameter.name][:_SPECKS], config.axis(parameter.name)
            ends = [true.min(), true.max()]
            series = [Series(ends, ends, style="dashed")]
            for colour, method in enumerate(results.methods):
                means = results.tables[method, truth].estimates[:_SPECKS, -1, place, 0]
                series.append(Series(true, means, method, "scatter", colour))
            estimates.append(Panel(f"true: {truth}", f"True {label}", f"Estimated {label}", series))
    report.figure("parameter-recovery", "Posterior means under the true model.", estimates, 4)
    caption = "Errors of those means, and how often the 95% credible interval held the truth."
    report.table("parameter-recovery", caption, _worded(numbers["parameter_recovery"]))


def _add_stimuli(report: Report, results: Recovery) -> None:
    report.heading("Stimuli")
    if len(results.models) > 1:
        shower = next(iter(results.methods))
        tables = {f"true: {truth}": results.tables[shower, truth] for truth in results.models}
    else:
        shower = "each method"
        tables = {method: table for (method, _), table in results.tables.items()}
    config = results.study.config
    panels = [
        panel
        for title, table in tables.items()
        for panel in stimulus_panels(config, table.stimuli[0], title)
    ]
    caption = f"What {shower} showed the first observer."
    if len(config.stimuli) > 1:
        caption += " A bubble's area is its number of trials."
    report.figure("stimuli", caption, panels, max(3, len(panels) // len(tables)))


def _probability_maps(results: Recovery) -> list[Panel]:
    """Cooke Figs. 3 and 10, over the two parameters on which the probability depends most."""
    config = results.study.config
    chances = {
        (method, truth): results.probabilities(method, truth)[:, -1, results.models.index(truth)]
        for method, truth in results.tables
    }

    def influence(name: str) -> float:
        order, parts = results.values[name].argsort(), min(5, results.observers)
        means = [
            [part.mean() for part in np.array_split(p[order], parts)] for p in chances.values()
        ]
        return float(np.var(means, axis=1).sum() * (np.ptp(results.values[name]) > 0))

    names = sorted(results.design.free_parameters, key=influence, reverse=True)[:2]
    x, y = (results.values[name][:_SPECKS] for name in names)
    axes = (config.axis(names[0]), config.axis(names[1]))
    return [
        Panel(
            f"{method}; true: {truth}",
            *axes,
            surface=Surface(x, y, p[:_SPECKS], "P(true model)", (0, 1)),
        )
        for (method, truth), p in chances.items()
    ]


def _method(results: Recovery) -> str:
    study = results.study
    models = results.design.models
    stated = [name for name in study.config.simulation.observers if name in results.values]
    kinds = sorted({"particles" if model.particles else "grids" for model in models})
    prior = "the broad priors"
    if study.designs.prior and any(model.population for model in models):
        prior = f"the population prior of {study.designs.prior.data_set}"
    return (
        f"{counted(results.observers, 'simulated observer')} did "
        f"{results.trials:,} trials for each "
        f"true model and each method ({listed(results.methods)}), with seed {results.seed}. Their "
        "parameters were drawn from the continuous broad priors"
        + (
            f", except {listed(stated)}, which followed the config's own distributions"
            if stated
            else ""
        )
        + "; every model and method had the same draws. Posteriors "
        f"were on {listed(kinds)}, from {prior}."
        + "".join(
            f" Under {name}, stimuli were {design.rule.describe(design.candidates)}."
            for name, method in results.methods.items()
            for design in method.tracks[:1]
        )
    )
