"""The analyses of Cooke et al. for a lab's own subjects, on any study made of tracks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine import Design, ImpossibleResponseError, Observations, Track
from engine.arrays import Array
from engine.inference.comparison import continuous_posteriors
from engine.inference.fitting import fit
from experiments.analysis import comparison
from experiments.analysis.curves import curve_panels
from experiments.analysis.parts import Subjects, add_estimates, parts_of, setting
from experiments.analysis.samples import Compared, Sample, compare_all
from experiments.config.design import DesignConfig, PopulationPrior
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.panels import PROBABILITY, Panel, Series, mean_and_sem
from experiments.reports.report import Fields, Report
from experiments.reports.stimuli import stimulus_panels
from experiments.storage.headers import Row
from experiments.storage.record import Record

Courses = dict[str, Array]  # for each rule, (trials + 1, models) probabilities
Fitted = tuple[Compared, dict[str, list[Row]]]  # a part of a subject's trials, with them by rule


def observations(config: DesignConfig, rows: Sequence[Row]) -> Observations:
    """Count the responses at each stimulus."""
    return Observations.from_trials(
        _stimuli(config, rows), np.array([row["response"] for row in rows]), config.responses
    )


def _stimuli(config: DesignConfig, rows: Sequence[Row]) -> dict[str, Array]:
    places = {
        name: {text: i for i, text in enumerate(texts)} for name, texts in config.labels.items()
    }
    try:
        return {
            name: np.array(
                [places[name][str(row[name])] if name in places else row[name] for row in rows],
                float,
            )
            for name in config.stimuli
        }
    except KeyError as error:
        raise UserError(
            f"the records and the config disagree about the stimulus {error}; use the config that "
            "they were run with"
        ) from None


def analyze_subjects(study: Study, subjects: Subjects, report: Report) -> Fields:
    """Weigh the study's models on each subject's trials, and give the main numbers."""
    config, models = study.config, list(study.config.models)
    tracks = _add_tracks(report, subjects)
    if not models:
        report.findings.append("The study has no model to fit; the tracks' own results are below.")
        return {"groups": [], "tracks": tracks}
    parts = parts_of(subjects)
    priors = {f"sub-{subject}": _prior(study, records) for subject, records in subjects.items()}
    results = compare_all(
        [
            (
                Sample(part.label, observations(config, _rows(part.records))),
                study.with_prior(priors[part.label["subject"]]).designs.rivals,
            )
            for part in parts
        ]
    )
    comparison.add_findings(report, config, results)
    report.heading("Models")
    add_estimates(report, config, results)
    apart = [key for key in ("session", "condition") if any(key in part.label for part in parts)]
    report.text(
        f"Each subject's trials are fitted apart for each {' and '.join(apart)}."
        if apart
        else "Each subject's trials are pooled over all tracks and sessions."
    )
    for subject, prior in priors.items():
        if prior:
            report.text(
                f"{subject} has the population prior pooled from {len(prior.subjects)} other "
                f"subjects of {prior.data_set}."
            )
    if not any(priors.values()):
        report.text("Every subject has the config's broad priors.")
    comparison.add_tables(report, config, results)
    by_subject: dict[str, list[Fitted]] = {}
    for part, result in zip(parts, results, strict=True):
        by_subject.setdefault(part.label["subject"], []).append((result, _by_rule(part.records)))
    evidence = [
        np.sum([_broad_evidence(study, result) for result, _ in own], axis=0).tolist()
        for own in by_subject.values()
        if all(result.verdicts for result, _ in own)
    ]
    group = comparison.add_group(report, models, evidence)
    courses = {
        subject: {
            ", ".join(filter(None, [setting(result.sample.label), rule])): _course(
                result.design, rows
            )
            for result, rules in own
            for rule, rows in rules.items()
        }
        for subject, own in by_subject.items()
        if len(models) > 1
    }
    if len(courses) > 1:
        caption = "Model probabilities over trials: mean ± SEM across subjects."
        report.figure("probabilities-group", caption, _course_panels(models, [*courses.values()]))
    for name, own in by_subject.items():
        report.heading(name)
        if courses:
            caption = (
                "Model probabilities over the trials of each rule, as a live session has them."
            )
            report.figure(f"probabilities-{name}", caption, _course_panels(models, [courses[name]]))
        _add_curves(report, config, name, own)
        _add_stimuli(report, config, name, own)
    report.methods.append(comparison.METHOD)
    return {
        "groups": [result.as_json() for result in results],
        "random_effects": group,
        "tracks": tracks,
    }


def _add_tracks(report: Report, subjects: Subjects) -> list[Fields]:
    rows: list[Fields] = [
        {"subject": f"sub-{subject}", "session": record.header.session, "track": track}
        | {name: value for name, value in found.items() if not isinstance(value, list)}
        for subject, records in subjects.items()
        for record in records
        for track, found in (record.header.result or {}).items()
    ]
    if rows:
        report.heading("Tracks")
        report.table("tracks", "What each finished track found by itself.", rows)
    return rows


def _rows(records: Sequence[Record]) -> list[Row]:
    return [row for record in records for row in record.rows]


def _prior(study: Study, records: Sequence[Record]) -> PopulationPrior | None:
    """The one that the subject's first session ran with, so it cannot hold their own data."""
    kept = records[0].header.population_prior
    return kept if kept and kept.models.keys() == study.config.models.keys() else None


def _broad_evidence(study: Study, result: Compared) -> list[float]:
    """A population prior would count the earlier subjects twice in a group analysis."""
    if not any(model.population for model in result.design.models):
        return [verdict.log_evidence for verdict in result.verdicts.values()]
    broad = study.designs.rivals
    return [
        posterior.log_evidence for posterior in continuous_posteriors(broad, result.sample.data)
    ]


def _by_rule(records: Sequence[Record]) -> dict[str, list[Row]]:
    rules: dict[str, list[Row]] = {}
    for record in records:
        config: Fields = record.header.config
        for row in record.rows:
            rule = config["tracks"][row["track"]]["rule"].rpartition(":")[2]
            rules.setdefault(rule.removesuffix("-marginal"), []).append(row)
    return rules


def _course(design: Design, rows: Sequence[Row]) -> Array:
    track = Track(design)
    course = [list(track.model_probabilities.values())]
    for row in rows:
        with suppress(ImpossibleResponseError):
            track.tell(
                {name: row[name] for name in design.candidates.columns}, int(row.number("response"))
            )
        course.append(list(track.model_probabilities.values()))
    return np.array(course)


def _course_panels(models: Sequence[str], subjects: Sequence[Courses]) -> list[Panel]:
    """Cooke Fig. 4. A subject whose track ended early keeps its last value."""
    panels = []
    for rule in sorted({rule for courses in subjects for rule in courses}):
        having = [courses[rule] for courses in subjects if rule in courses]
        trials = np.arange(max(map(len, having)))
        padded = np.array([course[np.minimum(trials, len(course) - 1)] for course in having])
        series = []
        for index, name in enumerate(models):
            mean, error = mean_and_sem(padded[..., index])
            series.append(Series(trials, mean, name, "line", index, error))
        panels.append(Panel(rule, "Trial", "Model probability", series, PROBABILITY, whole_x=True))
    return panels


def _add_curves(report: Report, config: DesignConfig, name: str, parts: list[Fitted]) -> None:
    panels = []
    crossed = all("psi" in rules and "adaptive" in rules for _, rules in parts)  # Cooke Fig. 5
    for result, rules in parts:
        data, fits = result.sample.data, {key: v.fit for key, v in result.verdicts.items()}
        if crossed:
            adaptive, data = (observations(config, rules[rule]) for rule in ("adaptive", "psi"))
            fits = {model.name: fit(model, adaptive) for model in result.design.models}
        panels += _titled(result, curve_panels(config, data, fits))
    caption = (
        "The psi trials, with 95% intervals, against models fitted to the adaptive trials only."
        if crossed
        else "All trials, with 95% intervals, against the fitted models."
    )
    report.figure(f"curves-{name}", caption, panels)


def _add_stimuli(report: Report, config: DesignConfig, name: str, parts: list[Fitted]) -> None:
    used = list(dict.fromkeys(rule for _, rules in parts for rule in rules))
    for rule in [rule for rule in ("adaptive", "joint") if rule in used] or used[:1]:
        panels = []
        for result, rules in (part for part in parts if rule in part[1]):
            stimuli = np.column_stack(list(_stimuli(config, rules[rule]).values()))
            panels += _titled(result, stimulus_panels(config, stimuli))
        caption = f"The stimuli of the {rule} trials. A bubble's area is its number of trials."
        report.figure(f"stimuli-{rule}-{name}", caption, panels)


def _titled(result: Compared, panels: list[Panel]) -> list[Panel]:
    own = setting(result.sample.label)
    return [replace(panel, title="; ".join(filter(None, [own, panel.title]))) for panel in panels]
