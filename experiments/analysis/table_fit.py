"""The model comparison for tables from any program."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from experiments.analysis import findings, sections
from experiments.analysis.fits import ModelComparison
from experiments.analysis.flaws import require_subjects
from experiments.analysis.methods import analysis_methods
from experiments.analysis.results import Results, fit_all
from experiments.analysis.samples import Layout, Sample
from experiments.analysis.splitting import count_left_out, split
from experiments.analysis.table_levels import outside_range, require_possible_levels
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted
from experiments.tables.header import column_key
from experiments.tables.sources import Source, data_set_of
from experiments.tables.trials import (
    GROUPING_COLUMNS,
    TableOptions,
    Trials,
    grouping_columns,
    read_trials,
)
from experiments.terminal import say

_FILES_NAMED = 12
_SHEETS_APART = (
    "Each sheet is fitted apart. To compare them, add --condition sheet or --subject sheet; to "
    "pool them, list sheet under analysis.together in the config."
)


@dataclass(frozen=True)
class Grouping:
    """The columns of `--subject`, `--by` and `--condition`."""

    subject: str | None = None
    by: Sequence[str] = ()
    conditions: Sequence[str] = ()

    @property
    def columns(self) -> list[str]:
        """All of them."""
        return [*filter(None, [self.subject]), *self.by, *self.conditions]


def fit_tables(
    study: Study,
    tables: Sequence[Path],
    reading: TableOptions,
    grouping: Grouping,
    settings: AnalysisConfig,
    seed: int = 0,
    cores: int | None = None,
    extra_sections: Sequence[sections.Section] = (),
) -> tuple[Report, Fields]:
    """Fit the study's models to each group of trials in some tables, or folders of them.

    Returns:
        The report, and the same results for `--json`.
    """
    config = study.config
    if not config.models:
        problem = "fit needs a model, and the config has none; add one under models"
        raise UserError(study.document.message(("models",), problem))
    with study.document.errors_at("models"):
        design = study.designs.overall
        design.priors(seed)
    named = [column_key(name) for name in grouping.columns]
    grouping = _completed(grouping, grouping_columns(tables, reading.sheets), study, settings)
    placed = [column_key(name) for name in (*grouping.columns, *settings.together)]
    sheets_apart = len(reading.sheets) > 1 and "sheet" not in placed
    if sheets_apart:
        grouping = replace(grouping, by=[*grouping.by, "sheet"])
    crossed = []
    if "condition" in grouping.conditions and "condition" not in named:  # psilab's own tables
        given = [name for name in grouping.conditions if column_key(name) in named]
        crossed = list(dict.fromkeys([*study.table.factors, *given]))
    labelled = [*grouping.columns, *(name for name in crossed if name not in config.stimuli)]
    trials = read_trials(tables, replace(reading, by=list(dict.fromkeys(labelled))))
    require_possible_levels(trials, study.designs)
    _require_labels(trials, grouping)
    factors = list(grouping.conditions)
    sessions_apart = "session" in factors and "session" not in named
    if sessions_apart:
        factors.remove("session")
        _take_days_from_sessions(trials)
    layout = split(
        trials.frame,
        design,
        settings,
        grouping.subject,
        grouping.by,
        factors,
        None,
        sessions_apart,
        crossed,
    )
    require_subjects(
        settings, {v for sample in layout.samples for v in layout.owner(sample).values()}
    )
    sources = trials.sources
    left_out = Counter(count_left_out(trials.frame)) + trials.skipped
    notes = [
        _account(layout.samples, len(sources), left_out),
        *trials.notes,
        *_pooling(sources, layout),
    ]
    if sheets_apart:
        notes.append(_SHEETS_APART)
    far = outside_range(trials, design)
    del trials  # the fits need the memory
    for note in notes:
        say(note)
    results, source = (
        fit_all(study, layout, settings, seed=seed, cores=cores),
        _source(list(sources)),
    )
    _require_a_curve(results, source)
    title = source if len(sources) == 1 else counted(len(sources), "table")
    report = Report(f"{config.study}: fits to {title}", _notice(sources))
    numbers = sections.add_results(report, results, seed, extra_sections)
    held_back = any(_is_held_back(results, result) for result in results.counted)
    report.findings += [note for note, share in far.items() if share > 0.5 or held_back]
    if len(layout.samples) > 1:
        sections.add_observers(report, results)
    report.heading("Data quality")
    for note in notes:
        report.text(note)
    report.table("trials", "Trials used, and rows left out.", list(map(_counts, layout.samples)))
    report.heading("Methods")
    kept = [f"Only rows with {name} = {value} were used." for name, value in reading.where]
    report.text(" ".join([f"The trials came from {source}.", *kept]))
    for paragraph in [*analysis_methods(results, bool(numbers["population"])), *report.methods]:
        report.text(paragraph)
    return report, numbers | {"files": list(sources), "left_out": dict(left_out)}


def _completed(
    grouping: Grouping, own: Sequence[str], study: Study, settings: AnalysisConfig
) -> Grouping:
    """Add the config's columns, and those that psilab's own tables must not be pooled over."""
    named = [column_key(name) for name in grouping.columns]
    for name in (name for name in grouping.columns if named.count(column_key(name)) > 1):
        raise UserError(f"column {name} is named twice among --subject, --condition and --by")
    extra = [name for name in (*own, *settings.apart) if column_key(name) not in named]
    extra = [
        name
        for name in dict.fromkeys(extra)
        if name not in (*settings.together, *study.config.stimuli)
    ]
    implied = "subject" if "subject" in extra and "file" not in named else None
    conditions = [*(name for name in extra if name != "subject"), *grouping.conditions]
    return Grouping(grouping.subject or implied, grouping.by, conditions)


def _take_days_from_sessions(trials: Trials) -> None:
    """In a file's name, day 3 of the session train is train3."""
    if ("group", "day") in trials.frame:
        pairs = trials.frame["group"][["session", "day"]].astype(str).itertuples(index=False)
        trials.frame["group", "session"] = [name.removesuffix(day) for name, day in pairs]


def _require_a_curve(results: Results, source: str) -> None:
    """Responses that are all alike, in every group, are far likelier miscoded than true."""
    counts = sum(result.sample.data.counts.sum(axis=0) for result in results.every)
    given = np.flatnonzero(counts)
    if len(given) == 1:
        reason = (
            f"all {np.sum(counts):.0f} responses are {given[0]}, so no curve or threshold exists; "
            "check how responses are coded, or show stimuli on both sides of the threshold"
        )
    elif not any(result.fits for result in results.every):
        reason = results.every[0].reason
    else:
        return
    flaws = "".join(f". {line[:-1]}" for line in findings.flaws(results))
    raise UserError(f"{source}: no fit exists: {reason}{flaws}")


def _is_held_back(results: Results, result: ModelComparison) -> bool:
    """Whether a range cuts off a parameter that is not a rate."""
    censored = result.fits[results.model.name].censored
    return any(side for name, side in censored.items() if name not in results.nuisance)


def _require_labels(trials: Trials, grouping: Grouping) -> None:
    """Cells that were merged in a spreadsheet, or filled in only once, would make a false group."""
    used = trials.used
    for name in filter(None, [grouping.subject, *grouping.conditions]):
        if (
            name not in GROUPING_COLUMNS[1:]
            and (empty := used["group", name].astype(str) == "").any()
        ):
            file, row = empty.idxmax()
            raise UserError(
                f"{trials.sources[file]}, row {row}: this trial has no {name}; fill it in on every "
                "row"
            )


def _account(samples: Sequence[Sample], tables: int, left_out: Counter[str]) -> str:
    trials = sum(sample.data.trials for sample in samples)
    used = f"Read {counted(trials, 'trial')} from {counted(tables, 'table')}."
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in left_out.items())
    return f"{used} Left out {counted(left_out.total(), 'row')}: {reasons}." if reasons else used


def _source(files: list[str]) -> str:
    more = len(files) - _FILES_NAMED
    return ", ".join(files[:_FILES_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _pooling(sources: dict[str, Source], layout: Layout) -> list[str]:
    files = {source.file for source in sources.values()}
    if len(files) == 1 or layout.subject or set(layout.by) - {"sheet"}:
        return []
    return [
        "All the tables are fitted as one observer's. To fit them apart, add --by file, or "
        "--subject file."
    ]


def _notice(sources: dict[str, Source]) -> str:
    names = [root.name for source in sources.values() if (root := data_set_of(source.path))]
    kinds = [kind for kind in ("simulated", "pilot") if any(n.endswith(f"-{kind}") for n in names)]
    return f"These tables hold {' and '.join(kinds)} data." if kinds else ""


def _counts(sample: Sample) -> Fields:
    shares = sample.data.counts.sum(axis=0) / max(1, sample.data.trials)
    used: Fields = {"trials used": sample.data.trials}
    used |= {f"share of response {k}": float(share) for k, share in enumerate(shares) if k}
    return sample.label | used | {f"left out: {why}": n for why, n in sample.left_out.items()}
