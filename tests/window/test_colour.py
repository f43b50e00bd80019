"""Measures colours from the X server's pixels, as a spectroradiometer would on a known monitor."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support import environment
from support.colour import LMS, XYZ, colour_monitor, light, shares, study_showing

SHOW = """
import json, re, sys
import numpy as np
from PIL import ImageGrab
from experiments import load_study
from experiments.presentation.dry_run import preflights
from experiments.presentation.opening import open_rig
from stimuli.display.render import gun_levels
from stimuli.windowing import open_window

window = open_window(0)
window.close = lambda: None
seen = {}
for config in sys.argv[2:]:
    preflight = next(preflights(load_study(config), sys.argv[1]))
    with open_rig(preflight, "pilot", lambda _: window, None) as opened:
        look = opened.appearance
        assert window.card.passed
        told = [p for p in opened.problems if re.search("PsychoPy|gamut|cannot be shown", p)]
        for title, scene in preflight.screens(look, look.canvas(60, window.window)).items():
            if title.startswith("stimulus"):
                window.flip(scene)
                window.presses(0)
                twin = gun_levels(scene, look.screen, look.curve)
                seen[f"{config[0]} {title}"] = [np.asarray(ImageGrab.grab(xdisplay="")), twin]
    print(json.dumps([look.colours, told]))
np.savez("seen.npz", **seen)
"""
RED_GREEN = """
from stimuli.library import PsychoPyStimulus

class Painted(PsychoPyStimulus):
    green: float

    def create(self, window):
        from psychopy.visual import GratingStim

        return GratingStim(window, size=8, sf=0.5, color=[0.3, self.green, 0.3], phase=0)
"""
OWN = """
from stimuli.library import PsychoPyStimulus

class Bars(PsychoPyStimulus):
    space: str
    colour: tuple[float, float, float]
    contrast: float = 1

    def create(self, window):
        from psychopy.visual import GratingStim

        paint = {"color": self.colour, "colorSpace": self.space, "contrast": self.contrast}
        return GratingStim(window, pos=(self.x_deg, 0), size=4, sf=0.5, phase=0, **paint)

class Cue(PsychoPyStimulus):
    def create(self, window):
        from psychopy.visual import Circle

        return Circle(window, radius=2, pos=(self.x_deg, 0), fillColor="red", lineColor=None)
"""
X, Y = np.meshgrid((np.arange(800) - 399.5) / 40, (299.5 - np.arange(600)) / 40)
X, Y = (np.degrees(np.arcsin(cm / np.sqrt(57**2 + X**2 + Y**2))) for cm in (X, Y))


def near(x_deg, y_deg, half=1.2):
    return (abs(X - x_deg) < half) & (abs(Y - y_deg) < half)


def mean_and_contrast(values, where, x_deg=0, frequency=0.5):
    wave = np.cos(2 * np.pi * frequency * (X[where] - x_deg))
    mean, amplitude = np.linalg.lstsq(np.c_[wave**0, wave], values[where], rcond=None)[0]
    return mean, amplitude / mean


def chromaticity(xyz):
    return xyz[:2] / xyz.sum()


def grating(x_deg, contrast, colour):
    shape = {"size_deg": 3, "aperture": "square", "frequency_c_deg": 0.5, "phase_cycles": 0}
    return {"grating": shape | {"x_deg": x_deg, "y_deg": 4, "contrast": contrast, "colour": colour}}


def disc(x_deg, **keys):
    return {"disc": {"x_deg": x_deg, "y_deg": -4, "size_deg": 3.8, **keys}}


def show(screen, lab, configs):
    """Each config's kinds of colour, its problems, and the pixels of all."""
    ran = subprocess.run(
        [sys.executable, "-c", SHOW, colour_monitor(lab), *(c.relative_to(lab) for c in configs)],
        env=environment(lab, DISPLAY=screen),
        cwd=lab,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    lines = [json.loads(line) for line in ran.stdout.splitlines() if line.startswith("[")]
    return [kinds for kinds, _ in lines], [" ".join(p) for _, p in lines], np.load(lab / "seen.npz")


def test_psychopys_colours_are_calibrated_or_refused(screen, lab):
    def bars(space, colour, **keys):
        return {"own.py:Bars": {"space": space, "colour": colour, **keys}}

    cross = [{"line": {"y_deg": 5, "length_deg": 2, "orientation_deg": a}} for a in (0, 90)]
    cue = {"own.py:Cue": {"x_deg": 6}}
    studies = {
        "a": [bars("dkl", [0, 0, 1], contrast=0.4), cue, *cross],
        "b": [bars("rgb", [1, 1, 1]), bars("lms", [0.1, 0, 0], x_deg=6)],
        "c": [cue, bars("rgb", [1, 1, 1], contrast=0.3, x_deg=6)],
    }
    for name in studies:
        (lab / name).mkdir()
        (lab / name / "own.py").write_text(OWN)
    kinds, told, seen = show(screen, lab, [study_showing(lab / k, v) for k, v in studies.items()])
    assert kinds[0] == ["dkl", "picture"]
    assert not told[0]
    levels = seen["a stimulus"][0]
    mean, contrasts = mean_and_contrast(light(levels, LMS), near(0, 0))
    assert contrasts[0] > 0.02
    assert contrasts[2] == pytest.approx(0, abs=2e-3)
    assert (mean * contrasts)[:2].sum() / mean[:2].sum() == pytest.approx(0, abs=1e-3)  # L + M
    assert not levels[near(6, 0, 1)][:, 1:].any()
    assert "colour space lms" in told[1]
    assert "a PsychoPy stimulus would" in told[1]  # a sinusoid would be flattened at black
    assert "gamut" in told[2]


def test_luminance_chromaticity_and_cone_contrast_are_as_asked(screen, lab):
    modulations = [
        grating(-8, 0.8, {"cone_contrast": [0.05, -0.05, 0]}),
        grating(-4, 0.5, {"cone_contrast": [0.04, 0.02, -0.6]}),
        grating(0, 0.3, {"dkl": {"azimuth_deg": 90}}),
        grating(4, 0.3, {"dkl": {"azimuth_deg": 0}}),
        grating(8, 0.3, "white"),
    ]
    figures = [
        disc(-8, colour={"xy": [0.35, 0.4]}, luminance_cd_m2=70),
        disc(-4, colour=[1, 0.5, 0]),
        disc(0, colour="red", luminance_cd_m2=12),
        disc(4, colour={"cone_contrast": [0.1, 0.2, -0.3]}),
        disc(8, luminance_cd_m2=20),
    ]
    photo = {"image": {"file": "photo.png", "size_deg": 4, "contrast": 0.8, "gamma": "srgb"}}
    for name in "abcd":
        (lab / name).mkdir()
        (lab / name / "own.py").write_text(RED_GREEN)
    Image.new("RGB", (8, 8), (255, 128, 30)).save(lab / "a" / "photo.png")
    configs = [
        study_showing(lab / "a", [*modulations, *figures, photo]),
        study_showing(lab / "b", modulations + figures, background_colour={"xy": [0.34, 0.36]}),
        study_showing(lab / "c", [{"own.py:Painted": {"green": -0.3}}]),
        study_showing(lab / "d", [{"own.py:Painted": {"green": 0.3}}]),
    ]
    recorded, told, seen = show(screen, lab, configs)
    assert not any(told)
    assert recorded[0] == ["cone_contrast", "dkl", "picture", "plain", "xy"]
    assert recorded[2:] == [["picture"], []]

    for name in "ab":
        levels, twin = seen[f"{name} stimulus"]
        assert (levels != twin).mean() < 0.005
        xyz = light(levels, XYZ)
        cones = light(levels, LMS)
        background = xyz[near(-6, 0)].mean(axis=0)
        assert background[1] == pytest.approx(50, rel=0.002)
        if name == "b":
            assert chromaticity(background) == pytest.approx([0.34, 0.36], rel=0.002)
        contrasts = [mean_and_contrast(cones, near(x, 4), x)[1] for x in (-8, -4, 0, 4)]
        assert contrasts[0] == pytest.approx([0.04, -0.04, 0], rel=0.01, abs=3e-4)
        assert contrasts[1] == pytest.approx([0.02, 0.01, -0.3], rel=0.01)
        assert contrasts[2][:2] == pytest.approx([0, 0], abs=3e-4)
        assert contrasts[2][2] < -0.2
        assert contrasts[3][0] > 0.01
        assert contrasts[3][2] == pytest.approx(0, abs=5e-4)
        for x_deg, wanted in {0: 0, 4: 0, 8: 0.3}.items():
            mean, contrast = mean_and_contrast(xyz, near(x_deg, 4), x_deg)
            assert mean == pytest.approx(background, rel=0.002)
            assert contrast[1] == pytest.approx(wanted, abs=5e-4)
        discs = [xyz[near(x, -4)].mean(axis=0) for x in (-8, 0, 8)]
        assert [each[1] for each in discs] == pytest.approx([70, 12, 20], rel=0.002)
        assert chromaticity(discs[0]) == pytest.approx([0.35, 0.4], rel=0.002)
        assert shares(levels)[near(-4, -4)].mean(axis=0) == pytest.approx([1, 0.5, 0], abs=0.002)
        assert not levels[near(0, -4)][:, 1:].any()
        against = cones[near(4, -4)].mean(axis=0) / cones[near(-6, 0)].mean(axis=0) - 1
        assert against == pytest.approx([0.1, 0.2, -0.3], rel=0.01)

    guns = light(seen["a stimulus"][0], np.eye(3))
    decoded = np.array([1, 0.21586, 0.01298])  # sRGB's 255, 128 and 30
    against = guns[near(0, 0)].mean(axis=0) / guns[near(-6, 0)].mean(axis=0) - 1
    assert against == pytest.approx(0.8 * (2 * decoded - 1), rel=0.01)

    _, contrast = mean_and_contrast(light(seen["c stimulus"][0], np.eye(3)), near(0, 0, 2))
    assert contrast == pytest.approx([0.3, -0.3, 0.3], rel=0.01)
    assert not np.ptp(seen["d stimulus"][0], axis=2).any()  # a grey one keeps to the grey curve
