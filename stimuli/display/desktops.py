"""What differs between the desktops of Linux, Windows and macOS."""

import hashlib
import platform
import sys
from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import override

from stimuli.errors import DisplayError

_NATIVE_MODE = 0x02000000  # IOKit's kDisplayModeNativeFlag


class WindowTarget(NamedTuple):
    """The screen on which a window is to open.

    Attributes:
        screen_number: Its number, as PsychoPy and ioHub count them.
        pyglet_screen: Pyglet's object for it.
    """

    screen_number: int
    pyglet_screen: Any


class System:
    """An operating system's desktop. This class serves Windows, and the others change parts of it.

    Args:
        window: PsychoPy's open window.

    Attributes:
        wayland: Whether the desktop is Wayland.
    """

    wayland = False

    def __init__(self, window: Any) -> None:
        self._window = window

    @staticmethod
    def find_screen(number: int) -> WindowTarget:
        """Find a screen. Call this before anything imports PsychoPy's windows.

        Args:
            number: The screen's number, counted from 0.

        Returns:
            What `Window` needs to open on it.

        Raises:
            DisplayError: If there is no such screen.
        """
        import pyglet

        screens = pyglet.canvas.get_display().get_screens()
        _require_screen(number, len(screens))
        return WindowTarget(number, screens[number])

    @staticmethod
    def before_opening() -> None:
        """Do what must come before there is a window."""

    def colour_state(self) -> str | None:
        """Return a digest of the gamma ramp and any colour profile; None if they cannot be read."""
        with suppress(Exception):  # each system fails in its own way
            if state := self._colour_bytes():
                return hashlib.sha256(state).hexdigest()[:16]
        return None

    def compositor(self) -> str:
        """Name what may pace flips, and so hide a queue of frames; empty if nothing does."""
        return "Windows' desktop compositor"

    def problems(self) -> list[str]:
        """List why frames would not reach the monitor as they are drawn."""
        return []

    def centre_pointer(self) -> None:
        """Put the pointer at the window's centre."""
        handle = self._window.winHandle
        self.move_pointer(handle.width // 2, handle.height // 2)

    def move_pointer(self, x: int, y: int) -> None:
        """Put the pointer at a place, in the desktop's units from the window's lower left."""
        self._window.winHandle.set_mouse_position(x, y)

    def stay_awake(self) -> None:
        """Keep the screen from sleeping. PsychoPy does that only with a flip."""
        from psychopy import platform_specific

        platform_specific.sendStayAwake()

    def close(self) -> None:
        """Close any connection to the desktop."""

    def _colour_bytes(self) -> bytes:
        ramp = self._window.backend.getGammaRamp()
        return b"" if ramp is None else np.asarray(ramp).tobytes()


class Linux(System):
    """An X server, whose ramps are read for the window's own monitor."""

    def __init__(self, window: Any) -> None:
        from Xlib.display import Display

        super().__init__(window)
        self._server = Display()
        self._x_screen = window.winHandle.display.x_screen
        self.wayland = self._server.query_extension("XWAYLAND") is not None

    @staticmethod
    @override
    def find_screen(number: int) -> WindowTarget:
        """Where the server has several X screens, count those, and let DISPLAY name the default."""
        import pyglet
        from Xlib.display import Display

        with closing(Display()) as server:
            x_screens = server.screen_count()
            default_number = server.get_default_screen()
        if x_screens == 1:
            return System.find_screen(number)
        number = number or default_number
        _require_screen(number, x_screens)
        # Pyglet shares each window's OpenGL objects with a hidden one, which it opens on its first
        # connection. They cannot be shared between X screens, so this connection must be the first.
        return WindowTarget(number, pyglet.canvas.Display(x_screen=number).get_default_screen())

    @override
    def compositor(self) -> str:
        if self.wayland:
            return "the Wayland compositor"
        selection = self._server.intern_atom(f"_NET_WM_CM_S{self._x_screen}")
        return "the desktop's compositor" if self._server.get_selection_owner(selection) else ""

    @override
    def move_pointer(self, x: int, y: int) -> None:
        """Wait for the server, so that no report of an earlier place can come after this."""
        from pyglet.libs.x11 import xlib

        super().move_pointer(x, y)
        xlib.XSync(self._window.winHandle._x_display, False)

    @override
    def stay_awake(self) -> None:
        self._server.force_screen_saver(0)  # resets its timer
        self._server.flush()

    @override
    def close(self) -> None:
        self._server.close()

    @override
    def _colour_bytes(self) -> bytes:
        if self.wayland:
            return b""
        server = self._server
        screen = self._window.winHandle.screen
        resources = server.screen(self._x_screen).root.xrandr_get_screen_resources_current()
        for crtc in resources.crtcs:  # one for each monitor
            area = server.xrandr_get_crtc_info(crtc, resources.config_timestamp)
            if area.width and (area.x, area.y) == (screen.x, screen.y):
                ramp = server.xrandr_get_crtc_gamma(crtc)
                return np.array([ramp.red, ramp.green, ramp.blue], np.uint16).tobytes()
        return b""


class MacOS(System):
    """The desktop of macOS, which is read through Quartz."""

    @staticmethod
    @override
    def before_opening() -> None:
        """Each flip waits on a display link, which PsychoPy cannot make before macOS 14."""
        from psychopy.visual.backends import pygletbackend

        if int(platform.mac_ver()[0].partition(".")[0] or 0) < 14:
            pygletbackend.RefreshEventHandlerMacOS = None  # so it makes no handler to wait on

    @override
    def compositor(self) -> str:
        return "macOS's compositor"

    @override
    def problems(self) -> list[str]:
        import Quartz

        display = self._window.backend.screenID
        options = {Quartz.kCGDisplayShowDuplicateLowResolutionModes: True}
        native_widths = {
            Quartz.CGDisplayModeGetPixelWidth(mode)
            for mode in Quartz.CGDisplayCopyAllDisplayModes(display, options) or ()
            if Quartz.CGDisplayModeGetIOFlags(mode) & _NATIVE_MODE
        }
        width = Quartz.CGDisplayModeGetPixelWidth(Quartz.CGDisplayCopyDisplayMode(display))
        if not native_widths or width in native_widths:
            return []
        return [
            f"the display is scaled: macOS resamples frames of {width} pixels to the panel's "
            f"{max(native_widths)}; in System Settings, Displays, choose that width or half of it"
        ]

    @override
    def move_pointer(self, x: int, y: int) -> None:
        """Pyglet adds the window's origin to a place that Quartz counts from the display's."""
        handle = self._window.winHandle
        origin = handle._nswindow.frame().origin
        handle.set_mouse_position(x - origin.x, y - origin.y)

    @override
    def _colour_bytes(self) -> bytes:
        import Quartz

        profile = Quartz.CGDisplayCopyColorSpace(self._window.backend.screenID)
        return super()._colour_bytes() + bytes(Quartz.CGColorSpaceCopyICCData(profile) or b"")


def this_system() -> type[System]:
    """Return the class for this computer's operating system."""
    return {"linux": Linux, "darwin": MacOS}.get(sys.platform, System)


def _require_screen(number: int, count: int) -> None:
    if number >= count:  # PsychoPy would quietly use another
        raise DisplayError(
            f"there is no screen {number}: this computer has {count}, counted from 0; connect "
            "it, or correct `screen` in the monitor file"
        )
