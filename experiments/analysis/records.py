"""From a data set's records to its report."""

from collections.abc import Mapping

from engine.inference.screening import Flaw
from experiments.analysis import findings, sections
from experiments.analysis.estimate_figures import estimate_panels
from experiments.analysis.flaws import FLAWS, chosen, flaw_findings, plain_flaw
from experiments.analysis.methods import DIFFERENCES, analysis_methods
from experiments.analysis.own import OwnAnalysis, Subjects
from experiments.analysis.procedure import procedure
from experiments.analysis.quality import add_quality
from experiments.analysis.record_trials import SessionCheck, record_layout
from experiments.analysis.results import fit_all
from experiments.analysis.tracks import track_quantities, track_rows
from experiments.config.analysis import AnalysisConfig
from experiments.config.design import PopulationPrior
from experiments.config.protocol import ProtocolConfig
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Fields, Report
from experiments.reports.wording import listed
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


def analyze(
    study: Study,
    data_set: DataSet,
    settings: AnalysisConfig | None = None,
    cores: int | None = None,
) -> tuple[Report, Fields]:
    """Give a data set's report, and its main numbers. `settings` replace the config's."""
    task = study.task if isinstance(study, Experiment) else None
    progress, problems = taking_part(study, data_set)
    subjects = {subject.subject: subject.records for subject in progress}
    every = [record for records in subjects.values() for record in records]
    withdrawn = sum(map(data_set.withdrawn, data_set.subjects()))
    report = Report(f"Study {data_set.root.name}", _NOTICES[data_set.kind])
    numbers: Fields = {"data_set": data_set.root.name, "problems": problems}
    usable = {name: kept for name, records in subjects.items() if (kept := analysed(records))}
    if usable:
        add = _add_fits if _has_fits(study) else _add_unfitted
        numbers |= add(report, study, usable, settings or study.config.analysis, cores)
    else:
        report.findings.append("There are no trials to analyse yet.")
    if subjects:
        numbers["quality"] = add_quality(report, task, subjects)
    notes = [{"subject": f"sub-{s}", "note": note} for s in subjects for note in data_set.notes(s)]
    report.table("notes", "The technician's notes.", notes)
    if usable:
        report.heading("Methods")
        for paragraph in (
            procedure(subjects, numbers["left_out_subjects"], withdrawn) + report.methods
        ):
            report.text(paragraph)
    if unfinished := sum(not record.finished for record in every):
        report.findings.append(f"Unfinished sessions are included: {unfinished}.")
    if withdrawn:
        report.findings.append(f"Withdrawn subjects are left out: {withdrawn}.")
    numbers["warnings"] = warnings(study, every)
    report.findings += numbers["warnings"] + [f"Problem: {problem}." for problem in problems]
    return report, numbers


def session_findings(study: Study, record: Record) -> list[str]:
    """Say if one session's answers mean nothing, or reject a fixed rate."""
    subjects = {record.header.subject: analysed([record])}
    if not _has_fits(study):
        return flaw_findings(_plain_flaws(study, subjects))
    settings = AnalysisConfig()
    layout = record_layout(study, subjects, settings)[0]
    results = fit_all(study, layout, settings, whole=False)
    return [*findings.rejected_rates(results), *findings.flaws(results)]


def _has_fits(study: Study) -> bool:
    own = isinstance(study, Experiment) and isinstance(study.task, OwnAnalysis)
    return bool(study.config.models) and not own


def _add_fits(
    report: Report, study: Study, subjects: Subjects, settings: AnalysisConfig, cores: int | None
) -> Fields:
    layout, check = record_layout(study, subjects, settings, cores)
    priors = {f"sub-{subject}": _prior(study, records[0]) for subject, records in subjects.items()}
    results = fit_all(study, layout, settings, priors, cores=cores)
    numbers = sections.add_results(report, results)
    if check.disagreeing:
        report.findings.append(
            f"Sessions are fitted apart, because they disagree for {'; '.join(check.disagreeing)}. "
            "To pool them anyway, list session under analysis.together."
        )
    numbers["tracks"] = _add_tracks(report, study, subjects, numbers["left_out_subjects"])
    sections.add_observers(report, results)
    report.methods += analysis_methods(results, bool(numbers["population"]))
    report.methods += filter(None, [" ".join([*_agreement(check), *_priors_used(priors)])])
    return numbers | {"session_checks": {name: test.p for name, test in check.tests.items()}}


def _add_unfitted(
    report: Report, study: Study, subjects: Subjects, settings: AnalysisConfig, cores: int | None
) -> Fields:
    """Analyse a study that has its own analysis, or no model."""
    config, flawed, left_out = study.config, _plain_flaws(study, subjects), {}
    assert isinstance(config, ProtocolConfig)
    for name in (f"sub-{subject}" for subject in subjects):
        if excluded := chosen([name], settings.exclude):
            left_out[name] = settings.exclude[excluded]
        elif name in flawed and not chosen([name], settings.include):
            left_out[name] = FLAWS[flawed[name]].finding
    report.findings += flaw_findings(flawed) + findings.left_out(list(left_out), len(subjects))
    numbers: Fields = {"left_out_subjects": left_out}
    if isinstance(study, Experiment) and isinstance(study.task, OwnAnalysis):
        return numbers | study.task.analyze(subjects, left_out, report)
    found = list(track_quantities(config, subjects, left_out))
    report.findings += [line for quantity in found for line in findings.averages(config, quantity)]
    report.findings.append("The study has no model, so these are the finished tracks' own results.")
    report.heading("Results")
    panels = [panel for quantity in found for panel in estimate_panels(config, quantity)]
    report.figure("tracks", "Each subject's results, and their mean with its 95% interval.", panels)
    numbers |= sections.add_comparisons(report, config, found, [], found)
    report.table(
        "tracks", "What each finished track found by itself.", rows := track_rows(subjects)
    )
    report.methods += [DIFFERENCES] * bool(numbers["differences"])
    return numbers | {"groups": [], "tracks": rows}


def _add_tracks(
    report: Report, study: Study, subjects: Subjects, left_out: Mapping[str, str]
) -> list[Fields]:
    config = study.config
    assert isinstance(config, ProtocolConfig)
    if rows := track_rows(subjects):
        report.heading("Tracks")
        found = [q for q in track_quantities(config, subjects, left_out) if "track" in q.cells[0]]
        panels = [panel for quantity in found for panel in estimate_panels(config, quantity)]
        caption = "Each track's own estimate, with 95% intervals; faint marks are single subjects."
        report.figure("tracks", caption, panels)
        report.table("tracks", "What each finished track found by itself.", rows)
    return rows


def _plain_flaws(study: Study, subjects: Subjects) -> dict[str, Flaw]:
    choices = study.task.choices if isinstance(study, Experiment) else 2
    rows = {
        s: [r for record in own for r in record.rows if r.trial_type == "main"]
        for s, own in subjects.items()
    }
    return {f"sub-{s}": flaw for s, own in rows.items() if (flaw := plain_flaw(own, choices))}


def _prior(study: Study, first: Record) -> PopulationPrior | None:
    """The one that the subject's first session ran with, so it cannot hold their own data."""
    kept = first.header.population_prior
    return kept if kept and kept.models.keys() == study.config.models.keys() else None


def _agreement(check: SessionCheck) -> list[str]:
    if not check.tests:
        return []
    outcome = (
        "and some did not, so all were fitted apart"
        if check.disagreeing
        else "and were then pooled"
    )
    least = min(test.p for test in check.tests.values())
    return [
        f"Each subject's sessions were checked to agree by a likelihood-ratio test (least p of "
        f"{len(check.tests)}: {least:.2g}), {outcome}."
    ]


def _priors_used(priors: Mapping[str, PopulationPrior | None]) -> list[str]:
    users: dict[str, list[str]] = {}
    for subject, prior in priors.items():
        if prior:
            source = f"pooled from {len(prior.subjects)} other subjects of {prior.data_set}"
            users.setdefault(source, []).append(subject)
    return [
        f"In place of those priors, {listed(names)} {'have' if names[1:] else 'has'} the "
        f"population prior {source}; group "
        "results use the broad ones."
        for source, names in users.items()
    ]
