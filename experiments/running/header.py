"""Fills in what a record says about its session and its sittings."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version

from experiments.running.preflight import Preflight
from experiments.storage.changes import checksums
from experiments.storage.dataset import Enrolment
from experiments.storage.headers import Kind, MonitorFile, SessionHeader, SittingHeader
from experiments.storage.record import Record
from experiments.trials.schedule import Plan
from stimuli.display.timing import Refresh
from stimuli.geometry import Screen

_PACKAGES = ("psilab", "psychopy-lib", "psychtoolbox", "numpy", "scipy")


def session_header(
    plan: Plan, preflight: Preflight, kind: Kind, subject: str, enrolment: Enrolment, seed: int
) -> SessionHeader:
    """Give all that is fixed when a session begins."""
    designs, schedule = plan.study.designs, preflight.schedule
    return SessionHeader(
        study=designs.config.study,
        task=preflight.study.label,
        data_set=kind,
        subject=subject,
        person=enrolment.person,
        session=plan.name,
        order=enrolment.order,
        seed=seed,
        observer=plan.observer,
        config=designs.config.model_dump(mode="json"),
        model_files=dict(designs.sources),
        checksums=checksums(plan.study.folder, preflight.files()),
        population_prior=designs.prior,
        settings=plan.settings,
        planned_trials=schedule.left,
        description=schedule.description(),
        columns=schedule.columns,
        block_end=schedule.block_end,
    )


def sitting_header(
    preflight: Preflight,
    record: Record,
    screen: Screen,
    refresh: Refresh | None,
    problems: list[str],
) -> SittingHeader:
    """Describe a sitting that begins now. With no refresh, nothing is displayed."""
    monitor, columns = preflight.monitor, preflight.schedule.columns
    synchronised = refresh and refresh.synchronised
    return SittingHeader(
        started=datetime.now(UTC),
        monitor=MonitorFile.model_validate(monitor.model_dump(mode="json")),
        resolution_px=screen.size_px,
        size_cm=screen.size_cm,
        refresh_hz=refresh.rate_hz if refresh else preflight.nominal_rate_hz,
        paced_by="vertical sync" if synchronised else "clock" if refresh else "simulation",
        problems_accepted=problems,
        software={name: version(name) for name in _PACKAGES}
        | {"python": platform.python_version(), "system": platform.platform()},
        added_columns={
            name: entry for name, entry in columns.items() if name not in record.columns
        },
    )


def session_time(record: Record) -> float:
    """Give the seconds since the session began. They never fall, whatever the computer's date."""
    if not record.rows:
        return 0.0
    last = record.rows[-1]
    ended = last.onset + max(last.duration, last.response_time or 0)
    return max((datetime.now(UTC) - record.sittings[0].started).total_seconds(), ended)
