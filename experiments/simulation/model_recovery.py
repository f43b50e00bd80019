"""What a simulation says about a design, as rows of numbers with their intervals."""

import numpy as np

from engine.arrays import Array, normalise
from engine.inference.means import margin_of_error
from engine.inference.proportions import first_reaching, probability_calibration, wilson
from experiments.reports.report import Fields
from experiments.simulation.recovery import Recovery, evidence_points


def proportion(successes: int, total: int, name: str = "proportion") -> Fields:
    """Give a share under this name, with its 95% interval as `low` and `high`."""
    low, high = wilson(successes, total)
    return {name: successes / total if total else None, "low": float(low), "high": float(high)}


def recovery(results: Recovery) -> list[Fields]:
    """List the share of observers whose true model is found, against trials."""
    return [
        {"true_model": truth, "method": method, "trials": int(trials)}
        | proportion(int(found), results.observers)
        for method, truth in results.tables
        for trials, found in zip(
            evidence_points(results.trials), results.found(method, truth), strict=True
        )
    ]


def trials_needed(results: Recovery) -> list[Fields]:
    """List the trials from which the success rate holds; None if it is never reached."""
    rate = results.study.config.simulation.success_rate
    trials = np.array(evidence_points(results.trials))
    rows = []
    for method, truth in results.tables:
        low, high = wilson(results.found(method, truth), results.observers)
        curves = {
            "trials": results.found(method, truth) / results.observers,
            "low": high,
            "high": low,
        }
        reached = {name: first_reaching(trials, curve, rate) for name, curve in curves.items()}
        rows.append({"true_model": truth, "method": method} | reached)
    return rows


def _winners(results: Recovery, log_evidence: Array) -> Array:
    return np.asarray((log_evidence + results.design.log_model_priors).argmax(axis=1))


def confusion(results: Recovery) -> list[Fields]:
    """List how often each model leads at the end, for each true one."""
    return [
        {"method": method, "true_model": truth, "chosen_model": name}
        | proportion(
            int((_winners(results, table.log_evidence[:, -1]) == index).sum()), results.observers
        )
        for (method, truth), table in results.tables.items()
        for index, name in enumerate(results.models)
    ]


def stopping(results: Recovery) -> list[Fields]:
    """List how long a track lasts under its stopping rule, and how often it errs."""
    models, rows = list(results.models), []
    for (method, truth), table in results.tables.items():
        wrong = int((_winners(results, table.log_evidence_at_stop) != models.index(truth)).sum())
        lengths = table.stopped_at
        margin = margin_of_error(lengths)
        rows.append(
            {"method": method, "true_model": truth}
            | {"mean_trials": float(lengths.mean()), "mean_trials_margin": float(margin)}
            | proportion(wrong, results.observers, "error_rate")
        )
    return rows


def stated_against_right(results: Recovery) -> list[Fields]:
    """List verdicts by stated probability, under equal priors: each model is true as often."""
    models, rows = list(results.models), []
    truths = np.repeat(np.arange(len(models)), results.observers)
    for method in results.methods:
        final = np.concatenate(
            [results.tables[method, truth].log_evidence[:, -1] for truth in models]
        )
        rows += [
            {"method": method, "from": band.start, "to": band.end, "verdicts": band.verdicts}
            | {"wrong": band.wrong, "stated": band.stated}
            | proportion(band.verdicts - band.wrong, band.verdicts, "right")
            | {"overconfident": band.overconfident}
            for band in probability_calibration(normalise(final), truths)
        ]
    return rows
