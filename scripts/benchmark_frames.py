"""The CPU time of a frame, beside PsychoPy's own classes. `benchmark.py patterns` runs this.

Each case goes through the real trial loop, with the pointer moving on every frame. Its baseline
shows the like with PsychoPy alone, in the same window, and has no luminance correction to do.
"""

import itertools
import math
import os
import time

import numpy as np

from experiments import load_study
from experiments.files import SHIPPED
from experiments.monitors.monitor import study_monitor
from experiments.presentation.appearance import Appearance
from experiments.presentation.presenter import Presenter
from experiments.presentation.screens import Rig
from experiments.trials import Adjustment, Coding, Dial, Phase, Question, Slider, Trial
from stimuli.apparatus import Apparatus
from stimuli.display.timing import Refresh
from stimuli.library import Adjusted, Disc, Gabor, Line, Noise, RandomDots
from stimuli.windowing import open_window

AHEAD = 300  # so many frames may be worked out before a trial, and are not counted
COUNTED = 120
RNG = np.random.default_rng(0)
PLACES = 1.6 * (np.mgrid[:10, :10].reshape(2, -1).T - 4.5)
GRAIN_DEG = 0.03


class Stopwatch:
    """Takes the place of the window's swap, and times the thread from one swap to the next."""

    def __init__(self, window):
        self._window = window
        self._swap = window.flip
        window.flip = self.flip

    def measure(self, show):
        """Give the median ms a frame, back to back and with a sleep before each."""
        self._times = []
        self._began = time.thread_time()
        show(AHEAD + 2 * COUNTED)
        counted = np.reshape(self._times[AHEAD : AHEAD + 2 * COUNTED], (2, COUNTED))
        return 1e3 * np.median(counted, axis=1)

    def flip(self, **options):
        self._times.append(time.thread_time() - self._began)
        self._swap(**options)
        turn = len(self._times) / 10
        self._window.winHandle.set_mouse_position(
            int(960 + 100 * math.cos(turn)), int(540 + 100 * math.sin(turn))
        )
        if len(self._times) >= AHEAD + COUNTED:
            time.sleep(1 / 60)
        self._began = time.thread_time()


def baselines(window):
    """For each, a function that changes and draws one frame."""
    from psychopy import visual

    settings = (4 * math.cos(frame / 10) for frame in itertools.count())
    gabors = visual.ElementArrayStim(
        window, units="deg", nElements=100, xys=PLACES, sizes=1.5, sfs=2, elementMask="gauss"
    )
    dots = visual.DotStim(
        window, units="deg", nDots=1000, fieldSize=15, fieldShape="circle", dotLife=12, speed=0.08
    )
    noise = visual.ImageStim(window, units="pix", size=512)
    gabor = visual.GratingStim(window, units="deg", size=5, sf=1, mask="gauss")
    ring = visual.Circle(window, units="deg", radius=5, edges=128, fillColor=None, lineColor=-1)
    disc = visual.Circle(window, units="deg", radius=2, edges=128)

    def draw_gabors():
        gabors.phases = gabors.phases + 0.05
        gabors.draw()

    def draw_noise():
        noise.image = (0.1 * RNG.standard_normal((512, 512), np.float32)).clip(-1, 1)
        noise.draw()

    def draw_gabor():
        gabor.phase += next(settings) / 100
        gabor.draw()

    def draw_handle():
        disc.pos = (next(settings), 0)
        ring.draw()
        disc.draw()

    def draw_disc():
        disc.radius = 1 + abs(next(settings))
        disc.draw()

    return {
        "ElementArrayStim": draw_gabors,
        "DotStim": dots.draw,
        "ImageStim": draw_noise,
        "GratingStim": draw_gabor,
        "two Circles": draw_handle,
        "Circle": draw_disc,
    }


def cases():
    """For each, the name of its baseline, its stimuli, and any scale."""

    def gabors(**keys):
        keys |= {"size_deg": 1.5, "frequency_c_deg": 2, "contrast": 0.5, "speed_deg_s": 1.5}
        return [Gabor(x_deg=x, y_deg=y, orientation_deg=40 * x, **keys) for x, y in PLACES]

    def noise(**keys):
        keys |= {"size_deg": 512 * GRAIN_DEG, "grain_deg": GRAIN_DEG, "update_hz": 60}
        return [Noise(rms_contrast=0.1, **keys)]

    def dots(**keys):
        return RandomDots(size_deg=15, count=1000, coherence=0.5, lifetime_s=0.2, **keys)

    def adjusting(baseline, make):
        return baseline, [Adjusted(make=make)], Adjustment(low=1, high=8, start=4)

    return {
        "100 drifting Gabors": ("ElementArrayStim", gabors(), None),
        "the same in colour": ("ElementArrayStim", gabors(colour=[1, -0.3, 0]), None),
        "1,000 dots in flow": ("DotStim", [dots(speed_deg_s=5, flow_deg=0)], None),
        "512×512 white noise": ("ImageStim", noise(), None),
        "512×512 band-pass noise": ("ImageStim", noise(frequency_c_deg=2), None),
        "a dial": ("two Circles", [], Dial(radius_deg=5)),
        "a dial of orientation": ("two Circles", [], Dial(radius_deg=5, high=180)),
        "a slider": ("two Circles", [], Slider(low=0, high=100)),
        "adjusting a Gabor's speed": adjusting(
            "GratingStim",
            lambda level: Gabor(size_deg=5, frequency_c_deg=1, contrast=0.5, speed_deg_s=level),
        ),
        "adjusting 1,000 dots' speed": adjusting("DotStim", lambda level: dots(speed_deg_s=level)),
        "adjusting a disc's luminance": adjusting(
            "Circle", lambda level: Disc(size_deg=8, luminance_cd_m2=level)
        ),
        "adjusting a line's orientation": adjusting(
            "Circle", lambda level: Line(length_deg=4, orientation_deg=10 * level)
        ),
        "adjusting a disc's size": adjusting("Circle", lambda level: Disc(size_deg=level)),
    }


def main():
    window = open_window(0)
    monitor = study_monitor("example", SHIPPED, None)
    config = load_study(SHIPPED / "speed.yaml").config
    look = Appearance(config, SHIPPED, monitor.geometry(window.size_px), monitor.curve())
    window.prepare(look.screen, look.curve)
    rig = Rig(Apparatus(window, Refresh(60, synchronised=True)), strict=False, simulated=True)
    presenter = Presenter(rig, look, 0)
    stopwatch = Stopwatch(window.window)
    drawers = baselines(window.window)
    for name, (baseline, stimuli, scale) in cases().items():
        question = Question(scale=scale) if scale else Question({"f": 0, "j": 1})

        def ours(frames, stimuli=stimuli, question=question):
            phase = Phase(frames=frames + 5, show=stimuli, until=question)
            trial = Trial([phase], lambda _: Coding(), interval_s=0)
            presenter.trial(1, trial.with_starts(0), 0, None)

        def theirs(frames, draw=drawers[baseline]):
            for _ in range(frames):
                draw()
                window.presses(-math.inf)
                window.window.flip()

        own = stopwatch.measure(ours)
        other = stopwatch.measure(theirs)
        print(
            f"{name:<34}{own[0]:.2f} ms a frame, and {own[1]:.2f} with sleeps between; "
            f"{own[0] / other[0]:.2f} and {own[1] / other[1]:.2f} of the time of {baseline} "
            f"({other[0]:.2f} and {other[1]:.2f} ms)",
            flush=True,
        )
    os._exit(0)  # with no rendering, Mesa now and then crashes in its own exit handler


if __name__ == "__main__":
    main()
