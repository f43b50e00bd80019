"""Still screens: messages, pauses for the technician, and the question after Escape."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from experiments.errors import UserError
from experiments.presentation.appearance import Appearance
from experiments.terminal import say
from stimuli.apparatus import Apparatus
from stimuli.devices import Device
from stimuli.display.base import Desktop, Fault, Press
from stimuli.display.scene import Scene

NOTICE_S = 1.0  # for "too late", and again for fixation after it
SIMULATED_WAIT_S = 0.4
_READY_WITHIN_S = 10
_COLOUR_CHECK_S = 10


class Escaped(Exception):
    """Escape was pressed, and confirmed."""


@dataclass(frozen=True)
class Rig:
    """What a sitting runs on.

    Attributes:
        apparatus: The display with its devices.
        desktop: The desktop as it was when the sitting began.
        strict: Whether a dropped frame makes a trial invalid.
        simulated: Whether screens of text pass by themselves.
    """

    apparatus: Apparatus
    desktop: Desktop = field(default_factory=Desktop)
    strict: bool = True
    simulated: bool = False


class Screens:
    """Shows what does not move, and waits. Escape is heard throughout.

    Args:
        rig: The display and its devices.
        appearance: The study's look on that display.

    Attributes:
        scene: What is on the screen.
        since: When it appeared, in s on the display's clock.
        pending: Presses that have been fetched, but not yet dealt with.
        interruptions: How often the subject has looked at something other than trials.
    """

    def __init__(self, rig: Rig, appearance: Appearance) -> None:
        self.appearance = appearance
        self._rig = rig
        self._apparatus = rig.apparatus
        self._now = rig.apparatus.display.now
        self._colour_checked_at = -math.inf
        self.pending: deque[Press] = deque()
        self.interruptions = 0
        self.show(appearance.blank)

    def show(self, scene: Scene, marker: int = 0) -> float:
        """Flip to a scene, with any marker, and give the time at which it appears."""
        self.since = self._apparatus.flip(scene, marker)
        self.scene = scene
        return self.since

    def hold(self, scene: Scene, seconds: float) -> None:
        """Show a scene for a while."""
        self.wait(self.show(scene) + seconds)

    def hold_while(self, scene: Scene, condition: Callable[[], bool]) -> None:
        """Show a scene for as long as something holds, and then the fixation dot."""
        self.interruptions += 1
        self.show(scene)
        while condition():
            self._wait_a_little()
        self.show(self.appearance.fixation)

    def message(self, scene: Scene, at_least_s: float = 0.0) -> None:
        """Show a scene until the go-on key or a click."""
        self._until_key(scene, (self.appearance.config.keys.go_on, "mouse"), at_least_s)

    def pause(self, cause: str, scene: Scene | None = None) -> None:
        """Wait for the technician, who is told the cause, and open any failed device again."""
        apparatus = self._apparatus
        go_on = self.appearance.technician_key("r")
        recalibrate = self.appearance.technician_key("c")
        calibrated = [name for name, device in apparatus.devices.items() if _calibrates(device)]
        keys = [go_on]
        offer = f"{go_on.upper()} goes on"
        if calibrated and recalibrate != go_on:
            keys.append(recalibrate)
            offer += f", {recalibrate.upper()} calibrates {' and '.join(calibrated)}"
        say(f"PAUSED. {cause}. In the session's window, {offer} and Escape stops.")
        page = scene or self.appearance.page(self.appearance.config.text.paused)
        asked = self._until_key(page, keys) != go_on
        due = [name for name in calibrated if asked or name in apparatus.uncalibrated]
        still_open = [name for name in due if name in apparatus.devices]
        apparatus.calibrate([*still_open, *apparatus.reconnect()])

    def await_calibration(self) -> None:
        """Pause until every device has a calibration that can be used."""
        while cause := self._bad_calibration():
            self.pause(cause)

    def await_readiness(self) -> None:
        """Go on only once a trial could be shown truly, and every device is ready for it."""
        deadline = self._now() + _READY_WITHIN_S
        if self._rig.simulated:
            if self._apparatus.failed:  # no one is there to mend it
                name, why = next(iter(self._apparatus.failed.items()))
                raise UserError(f"device {name} failed ({why})")
            return
        while True:
            self.wait(-math.inf)  # deals with any press so far
            cause = self._cause_to_pause()
            unready = self._apparatus.unready()
            if unready and not cause and self._now() > deadline:
                waited = (
                    f"{' and '.join(unready)} has kept the trial from starting for "
                    f"{_READY_WITHIN_S} s"
                )
                cause = f"Device {waited}: check on the subject"
            if cause:
                self.pause(cause)
                self.wait(self._now() + NOTICE_S)
                deadline = self._now() + _READY_WITHIN_S
            elif unready:
                self._wait_a_little()
            else:
                return

    def next_press(self, until: float) -> Press | None:
        """Give the next press or fault; None if the time is up first."""
        if not self.pending:
            self.pending += self._apparatus.presses(until)
        return self.pending.popleft() if self.pending else None

    def wait(
        self, until: float, ends: Callable[[Press], bool | None] = lambda _: False
    ) -> Press | None:
        """Wait for a time, or for a press that `ends` it. A fault is left to `await_readiness`."""
        while press := self.next_press(until):
            if press.key == "escape":
                self.confirm_stop()
                until = max(until, self._now() + NOTICE_S)  # to find the dot again
            elif not isinstance(press, Fault) and ends(press):
                return press
        return None

    def confirm_stop(self) -> float:
        """Ask whether to stop the session. If not, put the last scene back.

        Returns:
            How long the question was on the screen, in s.

        Raises:
            Escaped: If the answer is to stop.
        """
        appearance = self.appearance
        self.interruptions += 1
        shown = self._apparatus.flip(appearance.page(appearance.config.text.stop_question))
        while press := self.next_press(math.inf):
            if press.time >= shown and _is_among(press, (appearance.technician_key("y"), "escape")):
                raise Escaped
            if press.time >= shown and _is_among(press, ("n", appearance.config.keys.go_on)):
                break
        return self._apparatus.flip(self.scene) - shown

    def _wait_a_little(self) -> None:
        self.wait(self._now() + self._apparatus.latency_s + 1.5 / self._apparatus.refresh.rate_hz)

    def _until_key(self, scene: Scene, keys: Sequence[str], at_least_s: float = 0.0) -> str:
        self.interruptions += 1
        opens = self.show(scene) + at_least_s
        if self._rig.simulated:
            press = self.wait(self._now() + SIMULATED_WAIT_S)
        else:
            press = self.wait(math.inf, lambda new: new.time >= opens and _is_among(new, keys))
        self.show(self.appearance.fixation)
        return next(key for key in keys if _is_among(press, [key])) if press else keys[0]

    def _bad_calibration(self) -> str | None:
        if not self._apparatus.uncalibrated:
            return None
        name, result = next(iter(self._apparatus.uncalibrated.items()))
        return (
            f"The calibration of {name} cannot be used: {result}. It will be repeated when you "
            "continue"
        )

    def _cause_to_pause(self) -> str | None:
        display = self._apparatus.display
        if failed := self._apparatus.failed:
            causes = "; ".join(f"{name} failed ({why})" for name, why in failed.items())
            return (
                f"Device {causes}. No data are lost. Fix the device, and it will be opened again "
                "when you continue"
            )
        if cause := self._bad_calibration():
            return cause
        if not display.focused:
            return "The window has lost the keyboard's focus: click in it"
        first_state = self._rig.desktop.colour_state
        is_due = self._now() > self._colour_checked_at + _COLOUR_CHECK_S
        if self._rig.strict and first_state and is_due:
            if display.desktop().colour_state not in (first_state, None):
                return (
                    "The gamma ramp or colour profile has changed, as happens when night light "
                    "turns on: restore it"
                )
            self._colour_checked_at = self._now()
        return None


def _calibrates(device: Device) -> bool:
    return type(device).calibrate is not Device.calibrate


def _is_among(press: Press, keys: Sequence[str]) -> bool:
    """A key counts by its place, or by what it types under the keyboard's layout."""
    return press.key in keys or press.text.lower() in keys
