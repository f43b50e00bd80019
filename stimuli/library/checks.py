"""Whether a display can show stimuli as they are stated."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from stimuli.geometry import Array, Box
from stimuli.library.overlap import summed_ranges
from stimuli.library.stimulus import Canvas, Needs, Stimulus

LEAST_PIXELS_A_CYCLE = 4
LEAST_PIXELS_WIDE = 2


def display_problems(
    shown: Iterable[tuple[Sequence[Stimulus], Sequence[Needs]]], canvas: Canvas
) -> list[str]:
    """List each kind of problem once, for the stimulus that has it worst.

    Args:
        shown: Each set of stimuli that are on the screen together, with their needs.
        canvas: The display.
    """
    every: set[Needs] = set()
    least = most = canvas.background
    for stimuli, needs in shown:
        every.update(needs)
        for low, high in summed_ranges(stimuli, needs, canvas):
            least, most = min(least, low), max(most, high)
    if not every:
        return []
    curve, boxes = canvas.curve, [need.box for need in every if need.box]
    levels = [need.luminance for need in every if need.luminance is not None]
    alone = [curve.contrast_problem(canvas.background, max(need.contrast for need in every))]
    if levels:
        alone += [curve.reach_problem("a stimulus", level) for level in {min(levels), max(levels)}]
    problems = [
        canvas.screen.fit_problem("the stimuli", _corners(boxes)) if boxes else None,
        *(alone if any(alone) else [range_problem("stimuli that overlap", least, most, canvas)]),
        _temporal_problem(max(need.temporal_hz for need in every), canvas),
        *_spatial_problems(every, canvas),
    ]
    return [problem for problem in problems if problem]


def range_problem(what: str, least: float, most: float, canvas: Canvas) -> str | None:
    """Say so if luminances from `least` to `most` cd/m² would be clipped."""
    curve = canvas.curve
    slack = 1e-4 * (curve.white - curve.black)
    inside = curve.black - slack <= least and most <= curve.white + slack
    if inside or not curve.black <= canvas.background <= curve.white:  # that is refused itself
        return None
    return (
        f"{what} would need {least:.4g} to {most:.4g} cd/m², but the monitor reaches "
        f"{curve.black:.4g} to {curve.white:.4g}; lower their contrasts, or bring the luminance of "
        "any dots or figures nearer to the background's. A figure can instead cover what is listed "
        "before it, with `opaque: true`"
    )


def _corners(boxes: Sequence[Box]) -> Array:
    return np.array(boxes)[:, [[0, 1], [0, 3], [2, 1], [2, 3]]]


def _temporal_problem(temporal_hz: float, canvas: Canvas) -> str | None:
    cycles = temporal_hz / canvas.refresh_hz
    if cycles < 0.5:
        return None
    return (
        f"a stimulus changes at {temporal_hz:.4g} Hz, or {cycles:.2f} cycles a frame at "
        f"{canvas.refresh_hz:.4g} Hz, and half a cycle or more looks still or reversed; keep speed "
        f"times spatial frequency under {canvas.refresh_hz / 2:.3g} Hz, or use a faster display"
    )


def _spatial_problems(every: set[Needs], canvas: Canvas) -> Iterator[str]:
    scale = float(canvas.screen.pixels_per_degree().min())
    frequency = max(need.frequency_c_deg for need in every)
    if frequency * LEAST_PIXELS_A_CYCLE > scale:
        yield (
            f"{frequency:g} c/deg is too fine for the pixels: "
            f"{np.floor(10 * scale / frequency) / 10:g} a cycle, where {LEAST_PIXELS_A_CYCLE} are "
            "needed; lower the frequency or seat the subject further away"
        )
    finest = min(need.finest_deg for need in every)
    if finest * scale < LEAST_PIXELS_WIDE:
        yield (
            "a dot, line or letter is too fine for the pixels: "
            f"{np.floor(10 * finest * scale) / 10:g} wide, where {LEAST_PIXELS_WIDE} are needed; "
            "make it larger or seat the subject further away"
        )
