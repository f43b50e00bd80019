"""Random-dot motion with a stated coherence."""

import itertools
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
from pydantic import Field
from typing_extensions import Self, override

from stimuli.display.scene import Dots
from stimuli.geometry import Array, Box
from stimuli.library.stimulus import Canvas, Frames, Luminance, Needs, Size, Stimulus

MAX_DOTS = 10_000


class RandomDots(Stimulus):
    """A field of dots, of which a share move together."""

    size_deg: Size
    """The aperture's width. The dots' centres stay inside it."""
    aperture: Literal["circle", "square"] = "circle"
    """The aperture's shape."""
    count: int = Field(ge=1, le=MAX_DOTS)
    """The number of dots."""
    dot_size_deg: float = Field(default=0.1, gt=0, le=5)
    """A dot's diameter."""
    luminance_cd_m2: Luminance = "white"
    """The dots' luminance: a number, or the monitor's black or white."""
    direction_deg: float = 0
    """The signal dots' direction, anticlockwise from rightward."""
    speed_deg_s: float = Field(ge=0, le=1000)
    """The speed of every dot that steps, whether signal or noise."""
    coherence: float = Field(default=1, ge=-1, le=1)
    """The share of signal dots. A negative share moves the opposite way."""
    lifetime_s: float | None = Field(default=None, gt=0)
    """After this a dot reappears at a random place. By default, it never does."""
    noise: Literal["direction", "walk", "position"] = "direction"
    """A noise dot keeps one random direction, takes a new one on each step, or jumps anywhere."""
    signal: Literal["same", "different"] = "same"
    """Whether the same dots carry the signal throughout, or are drawn afresh on each step."""

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        return self.adjusted_frames(canvas, count, rng, lambda: self)

    @override
    def adjusted_frames(
        self,
        canvas: Canvas,
        count: int | None,
        rng: np.random.Generator,
        current: Callable[[], Self],
    ) -> Frames:
        for positions in self.positions(canvas.refresh_hz, rng, current):
            now = current()
            luminance = canvas.curve.resolve(now.luminance_cd_m2)
            yield [Dots.at(canvas.screen, positions, now.dot_size_deg, luminance)]

    def positions(
        self, refresh_hz: float, rng: np.random.Generator, current: Callable[[], Self] | None = None
    ) -> Iterator[Array]:
        """Yield the dots' positions on each refresh, without end.

        Of the dots that live through a step, the share `coherence` carry the signal. Where that is
        no whole number of dots, the remainder is carried to the next step.

        Args:
            refresh_hz: The refresh rate. The dots step once on each refresh.
            rng: The only source of random numbers.
            current: Gives the dots' parameters for each step, if the subject can change them.

        Yields:
            Degrees from the screen's centre, of shape (count, 2).
        """
        # Positions and headings are complex numbers, x + iy, and each heading has length 1.
        now = self
        positions = now._random_positions(now.count, rng)
        noise_headings = _random_headings(now.count, rng)
        remainder = 0.5
        for step in itertools.count(1):
            yield (positions + complex(now.x_deg, now.y_deg)).view(float).reshape(-1, 2)
            if current and (changed := current()) is not now:
                # The field keeps its dots, as many as it still needs, and stretches to its size.
                added = max(0, changed.count - now.count)
                kept = positions[: changed.count] * (changed.size_deg / now.size_deg)
                positions = np.append(kept, changed._random_positions(added, rng))
                noise_headings = np.append(
                    noise_headings[: len(kept)], _random_headings(added, rng)
                )
                now = changed
            reborn = np.zeros(now.count, bool)
            if now.lifetime_s:
                # Ages are spread evenly, so that as many die on one step as on any other.
                lifetime = max(2, round(now.lifetime_s * refresh_hz))
                reborn = (np.arange(now.count) + step) % lifetime == 0
            alive = np.flatnonzero(~reborn)
            signal_count, remainder = divmod(remainder + abs(now.coherence) * len(alive), 1)
            if now.signal == "different":
                alive = rng.permutation(alive)
            signal_dots = alive[: int(signal_count)]
            if now.noise == "walk":
                noise_headings = _random_headings(now.count, rng)
            headings = noise_headings.copy()
            headings[signal_dots] = np.exp(1j * np.radians(now.direction_deg)) * np.sign(
                now.coherence
            )
            positions = now._moved(positions, headings, now.speed_deg_s / refresh_hz)
            if now.noise == "position":
                reborn[:] = True
                reborn[signal_dots] = False
            reborn_count = int(reborn.sum())
            positions[reborn] = now._random_positions(reborn_count, rng)
            noise_headings[reborn] = _random_headings(reborn_count, rng)

    @override
    def needs(self, canvas: Canvas) -> Needs:
        return Needs(
            Box.around(self.x_deg, self.y_deg, self.size_deg + self.dot_size_deg),
            luminance=canvas.curve.resolve(self.luminance_cd_m2),
            adds_up=False,
            temporal_hz=self.speed_deg_s / self.size_deg,
            finest_deg=self.dot_size_deg,
            moves=bool(self.speed_deg_s),
        )

    @override
    def envelope(self, degrees: Array) -> Array:
        if self.aperture == "square":
            return np.ones(degrees.shape[:-1])
        from_centre = np.hypot(degrees[..., 0] - self.x_deg, degrees[..., 1] - self.y_deg)
        return np.asarray(from_centre <= (self.size_deg + self.dot_size_deg) / 2)

    def _random_positions(self, count: int, rng: np.random.Generator) -> Array:
        if self.aperture == "square":
            return np.asarray(self.size_deg * (rng.random((count, 2)) - 0.5) @ [1, 1j])
        radii = self.size_deg / 2 * np.sqrt(rng.random(count))
        return np.asarray(radii * _random_headings(count, rng))

    def _moved(self, positions: Array, headings: Array, step: float) -> Array:
        """A dot that leaves comes back in line with its path, which keeps the density even."""
        half = self.size_deg / 2
        if self.aperture == "square":
            moved = (positions + step * headings).view(float)
            return np.asarray(((moved + half) % self.size_deg - half).view(complex))
        rotated = positions / headings  # now every dot moves along the real axis
        half_chord = np.sqrt(np.maximum(half**2 - rotated.imag**2, 1e-18))
        rotated.real = (rotated.real + step + half_chord) % (2 * half_chord) - half_chord
        return np.asarray(rotated * headings)


def _random_headings(count: int, rng: np.random.Generator) -> Array:
    return np.asarray(np.exp(2j * np.pi * rng.random(count)))
