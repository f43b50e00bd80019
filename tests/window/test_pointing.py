"""Dials, sliders and adjustments, worked from outside by a process that sees only the screen."""

import math
import signal

import numpy as np
import pytest
from scipy import ndimage
from support import TWO_INTERVALS, events, write_config, write_monitor
from support.outside import dark, running, shows_text, wait_for, xdotool

MONITOR = {"resolution_px": [800, 600], "width_cm": 40}  # 20 pixels a degree
DOTS = {"size_deg": 8, "count": 50, "speed_deg_s": 5, "coherence": "level", "dot_size_deg": 0.2}
STUDY = {
    "stimuli": {"level": [0.5]},
    **dict.fromkeys(["derived", "parameters", "models", "simulation", "analysis"]),
    "sessions": {"one": {"tracks": ["main"]}},
    "text": {"instructions": "Set the scale.\n\nPress {go_on} to start.", "height_deg": 1.2},
}


def run(screen, lab, trials, trial):
    tracks = {"main": {"rule": "constant", "stop": {"trials": trials}}}
    config = write_config(lab, TWO_INTERVALS, STUDY, {"tracks": tracks, "trial": trial})
    options = "--subject", 1, "--monitor", write_monitor(lab, **MONITOR), "--pilot", "--seed", 1
    return running(screen, lab, "run", config, *options)


def begin(screen, process):
    wait_for(screen, lambda picture: shows_text(picture) and dial(picture) is None, process)
    xdotool(screen, "sleep", 0.3, "key", "space")


def largest_figure(picture):
    """The rows and columns that the widest dark figure spans."""
    boxes = ndimage.find_objects(ndimage.label(picture < 120, np.ones((3, 3)))[0])
    return max(boxes, key=lambda box: box[1].stop - box[1].start, default=(slice(0, 0),) * 2)


def knob(picture):
    """The x and y of what is thicker than a line or the fixation dot, if anything is."""
    thick = ndimage.binary_erosion(dark(picture), np.ones((7, 7)))
    return np.array(ndimage.center_of_mass(thick)[::-1]) if thick.any() else None


def dial(picture):
    """The centre of a ring that has a knob on it, in the screen's pixels."""
    rows, columns = largest_figure(picture)
    if min(rows.stop - rows.start, columns.stop - columns.start) < 150 or knob(picture) is None:
        return None
    inside = ndimage.binary_fill_holes(picture < 120)
    disc = ndimage.binary_opening(inside, iterations=12)  # without the knob
    return np.array(ndimage.center_of_mass(disc)[::-1])


def angle(point, centre):
    return math.degrees(math.atan2(centre[1] - point[1], point[0] - centre[0]))


def difference(first, second):
    return abs((np.subtract(first, second) + 180) % 360 - 180)


def test_a_dial_records_where_the_pointer_clicked_and_survives_a_kill(screen, lab):
    trial = {
        "phases": [{"seconds": 0.4, "show": [{"dots": DOTS}]}],
        "dial": {"radius_deg": 6, "x_deg": 2, "y_deg": -1},
    }
    starts, clicked = [], []

    def point(process, wanted):
        picture = wait_for(screen, lambda picture: dial(picture) is not None, process)
        centre = dial(picture)
        start = angle(knob(picture), centre)
        way = np.array([math.cos(math.radians(wanted)), -math.sin(math.radians(wanted))])
        place = np.rint(centre + 115 * way).astype(int)
        xdotool(screen, "mousemove", *place)
        wait_for(screen, lambda new: difference(angle(knob(new), centre), wanted) < 2, process)
        return start, angle(place, centre)

    def answer(process, wanted):
        start, aimed = point(process, wanted)
        starts.append(start)
        clicked.append(aimed)
        xdotool(screen, "sleep", 0.3, "click", "--repeat", 2, "--delay", 60, 1)
        wait_for(screen, lambda picture: dial(picture) is None, process)

    with run(screen, lab, 5, trial) as process:
        begin(screen, process)
        for wanted in (20, 133):
            answer(process, wanted)
        unanswered_start, _ = point(process, 77)
        process.send_signal(signal.SIGKILL)
        process.wait()
    with run(screen, lab, 5, trial) as process:
        begin(screen, process)
        for wanted in (201, 270, 359):
            answer(process, wanted)
        assert process.wait(60) == 0, process.stderr.read()
    table = events(lab)
    assert table.sitting.tolist() == [1, 1, 2, 2, 2]
    assert table.valid.all()
    assert difference(table.answer, clicked).max() < 1
    assert difference(table.answer_start, starts).max() < 1
    assert difference(unanswered_start, starts[2]) < 1


def test_a_slider_that_is_dragged_by_its_handle_records_where_it_was_let_go(screen, lab):
    slider = {"from": 0, "to": 100, "length_deg": 20, "start": 20, "labels": []}
    trial = {
        "phases": [{"seconds": 0.1, "show": [{"disc": {"size_deg": "level"}}]}],
        "slider": slider,
    }

    def handle_is_at(x):
        return lambda picture: knob(picture) is not None and abs(knob(picture)[0] - x) < 4

    with run(screen, lab, 1, trial) as process:
        begin(screen, process)
        wait_for(screen, handle_is_at(278), process)
        xdotool(screen, "sleep", 0.6, "mousedown", 1, "sleep", 0.1, "mousemove", 500, 300)
        wait_for(screen, handle_is_at(500), process)
        xdotool(screen, "mouseup", 1)
        assert process.wait(60) == 0, process.stderr.read()
    assert abs(events(lab).answer[0] - 75) < 1


def test_keys_adjust_a_grating_and_then_rate_it_on_a_slider(screen, lab):
    grating = {"frequency_c_deg": 0.5, "contrast": "seen * level", "speed_deg_s": 2, "size_deg": 8}
    trial = {
        "phases": [{"until": "answer", "fixation": False, "show": [{"grating": grating}]}],
        "adjust": {"name": "seen", "from": 0, "to": 1, "start": 0.2},
        "questions": {"sure": {"slider": {"from": 0, "to": 100, "length_deg": 20, "labels": []}}},
    }

    def contrast(picture):
        light = 0.5 + 219.5 * (picture[290:310, 340:460].mean(axis=0) / 255) ** 2.2
        return np.ptp(light) / (light.max() + light.min())

    def await_level(level):
        wait_for(screen, lambda picture: abs(contrast(picture) - level / 2) < 0.012, process)

    def await_handle(value):
        def is_there(picture):
            _, line = largest_figure(picture)
            if (handle := knob(picture)) is None or line.stop - line.start < 380:
                return False
            return value is None or abs(handle[0] - 399.5 - 4.05 * (value - 50)) < 3

        wait_for(screen, is_there, process)

    with run(screen, lab, 1, trial) as process:
        begin(screen, process)
        await_level(0.2)
        xdotool(screen, "key", "--delay", 60, "Up", "Up", "Up", "Up", "Left", "Left")
        await_level(0.58)
        xdotool(screen, "mousemove_relative", 80, 0)  # 4° of the 20 that span the range
        await_level(0.78)
        xdotool(screen, "key", "space")
        await_handle(None)
        xdotool(screen, "sleep", 0.3, "keydown", "Down")
        await_handle(0)
        xdotool(screen, "keyup", "Down", "key", "--delay", 60, "Up", "Up", "Up", "Right")
        await_handle(31)
        xdotool(screen, "key", "KP_Enter")
        assert process.wait(60) == 0, process.stderr.read()
    (row,) = events(lab).itertuples()
    assert row.answer == pytest.approx(0.78, abs=0.005)
    assert (row.sure, row.key, row.valid) == (31, "space", 1)
