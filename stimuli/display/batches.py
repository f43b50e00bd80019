"""Draws many rectangles or modulations with one call, since each call from Python is slow."""

import ctypes
from collections.abc import Sequence

import numpy as np
from pyglet import gl

from stimuli.display.regions import Region, aperture_region
from stimuli.display.scene import Aperture, Wave
from stimuli.geometry import Array, Screen
from stimuli.luminance import Light, by_gun

_FEW = 6  # so many are quicker drawn one by one
_CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]  # of a region


class Rectangles:
    """Regions that are filled together, by whichever program is in use.

    Attributes:
        regions: The regions.
    """

    def __init__(self, regions: list[Region]) -> None:
        self.regions = regions
        if len(regions) > _FEW:
            self._corners = np.ascontiguousarray(np.array(regions, np.float32)[:, _CORNERS])

    def draw(self) -> None:
        """Fill them all."""
        if len(self.regions) > _FEW:
            draw_quads(self._corners)
            return
        for region in self.regions:
            gl.glRectf(*region)


class Waves:
    """Draws waves with the "wave" program, and keeps what stays the same from frame to frame.

    Args:
        screen: The screen's geometry.
    """

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._apertures: list[Aperture] = []
        self._regions: list[Region] = []

    def draw(self, waves: Sequence[Wave], background: Light) -> list[Region]:
        """Draw waves on a background, and return the region of each."""
        if len(waves) <= _FEW:
            return [
                draw_modulation(
                    wave.aperture,
                    wave.cycles_a_degree,
                    by_gun(background if wave.swing is None else wave.swing, wave.contrast),
                    wave.phase,
                    self._screen,
                )
                for wave in waves
            ]
        self._place([wave.aperture for wave in waves])
        numbers = [(w.frequency_c_deg, w.orientation_deg, w.contrast, w.phase) for w in waves]
        frequency, orientation, contrast, phase = np.array(numbers).T[..., None]
        swings = [background if wave.swing is None else wave.swing for wave in waves]
        distinct = swings[:1] if len(set(swings)) == 1 else swings
        angle = np.radians(orientation)
        self._patterns[..., 2] = frequency * np.cos(angle)
        self._patterns[..., 3] = frequency * np.sin(angle)
        self._strengths[..., :3] = (contrast * [by_gun(swing) for swing in distinct])[:, None]
        self._strengths[..., 3] = phase
        draw_quads(self._corners, self._envelopes, self._patterns, self._strengths)
        return self._regions

    def _place(self, apertures: list[Aperture]) -> None:
        if apertures == self._apertures:
            return
        self._apertures = apertures
        self._regions = [aperture_region(aperture, self._screen) for aperture in apertures]
        self._corners = np.ascontiguousarray(np.array(self._regions, np.float32)[:, _CORNERS])
        # Each has the shape (waves, corners, 4).
        arrays = np.zeros((3, len(apertures), 4, 4), np.float32)
        self._envelopes, self._patterns, self._strengths = arrays
        self._envelopes[:] = [[_envelope(aperture)] for aperture in apertures]
        self._patterns[..., :2] = [[_shape(aperture)] for aperture in apertures]


def draw_modulation(
    aperture: Aperture,
    pattern: tuple[float, ...],
    amplitude: tuple[float, float, float],
    phase_or_grain: float,
    screen: Screen,
) -> Region:
    """Draw one wave or one patch of grains, with its program in use, and return its region."""
    region = aperture_region(aperture, screen)
    gl.glMultiTexCoord4f(gl.GL_TEXTURE0, *_envelope(aperture))
    gl.glMultiTexCoord4f(gl.GL_TEXTURE1, *_shape(aperture), *pattern)
    gl.glMultiTexCoord4f(gl.GL_TEXTURE2, *amplitude, phase_or_grain)
    gl.glRectf(*region)
    return region


def draw_quads(vertices: Array, *coordinates: Array) -> None:
    """Draw quadrilaterals from contiguous float32 arrays, whose last axis is for one corner.

    Args:
        vertices: Each corner's vertex.
        coordinates: Each corner's coordinates, for each texture unit in turn.
    """
    gl.glBindBuffer(gl.GL_ARRAY_BUFFER, 0)
    gl.glPushClientAttrib(gl.GL_CLIENT_VERTEX_ARRAY_BIT)
    gl.glEnableClientState(gl.GL_VERTEX_ARRAY)
    gl.glVertexPointer(vertices.shape[-1], gl.GL_FLOAT, 0, address(vertices))
    for unit, array in enumerate(coordinates):
        gl.glClientActiveTexture(gl.GL_TEXTURE0 + unit)
        gl.glEnableClientState(gl.GL_TEXTURE_COORD_ARRAY)
        gl.glTexCoordPointer(array.shape[-1], gl.GL_FLOAT, 0, address(array))
    gl.glDrawArrays(gl.GL_QUADS, 0, vertices.size // vertices.shape[-1])
    gl.glPopClientAttrib()


def address(array: Array) -> ctypes.c_void_p:
    """Point OpenGL at an array's memory."""
    return ctypes.c_void_p(array.ctypes.data)


def _envelope(aperture: Aperture) -> tuple[float, float, float, float]:
    return aperture.x_deg, aperture.y_deg, aperture.size_deg, aperture.edge_deg


def _shape(aperture: Aperture) -> tuple[float, float]:
    return aperture.shape == "gaussian", aperture.shape == "circle"
