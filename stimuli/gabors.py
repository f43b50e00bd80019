"""Drifting Gabors, and whether a display can show them."""

from dataclasses import dataclass

from stimuli.geometry import Screen
from stimuli.luminance import LuminanceCurve
from stimuli.scene import Gabor

LEAST_PIXELS_A_CYCLE = 4


@dataclass(frozen=True)
class DriftingGabor:
    speed_deg_s: float
    size_deg: float
    frequency_c_deg: float
    contrast: float
    eccentricity_deg: float
    orientation_deg: float

    def at(self, seconds: float, side: int = 1, direction: int = 1, phase: float = 0.0) -> Gabor:
        """Side and direction are −1 for left and 1 for right."""
        cycles = phase + direction * self.speed_deg_s * self.frequency_c_deg * seconds
        shape = (self.size_deg, self.frequency_c_deg, self.contrast, self.orientation_deg)
        return Gabor(side * self.eccentricity_deg, *shape, cycles % 1)


def gabor_problems(
    gabors: set[DriftingGabor],
    background: float,
    screen: Screen,
    curve: LuminanceCurve,
    refresh_hz: float,
) -> list[str]:
    """Each kind of problem once, for the Gabor that has it worst."""
    widest = max(gabors, key=lambda g: g.eccentricity_deg + g.size_deg / 2)
    tallest = max(gabors, key=lambda g: g.size_deg)
    problems = [
        screen.fit_problem("the Gabors", [widest.at(0).corners_deg, tallest.at(0).corners_deg]),
        curve.contrast_problem(background, max(g.contrast for g in gabors)),
    ]
    fastest = max(gabors, key=lambda g: abs(g.speed_deg_s) * g.frequency_c_deg)
    cycles = abs(fastest.speed_deg_s) * fastest.frequency_c_deg / refresh_hz
    if cycles >= 0.5:
        problems.append(
            f"{fastest.speed_deg_s:g} deg/s at {fastest.frequency_c_deg:g} c/deg drifts "
            f"{cycles:.2f} cycles a frame at {refresh_hz:.4g} Hz, and half a cycle or more looks "
            f"still or reversed; keep speeds under {refresh_hz / 2 / fastest.frequency_c_deg:.3g} "
            "deg/s, or use a faster display"
        )
    finest = max(g.frequency_c_deg for g in gabors)
    pixels = float(screen.pixels_per_degree().min()) / finest
    if pixels < LEAST_PIXELS_A_CYCLE:
        problems.append(
            f"{finest:g} c/deg is too fine for the pixels: {pixels:.1f} a cycle, where "
            f"{LEAST_PIXELS_A_CYCLE} are needed; lower the frequency "
            "or seat the subject further away"
        )
    return [problem for problem in problems if problem]
