"""The light that stimuli add up to where they overlap."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stimuli.geometry import Array, Box
from stimuli.library.stimulus import Canvas, Figure, Needs, Stimulus

_EVERYWHERE = Box(-60, -60, 60, 60)
_SAMPLES = 33  # along each side of an overlap
_MOST_SAMPLES = 257  # the same, to find where thin strokes cross
_GREY_LEVELS = 255
_TRACE = 0.01  # of a stimulus's full contrast; less than this does not count as an overlap


class Sum(NamedTuple):
    """The light in one area where stimuli overlap.

    Attributes:
        least: The least light of each gun, of shape (3,).
        most: The greatest, of the same shape.
        stimuli: Those that meet where the light is furthest out of the monitor's range.
    """

    least: Array
    most: Array
    stimuli: list[Stimulus]


def overlap(first: tuple[Stimulus, Needs], second: tuple[Stimulus, Needs]) -> bool:
    """Say whether two stimuli, each given with its needs, can fall on the same place."""
    one, other = (need.box or _EVERYWHERE for _, need in (first, second))
    region = Box(*map(max, one[:2], other[:2]), *map(min, one[2:], other[2:]))
    if region.left >= region.right or region.bottom >= region.top:
        return False
    x, y = _grid(region, min(first[1].finest_deg, second[1].finest_deg))
    places = np.stack([x, y], axis=-1)
    return bool((np.minimum(first[0].envelope(places), second[0].envelope(places)) > _TRACE).any())


def tinted_greys(
    stimuli: Sequence[Stimulus], needs: Sequence[Needs], canvas: Canvas
) -> Iterator[tuple[Figure, Stimulus]]:
    """Find the grey figures that would take on a colour by adding to a figure under them.

    A figure that states `opaque` has said what is meant, and is not among them.

    Args:
        stimuli: Stimuli that are on the screen together, in the order in which they are drawn.
        needs: The needs of each stimulus.
        canvas: The display.

    Yields:
        A grey figure, and the one that it lies on.
    """
    is_on_colour = isinstance(canvas.palette.background, tuple)
    beneath: list[tuple[Stimulus, Needs]] = []  # figures that differ in hue from the background
    for stimulus, need in zip(stimuli, needs, strict=True):
        if isinstance(stimulus, Figure) and stimulus.colour is None and stimulus.opaque is None:
            for under in beneath:
                look_like_one = _merges(need, canvas) and _merges(under[1], canvas)
                if not look_like_one and overlap(under, (stimulus, need)):
                    yield stimulus, under[0]
        if need.luminance is not None and (need.colour or is_on_colour):
            beneath.append((stimulus, need))


def summed_ranges(
    stimuli: Sequence[Stimulus], needs: Sequence[Needs], canvas: Canvas
) -> Iterator[Sum]:
    """Find the range of each gun's light in each area where overlapping stimuli might be clipped.

    Each stimulus is tried only with those that it touches, so the work grows with their number.

    Args:
        stimuli: Stimuli that are on the screen together, in the order in which they are drawn.
        needs: The needs of each stimulus.
        canvas: The display.

    Yields:
        The light in one such area.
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


def _range_in(region: Box, parts: Sequence[tuple[Stimulus, Needs, Array]], canvas: Canvas) -> Sum:
    """Add the stimuli up in order, on a grid of places.

    Grey dots, lines and letters that fall on each other look like one, however they are clipped.
    So only the darkest and the brightest of them count at each place, on top of the others' sum.
    Coloured ones count in full.
    """
    finest_deg = np.inf
    if any(not (need.adds_up or _merges(need, canvas)) for _, need, _ in parts):
        finest_deg = min(need.finest_deg for _, need, _ in parts)
    x, y = _grid(region, finest_deg)
    places = np.stack([x, y], axis=-1)
    summed = np.zeros((2, 3, *x.shape))  # the least and the most of each gun at each place
    sparse = np.zeros_like(summed)  # the same for dots, lines and letters
    beneath = np.zeros_like(summed)  # the same for those of them to which later ones add
    shares = []
    for stimulus, need, swing in parts:
        share = stimulus.envelope(places) * (need.box or _EVERYWHERE).contains(x, y)
        shares.append(share)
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
    middle = (canvas.curve.black + canvas.curve.white) / 2
    light = np.reshape(background, (-1, 1, 1)) + summed + sparse
    worst = abs(light - middle).max(axis=(0, 1)).argmax()
    return Sum(
        np.where(sparse_low < canvas.curve.black - grey_level, sparse_low, low),
        np.where(sparse_high > canvas.curve.white + grey_level, sparse_high, high),
        [part[0] for part, share in zip(parts, shares, strict=True) if share.flat[worst]],
    )


def _grid(region: Box, finest_deg: float) -> tuple[Array, Array]:
    """Give the x and y of places in a region, close enough to find a stroke of this width."""
    longest_deg = max(region.right - region.left, region.top - region.bottom)
    samples = int(np.clip(2 * longest_deg / finest_deg, _SAMPLES, _MOST_SAMPLES))
    x, y = np.meshgrid(*np.linspace(region[:2], region[2:], samples).T)
    return x, y
