"""The commands that work on a study's own records."""

from pathlib import Path
from typing import Annotated

from typer import Option

from experiments.analysis.flaws import require_subjects
from experiments.cli.options import (
    Config,
    Data,
    DataSetKind,
    Include,
    Jobs,
    Json,
    Levels,
    Out,
    Share,
    analysis_settings,
    print_json,
    publish,
)
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.loading import load_study
from experiments.reports.report import Fields, Report
from experiments.storage.bids import update_tables
from experiments.storage.dataset import DataSet
from experiments.terminal import say


def analyze(
    config: Config,
    data: Data = None,
    share: Share = None,
    levels: Levels = None,
    include: Include = None,
    notes: Annotated[
        bool, Option("--notes", help="Put the technician's notes in the report.")
    ] = False,
    jobs: Jobs = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Report on the study's records, finished or not.

    Real, pilot and simulated data each get their own report, by default under their data set's
    derivatives/report. Example: psilab analyze configs/speed.yaml
    """
    study = load_study(config, with_prior=False)  # each record keeps the prior that it ran with
    settings = analysis_settings(study, include, share, levels)
    if notes:
        settings = settings.model_copy(update={"notes": True})
    data_sets = DataSet.in_use(study, data)
    if not data_sets:
        raise UserError(
            f"there are no records in {DataSet.of(study, data).root}; run a session first"
        )
    require_subjects(settings, [name for data_set in data_sets for name in data_set.subjects()])
    results = []
    for data_set in data_sets:
        update_tables(data_set)
        folder = data_set.root / "derivatives" / "report"
        if out:
            folder = out if data_set is data_sets[0] else out / data_set.root.name
        report, numbers = report_on(study, data_set, settings, jobs)
        results.append(numbers | {"report": publish(report, folder, as_json, jobs)})
    if as_json:
        print_json({"data_sets": results})


def report_on(
    study: Study,
    data_set: DataSet,
    settings: AnalysisConfig | None = None,
    cores: int | None = None,
) -> tuple[Report, Fields]:
    """Analyse a data set, with any figure that a paper has for the study's models."""
    from experiments.analysis import records  # pandas is slow to import
    from experiments.tasks.target_selection import add_balanced_delays

    return records.analyze(study, data_set, settings, cores, [add_balanced_delays])


def pool(
    config: Config,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default STUDY-prior.yaml, beside the config.")
    ] = None,
    data: Data = None,
    data_set: DataSetKind = "real",
    broad_share: Annotated[
        float, Option(min=0.01, max=1, help="How much of the broad prior stays mixed in.")
    ] = 0.2,
    include: Include = None,
    as_json: Json = False,
) -> None:
    """Pool the finished subjects into priors for those to come.

    Example: psilab pool configs/speed.yaml
    """
    from experiments.analysis.pooling import pool_subjects, save_prior  # pandas is slow to import

    study = load_study(config, with_prior=False)
    settings = analysis_settings(study, include)
    prior = pool_subjects(study, DataSet.of(study, data, data_set), settings, broad_share)
    path = out or study.folder / f"{study.config.study}-prior.yaml"
    save_prior(prior, path)
    say(f"Pooled {len(prior.subjects)} subjects into {path}.", stderr=as_json)
    say("To use it, name that file under population_prior in the config.", stderr=as_json)
    if as_json:
        print_json(prior.model_dump() | {"file": str(path)})
