"""The model comparison for a table from any program."""

from pathlib import Path

from experiments.analysis import comparison
from experiments.analysis.curves import add_balanced_delays, curve_panels
from experiments.analysis.samples import Compared, compare_all
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Report
from experiments.storage.record import Fields
from experiments.tables.trials import Reading, read_samples

_GROUPS_DRAWN = 24


def fit_table(study: Study, table: Path, reading: Reading, seed: int) -> tuple[Report, Fields]:
    config = study.config
    with study.document.blame("models"):
        design = study.designs.rivals
        design.priors(seed)
    results = compare_all(
        [(sample, design) for sample in read_samples(table, config, reading)], seed
    )
    fitted = [result for result in results if result.verdicts]
    if not fitted:
        raise UserError(f"{table}: no fit exists: {results[0].reason}")
    report = Report(f"{config.study}: fits to {table.name}")
    comparison.add_findings(report, config, results)
    report.heading("Data quality")
    report.table("trials", "Trials used, and rows left out.", [_counts(r) for r in results])
    report.heading("Models")
    comparison.add_tables(report, config, results)
    evidence = [[v.continuous_log_evidence for v in result.verdicts.values()] for result in fitted]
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
        f"The trials came from {table.name}.{kept} {comparison.METHOD} "
        "The priors were the config's broad ones."
    )
    return report, {"groups": [result.as_json() for result in results], "random_effects": group}


def _counts(result: Compared) -> Fields:
    sample = result.sample
    shares = sample.data.counts.sum(axis=0) / max(1, sample.data.trials)
    used: Fields = {"trials used": sample.data.trials}
    used |= {f"share of response {k}": float(share) for k, share in enumerate(shares) if k}
    return sample.label | used | {f"left out: {why}": n for why, n in sample.left_out.items()}
