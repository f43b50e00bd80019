"""The one-page report of `psilab rig`."""

import platform
from dataclasses import asdict
from datetime import datetime

import numpy as np

from experiments.reports.panels import Panel, Series
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted, listed
from experiments.rig.findings import Findings


def rig_report(findings: Findings, monitor: str) -> tuple[Report, Fields]:
    """Write the report of a rig's test.

    Args:
        findings: What `check_rig` found.
        monitor: The monitor's name, for the title.

    Returns:
        The report, and its contents for `--json`.
    """
    report = Report(f"Rig test: monitor {monitor}")
    failed = [check for check in findings.checks if check.problem]
    passed = sum(check.problem == "" for check in findings.checks)
    report.findings.append(f"{counted(passed, 'check')} passed, and {len(failed)} failed.")
    report.findings += [f"{check.name}: {check.problem}." for check in failed]
    if untried := [check.name.lower() for check in findings.checks if check.problem is None]:
        report.findings.append(f"Not checked: {listed(untried)}.")
    report.text(
        f"Tested on {datetime.now():%Y-%m-%d at %H:%M}, under {platform.platform()}, with the "
        f"graphics card {findings.desktop.renderer}."
    )
    rows = [{"check": c.name, "result": c.result, "found": c.found} for c in findings.checks]
    report.table("checks", "What was measured.", rows, folded=False)
    panels = []
    if len(findings.flips) > 1:
        intervals = 1000 * np.diff(findings.flips)
        times = findings.flips[1:] - findings.flips[0]
        series = [Series(times, intervals, style="scatter", colour=0)]
        y_range = (0, 1.3 * intervals.max())
        panels.append(Panel("", "Time (s)", "Frame interval (ms)", series, y_range))
    if len(delays := 1000 * findings.light_delays):
        series = [Series(np.arange(len(delays)) + 1, delays, style="points", colour=0)]
        panels.append(Panel("", "Flash", "Flip to light (ms)", series, whole_x=True))
    caption = "Frame intervals under the heaviest stimulus, and any delays of light."
    report.figure("timing", caption, panels)
    return report, {
        "passed": not failed,
        "checks": [asdict(check) | {"result": check.result} for check in findings.checks],
        "renderer": findings.desktop.renderer,
        "refresh": findings.refresh and asdict(findings.refresh),
        "light_delay_s": findings.light_delay_s,
    }
