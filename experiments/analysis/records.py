"""From a data set's records to its report."""

from collections.abc import Collection, Mapping, Sequence

from engine.inference.answer_check import EXCLUDING, AnswerProblem
from experiments.analysis import comparison_findings, findings, omissions, sections
from experiments.analysis.easy_trials import easy_score
from experiments.analysis.estimate_figures import estimate_panels
from experiments.analysis.flaws import FLAWS, chosen, flaw_findings, part_name, plain_flaws
from experiments.analysis.methods import DIFFERENCES, analysis_methods
from experiments.analysis.procedure import procedure
from experiments.analysis.quality import add_quality
from experiments.analysis.record_trials import record_layout
from experiments.analysis.results import fit_all
from experiments.analysis.tracks import track_quantities, track_rows
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.priors import PopulationPrior
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Fields, Report
from experiments.reports.wording import listed
from experiments.session.script_stimuli import leave_out_refused_trials
from experiments.storage.changes import design_warnings, display_warnings
from experiments.storage.dataset import DataSet
from experiments.storage.events import unmatched_tables
from experiments.storage.progress import Progress, progress_of_all
from experiments.storage.record import Record, Subjects
from experiments.storage.versions import VERSION, design_versions
from experiments.trials.custom_results import CustomAnalysis

_NOTICES = {
    "real": "",
    "pilot": "These are pilot data: the display's luminance and timing were not assured.",
    "simulated": "These data are simulated: a model observer answered, not a person.",
}


def taking_part(study: Study, data_set: DataSet) -> tuple[list[Progress], list[str]]:
    """Give the subjects who have usable records and have not withdrawn, and every problem."""
    subjects = [subject for subject in progress_of_all(data_set) if not subject.withdrawn]
    for record in (record for subject in subjects for record in subject.records):
        if record.header.task != data_set.config.task_label:
            raise UserError(f"{record.path} is of another task; give this study its own name")
    for subject in subjects:
        leave_out_refused_trials(study.designs, subject)
    problems = [problem for subject in subjects for problem in subject.problems]
    return [subject for subject in subjects if subject.records], problems + unmatched_tables(
        data_set
    )


def analysed(records: list[Record]) -> list[Record]:
    """Keep the rows that analyses use, and the records that have any."""
    return [kept for record in records if (kept := record.analysed_only()).rows]


def warnings(study: Study, records: list[Record]) -> list[str]:
    """Say where the design or the display has changed."""
    lines = design_warnings(study, records) + display_warnings(records)
    headers: list[Fields] = [record.header.config for record in records]
    recorded = dict.fromkeys(name for config in headers for name in config.get("factors", {}))
    if gone := [name for name in recorded if name not in study.config.factors]:
        lines.append(
            f"Take care: the records have the factor {listed(gone)}, and the config does not. "
            "Their conditions are therefore compared under their full names, and none is pooled."
        )
    return lines


def analyze(
    study: Study,
    data_set: DataSet,
    settings: AnalysisConfig | None = None,
    cores: int | None = None,
    extra_sections: Sequence[sections.Section] = (),
) -> tuple[Report, Fields]:
    """Give a data set's report, and its main numbers. `settings` replace the config's."""
    progress, problems = taking_part(study, data_set)
    subjects = {subject.subject: subject.records for subject in progress}
    every = [record for records in subjects.values() for record in records]
    withdrawn = sum(map(data_set.withdrawn, data_set.subjects()))
    report = Report(f"Study {data_set.root.name}", _NOTICES[data_set.kind])
    numbers: Fields = {"data_set": data_set.root.name, "problems": problems}
    settings = settings or study.config.analysis
    usable = {name: kept for name, records in subjects.items() if (kept := analysed(records))}
    easy = {f"sub-{name}": easy_score(study, records) for name, records in subjects.items()}
    failed = [name for name, score in easy.items() if score.failed]
    if usable:
        _add_versions(report, study, usable, settings)
        if _has_fits(study):
            numbers |= _add_fits(report, study, usable, settings, failed, cores, extra_sections)
        else:
            numbers |= _add_unfitted(report, study, usable, settings, failed, cores)
        report.findings += [
            f"{name} got only {easy[name].right} of {easy[name].trials} easy trials right, and "
            "still counts. Check that those trials are easy; to leave the subject out, list them "
            "under analysis.exclude."
            for name in failed
            if name not in numbers["left_out_subjects"]
        ]
    else:
        report.findings.append("There are no trials to analyse yet.")
    if subjects:
        numbers["quality"] = add_quality(report, study, subjects)
    if settings.notes:
        notes = [{"subject": f"sub-{s}", "note": n} for s in subjects for n in data_set.notes(s)]
        report.table("notes", "The technician's notes.", notes)
    if usable:
        report.heading("Methods")
        for paragraph in procedure(subjects, withdrawn) + report.methods:
            report.text(paragraph)
    if unfinished := sum(not record.finished for record in every):
        by_tracks = not _has_fits(study) and "tracks" in numbers
        used = "give no track's result yet" if by_tracks else "are included"
        report.findings.append(f"Unfinished sessions {used}: {unfinished}.")
    if withdrawn:
        report.findings.append(f"Withdrawn subjects are left out: {withdrawn}.")
    numbers["warnings"] = warnings(study, every)
    report.findings += numbers["warnings"] + [f"Problem: {problem}." for problem in problems]
    return report, numbers


def session_findings(study: Study, record: Record) -> list[str]:
    """Say if one session's answers ignore the stimulus or the task, or reject a rate."""
    subject = record.header.subject
    subjects = {subject: analysed([record])}
    failed = [f"sub-{subject}"] if easy_score(study, [record]).failed else []
    if not _has_fits(study):
        return flaw_findings(_plain_flaws(study, subjects, failed))
    pooled = [name for name in study.config.analysis.together if name in study.config.stimuli]
    settings = AnalysisConfig(together=pooled)
    layout = record_layout(study, subjects, settings)
    results = fit_all(study, layout, settings, whole=False, failed_easy=failed)
    return [*findings.rejected_rates(results), *findings.flaws(results)]


def _has_fits(study: Study) -> bool:
    return bool(study.config.models) and _tasks_analysis(study) is None


def _tasks_analysis(study: Study) -> CustomAnalysis | None:
    return study.task.custom_analysis if study.task else None


def _add_versions(
    report: Report, study: Study, subjects: Subjects, settings: AnalysisConfig
) -> None:
    """Say where the design was edited between sessions, and what the analysis made of that."""
    records = [record for own in subjects.values() for record in own]
    versions = design_versions(type(study.config), records)
    if not versions.changes:
        return
    said = [
        f"The design was edited during the study, so it has {len(versions.changes) + 1} versions."
    ]
    for number, changes in versions.changes.items():
        names = [r.path.stem for r in records if versions.numbers[r.path] == number]
        said.append(f"Version {number} ({listed(names)}) changed {'; '.join(changes[:8])}.")
    if VERSION in settings.together:
        said.append("They are pooled, as the config asks.")
        report.findings.append(" ".join(said))
    else:
        said.append("They are analysed apart.")
        remedy = f"If the edit cannot matter, list {VERSION} under analysis.together."
        report.findings.append(" ".join([*said, remedy]))
    report.methods.append(" ".join(said))


def _add_fits(
    report: Report,
    study: Study,
    subjects: Subjects,
    settings: AnalysisConfig,
    failed_easy: Collection[str],
    cores: int | None,
    extra_sections: Sequence[sections.Section],
) -> Fields:
    layout = record_layout(study, subjects, settings)
    priors = {f"sub-{subject}": _prior(study, records[0]) for subject, records in subjects.items()}
    results = fit_all(study, layout, settings, priors, cores=cores, failed_easy=failed_easy)
    numbers = sections.add_results(report, results, extra_sections=extra_sections)
    numbers["tracks"] = _add_tracks(report, study, subjects, numbers["left_out_subjects"])
    sections.add_observers(report, results)
    report.methods[:0] = analysis_methods(results, bool(numbers["population"]))
    report.methods += filter(None, [" ".join(_priors_used(priors))])
    return numbers


def _add_unfitted(
    report: Report,
    study: Study,
    subjects: Subjects,
    settings: AnalysisConfig,
    failed_easy: Collection[str],
    cores: int | None,
) -> Fields:
    """Analyse a study that has its own analysis, or no model."""
    config = study.config
    flawed: dict[str, AnswerProblem] = {}
    left_out = {}
    for subject, records in subjects.items():
        name = f"sub-{subject}"
        flaws = plain_flaws(records, study.choices, name in failed_easy)
        flawed |= flaws
        if excluded := chosen([name], settings.exclude):
            left_out[name] = settings.exclude[excluded]
        elif not chosen([name], settings.include):
            left_out |= {
                part: FLAWS[flaw].finding for part, flaw in flaws.items() if flaw in EXCLUDING
            }
    report.findings += flaw_findings(flawed)
    everyone_out = all(f"sub-{subject}" in left_out for subject in subjects)
    if len(subjects) > 1 or (left_out and not everyone_out):
        report.findings += omissions.exclusion_findings(list(left_out), everyone_out)
    said = list(omissions.exclusion_methods(left_out))
    numbers: Fields = {"left_out_subjects": left_out}
    if analysis := _tasks_analysis(study):
        sound = {
            name: [r for r in own if not own[1:] or part_name(own, r, "") not in left_out]
            for name, own in subjects.items()
        }
        numbers |= _own_analysis(analysis, report, study, sound, settings, left_out, cores)
        report.methods += filter(None, [" ".join(said)])
        return numbers
    found = list(track_quantities(study, subjects, left_out))
    report.findings += [
        line for quantity in found for line in comparison_findings.averages(config, quantity)
    ]
    report.findings.append("The study has no model, so these are the finished tracks' own results.")
    if unpooled := [name for name in settings.together if name != VERSION]:
        report.findings.append(
            f"Pooling trials over {listed(unpooled)} needs a model, so the tracks are kept apart."
        )
    report.heading("Results")
    panels = [panel for quantity in found for panel in estimate_panels(config, quantity)]
    report.figure("tracks", "Each subject's results, and their mean with its 95% interval.", panels)
    numbers |= sections.add_comparisons(report, config, found, [], found)
    if left_out and found:
        whole = list(track_quantities(study, subjects, ()))
        said += sections.add_result_with_everyone(report, config, found, whole)
    said += [line for quantity in found for line in omissions.censoring(quantity)]
    report.table(
        "tracks", "What each finished track found by itself.", rows := track_rows(subjects)
    )
    report.methods += [DIFFERENCES] * bool(numbers["differences"])
    report.methods += filter(None, [" ".join(said)])
    return numbers | {"groups": [], "tracks": rows}


def _own_analysis(
    analysis: CustomAnalysis,
    report: Report,
    study: Study,
    subjects: Subjects,
    settings: AnalysisConfig,
    left_out: Mapping[str, str],
    cores: int | None,
) -> Fields:
    """Have the task analyse each version of the design by itself. Their lists are joined."""
    records = [record for own in subjects.values() for record in own]
    versions = design_versions(type(study.config), records)
    if not versions.changes or VERSION in settings.together:
        return analysis.analyze(subjects, left_out, report, cores)
    numbers: Fields = {}
    for number in sorted({*versions.numbers.values()}):
        chosen_records = {
            name: kept
            for name, own in subjects.items()
            if (kept := [record for record in own if versions.numbers[record.path] == number])
        }
        report.heading(f"Version {number} of the design")
        earlier = len(report.findings)
        for key, value in analysis.analyze(chosen_records, left_out, report, cores).items():
            numbers[key] = numbers.get(key, []) + value if isinstance(value, list) else value
        report.findings[earlier:] = [f"Version {number}: {f}" for f in report.findings[earlier:]]
    report.methods[:] = dict.fromkeys(report.methods)
    return numbers


def _add_tracks(
    report: Report, study: Study, subjects: Subjects, left_out: Mapping[str, str]
) -> list[Fields]:
    config = study.config
    if rows := track_rows(subjects):
        report.heading("Tracks")
        found = [
            q for q in track_quantities(study, subjects, left_out) if "track" in q.layout.factors
        ]
        panels = [panel for quantity in found for panel in estimate_panels(config, quantity)]
        caption = "Each track's own estimate, with 95% intervals; faint marks are single subjects."
        report.figure("tracks", caption, panels)
        report.table("tracks", "What each finished track found by itself.", rows)
    return rows


def _plain_flaws(
    study: Study, subjects: Subjects, failed_easy: Collection[str]
) -> dict[str, AnswerProblem]:
    return {
        name: flaw
        for subject, own in subjects.items()
        for name, flaw in plain_flaws(own, study.choices, f"sub-{subject}" in failed_easy).items()
    }


def _prior(study: Study, first: Record) -> PopulationPrior | None:
    """The one that the subject's first session ran with, so it cannot hold their own data."""
    kept = first.header.population_prior
    return kept if kept and kept.models.keys() == study.config.models.keys() else None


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
