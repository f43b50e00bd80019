"""Lets one session's estimate set another's stimulus."""

from collections.abc import Iterator, Sequence
from typing import Any

from engine import Design
from experiments.config.fields import Misplaced
from experiments.config.protocol import ProtocolConfig
from experiments.config.sessions import Estimate
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.storage.plan import ConditionValues, Earlier

_STAIRCASE_ESTIMATE = "reversal_mean"


def session_values(
    study: Study, group: str | None, session: str, earlier: Earlier | None
) -> ConditionValues:
    """Give each condition's values, with the subject's estimates; with None, mid-grid examples."""
    config, found = study.config, ConditionValues()
    assert isinstance(config, ProtocolConfig)
    for condition in config.conditions_of(session):
        found[condition] = {}
        for name, value in config.values_of(group, session, condition).items():
            if isinstance(value, Estimate):
                example = _example(study, value, ("sessions", session, "values", name))
                labels = [k for k, visit in config.visits.items() if visit.session == value.session]
                remedy = f"or put a number in sessions.{session}.values.{name}"
                value = (
                    example
                    if earlier is None
                    else estimated(value, labels, earlier, condition, remedy)
                )
            found[condition][name] = value
    return found


def estimated(
    wanted: Estimate, sessions: Sequence[str], earlier: Earlier, condition: str, remedy: str
) -> float:
    """Take an estimate from the last of these sessions that the subject has finished.

    Raises:
        UserError: If there is none, or it is unreliable. The message ends with `remedy`.
    """
    name = wanted.estimate
    results = [
        record.header.result
        for record in map(earlier.get, sessions)
        if record and record.header.result
    ]
    if not results and wanted.otherwise is not None:
        return wanted.otherwise
    if not results:
        raise UserError(
            f"this subject has no {name} yet; finish session {sessions[0]} first, {remedy}"
        )
    tracks: dict[tuple[str, ...], Any] = {
        heading.rpartition("/")[::2]: found
        for heading, found in results[-1].items()
        if found.get(name) is not None
    }
    tracks = {key: found for key, found in tracks.items() if wanted.track in (None, key[1])}
    alike = [found for key, found in tracks.items() if key[0] == (wanted.condition or condition)]
    if len(choices := alike or [*tracks.values()] * (wanted.condition is None)) != 1:
        raise UserError(
            f"session {sessions[0]} has {len(choices)} tracks with an estimate of {name}, where "
            f"one is needed; say which track and condition, {remedy}"
        )
    value, (low, high) = choices[0][name], choices[0].get(f"{name}_95", (None, None))
    if name == _STAIRCASE_ESTIMATE and choices[0].get("censored"):
        raise UserError(
            f"this subject's {name}, {value:.3g}, is unreliable: the staircase sat at the end of "
            f"its grid. Measure it again in another session, {remedy}"
        )
    on_edge = name in choices[0].get("on_grid_edge", ())
    if on_edge or (wanted.widest_ratio and high is not None and high > low * wanted.widest_ratio):
        why = "it lies on the edge of its grid" if on_edge else "that is too wide"
        raise UserError(
            f"this subject's {name}, {value:.3g} (95% interval {low:.3g} to {high:.3g}), is "
            f"unreliable: {why}. Measure it again in another session, {remedy}"
        )
    return float(value)


def _example(study: Study, wanted: Estimate, keys: tuple[str, ...]) -> float:
    tracks = [wanted.track] if wanted.track else study.config.session_tracks()[wanted.session]
    known = dict(pair for track in tracks for pair in _estimates(study.designs.track(track)))
    if wanted.estimate not in known:
        problem = (
            f"session {wanted.session} estimates no {wanted.estimate}; "
            f"{choose_from(wanted.estimate, known)}"
        )
        raise Misplaced((*keys, "estimate"), problem)
    return known[wanted.estimate]


def _estimates(design: Design) -> Iterator[tuple[str, float]]:
    """Each name that a track's result will have, with the middle of its grid."""
    for parameter in design.models[0].free if len(design.models) == 1 else ():
        if parameter.name in (design.targets or design.free_parameters):
            yield parameter.name, float(parameter.values[len(parameter.values) // 2])
    if dimension := getattr(design.rule, "dimension", None):
        yield (
            _STAIRCASE_ESTIMATE,
            sorted(design.candidates.columns[dimension].tolist())[len(design.candidates) // 2],
        )
