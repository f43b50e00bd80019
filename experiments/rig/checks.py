"""The checks of a rig, in the order in which they are made."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from engine.arrays import Array, stream
from experiments.config.lab_files import file_of, read_source
from experiments.monitors.monitor import Monitor
from experiments.presentation.appearance import monitor_curve
from experiments.presentation.devices import SOUND, Devices
from experiments.presentation.opening import OpenWindow
from experiments.presentation.preflight import measured_problems
from experiments.presentation.presenter import no_garbage_collection
from experiments.reports.wording import counted
from experiments.rig.devices import FLASH_S, FLASHES, device_checks, light_check, tone_check
from experiments.rig.findings import Check, Findings
from experiments.terminal import say
from stimuli.apparatus import Apparatus
from stimuli.devices import Bench, Photodiode, Sound
from stimuli.display.base import CardErrors, Desktop, Display
from stimuli.display.scene import Scene
from stimuli.display.text import TextStyle
from stimuli.display.timing import Refresh, dropped_frames, measure_refresh, why_queue_is_unknown
from stimuli.library import Canvas, Grating, RandomDots

_LOAD_S = 10
_MOST_DROPPED = 0.002  # of frames: one trial of a second in ten would be lost
_LISTEN_S = 6
_PROMPT = "Press a key, and each button of any box."
_TONES = 3
_TONE_HZ = 1000
_TONE_S = 0.15


def card_check(errors: CardErrors) -> Check:
    """Put the result of drawing the test card into a line of the report."""
    words = (
        f"{errors.slight:.3%} of pixels differ from the expected image, and {errors.gross:.3%} by "
        "more than 2 levels"
    )
    problem = (
        "set the display to 8 bits per colour, turn off forced anti-aliasing, and update the driver"
    )
    return Check("Test card", words, "" if errors.passed else problem)


def check_rig(monitor: Monitor, folder: Path, window: OpenWindow) -> Findings:
    """Test a computer's display, keyboard and devices.

    Args:
        monitor: The rig's monitor file, which lists its devices.
        folder: Where the files of a lab's own devices are.
        window: Opens the window.

    Returns:
        Every check, with the measured times.

    Raises:
        KeyboardInterrupt: If Escape is pressed.
    """
    devices = Devices()
    for name, settings in (monitor.devices or {}).items():
        file = file_of(name)
        devices.add(name, {file: read_source(folder, file)} if file else {}, settings, {})
    devices.add_sound(monitor)
    with closing(window(monitor.screen)) as display:
        screen = monitor.geometry(display.size_px)
        curve = monitor_curve(monitor, in_colour=True)
        problems = display.prepare(screen, curve)
        middle = (curve.black + curve.white) / 2
        grey = Scene(middle)
        refresh = measure_refresh(display, grey)
        desktop = display.desktop()
        checks = list(_display_checks(display, monitor, refresh, desktop, problems))
        findings = Findings(checks, desktop, refresh)
        paced = refresh if refresh.synchronised else Refresh(monitor.refresh_rate_hz, False)
        with closing(Apparatus(display, paced)) as apparatus:
            bench = Bench(display.now, screen, curve, display.window, middle, say=say)
            apparatus.connect(devices.usable, bench)
            canvas = Canvas(screen, curve, middle, paced.rate_hz)
            findings.flips = _flips_under_load(apparatus, canvas)
            checks.append(_load_check(findings.flips, refresh))
            prompt = TextStyle(screen, 0.7, curve.black).text(_PROMPT)
            keys = Counter(_listen(apparatus, grey.plus(prompt), _LISTEN_S))
            flashes = []
            if apparatus.devices.keys() - {SOUND}:
                for _ in range(FLASHES):
                    flashes.append(apparatus.flip(grey, marker=1))
                    _listen(apparatus, grey, FLASH_S)
            tones = _play_tones(apparatus, grey)
            events = apparatus.events()
            keys -= Counter(event.value for event in events if event.name == "button")
            checks.append(_keyboard_check(list(keys), [*problems, *display.notes()]))
            light = None
            photodiode = apparatus.devices.get("photodiode")
            if isinstance(photodiode, Photodiode) and photodiode.port:
                light = light_check(findings, flashes, events, photodiode.cautions())
            checks += device_checks(apparatus, devices, monitor, events, light)
            if tones and SOUND in apparatus.devices:
                checks.append(tone_check(tones, events))
            if light:
                checks.append(light)
    return findings


def _display_checks(
    display: Display, monitor: Monitor, refresh: Refresh, desktop: Desktop, problems: list[str]
) -> Iterator[Check]:
    """`problems` are those that were found when the display was prepared."""
    measured = measured_problems(display.size_px, refresh, monitor, None)
    scaling = [text for text in problems if "is scaled" in text]
    problem = "; ".join(measured.resolution + scaling)
    yield Check("Resolution", "{}×{} pixels".format(*display.size_px), problem)
    kind = "fixed" if refresh.synchronised else "no vertical sync"
    if refresh.variable:
        kind = "variable"
    problem = "; ".join(measured.refresh)
    yield Check("Refresh", f"{refresh.rate_hz:.3f} Hz, {kind}", problem)
    if unknown := why_queue_is_unknown(refresh, desktop):
        yield Check("Queue", unknown, None)
    else:
        queue = f"{counted(refresh.queued, 'frame')}, which sessions correct for"
        yield Check("Queue", queue if refresh.queued else "none", "; ".join(measured.queue))
    yield card_check(display.card)
    changed = "; ".join(monitor.desktop_problems(desktop))
    if not desktop.colour_state:
        yield Check("Gamma ramp", "it cannot be read here", changed or None)
    elif not monitor.colour_state:
        words = (
            "the monitor file has no ramp to compare it with; psilab calibrate NAME --verify-only "
            "records one"
        )
        yield Check("Gamma ramp", words, changed or None)
    else:
        yield Check(
            "Gamma ramp", "changed" if changed else "unchanged since the calibration", changed
        )


def _flips_under_load(apparatus: Apparatus, canvas: Canvas) -> Array:
    """Show a plaid that fills the screen's height, and a thousand dots. Give the flips' times."""
    size = 1.9 * float(canvas.screen.to_degrees(np.divide(canvas.screen.size_px, 2)).min())
    grating = partial(Grating, size_deg=size, frequency_c_deg=0.5, contrast=0.2, speed_deg_s=2)
    dots = RandomDots(size_deg=size, count=1000, speed_deg_s=5, coherence=0.5, lifetime_s=0.2)
    stimuli = [grating(orientation_deg=30), grating(orientation_deg=150), dots]
    count = round(_LOAD_S * canvas.refresh_hz)
    frames = [stimulus.frames(canvas, count, stream(0, i)) for i, stimulus in enumerate(stimuli)]
    times = []
    with no_garbage_collection():
        for parts in zip(*frames, strict=False):
            items = tuple(item for part in parts for item in part)
            times.append(apparatus.flip(Scene(canvas.background, items)))
            _keys_pressed(apparatus, -math.inf)
            if times[-1] > times[0] + 1.5 * _LOAD_S or len(times) == count:
                break
    warm_up = min(10, len(times) // 2)  # the first flips wake the card, and fill any queue
    return np.array(times[warm_up:])


def _load_check(flips: Array, refresh: Refresh) -> Check:
    name = "Dropped frames"
    load = "under a full-height plaid and 1,000 dots"
    if not refresh.synchronised:
        return Check(name, f"{1 / np.diff(flips).mean():.0f} frames a second {load}", None)
    dropped = dropped_frames(flips, refresh.rate_hz)
    too_many = dropped > _MOST_DROPPED * len(flips)
    problem = (
        "close other programs, or use a faster graphics card; a study with simpler stimuli may "
        "still run"
    )
    return Check(name, f"{dropped} in {len(flips)} {load}", problem if too_many else "")


def _keys_pressed(apparatus: Apparatus, until: float) -> list[str]:
    keys = [press.key for press in apparatus.presses(until) if press.key]
    if "escape" in keys:
        raise KeyboardInterrupt
    return keys


def _listen(apparatus: Apparatus, scene: Scene, seconds: float) -> list[str]:
    """Flip a scene on every refresh for a while, and give the keys that were pressed."""
    refresh = apparatus.refresh
    keys = []
    until = apparatus.display.now() + seconds
    while apparatus.display.now() < until:
        shown = apparatus.flip(scene)
        next_flip = -math.inf if refresh.synchronised else shown + 1 / refresh.rate_hz
        keys += _keys_pressed(apparatus, next_flip)
    return keys


def _play_tones(apparatus: Apparatus, scene: Scene) -> list[float]:
    """Schedule each with no more warning than a session gives. Give the times asked for."""
    sound = apparatus.devices.get(SOUND)
    if not isinstance(sound, Sound):
        return []
    apparatus.use(SOUND, partial(sound.load, dict.fromkeys(range(_TONES), (_TONE_HZ, _TONE_S))))
    times = []
    for key in range(_TONES):
        times.append(apparatus.display.now() + sound.lead_s)
        apparatus.use(SOUND, partial(sound.schedule, key, times[-1]))
        _listen(apparatus, scene, sound.lead_s + 2 * _TONE_S)
    return times


def _keyboard_check(keys: list[str], problems: list[str]) -> Check:
    problem = "; ".join(text for text in problems if "keyboard" in text)
    if not keys:
        return Check("Keyboard", "no key was pressed", problem or None)
    heard = f"heard {', '.join(keys)}"
    return Check("Keyboard", heard if problem else f"time-stamped by its driver; {heard}", problem)
