"""The report of `psilab simulate`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from engine.inference.proportions import Z95, wilson
from experiments.reports.figures.axes import PROBABILITY
from experiments.reports.figures.dots import plot_dots
from experiments.reports.figures.levels import Labels, foreground, stacked
from experiments.reports.figures.lines import plot_lines
from experiments.reports.figures.maps import plot_map
from experiments.reports.figures.stimuli import plot_stimuli
from experiments.reports.report import Fields, Report, Row
from experiments.reports.wording import counted, listed, share
from experiments.simulation import model_recovery, parameter_recovery
from experiments.simulation.accuracy_report import accuracy_finding, add_accuracy
from experiments.simulation.recovery import TIMES_IN_WORDS, Recovery, evidence_points

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_plot_by_trial = partial(plot_lines, x="Trial", hue="Method", y_limits=PROBABILITY)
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
        f"{method}: after {recovery.trials:,} trials, the true model is identified with a Bayes "
        f"factor above {settings.bayes_factor:g} in {identified} observers. The number of trials "
        f"needed to identify it {settings.success_rate:.0%} of the time is {needed}.",
        f"{method}: under its stopping rule ({length:.0f} trials on average), the most probable "
        f"model is the wrong one for {share(wrong, total)} of observers. {calibration}",
    ]


def _calibration_text(bands: list[Fields]) -> str:
    """Say how often a model with a probability of 95% or more was the true one."""
    confident = [band for band in bands if band["from"] >= 0.95]
    count = sum(band["verdicts"] for band in confident)
    if not count:
        return "No model reached a probability of 95% for any observer."
    right = count - sum(band["wrong"] for band in confident)
    stated = sum(band["stated"] * band["verdicts"] for band in confident) / count
    text = (
        f"In {counted(count, 'simulation')}, a model reached a probability of 95% or more "
        f"({stated:.1%} on average), and it was the true model in {share(right, count)} of them."
    )
    for band in confident:
        if band["overconfident"]:
            text += (
                f" Probabilities from {band['from']:.0%} to {band['to']:.0%} were overconfident: "
                f"the model was wrong in {band['wrong']} of {band['verdicts']:,} cases."
            )
    return text


def _worded(rows: Sequence[Fields]) -> list[Row]:
    return [{_HEADINGS.get(k, k.replace("_", " ")): v for k, v in row.items()} for row in rows]


def _add_success_rates(report: Report, recovery: Recovery, numbers: Fields) -> None:
    """The figure is Cooke et al.'s Figs. 2 and 9."""
    settings = recovery.study.config.simulation
    trials = evidence_points(recovery.trials)
    label = f"Share with Bayes factor > {settings.bayes_factor:g}"
    draw = []
    for true_model in recovery.models:
        curves = {}
        for method in recovery.methods:
            counts = recovery.count_identified(method, true_model)
            low, high = wilson(counts, recovery.observers)
            rate = counts / recovery.observers
            curves[method] = {"Trial": trials, "estimate": rate, "low": low, "high": high}
        draw.append(partial(_plot_by_trial, stacked("Method", curves), y_label=label))
    titles = [f"true: {model}" for model in recovery.models]
    report.heading("Telling the models apart")
    caption = (
        "The proportion of observers whose true model beats every other model by that Bayes "
        "factor, with 95% intervals."
    )
    report.figure("recovery", caption, draw, titles, share_y=True)
    report.table(
        "recovery", "The values that are drawn above.", _worded(numbers["recovery"]), shown=False
    )
    caption = (
        "The number of trials after which the true model is identified "
        f"{settings.success_rate:.0%} of the time. A dash means more than {recovery.trials:,}."
    )
    report.table("trials-needed", caption, _worded(numbers["trials_needed"]))


def _add_model_probabilities(report: Report, recovery: Recovery) -> None:
    """The figure is Cooke et al.'s Figs. 1 and 8."""
    trials = evidence_points(recovery.trials)
    draw = []
    titles = []
    for index, model in enumerate(recovery.models):
        for true_model in recovery.models:
            means = {}
            singles = {}
            for method in recovery.methods:
                probabilities = recovery.probabilities(method, true_model)[..., index]
                mean = probabilities.mean(axis=0)
                margin = Z95 * probabilities.std(axis=0) / np.sqrt(recovery.observers)
                band = {"low": mean - margin, "high": mean + margin}
                means[method] = {"Trial": trials, "estimate": mean, **band}
                first = probabilities[:_TRAJECTORIES]
                subject, place = np.indices(first.shape).reshape(2, -1)
                singles[method] = {
                    "subject": subject,
                    "Trial": np.take(trials, place),
                    "estimate": first.ravel(),
                }
            plot = partial(_plot_by_trial, faint=stacked("Method", singles), y_label=f"P({model})")
            draw.append(partial(plot, stacked("Method", means)))
            titles.append(f"true: {true_model}")
    caption = "Mean model probabilities, with 95% intervals. Faint lines are single observers."
    report.figure("probabilities", caption, draw, titles, len(recovery.models), share_y=True)


def _add_errors(report: Report, recovery: Recovery, numbers: Fields) -> None:
    report.heading("How often the wrong model is chosen")
    matrix = {(m, true): {"method": m, "true model": true} for m, true in recovery.tables}
    for row in numbers["confusion"]:
        chosen = share(round(row["proportion"] * recovery.observers), recovery.observers)
        matrix[row["method"], row["true_model"]][f"chose {row['chosen_model']}"] = chosen
    caption = f"The most probable model after {recovery.trials:,} trials, with 95% intervals."
    report.table("confusion", caption, list(matrix.values()))
    caption = (
        "The number of trials taken under each track's stopping rule, and how often the most "
        "probable model is then the wrong one."
    )
    report.table("stopping", caption, _worded(numbers["stopping"]))
    caption = (
        "Each verdict is the most probable model for one observer. Verdicts are grouped by that "
        "model's probability, beside the proportion that were right."
    )
    report.table("probability-calibration", caption, _worded(numbers["probability_calibration"]))


def _add_parameters(report: Report, recovery: Recovery, numbers: Fields) -> None:
    report.heading("Parameters")
    add_accuracy(report, recovery, numbers["accuracy"])
    if len(recovery.models) > 1 and len(recovery.design.free_parameters) > 1:
        _add_probability_maps(report, recovery)
    draw = []
    titles = []
    for model in recovery.design.models:
        for index, parameter in enumerate(model.free):
            points = {}
            for method in recovery.methods:
                means = recovery.tables[method, model.name].estimates[:_SCATTERED, -1, index, 0]
                points[method] = {"x": recovery.values[parameter.name][:_SCATTERED], "y": means}
            axis = recovery.study.config.axis(parameter.name)
            labels = {"x": f"True {axis}", "y": f"Estimated {axis}"}
            draw.append(partial(_plot_against_truth, stacked("Method", points), labels))
            titles.append(f"true: {model.name}")
    report.figure("parameter-recovery", "Posterior means under the true model.", draw, titles, 4)
    caption = (
        "Errors of those means, and how often the 95% credible interval contained the true value."
    )
    report.table("parameter-recovery", caption, _worded(numbers["parameter_recovery"]))


def _plot_against_truth(frame: pd.DataFrame, labels: Labels, ax: Axes) -> None:
    plot_dots(frame, "x", "y", "Method", labels=labels, ax=ax)
    ends = [frame["x"].min(), frame["x"].max()]
    ax.plot(ends, ends, color=foreground().colour, linestyle="--", linewidth=0.8)


def _add_stimuli(report: Report, recovery: Recovery) -> None:
    import pandas as pd  # slow to import

    if len(recovery.models) > 1:
        method = next(iter(recovery.methods))
        tables = {f"true: {model}": recovery.tables[method, model] for model in recovery.models}
        caption = f"The stimuli that {method} showed to the first observer."
    else:
        tables = {method: table for (method, _), table in recovery.tables.items()}
        caption = "The stimuli that each method showed to the first observer."
    config = recovery.study.config
    names = list(config.stimuli)
    pairs = [("trial", name) for name in names]
    if len(names) > 1:
        pairs.append((names[0], names[1]))
        caption += " A bubble's area shows the number of trials."
    labels = {name: config.axis(name) for name in names}
    draw = []
    for table in tables.values():
        frame = pd.DataFrame(table.stimuli[0], columns=names)
        frame["trial"] = frame.index + 1
        draw += [partial(plot_stimuli, frame, x, y, labels=labels) for x, y in pairs]
    titles = [title for title in tables for _ in pairs]
    report.heading("Stimuli")
    report.figure("stimuli", caption, draw, titles, max(3, len(pairs)))


def _add_probability_maps(report: Report, recovery: Recovery) -> None:
    """Cooke et al.'s Figs. 3 and 10, over the two parameters that matter most."""
    import pandas as pd  # slow to import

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
    x, y = (recovery.values[name] for name in names)
    x_label, y_label = map(recovery.study.config.axis, names)
    labels = {"x": x_label, "y": y_label, "p": "P(true model)"}
    plot = partial(plot_map, x="x", y="y", value="p", limits=(0, 1), labels=labels)
    columns = len(recovery.models)
    draw = []
    for place, probabilities in enumerate(final.values(), start=1):
        frame = pd.DataFrame({"x": x, "y": y, "p": probabilities}).head(_SCATTERED)
        draw.append(partial(plot, frame, colour_bar=place == columns))
    caption = "The true model's final probability. Each point is one observer."
    report.figure("probability-by-parameter", caption, draw, list(final), columns, share_y=True)


def _methods_text(recovery: Recovery) -> str:
    study = recovery.study
    models = recovery.design.followed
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
    if recovery.design.is_timed:
        text += f" {TIMES_IN_WORDS}"
    for name, method in recovery.methods.items():
        track = method.tracks[0]
        text += f" Under {name}, stimuli were {track.rule.describe(track.candidates)}."
        text = " ".join([text, *track.rule.details(track.candidates)])
    return text
