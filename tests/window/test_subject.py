"""Runs the installed command while this process, which sees only the screen, is the subject."""

from functools import partial

import numpy as np
import pytest
from scipy import ndimage
from support import SMALL_OPL, SMALL_SPEED, events, write_config, write_monitor
from support.outside import dark, running, shows_text, wait_for, xdotool

from experiments.monitors.monitor import read_monitor

MONITOR = {"resolution_px": [800, 600], "width_cm": 40}  # 20 pixels a degree
PLACES = {"right": (601, 300), "up": (400, 99), "left": (199, 300), "down": (400, 501)}


def run(screen, lab, config, *options, **account):
    monitor = write_monitor(lab, **MONITOR)
    return running(
        screen, lab, "run", config, "--subject", "007", "--monitor", monitor, *options, **account
    )


def stripes(picture):
    """The complex amplitude at 1.5 c/deg, left and right of the fixation dot."""
    row = picture[299] - picture[0].mean()
    wave = row * np.exp(2j * np.pi * 1.5 * np.arange(800) / 20.1)
    return np.array([wave[250:310].sum(), wave[490:550].sum()])


def shows_gabors(picture):
    return (abs(stripes(picture)) > 300).all() and not shows_text(picture)


def test_a_subject_who_watches_the_gabors(screen, lab):
    changes = {"stimuli.s1": [0.2, 0.5, 0.8], "stimuli.s2": [0.1, 0.35, 0.65, 1]}
    changes |= {"tracks.adaptive.stop.trials": 6, "tracks.random.stop.trials": 4}
    config = write_config(lab, "speed", SMALL_SPEED, changes, {"timing.response_window_s": 30})
    with run(screen, lab, config, "--pilot", "--seed", 1, filmed=True) as process:
        for trial in range(12):
            if trial in (0, 2):
                process.film.until(shows_text)
                xdotool(screen, "key", "space")
            seen = [stripes(picture) for _, picture in process.film.stretch(shows_gabors)]
            left, right = abs(np.diff(np.unwrap(np.angle(seen), axis=0), axis=0).sum(axis=0))
            xdotool(screen, "key", "--delay", 0, "Left" if left > right else "Right")
        assert process.wait(60) == 0, process.stderr.read()
    table = events(lab, "007")
    assert table.trial_type.tolist() == ["practice"] * 2 + ["main"] * 10
    assert table.response.tolist() == (table.s2 > table.s1).tolist()
    assert table.response.nunique() == 2
    assert (table.response_time > table.duration).all()


@pytest.mark.parametrize("real_time", [True, False])
def test_a_held_key_never_answers_and_escape_stops(screen, lab, real_time):
    changes = {"sessions.algorithm.practice_trials": 0, "timing.response_window_s": 30}
    with run(
        screen,
        lab,
        write_config(lab, "speed", SMALL_SPEED, changes),
        "--pilot",
        real_time=real_time,
        filmed=True,
    ) as process:
        process.film.until(shows_text)
        xdotool(screen, "key", "space", "keydown", "Left")
        process.film.stretch(shows_gabors)
        xdotool(screen, "sleep", 0.3, "keyup", "Left", "sleep", 0.3, "key", "Right")
        process.film.until(shows_gabors)
        xdotool(screen, "key", "Escape")
        process.film.until(shows_text)
        xdotool(screen, "key", "y")
        assert process.wait(60) == 130
        assert "stopped by Escape" in process.stdout.read()
    assert events(lab).key.tolist() == ["right"]


def test_a_closed_window_ends_the_sitting_cleanly(screen, lab):
    from Xlib.display import Display
    from Xlib.protocol.event import ClientMessage

    with run(screen, lab, write_config(lab, "speed", SMALL_SPEED), "--pilot") as process:
        wait_for(screen, shows_text, process)
        server = Display(screen)
        atoms = [server.intern_atom(name) for name in ("WM_PROTOCOLS", "WM_DELETE_WINDOW")]
        for window in server.screen().root.query_tree().children:
            window.send_event(
                ClientMessage(
                    window=window, client_type=atoms[0], data=(32, [atoms[1], 0, 0, 0, 0])
                )
            )
        server.sync()
        assert process.wait(60) == 130
        server.close()
        assert "stopped by closing the window" in process.stdout.read()


def test_xvfb_is_refused_for_a_real_session(screen, lab):
    with run(screen, lab, write_config(lab, "speed", SMALL_SPEED), real_time=False) as process:
        assert process.wait(90) == 1
        refusal = process.stderr.read()
    assert "no vertical sync" in refusal
    assert "keyboard cannot time-stamp" in refusal


def buttons(picture):
    """The x of each outline as tall as a button."""
    boxes = ndimage.find_objects(ndimage.label(picture[270:330] < 90, np.ones((3, 3)))[0])
    return sorted((x.start + x.stop) // 2 for y, x in boxes if 36 < y.stop - y.start < 45)


def ring_place(picture):
    for place, (x, y) in PLACES.items():
        if dark(picture[y - 55 : y + 55, x - 55 : x + 55]).sum() > 200 and not buttons(picture):
            return place
    return None


def test_a_subject_who_clicks_through_whole_blocks(screen, lab):
    changes = {"sessions.dots10.blocks": 2, "timing.feedback_s": 0.3, "timing.fixation_s": 0.2}
    changes |= {"text.start_block": "Click", "text.height_deg": 0.9}
    answers, rings, chosen = ["slower", "faster", "faster", "slower"] * 2, [], []

    def awaiting(count):
        places = buttons(process.film.until(lambda picture: len(buttons(picture)) == count))
        pointer = xdotool(screen, "getmouselocation")
        assert pointer.startswith(("x:400 y:299", "x:400 y:300"))
        return places

    def click(x, *action):
        xdotool(screen, "mousemove", x, 300, *(action or ("click", "--delay", 0, 1)))

    config = write_config(lab, "opl", SMALL_OPL, changes)
    with run(screen, lab, config, "--pilot", filmed=True) as process:
        instructions = process.film.until(shows_text)
        xdotool(screen, "click", 1)
        start = process.film.until(lambda p: 300 < dark(p).sum() < dark(instructions).sum() / 3)
        for block in range(2):
            process.film.until(partial(np.array_equal, start))
            xdotool(screen, "click", 1)
            for trial, answer in enumerate(answers[4 * block : 4 * block + 4]):
                x = awaiting(2)[answer == "faster"]
                if (block, trial) == (0, 1):
                    click(x, "mousedown", 1)
                elif (block, trial) == (0, 2):  # still held, now over the wrong button
                    click(800 - x, "sleep", 0.3, "mouseup", 1, "sleep", 0.2)
                    click(x)
                elif (block, trial) == (1, 0):
                    xdotool(screen, "key", "f")
                else:
                    click(x)
                rings.append(ring_place(process.film.until(ring_place)))
            click(awaiting(4)[block * 3])
            chosen.append(block * 3)
            process.film.until(lambda picture: not buttons(picture))
        assert process.wait(60) == 0, process.stderr.read()
    table = events(lab)
    main, last = (table[table.trial_type == kind] for kind in ("main", "direction"))
    assert main.answer.tolist() == answers
    assert main.key.tolist() == ["mouse"] * 4 + ["f"] + ["mouse"] * 3
    assert main.target_place.tolist() == rings
    assert main.correct.tolist() == (main.answer == main.target_speed).tolist()
    assert last.answer.tolist() == [
        row.split(",")[i] for row, i in zip(last.buttons, chosen, strict=True)
    ]


def shows_patch(level, picture):
    return (picture[200:400, 300:500] == level).all() and picture[0, 0] == 186


def test_calibration_shows_each_grey_level_exactly(screen, lab):
    options = (
        "--width-cm",
        40,
        "--distance-cm",
        57,
        "--refresh-hz",
        60,
        "--levels",
        6,
        "--no-verify",
    )
    with running(screen, lab, "calibrate", "booth", *options, "--type-in-window") as process:
        for level in range(0, 256, 51):
            wait_for(screen, partial(shows_patch, level), process)
            typed = ["period" if letter == "." else letter for letter in str(1 + level / 2)]
            xdotool(screen, "key", *typed, "Return")
        xdotool(screen, "key", "Return")
        assert process.wait(60) == 0, process.stderr.read()
    monitor = read_monitor(lab / "configs/monitors/booth.yaml")
    assert monitor.resolution_px == (800, 600)
    assert monitor.readings == [(level, 1 + level / 2) for level in range(0, 256, 51)]
