"""Patches of random dots, in degrees. Every dot draws a new speed and direction on every step."""

from dataclasses import dataclass

import numpy as np
from pydantic import InstanceOf
from typing_extensions import override

from stimuli.display.scene import Dots
from stimuli.errors import DisplayError
from stimuli.geometry import Array
from stimuli.library.stimulus import Canvas, Frames, Luminance, Needs, Stimulus

# Dots thrown at random jam when their exclusion discs cover 55%; well below that they place fast.
_MOST_COVERAGE = 0.35
_TRAVEL_SDS = 6


@dataclass(frozen=True)
class Patch:
    """How one patch's dots start and step. Lengths are in degrees, and angles in radians."""

    dots: int
    diameter: float
    spacing: float  # the least distance between dots on the first frame
    frames: int
    step_rate_hz: float
    speed_sd: float
    direction_sd: float

    def __post_init__(self) -> None:
        if self.spacing:
            most = max(1, int(_MOST_COVERAGE * (self.diameter / self.spacing) ** 2))
            if self.dots > most:
                raise DisplayError(
                    f"{self.dots} dots cannot start {self.spacing:.3g}° apart in a "
                    f"{self.diameter:g}° patch; use at most {most}, or a smaller spacing"
                )

    def positions(self, speed: float, direction: float, rng: np.random.Generator) -> Array:
        """(frames, dots, 2) about the patch's centre. Dots are never wrapped or replaced."""
        start = self._start(rng)
        shape = (self.frames - 1, self.dots)
        lengths = rng.normal(speed, self.speed_sd, shape) / self.step_rate_hz
        steps = lengths * np.exp(1j * rng.normal(direction, self.direction_sd, shape))
        path = np.vstack([start, steps]).cumsum(axis=0)
        return np.stack([path.real, path.imag], axis=-1)

    def reach(self, speed: float) -> float:
        """How far from the patch's centre a dot can get."""
        steps = self.frames - 1
        travel = speed * steps + _TRAVEL_SDS * self.speed_sd * steps**0.5
        return float(self.diameter / 2 + travel / self.step_rate_hz)

    def _start(self, rng: np.random.Generator) -> Array:
        placed, count = np.empty(self.dots, complex), 0
        for _ in range(1000):
            radii, turns = rng.random((2, self.dots))
            for dot in self.diameter / 2 * np.sqrt(radii) * np.exp(2j * np.pi * turns):
                if not count or np.abs(placed[:count] - dot).min() >= self.spacing:
                    placed[count] = dot
                    count += 1
                    if count == self.dots:
                        return placed
        raise DisplayError("the dots do not fit at this spacing; use fewer, or a smaller spacing")


@dataclass(frozen=True, eq=False)
class Paths:
    """Where dots are on each step, in degrees, of shape (patches, frames, dots, 2)."""

    positions: Array


class DotPaths(Stimulus):
    """Dots that follow given paths, with the steps spread evenly over the stimulus's time."""

    paths: InstanceOf[Paths]
    dot_size_deg: float
    luminance_cd_m2: Luminance

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        luminance = canvas.curve.resolve(self.luminance_cd_m2)
        places = np.add(self.paths.positions, [self.x_deg, self.y_deg]).swapaxes(0, 1)
        steps = [[Dots.at(canvas.screen, step, self.dot_size_deg, luminance)] for step in places]
        count = count or len(steps)
        return [steps[refresh * len(steps) // count] for refresh in range(count)]

    @override
    def needs(self, canvas: Canvas) -> Needs:
        luminance = canvas.curve.resolve(self.luminance_cd_m2)
        return Needs(luminance=luminance, adds_up=False, finest_deg=self.dot_size_deg, moves=True)


def steps_shown(positions: Array, step_rate_hz: float) -> tuple[Array, Array]:
    """Speeds and directions, (..., steps × dots), from positions (..., frames, dots, 2)."""
    moves = np.diff(positions, axis=-3).reshape(*positions.shape[:-3], -1, 2)
    x, y = moves[..., 0], moves[..., 1]
    return np.hypot(x, y) * step_rate_hz, np.arctan2(y, x)
