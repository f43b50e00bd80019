"""From a data set's records to its report."""

from abc import ABC, abstractmethod

from experiments.analysis.parts import Subjects
from experiments.analysis.quality import add_quality, methods
from experiments.analysis.subjects import analyze_subjects
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Fields, Report
from experiments.storage.changes import design_warnings, display_warnings
from experiments.storage.dataset import DataSet
from experiments.storage.events import unmatched_tables
from experiments.storage.progress import Progress, everyone
from experiments.storage.record import Record
from experiments.trials.task import Experiment

_NOTICES = {
    "real": "",
    "pilot": "These are pilot data: the display's luminance and timing were not assured.",
    "simulated": "These data are simulated: a model observer answered, not a person.",
}


class OwnAnalysis(ABC):
    """A task that subclasses this too is analysed its own way, and not by the study's models."""

    @abstractmethod
    def analyze(self, subjects: Subjects, report: Report) -> Fields:
        """Add findings and sections to the report, and give the main numbers.

        The records hold only the rows that count.
        """


def taking_part(study: Study, data_set: DataSet) -> tuple[list[Progress], list[str]]:
    """Give the subjects who have usable records and have not withdrawn, and every problem."""
    subjects = [subject for subject in everyone(data_set) if not subject.withdrawn]
    for record in (record for subject in subjects for record in subject.records):
        if record.header.task != data_set.config.task_label:
            raise UserError(f"{record.path} is of another task; give this study its own name")
    problems = [problem for subject in subjects for problem in subject.problems]
    return [subject for subject in subjects if subject.records], problems + unmatched_tables(
        data_set
    )


def analysed(records: list[Record]) -> list[Record]:
    """Keep the rows that analyses use, and the records that have any."""
    return [kept for record in records if (kept := record.analysed_only()).rows]


def warnings(study: Study, records: list[Record]) -> list[str]:
    """Say where the design or the display has changed."""
    return design_warnings(study, records) + display_warnings(records)


def analyze(study: Study, data_set: DataSet) -> tuple[Report, Fields]:
    """Give a data set's report, and its main numbers."""
    task = study.task if isinstance(study, Experiment) else None
    progress, problems = taking_part(study, data_set)
    subjects = {subject.subject: subject.records for subject in progress}
    every = [record for records in subjects.values() for record in records]
    report = Report(f"Study {data_set.root.name}", _NOTICES[data_set.kind])
    numbers: Fields = {"data_set": data_set.root.name, "problems": problems}
    if subjects:
        numbers["quality"] = add_quality(report, task, subjects)
    notes = [{"subject": f"sub-{s}", "note": note} for s in subjects for note in data_set.notes(s)]
    report.table("notes", "The technician's notes.", notes)
    if usable := {name: kept for name, records in subjects.items() if (kept := analysed(records))}:
        if isinstance(task, OwnAnalysis):
            numbers |= task.analyze(usable, report)
        else:
            numbers |= analyze_subjects(study, usable, report)
        report.heading("Methods")
        for paragraph in methods(subjects) + report.methods:
            report.text(paragraph)
    else:
        report.findings.append("There are no trials to analyse yet.")
    if unfinished := sum(not record.finished for record in every):
        report.findings.append(f"Unfinished sessions are included: {unfinished}.")
    if withdrawn := sum(map(data_set.withdrawn, data_set.subjects())):
        report.findings.append(f"Withdrawn subjects are left out: {withdrawn}.")
    numbers["warnings"] = warnings(study, every)
    report.findings += numbers["warnings"] + [f"Problem: {problem}." for problem in problems]
    return report, numbers
