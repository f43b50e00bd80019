"""A full-screen PsychoPy window, with its mouse. Importing this needs a desktop."""

import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, Protocol

import pyglet
from psychopy import monitors, visual
from typing_extensions import override

from stimuli.display.base import Desktop, Display, Fault, Press, Release
from stimuli.display.card import card_errors
from stimuli.display.compositor import Compositor
from stimuli.display.desktops import WindowTarget, this_system
from stimuli.display.scene import Bitmap, Drawing, Item, Scene
from stimuli.errors import WindowClosedError
from stimuli.geometry import Array, Screen
from stimuli.luminance import LuminanceCurve

_POLL_S = 0.001
_AWAKE_S = 5


class WindowKeyboard(Protocol):
    """What a window needs of its keyboard.

    Attributes:
        problems: Why it cannot time presses well.
        notes: What has happened to it since they were last taken.
        elsewhere: Whether the last key that was pressed went to another window.
    """

    problems: list[str]
    notes: list[str]
    elsewhere: bool

    def presses(self) -> list[Press]:
        """Return the presses not yet reported, without waiting."""

    def held(self) -> Collection[str]:
        """Name the keys that are down."""


class Window(Display):
    """The real display: PsychoPy's window, filling one screen.

    Its clock is the monotonic one. PsychoPy's is the wall clock on Linux, which can be set.

    Args:
        target: The screen to fill, from `System.find_screen`.
        make_keyboard: Makes the keyboard, given pyglet's window.
    """

    def __init__(
        self, target: WindowTarget, make_keyboard: Callable[[Any], WindowKeyboard]
    ) -> None:
        this_system().before_opening()
        self.window = visual.Window(
            size=(target.pyglet_screen.width, target.pyglet_screen.height),
            screen=target.screen_number,
            fullscr=True,
            allowGUI=False,
            units="pix",
            monitor=monitors.Monitor("psilab-blank", autoLog=False),  # so no gamma ramp is set
            checkTiming=False,
            autoLog=False,
        )
        self._handle = self.window.winHandle
        width, height = self.window.frameBufferSize
        self.size_px = (int(width), int(height))
        self._system = this_system()(self.window)
        self._screen: Screen | None = None
        self._clicks_and_faults: list[Press] = []
        self._pointer_at: tuple[int, int] | None = None  # in the desktop's units
        self._closed = False
        self._active = True
        self._last_woken = self.now()
        self._keyboard = make_keyboard(self._handle)
        self._handle.push_handlers(
            on_mouse_press=self._on_click,
            on_mouse_release=self._on_release,
            on_mouse_motion=self._on_motion,
            on_mouse_drag=self._on_motion,
            on_close=self._on_close,
            on_activate=self._on_activate,
            on_deactivate=self._on_deactivate,
        )
        self._handle.activate()
        self.pointer(False)

    @property
    @override
    def focused(self) -> bool:
        return self._active and not self._keyboard.elsewhere

    @override
    def prepare(self, screen: Screen, curve: LuminanceCurve) -> list[str]:
        self._compositor = Compositor(screen, curve)
        self._screen = screen
        # For PsychoPy's own stimuli. Its plain `deg` units are 1% short at 10°.
        self.window.units = "degFlat"
        monitor = self.window.monitor
        monitor.setWidth(screen.size_cm[0])
        monitor.setDistance(screen.distance_cm)
        monitor.setSizePix(list(self.window.clientSize))
        problems = [*self._keyboard.problems, *self._system.problems()]
        self.card = card_errors(self._compositor, screen, curve)
        if not self.card.passed:
            problems.append(
                "the graphics card does not draw the levels asked for; set the display to 8 bits "
                "per colour, turn off forced anti-aliasing, and update the driver"
            )
        return problems

    @override
    def now(self) -> float:
        return time.perf_counter()

    @override
    def sleep(self, until: float) -> None:
        time.sleep(max(0.0, until - self.now()))

    @override
    def flip(self, scene: Scene) -> float:
        self._require_open()
        self._compositor.draw(scene)
        self.window.flip(clearBuffer=False)
        return self.now()

    @override
    def presses(self, until: float) -> list[Press]:
        while True:
            time_is_up = self.now() >= until
            had_keys = not self._keyboard.elsewhere
            self._handle.dispatch_events()
            self._require_open()
            presses = self._clicks_and_faults + self._keyboard.presses()
            self._clicks_and_faults = []
            if had_keys and self._keyboard.elsewhere:
                presses.append(Fault(self.now(), "", reason="focus"))
            if self.now() > self._last_woken + _AWAKE_S:
                self._last_woken = self.now()
                self._system.stay_awake()
            if presses or time_is_up:
                return sorted(presses, key=lambda press: press.time)
            time.sleep(_POLL_S)

    @override
    def desktop(self) -> Desktop:
        renderer = pyglet.gl.gl_info.get_renderer()
        system = self._system
        return Desktop(renderer, system.colour_state(), system.wayland, system.compositor())

    @override
    def notes(self) -> list[str]:
        notes = self._keyboard.notes
        self._keyboard.notes = []
        return notes

    @override
    def load(self, items: Iterable[Item]) -> None:
        for item in items:
            if isinstance(item, Bitmap):
                self._compositor.load(item)
            elif isinstance(item, Drawing):  # PsychoPy builds its vertices on the first draw
                self._compositor.draw(Scene(0, (item,)))

    @override
    def lights(self, scene: Scene) -> Array:
        return self._compositor.lights(scene)

    @override
    def pointer(self, visible: bool) -> None:
        # Also when hidden, or a click could land on another screen and take the focus there.
        self._system.centre_pointer()
        self._handle.set_mouse_visible(visible)

    @override
    def show_pointer(self) -> None:
        self._handle.set_mouse_visible(True)

    @override
    def move_pointer(self, degrees: tuple[float, float]) -> None:
        assert self._screen
        self._system.move_pointer(*self._screen.to_window(degrees, self._handle.get_size()))
        self._handle.dispatch_events()
        self._pointer_at = None  # what has been reported so far is no movement of the subject's

    @override
    def pointer_place(self) -> tuple[float, float] | None:
        return self._in_degrees(*self._pointer_at) if self._pointer_at else None

    @override
    def held_keys(self) -> Collection[str]:
        return self._keyboard.held()

    @override
    def close(self) -> None:
        with suppress(Exception):  # the window may be gone already, and the data come first
            self._handle.set_mouse_visible(True)
            self.window.close()
            self._system.close()

    def _on_click(self, x: int, y: int, button: int, modifiers: int) -> None:
        self._on_activate()
        if button == pyglet.window.mouse.LEFT and self._screen:
            self._clicks_and_faults.append(Press(self.now(), "mouse", self._in_degrees(x, y)))

    def _on_release(self, x: int, y: int, button: int, modifiers: int) -> None:
        if button == pyglet.window.mouse.LEFT and self._screen:
            self._clicks_and_faults.append(Release(self.now(), "", self._in_degrees(x, y)))

    def _on_motion(self, x: int, y: int, *_: int) -> None:
        self._pointer_at = (x, y)

    def _in_degrees(self, x: int, y: int) -> tuple[float, float]:
        assert self._screen
        x_deg, y_deg = self._screen.from_window((x, y), self._handle.get_size())
        return float(x_deg), float(y_deg)

    def _on_activate(self) -> None:
        self._active = True
        self._keyboard.elsewhere = False

    def _on_deactivate(self) -> None:
        self._active = False
        self._clicks_and_faults.append(Fault(self.now(), "", reason="focus"))

    def _on_close(self) -> bool:
        self._closed = True
        return True  # keeps pyglet from destroying the context under us

    def _require_open(self) -> None:
        if self._closed:
            raise WindowClosedError
