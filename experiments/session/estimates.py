"""Lets one session's estimate set another's stimulus."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from engine import Design
from engine.inference.answer_check import check_score, fails_easy_trials, score_shows_seeing
from engine.rules.surface import Surface
from experiments.config.design_table import DesignRow
from experiments.config.schema.fields import ConfigError, KeyPath
from experiments.config.schema.sessions import Estimate
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.session.plan import ConditionValues, Earlier
from experiments.storage.changes import display_changes
from experiments.storage.headers import Row, SittingHeader
from experiments.storage.record import Record

_STAIRCASE_ESTIMATE = "reversal_mean"
_SURFACE_ESTIMATE = "surface_threshold"  # of a surface along one dimension, and over no other
_FLAWS = {
    "chance": "the answers were at chance",
    "reversed": "the keys look reversed",
    "one key": "one key was given throughout",
}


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
                labels = _labels(study, value)
                remedy = f"or put a number in sessions.{cell.session}.values.{name}"
                filled[name] = estimated(value, labels, earlier, cell.condition, remedy)
                source = _source(labels, earlier)
                if source and (flaw := _flaw(study, source, value, cell.condition)):
                    raise UserError(
                        f"this subject's {value.estimate}, {filled[name]:.3g}, is unreliable: in "
                        f"session {source.header.session}, {flaw}. Check that the task was "
                        f"understood, and measure it again in another session, {remedy}"
                    )
    return by_condition


def display_cautions(
    study: Study, rows: Iterable[DesignRow], earlier: Earlier, sitting: SittingHeader
) -> Iterator[str]:
    """Say of each estimate that a sitting uses if it was measured on another display.

    Args:
        study: Has the sessions.
        rows: Those of the sitting's session, from the design table.
        earlier: The subject's records.
        sitting: With its display.
    """
    values = (value for row in rows for value in row.values.values())
    wanted = {str(value): value for value in values if isinstance(value, Estimate)}
    for words, value in wanted.items():
        source = _source(_labels(study, value), earlier)
        if source and (changes := display_changes(source.sittings[-1], sitting)):
            yield (
                f"{words} was measured on another display or calibration, and may not hold on "
                f"this one: {'; '.join(changes)}"
            )


def _labels(study: Study, wanted: Estimate) -> list[str]:
    days = study.config.session_days.values()
    return [day.label for day in days if day.session == wanted.session]


def _source(sessions: Sequence[str], earlier: Earlier) -> Record | None:
    """The last of some sessions that the subject has finished."""
    finished = [earlier[k] for k in sessions if k in earlier and earlier[k].header.result]
    return finished[-1] if finished else None


def _flaw(study: Study, source: Record, wanted: Estimate, condition: str) -> str | None:
    """Say if the answers behind an estimate ignored the task, however narrow its interval is."""
    choices = study.choices
    if choices < 2 or study.config.answers_on_a_scale():  # neither has a rate of chance
        return None
    valid = [row for row in source.rows if row.valid]
    main = [row for row in valid if row.trial_type == "main"]
    main = [row for row in main if wanted.track in (None, row.text("track"))]
    main = [row for row in main if row.text("condition") == (wanted.condition or condition)] or main
    scores = _scores(main)
    if scores and score_shows_seeing(sum(scores), len(scores), 1 / choices):
        return None
    config: dict[str, Any] = source.header.config
    catch = config["sessions"][source.header.session_in_config].get("catch") or {}
    # Catch trials with stimuli of their own may be blanks that no one can get right.
    kinds = ("warm_up",) if catch.get("stimuli") else ("warm_up", "catch")
    easy = _scores(row for row in valid if row.trial_type in kinds)
    if fails_easy_trials(sum(easy), len(easy), 1 / choices):
        return f"only {sum(easy)} of {len(easy)} easy trials were correct"
    keys = [row.text("answer") or row.key or "" for row in main]
    return _FLAWS.get(check_score(scores, keys, 1 / choices) or "")


def _scores(rows: Iterable[Row]) -> list[bool]:
    return [bool(row["correct"]) for row in rows if row.get("correct") is not None]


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
    source = _source(sessions, earlier)
    if source is None and wanted.otherwise is not None:
        return wanted.otherwise
    if source is None:
        raise UserError(
            f"this subject has no {name} yet; finish session {sessions[0]} first, {remedy}"
        )
    in_any_condition = []
    in_this_condition = []
    for (its_condition, track), result in source.header.track_results.items():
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
            f"this subject's {name}, {value:.3g}, is unreliable: the staircase stayed at the end "
            f"of its range. Measure it again in another session, {remedy}"
        )
    low, high = result.get(f"{name}_95", (None, None))
    on_edge = name in result.get("on_grid_edge", ())
    if name == _SURFACE_ESTIMATE:
        on_edge = "share_below_range" in result or "share_above_range" in result
    if on_edge or (wanted.widest_ratio and high is not None and high > low * wanted.widest_ratio):
        why = "it is at the limit of its range" if on_edge else "the interval is too wide"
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
