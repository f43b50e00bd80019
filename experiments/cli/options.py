"""Options and output that several commands share."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.models import PosteriorKind
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.reports.report import Report
from experiments.storage.headers import Kind
from experiments.terminal import say

Config = Annotated[Path, Argument(metavar="CONFIG", help="The study's YAML file.")]
Data = Annotated[Path | None, Option(metavar="DIR", help="In place of the config's data_dir.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
MonitorName = Annotated[
    str | None, Option(metavar="NAME_OR_FILE", help="In place of the config's monitor.")
]
Subject = Annotated[str, Option(metavar="ID", help="Letters and digits, such as 007.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Where the report goes.")]
Seed = Annotated[int, Option(min=0, help="Fixes the random numbers.")]
Posterior = Annotated[
    PosteriorKind | None, Option(help="For every model, in place of the config's.")
]
DataSetKind = Annotated[Kind, Option("--data-set", help="Which of the study's data sets.")]
Jobs = Annotated[int | None, Option(min=1, help="Cores to use; by default all.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Share = Annotated[
    list[str] | None,
    Option(metavar="PARAMETER", help="Give it one value in all of a subject's conditions."),
]
Levels = Annotated[
    list[float] | None,
    Option("--level", metavar="PROPORTION", help="Read thresholds here, as at 0.75."),
]
Include = Annotated[
    list[str] | None,
    Option(metavar="ID", help="Count this subject, or all, even with reversed keys or the like."),
]
RESULTS = Path("results")


def analysis_settings(
    study: Study,
    include: list[str] | None,
    share: list[str] | None = None,
    levels: list[float] | None = None,
) -> AnalysisConfig:
    """Give the config's settings of the analysis, with the command's options added.

    Raises:
        UserError: If `--share` names no parameter, or a `--level` is not between 0 and 1.
    """
    for name in share or ():
        if name not in study.config.parameters:
            remedy = choose_from(name, study.config.parameters)
            raise UserError(f"--share {name}: there is no such parameter; {remedy}")
    for level in levels or ():
        if not 0 < level < 1:
            raise UserError(f"--level {level:g}: give a proportion between 0 and 1, such as 0.75")
    settings = study.config.analysis
    merged = {}
    for key, added in (("include", include), ("shared", share), ("levels", levels)):
        merged[key] = list(dict.fromkeys([*getattr(settings, key), *(added or ())]))
    return settings.model_copy(update=merged)


def named_values(option: str, texts: Sequence[str] | None) -> list[tuple[str, str]]:
    """Split each NAME=VALUE that was given for an option into its name and its value."""
    result = []
    for text in texts or ():
        if "=" not in text:
            raise UserError(f"{option} {text}: write two parts with = between them")
        name, value = text.split("=", 1)
        result.append((name.strip(), value.strip()))
    return result


def print_json(result: Any) -> None:
    """Print a command's result as JSON, with null for each NaN or infinity."""
    print(json.dumps(_finite(result), indent=2))


def publish(report: Report, folder: Path, as_json: bool, cores: int | None = None) -> str:
    """Write a report, and say what it found and where it is.

    Args:
        report: What to write.
        folder: Where it goes.
        as_json: Whether stdout is kept for JSON, so that the findings go to stderr.
        cores: How many processes draw its figures.

    Returns:
        The path of its page.
    """
    path = report.write(folder, cores)
    for line in filter(None, [report.notice, *report.findings, f"Report: {path}"]):
        say(line, stderr=as_json)
    return str(path)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
