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
from stimuli.display.base import CardErrors, Display
from stimuli.display.scene import Scene
from stimuli.display.text import TextStyle
from stimuli.display.timing import Refresh, dropped_frames, measure_refresh, why_queue_is_unknown
from stimuli.library import Canvas, Grating, RandomDots

_LOAD_S = 10
_MOST_DROPPED = 0.002  # of frames: one trial of a second in ten would be lost
_LISTEN_S = 6
_TONES = 3
_TONE_HZ = 1000
_TONE_S = 0.15


def card_check(errors: CardErrors) -> Check:
    """Word the test card's result."""
    found = (
        f"{errors.slight:.3%} of pixels differ from NumPy's, and {errors.gross:.3%} by over 2 "
        "levels"
    )
    problem = "set 8 bits a colour, turn off forced anti-aliasing, and update the driver"
    return Check("Test card", found, "" if errors.passed else problem)


def check_rig(monitor: Monitor, folder: Path, window: OpenWindow) -> Findings:
    """Make every check. A lab's own devices are looked for in `folder`. Escape breaks it off."""
    devices = Devices()
    for name, settings in (monitor.devices or {}).items():
        sources = {file: read_source(folder, file) for file in filter(None, [file_of(name)])}
        devices.add(name, sources, settings, {})
    devices.add_sound(monitor)
    with closing(window(monitor.screen)) as display:
        screen, curve = monitor.geometry(display.size_px), monitor.curve()
        problems, grey = display.prepare(screen, curve), Scene((curve.black + curve.white) / 2)
        refresh = measure_refresh(display, grey)
        found = Findings([], display.desktop(), refresh)
        found.checks += _display_checks(display, monitor, found, problems)
        paced = refresh if refresh.synchronised else Refresh(monitor.refresh_rate_hz, False)
        with closing(Apparatus(display, paced)) as apparatus:
            bench = Bench(display.now, screen, curve, display.window, grey.background, say=say)
            apparatus.connect(devices.usable, bench)
            found.flips = _heaviest(
                apparatus, Canvas(screen, curve, grey.background, paced.rate_hz)
            )
            found.checks.append(_load_check(found.flips, refresh))
            asked = TextStyle(screen, 0.7, curve.black).text(
                "Press a key, and each button of any box."
            )
            keys = Counter(_listen(apparatus, grey.plus(asked), _LISTEN_S))
            flashes = []
            for _ in range(FLASHES if apparatus.devices.keys() - {SOUND} else 0):
                flashes.append(apparatus.flip(grey, marker=1))
                _listen(apparatus, grey, FLASH_S)
            tones = _play_tones(apparatus, grey)
            events = apparatus.events()
            keys -= Counter(event.value for event in events if event.name == "button")
            found.checks.append(_keyboard_check(list(keys), problems, display.notes()))
            light = None
            photodiode = apparatus.devices.get("photodiode")
            if isinstance(photodiode, Photodiode) and photodiode.port:
                light = light_check(found, flashes, events, photodiode.cautions())
            found.checks += device_checks(apparatus, devices, monitor, events, light)
            if tones and SOUND in apparatus.devices:
                found.checks.append(tone_check(tones, events))
            if light:
                found.checks.append(light)
    return found


def _display_checks(
    display: Display, monitor: Monitor, found: Findings, prepared: list[str]
) -> Iterator[Check]:
    refresh, desktop = found.refresh, found.desktop
    assert refresh
    timing = measured_problems(display.size_px, refresh, monitor, None)

    def about(problems: list[str], *words: str) -> str:
        return "; ".join(one for one in problems if any(word in one for word in words))

    yield Check(
        "Resolution",
        "{}×{} pixels".format(*display.size_px),
        about(timing + prepared, "the resolution is", "is scaled"),
    )
    kind = (
        "variable" if refresh.variable else "fixed" if refresh.synchronised else "no vertical sync"
    )
    yield Check(
        "Refresh",
        f"{refresh.rate_hz:.3f} Hz, {kind}",
        about(timing, "vertical sync", "refresh rate"),
    )
    if unknown := why_queue_is_unknown(refresh, desktop):
        yield Check("Queue", unknown, None)
    else:
        queue = f"{counted(refresh.queued, 'frame')}, which sessions correct for"
        yield Check("Queue", queue if refresh.queued else "none", about(timing, "queues"))
    yield card_check(display.card)
    changed = "; ".join(monitor.desktop_problems(desktop))
    if not desktop.colour_state:
        yield Check("Gamma ramp", "it cannot be read here", changed or None)
    elif not monitor.colour_state:
        yield Check(
            "Gamma ramp",
            "the monitor file has none to compare; psilab calibrate NAME --verify-only adds it",
            changed or None,
        )
    else:
        yield Check("Gamma ramp", "changed" if changed else "as when it was calibrated", changed)


def _heaviest(apparatus: Apparatus, canvas: Canvas) -> Array:
    """Show a plaid that fills the screen's height, and a thousand dots. Give the flips' times."""
    size = 1.9 * float(canvas.screen.to_degrees(np.divide(canvas.screen.size_px, 2)).min())
    stimuli = [
        *(
            Grating(
                size_deg=size, frequency_c_deg=0.5, contrast=0.2, speed_deg_s=2, orientation_deg=way
            )
            for way in (30, 150)
        ),
        RandomDots(size_deg=size, count=1000, speed_deg_s=5, coherence=0.5, lifetime_s=0.2),
    ]
    count, times = round(_LOAD_S * canvas.refresh_hz), []
    frames = zip(
        *(one.frames(canvas, count, stream(0, i)) for i, one in enumerate(stimuli)), strict=False
    )
    with no_garbage_collection():
        for parts in frames:
            times.append(
                apparatus.flip(Scene(canvas.background, tuple(i for part in parts for i in part)))
            )
            _heard(apparatus, -math.inf)
            if times[-1] > times[0] + 1.5 * _LOAD_S or len(times) == count:
                break
    return np.array(
        times[min(10, len(times) // 2) :]
    )  # the first wake the card, and fill any queue


def _load_check(flips: Array, refresh: Refresh) -> Check:
    name, load = "Dropped frames", "under a full-height plaid and 1,000 dots"
    if not refresh.synchronised:
        return Check(name, f"{1 / np.diff(flips).mean():.0f} frames a second {load}", None)
    dropped = dropped_frames(flips, refresh.rate_hz)
    problem = "close other programs, or use a faster graphics card; a lighter study may still run"
    return Check(
        name, f"{dropped} in {len(flips)} {load}", problem * (dropped > _MOST_DROPPED * len(flips))
    )


def _heard(apparatus: Apparatus, until: float) -> list[str]:
    keys = [press.key for press in apparatus.presses(until) if press.key]
    if "escape" in keys:
        raise KeyboardInterrupt
    return keys


def _listen(apparatus: Apparatus, scene: Scene, seconds: float) -> list[str]:
    display, keys = apparatus.display, []
    until = display.now() + seconds
    while display.now() < until:
        shown = apparatus.flip(scene)
        keys += _heard(
            apparatus,
            -math.inf if apparatus.refresh.synchronised else shown + 1 / apparatus.refresh.rate_hz,
        )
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


def _keyboard_check(keys: list[str], prepared: list[str], notes: list[str]) -> Check:
    problem = "; ".join(one for one in (*prepared, *notes) if "keyboard" in one)
    if not keys:
        return Check("Keyboard", "no key was pressed", problem or None)
    heard = f"heard {', '.join(keys)}"
    return Check("Keyboard", heard if problem else f"time-stamped by its driver; {heard}", problem)
