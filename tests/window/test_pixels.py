"""Measures stimuli from the X server's pixels, as a camera and a photometer would."""

import numpy as np
import pytest
from scipy import ndimage, optimize, stats
from scipy.interpolate import PchipInterpolator
from support import (
    GAMMA_READINGS,
    SMALL_OPL,
    SMALL_SPEED,
    outside_data,
    write_config,
    write_monitor,
)
from support.outside import projecting

from experiments.storage.record import Record

LEVELS = np.arange(256)


def true_curve(kind):
    """(readings for the monitor file, the display's real luminance at every level)."""
    if kind == "gamma":
        return GAMMA_READINGS, 0.5 + 219.5 * (LEVELS / 255) ** 2.2
    if kind == "s-shaped":  # a simulated projector
        curve = 2 + 200 * np.sin(np.pi / 2 * LEVELS / 255) ** 3 + LEVELS / 20
        return np.column_stack([LEVELS, curve])[::15].tolist(), curve
    table = np.loadtxt(
        outside_data("display/projector_7T_NOVA_coil.csv"), delimiter=",", skiprows=2
    )
    levels, means = 127.5 * (table[:, 0] + 1), table[:, 1:].mean(axis=1)
    return np.column_stack([levels, means]).tolist(), PchipInterpolator(levels, means)(LEVELS)


def fit_gabor(luminance, side):
    """Mean, contrast, x, y, SD, frequency and phase, on a screen 20 cm wide at 57 cm."""
    x, y = np.meshgrid((np.arange(800) - 399.5) / 40, (299.5 - np.arange(600)) / 40)
    x, y = (np.degrees(np.arcsin(v / np.sqrt(57**2 + x**2 + y**2))) for v in (x, y))
    near = np.hypot(x - 6 * side, y) < 1.45
    x, y, seen = x[near], y[near], luminance[near]

    def misfit(values):
        mean, contrast, centre, height, sd, frequency, phase = values
        envelope = np.exp(-((x - centre) ** 2 + (y - height) ** 2) / (2 * sd**2))
        wave = np.cos(2 * np.pi * (frequency * (x - 6 * side) - phase))
        return mean * (1 + contrast * envelope * wave) - seen

    phase = np.angle((seen - seen.mean()) @ np.exp(2j * np.pi * 1.5 * (x - 6 * side))) / (2 * np.pi)
    return optimize.least_squares(
        misfit, [80, 0.5, 6.1 * side, 0.1, 0.6, 1.45, phase], method="lm"
    ).x


@pytest.mark.parametrize("kind", ["s-shaped", "projector"])
def test_gabors_reach_the_screen_as_configured(screen, lab, kind):
    readings, curve = true_curve(kind)
    monitor = write_monitor(lab, readings=readings, resolution_px=[800, 600], width_cm=20)
    assert np.random.default_rng(11).integers(2, size=2).tolist() == [0, 0]  # left, and leftward
    with projecting(screen, lab, write_config(lab, "speed", SMALL_SPEED), monitor) as show:
        for rate in (60, 72, 120, 144):
            for speeds in ((0.3, 14), (4, 1)):
                request = {
                    "values": dict(zip(("s1", "s2"), speeds, strict=True)),
                    "seed": 11,
                    "rate": rate,
                }
                frames = [0, 1, 2, 40]
                pictures = [curve[show(frame=frame, **request)] for frame in frames]
                assert pictures[0][:96].mean() == pytest.approx(91.17, rel=0.01)
                for side, speed in zip((-1, 1), speeds, strict=True):
                    mean, contrast, x, y, sd, frequency, phase = np.array(
                        [fit_gabor(p, side) for p in pictures]
                    ).T
                    assert mean == pytest.approx(91.17, rel=0.01)
                    assert contrast == pytest.approx(0.9, rel=0.01)
                    assert np.hypot(x - 6 * side, y).max() < 0.02
                    assert sd == pytest.approx(0.5, rel=0.01)
                    assert frequency == pytest.approx(1.5, rel=0.005)
                    # The first steps tell how many whole cycles the long one holds.
                    step = np.diff(np.unwrap(phase[:3], period=1)).mean()
                    travel = 40 * step + (phase[3] - phase[0] - 40 * step + 0.5) % 1 - 0.5
                    assert travel / frequency.mean() * rate / 40 == pytest.approx(-speed, rel=0.005)


def test_dots_on_the_screen_are_where_the_record_says(screen, lab, psilab):
    config = write_config(
        lab, "opl", SMALL_OPL, {"patches.eccentricity_deg": 5, "dots.direction_sd_rad": 0.6}
    )
    monitor = write_monitor(lab, resolution_px=[800, 600], width_cm=25)
    options = ("--observer", "ideal", "--no-display", "--stop-after", 1, "--seed", 1, "--json")
    path = psilab("run", config, "--subject", "1", *options).json["record"]
    curve, errors, speeds, turns = true_curve("gamma")[1], [], [], []
    with projecting(screen, lab, config, monitor) as show:
        for number, trial in enumerate(list(Record.read(path).trials())[:3]):
            sines = np.sin(np.radians(trial.positions))
            stored = 32 * 57 * sines / np.sqrt(1 - (sines**2).sum(axis=-1, keepdims=True))
            seen = np.full(stored.shape, np.nan)
            for frame in range(12):
                light = np.maximum(curve[show(record=path, trial=number, frame=frame)] - 47, 0)
                blobs, count = ndimage.label(light > 2, np.ones((3, 3)))
                found = np.array(ndimage.center_of_mass(light, blobs, range(1, count + 1)))
                found = np.column_stack([found[:, 1] - 399.5, 299.5 - found[:, 0]])
                dots = stored[:, frame].reshape(-1, 2)
                nearest = found[np.linalg.norm(dots[:, None] - found, axis=-1).argmin(axis=1)]
                apart = np.sort(np.linalg.norm(dots[:, None] - dots, axis=-1))[:, 1] > 8.5
                seen[:, frame] = np.where(apart[:, None], nearest, np.nan).reshape(4, -1, 2)
            errors += [*np.linalg.norm(seen - stored, axis=-1).ravel()]
            degrees = np.degrees(
                np.arcsin(seen / np.sqrt((32 * 57) ** 2 + (seen**2).sum(-1, keepdims=True)))
            )
            for steps, name in zip(
                np.diff(degrees, axis=1) @ [1, 1j],
                trial.fields["directions"].split(","),
                strict=True,
            ):
                change = {"slower": -0.8, "faster": 0.8}[trial.fields["target_speed"]]
                steps = steps[np.isfinite(steps)]
                speeds += [
                    *(60 * abs(steps) - 4 - change * (name == trial.fields["target_direction"]))
                ]
                turns += [*np.angle(steps / {"right": 1, "up": 1j, "left": -1, "down": -1j}[name])]
    assert np.isfinite(errors).mean() > 0.9
    assert np.nanmax(errors) < 0.1
    assert stats.kstest(speeds, stats.norm(0, 0.5).cdf).pvalue > 0.001
    assert stats.kstest(turns, stats.norm(0, 0.6).cdf).pvalue > 0.001
