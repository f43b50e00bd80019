"""Stands in for Tobii's SDK, below the real plugin. FAKE_HOST is as for the stand-in for pylink."""

import json
import math
import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

HOST = Path(os.environ["FAKE_HOST"])
EYETRACKER_GAZE_DATA = "eyetracker_gaze_data"


def state():
    return json.loads((HOST / "state.json").read_text())


def get_system_time_stamp():
    return round(1e6 * time.perf_counter())


def find_all_eyetrackers():
    return [EyeTracker()]


def gaze_data(time_us):
    data = {"system_time_stamp": time_us, "device_time_stamp": time_us}
    for eye in ("left", "right"):
        gaze = state()[eye]
        data |= {
            f"{eye}_gaze_point_on_display_area": gaze or (math.nan, math.nan),
            f"{eye}_gaze_point_validity": int(bool(gaze)),
            f"{eye}_gaze_origin_in_user_coordinate_system": (0.5, 0.5, 0.5),
            f"{eye}_pupil_diameter": 3.0,
        }
    return data


class EyeTracker:
    rate_hz = 300

    def get_all_gaze_output_frequencies(self):
        return 60, 300

    def get_gaze_output_frequency(self):
        return self.rate_hz

    def set_gaze_output_frequency(self, rate_hz):
        self.rate_hz = rate_hz

    def subscribe_to(self, what, callback, as_dictionary):
        self._stop = threading.Event()
        threading.Thread(target=self._send, args=(callback, self._stop), daemon=True).start()

    def unsubscribe_from(self, what, callback):
        self._stop.set()

    def _send(self, callback, stop):
        due = time.perf_counter()
        while not stop.wait(max(0, due - time.perf_counter())):
            callback(gaze_data(round(1e6 * due)))
            due += 1 / self.rate_hz


class ScreenBasedCalibration:
    def __init__(self, tracker):
        self.enter_calibration_mode = self.leave_calibration_mode = lambda: None

    def collect_data(self, x, y):
        pass

    def compute_and_apply(self):
        return SimpleNamespace(status=state()["status"], calibration_points=[])
