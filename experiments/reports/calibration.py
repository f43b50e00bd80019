"""The plot that goes beside a monitor file."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from experiments.files import write_whole
from experiments.monitors.monitor import Monitor
from experiments.reports.figures.layout import panels
from experiments.reports.figures.saving import rendered, saved_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_calibration(monitor: Monitor, path: Path) -> None:
    """Draw the readings, the curve through them and any verification, beside the file at `path`."""
    draw = [partial(_plot_readings, monitor)]
    titles = [path.stem]
    if monitor.verification:
        draw.append(partial(_plot_verification, monitor))
        titles.append("verification")
    _, files = rendered(partial(panels, draw, titles), ["png"], saved_style())
    write_whole(path.with_suffix(".png"), files["png"])


def _plot_readings(monitor: Monitor, ax: Axes) -> None:
    curve = monitor.curve()
    used = np.arange(curve.measured[0], curve.measured[1] + 1)
    levels, luminances = zip(*monitor.readings, strict=True)
    ax.plot(used, curve.table[used], label="curve used")
    ax.plot(levels, luminances, "o", markersize=3.5 if len(levels) < 100 else 1, label="readings")
    ax.set(xlabel="Grey level", ylabel="Luminance (cd/m²)")


def _plot_verification(monitor: Monitor, ax: Axes) -> None:
    asked = [check.asked_cd_m2 for check in monitor.verification]
    ax.plot(asked, asked, "--")
    ax.plot(asked, [check.measured_cd_m2 for check in monitor.verification], "o")
    ax.set(xlabel="Asked for (cd/m²)", ylabel="Measured (cd/m²)")
