"""The command that fits a study's models to any table."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from experiments.cli.options import (
    RESULTS,
    Config,
    Include,
    Jobs,
    Json,
    Levels,
    Out,
    Posterior,
    Seed,
    Share,
    analysis_settings,
    named_values,
    print_json,
    publish,
)
from experiments.errors import UserError
from experiments.loading import load_study
from experiments.tables.numbers import loose_number


def fit(
    config: Config,
    tables: Annotated[
        list[Path], Argument(metavar="TABLE...", help="CSV, TSV or xlsx files, or folders of them.")
    ],
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=THEIRS",
            help="The table's column, by name or position from 1, for a dimension or for response. "
            "For counts: two of successes, failures and total, or total with percent or "
            "proportion.",
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=VALUE", help="Use only such rows; repeat a column for either value."
        ),
    ] = None,
    subject: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Names the subjects, for population results."),
    ] = None,
    condition: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Fit its levels apart, and compare them.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Fit its levels apart, uncompared. Every table has the columns file and sheet.",
        ),
    ] = None,
    response: Annotated[
        list[str] | None,
        Option(metavar="LABEL=NUMBER", help="What a response's label means; none for no response."),
    ] = None,
    value: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A dimension, or the total, that has no column."),
    ] = None,
    sheet: Annotated[
        list[str] | None, Option(metavar="NAME", help="Of a workbook; repeat it for several.")
    ] = None,
    share: Share = None,
    levels: Levels = None,
    include: Include = None,
    posterior: Posterior = None,
    jobs: Jobs = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Compare the study's models on tables from any program.

    A table has a column for each of the config's stimulus dimensions, and one for the response or
    two for counts. Rows that are left out are counted, with the reason.

    Example: psilab fit configs/speed.yaml exports --column s1=ref --column s2=test --subject id
    """
    # These import pandas, which the other commands need not wait for.
    from experiments.analysis.table_fit import Grouping, fit_tables
    from experiments.tables.trials import TableOptions
    from experiments.tasks.target_selection import add_balanced_delays

    # The table may hold the very subjects that a population prior was learnt from.
    study = load_study(config, posterior, with_prior=False)
    outcomes = study.config.responses
    if subject and len(set(subject)) > 1:
        raise UserError("--subject is given twice; one column must tell all the subjects apart")
    labels = _assigned("--response", response)
    reading = TableOptions(
        dimensions={name: grid.labels for name, grid in study.config.stimuli.items()},
        outcomes=outcomes,
        columns=_assigned("--column", column),
        constants=_assigned("--value", value),
        labels={label: _outcome(label, text, outcomes) for label, text in labels.items()},
        where=named_values("--where", where),
        sheets=[*dict.fromkeys(sheet or ())],
    )
    grouping = Grouping(
        subject[0] if subject else None,
        [*dict.fromkeys(by or ())],
        [*dict.fromkeys(condition or ())],
    )
    settings = analysis_settings(study, include, share, levels)
    report, numbers = fit_tables(
        study, tables, reading, grouping, settings, seed, jobs, [add_balanced_delays]
    )
    name = tables[0].resolve().name if tables[0].is_dir() else tables[0].stem
    more = f"-and-{len(tables) - 1}-more" if len(tables) > 1 else ""
    path = publish(report, out or RESULTS / f"fit-{name}{more}", as_json, jobs)
    if as_json:
        print_json(numbers | {"report": path})


def _assigned(option: str, texts: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in named_values(option, texts):
        if values.setdefault(name, value) != value:
            raise UserError(f"{option} gives {name} as both {values[name]} and {value}; keep one")
    return values


def _outcome(label: str, text: str, outcomes: int) -> int | None:
    if text.casefold() == "none":
        return None
    number = loose_number(text)
    if number is None or number not in range(outcomes):
        raise UserError(
            f"--response {label}={text}: map a label to a whole number below {outcomes}, or to none"
        )
    return int(number)
