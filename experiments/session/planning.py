"""Makes a session's plan: afresh for a subject, again from its record, or as an example."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from engine import ImpossibleResponseError
from engine.arrays import derive_seed
from experiments.config.observers import ObserverChoice
from experiments.config.schema.priors import PopulationPrior
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.session.carrying import widened_priors
from experiments.session.estimates import session_values
from experiments.session.plan import Carried, Plan
from experiments.session.tracks import TrackOrder
from experiments.storage.changes import changed_keys, with_easy_trials_of
from experiments.storage.dataset import DataSet
from experiments.storage.progress import Progress
from experiments.storage.record import Record
from experiments.terminal import say


def new_plan(
    study: Study,
    data_set: DataSet,
    progress: Progress,
    label: str,
    seed: int,
    observer: ObserverChoice | None,
) -> Plan:
    """Plan a session that has not begun.

    Args:
        study: As it is now.
        data_set: The one that the record will join.
        progress: What the subject has done so far.
        label: The session's name, with its day.
        seed: As `--seed` gives it.
        observer: A simulated observer, if no person answers.

    Raises:
        UserError: If it needs something from an earlier session that cannot be had.
    """
    name, day = progress.session_days[label]
    enrolment = progress.enrolment
    carried = _carried(study, progress, label)
    return Plan(
        study.with_prior(_prior_for(study.designs.prior, data_set, progress.subject)),
        name,
        seed=_session_seed(seed, label),
        observer=observer and observer.seeing,
        settings=study.task.settings(name, progress.sessions) if study.task else {},
        values=session_values(
            study, study.table.rows_of(enrolment.group, name, day), progress.sessions
        ),
        group=enrolment.group,
        day=day,
        rotation=enrolment.rotation,
        carried=carried,
    )


def recorded_plan(study: Study, record: Record) -> Plan:
    """Give the plan that a session began with."""
    header = record.header
    return Plan(
        with_easy_trials_of(study, record).with_prior(header.population_prior),
        header.session_in_config,
        seed=_session_seed(header.seed, header.session),
        observer=header.observer and header.observer.seeing,
        settings=header.settings,
        values=header.values,
        group=header.group,
        day=header.day,
        rotation=header.rotation,
        carried=header.carried,
    )


def example_plans(study: Study) -> Iterator[Plan]:
    """Plan each group's sessions for no subject in particular, so that they can be checked.

    A session with days is planned for its first, and for the others if its trials may differ.
    """
    every_day = study.task is not None and study.task.depends_on_day()
    for group, (name, day) in study.table.session_days():
        if every_day or day in (None, 1):
            yield example_plan(study, group, name, day)


def example_plan(study: Study, group: str | None, name: str, day: int | None) -> Plan:
    """Plan one session, or one of its days, for no subject in particular."""
    return Plan(
        study,
        name,
        settings=study.task.settings(name, None) if study.task else {},
        values=session_values(study, study.table.rows_of(group, name, day), None),
        group=group,
        day=day,
    )


def _session_seed(seed: int, label: str) -> int:
    return derive_seed(seed, zlib.crc32(label.encode()))


def _carried(study: Study, progress: Progress, label: str) -> Carried:
    """The priors that each track takes over from the day before, if the session asks for that."""
    name = progress.session_days[label].session
    session = study.config.sessions[name]
    day_before = progress.day_before(label)
    if session.posterior != "carried" or not day_before:
        return {}
    record = progress.sessions[day_before]
    if changes := changed_keys(with_easy_trials_of(study, record).config, record, name):
        raise UserError(
            f"session {label} starts from the posterior of {day_before}, but the design has been "
            f"edited since then. These have changed: {'; '.join(changes[:20])}. Undo the changes"
        )
    replay = TrackOrder(recorded_plan(study, record), vary={})
    for row in record.rows:
        with suppress(ImpossibleResponseError):
            replay.learn(row)
    return {
        each.heading: widened_priors(each.track, session.widen) for each in replay.tracks.values()
    }


def _prior_for(
    prior: PopulationPrior | None, data_set: DataSet, subject: str
) -> PopulationPrior | None:
    if prior is None:
        return None
    if subject in prior.subjects:
        say(
            f"Subject {subject} is one of those from whom the population prior was made, so this "
            "session uses the broad prior instead."
        )
        return None
    if prior.data_set.endswith("-simulated") and data_set.kind == "real":
        raise UserError("the population prior comes from simulated data; pool real subjects")
    withdrawn = [other for other in prior.subjects if data_set.withdrawn(other)]
    if withdrawn and prior.data_set == data_set.root.name:
        raise UserError(
            f"the population prior includes subject {withdrawn[0]}, who has withdrawn; run psilab "
            "pool again"
        )
    return prior
