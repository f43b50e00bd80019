"""A simulated colour monitor whose guns have unlike curves, and a study of one screen."""

from pathlib import Path

import numpy as np
import yaml

from support import write_monitor

GAMMAS = np.array([2.0, 2.3, 2.6])
# A row for each gun at its highest level.
XYZ = np.array([[62.0, 30, 2], [45, 95, 14], [26, 11, 138]])
LMS = np.array([[24.0, 6, 0.04], [60, 35, 0.25], [5, 6, 2.2]])
BLACK = 0.004  # of white
ALL_CONES = ("smith_pokorny", "stockman_sharpe_2", "stockman_sharpe_10")


def shares(levels):
    return (np.asarray(levels) / 255) ** GAMMAS


def light(levels, guns):
    """What an instrument would read at levels of shape (..., 3), in XYZ or LMS."""
    return (shares(levels) + BLACK) @ guns


def colour_monitor(folder, guns=True, spectra=True, **changes):
    def readings(lit):
        return [[n, float(light(n * lit, XYZ)[1])] for n in range(0, 256, 15)]

    def spectrum(lit):
        cones = {name: light(255 * lit, LMS).tolist() for name in ALL_CONES}
        return {"xyz": light(255 * lit, XYZ).tolist(), "lms": cones}

    alone = dict(zip(("red", "green", "blue"), np.eye(3), strict=True))
    keys = {"readings": readings(np.ones(3)), "resolution_px": [800, 600], "width_cm": 20}
    if guns:
        keys["guns"] = {name: {"readings": readings(lit)} for name, lit in alone.items()}
    if spectra:
        keys["spectra"] = {name: spectrum(lit) for name, lit in alone.items()}
        keys["spectra"] |= {"black": spectrum(np.zeros(3)), "source": "a.csv", "tables": "none"}
    return write_monitor(folder, **keys | changes)


def study_showing(folder, *screens, trial=None, **keys):
    """Each screen is a phase's `show`."""
    phases = [{"seconds": 0.1, "show": list(show), "fixation": False} for show in screens]
    config = {
        "study": "hues",
        "data_dir": "data",
        "trial": {
            "phases": [*phases, {"until": "answer"}],
            "answers": {"left": -1, "right": 1},
            "correct": "answer == 1",
        }
        | (trial or {}),
        "sessions": {"main": {"repeats": 4}},
        "background_cd_m2": 50,
        "text": {"instructions": "Look."},
    } | keys
    path = Path(folder, "hues.yaml")
    stated = {key: value for key, value in config.items() if value is not None}
    path.write_text(yaml.safe_dump(stated, sort_keys=False))
    return path
