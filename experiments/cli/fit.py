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
            help="What to fit. Give a psychometric function (weibull, weibull_db, normal or "
            "logistic), a study's config, the word surface, or one or more measures with commas "
            "between them (accuracy, response_time, d_prime, meta_d_prime, error, setting).",
        ),
    ],
    tables: Annotated[
        list[Path],
        Argument(
            metavar="TABLE...", help="The data, as CSV, TSV or xlsx files, or as folders of them."
        ),
    ],
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=THEIRS",
            help="Say which of the table's columns holds NAME, as in x=contrast. THEIRS is the "
            "column's heading, or its position, counting from 1. NAME is a stimulus dimension, a "
            "column that a measure needs, response or trial. For a table of counts, name count; "
            "or two of successes, failures and total; or total with percent or proportion.",
        ),
    ] = None,
    fix: Annotated[
        list[str] | None,
        Option(
            metavar="PARAMETER=VALUE",
            help="Fix a parameter at this value instead of estimating it, as in guess=0.5.",
        ),
    ] = None,
    ranges: Annotated[
        list[str] | None,
        Option(
            "--range",
            metavar="PARAMETER=LOW:HIGH",
            help="Estimate a parameter within this range instead of its usual one, as in "
            "lapse=0:0.1.",
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=VALUE",
            help="Use only the rows that have this value in this column. Name a column again to "
            "accept another value too.",
        ),
    ] = None,
    subject: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="The column that identifies the subjects. Each is fitted separately, and the "
            "report adds group results.",
        ),
    ] = None,
    condition: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Fit each level of this within-subject factor separately, and compare the levels.",
        ),
    ] = None,
    group: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Fit each level of this between-subjects factor separately, and compare the "
            "groups.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Fit each level of this column separately, without comparing the levels. Write "
            "file or sheet to fit each file or sheet separately.",
        ),
    ] = None,
    side: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="The column that gives the target's side or interval. The report then tests for "
            "a bias toward one of them.",
        ),
    ] = None,
    response: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL=NUMBER",
            help="Code a response's label as a number, as in yes=1. Write LABEL=none if the label "
            "means that there was no response.",
        ),
    ] = None,
    value: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE",
            help="Give the one value of a stimulus dimension, or of total or target, if the table "
            "has no column for it, as in total=40.",
        ),
    ] = None,
    sheet: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Read this sheet of an Excel workbook. Repeat the option for several sheets.",
        ),
    ] = None,
    over: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="For a surface, a column on which the threshold depends. Repeat the option for "
            "several columns.",
        ),
    ] = None,
    scale: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=log|linear",
            help="Put a numeric condition, or a surface's dimension, on a log or a linear scale. "
            "By default, the spacing of its levels decides.",
        ),
    ] = None,
    falling: Annotated[
        bool,
        Option("--falling", help="For a surface, say that responses of 1 become rarer as x rises."),
    ] = False,
    period: Annotated[
        float | None,
        Option(
            help="For the measures error and setting, the period of a circular response, such as "
            "360 for directions or 180 for orientations."
        ),
    ] = None,
    padding: Annotated[
        float | None,
        Option(
            help="For d_prime and meta_d_prime, add this number to every count, to correct rates "
            "of 0 or 1."
        ),
    ] = None,
    ratings: Annotated[
        str | None,
        Option(
            metavar="A,B,C",
            help="List the confidence ratings from the least sure to the surest. You need not if "
            "they are numbers that rise with confidence.",
        ),
    ] = None,
    yes_from: Annotated[
        str | None,
        Option(
            metavar="RATING",
            help="If the ratings run from a sure no to a sure yes, give the first rating that "
            "means yes.",
        ),
    ] = None,
    time_limits: Annotated[
        str | None,
        Option(
            metavar="LOW:HIGH",
            help="For the measure response_time, use only the times between these limits.",
        ),
    ] = None,
    time_unit: Annotated[
        TimeUnit | None,
        Option(help="The unit of the response times, if their column's heading does not give it."),
    ] = None,
    deadline: Annotated[
        str | None,
        Option(
            metavar="S|COLUMN",
            help="For a model of response times, the time after which an answer was too late. "
            "Give it in seconds, or name the column that holds it.",
        ),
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
    The report says how many rows were left out, and why.

    Example: psilab fit weibull trials.csv --column x=contrast --fix guess=0.5

    A measure, which needs no model:
    psilab fit response_time trials.csv --column response_time=rt --condition cue

    A surface: psilab fit surface trials.csv --column x=contrast --over size --fix guess=0.5

    A study's models: psilab fit configs/speed.yaml exports --column s1=ref --subject id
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
