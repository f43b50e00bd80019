"""How well each method measures: bias, RMS error and coverage against trials."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engine import Parameter
from engine.arrays import Array
from engine.inference.means import margin_of_error
from experiments.reports.report import Fields
from experiments.simulation.model_recovery import proportion
from experiments.simulation.recovery import Recovery, estimate_points

POSTERIOR_MEAN = "posterior mean"  # every other estimator is a rule's own, such as a reversal mean


@dataclass(frozen=True)
class _EstimatorErrors:
    """The errors of one estimator of one quantity.

    Attributes:
        logarithmic: Whether the errors are in log10 units.
        errors: Of shape (observers, `estimate_points`); NaN where there was no estimate.
        covered: Whether each 95% interval held the true value; None if there are no intervals.
    """

    quantity: str
    estimator: str
    logarithmic: bool
    errors: Array
    covered: Array | None = None


def accuracy(recovery: Recovery) -> list[Fields]:
    """List each estimator's errors at each number of trials, in log10 units on a log grid."""
    rows = []
    for method, true_model in recovery.tables:
        for estimator in _estimators(recovery, method, true_model):
            names = {"method": method, "true_model": true_model, "quantity": estimator.quantity}
            names["estimator"] = estimator.estimator
            names["scale"] = "log10" if estimator.logarithmic else "linear"
            rows += [names | row for row in _against_trials(recovery, estimator)]
    return rows


def final_errors(recovery: Recovery) -> list[Fields]:
    """List the errors of the final posterior means, in each parameter's own units."""
    rows = []
    for (method, true_model), table in recovery.tables.items():
        for index, parameter in enumerate(recovery.design.model(true_model).free):
            true = recovery.values[parameter.name]
            mean, low, high, _ = table.estimates[:, -1, index].T
            covered = (low <= true) & (true <= high)
            rows.append(
                {"method": method, "true_model": true_model, "parameter": parameter.name}
                | _bias_and_rmse(mean - true)
                | proportion(int(covered.sum()), len(covered), "coverage")
            )
    return rows


def _against_trials(recovery: Recovery, estimator: _EstimatorErrors) -> Iterator[Fields]:
    for index, trials in enumerate(estimate_points(recovery.trials, len(recovery.models))):
        errors = estimator.errors[:, index]
        errors = errors[np.isfinite(errors)]
        if len(errors) < recovery.observers / 2:
            continue  # the few with an estimate are not like the rest
        row = {"trials": trials, "observers": len(errors)} | _bias_and_rmse(errors)
        if estimator.covered is not None:
            row |= proportion(int(estimator.covered[:, index].sum()), len(errors), "coverage")
        yield row


def _bias_and_rmse(errors: Array) -> Fields:
    rmse = float(np.sqrt((errors**2).mean()))
    return {
        "bias": float(errors.mean()),
        "bias_margin": margin_of_error(errors),
        "rmse": rmse,
        "rmse_margin": margin_of_error(errors**2) / max(2 * rmse, 1e-300),  # the delta method
    }


def _estimators(recovery: Recovery, method: str, true_model: str) -> Iterator[_EstimatorErrors]:
    """The posterior mean of each free parameter, and then the rule's own estimate if it has one."""
    table = recovery.tables[method, true_model]
    free = recovery.design.model(true_model).free
    for index, parameter in enumerate(free):
        true = recovery.values[parameter.name][:, None]
        mean, low, high, _ = np.moveaxis(table.estimates[:, :, index], -1, 0)
        log = parameter.logarithmic
        errors = _scaled(mean, log) - _scaled(true, log)
        covered = (low <= true) & (true <= high)
        yield _EstimatorErrors(parameter.name, POSTERIOR_MEAN, log, errors, covered)

    tracks = recovery.methods[method].tracks
    if len(tracks) == 1 and np.isfinite(table.rule_aims).any():
        # The estimate is shown beside the parameter that it measures, if there is one.
        measured = [p for p in free if _follows(table.rule_aims, recovery.values[p.name], p)]
        quantity = measured[0].name if measured else "level"
        log = measured[0].logarithmic if measured else False
        errors = _scaled(table.rule_estimates, log) - _scaled(table.rule_aims[:, None], log)
        yield _EstimatorErrors(quantity, tracks[0].rule.estimate_name, log, errors)


def _scaled(values: Array, logarithmic: bool) -> Array:
    return np.log10(np.where(values > 0, values, np.nan)) if logarithmic else values


def _follows(rule_aims: Array, true_values: Array, parameter: Parameter) -> bool:
    """Say whether the level that a rule aims at goes one for one with a parameter."""
    true_values = _scaled(true_values, parameter.logarithmic)
    offsets = _scaled(rule_aims, parameter.logarithmic) - true_values
    known = np.isfinite(offsets)
    if known.sum() < 2:
        return False
    sd = true_values[known].std()
    return bool(offsets[known].std() < 0.5 * sd and abs(offsets[known].mean()) < 2 * sd)
