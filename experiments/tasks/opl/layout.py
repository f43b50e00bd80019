"""What the two kinds of OPL session share on screen: patches, dots and buttons."""

from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Array
from experiments.presentation.appearance import ink_problem
from experiments.storage.headers import Value
from experiments.tasks.opl.config import OplConfig
from experiments.trials.trial import Button, Phase, Question
from stimuli.display.timing import same_rate
from stimuli.library import Canvas, Ring
from stimuli.library.patches import DotPaths, Paths

CARDINALS = ("right", "up", "left", "down")  # places and directions, as the engine numbers them
_ARROWS = dict(zip(CARDINALS, "→↑←↓", strict=True))
_UNIT_STEPS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
_RING_WIDTH_DEG = 0.1


def speed_name(faster: bool) -> str:
    """Give the word for the target's speed, as answers and records have it."""
    return "faster" if faster else "slower"


def patch_centres(config: OplConfig) -> Array:
    """Give the four places, in degrees, of shape (4, 2)."""
    return np.asarray(config.patches.eccentricity_deg * _UNIT_STEPS)


def dots_then(config: OplConfig, positions: Array, question: Question) -> list[Phase]:
    """Show dots at positions of shape (patches, frames, dots, 2), and then ask a question."""
    dots = config.dots
    paths = DotPaths(
        paths=Paths(positions),
        dot_size_deg=dots.diameter_arcmin / 60,
        luminance_cd_m2=dots.luminance_cd_m2,
    )
    return [
        Phase(dots.frames / dots.step_rate_hz, [paths]),
        Phase(config.timing.response_window_s, until=question, fixation=False),
    ]


def ring(config: OplConfig, place: int) -> Phase:
    """Mark where a patch was, by the index of its place in `CARDINALS`."""
    x, y = patch_centres(config)[place]
    size = config.patches.diameter_deg
    outline = Ring(
        x_deg=x,
        y_deg=y,
        size_deg=size,
        width_deg=min(_RING_WIDTH_DEG, size / 4),
        luminance_cd_m2=config.text.luminance_cd_m2,
        colour=config.text.colour,
    )
    return Phase(config.timing.feedback_s, [outline])


def speed_question(config: OplConfig) -> Question:
    """Ask whether the target was slower or faster."""
    return _question(config, {"slower": config.text.slower, "faster": config.text.faster}, "")


def direction_question(config: OplConfig, order: Sequence[str], prompt: str = "") -> Question:
    """Ask which way the dots moved, and offer these directions from left to right."""
    return _question(config, {direction: _ARROWS[direction] for direction in order}, prompt)


def dot_problems(config: OplConfig, canvas: Canvas) -> list[str]:
    """List why a display could not show the dots, wherever chance takes them."""
    dots = config.dots
    refresh_hz = canvas.refresh_hz
    fastest = dots.speed_deg_s * (1 + dots.speed_contrast)
    dot_radius_deg = dots.diameter_arcmin / 60 / 2
    reach = config.patch(dots=1, direction_sd=1).reach(fastest) + dot_radius_deg
    problems = [
        canvas.screen.fit_problem("the dots", patch_centres(config) + reach * _UNIT_STEPS),
        ink_problem("a dot", dots.luminance_cd_m2, canvas),
    ]
    refreshes_per_step = max(1, round(refresh_hz / dots.step_rate_hz))
    if not same_rate(refresh_hz, dots.step_rate_hz * refreshes_per_step):
        problems.append(
            f"the refresh rate, {refresh_hz:.5g} Hz, is not a whole multiple of the dots' "
            f"{dots.step_rate_hz:g} steps a second; change the display's rate, or state another "
            "dots.step_rate_hz, which makes it a different task"
        )
    return [problem for problem in problems if problem]


def dots_description(config: OplConfig, count: int) -> str:
    """Describe patches of `count` dots, as a Methods section would."""
    dots = config.dots
    patches = config.patches
    luminance = dots.luminance_cd_m2
    brightness = (
        f"the luminance of the monitor's {luminance}"
        if isinstance(luminance, str)
        else f"a luminance of {luminance:g} cd/m²"
    )
    return (
        f"A patch was {patches.diameter_deg:g}° wide, lay {patches.eccentricity_deg:g}° from "
        f"fixation on a cardinal axis, and held {count} dots. The dots were "
        f"{dots.diameter_arcmin:g} arcmin wide, had {brightness} on a background of "
        f"{config.background_in_words()}, and were shown for {dots.frames} frames at "
        f"{dots.step_rate_hz:g} Hz. On every step, each dot drew a new direction and a new speed "
        f"(mean {dots.speed_deg_s:g}, SD {dots.speed_sd_deg_s:g} deg/s)."
    )


def _question(config: OplConfig, labels: Mapping[Value, str], prompt: str) -> Question:
    size_deg = (config.buttons.width_deg, config.buttons.height_deg)
    keys = {getattr(config.keys, str(answer)): answer for answer in labels}
    return Question(keys, Button.row(labels, size_deg, config.buttons.gap_deg), prompt)
