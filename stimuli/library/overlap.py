"""The light that stimuli add up to where they overlap."""

from collections.abc import Iterator, Sequence

import numpy as np

from stimuli.geometry import Array, Box
from stimuli.library.stimulus import Canvas, Needs, Stimulus

_EVERYWHERE = Box(-60, -60, 60, 60)
_SAMPLES = 33  # along each side of an overlap
_MOST_SAMPLES = 257  # the same, to find where thin strokes cross
_GREY_LEVELS = 255


def summed_ranges(
    stimuli: Sequence[Stimulus], needs: Sequence[Needs], canvas: Canvas
) -> Iterator[tuple[Array, Array]]:
    """Find the range of each gun's light in each area where overlapping stimuli might be clipped.

    Each stimulus is tried only with those that it touches, so the work grows with their number.

    Args:
        stimuli: Stimuli that are on the screen together, in the order in which they are drawn.
        needs: The needs of each stimulus.
        canvas: The display.

    Yields:
        The least and the greatest light in one such area, each of shape (3,).
    """
    if all(need.opaque for need in needs[1:]) or all(_merges(need, canvas) for need in needs):
        return
    background = canvas.palette.background
    curve = canvas.curve
    swings = np.array([_swing(need, canvas) for need in needs])
    boxes = np.array([need.box or _EVERYWHERE for need in needs])
    # Each pair's shared box: (stimuli, stimuli, x and y).
    lows = np.maximum(boxes[:, None, :2], boxes[:, :2])
    highs = np.minimum(boxes[:, None, 2:], boxes[:, 2:])
    touches = (lows < highs).all(axis=2)
    darkest = background + touches @ np.minimum(swings[:, 0], 0)
    brightest = background + touches @ np.maximum(swings[:, 1], 0)
    is_outside = ((darkest < curve.black) | (brightest > curve.white)).any(axis=1)
    at_risk = (touches.sum(axis=1) > 1) & is_outside
    regions = {}
    for index in np.flatnonzero(at_risk):
        others = touches[index] & (np.arange(len(stimuli)) != index)
        region = Box(*lows[index, others].min(axis=0), *highs[index, others].max(axis=0))
        regions[region] = np.flatnonzero(
            ((boxes[:, :2] < region[2:]) & (boxes[:, 2:] > region[:2])).all(axis=1)
        )
    for region, present in regions.items():
        yield _range_in(region, [(stimuli[i], needs[i], swings[i]) for i in present], canvas)


def _merges(need: Needs, canvas: Canvas) -> bool:
    """Say whether it is dots, lines or letters whose clipping on each other makes no new hue."""
    if need.adds_up or need.colour:
        return False
    return isinstance(need.luminance, str) or not isinstance(canvas.palette.background, tuple)


def _swing(need: Needs, canvas: Canvas) -> Array:
    """Return the least and the most that a stimulus adds to each gun's light, of shape (2, 3)."""
    offset = np.zeros(3)
    if need.luminance is not None:
        offset += np.subtract(canvas.light(need.luminance, need.colour), canvas.palette.background)
    amplitude = need.contrast * np.abs(canvas.swing(need.colour)) if need.contrast else 0
    return np.array([offset - amplitude, offset + amplitude])


def _range_in(
    region: Box, parts: Sequence[tuple[Stimulus, Needs, Array]], canvas: Canvas
) -> tuple[Array, Array]:
    """Add the stimuli up in order, on a grid of places.

    Grey dots, lines and letters that fall on each other look like one, however they are clipped.
    So only the darkest and the brightest of them count at each place, on top of the others' sum.
    Coloured ones count in full.
    """
    samples = _SAMPLES
    if any(not (need.adds_up or _merges(need, canvas)) for _, need, _ in parts):
        longest_deg = max(region.right - region.left, region.top - region.bottom)
        finest_deg = min(need.finest_deg for _, need, _ in parts)
        samples = int(np.clip(2 * longest_deg / finest_deg, _SAMPLES, _MOST_SAMPLES))
    x, y = np.meshgrid(*np.linspace(region[:2], region[2:], samples).T)
    places = np.stack([x, y], axis=-1)
    summed = np.zeros((2, 3, *x.shape))  # the least and the most of each gun at each place
    sparse = np.zeros_like(summed)  # the same for dots, lines and letters
    beneath = np.zeros_like(summed)  # the same for those of them to which later ones add
    for stimulus, need, swing in parts:
        share = stimulus.envelope(places) * (need.box or _EVERYWHERE).contains(x, y)
        added = swing[..., None, None] * share
        if need.adds_up:
            if need.opaque:
                summed *= 1 - share
                sparse *= 1 - share
                beneath *= 1 - share
            summed += added
            continue
        if need.opaque:  # where its strokes fall, nothing before it is left
            added = added - (summed + beneath) * share
        elif not _merges(need, canvas):
            added = added + sparse * share
        sparse = np.array([np.minimum(sparse[0], added[0]), np.maximum(sparse[1], added[1])])
        if not _merges(need, canvas):
            beneath += sparse * (share > 0)
            sparse *= share == 0
    sparse += beneath
    # A black ring around a Gabor meets the envelope's last trace, which no grey level could show.
    grey_level = (canvas.curve.white - canvas.curve.black) / _GREY_LEVELS
    background = canvas.palette.background
    low = background + summed[0].min(axis=(1, 2))
    high = background + summed[1].max(axis=(1, 2))
    sparse_low = background + (summed + sparse)[0].min(axis=(1, 2))
    sparse_high = background + (summed + sparse)[1].max(axis=(1, 2))
    return (
        np.where(sparse_low < canvas.curve.black - grey_level, sparse_low, low),
        np.where(sparse_high > canvas.curve.white + grey_level, sparse_high, high),
    )
