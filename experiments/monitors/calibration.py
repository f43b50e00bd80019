"""Makes a monitor file: from options, an imported file, measurements and answers, in that order."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from experiments.errors import UserError
from experiments.monitors.imported import Imported
from experiments.monitors.monitor import Monitor, Verification, read_monitor, today
from experiments.monitors.photometry import Ask, take_readings
from experiments.tables.numbers import loose_number
from experiments.terminal import say
from stimuli.display.base import Display, Press
from stimuli.display.scene import Bitmap, Scene
from stimuli.display.text import TextStyle
from stimuli.display.timing import measure_refresh
from stimuli.geometry import Screen
from stimuli.luminance import LuminanceCurve
from stimuli.screens import open_window

_CHECKS = 9
_QUESTIONS = {
    "width_cm": "Width of the lit area, in cm",
    "height_cm": "Height of the lit area, in cm",
    "distance_cm": "Distance from the eyes to the screen, in cm",
}
_KEPT = ("devices", "wayland", "light_delay_s")  # of the rig, and no part of a calibration


@dataclass(frozen=True)
class Calibration:
    """What the technician asked for.

    Attributes:
        path: The monitor file to write.
        settings: Its keys that were given as options.
        imported: Readings from a file; without them, they are typed.
        levels: How many grey levels to measure.
        verify: Whether to make the second pass. None asks, if the readings were typed.
        type_in_window: Ask in the window, for when it hides the terminal.
    """

    path: Path
    settings: dict[str, Any]
    imported: Imported | None = None
    levels: int = 17
    verify: bool | None = None
    type_in_window: bool = False


class _Bench:
    """The window that shows test patches, opened on first use."""

    def __init__(
        self, job: Calibration, screen: int, ask: Ask, window: Callable[[int], Display]
    ) -> None:
        self._open, self.stack = partial(window, screen), ExitStack()
        self._display: Display | None = None
        self.ask = self._ask_in_window if job.type_in_window else partial(self._attending, ask)
        self._scene = Scene(128)
        self._pending: deque[Press] = deque()  # typed into the window, and not yet dealt with

    @property
    def display(self) -> Display:
        if self._display is None:
            self._display = self.stack.enter_context(closing(self._open()))
            self.use(LuminanceCurve.uncorrected())
        return self._display

    def use(self, curve: LuminanceCurve) -> None:
        self._curve, self._screen = curve, Screen(self.display.size_px, (40, 30), 60)
        self.display.prepare(self._screen, curve)

    def show(self, luminance: float) -> None:
        """Show a patch on mid grey, since some displays dim when all of the screen is bright."""
        side = min(self.display.size_px) // 2
        patch = Bitmap.centred(self._screen, np.ones((side, side)), (0, 0), luminance, True)
        self._scene = Scene(float(self._curve.table[186]), (patch,))
        self.display.flip(self._scene)
        self._pending += self.display.presses(-np.inf)

    def _ask_in_window(self, question: str) -> str:
        typed, display = "", self.display
        style = TextStyle(self._screen, 0.7, self._curve.black)
        while True:
            while not self._pending:
                display.flip(self._scene.plus(style.text(f"{question}: {typed}_", y_deg=-11)))
                self._pending += display.presses(np.inf)
            press = self._pending.popleft()
            if press.key == "escape":
                raise KeyboardInterrupt
            if press.key in ("return", "enter", "num_enter"):
                return typed
            typed = typed[:-1] if press.key == "backspace" else typed + press.text.strip()

    def _attending(self, ask: Ask, question: str) -> str:
        """Ask in the terminal. A window that is left unattended is greyed out, or put to sleep."""
        answer = Future[str]()

        def wait_for_answer() -> None:
            try:
                answer.set_result(ask(question))
            except BaseException as error:
                answer.set_exception(error)

        threading.Thread(target=wait_for_answer, daemon=True).start()
        while not wait([answer], 0.05).done:
            self.display.presses(-np.inf)
        return answer.result()


def calibrate(
    job: Calibration, ask: Ask, window: Callable[[int], Display] = open_window
) -> Monitor:
    """Write the monitor file, asking for and measuring whatever the job does not give."""
    imported = job.imported
    settings: dict[str, Any] = {"calibrated": today()}
    with suppress(UserError, OSError):
        settings |= read_monitor(job.path).model_dump(include={*_KEPT})
    settings |= (imported.settings if imported else {}) | job.settings
    # Pixels are nearly always square, so a width that was given needs no height.
    known = {*settings, "height_cm"} if "width_cm" in settings else settings.keys()
    settings |= {key: _length(ask, text) for key, text in _QUESTIONS.items() if key not in known}
    bench = _Bench(job, settings.get("screen", 0), ask, window)
    with bench.stack:
        if not imported or not {"resolution_px", "refresh_rate_hz"} <= settings.keys():
            settings |= _measured(bench, job.settings)
        _validated(settings)
        draft = job.path.with_suffix(".readings.json")
        if imported:
            readings = imported.readings
        else:
            levels = np.unique(np.linspace(0, 255, job.levels).round()).tolist()
            found = take_readings(levels, "level", bench.show, bench.ask, draft)
            readings = list(zip(levels, found, strict=True))
            settings["colour_state"] = bench.display.desktop().colour_state
        monitor = _validated(settings | {"readings": readings})
        monitor.save(job.path)
        draft.unlink(missing_ok=True)
        offer = job.verify is None and not imported
        if job.verify or (
            offer and bench.ask("Verify the correction now? y or n").lower()[:1] == "y"
        ):
            monitor = _verified(monitor, job.path, bench)
    return monitor


def verify(job: Calibration, ask: Ask, window: Callable[[int], Display] = open_window) -> Monitor:
    """Make the second pass alone, on a monitor file that exists."""
    monitor = read_monitor(job.path)
    if not monitor.readings:
        raise UserError(f"{job.path} has no readings to verify; calibrate it first")
    bench = _Bench(job, monitor.screen, ask, window)
    with bench.stack:
        return _verified(monitor, job.path, bench)


def _length(ask: Ask, question: str) -> float:
    while (value := loose_number(ask(question))) is None or not 1 <= value <= 5000:
        say("Type a number of centimetres, from 1 to 5000.")
    return value


def _measured(bench: _Bench, given: dict[str, Any]) -> dict[str, Any]:
    size = bench.display.size_px
    if tuple(given.get("resolution_px", size)) != size:
        raise UserError(f"the screen is {size[0]}x{size[1]}, which is not the --resolution given")
    if "refresh_rate_hz" in given:
        return {"resolution_px": size}
    refresh = measure_refresh(bench.display, Scene(128))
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


def _verified(monitor: Monitor, path: Path, bench: _Bench) -> Monitor:
    curve, draft = monitor.curve(), path.with_suffix(".checks.json")
    bench.use(curve)
    asked = np.linspace(curve.black, curve.white, _CHECKS + 2)[1:-1].round(2).tolist()
    found = take_readings(asked, "meant to be", bench.show, bench.ask, draft)
    checks = [
        Verification(asked_cd_m2=a, measured_cd_m2=m) for a, m in zip(asked, found, strict=True)
    ]
    state = bench.display.desktop().colour_state
    monitor = monitor.model_copy(
        update={"verification": checks, "unverified": None, "colour_state": state}
    )
    monitor.save(path)
    draft.unlink()
    return monitor
