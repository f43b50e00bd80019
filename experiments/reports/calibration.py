"""What `calibrate` shows of a monitor: the plot beside its file, and a summary of its colour."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from experiments.files import write_whole
from experiments.monitors.colour_calibration import AGREE_WITHIN, USABLE_WITHIN, agreements
from experiments.monitors.monitor import Monitor
from experiments.reports.figures.layout import panels
from experiments.reports.figures.saving import rendered, saved_style
from experiments.reports.wording import sentence
from stimuli.colorimetry import GUNS, chromaticity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INKS = ("#D55E00", "#009E73", "#0072B2")


def colour_summary(monitor: Monitor) -> dict[str, Any]:
    """Return what is known of a monitor's colour, for `--json`."""
    known = monitor.colorimetry()
    return {
        "gun_cd_m2": known.luminances.tolist(),
        "black_cd_m2": known.black,
        "xy": chromaticity(known.xyz.guns.T).tolist() if known.xyz else None,
        "rgb_to_xyz": known.xyz.guns.tolist() if known.xyz else None,
        "cones": known.cones if known.lms else None,
        "rgb_to_lms": known.lms.guns.tolist() if known.lms else None,
        "dkl_rgb": known.from_dkl().tolist() if known.lms else None,
        "errors": monitor.colour_errors(),
        "problems": known.problems,
        "warnings": known.warnings,
    }


def colour_sentences(monitor: Monitor) -> Iterator[str]:
    """Say what each gun gives, how well the measurements agree, and which colours can be shown."""
    known = monitor.colorimetry()
    for index, gun in enumerate(GUNS):
        text = f"{gun} adds {known.luminances[index]:.4g} cd/m² to black"
        if known.xyz:
            x, y = chromaticity(known.xyz.guns[:, index])
            text += f", at CIE 1931 xy ({x:.4f}, {y:.4f})"
        yield sentence(text)
    for check in agreements(monitor.curve(), monitor.guns, monitor.spectra):
        if check.error <= AGREE_WITHIN:
            yield sentence(check.passed)
    for text in (*known.problems, *known.warnings):
        yield f"Take care: {text}."
    if known.problems:
        yield (
            f"Because a check failed by more than {USABLE_WITHIN:.0%}, real sessions can show only "
            "greys and plain colours."
        )
    elif known.lms:
        yield f"Every kind of colour can be shown. The cone fundamentals are {known.cones}."
    elif known.xyz:
        yield "Plain colours and xy can be shown. Cone contrasts and DKL need --spectra."
    else:
        yield "Plain colours can be shown. Others need a colorimeter's x and y, or --spectra."


def plot_calibration(monitor: Monitor, path: Path) -> None:
    """Draw the readings, their curves and each check of them, beside the file at `path`."""
    draw = [partial(_plot_readings, monitor)]
    titles = [path.stem]
    if monitor.verification:
        draw.append(partial(_plot_verification, monitor))
        titles.append("verification")
    checks = monitor.colour_errors()

    def title(check: str, passed: str, failed: str) -> str:
        return passed if checks[check] <= AGREE_WITHIN else f"{failed} ({checks[check]:.1%})"

    if monitor.guns:
        draw += [partial(_plot_guns, monitor), partial(_plot_sum, monitor)]
        titles += ["each gun", title("guns_add_up", "the guns add up", "the guns do not add up")]
    if "spectra_match_guns" in checks:
        draw.append(partial(_plot_parts, monitor))
        titles.append(title("spectra_match_guns", "the spectra agree", "the spectra disagree"))
    if monitor.colorimetry().xyz:
        draw.append(partial(_plot_gamut, monitor))
        titles.append("gamut")
        if "spectra_add_up" in checks:
            titles[-1] = title("spectra_add_up", "gamut", "the spectra do not add up")
    _, files = rendered(partial(panels, draw, titles), ["png"], saved_style())
    write_whole(path.with_suffix(".png"), files["png"])


def _plot_readings(monitor: Monitor, ax: Axes) -> None:
    curve = monitor.curve()
    used = np.arange(curve.measured[0], curve.measured[1] + 1)
    levels, luminances = zip(*monitor.readings, strict=True)
    ax.plot(used, curve.table[used], color="0.5", label="curve used")
    ax.plot(levels, luminances, "ko", markersize=3.5 if len(levels) < 100 else 1, label="readings")
    ax.set(xlabel="Grey level", ylabel="Luminance (cd/m²)")


def _plot_verification(monitor: Monitor, ax: Axes) -> None:
    asked = [check.asked_cd_m2 for check in monitor.verification]
    ax.plot(asked, asked, "--")
    ax.plot(asked, [check.measured_cd_m2 for check in monitor.verification], "o")
    ax.set(xlabel="Asked for (cd/m²)", ylabel="Measured (cd/m²)")


def _plot_guns(monitor: Monitor, ax: Axes) -> None:
    assert monitor.guns
    for name, gun, ink in zip(GUNS, monitor.guns.each(), _INKS, strict=True):
        curve = gun.curve()
        ax.plot(curve.table[: curve.measured[1] + 1], color=ink, label=name)
        ax.plot(*zip(*gun.readings, strict=True), "o", color=ink, markersize=2)
    ax.set(xlabel="Level of the gun", ylabel="Luminance (cd/m²)")


def _plot_sum(monitor: Monitor, ax: Axes) -> None:
    assert monitor.guns
    grey = monitor.curve()
    levels, total = monitor.guns.summed(grey)
    ax.axhspan(-100 * AGREE_WITHIN, 100 * AGREE_WITHIN, color="0.92")
    ax.plot(levels, 100 * (total - grey.table[levels]) / (grey.white - grey.black), color="0.2")
    ax.set(xlabel="Grey level", ylabel="Sum − grey (% of range)")


def _plot_parts(monitor: Monitor, ax: Axes) -> None:
    assert monitor.guns and monitor.spectra
    places = np.arange(len(GUNS))
    ax.bar(places - 0.2, 100 * monitor.guns.parts(), 0.4, color="0.3", label="by readings")
    ax.bar(places + 0.2, 100 * monitor.spectra.parts(), 0.4, color="0.7", label="by spectra")
    ax.set_xticks(places, GUNS)
    ax.set(ylabel="Part of white's luminance (%)")


def _plot_gamut(monitor: Monitor, ax: Axes) -> None:
    primaries = monitor.colorimetry().to_xyz()
    corners = chromaticity(primaries.light(np.eye(3)))
    ax.fill(*corners.T, facecolor="0.92", edgecolor="0.5")
    ax.scatter(corners[:, 0], corners[:, 1], c=_INKS, zorder=2)
    ax.plot(*chromaticity(primaries.light(np.ones(3))), "+", color="0.2")
    ax.set(xlabel="CIE 1931 x", ylabel="CIE 1931 y", xlim=(0, 0.8), ylim=(0, 0.8))
