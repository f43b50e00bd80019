"""What a simulation says about a design, as rows of numbers with their intervals."""

import numpy as np

from engine.arrays import Array, normalise
from engine.inference.means import margin_of_error
from engine.inference.proportions import first_reaching, probability_calibration, wilson
from experiments.reports.report import Fields
from experiments.simulation.jobs import checkpoints
from experiments.simulation.study import Results


def proportion(successes: int, total: int, name: str = "proportion") -> Fields:
    """Give a share under this name, with its 95% interval as `low` and `high`."""
    low, high = wilson(successes, total)
    return {name: successes / total if total else None, "low": float(low), "high": float(high)}


def recovery(results: Results) -> list[Fields]:
    """List the share of observers whose true model is found, against trials."""
    return [
        {"true_model": truth, "method": method, "trials": int(trials)}
        | proportion(int(found), results.observers)
        for (method, truth), cell in results.cells.items()
        for trials, found in zip(checkpoints(results.trials), cell["found"], strict=True)
    ]


def trials_needed(results: Results) -> list[Fields]:
    """List the trials from which the success rate holds; None if it is never reached."""
    rate, trials = results.designs.config.simulation.success_rate, checkpoints(results.trials)
    rows = []
    for (method, truth), cell in results.cells.items():
        low, high = wilson(cell["found"], results.observers)
        curves = {"trials": cell["found"] / results.observers, "low": high, "high": low}
        reached = {name: first_reaching(trials, curve, rate) for name, curve in curves.items()}
        rows.append({"true_model": truth, "method": method} | reached)
    return rows


def _winners(results: Results, log_evidence: Array) -> Array:
    return np.asarray((log_evidence + results.designs.rivals.log_model_priors).argmax(axis=1))


def confusion(results: Results) -> list[Fields]:
    """List how often each model leads at the end, for each true one."""
    return [
        {"method": method, "true_model": truth, "chosen_model": name}
        | proportion(int((_winners(results, cell["final"]) == index).sum()), results.observers)
        for (method, truth), cell in results.cells.items()
        for index, name in enumerate(results.designs.config.models)
    ]


def stopping(results: Results) -> list[Fields]:
    """List how long a track lasts under its stopping rule, and how often it errs."""
    models, rows = list(results.designs.config.models), []
    for (method, truth), cell in results.cells.items():
        wrong = int((_winners(results, cell["at_stop"]) != models.index(truth)).sum())
        lengths = cell["stopped_at"]
        margin = margin_of_error(lengths)
        rows.append(
            {"method": method, "true_model": truth}
            | {"mean_trials": float(lengths.mean()), "mean_trials_margin": float(margin)}
            | proportion(wrong, results.observers, "error_rate")
        )
    return rows


def stated_against_right(results: Results) -> list[Fields]:
    """List verdicts by stated probability, under equal priors: each model is true as often."""
    models, rows = list(results.designs.config.models), []
    truths = np.repeat(np.arange(len(models)), results.observers)
    for method in results.methods:
        final = np.concatenate([results.cells[method, truth]["final"] for truth in models])
        rows += [
            {"method": method, "from": band.start, "to": band.end, "verdicts": band.verdicts}
            | {"wrong": band.wrong, "stated": band.stated}
            | proportion(band.verdicts - band.wrong, band.verdicts, "right")
            | {"overconfident": band.overconfident}
            for band in probability_calibration(normalise(final), truths)
        ]
    return rows
