"""Makes a session's plan: afresh from a subject's earlier sessions, or again from its record."""

import zlib
from collections.abc import Callable
from contextlib import suppress

from engine import ImpossibleResponseError
from engine.arrays import derive_seed
from experiments.config.design import PopulationPrior
from experiments.config.observers import ObserverChoice
from experiments.config.protocol import ProtocolConfig
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.running.carrying import widened
from experiments.running.estimates import session_values
from experiments.running.sequence import TrialSequence
from experiments.storage.changes import changed_keys, with_easy_trials_of
from experiments.storage.dataset import DataSet
from experiments.storage.headers import Json
from experiments.storage.plan import Carried, Earlier, Plan
from experiments.storage.progress import Progress
from experiments.storage.record import Record
from experiments.terminal import say

TaskSettings = Callable[[str, Earlier], Json]  # as Task.settings


def new_plan(
    study: Study,
    data_set: DataSet,
    progress: Progress,
    label: str,
    seed: int,
    observer: ObserverChoice | None,
    settings: TaskSettings,
) -> Plan:
    """Plan the session of this label, for the subject whose progress is given."""
    (name, day), enrolment = progress.visits[label], progress.enrolment
    entry, before, carried = data_set.config.sessions[name], progress.day_before(label), Carried()
    if entry.posterior == "carried" and before:
        as_begun = with_easy_trials_of(study, progress.sessions[before]).designs.config
        assert isinstance(as_begun, ProtocolConfig)
        if changes := changed_keys(as_begun, progress.sessions[before], name):
            raise UserError(
                f"session {label} starts from the posterior of {before}, which had another "
                f"design. Changed: {'; '.join(changes[:20])}. Put these back"
            )
        carried = _carried(study, progress.sessions[before], entry.widen)
    return Plan(
        study.with_prior(_prior_for(study.designs.prior, data_set, progress.subject)),
        name,
        _session_seed(seed, label),
        observer and observer.seeing,
        settings(name, progress.sessions),
        session_values(study, enrolment.group, name, progress.sessions),
        enrolment.group,
        day,
        enrolment.rotation,
        carried,
    )


def recorded_plan(study: Study, record: Record) -> Plan:
    """Give the plan that a session began with."""
    header = record.header
    return Plan(
        with_easy_trials_of(study, record).with_prior(header.population_prior),
        header.entry,
        _session_seed(header.seed, header.session),
        header.observer and header.observer.seeing,
        header.settings,
        header.values,
        header.group,
        header.day,
        header.rotation,
        header.carried,
    )


def _session_seed(seed: int, label: str) -> int:
    return derive_seed(seed, zlib.crc32(label.encode()))


def _carried(study: Study, record: Record, factor: float) -> Carried:
    sequence = TrialSequence(recorded_plan(study, record), {})
    for row in record.rows:
        with suppress(ImpossibleResponseError):
            sequence.learn(row)
    return {name: widened(strand.track, factor) for name, strand in sequence.strands.items()}


def _prior_for(
    prior: PopulationPrior | None, data_set: DataSet, subject: str
) -> PopulationPrior | None:
    if prior is None:
        return None
    if subject in prior.subjects:
        say(f"{subject} is in the population prior, and so gets the broad prior.")
        return None
    if prior.data_set.endswith("-simulated") and data_set.kind == "real":
        raise UserError("the population prior comes from simulated data; pool real subjects")
    gone = [other for other in prior.subjects if data_set.withdrawn(other)]
    if gone and prior.data_set == data_set.root.name:
        raise UserError(f"the population prior holds withdrawn subject {gone[0]}; run psilab pool")
    return prior
