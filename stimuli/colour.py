"""Colours as a config writes them, and the light that each stands for on a monitor."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    model_serializer,
    model_validator,
)
from typing_extensions import Self, override

from stimuli.colorimetry import Colorimetry
from stimuli.errors import DisplayError
from stimuli.geometry import Array
from stimuli.luminance import Light, LuminanceCurve

NAMES = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "yellow": (1, 1, 0),
    "cyan": (0, 1, 1),
    "magenta": (1, 0, 1),
    "orange": (1, 0.3, 0),
    "purple": (0.25, 0, 0.5),
    "white": (1, 1, 1),
    "grey": (0.5, 0.5, 0.5),
    "gray": (0.5, 0.5, 0.5),
    "black": (0, 0, 0),
}
Form = Literal["plain", "xy", "cone_contrast", "dkl"]
_FORMS = (
    "give a name such as red, three shares such as [1, 0.5, 0], {xy: [x, y]}, "
    "{cone_contrast: [L, M, S]} or {dkl: {azimuth_deg: 0, elevation_deg: 0}}"
)
_MOST = 10  # of a share or a contrast; a modulation at a low contrast may need more than 1
_STRICT = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _numbers(count: int, description: str) -> dict[str, Any]:
    return {"type": "array", "minItems": count, "maxItems": count, "description": description}


def _number(default: float, description: str) -> dict[str, Any]:
    return {"type": ["number", "string"], "default": default, "description": description}


# What an editor allows as a colour. In a stimulus, each number may be an expression.
_SCHEMA = {
    "type": ["string", "array", "object"],
    "additionalProperties": False,
    "properties": {
        "shares": _numbers(3, "The red, green and blue guns' shares, which is the same as a list."),
        "xy": _numbers(2, "A CIE 1931 chromaticity, as `[x, y]`."),
        "cone_contrast": _numbers(3, "The L, M and S cones' contrasts with the background."),
        "dkl": {
            "type": "object",
            "description": "A direction from the background in DKL space, with PsychoPy's axes.",
            "additionalProperties": False,
            "properties": {
                "azimuth_deg": _number(0, "The hue, in degrees: 0 raises L − M, and 90 lowers S."),
                "elevation_deg": _number(0, "The angle from the isoluminant plane, in degrees."),
                "radius": _number(1, "The distance from the background, which scales the colour."),
            },
        },
    },
}


class Dkl(BaseModel):
    """A direction from the background in DKL space, with PsychoPy's axes and scale."""

    model_config = _STRICT

    azimuth_deg: float = 0
    elevation_deg: float = 0
    radius: Annotated[float, Field(ge=-_MOST, le=_MOST)] = 1


class Colour(BaseModel):
    """A colour in one of four forms. Any parameter of this type also takes it as a config does.

    Example:
        These are all colours::

            Colour.model_validate("red")
            Colour(shares=(1, 0.5, 0))
            Colour(xy=(0.35, 0.4))
            Colour(cone_contrast=(0.05, -0.05, 0))
            Colour(dkl={"azimuth_deg": 90})

    Attributes:
        shares: A plain colour: the share of the red, the green and the blue gun's light.
        xy: A CIE 1931 chromaticity.
        cone_contrast: The L, M and S cones' contrasts with the background.
        dkl: A direction from the background in DKL space.
    """

    model_config = _STRICT

    shares: tuple[float, float, float] | None = None
    xy: tuple[float, float] | None = None
    cone_contrast: tuple[float, float, float] | None = None
    dkl: Dkl | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_config(cls, written: Any) -> Any:
        if isinstance(written, str):
            written = _from_text(written)
        if isinstance(written, list | tuple | np.ndarray):
            written = {"shares": written}
        if not isinstance(written, dict) or len(written) != 1:
            raise ValueError(f"a colour has one form; {_FORMS}")
        ((form, numbers),) = written.items()
        if form not in cls.model_fields:
            raise ValueError(f"a colour has no form called {form}; {_FORMS}")
        count = 2 if form == "xy" else 3
        if form == "dkl":
            if isinstance(numbers, Dkl) or (
                isinstance(numbers, dict) and {*numbers} <= {*Dkl.model_fields}
            ):
                return written
            raise ValueError("dkl has the keys azimuth_deg, elevation_deg and radius")
        if not isinstance(numbers, list | tuple | np.ndarray) or len(numbers) != count:
            raise ValueError(f"a colour's {form} must be a list of {count} numbers")
        return written

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.shares and max(map(abs, self.shares)) > _MOST:
            raise ValueError("red, green and blue are proportions that go up to 1, and not to 255")
        if self.cone_contrast and max(map(abs, self.cone_contrast)) > _MOST:
            raise ValueError("a cone contrast is a proportion, so write 5% as 0.05")
        if self.xy and not (self.xy[0] >= 0 and self.xy[1] > 0 and sum(self.xy) <= 1 + 1e-9):
            raise ValueError("a chromaticity's x and y are positive, and add up to 1 or less")
        return self

    @model_serializer
    def _as_written(self) -> Any:
        if self.shares:
            return self.name or list(self.shares)
        numbers = getattr(self, self.form)
        return {self.form: dict(numbers) if self.dkl else list(numbers)}

    @classmethod
    @override
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler, /) -> Any:
        return deepcopy(_SCHEMA)

    @property
    def form(self) -> Form:
        """Which of the four forms it has."""
        if self.shares:
            return "plain"
        if self.xy:
            return "xy"
        return "dkl" if self.dkl else "cone_contrast"

    @property
    def is_relative(self) -> bool:
        """Whether it states a difference from the background, and not a light of its own."""
        return self.form in ("cone_contrast", "dkl")

    @property
    def name(self) -> str | None:
        """The name of a plain colour, if it has one."""
        return next((name for name, shares in NAMES.items() if shares == self.shares), None)

    @override
    def __str__(self) -> str:
        """Word it for a message or a Methods section."""
        if self.dkl:
            azimuth, elevation, radius = dict(self.dkl).values()
            words = f"DKL azimuth {azimuth:g}°, elevation {elevation:g}°"
            return words if radius == 1 else f"{words}, radius {radius:g}"
        numbers = ", ".join(f"{n:g}" for n in self.shares or self.xy or self.cone_contrast or ())
        if self.shares:
            return self.name or f"red, green and blue shares ({numbers})"
        if self.xy:
            return f"CIE 1931 xy ({numbers})"
        return f"L, M and S cone contrasts ({numbers})"


def contradiction(colour: Colour | None, luminance: float | str) -> str | None:
    """Say why a luminance cannot be written beside a colour, if it cannot."""
    if colour is None or not isinstance(luminance, str) or colour.name == luminance:
        return None
    return (
        f"`luminance_cd_m2: {luminance}` contradicts the colour {colour}; leave out one of them, "
        "or give the luminance as a number of cd/m²"
    )


def _from_text(text: str) -> Any:
    """Read a name, or three shares in brackets as a list's cell holds them."""
    if (name := text.strip().lower()) in NAMES:
        return NAMES[name]
    if name.startswith("["):
        with suppress(ValueError):
            return json.loads(text)
    raise ValueError(
        f"there is no colour called {text!r}; give three shares such as [1, 0.5, 0], or one of "
        f"{', '.join(NAMES)}"
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class ColourCurve(LuminanceCurve):
    """A monitor's luminance curve, with what is known of its guns.

    Attributes:
        colorimetry: What is known of the guns.
        each_gun: Whether each gun is corrected through its own curve, and not the grey one.
    """

    colorimetry: Colorimetry
    each_gun: bool

    @classmethod
    def of(cls, grey: LuminanceCurve, colorimetry: Colorimetry, in_colour: bool) -> "ColourCurve":
        """Choose how a session drives a monitor.

        Args:
            grey: The curve of the monitor's greys.
            colorimetry: What is known of its guns.
            in_colour: Whether the session shows any colour. If it does not, it keeps to the grey
                curve, which was measured on the very levels that it shows.
        """
        each_gun = in_colour and colorimetry.guns_measured
        table = grey.table
        if each_gun:
            table = colorimetry.black + np.sum([gun.table for gun in colorimetry.curves], axis=0)
        return cls(table, grey.measured, colorimetry=colorimetry, each_gun=each_gun)

    @property
    @override
    def inverses(self) -> tuple[Array, ...]:
        if self.each_gun:
            return tuple(gun.inverse for gun in self.colorimetry.curves)
        return super().inverses


@dataclass(frozen=True)
class Palette:
    """Turns colours into light, on one monitor and one background.

    Nothing here is clipped or refused. Where the monitor lacks a measurement, a typical monitor's
    stands in so that a pilot can run, and `missing` says so to the checks.

    Attributes:
        curve: The monitor.
        background: The background's light.
    """

    curve: LuminanceCurve
    background: Light

    @cached_property
    def colorimetry(self) -> Colorimetry:
        """What is known of the monitor's guns."""
        if isinstance(self.curve, ColourCurve):
            return self.curve.colorimetry
        return Colorimetry.from_grey(self.curve)

    def light(self, luminance: float | str, colour: Colour | None) -> Light:
        """Give the light of a figure.

        Args:
            luminance: In cd/m². With "black" or "white" in its place, a colour sets its own.
            colour: Its colour, or None for grey.
        """
        if colour is None:
            return self.curve.resolve(luminance)
        return self._light(luminance, colour)

    def swing(self, colour: Colour | None) -> Light:
        """Give what a modulation adds to the background at its peak, at a contrast of 1."""
        return self._achromatic if colour is None else self._swing(colour)

    def luminance(self, light: Light) -> float:
        """Give a light's luminance, in cd/m²."""
        if not isinstance(light, tuple):
            return light
        guns = self.colorimetry.luminances
        return float(guns @ light / guns.sum())

    def shares(self, light: Light | Array) -> Array:
        """Give the share of each gun's range that a light takes. The gamut is 0 to 1."""
        return np.asarray((np.ones(3) * light - self.curve.black) / self._range)

    def missing(self, colour: Colour, luminance: float | str | None = None) -> str | None:
        """Say what must be measured before the monitor can show a colour truly, if anything.

        Args:
            colour: The colour.
            luminance: The figure's luminance, or None for a modulation.
        """
        known = self.colorimetry
        if colour.shares:
            if luminance is None or isinstance(luminance, str) or len(set(colour.shares)) == 1:
                return None
            if known.problems:
                return known.problems[0]
            if known.guns_measured or _has(known.to_xyz):
                return None
            return (
                "this needs the luminance of each gun; leave its luminance out, or measure the "
                "guns with psilab calibrate NAME --guns"
            )
        try:
            known.to_xyz() if colour.xy else known.to_cones()
        except DisplayError as error:
            return str(error)
        if known.guns_measured and self.curve.guns_alike:
            return "the task showed no colour when it was checked, so the guns' curves are not used"
        return next(iter(known.problems), None)

    @cached_property
    def _achromatic(self) -> Light:
        """The guns swing in proportion to their shares, by the background's luminance in all."""
        black = self.curve.black
        luminance = self.luminance(self.background)
        if not isinstance(self.background, tuple) or luminance <= black:
            return self.background
        return as_light(np.subtract(self.background, black) * luminance / (luminance - black))

    @property
    def _range(self) -> float:
        return self.curve.white - self.curve.black

    def _from_shares(self, shares: Array) -> Array:
        return np.asarray(self.curve.black + self._range * shares)

    def _measured_or_typical(self, colour: Colour) -> Colorimetry:
        known = self.colorimetry
        is_known = _has(known.to_xyz if colour.xy else known.to_cones)
        return known if is_known else Colorimetry.made_up(self.curve)

    @lru_cache(4096)  # noqa: B019 (every frame of a trial asks for the same few)
    def _light(self, luminance: float | str, colour: Colour) -> Light:
        if colour.shares:
            shares = np.array(colour.shares, float)
            above_black = self.colorimetry.luminances @ shares
            if not isinstance(luminance, str) and above_black > 0:
                shares *= (luminance - self.curve.black) / above_black
            return as_light(self._from_shares(shares))
        if colour.xy:
            x, y = colour.xy
            xyz = self.curve.resolve(luminance) / y * np.array([x, y, 1 - x - y])
            shares = self._measured_or_typical(colour).to_xyz().shares(xyz)
            return as_light(self._from_shares(shares))
        origin = self
        if not isinstance(luminance, str) and (own := self.luminance(self.background)):
            scaled = np.add(self.background, np.multiply(self._achromatic, luminance / own - 1))
            origin = Palette(self.curve, as_light(scaled))
        return as_light(np.add(origin.background, origin.swing(colour)))

    @lru_cache(4096)  # noqa: B019
    def _swing(self, colour: Colour) -> Light:
        background = np.ones(3) * self.background
        luminance = self.luminance(self.background)
        if colour.shares:
            return as_light(np.multiply(self._achromatic, colour.shares))
        if colour.xy:
            return as_light(np.subtract(self._light(luminance, colour), background))
        known = self._measured_or_typical(colour)
        if colour.dkl:
            azimuth = math.radians(colour.dkl.azimuth_deg)
            elevation = math.radians(colour.dkl.elevation_deg)
            hue = luminance * known.from_dkl()[:, 1:] @ [math.cos(azimuth), math.sin(azimuth)]
            direction = math.sin(elevation) * np.array(self._achromatic) + math.cos(elevation) * hue
            return as_light(colour.dkl.radius * direction)
        cones = known.to_cones()
        excitations = cones.light(self.shares(background))
        peak = cones.shares(excitations * np.add(1, colour.cone_contrast or 0))
        return as_light(self._from_shares(peak) - background)


def as_light(guns: Light | Array) -> Light:
    """Make a `Light` of one number or three. Three that are equal become one, which is grey."""
    red, green, blue = np.broadcast_to(guns, 3).astype(float).tolist()
    return red if red == green == blue else (red, green, blue)


def _has(measurement: Callable[[], object]) -> bool:
    try:
        measurement()
    except DisplayError:
        return False
    return True
