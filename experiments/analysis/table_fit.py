"""The model comparison for tables from any program."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from experiments.analysis import comparison
from experiments.analysis.curves import add_balanced_delays, curve_panels
from experiments.analysis.samples import Compared, Sample, compare_all
from experiments.analysis.table_samples import (
    count_left_out,
    require_possible_levels,
    table_samples,
)
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted
from experiments.tables.sources import bids_labels, data_set_of
from experiments.tables.trials import Reading, read_trials
from experiments.terminal import say

_GROUPS_DRAWN = 24
_FILES_NAMED = 12


def fit_tables(
    study: Study, tables: Sequence[Path], reading: Reading, seed: int
) -> tuple[Report, Fields]:
    """Fit the study's models to each group of trials in some tables, or folders of them.

    Returns:
        The report, and the same results for `--json`.
    """
    config = study.config
    if not config.models:
        problem = "fit needs a model, and the config has none; add one under models"
        raise UserError(study.document.message(("models",), problem))
    with study.document.blame("models"):
        design = study.designs.rivals
        design.priors(seed)
    trials = read_trials(tables, reading)
    require_possible_levels(trials, design)
    samples, paths = table_samples(trials), trials.paths
    left_out = Counter(count_left_out(trials.frame)) + trials.skipped
    notes = [_account(samples, len(paths), left_out), *trials.notes, *_pooling(paths, reading)]
    del trials  # the fits need the memory
    for note in notes:
        say(note)
    results = compare_all([(sample, design) for sample in samples], seed)
    source = _source(list(paths))
    fitted = [result for result in results if result.verdicts]
    if not fitted:
        raise UserError(f"{source}: no fit exists: {results[0].reason}")
    title = source if len(paths) == 1 else counted(len(paths), "table")
    report = Report(f"{config.study}: fits to {title}", _notice(paths))
    comparison.add_findings(report, config, results)
    report.heading("Data quality")
    for note in notes:
        report.text(note)
    report.table("trials", "Trials used, and rows left out.", [_counts(r) for r in results])
    report.heading("Models")
    comparison.add_tables(report, config, results)
    evidence = [[v.log_evidence for v in result.verdicts.values()] for result in fitted]
    group = comparison.add_group(report, list(config.models), evidence)
    add_balanced_delays(report, config, results)
    for result in fitted[:_GROUPS_DRAWN]:
        fits = {name: verdict.fit for name, verdict in result.verdicts.items()}
        caption = f"Fitted models and data, with 95% intervals: {result.sample.name}."
        panels = curve_panels(config, result.sample.data, fits)
        report.figure(f"curves-{result.sample.name}", caption, panels)
    report.heading("Methods")
    kept = "".join(f" Only rows with {name} = {value} were used." for name, value in reading.where)
    report.text(
        f"The trials came from {source}.{kept} {comparison.METHOD} "
        "The priors were the config's broad ones."
    )
    return report, {
        "groups": [result.as_json() for result in results],
        "random_effects": group,
        "files": list(paths),
        "left_out": dict(left_out),
    }


def _account(samples: Sequence[Sample], tables: int, left_out: Counter[str]) -> str:
    trials = sum(sample.data.trials for sample in samples)
    used = f"Read {counted(trials, 'trial')} from {counted(tables, 'table')}."
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in left_out.items())
    return f"{used} Left out {counted(left_out.total(), 'row')}: {reasons}." if reasons else used


def _source(files: list[str]) -> str:
    more = len(files) - _FILES_NAMED
    return ", ".join(files[:_FILES_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _pooling(paths: dict[str, Path], reading: Reading) -> list[str]:
    if len(paths) == 1 or reading.by:
        return []
    subjects = {bids_labels(path).get("subject") for path in paths.values()} - {None}
    column = "subject" if len(subjects) > 1 else "file"
    return [f"All the tables are fitted as one. To fit them apart, add --by {column}."]


def _notice(paths: dict[str, Path]) -> str:
    names = [root.name for path in paths.values() if (root := data_set_of(path))]
    kinds = [kind for kind in ("simulated", "pilot") if any(n.endswith(f"-{kind}") for n in names)]
    return f"These tables hold {' and '.join(kinds)} data." if kinds else ""


def _counts(result: Compared) -> Fields:
    sample = result.sample
    shares = sample.data.counts.sum(axis=0) / max(1, sample.data.trials)
    used: Fields = {"trials used": sample.data.trials}
    used |= {f"share of response {k}": float(share) for k, share in enumerate(shares) if k}
    return sample.label | used | {f"left out: {why}": n for why, n in sample.left_out.items()}
