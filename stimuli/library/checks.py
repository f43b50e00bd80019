"""Whether a display can show stimuli as they are stated."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from stimuli.geometry import Array, Box
from stimuli.library.stimulus import Canvas, Needs, Stimulus

LEAST_PIXELS_A_CYCLE = 4
LEAST_PIXELS_WIDE = 2
_EVERYWHERE = Box(-60, -60, 60, 60)
_SAMPLES = 33  # along each side of an overlap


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
        for low, high in _summed_ranges(stimuli, needs, canvas):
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
        f"{curve.black:.4g} to {curve.white:.4g}; lower their contrasts"
    )


def _corners(boxes: Sequence[Box]) -> Array:
    return np.array(boxes)[:, [[0, 1], [0, 3], [2, 1], [2, 3]]]


def _swing(need: Needs, background: float) -> tuple[float, float]:
    level = 0 if need.luminance is None else need.luminance - background
    return level - need.contrast * background, level + need.contrast * background


def _summed_ranges(
    stimuli: Sequence[Stimulus], needs: Sequence[Needs], canvas: Canvas
) -> Iterator[tuple[float, float]]:
    """The least and most cd/m² wherever two stimuli overlap."""
    parts = [
        (stimulus, need.box or _EVERYWHERE, _swing(need, canvas.background))
        for stimulus, need in zip(stimuli, needs, strict=True)
        if need.adds_up
    ]
    darkest = canvas.background + sum(min(0, swing[0]) for *_, swing in parts)
    brightest = canvas.background + sum(max(0, swing[1]) for *_, swing in parts)
    if canvas.curve.black <= darkest and brightest <= canvas.curve.white:
        return
    for (_, one, _), (_, other, _) in combinations(parts, 2):
        if shared := one.overlap(other):
            x, y = np.meshgrid(*np.linspace(shared[:2], shared[2:], _SAMPLES).T)
            places = np.stack([x, y], axis=-1)
            shares = [s.envelope(places) * box.contains(x, y) for s, box, _ in parts]
            low, high = np.tensordot(np.transpose([swing for *_, swing in parts]), shares, 1)
            yield canvas.background + low.min(), canvas.background + high.max()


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
