"""A session's tracks, conditions and days, as a Methods section would put them."""

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from engine import Candidates, Track
from experiments.config.schema.sessions import Estimate, SessionConfig, Setting
from experiments.config.schema.study import StudyConfig
from experiments.reports.wording import listed
from experiments.session.plan import Plan

_BLOCK_ORDERS = {
    "latin-square": "counterbalanced across subjects by a Latin square",
    "permutations": "fully counterbalanced across subjects",
    "random": "shuffled in each round",
    "written": "the same for every subject",
}


def describe_tracks(plan: Plan, tracks: Mapping[str, Track], interleaved: bool) -> str:
    """Describe a session of tracks, in the same words for every day and every subject of a group.

    Args:
        plan: The session's.
        tracks: By name. Any one condition's copy of each will do.
        interleaved: Whether a block has more than one track.
    """
    config = plan.study.config
    session = config.sessions[plan.name]
    held = {name for values in plan.values.values() for name in values}
    sentences = [*_conditions(plan), *_tracks(config, tracks, held)]
    if blocked := session.blocked:
        blocks = f"{blocked.rounds} blocks" if blocked.rounds > 1 else "one block"
        order = _BLOCK_ORDERS[blocked.order]
        sentences.append(f"Each condition had {blocks}, in an order that was {order}.")
    if interleaved:
        have_models = all(track.design.models for track in tracks.values())
        ending = ", each with its own posterior." if have_models else "."
        sentences.append(f"The tracks were interleaved at random{ending}")
    return " ".join([*sentences, *_easy_trials(config, session), *_days(session)])


def _conditions(plan: Plan) -> Iterator[str]:
    """The conditions, and then the values that all of them share in this session."""
    config = plan.study.config
    conditions = [name for name in config.conditions_of(plan.name) if name]
    if config.factors and len(conditions) == math.prod(map(len, config.factors.values())):
        factors = [
            f"{config.words(name)} ({f'{listed(map(str, levels))} {config.unit(name)}'.strip()})"
            for name, levels in config.factors.items()
        ]
        each = "combination" if len(factors) > 1 else "level"
        yield f"Each {each} of {listed(factors)} was a condition, with its own tracks."
    elif conditions:
        described = []
        for name in conditions:
            values = config.all_conditions[name].values
            described.append(f"{name} ({_settings(config, values)})" if values else name)
        yield f"The conditions were {listed(described)}, each with its own tracks."
    notable = config.varying_values | config.stimuli.keys()
    values_of_session = config.values_of(plan.group, plan.name)
    if shared := {name: value for name, value in values_of_session.items() if name in notable}:
        overridden = any(shared.keys() & config.all_conditions[k].values.keys() for k in conditions)
        opening = "Otherwise, the" if overridden else "The"
        yield f"{opening} {_settings(config, shared)}."


def _tracks(config: StudyConfig, tracks: Mapping[str, Track], held: set[str]) -> Iterator[str]:
    """One sentence for all the tracks that differ only in their ranges of stimuli."""
    ranges_by_method: dict[str, dict[str, str]] = {}
    for name, track in tracks.items():
        ranges = list(_ranges(config, track.design.candidates, held))
        ranges_by_method.setdefault(track.describe(), {})[name] = listed(ranges) if ranges else ""
    for method, alike in ranges_by_method.items():
        if len(alike) > 1:
            each = "; ".join(f"{k}, with {words}" if words else k for k, words in alike.items())
            yield f"These tracks each had {method}: {each}."
        else:
            ((name, words),) = alike.items()
            yield (
                f"Track {name} had {method}, with {words}."
                if words
                else (f"Track {name} had {method}.")
            )


def _easy_trials(config: StudyConfig, session: SessionConfig) -> Iterator[str]:
    if session.practice_trials:
        kind = "easy practice" if config.easy else "practice"
        sentence = f"{session.practice_trials} {kind} trials came first"
        if session.practice_pass:
            sentence += f", and were repeated until {session.practice_pass:.0%} were correct"
        yield f"{sentence}."
    if session.warm_up_trials:
        yield (
            f"Each block and sitting opened with {session.warm_up_trials} easy trials, which were "
            "not analysed."
        )
    if catch := session.catch:
        values = []
        for name, grid in (catch.stimuli or config.easy).items():
            levels = grid.labels or [f"{level:g}" for level in grid.array()]
            values.append(f"{config.words(name)} {' or '.join(levels)}")
        yield f"There was one catch trial for every {catch.every} others, with {listed(values)}."


def _days(session: SessionConfig) -> Iterator[str]:
    if not session.days:
        return
    gap = f", at least {session.least_gap_h:g} h apart" if session.least_gap_h else ""
    start = "the same priors"
    if session.posterior == "carried":
        start = f"the previous day's posterior, with its SDs multiplied by {session.widen:g}"
    yield (
        f"The session was run on {session.days} days{gap}; each day's tracks started from {start}."
    )


def _settings(config: StudyConfig, values: Mapping[str, Setting]) -> str:
    phrases = []
    for name, value in values.items():
        unit = "" if isinstance(value, Estimate) else config.unit(name)
        phrases.append(f"{config.words(name)} was {value} {unit}".strip())
    return ", ".join(phrases)


def _ranges(config: StudyConfig, candidates: Candidates, held: Collection[str]) -> Iterator[str]:
    for name, values in candidates.columns.items():
        if name in held:
            continue
        levels = np.unique(values)
        if name in candidates.labels:
            span = " or ".join(candidates.labels[name][int(level)] for level in levels)
        elif len(levels) > 1:
            span = f"from {levels[0]:g} to {levels[-1]:g}"
        else:
            span = f"{levels[0]:g}"
        yield f"{config.words(name)} {span} {config.unit(name)}".strip()
