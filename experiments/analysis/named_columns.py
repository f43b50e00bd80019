"""Checks the columns that `analysis` names. It needs no pandas, so a session need not load that."""

from collections.abc import Iterable

from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.session.planning import example_plans
from experiments.storage.columns import DEVICE_COLUMNS
from experiments.storage.versions import VERSION
from experiments.trials.track_schedule import schedule_for

_ALWAYS_KNOWN = ("session", "group", "day")


def require_columns(study: Study, columns: Iterable[str], settings: AnalysisConfig) -> None:
    """Refuse settings that name a column which the trials do not have."""
    names = [*settings.apart, *settings.together, *settings.sides]
    if set(names) <= set(_ALWAYS_KNOWN):
        return
    known = dict.fromkeys([*_ALWAYS_KNOWN, *columns])
    for name in names:
        if name not in known:
            problem = f"the trials have no column {name}; {choose_from(name, known)}"
            raise UserError(study.document.message(("analysis",), problem))


def planned_columns(study: Study) -> Iterable[str]:
    """Name the columns that the trials of a study with a task will have; some more than once."""
    yield from ("subject", VERSION, "analysed", *DEVICE_COLUMNS)
    with study.locating_errors():
        for session in example_plans(study):
            yield from schedule_for(session).columns
