"""Patches of random dots, in degrees. Every dot draws a new speed and direction on every step."""

from dataclasses import dataclass

import numpy as np

from stimuli.errors import DisplayError
from stimuli.geometry import Array

# Dots thrown at random jam when their exclusion discs cover 55%; well below that they place fast.
_MOST_COVERAGE = 0.35
_TRAVEL_SDS = 6


@dataclass(frozen=True)
class Patch:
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


def steps_shown(positions: Array, step_rate_hz: float) -> tuple[Array, Array]:
    """Speeds and directions, (..., steps × dots), from positions (..., frames, dots, 2)."""
    moves = np.diff(positions, axis=-3).reshape(*positions.shape[:-3], -1, 2)
    x, y = moves[..., 0], moves[..., 1]
    return np.hypot(x, y) * step_rate_hz, np.arctan2(y, x)
