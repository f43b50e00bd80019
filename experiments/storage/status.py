"""Who has done what in a data set."""

from collections import Counter

from experiments.analysis.quality import trial_counts
from experiments.config.counterbalancing import orders
from experiments.storage.dataset import DataSet
from experiments.storage.record import Fields
from experiments.tasks import TASKS


def status_of(data_set: DataSet) -> Fields:
    """A file that cannot be read is listed under `problems`, and hides nothing else."""
    problems: list[str] = []
    subjects = [_subject(data_set, subject, problems) for subject in data_set.subjects()]
    uses = Counter(tuple(row["order"]) for row in subjects if not row["withdrawn"])
    every = dict.fromkeys([*orders(data_set.config), *uses])
    return {
        "folder": str(data_set.root),
        "subjects": subjects,
        "orders": [{"order": order, "subjects": uses[order]} for order in every],
        "next_order": data_set.next_order(),
        "problems": problems,
    }


def _subject(data_set: DataSet, subject: str, problems: list[str]) -> Fields:
    order = data_set.sessions_of(data_set.order_of(subject) or ())
    records, unread = data_set.records(subject)
    problems += unread
    sessions: dict[str, Fields] = {}
    for name in order:
        record = next((record for record in records if record.header["session"] == name), None)
        if record is None and data_set.record_path(subject, name).exists():
            sessions[name] = {"state": "unreadable"}
        elif record and (record.rows or record.finished):
            sessions[name] = {
                "state": "finished" if record.finished else "unfinished",
                "trials": trial_counts(TASKS[record.header["task"]], record)["used"],
                "planned": record.header["planned_trials"],
            }
    waiting = [name for name, session in sessions.items() if session["state"] == "unfinished"]
    waiting += [name for name in order if name not in sessions]
    return {
        "subject": subject,
        "order": order,
        "withdrawn": data_set.withdrawn(subject),
        "sessions": sessions,
        "next": waiting[0] if waiting else None,
    }
