"""Which of a subject's trials are fitted together, and how the parts' estimates compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from experiments.analysis.samples import Compared
from experiments.config.design import DesignConfig
from experiments.reports.panels import Panel, Series
from experiments.reports.report import Fields, Report
from experiments.storage.record import Record

Subjects = Mapping[str, Sequence[Record]]  # each one's records, oldest first


@dataclass(frozen=True)
class Part:
    """One subject's trials in one condition, and on one day.

    Attributes:
        label: The subject, with any group, session and condition.
        records: With these trials alone.
    """

    label: dict[str, str]
    records: list[Record]


def parts_of(subjects: Subjects) -> list[Part]:
    """Keep conditions apart, and sessions too if any has days or values of its own."""
    configs: list[Fields] = [r.header.config for records in subjects.values() for r in records]
    entries = [entry for config in configs for entry in config["sessions"].values()]
    by_session = any(entry.get("days") or entry.get("values") for entry in entries)
    parts: dict[tuple[str, ...], Part] = {}
    for subject, records in subjects.items():
        for record in records:
            header = record.header
            for condition in header.values or [""]:
                rows = [
                    row for row in record.rows if not condition or row["condition"] == condition
                ]
                names = {"subject": f"sub-{subject}", "group": header.group}
                names |= {"session": header.session * by_session, "condition": condition}
                label = {key: name for key, name in names.items() if name}
                if rows:
                    part = parts.setdefault(tuple(label.values()), Part(label, []))
                    part.records.append(replace(record, rows=rows))
    return list(parts.values())


def setting(label: Mapping[str, str]) -> str:
    """Name a part among its subject's; the name is empty if it is all of their trials."""
    return ", ".join(label[key] for key in ("session", "condition") if key in label)


def add_estimates(report: Report, config: DesignConfig, results: Sequence[Compared]) -> None:
    """Draw each subject's estimates across the conditions and days, if there are any."""
    fitted = [result for result in results if result.verdicts]
    settings = list(dict.fromkeys(setting(result.sample.label) for result in fitted))
    groups = list(dict.fromkeys(result.sample.label.get("group", "") for result in fitted))
    if len(settings) < 2 and len(groups) < 2:
        return
    subjects: dict[tuple[str, str], list[Compared]] = {}
    for result in sorted(fitted, key=lambda result: settings.index(setting(result.sample.label))):
        label = result.sample.label
        subjects.setdefault((label["subject"], label.get("group", "")), []).append(result)
    panels = []
    for model in fitted[0].design.models:
        for parameter in model.free:
            name, log, series = parameter.name, parameter.logarithmic, []
            for shift, ((_, group), own) in zip(
                np.linspace(-0.15, 0.15, len(subjects) + 2)[1:], subjects.items(), strict=False
            ):
                x = [settings.index(setting(result.sample.label)) + shift for result in own]
                verdicts = [result.verdicts[model.name] for result in own]
                low, high = np.transpose([verdict.intervals[name] for verdict in verdicts])
                y = [verdict.fit.parameters[name] for verdict in verdicts]
                series.append(Series(x, y, group, "joined", groups.index(group), (low, high)))
            panels.append(
                Panel(model.name, "", config.label(name), series, log_y=log, x_names=settings)
            )
    report.figure("estimates", "Each subject's estimates, with 95% intervals.", panels)
