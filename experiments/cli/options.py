"""Options and output that several commands share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from experiments.config.schema.models import PosteriorKind
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Report, finite
from experiments.storage.headers import Kind
from experiments.terminal import say

Config = Annotated[Path, Argument(metavar="CONFIG", help="The study's YAML file.")]
Data = Annotated[
    Path | None,
    Option(metavar="DIR", help="Use this data folder instead of the config's data_dir."),
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
MonitorName = Annotated[
    str | None,
    Option(
        metavar="NAME_OR_FILE",
        help="Use this monitor file instead of the one that the config names.",
    ),
]
Subject = Annotated[
    str, Option(metavar="ID", help="The subject's ID, made of letters and digits, such as 007.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write the report into this folder.")]
Seed = Annotated[
    int, Option(min=0, help="The seed of the random numbers. The same seed gives the same results.")
]
Posterior = Annotated[
    PosteriorKind | None,
    Option(help="Compute every model's posterior in this way, whatever the config says."),
]
DataSetKind = Annotated[
    Kind, Option("--data-set", help="Work on the study's real, pilot or simulated data.")
]
Jobs = Annotated[
    int | None,
    Option(min=1, help="The number of processor cores to use. By default, all are used."),
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Run the simulation on the Dask cluster whose scheduler has this address.",
    ),
]
Share = Annotated[
    list[str] | None,
    Option(
        metavar="PARAMETER",
        help="Fit one value of this parameter to all of a subject's conditions. Repeat the option "
        "for several parameters.",
    ),
]
Levels = Annotated[
    list[float] | None,
    Option(
        "--level",
        metavar="PROPORTION",
        help="Report the threshold at which the curve reaches this proportion, such as 0.75. "
        "Repeat the option for several proportions.",
    ),
]
Include = Annotated[
    list[str] | None,
    Option(
        metavar="ID",
        help="Keep this subject in the group results even if they seem not to have done the task, "
        "as with reversed keys. Write all to keep everyone.",
    ),
]
RESULTS = Path("results")


def named_values(option: str, texts: Sequence[str] | None) -> list[tuple[str, str]]:
    """Split each NAME=VALUE that was given for an option into its name and its value."""
    result = []
    for text in texts or ():
        if "=" not in text:
            raise UserError(
                f"{option} {text}: write two parts with = between them, as in NAME=VALUE"
            )
        name, value = text.split("=", 1)
        result.append((name.strip(), value.strip()))
    return result


def print_json(result: Any) -> None:
    """Print a command's result as JSON, with null for each NaN or infinity."""
    print(json.dumps(finite(result), indent=2))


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


def check_analysis(study: Study) -> None:
    """Refuse an `analysis` that the study's trials could not meet, before anyone sits.

    A study with no task is let be, since its script may add any column.
    """
    from experiments.analysis.named_columns import planned_columns, require_columns
    from experiments.analysis.response_form import require_same_period

    if not study.task:
        return
    settings = study.config.analysis
    require_columns(study, planned_columns(study), settings)
    require_same_period(study)
    if settings.columns or settings.measures is not None or settings.yes_from is not None:
        from experiments.analysis.settings_check import require_measurable  # pandas is slow

        require_measurable(study)
