"""Opens a sitting's window and devices, and measures them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from experiments.errors import UserError
from experiments.presentation.appearance import Appearance
from experiments.presentation.devices import SOUND
from experiments.presentation.preflight import Preflight, measured_problems
from experiments.presentation.screens import Rig
from experiments.storage.headers import DisplayHeader, Kind, SoundHeader
from experiments.terminal import say
from stimuli.apparatus import Apparatus
from stimuli.devices import Bench, Sound
from stimuli.display.base import Display
from stimuli.display.timing import Refresh, measure_refresh

OpenWindow = Callable[[int], Display]  # given the screen's number
_NOTICES = {
    "real": "",
    "pilot": "PILOT: luminance and timing are not assured",
    "simulated": "SIMULATED OBSERVER",
}


@dataclass(frozen=True)
class Opened:
    """A rig that is ready for the first trial, with the problems that a pilot accepts."""

    rig: Rig
    appearance: Appearance
    problems: list[str]

    @property
    def sound(self) -> SoundHeader | None:
        """The sound output, if one is open."""
        sound = self.rig.apparatus.devices.get(SOUND)
        if not isinstance(sound, Sound):
            return None
        return SoundHeader(output=sound.name, rate_hz=sound.rate_hz, latency_s=sound.latency_s)


@contextmanager
def open_rig(
    preflight: Preflight,
    kind: Kind,
    window: OpenWindow,
    first_sitting: DisplayHeader | None,
    files: Path | None = None,
) -> Iterator[Opened]:
    """Open the window and the devices that a session needs, and close them afterwards.

    Args:
        preflight: The session's checks.
        kind: Whether the session is real, a pilot or simulated. Only a real one is ever refused.
        window: Opens the window.
        first_sitting: The display on which the session began, if it has.
        files: The folder and the start of the name for devices' own files.

    Yields:
        The rig, ready for the first trial.

    Raises:
        UserError: If a real session could not be shown truly. If that is known before a window
            opens, none does.
    """
    monitor = preflight.monitor
    strict = kind == "real"
    appearance = preflight.appearance()
    preflight.screens(appearance, appearance.canvas(monitor.refresh_rate_hz))  # tries every part
    if strict:
        _refuse_if_any(preflight.problems(appearance, monitor.refresh_rate_hz))
    with ExitStack() as stack:
        display = stack.enter_context(closing(window(monitor.screen)))
        appearance = preflight.appearance(display.size_px, _NOTICES[kind])
        problems = display.prepare(appearance.screen, appearance.curve)
        if drawn := preflight.drawn_colours(appearance, display):  # which only a window can tell
            appearance = preflight.appearance(display.size_px, _NOTICES[kind], drawn)
            problems = display.prepare(appearance.screen, appearance.curve)
        refresh = measure_refresh(display, appearance.blank)
        for measured in measured_problems(display.size_px, refresh, monitor, first_sitting):
            problems += measured
        desktop = display.desktop()
        problems += monitor.desktop_problems(desktop)
        if not refresh.synchronised:
            refresh = Refresh(preflight.nominal_rate_hz, synchronised=False)
        problems += preflight.problems(appearance, refresh.rate_hz)
        canvas = appearance.canvas(refresh.rate_hz, display.window)
        preflight.screens(appearance, canvas)  # sets each text now, and not between trials
        problems += preflight.drawing_problems(appearance, canvas, display)
        if strict:
            _refuse_if_any(problems)
        apparatus = stack.enter_context(closing(Apparatus(display, refresh)))
        bench = Bench(
            display.now,
            appearance.screen,
            appearance.curve,
            display.window,
            canvas.background,
            files,
            say,
        )
        devices = preflight.devices.usable
        if devices:
            say(f"Opening {', '.join(devices)}.")
        apparatus.connect(devices, bench)
        apparatus.calibrate(apparatus.devices if kind != "simulated" else ())
        problems += [f"device {name} did not open: {why}" for name, why in apparatus.failed.items()]
        apparatus.failed.clear()  # a pilot goes on without them
        if strict:
            _refuse_if_any(problems)
        elif problems:
            say("\n- ".join([f"This {kind} run will continue despite these problems:", *problems]))
        for caution in (*apparatus.cautions(), *preflight.colour_warnings(appearance)):
            say(f"Take care: {caution}.")
        if refresh.queued:
            queue = f"The graphics driver queues {refresh.queued} frames"
            say(f"{queue}; all times are corrected for that.")
        rig = Rig(apparatus, desktop, strict=strict, simulated=kind == "simulated")
        yield Opened(rig, appearance, problems)


def _refuse_if_any(problems: list[str]) -> None:
    if problems:
        raise UserError(
            "\n- ".join(["the session cannot start:", *problems])
            + "\nTo try the study out regardless, add --pilot"
        )
