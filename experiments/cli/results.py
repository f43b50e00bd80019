"""The experimenter's commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from experiments.analysis import records
from experiments.analysis.pooling import pool_subjects, save_prior
from experiments.analysis.table_fit import fit_table
from experiments.cli.options import (
    RESULTS,
    Config,
    Data,
    Json,
    Out,
    Seed,
    pairs,
    print_json,
    publish,
)
from experiments.cli.sessions import DataSetKind
from experiments.config.design import PosteriorKind
from experiments.config.fields import MAX_TRIALS
from experiments.errors import UserError
from experiments.running.session import ObserverChoice
from experiments.simulation.report import simulation_report
from experiments.simulation.study import MAX_OBSERVERS, Settings, simulate_study
from experiments.storage.bids import export
from experiments.storage.dataset import DataSet
from experiments.study import load_study
from experiments.tables.numbers import loose_number
from experiments.tables.trials import Reading
from experiments.tasks.opl.config import MAX_DOTS, OplConfig
from experiments.tasks.opl.simulation import OplSettings, simulate_observer
from experiments.terminal import say

Posterior = Annotated[
    PosteriorKind | None, Option(help="For every model, in place of the config's.")
]


def analyze(config: Config, data: Data = None, out: Out = None, as_json: Json = False) -> None:
    """Report on the study's records, finished or not.

    Real, pilot and simulated data each get their own report, by default under their data set's
    derivatives/report. Example: psilab analyze configs/speed.yaml
    """
    study = load_study(config, with_prior=False)  # each record keeps the prior that it ran with
    data_sets, results = DataSet.in_use(study, data), []
    if not data_sets:
        raise UserError(
            f"there are no records in {DataSet.of(study, data).root}; run a session first"
        )
    for data_set in data_sets:
        for problem in export(data_set):
            say(f"Note: {problem}.")
        folder = data_set.root / "derivatives" / "report"
        if out:
            folder = out if data_set is data_sets[0] else out / data_set.root.name
        report, numbers = records.analyze(study, data_set)
        results.append(numbers | {"report": publish(report, folder, as_json)})
    if as_json:
        print_json({"data_sets": results})


def fit(
    config: Config,
    table: Annotated[Path, Argument(metavar="TABLE", help="A CSV, TSV or xlsx file.")],
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=THEIRS",
            help="The table's column for a dimension or for response; for counts, for two of "
            "successes, failures and total.",
        ),
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Use only such rows.")
    ] = None,
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="Fit each group apart.")] = None,
    response: Annotated[
        list[str] | None, Option(metavar="LABEL=NUMBER", help="What a response's label means.")
    ] = None,
    value: Annotated[
        list[str] | None, Option(metavar="NAME=NUMBER", help="A dimension that has no column.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="Of a workbook.")] = None,
    posterior: Posterior = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Compare the study's models on a table from any program.

    Example: psilab fit configs/speed.yaml trials.csv --column s1=ref --column s2=test --by subject
    """
    # The table may hold the very subjects that a population prior was learnt from.
    study = load_study(config, posterior, with_prior=False)
    labels = _numbers("--response", response)
    if any(number not in range(study.config.responses) for number in labels.values()):
        raise UserError(f"--response maps a label to a whole number below {study.config.responses}")
    reading = Reading(
        dict(pairs("--column", column)),
        _numbers("--value", value),
        {label: int(number) for label, number in labels.items()},
        pairs("--where", where),
        list(dict.fromkeys(by or ())),
        sheet,
    )
    report, numbers = fit_table(study, table, reading, seed)
    path = publish(report, out or RESULTS / f"fit-{table.stem}", as_json)
    if as_json:
        print_json(numbers | {"report": path})


def _numbers(option: str, texts: list[str] | None) -> dict[str, float]:
    found = {}
    for name, text in pairs(option, texts):
        if (number := loose_number(text)) is None:
            raise UserError(f"{option} {name}={text}: {text!r} is not a number")
        found[name] = number
    return found


def simulate(
    config: Config,
    observers: Annotated[
        int | None, Option(min=1, max=MAX_OBSERVERS, help="For each true model and method.")
    ] = None,
    trials: Annotated[
        int | None, Option(min=1, max=MAX_TRIALS, help="By default, as many as the tracks have.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A track, session or rule; by default adaptive and random."),
    ] = None,
    posterior: Posterior = None,
    jobs: Annotated[int | None, Option(min=1, help="Cores to use; by default all.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    observer: Annotated[
        str | None, Option(metavar="NAME[:k=v]", help="OPL: the model observer; by default ideal.")
    ] = None,
    blocks: Annotated[int | None, Option(min=1, max=10**8, help="OPL: learning blocks.")] = None,
    dots: Annotated[int | None, Option(min=1, max=MAX_DOTS, help="OPL: in a patch.")] = None,
    contrast: Annotated[float | None, Option(min=0, max=1, help="OPL: of speed.")] = None,
    direction_sd: Annotated[float | None, Option(min=0.01, max=10, help="OPL: in rad.")] = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Try a design on simulated observers. If it is stopped, the same command goes on.

    Example: psilab simulate configs/speed.yaml --observers 200
    """
    study = load_study(config, posterior)
    folder = out or RESULTS / f"simulate-{study.config.study}"
    design_options = (observers, trials, method or None, posterior, scheduler)
    opl_options = (blocks, dots, contrast, direction_sd)
    if isinstance(study.config, OplConfig):
        if any(option is not None for option in design_options):
            raise UserError(
                "an OPL study takes --observer, --blocks, --dots, --contrast and --direction-sd"
            )
        choice = ObserverChoice.parse(observer or "ideal")
        report, numbers = simulate_observer(study.config, OplSettings(choice, *opl_options, seed))
    else:
        if any(option is not None for option in (observer, *opl_options)):
            raise UserError(
                "--observer, --blocks, --dots, --contrast and --direction-sd are for OPL studies; "
                "here, use --observers N, and simulation.observers in the config"
            )
        settings = Settings(method or (), observers, trials, seed, jobs, scheduler)
        report, numbers = simulation_report(simulate_study(study, settings, folder / "checkpoints"))
    path = publish(report, folder, as_json)
    if as_json:
        print_json(numbers | {"report": path})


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
    as_json: Json = False,
) -> None:
    """Pool the finished subjects into priors for those to come.

    Example: psilab pool configs/speed.yaml
    """
    study = load_study(config, with_prior=False)
    prior = pool_subjects(study, DataSet.of(study, data, data_set), broad_share)
    path = out or study.folder / f"{study.config.study}-prior.yaml"
    save_prior(prior, path)
    say(f"Pooled {len(prior.subjects)} subjects into {path}.", stderr=as_json)
    say("To use it, name that file under population_prior in the config.", stderr=as_json)
    if as_json:
        print_json(prior.model_dump() | {"file": str(path)})
