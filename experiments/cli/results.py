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
    print_json,
    publish,
)
from experiments.loading import load_study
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
    """Analyse the study's data so far, including unfinished sessions, and write a report.

    Real, pilot and simulated data each get their own report, which by default goes into
    derivatives/report in their folder. CONFIG may also be a folder that psilab export wrote, and
    the report then goes into FOLDER-report.

    Example: psilab analyze configs/speed.yaml
    """
    from experiments import interface  # pandas is slow to import

    study, data_sets = interface.data_sets(config, data)
    settings = interface.analysis_settings(study.config.analysis, include, share, levels)
    if notes:
        settings = settings.model_copy(update={"notes": True})
    require_subjects(settings, [name for data_set in data_sets for name in data_set.subjects()])
    is_export = config.is_dir()  # nothing is written into one
    if is_export:
        out = out or Path(f"{data_sets[0].root}-report")
    numbers = []
    for data_set in data_sets:
        if not is_export:
            update_tables(data_set)
        folder = data_set.root / "derivatives" / "report"
        if out:
            folder = out if data_set is data_sets[0] else out / data_set.root.name
        results = interface.analyze_data_set(study, data_set, settings, jobs)
        path = publish(results.report(), folder, as_json, jobs)
        if as_json:
            numbers.append(results.to_json() | {"report": path})
    if as_json:
        print_json({"data_sets": numbers})


def pool(
    config: Config,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write the prior to this file. By default, it is STUDY-prior.yaml, beside the "
            "config.",
        ),
    ] = None,
    data: Data = None,
    data_set: DataSetKind = "real",
    broad_share: Annotated[
        float,
        Option(
            min=0.01,
            max=1,
            help="The share of the config's broad prior that is mixed into the new prior, to "
            "allow for unusual subjects.",
        ),
    ] = 0.2,
    include: Include = None,
    as_json: Json = False,
) -> None:
    """Make a population prior for new subjects from those who have finished the study.

    Example: psilab pool configs/speed.yaml
    """
    from experiments.analysis.pooling import pool_subjects, save_prior  # pandas is slow to import
    from experiments.interface import analysis_settings

    study = load_study(config, with_prior=False)
    settings = analysis_settings(study.config.analysis, include)
    prior = pool_subjects(study, DataSet.of(study, data, data_set), settings, broad_share)
    path = out or study.folder / f"{study.config.study}-prior.yaml"
    save_prior(prior, path)
    say(f"Pooled {len(prior.subjects)} subjects into {path}.", stderr=as_json)
    say("To use it, name that file under population_prior in the config.", stderr=as_json)
    if as_json:
        print_json(prior.model_dump() | {"file": str(path)})
