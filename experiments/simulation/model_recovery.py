"""How well each method tells the models apart, as rows of numbers with their 95% intervals."""

import numpy as np

from engine.arrays import Array, normalise
from engine.inference.means import margin_of_error
from engine.inference.proportions import first_reaching, probability_calibration, wilson
from experiments.reports.report import Fields
from experiments.simulation.recovery import Recovery, evidence_points


def proportion(successes: int, total: int, name: str = "proportion") -> Fields:
    """Give a proportion under this name, with its 95% interval as `low` and `high`."""
    low, high = wilson(successes, total)
    return {name: successes / total if total else None, "low": float(low), "high": float(high)}


def success_rates(recovery: Recovery) -> list[Fields]:
    """List the proportion of observers whose true model is identified, against trials."""
    rows = []
    for method, true_model in recovery.tables:
        counts = recovery.count_identified(method, true_model)
        for trials, count in zip(evidence_points(recovery.trials), counts, strict=True):
            row = {"true_model": true_model, "method": method, "trials": trials}
            rows.append(row | proportion(int(count), recovery.observers))
    return rows


def trials_needed(recovery: Recovery) -> list[Fields]:
    """List the trials from which the config's success rate holds, or None if it never does."""
    wanted = recovery.study.config.simulation.success_rate
    trials = np.array(evidence_points(recovery.trials))
    rows = []
    for method, true_model in recovery.tables:
        counts = recovery.count_identified(method, true_model)
        low, high = wilson(counts, recovery.observers)
        # The upper end of the rate's interval gets there first, and so gives the fewest trials.
        rates = {"trials": counts / recovery.observers, "low": high, "high": low}
        needed = {name: first_reaching(trials, rate, wanted) for name, rate in rates.items()}
        rows.append({"true_model": true_model, "method": method} | needed)
    return rows


def confusion(recovery: Recovery) -> list[Fields]:
    """List how often each model is the most probable at the end, for each true model."""
    rows = []
    for (method, true_model), table in recovery.tables.items():
        chosen = _most_probable(recovery, table.log_evidence[:, -1])
        for name in recovery.models:
            row = {"method": method, "true_model": true_model, "chosen_model": name}
            rows.append(row | proportion(chosen.count(name), recovery.observers))
    return rows


def stopping(recovery: Recovery) -> list[Fields]:
    """List how long each method lasts under its stopping rule, and how often it is then wrong."""
    rows = []
    for (method, true_model), table in recovery.tables.items():
        right = _most_probable(recovery, table.log_evidence_at_stop).count(true_model)
        row = {
            "method": method,
            "true_model": true_model,
            "mean_trials": float(table.stopped_at.mean()),
            "mean_trials_margin": float(margin_of_error(table.stopped_at)),
        }
        rows.append(row | proportion(recovery.observers - right, recovery.observers, "error_rate"))
    return rows


def calibration(recovery: Recovery) -> list[Fields]:
    """List how often the leading model is the true one, in bands of its final probability.

    The probabilities assume equal priors, since each model was true equally often.
    """
    true_indices = np.repeat(np.arange(len(recovery.models)), recovery.observers)
    rows = []
    for method in recovery.methods:
        final = [recovery.tables[method, model].log_evidence[:, -1] for model in recovery.models]
        for band in probability_calibration(normalise(np.concatenate(final)), true_indices):
            rows.append(
                {"method": method, "from": band.start, "to": band.end, "verdicts": band.verdicts}
                | {"wrong": band.wrong, "stated": band.stated}
                | proportion(band.verdicts - band.wrong, band.verdicts, "right")
                | {"overconfident": band.overconfident}
            )
    return rows


def _most_probable(recovery: Recovery, log_evidence: Array) -> list[str]:
    """Name each observer's most probable model, from evidence of shape (observers, models)."""
    indices = (log_evidence + recovery.design.log_model_priors).argmax(axis=1)
    return list(np.take(recovery.models, indices))
