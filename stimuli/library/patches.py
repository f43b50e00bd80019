"""Patches of random dots, in degrees. Every dot draws a new speed and direction on every step."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from pydantic import InstanceOf
from typing_extensions import override

from stimuli.display.scene import Dots
from stimuli.errors import DisplayError
from stimuli.geometry import Array
from stimuli.library.stimulus import Canvas, ColouredStimulus, Frames, Luminance, Needs

# Dots thrown at random jam when their exclusion discs cover 55%; well below that they place fast.
_MOST_COVERAGE = 0.35
_MOST_THROWS = 10_000  # of one dot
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

    def positions(self, speed: ArrayLike, direction: ArrayLike, rng: np.random.Generator) -> Array:
        """Draw a path for each dot of one patch or of many. Dots are never wrapped or replaced.

        Args:
            speed: The mean speed in degrees a second, or an array with one for each patch.
            direction: The mean direction in radians anticlockwise from rightward, likewise.
            rng: The only source of random numbers.

        Returns:
            Degrees from the patch's centre, of shape (..., frames, dots, 2). The first axes are
            those of `speed` and `direction`.
        """
        patches = np.broadcast(speed, direction)
        shape = (*patches.shape, self.frames - 1, self.dots)
        starts = self._starting_positions(patches.size, rng).reshape(*patches.shape, 1, self.dots)
        speeds = np.expand_dims(speed, (-2, -1)) + rng.normal(0, self.speed_sd, shape)
        directions = np.expand_dims(direction, (-2, -1)) + rng.normal(0, self.direction_sd, shape)
        steps = speeds / self.step_rate_hz * np.exp(1j * directions)
        paths = np.concatenate([starts, steps], axis=-2).cumsum(axis=-2)
        return np.stack([paths.real, paths.imag], axis=-1)

    def reach(self, speed: float) -> float:
        """Return how many degrees from the centre a dot can get, at a mean speed in degrees/s."""
        steps = self.frames - 1
        travel = speed * steps + _TRAVEL_SDS * self.speed_sd * steps**0.5
        return float(self.diameter / 2 + travel / self.step_rate_hz)

    def _starting_positions(self, patches: int, rng: np.random.Generator) -> Array:
        """Place dots in turn, each thrown again until it is clear of those before it.

        The positions are complex numbers, of shape (patches, dots).
        """
        starts = self._points_in_disc(patches * self.dots, rng).reshape(patches, self.dots)
        for dot in range(1, self.dots):
            crowded = np.flatnonzero(self._last_is_crowded(starts[:, : dot + 1]))
            throws = 1
            while crowded.size:
                if throws == _MOST_THROWS:
                    raise DisplayError(
                        "the dots do not fit at this spacing; use fewer, or a smaller spacing"
                    )
                starts[crowded, dot] = self._points_in_disc(crowded.size, rng)
                crowded = crowded[self._last_is_crowded(starts[crowded, : dot + 1])]
                throws += 1
        return starts

    def _last_is_crowded(self, starts: Array) -> Array:
        return np.asarray((np.abs(starts[:, :-1] - starts[:, -1:]) < self.spacing).any(axis=1))

    def _points_in_disc(self, count: int, rng: np.random.Generator) -> Array:
        areas, turns = rng.random((2, count))
        return np.asarray(self.diameter / 2 * np.sqrt(areas) * np.exp(2j * np.pi * turns))


@dataclass(frozen=True, eq=False)
class Paths:
    """Dots' positions in degrees, of shape (patches, frames, dots, 2).

    The array is wrapped so that a stimulus that holds it can be hashed and compared.
    """

    positions: Array


class DotPaths(ColouredStimulus):
    """Dots that follow given paths, with the steps spread evenly over the stimulus's time."""

    paths: InstanceOf[Paths]
    dot_size_deg: float
    luminance_cd_m2: Luminance

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        luminance = canvas.light(self.luminance_cd_m2, self.colour)
        places = np.add(self.paths.positions, [self.x_deg, self.y_deg]).swapaxes(0, 1)
        steps = [[Dots.at(canvas.screen, step, self.dot_size_deg, luminance)] for step in places]
        count = count or len(steps)
        return [steps[refresh * len(steps) // count] for refresh in range(count)]

    @override
    def needs(self, canvas: Canvas) -> Needs:
        return Needs(
            luminance=self.luminance_cd_m2,
            adds_up=False,
            finest_deg=self.dot_size_deg,
            moves=True,
            colour=self.colour,
        )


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
    return np.sqrt(x**2 + y**2) * step_rate_hz, np.arctan2(y, x)
