"""White and band-pass noise, with an exact RMS contrast and a known peak."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Literal

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import Self, override

from stimuli.display.scene import Aperture, Grains
from stimuli.errors import DisplayError
from stimuli.geometry import Array
from stimuli.library.sampling import MOST_SDS, ROOM, Key, RandomPattern, standardise
from stimuli.library.stimulus import Canvas, Contrast, Frames, Needs, Size

MAX_GRAINS_ACROSS = 4096
_LEAST_GRAINS_A_CYCLE = 4
_LEAST_GRAIN_PX = 0.99  # so that a pixel's size, given to three digits, will do
_BAND_KEYS = ("bandwidth_octaves", "orientation_deg", "orientation_bandwidth_deg")


class Noise(RandomPattern):
    """Square grains of random contrast about the background."""

    size_deg: Size
    """The aperture's width, in degrees."""
    rms_contrast: Contrast
    """The root mean square contrast of the grains in the aperture. Every frame has exactly this
    contrast."""
    grain_deg: Size | None = None
    """The width of one grain, in degrees. By default it is that of a pixel at the screen's
    centre."""
    distribution: Literal["gaussian", "binary"] = "gaussian"
    """With `gaussian`, the grains' contrasts are normal, within 3 SDs. With `binary`, each is plus
    or minus the RMS contrast."""
    aperture: Literal["circle", "square"] = "square"
    """The aperture's shape."""
    edge_deg: float = Field(default=0, ge=0)
    """The width of a soft edge inside the aperture's rim, in degrees. The contrast fades over it as
    a raised cosine."""
    frequency_c_deg: float | None = Field(default=None, gt=0, le=100)
    """Makes the noise band-pass. This is the geometric centre of the band, in cycles per degree. By
    default the noise is white."""
    bandwidth_octaves: float = Field(default=1, gt=0, le=10)
    """The band's full width, in octaves. The spectrum is flat within it."""
    orientation_deg: float | None = None
    """Keeps only the orientations near this one, in degrees. As for a grating, 0 gives vertical
    stripes."""
    orientation_bandwidth_deg: float = Field(default=30, gt=0, le=180)
    """The full width of the range of orientations that is kept, in degrees."""

    @model_validator(mode="after")
    def _can_be_made(self) -> Self:
        if self._peak > 1 + 1e-9:
            raise ValueError(
                f"Gaussian noise reaches {MOST_SDS:g} times its rms_contrast, which can thus be at "
                "most 0.333; lower it, or write `distribution: binary`"
            )
        if self.edge_deg > self.size_deg / 2:
            raise ValueError("edge_deg can be at most half of size_deg")
        if (self.grain_deg or 0) > self.size_deg / 2:
            raise ValueError("grain_deg can be at most half of size_deg")
        given = [key for key in _BAND_KEYS if key in self.model_fields_set]
        if given and not self.frequency_c_deg:
            raise ValueError(f"{given[0]} is for band-pass noise; give frequency_c_deg too")
        if "orientation_bandwidth_deg" in given and self.orientation_deg is None:
            raise ValueError("orientation_bandwidth_deg needs orientation_deg too")
        if self.frequency_c_deg and self.distribution == "binary":
            raise ValueError("band-pass noise cannot be binary; remove `distribution`")
        highest = self._band_c_deg[1]
        if highest * (self.grain_deg or 0) * _LEAST_GRAINS_A_CYCLE > 1 + 1e-9:
            raise ValueError(
                f"the band reaches {highest:.3g} c/deg, and needs at least {_LEAST_GRAINS_A_CYCLE} "
                "grains per cycle; lower grain_deg, or leave it out"
            )
        return self

    @override
    def adjusted_frames(
        self,
        canvas: Canvas,
        count: int | None,
        rng: np.random.Generator,
        current: Callable[[], Self],
    ) -> Frames:
        # An array is made only when it is drawn, and only the last is kept.
        sample = lru_cache(1)(_Field.sample)
        now = None
        for key in self._keys(canvas, rng, current):
            if (changed := current()) is not now:
                now = changed
                field = now._field(canvas)
                if problem := field.problem():
                    raise DisplayError(problem)
                sample(field, key)  # the first is the slowest, so it is made ahead of its frame
                aperture = now._aperture()
                swing = canvas.swing(now.colour)
            make = partial(sample, field, key)
            yield [Grains(make, aperture, field.grain_deg, now.rms_contrast, swing)]

    @override
    def needs(self, canvas: Canvas) -> Needs:
        field = self._field(canvas)
        problems = [*self._rate_problems(canvas), field.problem()]
        grain_px = field.grain_deg * canvas.screen.pixels_per_degree().min()
        if grain_px < _LEAST_GRAIN_PX:
            problems.append(
                f"a grain of noise would be {grain_px:.2g} pixels wide, where 1 is needed; raise "
                "grain_deg, or leave it out"
            )
        if self.size_deg < 2 * field.grain_deg:
            problems.append("a patch of noise would be under two grains wide; raise its size_deg")
        return Needs(
            self._aperture().box,
            min(1, self._peak),
            frequency_c_deg=self._band_c_deg[1],
            moves=bool(self.update_hz),
            colour=self.colour,
            problems=tuple(filter(None, problems)),
        )

    @override
    def envelope(self, degrees: Array) -> Array:
        return self._aperture().at(degrees)

    @property
    def _peak(self) -> float:
        return self.rms_contrast * (MOST_SDS if self.distribution == "gaussian" else 1)

    @property
    def _band_c_deg(self) -> tuple[float, float]:
        """The band's ends. White noise has 0 for both."""
        ratio = 2 ** (self.bandwidth_octaves / 2)
        return (self.frequency_c_deg or 0) / ratio, (self.frequency_c_deg or 0) * ratio

    def _aperture(self) -> Aperture:
        return Aperture(self.x_deg, self.y_deg, self.size_deg, self.aperture, self.edge_deg)

    def _field(self, canvas: Canvas) -> "_Field":
        grain_deg = self.grain_deg or float(1 / canvas.screen.pixels_per_degree().min())
        width = self.size_deg / grain_deg
        across = math.ceil(width - 1e-6)
        if not self.grain_deg:
            across += across % 2  # so that grains line up with the pixels at the screen's centre
        band = None
        if self.frequency_c_deg:
            spread_deg = 180 if self.orientation_deg is None else self.orientation_bandwidth_deg
            band = _Band(*self._band_c_deg, self.orientation_deg or 0, spread_deg)
        radius = width / 2 if self.aperture == "circle" else None
        return _Field(across, grain_deg, radius, self.distribution == "binary", band)


@dataclass(frozen=True)
class _Band:
    """A ring of spatial frequencies, or two opposite sectors of one."""

    low_c_deg: float
    high_c_deg: float
    orientation_deg: float
    spread_deg: float


@dataclass(frozen=True)
class _Field:
    """All that fixes the array of grains but its random numbers. The radius is in grains."""

    across: int
    grain_deg: float
    radius: float | None
    is_binary: bool
    band: _Band | None

    def problem(self) -> str | None:
        if self.across > MAX_GRAINS_ACROSS:
            return (
                f"the noise would be {self.across:,} grains across, and {MAX_GRAINS_ACROSS:,} is "
                "the most; raise grain_deg"
            )
        if self.band and not len(_waves(self.band, self.across, self.grain_deg)[1]):
            return (
                "no spatial frequency in the noise's band fits a patch of this size; widen the "
                "band, or raise size_deg"
            )
        return None

    def sample(self, key: Key) -> Array:
        """Draw grains with an RMS of 1, as float32 of shape (rows from the bottom, columns)."""
        rng = np.random.default_rng(key)
        shape = (self.across, self.across)
        if self.band:
            values = self._band_pass(self.band, rng)
        else:
            values = _gaussian(self.across**2, rng).reshape(shape)
        if self.is_binary:
            return np.asarray(np.sign(values))
        inside = None if self.radius is None else _disc(self.across, self.radius)
        return standardise(values, counted=inside)

    def _band_pass(self, band: _Band, rng: np.random.Generator) -> Array:
        """Give each wave in the band a Gaussian amplitude, which is filtering white noise."""
        from scipy import fft  # slow to import

        side, places, columns = _waves(band, self.across, self.grain_deg)
        spectrum = np.zeros((side, columns), np.complex64)
        spectrum.ravel()[places] = _gaussian(2 * len(places), rng).view(np.complex64)
        spectrum[:, 0] *= 2  # the transform counts every other column twice
        # The columns beyond the band are all 0, so one axis at a time is the quicker way.
        rows = fft.ifft(spectrum, axis=0, overwrite_x=True)[: self.across]
        return np.ascontiguousarray(fft.irfft(rows, side)[:, : self.across])


@lru_cache(16)
def _waves(band: _Band, across: int, grain_deg: float) -> tuple[int, Array, int]:
    """Find a band's waves in half a spectrum: its rows, their flat indices, and its columns."""
    from scipy.fft import next_fast_len

    side = next_fast_len(across, real=True)
    along_x = np.fft.rfftfreq(side, grain_deg)
    along_x = along_x[along_x <= band.high_c_deg]
    along_y = np.fft.fftfreq(side, grain_deg)[:, None]
    frequencies = np.hypot(along_x, along_y)
    turns_deg = (np.degrees(np.arctan2(along_y, along_x)) - band.orientation_deg + 90) % 180 - 90
    kept = (band.low_c_deg <= frequencies) & (frequencies <= band.high_c_deg)
    kept &= abs(turns_deg) <= band.spread_deg / 2
    kept &= (along_x > 0) | (along_y > 0)  # the rest of the first column has the same waves again
    return side, np.flatnonzero(kept), len(along_x)


@lru_cache(4)
def _disc(across: int, radius: float) -> Array:
    offsets = np.arange(across) + 0.5 - across / 2
    return np.asarray(np.hypot(offsets, offsets[:, None]) <= radius, np.float32)


def _gaussian(count: int, rng: np.random.Generator) -> Array:
    """Look 16 random bits up for each value, which is ten times as quick as `standard_normal`."""
    bits = np.asarray(rng.bit_generator.random_raw(count // 4 + 1)).view(np.uint16)
    return _quantiles().take(bits[:count], mode="wrap")


@cache
def _quantiles() -> Array:
    from scipy.special import ndtri

    # With the tails pulled in already, a frame of white noise seldom needs scaling twice.
    limit = ROOM * MOST_SDS
    return np.asarray(ndtri((np.arange(2**16) + 0.5) / 2**16).clip(-limit, limit), np.float32)
