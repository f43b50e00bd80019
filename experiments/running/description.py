"""A session's tracks, conditions and days, as a Methods section would put them."""

from collections.abc import Iterator, Mapping

import numpy as np

from engine import Candidates
from experiments.config.protocol import ProtocolConfig
from experiments.config.sessions import Estimate, SessionConfig, Setting
from experiments.reports.wording import listed
from experiments.running.sequence import TrialSequence
from experiments.storage.plan import Plan

_ORDERS = {
    "latin-square": "counterbalanced across subjects by a Latin square",
    "permutations": "fully counterbalanced across subjects",
    "random": "shuffled in each round",
    "written": "the same for every subject",
}


def describe_sequence(plan: Plan, sequence: TrialSequence) -> str:
    """Say the same for every subject of a group, and for every day."""
    config, entry = plan.study.config, sequence.entry
    assert isinstance(config, ProtocolConfig)
    parts = []
    conditions = [name for name in config.conditions_of(plan.name) if name]
    if conditions:
        named = [
            f"{name} ({_settings(config, config.conditions[name].values)})".removesuffix(" ()")
            for name in conditions
        ]
        parts.append(f"The conditions were {listed(named)}, each with its own tracks.")
    scopes = config.groups, config.sessions, config.conditions
    varied = {name for scope in scopes for own in scope.values() for name in own.values}
    values = config.values_of(plan.group, plan.name, "")
    if shared := {k: v for k, v in values.items() if k in varied or k in config.stimuli}:
        parts.append(f"{'Otherwise, the' if conditions else 'The'} {_settings(config, shared)}.")
    fixed = {name for values in plan.values.values() for name in values}
    alike = dict[str, dict[str, str]]()
    for name, track in {s.cells["track"]: s.track for s in sequence.strands.values()}.items():
        ranges = (
            listed(_ranges(config, track.design.candidates, fixed))
            if track.design.candidates.columns.keys() - fixed
            else ""
        )
        alike.setdefault(track.describe(), {})[str(name)] = ranges
    for described, tracks in alike.items():
        if len(tracks) == 1:
            parts += [
                f"Track {k} had {described}{f', with {v}' * bool(v)}." for k, v in tracks.items()
            ]
        else:
            each = "; ".join(f"{name}, with {ranges}" for name, ranges in tracks.items())
            parts.append(f"These tracks each had {described}: {each}.")
    if entry.blocked:
        rounds = f"{entry.blocked.rounds} blocks" if entry.blocked.rounds > 1 else "one block"
        parts.append(
            f"Each condition had {rounds}, in an order that was {_ORDERS[entry.blocked.order]}."
        )
    if len(sequence.blocks[0].strands) > 1:
        parts.append("The tracks were interleaved at random, each with its own posterior.")
    return " ".join([*parts, *_extras(config, entry)])


def _extras(config: ProtocolConfig, entry: SessionConfig) -> Iterator[str]:
    if entry.practice_trials:
        again = (
            f", and were repeated until {entry.practice_pass:.0%} were correct"
            if entry.practice_pass
            else ""
        )
        yield (
            f"{entry.practice_trials} {'easy ' * bool(config.easy)}practice trials came "
            f"first{again}."
        )
    if entry.warm_up_trials:
        yield (
            f"Each block and sitting opened with {entry.warm_up_trials} easy trials, which were "
            "not analysed."
        )
    if entry.catch:
        values = listed(
            f"{config.words(name)} {' or '.join(grid.labels or map('{:g}'.format, grid.array()))}"
            for name, grid in (entry.catch.stimuli or config.easy).items()
        )
        yield f"There was one catch trial for every {entry.catch.every} others, with {values}."
    if entry.days:
        gap = f", at least {entry.least_gap_h:g} h apart" if entry.least_gap_h else ""
        carried = f"the previous day's posterior, with its SDs multiplied by {entry.widen:g}"
        yield (
            f"The session was run on {entry.days} days{gap}; each day's tracks started from "
            f"{carried if entry.posterior == 'carried' else 'the same priors'}."
        )


def _settings(config: ProtocolConfig, values: Mapping[str, Setting]) -> str:
    def in_words(name: str, value: Setting) -> str:
        if isinstance(value, Estimate):
            return f"the subject's {value.estimate} in session {value.session}"
        return f"{value} {config.unit(name)}".strip()

    return ", ".join(f"{config.words(k)} was {in_words(k, value)}" for k, value in values.items())


def _ranges(config: ProtocolConfig, candidates: Candidates, fixed: set[str]) -> Iterator[str]:
    for name in (name for name in candidates.columns if name not in fixed):
        values = np.unique(candidates.columns[name])
        span = f"from {values[0]:g} to {values[-1]:g}" if len(values) > 1 else f"{values[0]:g}"
        if name in candidates.labels:
            span = " or ".join(candidates.labels[name][int(value)] for value in values)
        yield f"{config.words(name)} {span} {config.unit(name)}".strip()
