"""The part of a monitor file that describes its guns, and the checks that its parts agree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, get_args

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import Self

from engine.arrays import Array
from experiments.config.schema.fields import ConfigError, Entry
from stimuli.colorimetry import (
    GUNS,
    Colorimetry,
    Cones,
    Primaries,
    above_black,
    chromaticity,
    primaries_from_xy,
)
from stimuli.errors import DisplayError
from stimuli.luminance import LuminanceCurve

MAX_READINGS = 20_000
MAX_LUMINANCE = 100_000  # cd/m²
# Both are parts of the range from black to white. Four readings' noise stays within the first.
AGREE_WITHIN = 0.02
USABLE_WITHIN = 0.05
_DARK_BLACK = 0.005  # of white; the hue of a darker black hardly matters
_SAME_XY = 0.02
Reading = tuple[
    Annotated[float, Field(ge=0, le=255)], Annotated[float, Field(ge=0, le=MAX_LUMINANCE)]
]
Triple = tuple[float, float, float]


def hue_problem(xy: Array) -> str | None:
    """Return a message unless three chromaticities, of shape (3, 2), are red, green and blue."""
    red, green, blue = xy
    are_lights = xy.min() > 0 and xy.sum(axis=1).max() <= 1.01  # noise can take a pure red past 1
    if are_lights and red[0] > max(green[0], blue[0]) and green[1] > red[1] > blue[1]:
        return None
    listed = ", ".join(f"{gun} ({x:.3f}, {y:.3f})" for gun, (x, y) in zip(GUNS, xy, strict=True))
    return (
        f"the chromaticities {listed} are not plausible for the red, green and blue guns; check "
        "each value, and their order"
    )


class Gun(Entry):
    """The readings of one gun, with the other two off."""

    readings: list[Reading] = Field(max_length=MAX_READINGS)
    """Pairs of the gun's level, from 0 to 255, and the screen's luminance in cd/m². The first must
    be at level 0."""
    xy: tuple[float, float] | None = None
    """The screen's CIE 1931 chromaticity at the gun's highest level."""

    @model_validator(mode="after")
    def _has_a_curve(self) -> Self:
        try:
            lowest = self.curve().measured[0]
        except DisplayError as error:
            raise ConfigError(("readings",), str(error)) from None
        if lowest:
            raise ConfigError(("readings",), "a gun needs a reading at level 0; measure black")
        return self

    def curve(self) -> LuminanceCurve:
        """Fit the screen's luminance, black included, at each level of this gun."""
        return LuminanceCurve.through(*np.reshape(self.readings, (-1, 2)).T)


class Guns(Entry):
    """The readings of each gun."""

    red: Gun
    """The readings of the red gun."""
    green: Gun
    """The readings of the green gun, with the same keys."""
    blue: Gun
    """The readings of the blue gun, with the same keys."""

    @model_validator(mode="after")
    def _are_red_green_and_blue(self) -> Self:
        if len({gun.xy is None for gun in self.each()}) > 1:
            raise ValueError("give both x and y for all three guns, or for none")
        xy = self.chromaticities()
        if xy is not None and (problem := hue_problem(xy)):
            raise ValueError(problem)
        return self

    def each(self) -> tuple[Gun, Gun, Gun]:
        """Return red, green and blue."""
        return self.red, self.green, self.blue

    def chromaticities(self) -> Array | None:
        """Return each gun's x and y, of shape (3, 2), if they were measured."""
        return np.array([gun.xy for gun in self.each()]) if self.red.xy else None

    def ranges(self) -> Array:
        """Return the luminance that each gun adds to black, in cd/m²."""
        return np.array([np.ptp(gun.curve().table) for gun in self.each()])

    def parts(self) -> Array:
        """Return each gun's part of the three's luminance above black."""
        ranges = self.ranges()
        return np.asarray(ranges / ranges.sum())

    def summed(self, grey: LuminanceCurve) -> tuple[Array, Array]:
        """Add up the guns, counting black once.

        Returns:
            The levels at which the guns and the greys were all measured, and the sum at each.
        """
        curves = [gun.curve() for gun in self.each()]
        highest = min(curve.measured[1] for curve in (grey, *curves))
        levels = np.arange(min(grey.measured[0], highest), highest + 1)
        total = self.black(grey) + sum(curve.table[levels] - curve.black for curve in curves)
        return levels, np.asarray(total)

    def black(self, grey: LuminanceCurve) -> float:
        """Return the luminance with all guns off: the greys' reading, or else the guns' own."""
        if grey.measured[0] == 0:
            return grey.black
        return float(np.median([gun.curve().black for gun in self.each()]))


class Light(Entry):
    """A spectrum, weighted by the colour-matching functions and by each set of fundamentals."""

    xyz: Triple
    """The light's CIE 1931 X, Y and Z."""
    lms: dict[Cones, Triple] = Field(min_length=len(get_args(Cones)))
    """The light's L, M and S cone excitations, under the name of each set of fundamentals."""


class Spectra(Entry):
    """What `psilab calibrate --spectra` worked out. Only the ratios of its numbers count."""

    source: str
    """The name of the file from which the spectra were read."""
    tables: str
    """The library whose colour-matching functions and cone fundamentals were used."""
    normalised: bool = False
    """Whether each spectrum was scaled by itself. If so, the guns' readings give their relative
    sizes."""
    red: Light
    """The light of the red gun at its highest level."""
    green: Light
    """The light of the green gun at its highest level, with the same keys."""
    blue: Light
    """The light of the blue gun at its highest level, with the same keys."""
    black: Light | None = None
    """The light with all the guns off, which is subtracted from the others."""
    white: Light | None = None
    """The light with all the guns on. It is used only to check that they add up."""

    @model_validator(mode="after")
    def _are_red_green_and_blue(self) -> Self:
        guns = self.above_black()
        if guns[1].min() <= 0:
            raise ValueError("each gun's spectrum must be brighter than black's")
        if problem := hue_problem(chromaticity(guns.T)):
            raise ValueError(problem)
        return self

    def above_black(self, cones: Cones | None = None) -> Array:
        """Return a column for each gun: its XYZ, or its excitations of these cones."""
        guns = np.array([_values(light, cones) for light in (self.red, self.green, self.blue)])
        return np.asarray((guns - _values(self.black, cones)).T)

    def chromaticities(self) -> Array:
        """Return the x and y of each gun's spectrum, as it was measured, of shape (3, 2)."""
        return chromaticity([self.red.xyz, self.green.xyz, self.blue.xyz])

    def parts(self) -> Array:
        """Return each gun's part of white's luminance above black. The three add up to 1."""
        luminances = self.above_black()[1]
        return np.asarray(luminances / luminances.sum())

    def primaries(self, luminances: Array, black: float, cones: Cones | None = None) -> Primaries:
        """Scale the spectra to the guns' and black's luminances, in XYZ or for these cones."""
        guns = self.above_black(cones) * luminances / self.above_black()[1]
        if self.black and min(self.black.xyz) > 0:  # a very dark black reads as noise
            return Primaries(guns, _values(self.black, cones) * black / self.black.xyz[1])
        return Primaries(guns, guns.sum(axis=1) * black / luminances.sum())


def _values(light: Light | None, cones: Cones | None) -> Array:
    if light is None:
        return np.zeros(3)
    return np.array(light.lms[cones] if cones else light.xyz)


@dataclass(frozen=True)
class Agreement:
    """How well two measurements of the same light agree.

    Attributes:
        name: The check's name in `--json`.
        error: Their greatest difference, as a part of the range from black to white.
        passed: What to say if the error is small.
        failed: What to say if it is not, with the remedy.
    """

    name: str
    error: float
    passed: str
    failed: str


def agreements(
    grey: LuminanceCurve, guns: Guns | None, spectra: Spectra | None
) -> Iterator[Agreement]:
    """Yield each check that these measurements allow."""
    remedy = (
        "turn off dynamic contrast, white boost and any colour profile, let the monitor warm up, "
        "and measure the greys and the guns again"
    )
    if guns:
        levels, total = guns.summed(grey)
        misses = (total - grey.table[levels]) / (grey.white - grey.black)
        worst = int(np.abs(misses).argmax())
        error = float(abs(misses[worst]))
        yield Agreement(
            "guns_add_up",
            error,
            f"the guns add up to the greys to within {error:.1%} of the range",
            f"the guns do not add up to the greys: at level {levels[worst]} they make "
            f"{total[worst]:.4g} cd/m², and grey is {grey.table[levels[worst]]:.4g}, a difference "
            f"of {error:.1%} of the range; {remedy}",
        )
    if not spectra or spectra.normalised:
        return
    if spectra.white:
        white = _values(spectra.white, None) - _values(spectra.black, None)
        error = float(np.abs(spectra.above_black().sum(axis=1) - white).max() / np.abs(white).max())
        yield Agreement(
            "spectra_add_up",
            error,
            f"the guns' spectra add up to white's to within {error:.1%}",
            f"the guns' spectra do not add up to white's, but differ by {error:.1%}; {remedy}",
        )
    if guns:
        measured = guns.parts()
        error = float(np.abs(spectra.parts() - measured).max())
        yield Agreement(
            "spectra_match_guns",
            error,
            f"the spectra agree with the guns' luminances to within {error:.1%} of the range",
            f"the spectra do not agree with the guns' luminances: red, green and blue give "
            f"{_percentages(spectra.parts())} of white by their spectra, which are used, but "
            f"{_percentages(measured)} by their readings; measure both again, with the same "
            "settings of the monitor",
        )


def measured_colorimetry(
    grey: LuminanceCurve, guns: Guns | None, spectra: Spectra | None, cones: Cones
) -> Colorimetry:
    """Put a monitor's measurements together.

    Each gun's curve has the shape of its readings, or else of the greys. The guns' ratios come
    from the spectra, since a filter photometer misreads deep blue; else from the readings; else
    from sRGB. Guns that are far from adding up all follow the greys, so that greys stay right.
    """
    checks = {check.name: check for check in agreements(grey, guns, spectra)}
    known = Colorimetry.from_grey(grey)
    if guns:
        if checks["guns_add_up"].error <= USABLE_WITHIN:
            curves = tuple(map(above_black, (gun.curve() for gun in guns.each()), guns.ranges()))
            known = Colorimetry(curves, guns.black(grey), guns_measured=True)
        else:
            luminances = guns.parts() * (grey.white - grey.black)
            known = replace(known, curves=tuple(map(above_black, known.curves, luminances)))
        if (xy := guns.chromaticities()) is not None:
            known = replace(known, xyz=primaries_from_xy(xy, known.luminances, known.black))
    if spectra:
        luminances = known.luminances
        if not spectra.normalised:
            luminances = spectra.parts() * luminances.sum()
        known = replace(
            known,
            curves=tuple(map(above_black, known.curves, luminances)),
            xyz=spectra.primaries(luminances, known.black),
            lms=spectra.primaries(luminances, known.black, cones),
        )
    failures = [check for check in checks.values() if check.error > AGREE_WITHIN]
    warnings = [check.failed for check in failures if check.error <= USABLE_WITHIN]
    return replace(
        known,
        cones=cones,
        problems=tuple(check.failed for check in failures if check.error > USABLE_WITHIN),
        warnings=(*warnings, *_assumptions(known, guns, spectra)),
    )


def _assumptions(known: Colorimetry, guns: Guns | None, spectra: Spectra | None) -> Iterator[str]:
    if not guns:
        nominal = ""
        if not spectra:
            nominal = f", with a nominal {_percentages(known.luminances)} of white's luminance"
        yield (
            f"the guns have no readings, so red, green and blue are taken to follow the grey "
            f"curve{nominal}; measure them with psilab calibrate NAME --guns"
        )
    if spectra and not spectra.black and known.black > _DARK_BLACK * known.white:
        yield (
            f"black gives {known.black / known.white:.1%} of white's light, and has no spectrum, "
            "so it is taken to have white's hue, and none of it is subtracted from the guns' "
            "spectra; add a column of black to the spectra"
        )
    if spectra and guns and (xy := guns.chromaticities()) is not None:
        difference = np.abs(xy - spectra.chromaticities()).max()
        if difference > _SAME_XY:
            yield (
                f"the guns' chromaticities differ by up to {difference:.3f} between the "
                "colorimeter and the spectra, which are used; check that both are of this monitor"
            )


def _percentages(luminances: Array) -> str:
    return "{:.1%}, {:.1%} and {:.1%}".format(*luminances / luminances.sum())
