"""A display whose clock, dropped frames and key presses are in the test's hands."""

import gc
import math

from stimuli.display.base import Display, Press
from stimuli.display.scene import Bitmap, Dots, Wave


def is_stimulus(scene):
    return any(
        isinstance(item, Wave) or (isinstance(item, Dots) and len(item.centres_px) > 1)
        for item in scene.items
    )


class Scanout:
    """A monitor's beat, behind a driver that lets `queue` frames wait while the flip returns."""

    def __init__(self, rate_hz, queue=0, variable=False):
        self.period, self.queue, self.variable, self.shown = 1 / rate_hz, queue, variable, [0.0]

    def submit(self, now):
        """Give the time at which a flip that is asked for now returns."""
        beat = (math.floor(now / self.period + 1e-6) + 1) * self.period
        self.shown.append(max(now if self.variable else beat, self.shown[-1] + self.period))
        return max(now, self.shown[-1] - self.queue * self.period)


class VirtualDisplay(Display):
    """A display that draws nothing and never waits: time jumps to the next refresh or deadline.

    Args:
        size_px: The width and height that it claims.
        refresh_hz: The rate at which its flips come.
    """

    def __init__(self, size_px, refresh_hz):
        self.size_px = size_px
        self.refresh_hz = refresh_hz
        self.time = 0.0

    def prepare(self, screen, curve):
        return []

    def now(self):
        return self.time

    def sleep(self, until):
        self.time = max(self.time, until)

    def flip(self, scene):
        self.time = (math.floor(self.time * self.refresh_hz + 1e-6) + 1) / self.refresh_hz
        return self.time

    def presses(self, until):
        self.sleep(until)
        return []


class Rig(VirtualDisplay):
    """Its subject leaves every screen of text, and answers each stimulus as `script` says.

    script(stimulus number) gives (seconds from the stimulus's onset, key) pairs.
    """

    def __init__(self, script=None, drop=(), refresh_hz=60, size_px=(1280, 720), synced=True):
        super().__init__(size_px, refresh_hz)
        self.script = script or (lambda number: [(1.3, "left")])
        self.drop, self.synced = drop, synced
        self.idle_keys = ["space", "r", "up"]
        self.flips, self.queue, self.texts, self.pointer_log = [], [], [], []
        self.stimuli = self.frame = 0
        self.during_stimulus = lambda: None
        self.collected = False

    def __call__(self, screen):
        return self

    def flip(self, scene):
        moving = is_stimulus(scene)
        self.frame = self.frame + 1 if moving else 0
        self.stimuli += self.frame == 1
        if self.frame == 5 and self.stimuli in self.drop:
            self.time += 1 / self.refresh_hz
        if self.synced:
            super().flip(scene)
        else:
            self.time += 0.002
        if moving:
            self.collected |= gc.isenabled()
            self.during_stimulus()
        if self.frame == 1:
            self.queue += [Press(self.time + t, key) for t, key in self.script(self.stimuli)]
        self.texts += [item for item in scene.items if isinstance(item, Bitmap)]
        self.flips.append((self.time, scene))
        return self.time

    def presses(self, until):
        self.queue.sort(key=lambda press: press.time)
        if self.queue and self.queue[0].time <= max(until, self.time):
            self.sleep(self.queue[0].time)
            return [self.queue.pop(0)]
        if until == math.inf:
            self.time += 1
            assert self.time < 5000, "the session waits for a key that never comes"
            return [Press(self.time, key) for key in self.idle_keys]
        return super().presses(until)

    def pointer(self, visible):
        self.pointer_log.append((self.time, visible))


class BeatingRig(Rig):
    """Its subject sees each frame when the scanout shows it, and leaves a text after 3 s."""

    def __init__(self, script=None, queue=0, variable=False, drawing_s=0.001, refresh_hz=60):
        super().__init__(script, refresh_hz=refresh_hz)
        self.scanout = Scanout(refresh_hz, queue, variable)
        self.drawing_s = drawing_s
        self.reading_since = math.inf

    def flip(self, scene):
        returns = self.scanout.submit(self.time + self.drawing_s)
        self.synced, self.time = False, self.scanout.shown[-1] - 0.002  # so it lands on that time
        super().flip(scene)
        self.time = returns
        text = any(
            isinstance(item, Bitmap) and len({*item.coverage.shape}) > 1 for item in scene.items
        )
        self.reading_since = min(self.reading_since, returns) if text else math.inf
        return returns

    def presses(self, until):
        assert self.time < 5000, "the session waits for something that never comes"
        if self.time > self.reading_since + 3:
            self.reading_since = self.time
            return [Press(self.time, key) for key in self.idle_keys]
        return super().presses(until)
