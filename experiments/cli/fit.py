"""The command that fits any table."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from experiments.cli.options import (
    RESULTS,
    Include,
    Jobs,
    Json,
    Levels,
    Out,
    Posterior,
    Seed,
    Share,
    named_values,
    print_json,
    publish,
)
from experiments.config.schema.analysis import TimeUnit
from experiments.errors import UserError
from experiments.tables.numbers import loose_number
from experiments.terminal import say


def fit(
    what: Annotated[
        str,
        Argument(
            metavar="WHAT",
            help="A config; weibull, weibull_db, normal or logistic; surface; or one or more of "
            "accuracy, response_time, d_prime, meta_d_prime, error and setting, with commas "
            "between.",
        ),
    ],
    tables: Annotated[
        list[Path], Argument(metavar="TABLE...", help="CSV, TSV or xlsx files, or folders of them.")
    ],
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=THEIRS",
            help="The table's column, by name or position from 1, for a dimension, a measure's "
            "column, response or trial. For counts: count; two of successes, failures and total; "
            "or total with percent or proportion.",
        ),
    ] = None,
    fix: Annotated[
        list[str] | None, Option(metavar="PARAMETER=VALUE", help="Such as guess=0.5.")
    ] = None,
    ranges: Annotated[
        list[str] | None,
        Option("--range", metavar="PARAMETER=LOW:HIGH", help="In place of its usual range."),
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
    group: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The same, where each level has its own subjects."),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Fit its levels apart, uncompared. Every table has the columns file and sheet.",
        ),
    ] = None,
    side: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The target's side or interval, to test for a bias."),
    ] = None,
    response: Annotated[
        list[str] | None,
        Option(metavar="LABEL=NUMBER", help="What a response's label means; none for no response."),
    ] = None,
    value: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A dimension, total or target that has no column."),
    ] = None,
    sheet: Annotated[
        list[str] | None, Option(metavar="NAME", help="Of a workbook; repeat it for several.")
    ] = None,
    over: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="For surface: a dimension on which the threshold depends."),
    ] = None,
    scale: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=log|linear", help="For surface: if not as its levels are spaced."),
    ] = None,
    falling: Annotated[
        bool, Option("--falling", help="For surface: responses of 1 become rarer as x rises.")
    ] = False,
    period: Annotated[
        float | None, Option(help="For error and setting: that of a circular response, as 360.")
    ] = None,
    padding: Annotated[
        float | None, Option(help="For d_prime and meta_d_prime: add this to every cell's count.")
    ] = None,
    ratings: Annotated[
        str | None,
        Option(metavar="A,B,C", help="From the least sure, unless they are rising numbers."),
    ] = None,
    yes_from: Annotated[
        str | None,
        Option(metavar="RATING", help="The first yes, on a scale from a sure no to a sure yes."),
    ] = None,
    time_limits: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="For response_time: use only such times.")
    ] = None,
    time_unit: Annotated[
        TimeUnit | None, Option(help="Of the response times, if their heading does not say.")
    ] = None,
    deadline: Annotated[
        str | None,
        Option(metavar="S|COLUMN", help="For a model of times: when an answer was too late."),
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
    """Fit a psychometric function, a study's models or a measure to tables from any program.

    A table has a column for each stimulus dimension, and one for the response or two for counts.
    Rows that are left out are counted, with the reason.

    Example: psilab fit weibull trials.csv --column x=contrast --fix guess=0.5

    With no model: psilab fit response_time trials.csv --column response_time=rt --condition cue

    A surface: psilab fit surface trials.csv --column x=contrast --over size --fix guess=0.5

    With a config: psilab fit configs/speed.yaml exports --column s1=ref --subject id
    """
    from engine.models.formulas import is_numeral
    from experiments import interface  # pandas is slow to import

    if subject and len(set(subject)) > 1:
        raise UserError("--subject is given twice; one column must tell all the subjects apart")
    kept: dict[str, list[str]] = {}
    for name, text in named_values("--where", where):
        kept.setdefault(name, []).append(text)
    results = interface.fit(
        what,
        tables,
        columns=_assigned("--column", column),
        fixed={
            name: _number("--fix", name, text) for name, text in _assigned("--fix", fix).items()
        },
        ranges={
            name: _range("--range", name, text)
            for name, text in _assigned("--range", ranges).items()
        },
        subject=subject[0] if subject else None,
        condition=condition,
        group=group,
        by=by,
        side=side,
        where=kept,
        responses={k: _outcome(k, text) for k, text in _assigned("--response", response).items()},
        values=_assigned("--value", value),
        sheets=sheet,
        share=share,
        levels=levels,
        include=include,
        over=over,
        scales=_assigned("--scale", scale),
        falling=falling,
        period=period,
        padding=padding,
        ratings=[rating.strip() for rating in ratings.split(",")] if ratings else None,
        yes_from=yes_from,
        time_limits=_range("--time-limits", "", time_limits) if time_limits else None,
        time_unit=time_unit,
        deadline=float(deadline) if deadline and is_numeral(deadline) else deadline,
        posterior=posterior,
        seed=seed,
        jobs=jobs,
    )
    for note in results.notes:
        say(note)
    name = tables[0].resolve().name if tables[0].is_dir() else tables[0].stem
    more = f"-and-{len(tables) - 1}-more" if len(tables) > 1 else ""
    path = publish(results.report(), out or RESULTS / f"fit-{name}{more}", as_json, jobs)
    if as_json:
        print_json(results.to_json() | {"report": path})


def _assigned(option: str, texts: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in named_values(option, texts):
        if values.setdefault(name, value) != value:
            raise UserError(f"{option} gives {name} as both {values[name]} and {value}; keep one")
    return values


def _number(option: str, name: str, text: str) -> float:
    if (number := loose_number(text)) is None:
        raise UserError(f"{option} {name}".strip() + f": {text!r} is not a number")
    return number


def _range(option: str, name: str, text: str) -> tuple[float, float]:
    if text.count(":") != 1:
        raise UserError(
            f"{option} {name and name + '='}{text}: write the two ends with a colon between them"
        )
    low, high = (_number(option, name, end) for end in text.split(":"))
    return low, high


def _outcome(label: str, text: str) -> int | None:
    if text.casefold() == "none":
        return None
    number = loose_number(text)
    if number is None or number % 1:
        raise UserError(f"--response {label}={text}: map a label to a whole number, or to none")
    return int(number)
