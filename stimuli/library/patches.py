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
    """How the dots of one circular patch start and step.

    Attributes:
        dots: The number of dots.
        diameter: The diameter of the circle in which they start, in degrees.
        spacing: The least distance between dots on the first frame, in degrees.
        frames: The number of positions that each dot takes, which is one more than its steps.
        step_rate_hz: The number of steps a second.
        speed_sd: The SD of a step's speed, in degrees a second.
        direction_sd: The SD of a step's direction, in radians.

    Raises:
        DisplayError: If so many dots cannot start so far apart.
    """

    dots: int
    diameter: float
    spacing: float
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
        """Draw a path for each dot. Dots are never wrapped or replaced.

        Args:
            speed: The mean speed, in degrees a second.
            direction: The mean direction, in radians anticlockwise from rightward.
            rng: The only source of random numbers.

        Returns:
            Degrees from the patch's centre, of shape (frames, dots, 2).
        """
        start = self._starting_positions(rng)
        shape = (self.frames - 1, self.dots)
        lengths = rng.normal(speed, self.speed_sd, shape) / self.step_rate_hz
        steps = lengths * np.exp(1j * rng.normal(direction, self.direction_sd, shape))
        path = np.vstack([start, steps]).cumsum(axis=0)
        return np.stack([path.real, path.imag], axis=-1)

    def reach(self, speed: float) -> float:
        """Return how many degrees from the centre a dot can get, at a mean speed in degrees/s."""
        steps = self.frames - 1
        travel = speed * steps + _TRAVEL_SDS * self.speed_sd * steps**0.5
        return float(self.diameter / 2 + travel / self.step_rate_hz)

    def _starting_positions(self, rng: np.random.Generator) -> Array:
        placed = np.empty(self.dots, complex)
        count = 0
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
    """Dots' positions in degrees, of shape (patches, frames, dots, 2).

    The array is wrapped so that a stimulus that holds it can be hashed and compared.
    """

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
    """Recover the speed and the direction of every step from the dots' positions.

    Args:
        positions: Degrees, of shape (..., frames, dots, 2).
        step_rate_hz: The number of steps a second.

    Returns:
        Speeds in degrees a second and directions in radians, each of shape (..., steps × dots).
    """
    moves = np.diff(positions, axis=-3).reshape(*positions.shape[:-3], -1, 2)
    x = moves[..., 0]
    y = moves[..., 1]
    return np.hypot(x, y) * step_rate_hz, np.arctan2(y, x)
