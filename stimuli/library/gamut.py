"""Checks that a monitor can show colours, each on its own and in their sums."""

import math
from collections.abc import Collection

import numpy as np

from stimuli.colorimetry import GUNS
from stimuli.colour import Colour, Palette
from stimuli.geometry import Array
from stimuli.library.stimulus import Needs
from stimuli.luminance import Light

_SLACK = 1e-6  # of a gun's range, for rounding


def figure_problem(
    what: str, luminance: float | str, colour: Colour | None, palette: Palette
) -> str | None:
    """Check that the monitor can show something of one luminance and colour.

    Args:
        what: How the message names it, such as "the text".
        luminance: In cd/m², or "black" or "white".
        colour: Its colour, or None for grey.
        palette: The monitor and the background.

    Returns:
        None if it can, or a message with what to measure or with the most that would fit.
    """
    if problem := palette.curve.reach_problem(what, luminance):
        return problem
    if colour is None:
        return None
    if missing := palette.missing(colour, luminance):
        return f"{what} cannot be shown in {colour}: {missing}"
    has_luminance = not isinstance(luminance, str)
    if colour.xy and not has_luminance:
        return f"{what} is in {colour}, which needs a luminance; give it one as a number of cd/m²"
    if colour.shares and has_luminance and max(colour.shares) <= 0:
        return f"{what} is in {colour}, which has no light; leave out its colour or its luminance"
    light = palette.light(luminance, colour)
    excess = _excess(light, light, palette)
    if not excess:
        return None
    if colour.shares and (not has_luminance or min(colour.shares) < 0):
        remedy = "a figure's red, green and blue values go from 0 to 1"
    elif colour.shares or colour.xy:
        remedy = _luminances_that_fit(colour, palette)
    else:
        origin = palette.light(luminance, Colour(cone_contrast=(0, 0, 0)))
        most = _room(origin, np.subtract(light, origin), palette)
        remedy = f"its cone contrasts can be up to {_rounded_down(most)} times these"
        if colour.dkl:
            remedy = f"its radius can be 0 to {_rounded_down(most * abs(colour.dkl.radius))}"
    at = f" at {luminance:g} cd/m²" if has_luminance else ""
    return f"{what} in {colour}{at} is out of the monitor's gamut, as {excess}; {remedy}"


def modulation_problem(needs: Collection[Needs], palette: Palette) -> str | None:
    """Check that the monitor can show each stimulus's contrast, in its colour.

    Returns:
        None if it can. Else a message on what to measure, or on the stimulus that is furthest out
        of the gamut, with the greatest contrast that fits.
    """
    highest: dict[Colour | None, float] = {}
    for need in needs:
        if need.contrast:
            highest[need.colour] = max(need.contrast, highest.get(need.colour, 0))
    colours = sorted(highest, key=str)  # so that the message is the same on every run
    for colour in colours:
        if colour and (missing := palette.missing(colour)):
            return f"a stimulus cannot be shown in {colour}: {missing}"
    background = palette.background
    if not colours or _excess(background, background, palette):  # then that is what is refused
        return None
    if any(need.own_colours and need.contrast for need in needs) and (
        problem := unlit_problem("a picture in colour", GUNS, palette)
    ):
        return f"{problem}, or show it in grey with `colour: white`"
    if problem := next(filter(None, (_plain_problem(each, palette) for each in colours)), None):
        return problem
    limits = {}
    for colour in colours:
        swing = np.array(palette.swing(colour))
        limits[colour] = min(_room(background, sign * swing, palette) for sign in (1, -1))
    colour = min(colours, key=lambda each: limits[each] / highest[each])
    if colour is None and not isinstance(background, tuple):
        return palette.curve.contrast_problem(background, highest[None])
    amplitude = highest[colour] * np.abs(palette.swing(colour))
    excess = _excess(background - amplitude, background + amplitude, palette)
    if not excess:
        return None
    return (
        f"a contrast of {highest[colour]:g} in {colour or 'luminance'} is out of the monitor's "
        f"gamut, as {excess}; on this background the contrast can be 0 to "
        f"{_rounded_down(limits[colour])}"
    )


def unlit_problem(what: str, guns: Collection[str], palette: Palette) -> str | None:
    """Check that the background has some light in each gun that is to swing about it.

    Args:
        what: How the message names the modulation.
        guns: The names of the guns that it modulates.
        palette: The monitor and the background.
    """
    shares = palette.shares(palette.background)
    unlit = [gun for gun, share in zip(GUNS, shares, strict=True) if gun in guns and share < _SLACK]
    if not unlit:
        return None
    names = " and ".join(unlit)
    return (
        f"{what} would lose its {names}, since each gun is modulated about its level in the "
        f"background, which has no {names}; add some to the background"
    )


def _plain_problem(colour: Colour | None, palette: Palette) -> str | None:
    """Check that a modulation in a plain colour moves each gun that it names."""
    if colour is None or colour.shares is None:
        return None
    if not any(colour.shares):
        return (
            "a modulation in black would not show, since it changes none of the guns; leave its "
            "colour out, or for a blank set its contrast to 0"
        )
    if len(set(colour.shares)) == 1:  # it modulates luminance, in the background's own colour
        return None
    guns = [gun for gun, share in zip(GUNS, colour.shares, strict=True) if share]
    return unlit_problem(f"a modulation in {colour}", guns, palette)


def sum_problem(what: str, least: Array, most: Array, palette: Palette) -> str:
    """Word why a sum of coloured stimuli cannot be shown.

    Args:
        what: How the message names them.
        least: The least light that they ask of each gun, of shape (3,).
        most: The greatest, of the same shape.
        palette: The monitor and the background.
    """
    background = palette.background
    factor = min(_room(background, end - background, palette) for end in (least, most))
    return (
        f"{what} would be out of the monitor's gamut, as {_excess(least, most, palette)}; the "
        f"contrasts with the background can be up to {_rounded_down(factor)} times these. A figure "
        "can instead cover what is listed before it, with `opaque: true`"
    )


def _excess(least: Light | Array, most: Light | Array, palette: Palette) -> str:
    """Word what is asked of the gun that is furthest out of its range; empty if none is."""
    shares = np.array([palette.shares(least), palette.shares(most)])
    end, gun = np.unravel_index(abs(shares - 0.5).argmax(), shares.shape)
    if -_SLACK <= shares[end, gun] <= 1 + _SLACK:
        return ""
    return f"the {GUNS[gun]} gun would need {100 * shares[end, gun]:.4g}% of its light"


def _room(origin: Light, step: Array, palette: Palette) -> float:
    """Count how many times a step of light can be added to a light, within the gamut."""
    start = palette.shares(origin)
    change = palette.shares(origin + step) - start
    moves = abs(change) > _SLACK**2
    ahead = np.where(change > 0, 1 - start, start)
    return float(max(0, (ahead[moves] / abs(change[moves])).min(initial=math.inf)))


def _luminances_that_fit(colour: Colour, palette: Palette) -> str:
    """Each gun's share is a straight line in the luminance, and must stay from 0 to 1."""
    curve = palette.curve
    dimmest, brightest = (
        palette.shares(palette.light(end, colour)) for end in (curve.black, curve.white)
    )
    slopes = (brightest - dimmest) / (curve.white - curve.black)
    rises = slopes > _SLACK**2
    low = curve.black + (-dimmest[rises] / slopes[rises]).max()
    high = curve.black + ((1 - dimmest[rises]) / slopes[rises]).min()
    middle = palette.light((low + high) / 2, colour)
    if _excess(middle, middle, palette):
        return "no luminance would fit, so choose a chromaticity nearer to white"
    return f"in this colour the luminance can be {1.005 * low:.3g} to {_rounded_down(high)} cd/m²"


def _rounded_down(limit: float) -> str:
    """Give three digits that do not exceed a limit."""
    if limit < _SLACK:
        return "0"
    unit = 10 ** (math.floor(math.log10(limit)) - 2)
    return f"{math.floor(limit / unit + 1e-9) * unit:g}"
