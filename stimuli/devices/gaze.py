"""Holds a subject to the fixation dot, through PsychoPy's eye-tracker interface (ioHub)."""

import math
import time
from collections.abc import Iterable
from typing import Any

import yaml
from pydantic import Field, JsonValue
from typing_extensions import override

from stimuli.devices.device import Bench, Device, Event
from stimuli.devices.hub import start_hub, stop_hub
from stimuli.devices.reader import Reader
from stimuli.errors import DisplayError

MOUSE = "eyetracker.hw.mouse.EyeTracker"
_POLL_S = 0.005
_ALIVE_S = 0.5  # between checks that the tracker still sends, and the longest wait for it


class Gaze(Device):
    """An eye tracker, which holds each trial until the subject fixates, and spots a break."""

    radius_deg: float = Field(default=2, gt=0, le=30)
    """How far from the dot gaze may stray."""
    hold_s: float = Field(default=0.2, ge=0, le=5)
    """A trial waits until gaze has been that near for this long."""
    grace_s: float = Field(default=0.03, ge=0, le=1)
    """Gaze may be further away for this long, as a noisy sample is."""
    blink_s: float = Field(default=0.1, ge=0, le=5)
    """The eye may be lost for this long."""
    tracker: str | None = None
    """ioHub's class, such as eyetracker.eyelink.EyeTracker; or `mouse`, to try a study out."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """ioHub's settings of that class."""

    @override
    def problems(self) -> list[str]:
        if self.tracker == "mouse" or (self.tracker or "").startswith("eyetracker."):
            return []
        return ["give its tracker as mouse, or in full, as in eyetracker.eyelink.EyeTracker"]

    @override
    def describe(self) -> str:
        source = f"an eye tracker ({self.tracker})"
        if self.tracker == "mouse":
            source = "the mouse, standing in for an eye tracker"
        return (
            f"Gaze was read from {source}. Each trial waited for {self.hold_s:g} s of fixation "
            f"within {self.radius_deg:g}° of the dot, and was replaced if gaze left that for over "
            f"{self.grace_s:g} s, or was lost for over {self.blink_s:g} s."
        )

    @override
    def open(self, bench: Bench) -> None:
        self._bench = bench
        self._hub: Any = None
        self._since = self._inside = math.inf  # when gaze came to the dot, and was last on it
        self._reader: Reader[list[float] | None] | None = None
        try:
            self._hub = start_hub(self._hub_devices(bench))
        except (Exception, SystemExit) as error:
            raise DisplayError(
                f"ioHub did not start {self.tracker} ({error}); check its plugin and cable"
            ) from None
        self._tracker = self._hub.getDevice("tracker")
        if self._tracker is None:
            raise DisplayError(f"ioHub found no {self.tracker}; check its plugin")
        self._tracker.setConnectionState(True)
        self._record()

    @override
    def calibrate(self) -> None:
        """The tracker shows its own targets, in a window of its own."""
        if self.tracker == "mouse" and "calibration" not in self.settings:
            return
        from psychopy.hardware.eyetracker import EyetrackerCalibration
        from psychopy.visual.target import TargetStim

        window, outer = self._bench.window, self._bench.screen.size_px[1] / 50
        target = TargetStim(window, radius=outer, innerRadius=outer / 4, units="pix")
        procedure = dict(EyetrackerCalibration(window, self._tracker, target, units="pix"))
        self._stop_reading()
        self._hub.udp_client.sock.settimeout(None)
        self._tracker.setRecordingState(False)
        window.winHandle.set_visible(False)
        try:
            own = _typed(self.settings.get("calibration", {}))
            result = self._tracker.runSetupProcedure(procedure | own)
        finally:
            window.winHandle.set_visible(True)
            window.winHandle.activate()
        if isinstance(result, str | None) or "ABORTED" in str(result):  # an error comes as a text
            raise DisplayError("the tracker's calibration failed, or was broken off")
        self._record()

    @override
    def ready(self) -> bool:
        return self._bench.now() >= self._since + self.hold_s

    @override
    def poll(self) -> Iterable[Event]:
        for now, place in self._reader.heard() if self._reader else ():
            near = place is not None and math.hypot(*place) <= self.radius_deg
            self._since = min(self._since, now) if near else math.inf
            self._inside = now if near else self._inside
            yield Event(now, "gaze", place, sample=True)
            if now > self._inside + (self.grace_s if place else self.blink_s):
                yield Event(now, "fixation break", place, spoils=True)

    @override
    def close(self) -> None:
        self._stop_reading()
        if self._hub:
            stop_hub(self._hub)

    def _record(self) -> None:
        self._tracker.setRecordingState(True)
        if not self._tracker.isConnected():
            raise DisplayError(f"{self.tracker} does not answer; check its cable")
        self._hub.udp_client.sock.settimeout(_ALIVE_S)  # or a hub that died would go unnoticed
        self._checked = self._inside = self._bench.now()
        self._since = math.inf
        self._sample: Any = None
        self._reader = Reader(self._read, self._bench.now)

    def _stop_reading(self) -> None:
        if self._reader:
            self._reader.close()

    def _read(self) -> list[list[float] | None]:
        time.sleep(_POLL_S)
        place, now = self._place(), self._bench.now()
        if not place and not self._tracker.isConnected():
            raise DisplayError("the tracker does not answer")
        if now > self._checked + _ALIVE_S:  # a tracker that has hung still gives its last place
            sample = self._tracker.getLastSample()
            if place and isinstance(sample, list | tuple) and sample == self._sample:
                raise DisplayError("the tracker has stopped sending samples")
            self._checked, self._sample = now, sample
        return [place]

    def _place(self) -> list[float] | None:
        """In degrees; None while the eye is lost."""
        pixels = self._tracker.getLastGazePosition()
        if not isinstance(pixels, list | tuple) or not all(map(math.isfinite, pixels)):
            return None
        screen = self._bench.screen
        scale = screen.size_px[0] / self._bench.window.clientSize[0]  # 2 on a Retina screen
        return [round(float(v), 2) for v in screen.to_degrees([scale * v for v in pixels[:2]])]

    def _hub_devices(self, bench: Bench) -> dict[str, Any]:
        width, height = (10 * side for side in bench.screen.size_cm)
        display = {
            "psychopy_monitor_name": "psilab-iohub",  # or it overwrites Monitor Center's "default"
            "reporting_unit_type": "pix",
            "color_space": "rgb",
            "device_number": bench.window.screen,
            "physical_dimensions": {"width": width, "height": height, "unit_type": "mm"},
            "default_eye_distance": {
                "surface_center": 10 * bench.screen.distance_cm,
                "unit_type": "mm",
            },
        }
        tracker: dict[str, Any] = {"name": "tracker", "stream_events": False}
        calibrates = self.tracker != "mouse" or "calibration" in self.settings
        devices = {"Display": display, "Experiment": {}, "Mouse": {}}
        devices |= {"Keyboard": {}} if calibrates else {}
        devices[MOUSE if self.tracker == "mouse" else str(self.tracker)] = tracker | _typed(
            self.settings
        )
        return devices


def _typed(value: Any) -> Any:
    """A config's scalars come as texts, and ioHub wants numbers and booleans."""
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    return yaml.safe_load(value) if isinstance(value, str) else value
