"""The report of `psilab simulate`."""

from collections.abc import Sequence

import numpy as np

from engine.inference.proportions import Z95, wilson
from experiments.reports.panels import PROBABILITY, Panel, Series, Surface
from experiments.reports.report import Fields, Report, Row
from experiments.reports.stimuli import stimulus_panels
from experiments.reports.wording import counted, listed, share
from experiments.simulation import model_recovery, parameter_recovery
from experiments.simulation.accuracy_report import accuracy_finding, add_accuracy
from experiments.simulation.recovery import Recovery, evidence_points

_TRAJECTORIES = 4  # observers whose own model probabilities are drawn
_SCATTERED = 400  # the most observers in a scatter plot
_HEADINGS = {
    "low": "95% low",
    "high": "95% high",
    "mean_trials_margin": "± trials",
    "bias_margin": "± bias",
    "rmse_margin": "± rmse",
}


def recovery_report(recovery: Recovery) -> tuple[Report, Fields]:
    """Report how well each method recovered the true model and its parameters.

    Args:
        recovery: A finished simulation.

    Returns:
        The report, and the same numbers for `--json`.
    """
    numbers: Fields = {
        "recovery": model_recovery.success_rates(recovery),
        "trials_needed": model_recovery.trials_needed(recovery),
        "confusion": model_recovery.confusion(recovery),
        "stopping": model_recovery.stopping(recovery),
        "probability_calibration": model_recovery.calibration(recovery),
        "parameter_recovery": parameter_recovery.final_errors(recovery),
        "accuracy": parameter_recovery.accuracy(recovery),
    }
    title = f"{recovery.study.config.study}: a simulation of the design"
    report = Report(title, "These results are simulated.")
    if len(recovery.models) > 1:
        for method in recovery.methods:
            report.findings += _model_findings(recovery, numbers, method)
        _add_success_rates(report, recovery, numbers)
        _add_model_probabilities(report, recovery)
        _add_errors(report, recovery, numbers)
    else:
        for method in recovery.methods:
            report.findings.append(accuracy_finding(recovery, numbers["accuracy"], method))
    _add_parameters(report, recovery, numbers)
    _add_stimuli(report, recovery)
    report.heading("Methods")
    report.text(_methods_text(recovery))
    numbers |= {"observers": recovery.observers, "trials": recovery.trials, "seed": recovery.seed}
    return report, numbers


def _model_findings(recovery: Recovery, numbers: Fields, method: str) -> list[str]:
    def rows_of(key: str) -> list[Fields]:
        return [row for row in numbers[key] if row["method"] == method]

    settings = recovery.study.config.simulation
    identified = listed(
        f"{share(int(recovery.count_identified(method, model)[-1]), recovery.observers)} of {model}"
        for model in recovery.models
    )
    never = f"over {recovery.trials}"
    needed = listed(
        f"{row['trials'] or never} for {row['true_model']}" for row in rows_of("trials_needed")
    )
    total = len(recovery.models) * recovery.observers
    wrong = round(sum(row["error_rate"] for row in rows_of("stopping")) * recovery.observers)
    length = np.mean([row["mean_trials"] for row in rows_of("stopping")])
    calibration = _calibration_text(rows_of("probability_calibration"))
    return [
        f"{method}: {recovery.trials:,} trials find the true model, by a Bayes factor above "
        f"{settings.bayes_factor:g}, in {identified} observers. To succeed "
        f"{settings.success_rate:.0%} of the time takes this many trials: {needed}.",
        f"{method}: under its stopping rule ({length:.0f} trials on average), the leading model is "
        f"wrong for {share(wrong, total)} of observers. {calibration}",
    ]


def _calibration_text(bands: list[Fields]) -> str:
    """Say how often a model with a probability of 95% or more was the true one."""
    confident = [band for band in bands if band["from"] >= 0.95]
    count = sum(band["verdicts"] for band in confident)
    if not count:
        return "No verdict reached 95%."
    right = count - sum(band["wrong"] for band in confident)
    stated = sum(band["stated"] * band["verdicts"] for band in confident) / count
    text = (
        f"Of {counted(count, 'verdict')} at 95% or more, which claimed {stated:.1%} on average, "
        f"{share(right, count)} were right."
    )
    for band in confident:
        if band["overconfident"]:
            text += (
                f" Those from {band['from']:.0%} to {band['to']:.0%} overstate: {band['wrong']} of "
                f"{band['verdicts']:,} were wrong."
            )
    return text


def _worded(rows: Sequence[Fields]) -> list[Row]:
    return [{_HEADINGS.get(k, k.replace("_", " ")): v for k, v in row.items()} for row in rows]


def _add_success_rates(report: Report, recovery: Recovery, numbers: Fields) -> None:
    """The figure is Cooke et al.'s Figs. 2 and 9."""
    settings = recovery.study.config.simulation
    trials = evidence_points(recovery.trials)
    label = f"Share with Bayes factor > {settings.bayes_factor:g}"
    panels = []
    for true_model in recovery.models:
        series = []
        for colour, method in enumerate(recovery.methods):
            counts = recovery.count_identified(method, true_model)
            band = wilson(counts, recovery.observers)
            series.append(Series(trials, counts / recovery.observers, method, "line", colour, band))
        panels.append(Panel(f"true: {true_model}", "Trial", label, series, PROBABILITY))
    report.heading("Telling the models apart")
    caption = "Observers whose true model leads every rival, with 95% intervals."
    report.figure("recovery", caption, panels)
    report.table("recovery", "The values drawn.", _worded(numbers["recovery"]), shown=False)
    caption = (
        f"Trials from which the true model is found {settings.success_rate:.0%} of the time. "
        f"A dash means more than {recovery.trials:,}."
    )
    report.table("trials-needed", caption, _worded(numbers["trials_needed"]))


def _add_model_probabilities(report: Report, recovery: Recovery) -> None:
    """The figure is Cooke et al.'s Figs. 1 and 8."""
    trials = evidence_points(recovery.trials)
    panels = []
    for index, model in enumerate(recovery.models):
        for true_model in recovery.models:
            series = []
            for colour, method in enumerate(recovery.methods):
                probabilities = recovery.probabilities(method, true_model)[..., index]
                for trajectory in probabilities[:_TRAJECTORIES]:
                    series.append(Series(trials, trajectory, "", "faint", colour))
                mean = probabilities.mean(axis=0)
                margin = Z95 * probabilities.std(axis=0) / np.sqrt(recovery.observers)
                band = (mean - margin, mean + margin)
                series.append(Series(trials, mean, method, "line", colour, band))
            panels.append(Panel(f"true: {true_model}", "Trial", f"P({model})", series, PROBABILITY))
    caption = "Mean model probabilities, with 95% intervals. Faint lines are single observers."
    report.figure("probabilities", caption, panels, len(recovery.models))


def _add_errors(report: Report, recovery: Recovery, numbers: Fields) -> None:
    report.heading("How often it is wrong")
    matrix = {(m, true): {"method": m, "true model": true} for m, true in recovery.tables}
    for row in numbers["confusion"]:
        chosen = share(round(row["proportion"] * recovery.observers), recovery.observers)
        matrix[row["method"], row["true_model"]][f"chose {row['chosen_model']}"] = chosen
    caption = f"The most probable model after {recovery.trials:,} trials, with 95% intervals."
    report.table("confusion", caption, list(matrix.values()))
    caption = (
        "Under each track's stopping rule: the trials taken, and how often the leader is wrong."
    )
    report.table("stopping", caption, _worded(numbers["stopping"]))
    caption = "Verdicts by the probability that they stated, and the share that were right."
    report.table("probability-calibration", caption, _worded(numbers["probability_calibration"]))


def _add_parameters(report: Report, recovery: Recovery, numbers: Fields) -> None:
    report.heading("Parameters")
    add_accuracy(report, recovery, numbers["accuracy"])
    if len(recovery.models) > 1 and len(recovery.design.free_parameters) > 1:
        caption = "The true model's final probability: one point an observer."
        maps = _probability_maps(recovery)
        report.figure("probability-by-parameter", caption, maps, len(recovery.models))
    panels = []
    for model in recovery.design.models:
        for index, parameter in enumerate(model.free):
            true = recovery.values[parameter.name][:_SCATTERED]
            diagonal = [true.min(), true.max()]
            series = [Series(diagonal, diagonal, style="dashed")]
            for colour, method in enumerate(recovery.methods):
                means = recovery.tables[method, model.name].estimates[:_SCATTERED, -1, index, 0]
                series.append(Series(true, means, method, "scatter", colour))
            axis = recovery.study.config.axis(parameter.name)
            panels.append(Panel(f"true: {model.name}", f"True {axis}", f"Estimated {axis}", series))
    report.figure("parameter-recovery", "Posterior means under the true model.", panels, 4)
    caption = "Errors of those means, and how often the 95% credible interval held the truth."
    report.table("parameter-recovery", caption, _worded(numbers["parameter_recovery"]))


def _add_stimuli(report: Report, recovery: Recovery) -> None:
    if len(recovery.models) > 1:
        method = next(iter(recovery.methods))
        tables = {f"true: {model}": recovery.tables[method, model] for model in recovery.models}
        caption = f"What {method} showed the first observer."
    else:
        tables = {method: table for (method, _), table in recovery.tables.items()}
        caption = "What each method showed the first observer."
    config = recovery.study.config
    if len(config.stimuli) > 1:
        caption += " A bubble's area is its number of trials."
    panels = []
    for title, table in tables.items():
        panels += stimulus_panels(config, table.stimuli[0], title)
    report.heading("Stimuli")
    report.figure("stimuli", caption, panels, max(3, len(panels) // len(tables)))


def _probability_maps(recovery: Recovery) -> list[Panel]:
    """Cooke et al.'s Figs. 3 and 10, over the two parameters that matter most."""
    final = {}  # the true model's probability at the end, of shape (observers,)
    for method, model in recovery.tables:
        probabilities = recovery.probabilities(method, model)
        final[f"{method}; true: {model}"] = probabilities[:, -1, recovery.models.index(model)]

    def influence(name: str) -> float:
        """The variance of the mean probability over the parameter's quintiles."""
        if np.ptp(recovery.values[name]) == 0:
            return 0
        quintiles = np.array_split(recovery.values[name].argsort(), min(5, recovery.observers))
        return float(sum(np.var([p[rows].mean() for rows in quintiles]) for p in final.values()))

    names = sorted(recovery.design.free_parameters, key=influence, reverse=True)[:2]
    x, y = (recovery.values[name][:_SCATTERED] for name in names)
    x_label, y_label = map(recovery.study.config.axis, names)
    panels = []
    for title, probabilities in final.items():
        surface = Surface(x, y, probabilities[:_SCATTERED], "P(true model)", (0, 1))
        panels.append(Panel(title, x_label, y_label, surface=surface))
    return panels


def _methods_text(recovery: Recovery) -> str:
    study = recovery.study
    models = recovery.design.models
    drawn_from = "the continuous broad priors"
    if stated := [name for name in study.config.simulation.observers if name in recovery.values]:
        drawn_from += f", except {listed(stated)}, which followed the config's own distributions"
    posteriors = sorted({"particles" if model.particles else "grids" for model in models})
    prior = "the broad priors"
    if study.designs.prior and any(model.population for model in models):
        prior = f"the population prior of {study.designs.prior.data_set}"
    text = (
        f"{counted(recovery.observers, 'simulated observer')} did {recovery.trials:,} trials for "
        f"each true model and each method ({listed(recovery.methods)}), with seed {recovery.seed}. "
        f"Their parameters were drawn from {drawn_from}; every model and method had the same "
        f"draws. Posteriors were on {listed(posteriors)}, from {prior}."
    )
    for name, method in recovery.methods.items():
        track = method.tracks[0]
        text += f" Under {name}, stimuli were {track.rule.describe(track.candidates)}."
    return text
