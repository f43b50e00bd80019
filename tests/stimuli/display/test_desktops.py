"""The macOS paths, with Quartz, AppKit and PsychoPy's back end replaced."""

import platform
import sys
from types import SimpleNamespace as Fake

import numpy as np
import pytest

from stimuli.display import desktops


def window(**handle):
    backend = Fake(screenID=1, getGammaRamp=lambda: np.linspace(0, 1, 256))
    return Fake(backend=backend, winHandle=Fake(width=1440, height=900, **handle))


def quartz(drawn, profile=b"sRGB"):
    modes = [Fake(size=(2880, 1800), flags=0x02000003), Fake(size=(3360, 2100), flags=3)]
    return Fake(
        kCGDisplayShowDuplicateLowResolutionModes="all",
        CGDisplayCopyAllDisplayModes=lambda display, options: modes,
        CGDisplayCopyDisplayMode=lambda display: Fake(size=drawn),
        CGDisplayModeGetPixelWidth=lambda mode: mode.size[0],
        CGDisplayModeGetPixelHeight=lambda mode: mode.size[1],
        CGDisplayModeGetIOFlags=lambda mode: mode.flags,
        CGDisplayCopyColorSpace=lambda display: profile,
        CGColorSpaceCopyICCData=lambda space: space,
    )


@pytest.mark.parametrize(("version", "waits"), [("13.6.1", False), ("14.0", True), ("26.1", True)])
def test_no_flip_waits_on_a_display_link_that_cannot_exist(monkeypatch, version, waits):
    backend = Fake(RefreshEventHandlerMacOS=object)
    monkeypatch.setitem(sys.modules, "psychopy.visual.backends", Fake(pygletbackend=backend))
    monkeypatch.setattr(platform, "mac_ver", lambda: (version, (), "arm64"))
    monkeypatch.setattr(desktops, "sys", Fake(platform="darwin"))
    desktops.this_system().before_opening()
    assert (backend.RefreshEventHandlerMacOS is not None) == waits


@pytest.mark.parametrize("origin", [(0, 0), (1440, 0), (-1920, 300)])
def test_the_pointer_is_centred_on_any_screen(origin):
    moved = []

    def as_pyglet_does(x, y):
        moved.append((x + origin[0], 900 - origin[1] - y))

    frame = Fake(origin=Fake(x=origin[0], y=origin[1]))
    mac_window = window(set_mouse_position=as_pyglet_does, _nswindow=Fake(frame=lambda: frame))
    desktops.MacOS(mac_window).centre_pointer()
    assert moved == [(720, 450)]


def test_a_scaled_mode_is_a_problem_and_a_profile_is_part_of_the_colour_state(monkeypatch):
    system = desktops.MacOS(window())
    seen = []
    for fake in (quartz((2880, 1800)), quartz((3360, 2100)), quartz((2880, 1800), b"P3")):
        monkeypatch.setitem(sys.modules, "Quartz", fake)
        seen.append((system.problems(), system.colour_state()))
    assert [bool(problems) for problems, _ in seen] == [False, True, False]
    assert seen[0][1] == seen[1][1] != seen[2][1]
