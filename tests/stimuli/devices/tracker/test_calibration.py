"""What the plugins return from a calibration, as their sources have it."""

import pytest

from stimuli.devices.tracker.calibration import assess_calibration


@pytest.mark.parametrize(
    ("tracker", "result", "good"),
    [
        ("eyelink", {"result": 0, "message": ""}, True),
        ("eyelink", {"result": 1000, "message": "calibration_result: 0"}, True),
        ("eyelink", {"result": 1000, "message": "validation_result: 0.35 0.1"}, True),
        ("eyelink", {"result": 1000, "message": "calibration_result: 27"}, False),
        *(("eyelink", {"result": code, "message": ""}, False) for code in (-1, 1, 27)),
        ("eyelink", 201, False),
        ("tobii", {"status": "calibration_status_success"}, True),
        ("tobii", {"status": "calibration_status_success_left_eye"}, True),
        ("tobii", {"status": "calibration_status_failure"}, False),
        ("tobii", {"status": "Calibration Not Started"}, False),
        ("tobii", {"status": "Calibration Aborted"}, False),
        ("tobii", 201, False),
        ("gazepoint", None, False),
        ("mouse", {"RESULT": "CALIBRATION_OK"}, True),
        ("mouse", {"RESULT": "CALIBRATION_ABORTED"}, False),
    ],
)
def test_a_calibration_is_judged(tracker, result, good):
    assert assess_calibration(tracker, result)[0] is good
