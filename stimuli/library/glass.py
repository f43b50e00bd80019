"""Glass patterns: pairs of dots whose orientations make a form."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import Self, override

from stimuli.display.scene import Dots
from stimuli.geometry import Array, Box
from stimuli.library.dots import MAX_DOTS, random_headings, random_in_disc
from stimuli.library.sampling import RandomPattern
from stimuli.library.stimulus import Canvas, Figure, Frames, Luminance, Needs, Size


class Glass(RandomPattern, Figure):
    """A disc of dot pairs, of which a share are oriented to make a form."""

    size_deg: Size
    """The diameter of the disc of dots, in degrees. The dots' centres stay inside it."""
    pairs: int = Field(default=200, ge=1, le=MAX_DOTS // 2)
    """The number of pairs of dots, which are also called dipoles."""
    pattern: Literal["parallel", "radial", "concentric"] = "concentric"
    """The form that the signal pairs make."""
    orientation_deg: float = 0
    """Turns each signal pair anticlockwise by this many degrees. At 0, parallel pairs are
    horizontal. Turning radial or concentric pairs makes a spiral."""
    coherence: float = Field(default=1, ge=0, le=1)
    """The share of the pairs that follow the pattern. The others have random orientations."""
    separation_deg: Size = 0.3
    """The distance between the centres of a pair's two dots, in degrees."""
    dot_size_deg: float = Field(default=0.1, gt=0, le=5)
    """The diameter of one dot, in degrees."""
    luminance_cd_m2: Luminance = "white"
    """The dots' luminance: a number in cd/m², `black` or `white`."""

    @model_validator(mode="after")
    def _pairs_fit(self) -> Self:
        if self.separation_deg >= self.size_deg:
            raise ValueError("separation_deg must be under size_deg")
        return self

    @override
    def adjusted_frames(
        self,
        canvas: Canvas,
        count: int | None,
        rng: np.random.Generator,
        current: Callable[[], Self],
    ) -> Frames:
        shown = None
        for key in self._keys(canvas, rng, current):
            now = current()
            if shown != (now, key):
                shown = (now, key)
                places = now.positions(np.random.default_rng(key))
                luminance = canvas.light(now.luminance_cd_m2, now.colour)
                items = [Dots.at(canvas.screen, places, now.dot_size_deg, luminance, now.covers)]
            yield items

    def positions(self, rng: np.random.Generator) -> Array:
        """Draw one pattern.

        Where the coherence is no whole number of pairs, the fraction is the chance of one more.

        Args:
            rng: The only source of random numbers.

        Returns:
            Degrees from the screen's centre, of shape (pairs, 2 dots, 2). Signal pairs come first.
        """
        # Positions and axes are complex numbers, x + iy.
        middles = random_in_disc(self.pairs, self.size_deg - self.separation_deg, rng)
        axes = random_headings(self.pairs, rng)
        signal = slice(int(self.coherence * self.pairs + rng.random()))
        outward = np.exp(1j * np.angle(middles[signal]))
        form = {"parallel": 1, "radial": outward, "concentric": 1j * outward}[self.pattern]
        axes[signal] = form * np.exp(1j * np.radians(self.orientation_deg))
        offsets = axes[:, None] * [-self.separation_deg / 2, self.separation_deg / 2]
        dots = complex(self.x_deg, self.y_deg) + middles[:, None] + offsets
        return np.stack([dots.real, dots.imag], axis=-1)

    @override
    def needs(self, canvas: Canvas) -> Needs:
        return Needs(
            Box.around(self.x_deg, self.y_deg, self.size_deg + self.dot_size_deg),
            luminance=self.luminance_cd_m2,
            adds_up=False,
            finest_deg=self.dot_size_deg,
            moves=bool(self.update_hz),
            opaque=self.covers,
            colour=self.colour,
            problems=self._rate_problems(canvas),
        )

    @override
    def envelope(self, degrees: Array) -> Array:
        from_centre = np.hypot(degrees[..., 0] - self.x_deg, degrees[..., 1] - self.y_deg)
        return np.asarray(from_centre <= (self.size_deg + self.dot_size_deg) / 2)
