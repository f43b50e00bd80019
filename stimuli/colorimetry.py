"""The light of a display's three guns: its luminance, its chromaticity and its effect on the cones.

A gun's *share* is its light above black, from 0 to 1. Shares are linear in light, so the screen
gives black, plus each gun's full light times its share.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from stimuli.errors import DisplayError
from stimuli.geometry import Array
from stimuli.luminance import LuminanceCurve

GUNS = ("red", "green", "blue")
Cones = Literal["smith_pokorny", "stockman_sharpe_2", "stockman_sharpe_10"]
DEFAULT_CONES: Cones = "smith_pokorny"  # PsychoPy's, so that its DKL colours carry over
# IEC 61966-2-1. The middle row is each gun's part of white's luminance.
_SRGB_TO_XYZ = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)
NOMINAL_PARTS = _SRGB_TO_XYZ[1]
# Smith and Pokorny (1975). It is meant for Judd's XYZ, and so serves only for a made-up display.
_XYZ_TO_CONES = np.array(
    [[0.15514, 0.54312, -0.03286], [-0.15514, 0.45684, 0.03286], [0, 0, 0.01608]]
)


@dataclass(frozen=True, eq=False)
class Primaries:
    """The guns' light in one linear colour space, such as CIE XYZ or cone excitations.

    Attributes:
        guns: The light that each gun adds at a share of 1, a column for each, of shape (3, 3).
        black: The light of the screen with all guns off, of shape (3,).
    """

    guns: Array
    black: Array

    def light(self, shares: ArrayLike) -> Array:
        """Return the light of the guns' shares. Both have the shape (..., 3)."""
        return np.asarray(self.black + np.asarray(shares, float) @ self.guns.T)

    def shares(self, light: ArrayLike) -> Array:
        """Return the shares that give a light. Out of gamut, some are below 0 or above 1."""
        return np.asarray((np.asarray(light, float) - self.black) @ np.linalg.inv(self.guns).T)


@dataclass(frozen=True, eq=False)
class Colorimetry:
    """What is known of a monitor's colours.

    Attributes:
        curves: The luminance that each gun adds to black at each level: red, green and blue.
        black: The luminance with all guns off, in cd/m².
        guns_measured: Whether each gun follows its own readings, and not the grey curve.
        nominal: Whether the chromaticities and cone excitations are made up, for pilots.
        xyz: The guns in CIE 1931 XYZ, with Y in cd/m², or None if that is unknown.
        lms: The guns in cone excitations, where L + M is luminance, or None if that is unknown.
        cones: The name of the cone fundamentals behind `lms`.
        problems: Why calibrated colours would be wrong. These bar a real session that has any.
        warnings: Smaller faults, and assumptions, of which a study in colour should be told.
    """

    curves: tuple[LuminanceCurve, ...]
    black: float
    guns_measured: bool = False
    nominal: bool = False
    xyz: Primaries | None = None
    lms: Primaries | None = None
    cones: Cones = DEFAULT_CONES
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def from_grey(cls, grey: LuminanceCurve) -> "Colorimetry":
        """Split a grey curve among the guns, in the proportions of sRGB."""
        luminances = NOMINAL_PARTS * (grey.white - grey.black)
        return cls(tuple(above_black(grey, luminance) for luminance in luminances), grey.black)

    @classmethod
    def made_up(cls, grey: LuminanceCurve) -> "Colorimetry":
        """Give a grey curve the primaries of sRGB, so that a pilot can show any kind of colour."""
        guns = _SRGB_TO_XYZ * (grey.white - grey.black)
        xyz = Primaries(guns, _SRGB_TO_XYZ.sum(axis=1) * grey.black)
        lms = Primaries(_XYZ_TO_CONES @ xyz.guns, _XYZ_TO_CONES @ xyz.black)
        return replace(cls.from_grey(grey), nominal=True, xyz=xyz, lms=lms)

    @property
    def luminances(self) -> Array:
        """The luminance that each gun adds at a share of 1, in cd/m², of shape (3,)."""
        return np.array([curve.white for curve in self.curves])

    @property
    def white(self) -> float:
        """The luminance with all guns at a share of 1, in cd/m²."""
        return self.black + float(self.luminances.sum())

    def to_xyz(self) -> Primaries:
        """Return the guns in CIE 1931 XYZ.

        Raises:
            DisplayError: If they are unknown. The message says what to measure.
        """
        if self.xyz is None:
            raise DisplayError(
                "this colour needs the chromaticity of each gun, which the monitor file lacks; "
                "measure the guns with a colorimeter (psilab calibrate NAME --guns), or give their "
                "spectra (psilab calibrate NAME --spectra FILE)"
            )
        return self.xyz

    def to_cones(self) -> Primaries:
        """Return the guns in L, M and S cone excitations.

        Raises:
            DisplayError: If they are unknown. The message says what to measure.
        """
        if self.lms is None:
            raise DisplayError(
                "this colour needs the spectrum of each gun, which the monitor file lacks; measure "
                "red, green and blue with a spectroradiometer, and run psilab calibrate NAME "
                "--spectra FILE"
            )
        return self.lms

    def from_dkl(self) -> Array:
        """Return the matrix from the axes of DKL space to changes in the guns' shares.

        This is PsychoPy's `dkl_rgb`. Its columns are luminance (all guns alike), L − M (L rises as
        much as M falls) and S (S falls, and L and M stay). In each, the largest entry is ±1.

        Raises:
            DisplayError: If the cone excitations are unknown.
        """
        chromatic = np.linalg.solve(self.to_cones().guns, [[1, 0], [-1, 0], [0, -1]])
        return np.column_stack([np.ones(3), chromatic / np.abs(chromatic).max(axis=0)])


def above_black(curve: LuminanceCurve, luminance: float) -> LuminanceCurve:
    """Return a curve of the same shape that rises from 0 to `luminance`."""
    shares = (curve.table - curve.black) / (curve.white - curve.black)
    return LuminanceCurve(shares * luminance, curve.measured)


def chromaticity(xyz: ArrayLike) -> Array:
    """Return the CIE x and y of a light's X, Y and Z."""
    light = np.asarray(xyz, float)
    return np.asarray(light[..., :2] / light.sum(axis=-1, keepdims=True))


def primaries_from_xy(xy: ArrayLike, luminances: Array, black: float) -> Primaries:
    """Work out the guns' XYZ from a colorimeter's readings.

    Args:
        xy: The chromaticity of the screen with each gun alone at its highest, of shape (3, 2).
        luminances: The luminance that each gun adds to black, of shape (3,).
        black: Black's luminance. Each reading includes it, and it is taken to have white's hue.
    """
    x, y = np.asarray(xy, float).T
    readings = np.array([x, y, 1 - x - y]) / y * (luminances + black)
    total = readings.sum(axis=1)
    black_xyz = total * black / total[1]
    return Primaries(readings - black_xyz[:, None], black_xyz)
