"""Runs a tracker's own calibration on the study's background, and judges its result."""

import re
from typing import Any

from stimuli.devices.device import Bench
from stimuli.devices.tracker.hub import Hub

_EYELINK_NO_REPLY = 1000
_EYELINK_CODES = {0: "accepted", 1: "poor", -1: "failed", 27: "broken off"}
_IOHUB_OK = 200
_IOHUB_NOT_SUPPORTED = 202


def run_calibration(hub: Hub, bench: Bench, settings: dict[str, Any]) -> Any:
    """Hide the session's window while the tracker shows its targets in one of its own.

    Args:
        hub: The hub that runs the tracker.
        bench: The session's window and background.
        settings: ioHub's settings for the calibration, which override psilab's.

    Returns:
        Whatever the plugin returns, for `assess_calibration`.
    """
    from psychopy.hardware.eyetracker import EyetrackerCalibration
    from psychopy.visual.target import TargetStim

    # The pupil's size shifts the measured gaze, so the screen must be as bright as in the trials.
    level = round(float(bench.curve.level(bench.background_cd_m2)))
    grey = [2 * level / 255 - 1] * 3
    ink = [-1.0 if level >= 128 else 1.0] * 3
    window = bench.window
    radius = window.clientSize[1] / 50
    target = TargetStim(
        window,
        radius=radius,
        fillColor=ink,
        borderColor=ink,
        innerRadius=radius / 4,
        innerFillColor=grey,
        units="pix",
    )
    procedure = dict(EyetrackerCalibration(window, hub.tracker, target, units="pix", textColor=ink))
    procedure["screen_background_color"] = grey
    hub.call("setRecordingState", False)
    window.winHandle.set_visible(False)
    try:
        return hub.call("runSetupProcedure", procedure | settings)
    finally:
        window.winHandle.set_visible(True)
        window.winHandle.activate()


def assess_calibration(tracker: str, result: Any) -> tuple[bool, str]:
    """Decide whether a calibration may be used.

    Args:
        tracker: The tracker's short name, or its ioHub class.
        result: What its plugin returned from the calibration.

    Returns:
        Whether it may, and the result in words for the record.
    """
    if result is True or result == _IOHUB_OK:
        return True, "accepted"
    if result == _IOHUB_NOT_SUPPORTED:
        return True, "not offered by this tracker"
    if result is None:
        return False, "broken off, or it gave no result"
    if not isinstance(result, dict):
        return False, f"failed, with ioHub's error {result}"
    if tracker == "eyelink":
        return _assess_eyelink(result)
    if tracker == "tobii":
        status = str(result["status"])  # a success may be for one eye, and then says which
        good = status.startswith("calibration_status_success")
        return good, f"{'accepted' if good else 'failed'} ({status})"
    if tracker == "gazepoint":
        return _assess_gazepoint(result)
    if re.search("abort|fail|error", str(list(result.values())), re.IGNORECASE):
        return False, f"failed ({result})"
    return True, f"not judged ({result})"


def _assess_eyelink(result: dict[str, Any]) -> tuple[bool, str]:
    code = result["result"]
    message = str(result["message"]).strip()
    if code == _EYELINK_NO_REPLY:  # as is usual once the set-up screen has read it
        stated = re.match(r"calibration_result:\s*(-?\d+)", message)
        code = int(stated[1]) if stated else 0
    return code == 0, f"{_EYELINK_CODES.get(code, 'failed')} (code {result['result']}, {message})"


def _assess_gazepoint(result: dict[str, Any]) -> tuple[bool, str]:
    points = sum(key.startswith("CALX") for key in result)
    valid = result["SUMMARY"]["VALID_POINTS"]
    good = valid >= points > 0
    details = f"{valid} of {points} points valid, mean error {result['SUMMARY']['AVE_ERROR']} px"
    return good, f"{'accepted' if good else 'failed'} ({details})"
