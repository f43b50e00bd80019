"""Lets one session's estimate set another's stimulus."""

from collections.abc import Iterable, Sequence
from typing import Any

from engine import Design
from engine.rules.surface import Surface
from experiments.config.design_table import DesignRow
from experiments.config.schema.fields import ConfigError, KeyPath
from experiments.config.schema.sessions import Estimate
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.session.plan import ConditionValues, Earlier

_STAIRCASE_ESTIMATE = "reversal_mean"
_SURFACE_ESTIMATE = "surface_threshold"  # of a surface along one dimension, and over no other


def session_values(
    study: Study, rows: Iterable[DesignRow], earlier: Earlier | None
) -> ConditionValues:
    """Give the values of each condition of a session, with every estimate filled in.

    Args:
        study: Has the tracks that make the estimates.
        rows: The session's, from the design table.
        earlier: The subject's records. With None, the middle of a grid stands for each estimate.

    Raises:
        UserError: If the subject has no usable estimate for a value.
    """
    by_condition: ConditionValues = {}
    for cell, values in {row.cell: row.values for row in rows}.items():
        filled = by_condition[cell.condition] = {}
        for name, value in values.items():
            if not isinstance(value, Estimate):
                filled[name] = value
                continue
            filled[name] = _example(study, value, ("sessions", cell.session, "values", name))
            if earlier is not None:
                days = study.config.session_days.values()
                labels = [day.label for day in days if day.session == value.session]
                remedy = f"or put a number in sessions.{cell.session}.values.{name}"
                filled[name] = estimated(value, labels, earlier, cell.condition, remedy)
    return by_condition


def estimated(
    wanted: Estimate, sessions: Sequence[str], earlier: Earlier, condition: str, remedy: str
) -> float:
    """Take an estimate from the last of some sessions that the subject has finished.

    Args:
        wanted: Which estimate, and how precise it must be.
        sessions: The labels of those that may give it, in order.
        earlier: The subject's records.
        condition: The one that the value is for, whose own estimate is taken if there is one.
        remedy: Ends any error's message.

    Raises:
        UserError: If there is no such estimate, or it is unreliable.
    """
    name = wanted.estimate
    finished = [earlier[k] for k in sessions if k in earlier and earlier[k].header.result]
    if not finished and wanted.otherwise is not None:
        return wanted.otherwise
    if not finished:
        raise UserError(
            f"this subject has no {name} yet; finish session {sessions[0]} first, {remedy}"
        )
    in_any_condition = []
    in_this_condition = []
    for (its_condition, track), result in finished[-1].header.track_results.items():
        if result.get(name) is not None and wanted.track in (None, track):
            in_any_condition.append(result)
            if its_condition == (wanted.condition or condition):
                in_this_condition.append(result)
    results = in_this_condition if in_this_condition or wanted.condition else in_any_condition
    if len(results) != 1:
        raise UserError(
            f"session {sessions[0]} has {len(results)} tracks with an estimate of {name}, where "
            f"one is needed; say which track and condition, {remedy}"
        )
    return _reliable(wanted, results[0], remedy)


def _reliable(wanted: Estimate, result: dict[str, Any], remedy: str) -> float:
    name = wanted.estimate
    value = result[name]
    if name == _STAIRCASE_ESTIMATE and result.get("censored"):
        raise UserError(
            f"this subject's {name}, {value:.3g}, is unreliable: the staircase sat at the end of "
            f"its grid. Measure it again in another session, {remedy}"
        )
    low, high = result.get(f"{name}_95", (None, None))
    on_edge = name in result.get("on_grid_edge", ())
    if name == _SURFACE_ESTIMATE:
        on_edge = "share_below_range" in result or "share_above_range" in result
    if on_edge or (wanted.widest_ratio and high is not None and high > low * wanted.widest_ratio):
        why = "it lies on the edge of its grid" if on_edge else "that is too wide"
        raise UserError(
            f"this subject's {name}, {value:.3g} (95% interval {low:.3g} to {high:.3g}), is "
            f"unreliable: {why}. Measure it again in another session, {remedy}"
        )
    return float(value)


def _example(study: Study, wanted: Estimate, keys: KeyPath) -> float:
    """The middle of the estimate's grid. It is an error if no track makes that estimate."""
    examples: dict[str, float] = {}
    for track in [wanted.track] if wanted.track else study.config.session_tracks()[wanted.session]:
        examples |= _middles(study.designs.track(track))
    if wanted.estimate not in examples:
        problem = (
            f"session {wanted.session} estimates no {wanted.estimate}; "
            f"{choose_from(wanted.estimate, examples)}"
        )
        raise ConfigError((*keys, "estimate"), problem)
    return examples[wanted.estimate]


def _middles(design: Design) -> dict[str, float]:
    """Each estimate that a track's result will have, with the middle of its grid."""
    middles = {}
    if len(design.models) == 1:
        for parameter in design.models[0].free:
            if parameter.name in (design.targets or design.free_parameters):
                middles[parameter.name] = float(parameter.values[len(parameter.values) // 2])
    if dimension := getattr(design.rule, "dimension", None):
        levels = sorted(design.candidates.columns[dimension].tolist())
        middles[_STAIRCASE_ESTIMATE] = levels[len(levels) // 2]
    if isinstance(design.rule, Surface) and not design.rule.model(design.candidates).over:
        grid = design.candidates.dimensions[design.rule.along]
        middles[_SURFACE_ESTIMATE] = float(grid[len(grid) // 2])
    return middles
