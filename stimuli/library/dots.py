"""Random-dot motion with a stated coherence."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import Self, override

from stimuli.display.scene import Dots
from stimuli.display.timing import same_rate
from stimuli.geometry import Array, Box
from stimuli.library.flow import flowed
from stimuli.library.sampling import MOST_SDS, standardise
from stimuli.library.stimulus import Canvas, Figure, Frames, Luminance, Needs, Size

MAX_DOTS = 10_000
WALK_HZ = 60  # how often a walking dot turns, on any display


class RandomDots(Figure):
    """A field of dots, of which a share move together."""

    size_deg: Size
    """The aperture's width, in degrees. The dots' centres stay inside it."""
    aperture: Literal["circle", "square"] = "circle"
    """The aperture's shape."""
    count: int = Field(ge=1, le=MAX_DOTS)
    """The number of dots."""
    dot_size_deg: float = Field(default=0.1, gt=0, le=5)
    """The diameter of one dot, in degrees."""
    luminance_cd_m2: Luminance = "white"
    """The dots' luminance: a number in cd/m², `black` or `white`."""
    direction_deg: float = 0
    """The direction of the signal dots, in degrees anticlockwise from rightward."""
    direction_sd_deg: float = Field(default=0, ge=0, le=360)
    """The SD of a Gaussian spread in the signal dots' directions, in degrees. Each dot keeps its
    own direction."""
    flow_deg: float | None = None
    """Gives optic flow in place of one direction. This is the angle from straight outward, in
    degrees: 0 expands, 90 turns anticlockwise, and 180 contracts."""
    flow_speed: Literal["even", "graded"] = "even"
    """With `even`, flow is equally fast everywhere. With `graded`, it slows in proportion from the
    rim to the centre."""
    speed_deg_s: float = Field(ge=0, le=1000)
    """The speed of the signal dots and of any noise dots that move, in deg/s. With a spread of
    speeds, it is their mean."""
    speed_sd_deg_s: float = Field(default=0, ge=0, le=500)
    """The SD of the dots' speeds, in deg/s, which can be up to half of their mean. Each dot keeps
    its own speed."""
    coherence: float = Field(default=1, ge=-1, le=1)
    """The share of the dots that carry the signal, up to 1. With a negative share, they move the
    opposite way."""
    lifetime_s: float | None = Field(default=None, gt=0)
    """How long each dot lasts before it reappears at a random place, in seconds. By default there
    is no limit."""
    noise: Literal["direction", "walk", "position"] = "direction"
    """How a noise dot moves. With `direction` it keeps one random direction, with `walk` it turns
    60 times a second, and with `position` it jumps to a random place on each refresh."""
    signal: Literal["same", "different"] = "same"
    """With `same`, the same dots carry the signal throughout. With `different`, the signal dots are
    drawn afresh on each step."""

    @model_validator(mode="after")
    def _motion_is_possible(self) -> Self:
        if self.speed_sd_deg_s > self.speed_deg_s / 2:
            raise ValueError(
                "speed_sd_deg_s can be at most half of speed_deg_s, or some dots would go backward"
            )
        if self.flow_deg is None:
            if self.flow_speed != "even":
                raise ValueError("flow_speed needs flow_deg too")
        elif self.direction_deg:
            raise ValueError("give direction_deg or flow_deg, but not both")
        elif self.aperture != "circle":
            raise ValueError("flow needs a circular aperture; remove `aperture`")
        return self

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
            luminance = canvas.light(now.luminance_cd_m2, now.colour)
            yield [Dots.at(canvas.screen, positions, now.dot_size_deg, luminance, now.covers)]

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
        # Positions and headings are complex numbers, x + iy, and each heading has length 1. In
        # flow, a heading is counted from outward.
        now = self
        positions = now._random_positions(now.count, rng)
        noise_headings = random_headings(now.count, rng)
        deviates = np.zeros((2, 0))  # each dot's own, for a spread of directions and of speeds
        order = np.arange(now.count)  # the signal goes to the first that are alive
        remainder = 0.5
        for step in itertools.count(1):
            yield (positions + complex(now.x_deg, now.y_deg)).view(float).reshape(-1, 2)
            if current and (changed := current()) is not now:
                # The field keeps its dots, as many as it still needs, and stretches to its size.
                added = max(0, changed.count - now.count)
                kept = positions[: changed.count] * (changed.size_deg / now.size_deg)
                positions = np.append(kept, changed._random_positions(added, rng))
                noise_headings = np.append(noise_headings[: len(kept)], random_headings(added, rng))
                order = np.append(order[order < changed.count], now.count + np.arange(added))
                now = changed
            if (now.direction_sd_deg or now.speed_sd_deg_s) and deviates.shape[1] < now.count:
                more = rng.standard_normal((2, now.count - deviates.shape[1]))
                deviates = np.hstack([deviates, more])
            reborn = np.zeros(now.count, bool)
            if now.lifetime_s:
                # Ages are spread evenly, so that as many die on one step as on any other.
                lifetime = max(2, round(now.lifetime_s * refresh_hz))
                reborn = (np.arange(now.count) + step) % lifetime == 0
            alive = np.flatnonzero(~reborn)
            signal_count, remainder = divmod(remainder + abs(now.coherence) * len(alive), 1)
            legs = _walk_legs(step, refresh_hz) if now.noise == "walk" else [(1.0, True)]
            for share, is_new in legs:
                if is_new and now.signal == "different":
                    order = np.append(rng.permutation(alive), np.flatnonzero(reborn))
                if is_new and now.noise == "walk":
                    noise_headings = random_headings(now.count, rng)
                signal_dots, noise_dots = np.split(order[~reborn[order]], [int(signal_count)])
                headings = noise_headings.copy()
                headings[signal_dots] = now._signal_headings(signal_dots, deviates)
                speeds = now._speeds((signal_dots, noise_dots), deviates)
                positions = now._moved(positions, headings, share * speeds / refresh_hz, rng)
            if now.noise == "position":
                reborn[noise_dots] = True
            reborn_count = int(reborn.sum())
            positions[reborn] = now._random_positions(reborn_count, rng)
            noise_headings[reborn] = random_headings(reborn_count, rng)

    @override
    def needs(self, canvas: Canvas) -> Needs:
        return Needs(
            Box.around(self.x_deg, self.y_deg, self.size_deg + self.dot_size_deg),
            luminance=self.luminance_cd_m2,
            adds_up=False,
            temporal_hz=(self.speed_deg_s + MOST_SDS * self.speed_sd_deg_s) / self.size_deg,
            finest_deg=self.dot_size_deg,
            moves=bool(self.speed_deg_s),
            opaque=self.covers,
            colour=self.colour,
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
        return random_in_disc(count, self.size_deg, rng)

    def _signal_headings(self, dots: Array, deviates: Array) -> Array:
        angles = np.asarray(self.direction_deg if self.flow_deg is None else self.flow_deg)
        if self.direction_sd_deg:
            angles = angles + self.direction_sd_deg * standardise(deviates[0, dots], math.inf)
        return np.asarray(np.exp(1j * np.radians(angles)) * np.sign(self.coherence))

    def _speeds(self, groups: Iterable[Array], deviates: Array) -> Array:
        """Signal and noise dots each get the exact mean and SD, so speed cannot tell them apart."""
        speeds = np.full(self.count, self.speed_deg_s, float)
        if self.speed_sd_deg_s:
            limit = min(MOST_SDS, self.speed_deg_s / self.speed_sd_deg_s)
            for dots in groups:
                speeds[dots] += self.speed_sd_deg_s * standardise(deviates[1, dots], limit)
        return speeds

    def _moved(
        self, positions: Array, headings: Array, steps: Array, rng: np.random.Generator
    ) -> Array:
        """A dot that leaves comes back in line with its path, which keeps the density even."""
        half = self.size_deg / 2
        if self.flow_deg is not None:
            return flowed(positions, steps * headings, half, self.flow_speed == "graded", rng)
        if self.aperture == "square":
            moved = (positions + steps * headings).view(float)
            return np.asarray(((moved + half) % self.size_deg - half).view(complex))
        rotated = positions / headings  # now every dot moves along the real axis
        half_chord = np.sqrt(np.maximum(half**2 - rotated.imag**2, 1e-18))
        rotated.real = (rotated.real + steps + half_chord) % (2 * half_chord) - half_chord
        return np.asarray(rotated * headings)


def random_headings(count: int, rng: np.random.Generator) -> Array:
    """Draw directions evenly from all round, as complex numbers of length 1."""
    return np.asarray(np.exp(2j * np.pi * rng.random(count)))


def random_in_disc(count: int, diameter: float, rng: np.random.Generator) -> Array:
    """Draw points evenly from a disc around 0, as complex numbers x + iy."""
    radii = diameter / 2 * np.sqrt(rng.random(count))
    return np.asarray(radii * random_headings(count, rng))


def _walk_legs(step: int, refresh_hz: float) -> list[tuple[float, bool]]:
    """Cut a step where a walk turns. Give each part's share of it, and whether a turn begins it."""
    # A rate is taken to the nearest whole number, so that its measurement cannot change a path.
    rate_hz = WALK_HZ if same_rate(refresh_hz, WALK_HZ) else round(refresh_hz)
    # Time is counted in turns.
    start = (step - 1) * WALK_HZ / rate_hz
    end = step * WALK_HZ / rate_hz
    cuts = [start, *range(math.floor(start) + 1, math.ceil(end)), end]
    return [((b - a) / (end - start), a % 1 == 0) for a, b in itertools.pairwise(cuts)]
