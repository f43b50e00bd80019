"""Gabors and plain gratings, still, drifting or in counterphase. Two together make a plaid."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import Self, override

from stimuli.display.scene import Aperture, Wave
from stimuli.geometry import Array
from stimuli.library.stimulus import Canvas, ColouredStimulus, Contrast, Frames, Needs, Size

_WHOLE_SCREEN_DEG = 360.0


class _Sinusoid(ColouredStimulus):
    frequency_c_deg: float = Field(gt=0, le=100)
    """The spatial frequency, in cycles per degree."""
    contrast: Contrast
    """The peak Michelson contrast about the background, from 0 to 1."""
    orientation_deg: float = 0
    """The direction of drift, in degrees anticlockwise from rightward. At 0 the stripes are
    vertical."""
    speed_deg_s: float = Field(default=0, ge=-1000, le=1000)
    """The speed of the stripes, in deg/s. The aperture stays still. With a negative speed they
    drift the other way."""
    counterphase_hz: float = Field(default=0, ge=0, le=500)
    """Makes the stripes flicker in counterphase, with a contrast that follows a cosine of this
    frequency, in Hz."""
    counterphase_start_cycles: float = 0
    """The phase of that cosine on the first frame, in cycles. At -0.25 it is a sine."""
    phase_cycles: float | None = None
    """The spatial phase on the first frame, in cycles. At 0 a bright stripe is at the centre. By
    default it is random on each trial."""
    ramp_s: float = Field(default=0, ge=0, le=3600)
    """The time over which the contrast rises at the start and falls at the end, in seconds. Both
    ramps are raised cosines, and lie within the stimulus's duration."""
    temporal_sd_s: float | None = Field(default=None, gt=0, le=3600)
    """The SD of a Gaussian envelope in time, in seconds. The contrast peaks on the stimulus's
    middle frame, and the envelope is cut off where the stimulus begins and ends."""

    @abstractmethod
    def _aperture(self) -> Aperture: ...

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
        period = 1 / canvas.refresh_hz
        random_phase = rng.random() if self.phase_cycles is None else 0
        # Cycles add up from frame to frame, so that a change of speed moves no stripe at once.
        drifted = flickered = 0.0
        now = None
        for frame in itertools.count():
            if (changed := current()) is not now:
                now = changed
                aperture = now._aperture()
                swing = canvas.swing(now.colour)
            if frame:
                drifted = (drifted + now.speed_deg_s * now.frequency_c_deg * period) % 1
                flickered = (flickered + now.counterphase_hz * period) % 1
            contrast = now.contrast * math.cos(
                2 * math.pi * (flickered + now.counterphase_start_cycles)
            )
            if now.ramp_s:  # taken at the middle of each refresh, so that both ends match
                from_end = period * min(frame + 0.5, (count or math.inf) - frame - 0.5)
                contrast *= math.sin(math.pi / 2 * min(1, from_end / now.ramp_s)) ** 2
            if now.temporal_sd_s and count:  # it peaks on a frame, so the full contrast is shown
                contrast *= math.exp(
                    -0.5 * ((frame - count // 2) * period / now.temporal_sd_s) ** 2
                )
            phase = (random_phase + (now.phase_cycles or 0) + drifted) % 1
            yield [Wave(aperture, now.frequency_c_deg, now.orientation_deg, contrast, phase, swing)]

    @override
    def needs(self, canvas: Canvas) -> Needs:
        aperture = self._aperture()
        problems = []
        if self.temporal_sd_s and self.temporal_sd_s < (least_s := 0.5 / canvas.refresh_hz):
            problems.append(
                f"frames at {canvas.refresh_hz:.4g} Hz are too long to draw a Gaussian envelope "
                f"with an SD of {self.temporal_sd_s:.3g} s; temporal_sd_s must be at least half a "
                f"frame, which is {least_s:.3g} s"
            )
        return Needs(
            None if aperture.size_deg == _WHOLE_SCREEN_DEG else aperture.box,
            self.contrast,
            frequency_c_deg=self.frequency_c_deg,
            temporal_hz=abs(self.speed_deg_s) * self.frequency_c_deg + self.counterphase_hz,
            moves=bool(self.speed_deg_s or self.counterphase_hz),
            ramp_s=self.ramp_s,
            colour=self.colour,
            problems=tuple(problems),
            has_middle=self.temporal_sd_s is not None,
        )

    @override
    def envelope(self, degrees: Array) -> Array:
        return self._aperture().at(degrees)


class Gabor(_Sinusoid):
    """A sinusoid in a Gaussian envelope."""

    size_deg: Size
    """The Gabor's size in degrees, which is six SDs of its Gaussian envelope. The envelope is cut
    off at a square of this width."""

    @override
    def _aperture(self) -> Aperture:
        return Aperture(self.x_deg, self.y_deg, self.size_deg)


class Grating(_Sinusoid):
    """A sinusoid of even contrast."""

    size_deg: Size | None = None
    """The aperture's width, in degrees. By default the grating fills the screen."""
    aperture: Literal["circle", "square"] = "circle"
    """The aperture's shape."""
    edge_deg: float = Field(default=0, ge=0)
    """The width of a soft edge inside the aperture's rim, in degrees. The contrast fades over it as
    a raised cosine."""

    @model_validator(mode="after")
    def _edge_fits(self) -> Self:
        if self.edge_deg > (self.size_deg or 0) / 2:
            raise ValueError("edge_deg can be at most half of size_deg")
        return self

    @override
    def _aperture(self) -> Aperture:
        size = self.size_deg or _WHOLE_SCREEN_DEG
        return Aperture(self.x_deg, self.y_deg, size, self.aperture, self.edge_deg)
