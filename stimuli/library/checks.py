"""Checks that a display can show stimuli as they are stated."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stimuli.colour import Colour
from stimuli.geometry import Array
from stimuli.library import BUILT_IN
from stimuli.library.gamut import figure_problem, modulation_problem, sum_problem
from stimuli.library.overlap import summed_ranges, tinted_greys
from stimuli.library.stimulus import Canvas, Needs, Stimulus

LEAST_PIXELS_A_CYCLE = 4
LEAST_PIXELS_WIDE = 2
_MOST_NAMED = 4  # of the stimuli in one overlap


class ShownTogether(NamedTuple):
    """Stimuli that are on the screen at once.

    Attributes:
        stimuli: In the order in which they are drawn.
        needs: The needs of each.
        where: How a message names that part of the trial, such as "phase 2".
    """

    stimuli: Sequence[Stimulus]
    needs: Sequence[Needs]
    where: str


def display_problems(shown: Sequence[ShownTogether], canvas: Canvas) -> list[str]:
    """Check stimuli against a display's size, gamut, refresh rate and pixels.

    Args:
        shown: Each set of stimuli that are on the screen together.
        canvas: The display.

    Returns:
        One message for each kind of problem, about the stimulus that has it worst.
    """
    all_needs = {need for each in shown for need in each.needs}
    if not all_needs:
        return []
    luminance_problems = _luminance_problems(all_needs, canvas)
    if not any(luminance_problems):  # or the overlaps would only repeat them
        luminance_problems = [_sum_problem(shown, canvas) or _tint_problem(shown, canvas)]
    problems = [
        _size_problem(all_needs, canvas),
        *luminance_problems,
        _temporal_problem(max(need.temporal_hz for need in all_needs), canvas),
        *_spatial_problems(all_needs, canvas),
        min((problem for need in all_needs for problem in need.problems), default=None),
    ]
    return [problem for problem in problems if problem]


def range_problem(what: str, least: Array, most: Array, canvas: Canvas) -> str | None:
    """Check that a range of light would not be clipped.

    Args:
        what: What the message says needs them, such as "a PsychoPy stimulus".
        least: The least light that is asked of each gun, of shape (3,).
        most: The greatest, of the same shape.
        canvas: The display.

    Returns:
        None if the monitor reaches them, or a message with its range.
    """
    curve = canvas.curve
    slack = 1e-4 * (curve.white - curve.black)
    inside = curve.black - slack <= least.min() and most.max() <= curve.white + slack
    background_is_refused = (
        abs(canvas.palette.shares(canvas.palette.background) - 0.5) > 0.5
    ).any()
    if inside or background_is_refused:
        return None
    if max(np.ptp(least), np.ptp(most)) > slack:
        return sum_problem(what, least, most, canvas.palette)
    return (
        f"{what} would need {least[0]:.4g} to {most[0]:.4g} cd/m², but the monitor reaches "
        f"{curve.black:.4g} to {curve.white:.4g}; lower their contrasts, or bring the luminance of "
        "any dots or figures nearer to the background's. A figure can instead cover what is listed "
        "before it, with `opaque: true`"
    )


def _sum_problem(shown: Sequence[ShownTogether], canvas: Canvas) -> str | None:
    """Check the overlap that is furthest out of the monitor's range."""
    palette = canvas.palette
    sums = (
        (each.where, light)
        for each in shown
        for light in summed_ranges(each.stimuli, each.needs, canvas)
    )
    worst = max(
        sums,
        key=lambda found: abs(palette.shares(np.array(found[1][:2])) - 0.5).max(),
        default=None,
    )
    if worst is None:
        return None
    where, (least, most, stimuli) = worst
    names = [_named(stimulus) for stimulus in stimuli[:_MOST_NAMED]]
    if len(stimuli) > _MOST_NAMED:
        names.append(f"{len(stimuli) - _MOST_NAMED} more")
    what = f"in {where}, {' and '.join(names)} overlap, and together"
    least = np.minimum(least, palette.background)
    return range_problem(what, least, np.maximum(most, palette.background), canvas)


def _tint_problem(shown: Sequence[ShownTogether], canvas: Canvas) -> str | None:
    for stimuli, needs, where in shown:
        if tinted := next(tinted_greys(stimuli, needs, canvas), None):
            grey, under = map(_named, tinted)
            return (
                f"in {where}, {grey} is to be grey, but would add to the colour of {under}, and so "
                "have neither that hue nor its stated luminance. Give it `opaque: true` to show it "
                "as stated, or `opaque: false` if it is meant to add"
            )
    return None


def _named(stimulus: Stimulus) -> str:
    """Name a stimulus by its size, kind and place, as in "the 2° disc at (3°, 0°)"."""
    kinds = {kind: name for name, kind in BUILT_IN.items()}
    name = kinds.get(type(stimulus), type(stimulus).__name__)
    x, y = (round(each, 2) + 0.0 for each in (stimulus.x_deg, stimulus.y_deg))  # never -0
    if isinstance(size := getattr(stimulus, "size_deg", None), int | float):
        name = f"{size:.3g}° {name}"
    return f"the {name} at ({x:g}°, {y:g}°)"


def _size_problem(needs: set[Needs], canvas: Canvas) -> str | None:
    boxes = [need.box for need in needs if need.box]
    if not boxes:
        return None
    corners = np.array(boxes)[:, [[0, 1], [0, 3], [2, 1], [2, 3]]]  # (boxes, corners, x and y)
    return canvas.screen.fit_problem("the stimuli", corners)


def _luminance_problems(needs: set[Needs], canvas: Canvas) -> list[str | None]:
    """Check the contrasts, the extreme greys and the colours, each stimulus on its own."""
    curve = canvas.curve
    palette = canvas.palette
    problems = [modulation_problem(needs, palette)]
    figures = {(need.luminance, need.colour) for need in needs if need.luminance is not None}
    if greys := [curve.resolve(luminance) for luminance, colour in figures if colour is None]:
        problems += [curve.reach_problem("a stimulus", grey) for grey in {min(greys), max(greys)}]

    def excess(figure: tuple[float | str, Colour | None]) -> float:
        return float(abs(palette.shares(palette.light(*figure)) - 0.5).max())

    coloured = sorted((figure for figure in figures if figure[1]), key=str)
    worst_first = sorted(coloured, key=excess, reverse=True)
    of_colours = (figure_problem("a stimulus", *figure, palette) for figure in worst_first)
    return [*problems, next(filter(None, of_colours), None)]


def _temporal_problem(temporal_hz: float, canvas: Canvas) -> str | None:
    cycles = temporal_hz / canvas.refresh_hz
    if cycles < 0.5:
        return None
    return (
        f"a stimulus changes at {temporal_hz:.4g} Hz, which is {cycles:.2f} cycles per frame at "
        f"{canvas.refresh_hz:.4g} Hz. At half a cycle per frame or more, it would look static or "
        f"reversed; keep speed times spatial frequency under {canvas.refresh_hz / 2:.3g} Hz, or "
        "use a faster display"
    )


def _spatial_problems(needs: set[Needs], canvas: Canvas) -> Iterator[str]:
    px_per_deg = float(canvas.screen.pixels_per_degree().min())
    frequency = max(need.frequency_c_deg for need in needs)
    if frequency * LEAST_PIXELS_A_CYCLE > px_per_deg:
        cycle_px = np.floor(10 * px_per_deg / frequency) / 10
        yield (
            f"{frequency:g} c/deg is too fine for the pixels: a cycle would have {cycle_px:g} "
            f"pixels, and needs at least {LEAST_PIXELS_A_CYCLE}; lower the frequency or seat the "
            "subject further away"
        )
    finest_deg = min(need.finest_deg for need in needs)
    if finest_deg * px_per_deg < LEAST_PIXELS_WIDE:
        finest_px = np.floor(10 * finest_deg * px_per_deg) / 10
        yield (
            f"a dot, line or letter is too fine for the pixels: it would be {finest_px:g} pixels "
            f"wide, and needs at least {LEAST_PIXELS_WIDE}; make it larger or seat the subject "
            "further away"
        )
