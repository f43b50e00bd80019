"""The command that makes a monitor file."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from experiments.cli.options import Json, print_json
from experiments.errors import UserError
from experiments.monitors import calibration
from experiments.monitors.calibration import CalibrationRequest
from experiments.monitors.imported import Hints, ImportedReadings, ImportedSpectra
from experiments.monitors.monitor import LAB_MONITORS, Monitor
from experiments.reports.calibration import colour_sentences, colour_summary, plot_calibration
from experiments.terminal import say
from stimuli.colorimetry import Cones
from stimuli.luminance import ALL_LEVELS


def calibrate(
    name: Annotated[
        str,
        Argument(
            metavar="NAME", help="A name for the monitor, such as booth. It names the monitor file."
        ),
    ],
    readings: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Import the readings from this table or PsychoPy Monitor Center file, instead of "
            "typing them.",
        ),
    ] = None,
    guns: Annotated[
        bool,
        Option(
            "--guns",
            help="Calibrate the red, green and blue guns, from typed readings or from --readings.",
        ),
    ] = False,
    spectra: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Import the guns' spectra from this table or Monitor Center file."
        ),
    ] = None,
    cones: Annotated[
        Cones | None,
        Option(
            help="The cone fundamentals to use with the spectra. A new monitor file has "
            "smith_pokorny."
        ),
    ] = None,
    width_cm: Annotated[
        float | None, Option(help="The width of the screen's lit area, in cm.")
    ] = None,
    height_cm: Annotated[
        float | None,
        Option(
            help="The height of the lit area, in cm. Give it only if the pixels are not square."
        ),
    ] = None,
    distance_cm: Annotated[
        float | None, Option(help="The distance from the subject's eyes to the screen, in cm.")
    ] = None,
    resolution: Annotated[
        str | None,
        Option(
            metavar="WxH",
            help="The resolution in pixels, such as 1920x1080. By default, it is measured.",
        ),
    ] = None,
    refresh_hz: Annotated[
        float | None, Option(help="The refresh rate, in Hz. By default, it is measured.")
    ] = None,
    screen: Annotated[
        int | None, Option(min=0, help="The screen to calibrate, counting from 0.")
    ] = None,
    levels: Annotated[
        int,
        Option(min=5, max=256, help="The number of levels of grey, or of each gun, to measure."),
    ] = 17,
    type_in_window: Annotated[
        bool,
        Option(
            "--type-in-window",
            help="Type the readings in the calibration window. Use this if that window hides the "
            "terminal.",
        ),
    ] = False,
    verify: Annotated[
        bool | None,
        Option(
            help="Check the gamma correction with a second set of readings. By default, psilab "
            "asks whether to do so."
        ),
    ] = None,
    verify_only: Annotated[
        bool,
        Option(
            "--verify-only",
            help="Check the gamma correction of an existing monitor file, without calibrating it "
            "again.",
        ),
    ] = False,
    level_column: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The table's column of grey levels, by its name or by its position, counting "
            "from 1.",
        ),
    ] = None,
    luminance_column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="The table's column of luminances. Repeat the option if several columns hold "
            "repeated readings.",
        ),
    ] = None,
    level_range: Annotated[
        tuple[float, float] | None,
        Option(
            metavar="BLACK WHITE",
            help="The levels of black and white on the table's scale, such as 0 255, even if they "
            "were not measured.",
        ),
    ] = None,
    sheet: Annotated[
        list[str] | None, Option(metavar="NAME", help="Read this sheet of an Excel workbook.")
    ] = None,
    calibration_name: Annotated[
        str | None,
        Option(
            "--calibration",
            metavar="NAME",
            help="Import this calibration from a Monitor Center file. By default, the newest is "
            "imported.",
        ),
    ] = None,
    folder: Annotated[
        Path, Option("--dir", metavar="DIR", help="The folder in which the monitor files are kept.")
    ] = LAB_MONITORS,
    as_json: Json = False,
) -> None:
    """Make a monitor file from photometer readings, typed or imported.

    A table of readings has a column of grey levels, and one or more of luminances in cd/m².
    Sessions use only the range of levels that was measured. For colour, --guns and --spectra add
    to an existing monitor file, and keep its readings of greys.

    Example: psilab calibrate booth --readings grey.csv --width-cm 53 --distance-cm 57
    """
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise UserError(
            f"{name!r} cannot name a monitor; use letters, digits, - and _, and --dir for a folder"
        )
    resolution_px = _parse_resolution(resolution) if resolution else None
    if level_range and level_range[0] >= level_range[1]:
        raise UserError(
            "--level-range takes the level of black and then that of white, as in --level-range 0 "
            "255"
        )
    options = {
        "screen": screen,
        "width_cm": width_cm,
        "height_cm": height_cm,
        "distance_cm": distance_cm,
        "resolution_px": resolution_px,
        "refresh_rate_hz": refresh_hz,
    }
    if sheet and len(set(sheet)) > 1:
        raise UserError("--sheet is given twice; a calibration is read from one sheet")
    one_sheet = sheet[0] if sheet else None
    hints = Hints(level_column, luminance_column or (), level_range, calibration_name, one_sheet)
    if verify_only and (guns or spectra or cones):
        raise UserError(
            "--verify-only cannot add a colour calibration; give --guns, --spectra or --cones in a "
            "separate command"
        )
    path = folder / f"{name.removesuffix('.yaml')}.yaml"
    imported = _import_readings(readings, hints, path, guns) if readings else None
    imported_spectra = None
    if spectra:
        imported_spectra = _import_spectra(spectra, hints)
    elif readings and imported and imported.spectra_in:
        try:
            found = _import_spectra(readings, replace(hints, calibration=imported.spectra_in))
            imported_spectra = replace(found, asked_for=False)
        except UserError as error:
            say(f"The spectra were left out: {error}.")
    settings = {key: value for key, value in options.items() if value is not None}
    request = CalibrationRequest(
        path, settings, imported, levels, verify, type_in_window, guns, imported_spectra, cones
    )
    if verify_only:
        monitor = calibration.verify(request, _ask)
    else:
        monitor = calibration.calibrate(request, _ask)
    plot_calibration(monitor, path)
    _report(monitor, name, path, as_json)


def _import_readings(file: Path, hints: Hints, monitor: Path, guns: bool) -> ImportedReadings:
    from experiments.monitors.readings import import_guns, import_readings  # pandas is slow

    if guns:
        of_guns = import_guns(file, hints)  # it says why, if there are none
        if calibration.calibrated_monitor(monitor, must_be_valid=True):
            say(f"Read the guns' readings: {of_guns.note}.")
            return of_guns
    imported = import_readings(file, hints)
    say(f"Read {len(imported.readings)} readings: {imported.note}.")
    return imported


def _import_spectra(file: Path, hints: Hints) -> ImportedSpectra:
    from experiments.monitors.spectra import import_spectra  # pandas is slow

    imported = import_spectra(file, hints)
    say(f"Read the spectra: {imported.note}.")
    return imported


def _parse_resolution(text: str) -> tuple[int, int]:
    size = re.fullmatch(r"(\d+)\s*[x×X,]\s*(\d+)", text)
    if not size:
        raise UserError(f"{text!r} is not a resolution; write it as 1920x1080")
    return int(size[1]), int(size[2])


def _report(monitor: Monitor, name: str, path: Path, as_json: bool) -> None:
    """Say what was written, and fail if the monitor did not pass its verification."""
    curve = monitor.curve()
    error = monitor.verification_error()
    say(
        f"Wrote {path}, and its plot {path.with_suffix('.png').name}: {curve.black:.4g} to "
        f"{curve.white:.4g} cd/m², {monitor.width_cm:g} cm wide at {monitor.distance_cm:g} cm.",
        stderr=as_json,
    )
    if curve.measured != ALL_LEVELS:
        lowest, highest = curve.measured
        say(f"Sessions will use only the measured levels, {lowest} to {highest}.", stderr=as_json)
    has_colour = monitor.guns or monitor.spectra
    if has_colour:
        for line in colour_sentences(monitor):
            say(line, stderr=as_json)
    if as_json:
        summary = {
            "file": str(path),
            "curve_cd_m2": curve.table.tolist(),
            "measured_levels": curve.measured,
            "verification_error": error,
            "colour": colour_summary(monitor) if has_colour else None,
        }
        print_json(summary | monitor.model_dump(exclude={"readings"}))
    if problem := monitor.verification_problem():
        raise UserError(problem)
    if monitor.unverified:
        say(f"Before a real session, check these readings: psilab calibrate {name} --verify-only")
    if error is not None:
        say(
            f"The gamma correction is accurate to within {error:.1%} of the luminance range.",
            stderr=as_json,
        )


def _ask(question: str) -> str:
    print(f"{question}: ", end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        raise UserError(
            f"the question {question!r} got no answer; give it as an option (see --help), or run "
            "this in a terminal. Any readings typed so far are kept"
        )
    return line.strip()
