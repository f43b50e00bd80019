"""Makes a monitor file: from options, an imported file, measurements and answers, in that order."""

import datetime
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from experiments.errors import UserError
from experiments.monitors.imported import ImportedReadings
from experiments.monitors.monitor import Monitor, Verification, read_monitor
from experiments.monitors.patch_window import OpenWindow, PatchWindow
from experiments.monitors.photometry import Ask, take_readings
from experiments.tables.numbers import loose_number
from experiments.terminal import say
from stimuli.display.base import Display
from stimuli.display.scene import Scene
from stimuli.display.timing import measure_refresh
from stimuli.windowing import open_window

_VERIFIED_LUMINANCES = 9
_QUESTIONS = {
    "width_cm": "Width of the lit area, in cm",
    "height_cm": "Height of the lit area, in cm",
    "distance_cm": "Distance from the eyes to the screen, in cm",
}
_RIG_KEYS = {"devices", "wayland", "light_delay_s"}  # a new calibration keeps the old file's


@dataclass(frozen=True)
class CalibrationRequest:
    """What the technician asked for.

    Attributes:
        path: The monitor file to write.
        settings: The keys of that file that were given as options.
        imported: Readings from a file. Without them, the technician types each reading.
        levels: How many grey levels to measure.
        verify: Whether to make a second pass, through the correction. If None, the technician is
            asked, unless the readings were imported.
        type_in_window: Whether to ask for readings in the window, for when it hides the terminal.
    """

    path: Path
    settings: dict[str, Any]
    imported: ImportedReadings | None = None
    levels: int = 17
    verify: bool | None = None
    type_in_window: bool = False


def calibrate(request: CalibrationRequest, ask: Ask, window: OpenWindow = open_window) -> Monitor:
    """Write a monitor file, asking for and measuring whatever the request does not give.

    Args:
        request: The file to write, and what is known already.
        ask: Puts a question to the technician in the terminal, and returns the answer.
        window: Opens the display. It is called only if something must be shown or measured.

    Returns:
        The monitor, as it was saved.

    Raises:
        UserError: If a setting or the readings are invalid, or the screen cannot be measured.
    """
    imported = request.imported
    settings = _known_settings(request)
    settings |= _ask_for_lengths(settings, ask)
    with closing(_patch_window(request, settings.get("screen", 0), ask, window)) as patches:
        if not (imported and "resolution_px" in settings and "refresh_rate_hz" in settings):
            settings |= _measure_video_mode(patches.display, request.settings)
        _validated(settings)  # before the technician spends time on readings
        draft = request.path.with_suffix(".readings.json")
        if imported:
            readings = imported.readings
        else:
            levels = np.unique(np.linspace(0, 255, request.levels).round()).tolist()
            luminances = take_readings(levels, "level", patches.show, patches.ask, draft)
            readings = list(zip(levels, luminances, strict=True))
            settings["colour_state"] = patches.display.desktop().colour_state
        monitor = _validated(settings | {"readings": readings})
        monitor.save(request.path)
        draft.unlink(missing_ok=True)
        verify_now = request.verify
        if verify_now is None and not imported:
            verify_now = patches.ask("Verify the correction now? y or n").lower().startswith("y")
        if verify_now:
            monitor = _run_verification(monitor, request.path, patches)
    return monitor


def verify(request: CalibrationRequest, ask: Ask, window: OpenWindow = open_window) -> Monitor:
    """Measure luminances through an existing monitor file's correction, and add them to the file.

    Args:
        request: Only its `path` and `type_in_window` are used.
        ask: Puts a question to the technician in the terminal, and returns the answer.
        window: Opens the display.

    Returns:
        The monitor, as it was saved.

    Raises:
        UserError: If the file is invalid, or has no readings.
    """
    monitor = read_monitor(request.path)
    if not monitor.readings:
        raise UserError(f"{request.path} has no readings to verify; calibrate it first")
    with closing(_patch_window(request, monitor.screen, ask, window)) as patches:
        return _run_verification(monitor, request.path, patches)


def _patch_window(
    request: CalibrationRequest, screen_number: int, ask: Ask, window: OpenWindow
) -> PatchWindow:
    return PatchWindow(window, screen_number, None if request.type_in_window else ask)


def _known_settings(request: CalibrationRequest) -> dict[str, Any]:
    settings: dict[str, Any] = {"calibrated": datetime.date.today().isoformat()}
    with suppress(UserError, OSError):  # there may be no earlier file
        settings |= read_monitor(request.path).model_dump(include=_RIG_KEYS)
    if request.imported:
        settings |= request.imported.settings
    return settings | request.settings


def _ask_for_lengths(settings: dict[str, Any], ask: Ask) -> dict[str, float]:
    known = set(settings)
    if "width_cm" in known:  # pixels are nearly always square, so a given width needs no height
        known.add("height_cm")
    return {key: _ask_for_length(ask, text) for key, text in _QUESTIONS.items() if key not in known}


def _ask_for_length(ask: Ask, question: str) -> float:
    while True:
        length_cm = loose_number(ask(question))
        if length_cm is not None and 1 <= length_cm <= 5000:
            return length_cm
        say("Type a number of centimetres, from 1 to 5000.")


def _measure_video_mode(display: Display, given: dict[str, Any]) -> dict[str, Any]:
    """Measure the resolution, and the refresh rate unless it was given."""
    size = display.size_px
    if tuple(given.get("resolution_px", size)) != size:
        raise UserError(f"the screen is {size[0]}x{size[1]}, which is not the --resolution given")
    if "refresh_rate_hz" in given:
        return {"resolution_px": size}
    refresh = measure_refresh(display, Scene(128))
    if not refresh.synchronised:
        raise UserError(
            "the display has no vertical sync, so its refresh rate cannot be measured; turn sync "
            "on in the graphics driver, or state the rate with --refresh-hz"
        )
    say(f"Measured {size[0]}×{size[1]} pixels at {refresh.rate_hz:.2f} Hz.")
    return {"resolution_px": size, "refresh_rate_hz": round(refresh.rate_hz, 2)}


def _validated(settings: dict[str, Any]) -> Monitor:
    try:
        return Monitor.model_validate(settings)
    except ValidationError as failure:
        error = failure.errors()[0]
        place = f"{error['loc'][0]} is {error['input']}: " if error["loc"] else ""
        raise UserError(place + error["msg"].removeprefix("Value error, ")) from None


def _run_verification(monitor: Monitor, path: Path, patches: PatchWindow) -> Monitor:
    curve = monitor.curve()
    patches.use_curve(curve)
    draft = path.with_suffix(".checks.json")
    steps = np.linspace(curve.black, curve.white, _VERIFIED_LUMINANCES + 2)
    targets = steps[1:-1].round(2).tolist()
    readings = take_readings(targets, "meant to be", patches.show, patches.ask, draft)
    checks = [
        Verification(asked_cd_m2=target, measured_cd_m2=reading)
        for target, reading in zip(targets, readings, strict=True)
    ]
    state = patches.display.desktop().colour_state
    monitor = monitor.model_copy(
        update={"verification": checks, "unverified": None, "colour_state": state}
    )
    monitor.save(path)
    draft.unlink()
    return monitor
