"""What a simulation says about a design, as rows of numbers with their intervals."""

import numpy as np

from engine.arrays import Array, normalise
from engine.inference.means import margin_of_error
from engine.inference.proportions import first_reaching, probability_calibration, wilson
from experiments.simulation.jobs import checkpoints
from experiments.simulation.study import Results
from experiments.storage.record import Fields


def _proportion(successes: int, total: int, name: str = "proportion") -> Fields:
    low, high = wilson(successes, total)
    return {name: successes / total if total else None, "low": float(low), "high": float(high)}


def recovery(results: Results) -> list[Fields]:
    return [
        {"true_model": truth, "method": method, "trials": int(trials)}
        | _proportion(int(found), results.observers)
        for (method, truth), cell in results.cells.items()
        for trials, found in zip(checkpoints(results.trials), cell["found"], strict=True)
    ]


def trials_needed(results: Results) -> list[Fields]:
    """None where the success rate is not reached within the trials simulated."""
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
    return [
        {"method": method, "true_model": truth, "chosen_model": name}
        | _proportion(int((_winners(results, cell["final"]) == index).sum()), results.observers)
        for (method, truth), cell in results.cells.items()
        for index, name in enumerate(results.designs.config.models)
    ]


def stopping(results: Results) -> list[Fields]:
    """How long a track lasts under its stopping rule, and how often it errs."""
    models, rows = list(results.designs.config.models), []
    for (method, truth), cell in results.cells.items():
        wrong = int((_winners(results, cell["at_stop"]) != models.index(truth)).sum())
        lengths = cell["stopped_at"]
        margin = margin_of_error(lengths)
        rows.append(
            {"method": method, "true_model": truth}
            | {"mean_trials": float(lengths.mean()), "mean_trials_margin": float(margin)}
            | _proportion(wrong, results.observers, "error_rate")
        )
    return rows


def stated_against_right(results: Results) -> list[Fields]:
    """Every model is true equally often here, so probabilities are taken under equal priors."""
    models, rows = list(results.designs.config.models), []
    truths = np.repeat(np.arange(len(models)), results.observers)
    for method in results.methods:
        final = np.concatenate([results.cells[method, truth]["final"] for truth in models])
        rows += [
            {"method": method, "from": band.start, "to": band.end, "verdicts": band.verdicts}
            | {"wrong": band.wrong, "stated": band.stated}
            | _proportion(band.verdicts - band.wrong, band.verdicts, "right")
            | {"overconfident": band.overconfident}
            for band in probability_calibration(normalise(final), truths)
        ]
    return rows


def parameter_recovery(results: Results) -> list[Fields]:
    rows = []
    for (method, truth), cell in results.cells.items():
        for index, parameter in enumerate(results.designs.model(truth).free):
            true, (mean, low, high) = (
                results.values[parameter.name],
                cell["estimates"][:, -1, index].T,
            )
            squares = (mean - true) ** 2
            error = float(np.sqrt(squares.mean()))
            margin = margin_of_error(squares) / max(2 * error, 1e-300)
            rows.append(
                {"method": method, "true_model": truth, "parameter": parameter.name}
                | {"bias": float((mean - true).mean()), "rmse": error, "rmse_margin": float(margin)}
                | _proportion(int(((low <= true) & (true <= high)).sum()), len(true), "coverage")
            )
    return rows
