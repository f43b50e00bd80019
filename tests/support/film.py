"""Every frame of psilab's real window, for a test to watch at its own pace.

python -m support.film COMMAND ...

A test that looks at the screen misses whatever comes and goes while the computer does other work.
It can also see a frame before psilab has noted its time, and so answer too early. A frame therefore
joins the film only when psilab next flips or waits.
"""

import struct
import threading
import time
import zlib
from pathlib import Path

import numpy as np

FILM = "film.bin"
PATIENCE_S = 180  # only a process that is stuck takes so long
_HEADER = struct.Struct("diii")  # the time, the height, the width and the bytes that follow


class Film:
    """The frames that a process has shown, in order, without repeats.

    Attributes:
        picture: The grey levels of the frame that was watched last.
        time: When that was shown, on `time.perf_counter`.
    """

    def __init__(self, file, process):
        self._file = file
        self._process = process
        self.picture = None
        self.time = None

    def advance(self):
        """Wait for the next frame, and say whether there is one. If not, the process has ended."""
        if (header := self._read(_HEADER.size)) is None:
            return False
        shown, height, width, size = _HEADER.unpack(header)
        if (packed := self._read(size)) is None:
            return False
        rows = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(height, width)
        self.picture = rows[::-1]  # OpenGL's rows run upward
        self.time = shown
        return True

    def until(self, condition):
        """Give the first frame that meets the condition, from the one that was watched last."""
        deadline = time.monotonic() + PATIENCE_S
        while self.picture is None or not condition(self.picture):
            assert self.advance(), self._process.stderr.read()
            assert time.monotonic() < deadline, stopped(self._process)
        return self.picture

    def stretch(self, condition):
        """Give the next run of frames that meet the condition, each with its time."""
        self.until(condition)
        frames = []
        while condition(self.picture):
            frames.append((self.time, self.picture))
            assert self.advance(), self._process.stderr.read()
        return frames

    def _read(self, size):
        content = b""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            has_ended = self._process.poll() is not None
            content += self._file.read(size - len(content))
            if len(content) == size:
                return content
            if has_ended:
                return None
            assert time.monotonic() < deadline, stopped(self._process)
            time.sleep(0.005)


def stopped(process):
    """Stop one that is stuck, and give what it has said."""
    process.terminate()
    return f"It was stuck, after: {process.communicate(timeout=PATIENCE_S)[1]}"


def shoot(file):
    """Film this process's window. Call it after anything else that wraps the window's flip."""
    import pyglet

    pyglet.options["debug_gl"] = False  # as PsychoPy sets it, before the window is imported
    from pyglet import gl, window

    swap = window.Window.flip
    sleep = time.sleep
    waiting = []
    last = np.zeros(0)

    def release():
        while waiting:
            shown, pixels = waiting.pop(0)
            packed = zlib.compress(pixels, 1)
            file.write(_HEADER.pack(shown, *pixels.shape, len(packed)) + packed)
            file.flush()

    def flip(self):
        nonlocal last
        release()
        pixels = np.empty((self.height, self.width, 4), np.uint8)
        size = (self.width, self.height)
        gl.glReadPixels(0, 0, *size, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, pixels.ctypes.data)
        grey = np.ascontiguousarray(pixels[..., 0])
        is_new = not np.array_equal(grey, last)
        last = grey
        swap(self)
        if is_new:
            waiting.append((time.perf_counter(), grey))

    def wait(seconds):
        until = time.perf_counter() + seconds
        if threading.current_thread() is threading.main_thread():
            release()
        sleep(max(0, until - time.perf_counter()))

    window.Window.flip = flip
    time.sleep = wait


if __name__ == "__main__":
    from experiments.cli import main

    with Path(FILM).open("ab") as film:
        shoot(film)
        main()
