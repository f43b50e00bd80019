"""Makes a monitor file: from options, an imported file, measurements and answers, in that order."""

import datetime
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from experiments.errors import UserError
from experiments.monitors.colour_calibration import USABLE_WITHIN, agreements
from experiments.monitors.imported import ImportedReadings, ImportedSpectra
from experiments.monitors.monitor import Monitor, Verification, read_monitor
from experiments.monitors.patch_window import OpenWindow, PatchWindow
from experiments.monitors.photometry import Ask, take_chromaticities, take_readings
from experiments.tables.numbers import loose_number
from experiments.terminal import say
from stimuli.colorimetry import GUNS, Cones
from stimuli.display.base import Display
from stimuli.display.scene import Scene
from stimuli.display.timing import measure_refresh
from stimuli.windowing import open_window

_VERIFIED_LUMINANCES = 9
_GREYS_DRAFT = ".readings.json"
_GUNS_DRAFT = ".guns.json"
_QUESTIONS = {
    "width_cm": "Width of the lit area, in cm",
    "height_cm": "Height of the lit area, in cm",
    "distance_cm": "Distance from the eyes to the screen, in cm",
}
_RIG_KEYS = {"devices", "wayland", "light_delay_s", "cones"}  # a new calibration keeps these


@dataclass(frozen=True)
class CalibrationRequest:
    """What the technician asked for.

    Attributes:
        path: The monitor file to write.
        settings: The keys of that file that were given as options.
        imported: Readings from a file. Without them, the technician types each reading.
        levels: How many levels to measure, of grey and of each gun.
        verify: Whether to make a second pass, through the correction. If None, the technician is
            asked, unless the readings were imported.
        type_in_window: Whether to ask for readings in the window, for when it hides the terminal.
        guns: Whether each gun is to be calibrated: from `imported`, or else by typing.
        spectra: The guns' spectra, from a file.
        cones: The cone fundamentals to use from now on.
    """

    path: Path
    settings: dict[str, Any]
    imported: ImportedReadings | None = None
    levels: int = 17
    verify: bool | None = None
    type_in_window: bool = False
    guns: bool = False
    spectra: ImportedSpectra | None = None
    cones: Cones | None = None


def calibrate(request: CalibrationRequest, ask: Ask, window: OpenWindow = open_window) -> Monitor:
    """Write a monitor file, asking for and measuring whatever the request does not give.

    A request for guns, spectra or fundamentals keeps the file's greys, unless it brings new ones.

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
    adds_colour = request.guns or request.spectra or request.cones
    earlier = calibrated_monitor(request.path, must_be_valid=bool(adds_colour and not imported))
    keeps_greys = earlier and adds_colour and not (imported and imported.readings)
    if adds_colour and not (earlier or imported or request.guns):
        raise UserError(
            f"{request.path} has no readings of grey levels, which a colour calibration also "
            f"needs; run psilab calibrate {request.path.stem} first, or give them with --readings"
        )
    settings = earlier.model_dump() if earlier and keeps_greys else _known_settings(request)
    settings |= request.settings
    settings |= _ask_for_lengths(settings, ask)
    with closing(_patch_window(request, settings.get("screen", 0), ask, window)) as patches:
        if keeps_greys:
            say(f"Keeping the grey-level readings of {request.path}.")
            monitor = _with_colour(_validated(settings), request, patches)
            monitor.save(request.path)
        else:
            monitor = _with_greys(settings, request, patches)
            if earlier:
                monitor = _with_earlier_colour(monitor, earlier, request)
            if imported:
                monitor = _with_colour(monitor, request, patches)
            monitor.save(request.path)
            request.path.with_suffix(_GREYS_DRAFT).unlink(missing_ok=True)
            verify_now = request.verify
            if verify_now is None and not imported:
                answer = patches.ask("Verify the correction now? y or n")
                verify_now = answer.lower().startswith("y")
            if verify_now:
                monitor = _run_verification(monitor, request.path, patches)
            if request.guns and not imported:  # the greys are safe by now
                monitor = _with_colour(monitor, request, patches)
                monitor.save(request.path)
        if keeps_greys and request.verify:
            monitor = _run_verification(monitor, request.path, patches)
    if request.guns and not imported:
        request.path.with_suffix(_GUNS_DRAFT).unlink()
    return monitor


def calibrated_monitor(path: Path, must_be_valid: bool) -> Monitor | None:
    """Return the monitor at `path`, if there is one with readings of greys.

    Raises:
        UserError: If the file is invalid, and `must_be_valid`. New greys simply replace it.
    """
    if not path.exists():
        return None
    try:
        monitor = read_monitor(path)
    except (UserError, OSError):
        if must_be_valid:
            raise
        return None
    return monitor if monitor.readings else None


def _with_greys(
    settings: dict[str, Any], request: CalibrationRequest, patches: PatchWindow
) -> Monitor:
    imported = request.imported
    if not (imported and "resolution_px" in settings and "refresh_rate_hz" in settings):
        settings = settings | _measure_video_mode(patches.display, request.settings)
    _validated(settings)  # before the technician spends time on readings
    if imported:
        return _validated(settings | {"readings": imported.readings})
    levels = _levels(request)
    draft = request.path.with_suffix(_GREYS_DRAFT)
    luminances = take_readings(levels, "level", patches.show, patches.ask, draft)
    readings = list(zip(levels, luminances, strict=True))
    state = patches.display.desktop().colour_state
    return _validated(settings | {"readings": readings, "colour_state": state})


def _levels(request: CalibrationRequest) -> list[float]:
    return list(np.unique(np.linspace(0, 255, request.levels).round()).tolist())


def _with_earlier_colour(
    monitor: Monitor, earlier: Monitor, request: CalibrationRequest
) -> Monitor:
    """New greys keep the file's guns and spectra, unless the guns show that the monitor changed."""
    checks = agreements(monitor.curve(), earlier.guns, None)
    if any(check.error > USABLE_WITHIN for check in checks):
        say(
            "The earlier readings of the red, green and blue guns do not add up to these greys, so "
            "those readings and any spectra are discarded."
        )
        return monitor
    if earlier.guns and not (request.guns or (request.imported and request.imported.guns)):
        say("Keeping the guns' readings from the earlier file.")
    if earlier.spectra and not request.spectra:
        say(f"Keeping the spectra of the earlier file, from {earlier.spectra.source}.")
    return _changed(monitor, {"guns": earlier.guns, "spectra": earlier.spectra})


def _with_colour(monitor: Monitor, request: CalibrationRequest, patches: PatchWindow) -> Monitor:
    """Add the guns, spectra and fundamentals that were asked for, or that came with the greys."""
    imported = request.imported
    if imported and imported.guns:
        with _optional("guns", required=request.guns):
            monitor = _changed(monitor, {"guns": _with_black(imported.guns, monitor)})
    elif request.guns:
        monitor = _changed(monitor, {"guns": _type_guns(request, patches)})
    if request.spectra:
        with _optional("spectra", required=request.spectra.asked_for):
            monitor = _changed(monitor, {"spectra": request.spectra.spectra})
    return _changed(monitor, {"cones": request.cones or monitor.cones})


@contextmanager
def _optional(what: str, required: bool) -> Iterator[None]:
    """A fault in what merely came with the greys does not keep them from being used."""
    try:
        yield
    except UserError as error:
        if required:
            raise
        say(f"The {what} were left out: {error}.")


def _with_black(guns: dict[str, dict[str, Any]], monitor: Monitor) -> dict[str, dict[str, Any]]:
    """Black is the same for all, so a table often has it only among the greys."""
    if missing := [gun for gun in GUNS if gun not in guns]:
        raise UserError(f"there are no readings of {' or '.join(missing)}; measure all three guns")
    black = [reading for reading in monitor.readings if reading[0] == 0]
    return {
        name: gun if min(gun["readings"])[0] == 0 else gun | {"readings": black + gun["readings"]}
        for name, gun in guns.items()
    }


def _type_guns(request: CalibrationRequest, patches: PatchWindow) -> dict[str, dict[str, Any]]:
    levels = _levels(request)
    draft = request.path.with_suffix(_GUNS_DRAFT)
    guns: dict[str, dict[str, Any]] = {}
    for gun in GUNS:
        show = partial(patches.show_gun, gun)
        luminances = take_readings(levels, f"{gun} level", show, patches.ask, draft)
        guns[gun] = {"readings": list(zip(levels, luminances, strict=True))}
    if not request.spectra:
        xy = take_chromaticities(partial(patches.show_gun, level=255), patches.ask, draft)
        for gun, pair in zip(GUNS, xy or (), strict=False):
            guns[gun]["xy"] = pair
    return guns


def _changed(monitor: Monitor, changes: dict[str, Any]) -> Monitor:
    return _validated(dict(monitor) | changes)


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
    return settings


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
        if error["loc"] and isinstance(
            error["input"], dict
        ):  # a gun's readings are too many to list
            place = f"{'.'.join(map(str, error['loc']))}: "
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
