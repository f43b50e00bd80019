"""Gives PsychoPy's DKL colours the monitor's calibration.

PsychoPy's `Color` never reads a window's `dkl_rgb`, and converts with a Sony Trinitron's matrix. So
its functions of conversion are replaced while a lab's stimulus is made or drawn.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from stimuli.colour import Colour, Dkl, Palette
from stimuli.geometry import Array

_AXES = (Colour(dkl=Dkl(azimuth_deg=0)), Colour(dkl=Dkl(azimuth_deg=90)))
_ROUNDING = 1e-6


class ColourSpaces:
    """Converts one PsychoPy stimulus's colours, and notes what they needed.

    Args:
        palette: The monitor and the background.

    Attributes:
        has_dkl: Whether any DKL colour so far had a hue.
        problems: Why any colour so far could not be shown truly.
    """

    def __init__(self, palette: Palette) -> None:
        self._palette = palette
        self.has_dkl = False
        self.problems: set[str] = set()

    @cached_property
    def dkl_rgb(self) -> Array:
        """The matrix from DKL's axes to each gun's contrast with the background."""
        background = np.maximum(self._palette.background, _ROUNDING)
        hues = (np.ones(3) * self._palette.swing(axis) / background for axis in _AXES)
        return np.column_stack([np.ones(3), *hues])

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Have PsychoPy convert through this object, within a `with` block."""
        from psychopy.tools import colorspacetools as tools

        own = {name: getattr(tools, name) for name in ("dkl2rgb", "dklCart2rgb", "lms2rgb")}

        # The arguments have PsychoPy's names, since a caller may give them by name.
        def dkl2rgb(dkl: Any, conversionMatrix: Any = None) -> Any:
            return self._noted(own["dkl2rgb"](dkl, self._or_own(conversionMatrix)))

        def from_axes(LUM: Any, LM: Any, S: Any, conversionMatrix: Any = None) -> Any:
            return self._noted(own["dklCart2rgb"](LUM, LM, S, self._or_own(conversionMatrix)))

        def lms2rgb(lms_Nx3: Any, conversionMatrix: Any = None) -> Any:
            if conversionMatrix is None:
                self.problems.add(
                    "a PsychoPy stimulus has the colour space lms, whose units no calibration "
                    "fixes; use dkl, or a built-in stimulus with a cone_contrast"
                )
            return own["lms2rgb"](lms_Nx3, conversionMatrix)

        vars(tools).update(dkl2rgb=dkl2rgb, dklCart2rgb=from_axes, lms2rgb=lms2rgb)
        try:
            yield
        finally:
            vars(tools).update(own)

    def _or_own(self, matrix: Any) -> Any:
        return self.dkl_rgb if matrix is None else matrix

    def _noted(self, rgb: Array) -> Array:
        if np.ptp(rgb, axis=-1).max() > _ROUNDING:
            self.has_dkl = True
            if missing := self._palette.missing(_AXES[0]):
                self.problems.add(f"a PsychoPy stimulus cannot be shown in DKL space: {missing}")
        if abs(rgb).max() > 1 + _ROUNDING:
            self.problems.add(
                "a PsychoPy stimulus has a DKL colour that takes a gun beyond ±1, where PsychoPy "
                "would clip it; lower its radius"
            )
            return rgb
        return np.clip(rgb, -1, 1)  # PsychoPy refuses a colour that is over by a rounding error
