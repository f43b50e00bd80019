"""The command that fits a study's models to any table."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from experiments.analysis.table_fit import fit_table
from experiments.cli.options import (
    RESULTS,
    Config,
    Json,
    Out,
    Posterior,
    Seed,
    pairs,
    print_json,
    publish,
)
from experiments.config.study import load_study
from experiments.errors import UserError
from experiments.tables.numbers import loose_number
from experiments.tables.trials import Reading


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
