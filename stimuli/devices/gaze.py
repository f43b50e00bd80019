"""Holds a subject to the fixation dot, through PsychoPy's eye-tracker interface (ioHub)."""

import math
import sys
import time
from collections import deque
from collections.abc import Iterable, Sequence
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

import numpy as np
import yaml
from pydantic import Field, JsonValue
from typing_extensions import override

from stimuli.devices.device import Bench, Device, Event, Outcome
from stimuli.devices.reader import Reader
from stimuli.devices.tracker.calibration import assess_calibration, run_calibration
from stimuli.devices.tracker.files import expect_file, fetch_files, new_host_name, reminders
from stimuli.devices.tracker.hub import Hub
from stimuli.devices.tracker.plugins import PLUGINS, plugin_of, short_name
from stimuli.errors import CalibrationError, DisplayError

_POLL_S = 0.004
_ALIVE_S = 0.5  # the longest wait for the hub, and for a sample
_FIRST_SAMPLE_S = 5
_LEAST_GAP_S = 0.05  # the slowest trackers give 30 samples a second, so this long means a loss
_GAP_STEP_S = 0.01
_LEAST_SEEN = 0.5  # the share of samples that must have an eye, for `psilab rig` to pass a tracker


class GazeSample(NamedTuple):
    """One sample from the eye tracker.

    Attributes:
        time: When it was taken, in s on the display's clock.
        tracker_time: The same on the tracker's clock, which no busy computer delays.
        eye: "left", "right" or "cyclopean".
        place: The x and y of gaze in degrees from the dot, or None if the eye was lost.
    """

    time: float
    tracker_time: float
    eye: str
    place: list[float] | None


class Gaze(Device):
    """An eye tracker, which holds each trial until the subject fixates, and spots a break."""

    radius_deg: float = Field(default=2, gt=0, le=30)
    """How far the gaze may stray from the fixation dot, in degrees."""
    hold_s: float = Field(default=0.2, ge=0, le=5)
    """Each trial waits until the gaze has been within that radius for this many seconds."""
    grace_s: float = Field(default=0.03, ge=0, le=1)
    """How long the gaze may be outside the radius, in seconds, before the trial is spoilt. This
    allows for noisy samples."""
    blink_s: float = Field(default=0.1, ge=0, le=5)
    """How long the tracker may lose the eye, in seconds, before the trial is spoilt."""
    tracker: str | None = None
    """The eye tracker: `eyelink`, `gazepoint`, `tobii`, or the full name of another ioHub class. In
    a pilot, `mouse` lets the pointer stand in for the eye."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """Any settings of the tracker's ioHub plugin, which are passed on to it."""

    @override
    def problems(self) -> list[str]:
        if self._kind in PLUGINS or self._kind.startswith("eyetracker."):
            return []
        return [
            f"give its tracker as one of {', '.join(PLUGINS)}, or as an ioHub class in full, as in "
            "eyetracker.eyelink.EyeTracker"
        ]

    @override
    def stand_in(self) -> str | None:
        if self._kind == "mouse":
            return "the mouse stands in for the eye"
        if _parse_scalars(self.settings).get("simulation_mode"):
            return "`simulation_mode` has the Host PC's mouse stand in for the eye"
        return None

    @override
    def describe(self) -> str:
        source = f"an eye tracker ({self.tracker})"
        if self.stand_in():
            source = "the mouse, standing in for an eye tracker"
        return (
            f"Gaze was read from {source}. Each trial waited for {self.hold_s:g} s of fixation "
            f"within {self.radius_deg:g}° of the dot, and was replaced if gaze left that for over "
            f"{self.grace_s:g} s, or was lost for over {self.blink_s:g} s."
        )

    @override
    def open(self, bench: Bench) -> None:
        self._bench = bench
        self._hub: Hub | None = None
        self._reader: Reader[GazeSample] | None = None
        self._working = False
        self._events: deque[Event] = deque()
        self._messages: deque[tuple[float, str]] = deque()
        self._eye = ""
        self._previous: GazeSample | None = None
        self._near_since = math.inf  # when gaze came to the dot
        self._host_name = new_host_name()
        self._file_stem = bench.files if self._kind == "eyelink" else None
        self._file_has_trials = False
        plugin = plugin_of(self._kind)
        try:
            if plugin.package:
                version(plugin.package)
        except PackageNotFoundError:
            raise DisplayError(f"its plugin is missing; install {plugin.package}") from None
        x_screen = bench.window.winHandle.display.x_screen if sys.platform == "linux" else 0
        self._hub = Hub(self._hub_devices(), x_screen)
        try:
            if self._hub.tracker is None:
                raise DisplayError(f"ioHub could not open {self.tracker}, as it says above")
            self._start_recording(self._hub)
        except DisplayError as error:
            raise DisplayError(f"{error}; {plugin.remedy}") from None

    @override
    def calibrate(self) -> None:
        if not self._calibrates:
            return
        assert self._hub
        self._stop_reading()
        self._working = False
        settings = _parse_scalars(self.settings.get("calibration", {}))
        result = run_calibration(self._hub, self._bench, settings)
        accepted, summary = assess_calibration(self._kind, result)
        self._events.append(Event(self._bench.now(), "calibration", summary))
        self._start_recording(self._hub)
        if not accepted:
            raise CalibrationError(summary)

    @override
    def ready(self) -> bool:
        return self._latest_sample_time >= self._near_since + self.hold_s

    @override
    def on_trial(self, number: int) -> None:
        if self._file_stem and not self._file_has_trials:
            expect_file(self._file_stem, self._host_name)
            self._events.append(Event(self._bench.now(), "tracker file", self._host_name))
            self._file_has_trials = True
        self._queue_message(self._bench.now(), f"TRIALID {number}")

    @override
    def on_flip(self, time: float, marker: int) -> Iterable[Event]:
        if marker:
            self._queue_message(time, f"MARKER {marker}")
        return ()

    @override
    def poll(self) -> Iterable[Event]:
        while self._events:
            yield self._events.popleft()
        if not self._reader:
            return
        for _, sample in self._reader.heard():
            if sample.eye != self._eye:
                self._eye = sample.eye
                yield Event(sample.time, "tracked eye", sample.eye)
            yield Event(sample.time, "gaze", sample.place, sample=True)
            for when, place in [*self._gap_before(sample), (sample.time, sample.place)]:
                if self._breaks_fixation(when, place):
                    yield Event(when, "fixation break", place, spoils=True)
            self._previous = sample

    @override
    def caught_up(self, time: float) -> bool:
        return self._latest_sample_time >= time

    @override
    def outcome(self, events: Sequence[Event]) -> Outcome:
        if stand_in := self.stand_in():
            return Outcome(False, stand_in)
        samples = [event for event in events if event.name == "gaze"]
        if len(samples) < 2:
            return Outcome(False, "it gave no samples")
        rate_hz = (len(samples) - 1) / (samples[-1].time - samples[0].time)
        seen = sum(event.value is not None for event in samples) / len(samples)
        summary = (
            f"the tracker sent {rate_hz:.0f} samples a second, and an eye was found in {seen:.0%} "
            "of them"
        )
        gap_s = float(np.diff([event.time for event in samples]).max())
        if gap_s > max(self.blink_s, _LEAST_GAP_S):
            return Outcome(
                False, f"{summary}, but no sample came for {gap_s:.2f} s; check its cable"
            )
        if seen < _LEAST_SEEN:
            return Outcome(False, f"{summary}; have someone sit at it, and look at the screen")
        return Outcome(True, summary)

    @override
    def close(self) -> None:
        self._stop_reading()
        hub = self._hub
        self._hub = None
        try:
            # After a failure the session must pause at once, and the file waits for the end.
            if hub and self._file_stem and self._working:
                self._fetch_files(hub)
        finally:
            if hub:
                hub.close()
            if self._file_stem:
                for reminder in reminders(self._file_stem.parent):
                    self._bench.say(f"Take care: {reminder}")

    @property
    def _kind(self) -> str:
        return short_name(self.tracker or "")

    @property
    def _calibrates(self) -> bool:
        return self._kind != "mouse" or "calibration" in self.settings

    def _gap_before(self, sample: GazeSample) -> list[tuple[float, None]]:
        """Fill any gap in the samples with moments at which the eye counts as lost."""
        if self._previous is None:
            return []
        gap_s = sample.tracker_time - self._previous.tracker_time
        if gap_s <= _LEAST_GAP_S:
            return []
        steps = np.arange(_GAP_STEP_S, gap_s, _GAP_STEP_S)
        return [(self._previous.time + float(step), None) for step in steps]

    def _breaks_fixation(self, when: float, place: list[float] | None) -> bool:
        self._latest_sample_time = when
        if place is not None and math.hypot(*place) <= self.radius_deg:
            self._near_since = min(self._near_since, when)
            self._last_near = when
            return False
        self._near_since = math.inf
        allowed_s = self.blink_s if place is None else self.grace_s
        return when > self._last_near + allowed_s

    def _queue_message(self, when: float, text: str) -> None:
        """Leave a message for the reader's thread to send, since a call on the hub waits."""
        self._messages.append((when - self._bench.now() + time.perf_counter(), text))

    def _start_recording(self, hub: Hub) -> None:
        """A tracker may say that it is connected when it is not, so only a sample counts."""
        hub.call("start_recording", patience_s=_FIRST_SAMPLE_S)
        deadline = time.perf_counter() + _FIRST_SAMPLE_S
        while not hub.call("exchange", [], patience_s=_FIRST_SAMPLE_S):
            if time.perf_counter() > deadline:
                raise DisplayError("the tracker gives no samples")
            time.sleep(_POLL_S)
        self._last_arrival = time.perf_counter()
        self._latest_sample_time = self._last_near = self._bench.now()
        self._near_since = math.inf
        self._previous = None
        self._working = True
        self._reader = Reader(self._read, self._bench.now)

    def _stop_reading(self) -> None:
        if self._reader:
            self._reader.close()

    def _exchange(self, hub: Hub) -> Any:
        messages = [self._messages.popleft() for _ in range(len(self._messages))]
        return hub.call("exchange", messages, patience_s=_ALIVE_S)

    def _read(self) -> list[GazeSample]:
        assert self._hub
        time.sleep(_POLL_S)
        try:
            arrived = self._exchange(self._hub)
            if arrived:
                self._last_arrival = time.perf_counter()
            elif time.perf_counter() > self._last_arrival + _ALIVE_S:
                raise DisplayError("the tracker has stopped sending samples")
        except DisplayError:
            self._working = False
            raise
        offset = self._bench.now() - time.perf_counter()
        return [
            GazeSample(when + offset, tracker_time, eye, self._degrees(shares))
            for when, tracker_time, eye, shares in arrived
        ]

    def _degrees(self, shares: list[float] | None) -> list[float] | None:
        if shares is None:
            return None
        screen = self._bench.screen
        degrees = screen.to_degrees(np.multiply(shares, screen.size_px))
        return [round(float(value), 2) for value in degrees]

    def _fetch_files(self, hub: Hub) -> None:
        assert self._file_stem
        try:
            self._exchange(hub)  # the last messages
            hub.call("close_file")
        except DisplayError as error:
            self._bench.say(f"Take care: the tracker's file was not closed ({error}).")
        else:
            fetch_files(hub, self._file_stem.parent, self._bench.say)

    def _hub_devices(self) -> dict[str, Any]:
        screen = self._bench.screen
        width, height = (10 * side for side in screen.size_cm)
        display = {
            "psychopy_monitor_name": "psilab-iohub",  # or it overwrites Monitor Center's "default"
            "reporting_unit_type": "pix",
            "color_space": "rgb",
            "device_number": self._bench.window.screen,
            "physical_dimensions": {"width": width, "height": height, "unit_type": "mm"},
            "default_eye_distance": {"surface_center": 10 * screen.distance_cm, "unit_type": "mm"},
        }
        devices: dict[str, Any] = {"Display": display, "Experiment": {}, "Mouse": {}}
        if self._calibrates:
            devices["Keyboard"] = {}
        tracker = _parse_scalars(self.settings) | {"name": "tracker"}
        if self._kind == "eyelink":
            tracker["default_native_data_file_name"] = self._host_name
        return devices | {plugin_of(self._kind).classes[0]: tracker}


def _parse_scalars(value: Any) -> Any:
    """A config's scalars come as texts, and ioHub wants numbers and booleans."""
    if isinstance(value, dict):
        return {key: _parse_scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_parse_scalars, value))
    return yaml.safe_load(value) if isinstance(value, str) else value
