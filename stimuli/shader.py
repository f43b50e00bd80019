"""Draws scenes with OpenGL 2.1.

The shader works out each pixel's luminance and looks its grey level up in the monitor's inverse
curve. The hardware gamma ramp is never touched, so nothing is left behind after a crash.
"""

import ctypes
from typing import Any

import numpy as np
from psychopy.visual.shaders import compileProgram
from pyglet import gl

from stimuli.geometry import Array, Screen
from stimuli.luminance import DITHER, LuminanceCurve
from stimuli.scene import Dots, Gabor, Mask, Scene

_VERTEX = """
#version 120
uniform vec2 half_size;
varying vec4 dot_shape;
void main() {
    gl_Position = vec4(gl_Vertex.xy / half_size, 0.0, 1.0);
    dot_shape = gl_MultiTexCoord0;
}
"""
_FRAGMENT = """
#version 120
uniform sampler2D inverse_curve, dither, mask;
uniform vec2 half_size, distance_px, luminance_range, luminances; // background, ink
uniform vec4 shape;
uniform vec2 wave;
varying vec4 dot_shape;
void main() {
    vec2 pixel = gl_FragCoord.xy - half_size;
    float luminance = luminances.x;
    %s
    float share = (luminance - luminance_range.x) / (luminance_range.y - luminance_range.x);
    float index = floor(clamp(share, 0.0, 1.0) * 65535.0 + 0.5);
    float row = floor(index / 256.0);
    vec2 level = texture2D(inverse_curve, (vec2(index - 256.0 * row, row) + 0.5) / 256.0).rg;
    float threshold = texture2D(dither, gl_FragCoord.xy / 16.0).r;
    gl_FragColor = vec4(vec3(level.r + step(threshold + 0.5 / 255.0, level.g) / 255.0), 1.0);
}
"""
_INK = "if (coverage <= 0.0) discard; luminance = mix(luminance, luminances.y, coverage);"
_LUMINANCE = {
    Scene: "",
    # shape: x, size, contrast, phase. GLSL's own asin is too rough, so Newton's method refines it.
    Gabor: """
        vec2 tangents = pixel / distance_px;
        vec2 sines = tangents / sqrt(1.0 + dot(tangents, tangents));
        vec2 angles = asin(sines);
        angles -= (sin(angles) - sines) / cos(angles);
        vec2 offset = degrees(angles) - vec2(shape.x, 0.0);
        if (max(abs(offset.x), abs(offset.y)) > shape.y / 2.0) discard;
        float envelope = exp(-18.0 * dot(offset, offset) / (shape.y * shape.y));
        luminance *= 1.0 + shape.z * envelope * cos(6.2831853 * fract(dot(offset, wave) - shape.w));
    """,
    # dot_shape: centre, radii.
    Dots: """
        float inside = 1.0 - length((pixel - dot_shape.xy) / dot_shape.zw);
        float coverage = min(inside * (dot_shape.z + dot_shape.w) / 2.0 + 0.5, 1.0);
    """
    + _INK,
    # shape: corner, size.
    Mask: "float coverage = texture2D(mask, (gl_FragCoord.xy - shape.xy) / shape.zw).r;" + _INK,
}
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], np.float32)
_SAMPLERS = ("inverse_curve", "dither", "mask")  # in the order of their texture units


class _Program:
    def __init__(self, luminance: str) -> None:
        self.handle = compileProgram(_VERTEX, _FRAGMENT % luminance)
        self._locations: dict[str, int] = {}
        gl.glUseProgram(self.handle)
        for unit, name in enumerate(_SAMPLERS):
            gl.glUniform1i(gl.glGetUniformLocation(self.handle, name.encode()), unit)

    def use(self, **uniforms: Any) -> None:
        gl.glUseProgram(self.handle)
        for name, values in uniforms.items():
            if name not in self._locations:
                self._locations[name] = gl.glGetUniformLocation(self.handle, name.encode())
            (gl.glUniform2f if len(values) == 2 else gl.glUniform4f)(self._locations[name], *values)


class Painter:
    """Needs a current GL context."""

    def __init__(self, screen: Screen, curve: LuminanceCurve) -> None:
        self._screen = screen
        self._half = np.divide(screen.size_px, 2)
        self._programs = {kind: _Program(code) for kind, code in _LUMINANCE.items()}
        for program in self._programs.values():
            limits = (curve.black, curve.white)
            program.use(
                half_size=self._half, distance_px=screen.distance_px, luminance_range=limits
            )
        self._textures = (gl.GLuint * len(_SAMPLERS))()
        gl.glGenTextures(len(_SAMPLERS), self._textures)
        whole, fraction = np.divmod(curve.inverse.reshape(256, 256), 256)
        self._upload("inverse_curve", np.stack([whole, fraction, fraction], axis=-1))
        self._upload("dither", DITHER)
        gl.glUseProgram(0)

    def draw(self, scene: Scene) -> None:
        gl.glViewport(0, 0, *self._screen.size_px)
        for feature in (gl.GL_DEPTH_TEST, gl.GL_SCISSOR_TEST, gl.GL_DITHER, gl.GL_BLEND):
            gl.glDisable(feature)
        for unit, texture in reversed(list(enumerate(self._textures))):
            gl.glActiveTexture(gl.GL_TEXTURE0 + unit)
            gl.glBindTexture(gl.GL_TEXTURE_2D, texture)
        self._programs[Scene].use(luminances=(scene.background, 0))
        gl.glRectf(*-self._half, *self._half)
        for item in scene.items:
            if isinstance(item, Gabor):
                self._gabor(item, scene.background)
                continue
            # Where soft edges overlap, the stronger one wins.
            gl.glEnable(gl.GL_BLEND)
            gl.glBlendEquation(gl.GL_MAX if item.luminance > scene.background else gl.GL_MIN)
            self._programs[type(item)].use(luminances=(scene.background, item.luminance))
            if isinstance(item, Dots):
                self._dots(item)
            else:
                self._mask(item)
            gl.glDisable(gl.GL_BLEND)
        gl.glUseProgram(0)

    def read_back(self) -> Array:
        """What has been drawn since the last flip: (height, width, 3), top row first."""
        width, height = self._screen.size_px
        pixels = np.empty((height, width, 4), np.uint8)
        gl.glReadBuffer(gl.GL_BACK)
        gl.glReadPixels(0, 0, width, height, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, _address(pixels))
        return pixels[::-1, :, :3]

    def _gabor(self, gabor: Gabor, background: float) -> None:
        shape = (gabor.x_deg, gabor.size_deg, gabor.contrast, gabor.phase)
        self._programs[Gabor].use(luminances=(background, 0), shape=shape, wave=gabor.wave)
        gl.glRectf(*gabor.box_px(self._screen).ravel())

    def _dots(self, dots: Dots) -> None:
        corners = dots.centres_px[:, None] + _SQUARE * (dots.radii_px[:, None] + 1.5)
        vertices = corners.astype(np.float32)
        shapes = np.repeat(np.hstack([dots.centres_px, dots.radii_px]).astype(np.float32), 4, 0)
        arrays = (gl.GL_VERTEX_ARRAY, gl.GL_TEXTURE_COORD_ARRAY)
        for array in arrays:
            gl.glEnableClientState(array)
        gl.glVertexPointer(2, gl.GL_FLOAT, 0, _address(vertices))
        gl.glTexCoordPointer(4, gl.GL_FLOAT, 0, _address(shapes))
        gl.glDrawArrays(gl.GL_QUADS, 0, len(shapes))
        for array in arrays:
            gl.glDisableClientState(array)

    def _mask(self, mask: Mask) -> None:
        corner, size = mask.corner(self._screen), mask.coverage.shape[::-1]
        self._upload("mask", mask.coverage[::-1])
        self._programs[Mask].use(shape=(*corner, *size))
        gl.glRectf(*(corner - self._half), *(corner + size - self._half))

    def _upload(self, sampler: str, image: Array) -> None:
        unit, pixels = _SAMPLERS.index(sampler), np.ascontiguousarray(image, np.uint8)
        gl.glActiveTexture(gl.GL_TEXTURE0 + unit)
        gl.glBindTexture(gl.GL_TEXTURE_2D, self._textures[unit])
        for scaling in (gl.GL_TEXTURE_MIN_FILTER, gl.GL_TEXTURE_MAG_FILTER):
            gl.glTexParameteri(gl.GL_TEXTURE_2D, scaling, gl.GL_NEAREST)
        gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 1)
        layout = gl.GL_RGB if pixels.ndim == 3 else gl.GL_LUMINANCE
        height, width = pixels.shape[:2]
        form = (layout, gl.GL_UNSIGNED_BYTE, _address(pixels))
        gl.glTexImage2D(gl.GL_TEXTURE_2D, 0, gl.GL_RGB8, width, height, 0, *form)
        gl.glActiveTexture(gl.GL_TEXTURE0)


def _address(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)
