"""The plot that goes beside a monitor file."""

from pathlib import Path

import numpy as np

from experiments.files import write_whole
from experiments.monitors.monitor import Monitor
from experiments.reports.panels import Panel, Series


def plot_calibration(monitor: Monitor, path: Path) -> None:
    """Draw the readings, the curve through them and any verification, beside the file at `path`."""
    from experiments.reports.drawing import draw  # matplotlib is slow to import

    curve = monitor.curve()
    levels, luminances = zip(*monitor.readings, strict=True)
    used = np.arange(curve.measured[0], curve.measured[1] + 1)
    series = [
        Series(used, curve.table[used], "curve used", "line", 0),
        Series(levels, luminances, "readings", "points" if len(levels) < 100 else "scatter"),
    ]
    panels = [Panel(path.stem, "Grey level", "Luminance (cd/m²)", series)]
    if monitor.verification:
        asked, found = zip(
            *((c.asked_cd_m2, c.measured_cd_m2) for c in monitor.verification), strict=True
        )
        series = [Series(asked, asked, style="dashed"), Series(asked, found, style="points")]
        panels.append(Panel("verification", "Asked for (cd/m²)", "Measured (cd/m²)", series))
    write_whole(path.with_suffix(".png"), draw(panels, 2, ["png"])["png"])
