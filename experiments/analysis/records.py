"""From a data set's records to its report."""

from dataclasses import replace

from experiments.analysis.quality import add_quality, methods
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Report
from experiments.running.header import design_changes
from experiments.storage.dataset import DataSet
from experiments.storage.record import Fields, Record
from experiments.tasks import TASKS

_NOTICES = {
    "real": "",
    "pilot": "These are pilot data: the display's luminance and timing were not assured.",
    "simulated": "These data are simulated: a model observer answered, not a person.",
}


def read_subjects(data_set: DataSet) -> tuple[dict[str, list[Record]], list[str]]:
    """Each subject's records in the order run, and why any are left out."""
    subjects, problems = {}, []
    for subject in data_set.subjects():
        if data_set.withdrawn(subject):
            continue
        records, unread = data_set.records(subject)
        problems += unread
        records = [record for record in records if record.rows]
        for record in records:
            if record.header["task"] != data_set.config.task:
                raise UserError(f"{record.path} is of another task; give this study its own name")
        if records:
            subjects[subject] = sorted(records, key=lambda record: record.sittings[0]["started"])
    return subjects, problems


def counted_only(records: list[Record]) -> list[Record]:
    kept = []
    for record in records:
        counted = TASKS[record.header["task"]].counted(record.rows)
        if rows := [row for row, used in zip(record.rows, counted, strict=True) if used]:
            kept.append(replace(record, rows=rows))
    return kept


def analyze(study: Study, data_set: DataSet) -> tuple[Report, Fields]:
    task = TASKS[study.procedure.task]
    subjects, problems = read_subjects(data_set)
    report = Report(f"Study {data_set.root.name}", _NOTICES[data_set.kind])
    numbers: Fields = {"data_set": data_set.root.name, "problems": problems}
    if subjects:
        numbers["quality"] = add_quality(report, task, subjects)
    usable = {name: kept for name, records in subjects.items() if (kept := counted_only(records))}
    if usable:
        numbers |= task.analyze(study, usable, report)
        report.heading("Methods")
        for paragraph in methods(subjects) + report.methods:
            report.text(paragraph)
    else:
        report.findings.append("There are no trials to analyse yet.")
    if unfinished := sum(not r.finished for records in subjects.values() for r in records):
        report.findings.append(f"Unfinished sessions are included: {unfinished}.")
    if withdrawn := sum(map(data_set.withdrawn, data_set.subjects())):
        report.findings.append(f"Withdrawn subjects are left out: {withdrawn}.")
    report.findings += design_changes(study, [r for records in subjects.values() for r in records])
    report.findings += [f"Left out: {problem}." for problem in problems]
    return report, numbers
