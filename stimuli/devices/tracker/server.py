"""Runs as ioHub's own process: patches it, adds psilab's methods to its tracker, and starts it.

It is started by its path, and imports nothing from psilab. Times that go to and from psilab are on
`time.perf_counter`, which all processes of a computer share.
"""

import copy
import ctypes
import math
import os
import runpy
import signal
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from typing import Any

_EYELINK = "psychopy_eyetracker_sr_research"
_GAZEPOINT = "psychopy_eyetracker_gazepoint"
_TOBII = "psychopy_eyetracker_tobii"
_CLOCK_UNITS_S = {_EYELINK: 1, _GAZEPOINT: 1, _TOBII: 1e-6}  # of a sample's `device_time`
_EYELINK_STEP_MS = 4  # its own file has every sample, so 250 a second will do for the record
_SHUTDOWN_S = 3
_MOST_IN_A_REPLY = 100  # so that it fits one packet
# The `status` of a sample of both eyes, by ioHub's convention.
_LEFT_IS_LOST = (20, 22)
_RIGHT_IS_LOST = (2, 22)
# A sample's time on this computer's clock and on the tracker's, its eye, and the gaze.
_Sample = tuple[float, float, str, tuple[float, float] | None]


class SampleBuffer:
    """Hears a tracker's samples, and holds them until psilab asks."""

    def __init__(self, tracker: Any) -> None:
        from psychopy.iohub.constants import EventConstants

        self._tracker = tracker
        self._last_step = math.nan
        self.waiting: deque[_Sample] = deque(maxlen=100_000)
        kinds = ("MONOCULAR_EYE_SAMPLE", "BINOCULAR_EYE_SAMPLE", "GAZEPOINT_SAMPLE")
        tracker._addEventListener(self, [getattr(EventConstants, kind) for kind in kinds])

    def _handleEvent(self, event: list[Any]) -> None:
        from psychopy.iohub.constants import EventConstants
        from psychopy.iohub.devices import Computer, DeviceEvent

        kind = EventConstants.getClass(event[DeviceEvent.EVENT_TYPE_ID_INDEX])
        sample = kind.createEventAsDict(event)
        if _plugin(self._tracker) == _EYELINK:
            step = round(1000 * sample["device_time"]) // _EYELINK_STEP_MS
            if step == self._last_step:
                return
            self._last_step = step
        age_s = Computer.getTime() - sample["time"]
        eye, places = _valid_places(sample)
        when = time.perf_counter() - max(age_s, 0)
        self.waiting.append((when, self._tracker_time(sample), eye, self._mean_gaze(places)))

    def _tracker_time(self, sample: dict[str, Any]) -> float:
        """Return the tracker's time in s, or ioHub's for a plugin whose unit is not known."""
        unit_s = _CLOCK_UNITS_S.get(_plugin(self._tracker))
        return float(sample["device_time"] * unit_s if unit_s else sample["time"])

    def _mean_gaze(self, places: list[tuple[float, float]]) -> tuple[float, float] | None:
        """Average the eyes, in shares of the screen's size, which no scaled desktop changes."""
        if not places:
            return None
        left, top, right, bottom = self._tracker._display_device.getCoordBounds()
        x = sum(place[0] for place in places) / len(places)
        y = sum(place[1] for place in places) / len(places)
        return float(x / (right - left)), float(y / (top - bottom))


def _valid_places(sample: dict[str, Any]) -> tuple[str, list[tuple[float, float]]]:
    """Return which eye is tracked, in BIDS's words, and the gaze of each eye that is valid."""
    from psychopy.iohub.constants import EyeTrackerConstants

    places = []
    if "gaze_x" in sample:
        sides = {EyeTrackerConstants.LEFT_EYE: "left", EyeTrackerConstants.RIGHT_EYE: "right"}
        eye = sides.get(sample["eye"], "cyclopean")
        if sample["status"] == 0:
            places.append((sample["gaze_x"], sample["gaze_y"]))
    else:
        eye = "cyclopean"
        if sample["status"] not in _LEFT_IS_LOST:
            places.append((sample["left_gaze_x"], sample["left_gaze_y"]))
        if sample["status"] not in _RIGHT_IS_LOST:
            places.append((sample["right_gaze_x"], sample["right_gaze_y"]))
    return eye, [place for place in places if all(map(math.isfinite, place))]


def _plugin(tracker: Any) -> str:
    return type(tracker).__module__.partition(".")[0]


def _require_link(tracker: Any) -> None:
    if _plugin(tracker) == _EYELINK and tracker._eyelink.isConnected() < 0:
        raise ConnectionError("the EyeLink does not answer, and its plugin only simulates a link")
    if not tracker.isConnected():
        raise ConnectionError("the link to the tracker is down")


class TrackerMethods:
    """The methods that psilab adds to ioHub's tracker, which each takes as its first argument."""

    def __init__(self) -> None:
        self._samples: SampleBuffer | None = None

    def start_recording(self, tracker: Any) -> None:
        """Start the flow of samples."""
        if not tracker.isConnected():  # some plugins connect only when they are told to
            tracker.setConnectionState(True)
        _require_link(tracker)
        if _plugin(tracker) == _GAZEPOINT and sys.platform != "win32":
            tracker._serverIsLocalhost = False  # only on Windows can the plugin read its clock
        if _plugin(tracker) == _EYELINK and not self._samples:
            # The plugin sends the screen's size, which Data Viewer needs, before the file is open.
            tracker._eyelinkSetScreenPhysicalData()
        self._samples = self._samples or SampleBuffer(tracker)
        tracker.setRecordingState(True)
        tracker._iohub_server.processDeviceEvents()
        self._samples.waiting.clear()

    def exchange(self, tracker: Any, messages: list[tuple[float, str]]) -> list[Any]:
        """Write messages into the tracker's own file, and return the samples that are waiting."""
        assert self._samples
        _require_link(tracker)
        for when, text in messages:
            if _plugin(tracker) == _EYELINK:  # which dates it back by a leading number of ms
                age_ms = max(0, round(1000 * (time.perf_counter() - when)))
                tracker._eyelink.sendMessage(f"{age_ms} {text}" if age_ms else text)
            elif _plugin(tracker) == _GAZEPOINT:  # whose sendMessage fails, and parser on a space
                tracker._gp3set("USER_DATA", VALUE=text.replace(" ", "_"))
            else:
                tracker.sendMessage(text)
        tracker._iohub_server.processDeviceEvents()
        waiting = self._samples.waiting
        return [waiting.popleft() for _ in range(min(len(waiting), _MOST_IN_A_REPLY))]

    def close_file(self, tracker: Any) -> None:
        """End the recording, and close the file on an EyeLink's Host PC."""
        _require_link(tracker)
        tracker.setRecordingState(False)
        tracker._eyelink.setOfflineMode()
        tracker._eyelink.closeDataFile()

    def receive_file(self, tracker: Any, name: str, path: str) -> int:
        """Copy a closed file from an EyeLink's Host PC, and return its size there, in bytes."""
        _require_link(tracker)
        return int(tracker._eyelink.receiveDataFile(name, path))


def _reporting_errors(method: Callable[..., Any]) -> Callable[..., Any]:
    """The hub would only print an error, and send back a code."""

    @wraps(method)
    def call(tracker: Any, *arguments: Any) -> Any:
        try:
            return method(tracker, *arguments)
        except Exception as error:
            return {"psilab_error": str(error) or type(error).__name__}

    return call


def _patch_trackers() -> None:
    from psychopy.iohub.devices.eyetracker import EyeTrackerDevice
    from psychopy.iohub.server import ioServer

    add_device = ioServer.addDeviceToMonitor
    initialise = EyeTrackerDevice.__init__
    requested_settings: dict[str, Any] = {}

    def add_without_transfer(server: Any, name: str, settings: dict[str, Any]) -> Any:
        requested_settings.update(copy.deepcopy(settings.get("runtime_settings") or {}))
        added = add_device(server, name, settings)
        if added and _plugin(added[0]) == _EYELINK:
            # Or, as it ends, the plugin copies its file to beside the psilab command.
            type(added[0])._active_edf_file = None
        return added

    def initialise_as_set_up(tracker: Any, *arguments: Any, **options: Any) -> None:
        """These plugins would force their own sampling rate and eye on the tracker."""
        initialise(tracker, *arguments, **options)
        if _plugin(tracker) in (_EYELINK, _TOBII):
            tracker._runtime_settings = defaultdict(lambda: None, requested_settings)

    ioServer.addDeviceToMonitor = add_without_transfer
    EyeTrackerDevice.__init__ = initialise_as_set_up
    methods = TrackerMethods()
    for name in ("start_recording", "exchange", "close_file", "receive_file"):
        setattr(EyeTrackerDevice, name, _reporting_errors(getattr(methods, name)))


def _choose_x_screen(number: int) -> None:
    """Pyglet can open windows only on the X screen where it opened its first, hidden one."""
    import pyglet

    connection = pyglet.canvas.Display(x_screen=number)
    import_module("psychopy.visual")  # which opens that one, on the only connection so far
    del connection


def end_with(pid: int, grace_s: float) -> None:
    """Have this process end `grace_s` after another does.

    If psilab is killed, ioHub closes the tracker by itself, but then listens for ever.
    """
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        time.sleep(grace_s)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _serve(x_screen: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the session ends it, in good order
    if sys.platform == "win32":  # or a scaled desktop would stretch the calibration's targets
        ctypes.windll.shcore.SetProcessDpiAwareness(2)
    import psychopy
    from gevent.server import DatagramServer
    from psychopy.tools import monitorunittools

    # It would take orders from any computer on the network, and tell it of every key pressed.
    listen = DatagramServer.set_listener
    DatagramServer.set_listener = lambda server, port: listen(server, f"127.0.0.1{port}")
    # It wants deg2pix from a module that psychopy-lib cannot import, and without it gaze freezes.
    psychopy.misc = monitorunittools
    psychopy.logging.console.setLevel(psychopy.logging.ERROR)
    if sys.platform == "linux":  # even for the first, or ioHub leaves the choice to chance
        _choose_x_screen(x_screen)
    runpy.run_path(sys.argv[0])  # only imports ioHub, in the order that it needs
    _patch_trackers()
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _, psilab_pid, x_screen_number, *sys.argv = sys.argv  # ioHub's own command line is left
    end_with(int(psilab_pid), _SHUTDOWN_S)
    _serve(int(x_screen_number))
