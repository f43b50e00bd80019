"""The one-page report of `psilab rig`."""

from __future__ import annotations

import platform
from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Array
from experiments.reports.figures.axes import number_axis
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted, listed
from experiments.rig.findings import Findings

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    draw = []
    if len(findings.flips) > 1:
        draw.append(partial(_plot_frame_intervals, findings.flips))
    if len(findings.light_delays):
        draw.append(partial(_plot_light_delays, findings.light_delays))
    caption = (
        "Frame intervals under the most demanding stimulus, and the delays from flip to light if a "
        "photodiode measured them."
    )
    report.figure("timing", caption, draw)
    return report, {
        "passed": not failed,
        "checks": [asdict(check) | {"result": check.result} for check in findings.checks],
        "renderer": findings.desktop.renderer,
        "refresh": findings.refresh and asdict(findings.refresh),
        "light_delay_s": findings.light_delay_s,
    }


def _plot_frame_intervals(flips: Array, ax: Axes) -> None:
    intervals = 1000 * np.diff(flips)
    ax.plot(flips[1:] - flips[0], intervals, ".", alpha=0.55, markeredgewidth=0)
    ax.set(xlabel="Time (s)", ylabel="Frame interval (ms)", ylim=(0, 1.3 * intervals.max()))


def _plot_light_delays(delays: Array, ax: Axes) -> None:
    flashes = np.arange(len(delays)) + 1
    ax.plot(flashes, 1000 * delays, "o")
    number_axis(ax, "x", "Flash", flashes)
    ax.set_ylabel("Flip to light (ms)")
