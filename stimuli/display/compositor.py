"""Draws scenes with OpenGL 2.1.

Items add up in a float buffer that is linear in each gun's light. One last pass looks each gun's
level up in its inverse curve, and dithers. The hardware gamma ramp is never touched, so
nothing is left behind after a crash.

Most of a frame is blank, so only the regions that items cover are added up and corrected. The rest
is filled with one corrected tile of the dither pattern. Every pixel of the back buffer is written
in every frame, since a driver may hand back any buffer after a swap.
"""

import ctypes
import itertools
import operator
from functools import cached_property
from typing import Any

import numpy as np
from psychopy.visual.shaders import compileProgram
from pyglet import gl

from stimuli.display.batches import Rectangles, Waves, address, draw_modulation, draw_quads
from stimuli.display.regions import Region, region_of, regions_to_correct, whole_screen
from stimuli.display.scene import Bitmap, Dots, Drawing, Grains, Scene, Wave
from stimuli.display.shaders import FRAGMENTS, INVERSES, SAMPLERS, VERTEX, VERTICES
from stimuli.errors import DisplayError
from stimuli.geometry import Array, Screen
from stimuli.luminance import DITHER, Light, LuminanceCurve, by_gun

_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], np.float32)
_BITMAPS_KEPT = 512
_BITMAP_BYTES_KEPT = 2**29
_SETTERS = {2: gl.glUniform2f, 3: gl.glUniform3f, 4: gl.glUniform4f}


class _Program:
    """One compiled pair of shaders, by its name in FRAGMENTS."""

    def __init__(self, name: str) -> None:
        self._handle = compileProgram(VERTICES.get(name, VERTEX), FRAGMENTS[name])
        self._locations: dict[str, int] = {}
        gl.glUseProgram(self._handle)
        for unit, sampler in enumerate(SAMPLERS):
            gl.glUniform1i(gl.glGetUniformLocation(self._handle, sampler.encode()), unit)

    def use(self, **uniforms: Any) -> None:
        gl.glUseProgram(self._handle)
        for name, value in uniforms.items():
            if name not in self._locations:
                self._locations[name] = gl.glGetUniformLocation(self._handle, name.encode())
            if isinstance(value, tuple):
                _SETTERS[len(value)](self._locations[name], *value)
            else:
                gl.glUniform1f(self._locations[name], value)


class _Texture:
    def __init__(self, image: Array, stored_as: int) -> None:
        self.image = image
        self.handle = gl.GLuint()
        gl.glGenTextures(1, ctypes.byref(self.handle))
        self.bind("picture")
        for scaling in (gl.GL_TEXTURE_MIN_FILTER, gl.GL_TEXTURE_MAG_FILTER):
            gl.glTexParameteri(gl.GL_TEXTURE_2D, scaling, gl.GL_NEAREST)
        gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 1)
        is_bytes = stored_as == gl.GL_RGB8
        pixels = np.ascontiguousarray(image, np.uint8 if is_bytes else np.float32)
        gl_type = gl.GL_UNSIGNED_BYTE if is_bytes else gl.GL_FLOAT
        layout = gl.GL_RGB if pixels.ndim == 3 else gl.GL_LUMINANCE
        height, width = pixels.shape[:2]
        gl.glTexImage2D(
            gl.GL_TEXTURE_2D, 0, stored_as, width, height, 0, layout, gl_type, address(pixels)
        )

    def replace(self, image: Array) -> None:
        """Write another grey image of the same shape over this one, and bind it as the picture."""
        self.bind("picture")
        if image is not self.image:
            self.image = image
            pixels = np.ascontiguousarray(image, np.float32)
            area = (0, 0, *pixels.shape[::-1])
            gl.glTexSubImage2D(
                gl.GL_TEXTURE_2D, 0, *area, gl.GL_LUMINANCE, gl.GL_FLOAT, address(pixels)
            )

    def delete(self) -> None:
        gl.glDeleteTextures(1, ctypes.byref(self.handle))

    def bind(self, sampler: str) -> None:
        gl.glActiveTexture(gl.GL_TEXTURE0 + SAMPLERS.index(sampler))
        gl.glBindTexture(gl.GL_TEXTURE_2D, self.handle)


class _FloatBuffer:
    def __init__(self, size_px: tuple[int, int]) -> None:
        self.texture = _Texture(np.zeros(size_px[::-1], np.float32), gl.GL_RGBA32F_ARB)
        self._handle = gl.GLuint()
        gl.glGenFramebuffersEXT(1, ctypes.byref(self._handle))
        self.bind()
        target = gl.GL_FRAMEBUFFER_EXT
        gl.glFramebufferTexture2DEXT(
            target, gl.GL_COLOR_ATTACHMENT0_EXT, gl.GL_TEXTURE_2D, self.texture.handle, 0
        )
        if gl.glCheckFramebufferStatusEXT(target) != gl.GL_FRAMEBUFFER_COMPLETE_EXT:
            raise DisplayError("the graphics card has no float buffers; update its driver")

    def bind(self) -> None:
        gl.glBindFramebufferEXT(gl.GL_FRAMEBUFFER_EXT, self._handle)

    def clear(self, value: float) -> None:
        self.bind()
        gl.glClearColor(value, value, value, 0)
        gl.glClear(gl.GL_COLOR_BUFFER_BIT)


class Compositor:
    """Draws scenes into the back buffer of the current GL context.

    Args:
        screen: The geometry of that buffer.
        curve: The luminance curve to correct for.

    Raises:
        DisplayError: If the graphics card has no float buffers.
    """

    def __init__(self, screen: Screen, curve: LuminanceCurve) -> None:
        self._screen = screen
        self._dot_corners = _SQUARE  # repeated for as many dots as any scene has had
        self._programs = {name: _Program(name) for name in FRAGMENTS}
        for program in self._programs.values():
            program.use(
                size_px=screen.size_px,
                distance_px=tuple(screen.distance_px),
                luminance_range=(curve.black, curve.white),
            )
        self._inverses = [_inverse_texture(inverse) for inverse in curve.inverses]
        self._guns_alike = curve.guns_alike
        self._waves = Waves(screen)
        self._dither = _Texture(DITHER, gl.GL_RGB8)
        self._whole_screen = whole_screen(screen)
        self._sum = _FloatBuffer(screen.size_px)
        self._regions = [self._whole_screen]  # those of the last scene's items
        self._covered = Rectangles(self._regions)  # outside these regions, the sum is 0
        self._zero = _Texture(np.zeros((1, 1)), gl.GL_LUMINANCE32F_ARB)
        self._tile = _FloatBuffer((len(DITHER), len(DITHER)))
        self._tile_shows: tuple[Light, _Program] | None = None
        self._bitmaps: dict[int, _Texture] = {}  # by the array's id, least recently used first
        self._grains: list[_Texture] = []  # one for each patch of grains in a scene

    def draw(self, scene: Scene) -> None:
        """Draw a scene, corrected and dithered."""
        self._add_up(scene)
        gl.glDisable(gl.GL_BLEND)
        self._dither.bind("dither")
        # One lookup for each pixel is quicker than three, and serves for most scenes.
        is_grey = self._guns_alike and scene.is_grey
        correction = self._programs["grey correction" if is_grey else "colour correction"]
        for sampler, inverse in zip(INVERSES[: 1 if is_grey else 3], self._inverses, strict=False):
            inverse.bind(sampler)
        if (scene.background, correction) != self._tile_shows:
            self._correct_tile(scene.background, correction)
        gl.glBindFramebufferEXT(gl.GL_FRAMEBUFFER_EXT, 0)
        if self._covered.regions != [self._whole_screen]:
            self._tile.texture.bind("picture")
            self._programs["blank"].use()
            gl.glRectf(*self._whole_screen)
        self._sum.texture.bind("picture")
        correction.use()
        self._covered.draw()
        gl.glUseProgram(0)

    def levels(self, scene: Scene) -> Array:
        """Draw a scene, and read it back as uint8 of shape (rows from the top, columns, 3)."""
        self.draw(scene)
        gl.glReadBuffer(gl.GL_BACK)
        return self._read(np.uint8, gl.GL_UNSIGNED_BYTE)[..., :3]

    def lights(self, scene: Scene) -> Array:
        """Return a scene's light before any clipping, of shape (rows from the top, columns, 3)."""
        self._add_up(scene)
        return np.asarray(scene.background + self._read(np.float32, gl.GL_FLOAT)[..., :3])

    def load(self, bitmap: Bitmap) -> _Texture:
        """Send a bitmap to the graphics card, unless it is there, and return its texture."""
        key = id(bitmap.coverage)  # the texture holds the array, so no other can take this id
        texture = self._bitmaps.pop(key, None)
        if texture is None:
            self._make_room()
            in_colour = bitmap.coverage.ndim == 3
            stored_as = gl.GL_RGB32F_ARB if in_colour else gl.GL_LUMINANCE32F_ARB
            texture = _Texture(bitmap.coverage, stored_as)
        self._bitmaps[key] = texture
        return texture

    def _make_room(self) -> None:
        kept = sum(texture.image.nbytes for texture in self._bitmaps.values())
        while len(self._bitmaps) >= _BITMAPS_KEPT or kept > _BITMAP_BYTES_KEPT:
            oldest = self._bitmaps.pop(next(iter(self._bitmaps)))
            kept -= oldest.image.nbytes
            oldest.delete()

    def _add_up(self, scene: Scene) -> None:
        self._reset_gl_state()
        self._clear_sum()
        gl.glEnable(gl.GL_BLEND)
        background = scene.background
        regions: list[Region] = []
        patches = itertools.count()
        for kind, run in itertools.groupby(scene.items, type):
            items: list[Any] = list(run)
            if issubclass(kind, Wave):
                self._programs["wave"].use()
                _blend(gl.GL_ONE, gl.GL_ONE)
                regions += self._waves.draw(items, background)
            elif issubclass(kind, Grains):
                regions += [self._add_grains(item, next(patches), background) for item in items]
            else:
                regions += [self._add_figure(item, background) for item in items]
        if regions != self._regions:
            self._regions = regions
            self._covered = Rectangles(regions_to_correct(regions))

    def _add_figure(self, item: Dots | Bitmap | Drawing, background: Light) -> Region:
        region = region_of(item, self._screen)
        if isinstance(item, Dots):
            self._add_dots(item, region, background)
        elif isinstance(item, Bitmap):
            self._add_bitmap(item, region, background)
        else:
            self._add_drawing(item, region, background)
        return region

    def _clear_sum(self) -> None:
        if self._covered.regions == [self._whole_screen]:
            self._sum.clear(0)
            return
        self._sum.bind()
        gl.glDisable(gl.GL_BLEND)
        self._programs["fill"].use(amplitude=(0, 0, 0))
        self._covered.draw()

    def _correct_tile(self, background: Light, correction: _Program) -> None:
        """Correct the background on the card too, or rounding could show a region's edge."""
        self._tile.bind()
        self._zero.bind("picture")
        correction.use(background=by_gun(background))
        gl.glRectf(*self._whole_screen)
        self._tile_shows = (background, correction)

    def _reset_gl_state(self) -> None:
        """PsychoPy leaves its own state behind after a flip or a stimulus."""
        gl.glViewport(0, 0, *self._screen.size_px)
        for feature in (gl.GL_DEPTH_TEST, gl.GL_SCISSOR_TEST, gl.GL_DITHER):
            gl.glDisable(feature)
        gl.glEnable(gl.GL_BLEND)

    def _add_grains(self, grains: Grains, number: int, background: Light) -> Region:
        values = grains.values
        if number == len(self._grains):
            self._grains.append(_Texture(values, gl.GL_LUMINANCE32F_ARB))
        elif self._grains[number].image.shape != values.shape:
            self._grains[number].delete()
            self._grains[number] = _Texture(values, gl.GL_LUMINANCE32F_ARB)
        self._grains[number].replace(values)
        self._programs["grains"].use()
        _blend(gl.GL_ONE, gl.GL_ONE)
        amplitude = by_gun(background if grains.swing is None else grains.swing, grains.contrast)
        return draw_modulation(
            grains.aperture, values.shape[::-1], amplitude, grains.grain_deg, self._screen
        )

    def _add_dots(self, dots: Dots, region: Region, background: Light) -> None:
        """Put the dots' joint coverage into alpha, and then add them all with one fill."""
        if not len(dots.centres_px):
            return
        vertices = dots.ellipses.repeat(4, axis=0)
        if len(self._dot_corners) < len(vertices):
            self._dot_corners = np.tile(_SQUARE, (len(vertices), 1))
        self._programs["dot coverage"].use()
        _blend(gl.GL_ONE, gl.GL_ONE)
        gl.glBlendEquationSeparate(gl.GL_FUNC_ADD, gl.GL_MAX)
        draw_quads(vertices, self._dot_corners)
        gl.glBlendEquation(gl.GL_FUNC_ADD)
        self._programs["fill"].use(amplitude=_above(dots.luminance, background))
        _blend(gl.GL_DST_ALPHA, gl.GL_ONE_MINUS_DST_ALPHA if dots.opaque else gl.GL_ONE)
        gl.glRectf(*region)

    def _add_bitmap(self, bitmap: Bitmap, region: Region, background: Light) -> None:
        left, bottom = bitmap.corner_px
        height, width = bitmap.coverage.shape[:2]
        self.load(bitmap).bind("picture")
        self._programs["bitmap"].use(
            place=(left, bottom, width, height), amplitude=_above(bitmap.luminance, background)
        )
        _blend(gl.GL_ONE, gl.GL_ONE_MINUS_SRC_ALPHA if bitmap.opaque else gl.GL_ONE)
        gl.glRectf(*region)

    def _add_drawing(self, drawing: Drawing, region: Region, background: Light) -> None:
        """PsychoPy paints on its own mid grey, and what differs from that is added."""
        self._psychopy_buffer.clear(0.5)
        gl.glUseProgram(0)
        gl.glActiveTexture(gl.GL_TEXTURE0)
        gl.glBindTexture(gl.GL_TEXTURE_2D, 0)
        gl.glBlendFunc(gl.GL_SRC_ALPHA, gl.GL_ONE_MINUS_SRC_ALPHA)
        drawing.draw()
        self._reset_gl_state()
        self._sum.bind()
        self._psychopy_buffer.texture.bind("picture")
        self._programs["drawing"].use(amplitude=by_gun(background), grey=drawing.is_grey)
        _blend(gl.GL_ONE, gl.GL_ONE)
        gl.glRectf(*region)

    @cached_property
    def _psychopy_buffer(self) -> _FloatBuffer:
        return _FloatBuffer(self._screen.size_px)

    def _read(self, dtype: type, gl_type: int) -> Array:
        pixels: Array = np.empty((*self._screen.size_px[::-1], 4), dtype)
        gl.glReadPixels(0, 0, *self._screen.size_px, gl.GL_RGBA, gl_type, address(pixels))
        return pixels[::-1]


def _inverse_texture(inverse: Array) -> _Texture:
    whole, fraction = np.divmod(inverse.reshape(256, 256), 256)
    return _Texture(np.stack([whole, fraction, fraction], axis=-1), gl.GL_RGB8)


def _above(light: Light, background: Light) -> tuple[float, ...]:
    return tuple(map(operator.sub, by_gun(light), by_gun(background)))


def _blend(source: int, destination: int) -> None:
    """Set the colour's blend factors. Alpha is left at 0, ready for the next dots."""
    gl.glBlendFuncSeparate(source, destination, gl.GL_ZERO, gl.GL_ZERO)
