"""Measures what PsychoPy's stimuli ask of a monitor, since they cannot say so themselves."""

from collections.abc import Iterable

import numpy as np

from experiments.storage.headers import PICTURE
from stimuli.colorimetry import GUNS
from stimuli.display.base import Display
from stimuli.display.scene import Drawing, Scene
from stimuli.geometry import Array
from stimuli.library import Canvas
from stimuli.library.checks import range_problem
from stimuli.library.gamut import unlit_problem

_LEAST_CONTRAST = 1e-3  # less than this, or a smaller difference between guns, is rounding
_MOSTLY = 2 / 3


def drawn_colours(scenes: Iterable[Scene], display: Display) -> set[str]:
    """Find the kinds of colour that PsychoPy draws in some scenes; none, if all is grey."""
    kinds = set()
    for scene in scenes:
        drawings = _drawings(scene)
        if abs(np.diff(display.lights(Scene(1, drawings)))).max() > _LEAST_CONTRAST:
            kinds.add(PICTURE)
        if any(each.spaces and each.spaces.has_dkl for each in drawings):
            kinds.add("dkl")
    return kinds


def drawing_problems(scenes: Iterable[Scene], canvas: Canvas, display: Display) -> list[str]:
    """List why what PsychoPy draws in some scenes could not be shown truly."""
    problems: set[str | None] = set()
    ranges = []
    for scene in scenes:
        if len(lights := _lights_drawn(scene, canvas, display)):
            ranges += [lights.min(axis=0), lights.max(axis=0)]
        for drawing in _drawings(scene):
            problems.update(drawing.spaces.problems if drawing.spaces else ())
        unlit = unlit_problem("a PsychoPy stimulus in colour", GUNS, canvas.palette)
        if unlit and drawn_colours([scene], display):
            problems.add(unlit)
    if ranges:
        least = np.min(ranges, axis=0)
        problems.add(range_problem("a PsychoPy stimulus", least, np.max(ranges, axis=0), canvas))
    return sorted(filter(None, problems))


def _drawings(scene: Scene) -> tuple[Drawing, ...]:
    return tuple(item for item in scene.items if isinstance(item, Drawing))


def _lights_drawn(scene: Scene, canvas: Canvas, display: Display) -> Array:
    """Give the light of each pixel that PsychoPy changes, of shape (pixels, 3)."""
    others = tuple(item for item in scene.items if not isinstance(item, Drawing))
    beneath = display.lights(Scene(scene.background, others)).reshape(-1, 3)
    added = display.lights(scene).reshape(-1, 3) - beneath
    background = np.ones(3) * scene.background
    is_drawn = (abs(added) > _LEAST_CONTRAST * background).any(axis=1)
    added = added[is_drawn]
    curve = canvas.curve
    for gun, light in zip(added.T, background, strict=True):
        _allow_full_swing(gun, -light, curve.black - light)
        # On the monitor's mid grey, 1 passes its white by as much as −1 passes its black.
        if 2 * light <= (curve.white + curve.black) * (1 + _LEAST_CONTRAST):
            _allow_full_swing(gun, light, curve.white - light)
    return np.asarray(beneath[is_drawn] + added)


def _allow_full_swing(added: Array, full: float, limit: float) -> None:
    """Take a figure's −1 or 1 for the end of the gun's range, as PsychoPy means it.

    Nearly all of a figure's pixels beyond that end are at ±1 exactly. A gradient's are not, and it
    would be flattened there, so it is left to be refused.

    Args:
        added: The light that one gun adds at each pixel. It is changed in place.
        full: What it adds at −1, or at 1.
        limit: What it can add, in that direction.
    """
    is_full = np.isclose(added, full, rtol=_LEAST_CONTRAST)
    is_beyond = (added - limit) * full > 0
    is_within_full = is_full | (abs(added) < abs(full))  # two stimuli may add up to more
    if (is_full & is_beyond).sum() > _MOSTLY * is_beyond.sum():
        added[is_beyond & is_within_full] = limit
