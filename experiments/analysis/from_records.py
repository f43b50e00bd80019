"""The analysis of a study's own records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from engine.inference.answer_check import EXCLUDING
from experiments.analysis import tracks
from experiments.analysis.analysis import Analysis, Section, Source
from experiments.analysis.cautions import flaw_cautions, rate_cautions
from experiments.analysis.deadlines import unknown_deadline
from experiments.analysis.diagnostics import Diagnostics
from experiments.analysis.easy_trials import EasyScore, easy_score, is_continuous
from experiments.analysis.findings import caution_findings
from experiments.analysis.fits import Fits, fit_all
from experiments.analysis.flaws import FLAWS, WHOLE, Part, chosen, plain_flaws
from experiments.analysis.layout import Layout
from experiments.analysis.measures import MeasurePlan
from experiments.analysis.measures_of_study import measures_of_table, study_measures
from experiments.analysis.measures_text import with_measures
from experiments.analysis.named_columns import require_columns
from experiments.analysis.procedure import procedure
from experiments.analysis.quality import add_quality
from experiments.analysis.record_trials import (
    pooled_columns,
    record_samples,
    surface_samples,
    texts,
    trial_table,
)
from experiments.analysis.rows import Caution, Exclusion
from experiments.analysis.scale_ends import out_of_scale
from experiments.analysis.surface_analysis import with_surfaces
from experiments.analysis.surfaces.grid import SurfaceRequest
from experiments.analysis.track_curves import TrackCurves
from experiments.analysis.track_models import modelled_tracks, threshold_definitions
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.priors import PopulationPrior
from experiments.config.study import Study
from experiments.config.trial_values import columns_needing_previous
from experiments.errors import UserError
from experiments.reports.prose import phrases
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted, listed
from experiments.session.estimates import display_cautions
from experiments.session.script_stimuli import leave_out_refused_trials
from experiments.storage.changes import design_warnings, display_warnings, sittings_with_trials
from experiments.storage.columns import RESPONSE_DEADLINE
from experiments.storage.dataset import DataSet
from experiments.storage.events import unmatched_tables
from experiments.storage.progress import Progress, progress_of_all
from experiments.storage.record import Record, Subjects
from experiments.storage.versions import VERSION, Versions, design_versions
from experiments.trials.custom_results import CustomAnalysis

_NOTICES = {
    "real": "",
    "pilot": "These are pilot data: the display's luminance and timing were not assured.",
    "simulated": "These data are simulated: a model observer answered, not a person.",
}


@dataclass(frozen=True)
class Records:
    """Some subjects' records, with what several parts of their analysis need to know of them.

    Attributes:
        study: With its broad priors.
        subjects: Each one's records, with every row.
        needed: Columns that the analysis needs, and that rest on the trial before.
    """

    study: Study
    subjects: Subjects
    needed: Sequence[str] = ()

    @cached_property
    def every(self) -> list[Record]:
        """All the records."""
        return [record for records in self.subjects.values() for record in records]

    @cached_property
    def usable(self) -> Subjects:
        """The same with only the rows that analyses use, and only those that have any."""
        kept = {
            subject: [only for record in records if (only := self._placed(record)).rows]
            for subject, records in self.subjects.items()
        }
        return {subject: records for subject, records in kept.items() if records}

    def _placed(self, record: Record) -> Record:
        """A trial with no trial before it belongs to no level of a column that rests on that."""
        rows = record.analysed_only().rows
        return replace(
            record, rows=[r for r in rows if all(r.get(k, 0) is not None for k in self.needed)]
        )

    @cached_property
    def every_usable(self) -> list[Record]:
        """All of those."""
        return [record for records in self.usable.values() for record in records]

    @cached_property
    def versions(self) -> Versions:
        """The versions of the design that the usable records have."""
        return design_versions(type(self.study.config), self.every_usable)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The usable trials, with every column."""
        return trial_table(self.every_usable, self.versions.numbers)

    @cached_property
    def easy(self) -> dict[str, EasyScore]:
        """Each subject's score on the easy trials, by their name in the tables."""
        return {f"sub-{name}": easy_score(self.study, own) for name, own in self.subjects.items()}

    @cached_property
    def priors(self) -> dict[str, PopulationPrior]:
        """Each subject's first population prior, which cannot hold their own data."""
        kept = {f"sub-{name}": own[0].header.population_prior for name, own in self.usable.items()}
        models = self.study.config.models.keys()
        return {name: p for name, p in kept.items() if p and p.models.keys() == models}

    @property
    def custom_analysis(self) -> CustomAnalysis | None:
        """The task's own analysis, which takes the place of the study's models."""
        return self.study.task.custom_analysis if self.study.task else None

    @property
    def has_fits(self) -> bool:
        """Whether the study's models are fitted."""
        return bool(self.study.config.models) and self.custom_analysis is None

    def fits(
        self, settings: AnalysisConfig, cores: int | None = None, with_priors: bool = True
    ) -> tuple[Fits, list[str]]:
        """Fit the study's models; give the fits, and the columns that were pooled over."""
        study = self.study
        layout, samples, pooled = record_samples(
            study, self.every_usable, self.versions.numbers, settings
        )
        priors = {name: study.with_prior(prior).designs for name, prior in self.priors.items()}
        failed = [name for name, score in self.easy.items() if score.failed]
        own_priors = priors if with_priors else {}
        return fit_all(
            study.designs, layout, samples, settings, own_priors, failed, 0, cores
        ), pooled

    def warnings(self) -> list[str]:
        """Say where the design or the display has changed."""
        lines = design_warnings(self.study, self.every) + display_warnings(self.every)
        configs: list[Fields] = [record.header.config for record in self.every]
        recorded = dict.fromkeys(name for config in configs for name in config.get("factors", {}))
        for subject, records in self.subjects.items():
            lines += [f"Take care: for sub-{subject}, {text}." for text in self._carried(records)]
        if gone := [name for name in recorded if name not in self.study.config.factors]:
            lines.append(
                f"Take care: the records have the factor {listed(gone)}, and the config does not. "
                "Their conditions are therefore compared under their full names, and not pooled."
            )
        return lines

    def _carried(self, records: Sequence[Record]) -> list[str]:
        """Say which of a subject's estimates were used on another display than their own."""
        by_session = {record.header.session: record for record in records}
        found = []
        for record in records:
            header = record.header
            rows = [
                row for row in self.study.table.rows if row.cell.session == header.session_in_config
            ]
            for _, sitting in sittings_with_trials(record):
                cautions = display_cautions(self.study, rows, by_session, sitting)
                found += [f"in session {header.session}, {caution}" for caution in cautions]
        return list(dict.fromkeys(found))


def taking_part(study: Study, data_set: DataSet) -> tuple[list[Progress], list[str]]:
    """Give the subjects who have usable records and have not withdrawn, and every problem."""
    subjects = [subject for subject in progress_of_all(data_set) if not subject.withdrawn]
    for subject in subjects:
        for record in subject.records:
            if record.header.task != data_set.config.task_label:
                raise UserError(f"{record.path} is of another task; give this study its own name")
        leave_out_refused_trials(study.designs, subject)
    problems = [problem for subject in subjects for problem in subject.problems]
    problems += unmatched_tables(data_set)
    return [subject for subject in subjects if subject.records], problems


def analyze_records(
    study: Study,
    data_set: DataSet,
    settings: AnalysisConfig,
    cores: int | None = None,
    sections: Sequence[Section] = (),
) -> Analysis:
    """Analyse a data set.

    Args:
        study: With its broad priors.
        data_set: Its records.
        settings: In place of the config's.
        cores: How many to use; by default, all that are worth starting.
        sections: Further figures of the fits, for the report.
    """
    progress, problems = taking_part(study, data_set)
    needed = columns_needing_previous(settings.apart, study.config)
    records = Records(study, {subject.subject: subject.records for subject in progress}, needed)
    kind = "" if data_set.kind == "real" else f"-{data_set.kind}"
    report = Report(f"Study {study.config.study}{kind}", _NOTICES[data_set.kind])
    source = Source(report, {"data_set": data_set.root.name, "problems": problems})
    source.has_easy_trials = any(score.trials for score in records.easy.values())
    source.held_out = study.task.held_out if study.task else None
    source.sections = sections
    withdrawn = sum(map(data_set.withdrawn, data_set.subjects()))
    if not records.usable:
        report.findings.append("There are no trials to analyse yet.")
        analysis = Analysis(study.config, settings, source, Layout("subject"))
    else:
        report.methods += procedure(records.subjects, withdrawn, settings.labels)
        _add_versions(report, records, settings)
        if records.has_fits:
            fits, source.pooled = records.fits(settings, cores)
            analysis = Analysis.of_fits(fits, source)
            report.methods += _priors_used(records.priors)
            source.cautions += out_of_scale(study, records.table)
            if fits.design.is_timed:
                unknown = [r for r in records.every if RESPONSE_DEADLINE not in r.columns]
                missed = sum(record.tally()["missed"] for record in unknown)
                source.cautions += unknown_deadline([r.sample for r in fits.every], missed)
        else:
            analysis = _without_fits(records, settings, source, cores)
        analysis = _with_surfaces(analysis, records, cores)
        if settings.measures or not (
            records.has_fits or records.custom_analysis or analysis.surfaces
        ):
            require_columns(study, records.table, settings)
            measured = study_measures(study, records.table, settings, analysis.left_out)
            analysis = with_measures(analysis, measured)
            if measured and not (measured.plan.names or tracks.have_results(study)):
                report.findings.append(phrases("measures").nothing())
            missed = sum(record.tally()["missed"] for record in records.every)
            if missed and measured and measured.estimates:
                finding = phrases("measures").missed(missed)
                analysis.parts[-1].source.report.findings.append(finding)
        if not records.has_fits:
            _add_tracks(source, records)
    analysed = sum(sum(record.analysed) for record in records.every)
    if unplaced := analysed - sum(len(record.rows) for record in records.every_usable):
        note = (
            f"Of {analysed:,} trials, {unplaced:,} were left out because they had no usable "
            "previous trial, from which "
            f"{listed(f'“{study.config.words(name)}”' for name in needed)} could be worked out."
        )
        report.findings.append(note)
        report.methods.append(note)
    left_out = {row.subject for row in analysis.left_out if not row.cell}
    for name, score in records.easy.items():
        if score.failed and name not in left_out:
            warning = (
                "performance on the easy trials was poor, but the subject's data are still "
                "included. Check that those trials really are easy; to leave a subject out, list "
                "them under analysis.exclude."
            )
            detail = f"Only {score.right} of {score.trials} were correct, over all the sessions."
            source.cautions.append(Caution(name, {}, warning, detail))
    if records.subjects:
        source.numbers["quality"], cautions = add_quality(report, study, records.subjects)
        source.cautions += cautions
    if records.usable and records.has_fits:  # the table is then only a link, with no section
        _add_tracks(source, records)
    if settings.notes:
        notes = [
            {"subject": f"sub-{s}", "note": n} for s in records.subjects for n in data_set.notes(s)
        ]
        report.table("notes", "The technician's notes.", notes)
    if unfinished := sum(not record.finished for record in records.every):
        by_tracks = not (records.has_fits or records.custom_analysis) and tracks.have_results(study)
        used = "give no track's result yet" if by_tracks else "are included"
        finding = f"Unfinished sessions {used}: {unfinished}."
        last_method = analysis.parts[-1].method
        if by_tracks and last_method and not last_method.startswith(tracks.METHOD):
            finding += " Their trials count in the other measures."
        report.findings.append(finding)
    if withdrawn:
        report.findings.append(f"Withdrawn subjects are left out: {withdrawn}.")
    source.numbers["warnings"] = records.warnings()
    for line in (*source.numbers["warnings"], *(f"Problem: {problem}." for problem in problems)):
        source.cautions.append(Caution("", {}, line))
    return analysis


def session_findings(study: Study, record: Record) -> list[str]:
    """Say if one session's answers ignore the stimulus or the task, or reject a rate."""
    needed = columns_needing_previous([], study.config)
    records = Records(study, {record.header.subject: [record]}, needed)
    pooled = [name for name in study.config.analysis.together if name in study.config.stimuli]
    settings = AnalysisConfig(together=pooled)
    analysis = Analysis(study.config, settings, Source(Report("")), Layout("subject"))
    if records.has_fits:
        fits, _ = records.fits(settings, cores=1)
        cautions = [*rate_cautions(Diagnostics(fits)), *flaw_cautions(fits)]
    else:
        cautions, _ = _plain_check(records, settings)
    return list(caution_findings(analysis, cautions))


def _add_versions(report: Report, records: Records, settings: AnalysisConfig) -> None:
    """Say where the design was edited between sessions, and what the analysis made of that."""
    versions = records.versions
    if not versions.changes:
        return
    said = [
        f"The design was edited during the study, so it has {len(versions.changes) + 1} versions."
    ]
    for number, changes in versions.changes.items():
        names = [path.stem for path, own in versions.numbers.items() if own == number]
        said.append(f"Version {number} ({listed(names)}) changed {'; '.join(changes[:8])}.")
    if VERSION in settings.together:
        said.append("They are pooled, as the config asks.")
        report.findings.append(" ".join(said))
    else:
        said.append("They are analysed separately.")
        remedy = (
            f"If the edit cannot affect the results, pool the versions by listing {VERSION} under "
            "analysis.together."
        )
        report.findings.append(" ".join([*said, remedy]))
    report.methods.append(" ".join(said))


def _plain_check(
    records: Records, settings: AnalysisConfig
) -> tuple[list[Caution], dict[tuple[str, Part], Exclusion]]:
    """Check the answers with no model. Give the flaws, and each part that is left out."""
    cautions = []
    left_out = {}
    for subject, own in records.usable.items():
        name = f"sub-{subject}"
        if excluded := chosen([name], settings.exclude):
            left_out[name, WHOLE] = Exclusion(name, {}, settings.exclude[excluded])
        if is_continuous(records.study):
            continue  # a setting has no keys to reverse, and no rate of chance
        flaws = plain_flaws(own, records.study.choices, records.easy[name].failed)
        for part, flaw in flaws.items():
            levels = {"session": part[0] if own[1:] else "", "condition": part[1]}
            cell = {key: level for key, level in levels.items() if level}
            cautions.append(Caution(name, cell, f"{FLAWS[flaw].finding}. {FLAWS[flaw].advice}."))
            if flaw in EXCLUDING and not (excluded or chosen([name], settings.include)):
                left_out[name, part] = Exclusion(name, cell, FLAWS[flaw].finding)
    return cautions, left_out


def _without_fits(
    records: Records, settings: AnalysisConfig, source: Source, cores: int | None
) -> Analysis:
    """Analyse a study by its tracks' own results, or by its task's own analysis."""
    study = records.study
    source.cautions, left_out = _plain_check(records, settings)
    source.screened = study.choices > 1 and not is_continuous(study)
    analysis = Analysis(study.config, settings, source, Layout("subject"))
    analysis = replace(analysis, exclusions=list(left_out.values()))

    def counts(record: Record, condition: str = "") -> bool:
        parts = (WHOLE, (record.header.session, condition))
        return not any((f"sub-{record.header.subject}", part) in left_out for part in parts)

    if custom := records.custom_analysis:
        sound = {
            s: [r for r in own if counts(r) or not own[1:]] for s, own in records.usable.items()
        }
        whole = {row.subject: row.reason for row in left_out.values() if not row.cell}
        sound |= {name: list(own) for name, own in records.usable.items() if f"sub-{name}" in whole}
        source.numbers |= custom.analyze(sound, whole, source.report, cores)
        return _with_accuracy(analysis, records, custom.factors)
    layout, quantities, estimates = tracks.track_estimates(
        study, records.every_usable, records.versions.numbers, counts
    )
    if not estimates:
        return analysis
    findings = source.report.findings
    modelled = modelled_tracks(study, records.every_usable)
    if modelled:
        findings += threshold_definitions(study, records.every_usable)
        findings.append(
            "Each result comes from one finished track, and uses only that track's trials."
        )
    else:
        findings.append(
            "The study has no model, so these are the results that each finished track gave by "
            "itself."
        )
    if unpooled := [name for name in settings.together if name != VERSION]:
        findings.append(
            f"Pooling trials over {listed(unpooled)} needs a model of the whole study, so the "
            "tracks are reported separately."
        )
    has_curves = any(design.likelihood.discrete for design in modelled.values())
    return replace(
        analysis,
        layout=layout,
        quantities=quantities,
        estimates=estimates,
        method=tracks.method(study, records.every_usable),
        figures={"curves": TrackCurves(study, records.every_usable, counts)} if has_curves else {},
    )


def _with_surfaces(analysis: Analysis, records: Records, cores: int | None) -> Analysis:
    """Add the threshold surfaces, if the study has tracks that map one."""
    settings = analysis.settings
    request = SurfaceRequest.of(records.study, settings)
    if request is None or records.custom_analysis:
        return analysis
    table = records.table
    layout, samples = surface_samples(records.study, records.every_usable, table, request, settings)
    if not samples:
        return analysis
    if not analysis.estimates:
        analysis.source.pooled = pooled_columns(table, settings)
    failed = [name for name, score in records.easy.items() if score.failed]
    return with_surfaces(analysis, request, layout, samples, failed, 0, cores)


def _with_accuracy(analysis: Analysis, records: Records, factors: Sequence[str]) -> Analysis:
    """Give a task with its own analysis the proportion correct, if no measures are named."""
    table = records.table
    scored = np.all([texts(table, name) != "" for name in ("correct", *factors)], axis=0)
    if analysis.settings.measures is not None or not scored.any():
        return analysis
    plan = MeasurePlan(["accuracy"], analysis.settings.model_copy(update={"apart": list(factors)}))
    measured = measures_of_table(records.study, table[scored], plan, analysis.exclusions)
    return with_measures(analysis, measured)


def _add_tracks(source: Source, records: Records) -> None:
    if records.custom_analysis:
        return
    source.numbers["tracks"] = tracks.track_rows(records.usable)
    if source.numbers["tracks"]:
        caption = "The result of each finished track, from that track's trials alone."
        if records.has_fits:
            caption += (
                " These numbers guided the session; the estimates above are the ones to report."
            )
        else:
            source.report.heading("Tracks")
        source.report.table("tracks", caption, source.numbers["tracks"], shown=not records.has_fits)


def _priors_used(priors: dict[str, PopulationPrior]) -> list[str]:
    users: dict[str, list[str]] = {}
    for subject, prior in priors.items():
        others = counted(len(prior.subjects), "other subject")
        users.setdefault(f"{others} of {prior.data_set}", []).append(subject)
    return [
        f"In place of the broad priors below, the estimates of {listed(names)} used a population "
        f"prior pooled from {others}. Models were compared across subjects under the broad priors."
        for others, names in users.items()
    ]
