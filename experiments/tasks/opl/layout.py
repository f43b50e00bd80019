"""What the two kinds of OPL session share on screen: patches, dots and buttons."""

from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Array
from experiments.running.look import Look
from experiments.running.stage import Question
from experiments.tasks.opl.config import OplConfig
from stimuli.lettering import Button
from stimuli.scene import Dots, Scene
from stimuli.timing import same_rate

CARDINALS = ("right", "up", "left", "down")  # places and directions, as the engine numbers them
_ARROWS = dict(zip(CARDINALS, "→↑←↓", strict=True))
_UNIT_STEPS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
_LEAST_DOT_PIXELS = 2


def patch_centres(config: OplConfig) -> Array:
    return np.asarray(config.patches.eccentricity_deg * _UNIT_STEPS)


def dot_frames(config: OplConfig, look: Look, positions: Array, refresh_hz: float) -> list[Scene]:
    """One scene a refresh, from positions of shape (patches, frames, dots, 2)."""
    dots = config.dots
    size, luminance = dots.diameter_arcmin / 60, look.curve.resolve(dots.luminance_cd_m2)
    scenes = [
        look.fixation.plus(Dots.at(look.screen, positions[:, frame], size, luminance))
        for frame in range(dots.frames)
    ]
    hold = refresh_hz / dots.step_rate_hz
    if same_rate(hold, max(1, round(hold))):  # only a pilot runs where it is not
        hold = round(hold)
    return [scenes[int(flip / hold)] for flip in range(max(1, round(dots.frames * hold)))]


def ring(config: OplConfig, look: Look, place: str) -> Scene:
    centre = patch_centres(config)[CARDINALS.index(place)]
    return look.fixation.plus(look.lettering.ring(centre, config.patches.diameter_deg))


def speed_question(config: OplConfig, simulated: str | None) -> Question:
    captions = {"slower": config.text.slower, "faster": config.text.faster}
    return _question(config, captions, simulated, "", config.timing.response_window_s)


def direction_question(
    config: OplConfig, order: Sequence[str], simulated: str | None, ends_block: bool
) -> Question:
    captions = {direction: _ARROWS[direction] for direction in order}
    if ends_block:
        return _question(config, captions, simulated, config.text.direction_question, None)
    return _question(config, captions, simulated, "", config.timing.response_window_s)


def dot_problems(config: OplConfig, look: Look, refresh_hz: float) -> list[str]:
    dots, buttons = config.dots, config.buttons
    fastest = dots.speed_deg_s * (1 + dots.speed_contrast)
    reach = config.patch(1, 1).reach(fastest) + dots.diameter_arcmin / 120
    row = [[2 * buttons.width_deg + 1.5 * buttons.gap_deg, buttons.height_deg / 2]]
    problems = [
        look.screen.fit_problem("the dots", patch_centres(config) + reach * _UNIT_STEPS),
        look.screen.fit_problem("the buttons", row),
        look.ink_problem("a dot", dots.luminance_cd_m2),
    ]
    if not same_rate(refresh_hz, dots.step_rate_hz * max(1, round(refresh_hz / dots.step_rate_hz))):
        problems.append(
            f"the refresh rate, {refresh_hz:.5g} Hz, is no whole multiple of the dots' "
            f"{dots.step_rate_hz:g} steps a second; change the display's rate, or state another "
            "dots.step_rate_hz, which makes it a different task"
        )
    pixels = dots.diameter_arcmin / 60 * look.screen.pixels_per_degree().min()
    if pixels < _LEAST_DOT_PIXELS:
        problems.append(
            f"the dots are too fine for the pixels: {pixels:.1f} wide, where {_LEAST_DOT_PIXELS} "
            "are needed; make them larger or seat the subject further away"
        )
    return [problem for problem in problems if problem]


def dots_description(config: OplConfig, count: int) -> str:
    dots, patches, luminance = config.dots, config.patches, config.dots.luminance_cd_m2
    brightness = (
        f"the monitor's {luminance}" if isinstance(luminance, str) else f"{luminance:g} cd/m²"
    )
    return (
        f"A patch was {patches.diameter_deg:g}° wide, lay {patches.eccentricity_deg:g}° from "
        f"fixation on a cardinal axis, and held {count} dots ({dots.diameter_arcmin:g} arcmin, "
        f"{brightness}, on {config.background_cd_m2:g} cd/m²) for {dots.frames} frames at "
        f"{dots.step_rate_hz:g} Hz. On every step each dot drew a new direction and a new speed "
        f"(mean {dots.speed_deg_s:g}, SD {dots.speed_sd_deg_s:g} deg/s)."
    )


def _question(
    config: OplConfig,
    captions: Mapping[str, str],
    simulated: str | None,
    prompt: str,
    window_s: float | None,
) -> Question:
    size = (config.buttons.width_deg, config.buttons.height_deg)
    places = (np.arange(len(captions)) - (len(captions) - 1) / 2) * (
        size[0] + config.buttons.gap_deg
    )
    buttons = tuple(
        Button(answer, caption, x, size)
        for (answer, caption), x in zip(captions.items(), places.tolist(), strict=True)
    )
    keys = {getattr(config.keys, answer): answer for answer in captions}
    return Question(keys, simulated, buttons, prompt, window_s)
