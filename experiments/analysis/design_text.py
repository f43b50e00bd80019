"""The design of each record in words, which are alike for records of one design."""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from engine.rules import RULES
from experiments.config.schema.study import StudyConfig
from experiments.session.description import SHOWN_BY_SCRIPT, describe_tracks
from experiments.storage.changes import same_design
from experiments.storage.description import design_passages
from experiments.storage.record import Record


def describe_designs(records: Sequence[Record], labels: Mapping[str, str]) -> list[list[str]]:
    """Describe each record's design.

    A record stores a description, but psilab's wording and the study's labels may have changed
    since. So it is written afresh from the record's own config, unless that takes a task's or a
    lab's code. Then the latest record of each design speaks for all.

    Args:
        records: Each has a trial.
        labels: The words for the study's names.

    Returns:
        The passages of each record, in the order of `records`.
    """
    known: list[tuple[Record, list[str]]] = []
    passages = {}
    for record in sorted(records, key=lambda record: record.sittings[0].started, reverse=True):
        text = next((text for other, text in known if _described_alike(record, other)), None)
        if text is None:
            text = _written_afresh(record, labels) or design_passages(record)
            known.append((record, text))
        passages[id(record)] = text
    return [passages[id(record)] for record in records]


def _described_alike(record: Record, other: Record) -> bool:
    # A lab's own schedule may describe what is particular to a subject.
    has_own_schedule = (
        ":" in str(record.header.config.get("task")) and "track" not in record.columns
    )
    if has_own_schedule or _is_scripted(record) != _is_scripted(other):
        return False
    return same_design(record, other)


def _is_scripted(record: Record) -> bool:
    return record.sittings[0].paced_by == "script"


def _written_afresh(record: Record, labels: Mapping[str, str]) -> list[str]:
    """Nothing, if the record's config does not tell all."""
    header = record.header
    if header.config.get("task"):
        return []
    keys = {**header.config, "analysis": {"labels": dict(labels)}}
    session = header.session_in_config
    try:
        if "trial" in keys:
            config, first, last = _written_trial(keys, session)
        else:
            config = StudyConfig.model_validate(keys)
    except ValidationError:
        return []
    if _is_scripted(record) or "trial" not in keys:
        first = SHOWN_BY_SCRIPT
        last = ""
    tracks = {name: config.tracks[name] for name in config.session_tracks().get(session, ())}
    if any(track.rule not in RULES for track in tracks.values()):
        return []
    rules = {name: track.build_rule(RULES[track.rule]) for name, track in tracks.items()}
    on_tracks = describe_tracks(config, session, header.group, header.values, rules)
    return [passage for passage in (first, *on_tracks.splitlines(), last) if passage]


def _written_trial(keys: Mapping[str, object], session: str) -> tuple[StudyConfig, str, str]:
    """The config, with the passages on its trial and its feedback."""
    # These import `stimuli`, which a study with no display must do without.
    from experiments.trials.config import TrialStudyConfig
    from experiments.trials.feedback import describe_feedback
    from experiments.trials.methods import describe_trial

    config = TrialStudyConfig.model_validate(keys)
    feedback = describe_feedback(config, bool(config.sessions[session].practice_trials))
    return config, describe_trial(config), feedback
