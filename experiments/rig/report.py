"""The one-page report of `psilab rig`."""

import platform
from dataclasses import asdict
from datetime import datetime

import numpy as np

from experiments.reports.panels import Panel, Series
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted, listed
from experiments.rig.findings import Check, Findings


def rig_report(found: Findings, monitor: str) -> tuple[Report, Fields]:
    """Give the report, and the same for `--json`."""
    report, failed = Report(f"Rig test: monitor {monitor}"), [c for c in found.checks if c.problem]
    passed = sum(check.problem == "" for check in found.checks)
    report.findings.append(f"{counted(passed, 'check')} passed, and {len(failed)} failed.")
    report.findings += [f"{check.name}: {check.problem}." for check in failed]
    if untried := [check.name.lower() for check in found.checks if check.problem is None]:
        report.findings.append(f"Not checked: {listed(untried)}.")
    report.text(
        f"Tested on {datetime.now():%Y-%m-%d at %H:%M}, under {platform.platform()}, with the "
        f"graphics card {found.desktop.renderer}."
    )
    rows = [{"check": c.name, "result": _result(c), "found": c.found} for c in found.checks]
    report.table("checks", "What was measured.", rows, folded=False)
    panels = []
    if len(found.flips) > 1:
        intervals = 1000 * np.diff(found.flips)
        series = [Series(found.flips[1:] - found.flips[0], intervals, style="scatter", colour=0)]
        panels.append(
            Panel("", "Time (s)", "Frame interval (ms)", series, (0, 1.3 * intervals.max()))
        )
    if len(delays := 1000 * found.light_delays):
        series = [Series(np.arange(len(delays)) + 1, delays, style="points", colour=0)]
        panels.append(Panel("", "Flash", "Flip to light (ms)", series, whole_x=True))
    report.figure(
        "timing", "Frame intervals under the heaviest stimulus, and any delays of light.", panels
    )
    return report, {
        "passed": not failed,
        "checks": [asdict(check) | {"result": _result(check)} for check in found.checks],
        "renderer": found.desktop.renderer,
        "refresh": found.refresh and asdict(found.refresh),
        "light_delay_s": found.light_delay_s,
    }


def _result(check: Check) -> str:
    return "not checked" if check.problem is None else "FAILED" if check.problem else "passed"
