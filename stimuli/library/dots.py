"""Random-dot motion with a stated coherence."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field
from typing_extensions import override

from stimuli.display.scene import Dots
from stimuli.geometry import Array, Box
from stimuli.library.stimulus import Canvas, Frames, Luminance, Needs, Size, Stimulus

MAX_DOTS = 10_000


class RandomDots(Stimulus):
    """A field of dots, of which a share move together."""

    size_deg: Size
    """The aperture's width. The dots' centres stay inside it."""
    aperture: Literal["circle", "square"] = "circle"
    """Its shape."""
    count: int = Field(ge=1, le=MAX_DOTS)
    """How many dots."""
    dot_size_deg: float = Field(default=0.1, gt=0, le=5)
    """A dot's diameter."""
    luminance_cd_m2: Luminance = "white"
    """A number, or the monitor's black or white."""
    direction_deg: float = 0
    """Of the signal, anticlockwise from rightward."""
    speed_deg_s: float = Field(ge=0, le=1000)
    """Of every dot that steps."""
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
        luminance = canvas.curve.resolve(self.luminance_cd_m2)
        for places in self.positions(canvas.refresh_hz, rng):
            yield [Dots.at(canvas.screen, places, self.dot_size_deg, luminance)]

    def positions(self, refresh_hz: float, rng: np.random.Generator) -> Iterator[Array]:
        """Yield the dots' places on each refresh, without end: (count, 2), in degrees.

        Of the dots that live through a step, the share `coherence` carry the signal. Where that is
        no whole number of dots, the remainder is carried to the next step.
        """
        signal_heading = np.exp(1j * np.radians(self.direction_deg)) * np.sign(self.coherence)
        lifetime = max(2, round(self.lifetime_s * refresh_hz)) if self.lifetime_s else None
        places, headings = self._anywhere(self.count, rng), _headings(self.count, rng)
        # Spread evenly, so that as many die on one step as on any other.
        ages = np.arange(self.count) % (lifetime or 1)
        owed = 0.5
        while True:
            yield (places + complex(self.x_deg, self.y_deg)).view(float).reshape(-1, 2)
            ages += 1
            reborn = ages % lifetime == 0 if lifetime else np.zeros(self.count, bool)
            alive = np.flatnonzero(~reborn)
            carriers, owed = divmod(owed + abs(self.coherence) * len(alive), 1)
            signal = (rng.permutation(alive) if self.signal == "different" else alive)[
                : int(carriers)
            ]
            if self.noise == "walk":
                headings = _headings(self.count, rng)
            steps = headings.copy()
            steps[signal] = signal_heading
            places = self._moved(places, steps, self.speed_deg_s / refresh_hz)
            if self.noise == "position":
                reborn[:] = True
                reborn[signal] = False
            places[reborn] = self._anywhere(int(reborn.sum()), rng)
            headings[reborn] = _headings(int(reborn.sum()), rng)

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

    def _anywhere(self, count: int, rng: np.random.Generator) -> Array:
        if self.aperture == "square":
            return np.asarray(self.size_deg * (rng.random((count, 2)) - 0.5) @ [1, 1j])
        return np.asarray(self.size_deg / 2 * np.sqrt(rng.random(count)) * _headings(count, rng))

    def _moved(self, places: Array, headings: Array, step: float) -> Array:
        """A dot that leaves comes back in line with its path, which keeps the density even."""
        half = self.size_deg / 2
        if self.aperture == "square":
            moved = (places + step * headings).view(float)
            return np.asarray(((moved + half) % self.size_deg - half).view(complex))
        turned = places / headings  # now every dot moves along the real axis
        chord = np.sqrt(np.maximum(half**2 - turned.imag**2, 1e-18))
        turned.real = (turned.real + step + chord) % (2 * chord) - chord
        return np.asarray(turned * headings)


def _headings(count: int, rng: np.random.Generator) -> Array:
    return np.asarray(np.exp(2j * np.pi * rng.random(count)))
