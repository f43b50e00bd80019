"""Judges a rig's devices by the events that they gave. Only what was verified passes."""

from collections.abc import Iterator

import numpy as np

from experiments.monitors.monitor import Monitor
from experiments.presentation.devices import SOUND, Devices
from experiments.rig.findings import Check, Findings
from stimuli.apparatus import Apparatus
from stimuli.devices import Event

FLASHES = 20
FLASH_S = 0.4
_MOST_JITTER_S = 0.004  # of the light's delay, from its 10th to its 90th percentile
_MOST_TONE_ERROR_S = 0.002
_OUT_OF_STEP = (
    "the light came before its flip, or long after; check that the box reports only the change "
    "to white, and turn off triple buffering"
)


def device_checks(
    apparatus: Apparatus,
    devices: Devices,
    monitor: Monitor,
    events: list[Event],
    light: Check | None,
) -> Iterator[Check]:
    """Give a line for each device, and one for anything that may make its times less exact.

    A photodiode's box is verified only by `light`, the check of its reports against the flashes.
    """
    for problem in devices.problems:
        if problem not in devices.stand_ins:
            yield Check("Device", "not set up", problem)
    for name, device in devices.usable.items():
        title = f"Device {name}"
        failure = apparatus.failed.get(name)
        if failure and name == SOUND and SOUND not in (monitor.devices or {}):
            yield Check(title, failure, None)  # a rig need not have sound
        elif failure:
            yield Check(title, "failed", failure)
        else:
            reported = [event for event in events if event.source == name and not event.spoils]
            verified, seen = device.outcome(reported)
            if name == "photodiode" and light:
                verified = light.problem == ""
            yield Check(title, seen, "" if verified else None)
            for caution in device.cautions():
                yield Check(f"Latency of {name}", caution, None)


def tone_check(asked: list[float], events: list[Event]) -> Check:
    """Compare the times at which tones were to start with those that the driver reports."""
    name = "Start of tones"
    problem = "choose another `output` for the device sound, and not one over Bluetooth"
    started = [event.time for event in events if event.source == SOUND]
    if len(started) != len(asked):
        return Check(name, f"{len(started)} of {len(asked)} started", problem)
    worst = float(np.abs(np.subtract(started, asked)).max())
    words = f"within {1000 * worst:.1f} ms of the time asked for, as reported by the sound driver"
    return Check(name, words, problem if worst > _MOST_TONE_ERROR_S else "")


def light_check(
    findings: Findings, flashes: list[float], events: list[Event], cautions: list[str]
) -> Check:
    """Measure the delay from flip to light, and enter it in `findings` if it can be trusted.

    Args:
        findings: The rig's findings so far.
        flashes: When the patch turned white, in s on the display's clock.
        events: All the devices' events, with the photodiode's reports of light among them.
        cautions: Those of the photodiode's box, whose port may cause a delay that varies.
    """
    name = "Flip to light"
    lights = np.array([event.time for event in events if event.name == "light"])
    lights = lights[lights > flashes[0] - FLASH_S / 8]
    delays_by_flash = [
        lights[(lights > flash - FLASH_S / 8) & (lights < flash + FLASH_S / 2)] - flash
        for flash in flashes
    ]
    delays = np.array([reports[0] for reports in delays_by_flash if len(reports)])
    findings.light_delays = delays
    if len(delays) < 0.9 * len(flashes):
        problem = "put the photodiode on the patch, and check its threshold"
        if len(lights) >= 0.9 * len(flashes):
            problem = _OUT_OF_STEP
        return Check(name, f"{len(delays)} of {len(flashes)} flashes were seen", problem)
    # A CRT's one flash is a pulse on each frame, so only reports between flashes are strays.
    if (strays := len(lights) - sum(map(len, delays_by_flash))) > 0.1 * len(flashes):
        problem = "shield the photodiode from the room's light, and check its threshold"
        return Check(name, f"light was reported {strays} times while the patch was black", problem)
    low, median, high = np.quantile(delays, [0.1, 0.5, 0.9])
    words = f"{1000 * median:.1f} ms (80% from {1000 * low:.1f} to {1000 * high:.1f})"
    if median < -_MOST_JITTER_S:
        return Check(name, words, _OUT_OF_STEP)
    if high - low > _MOST_JITTER_S:
        remedy = "turn off the monitor's image processing and any compositor"
        if cautions:
            return Check(
                name, words, f"the delay varies; {cautions[0]}. Once that is done, {remedy}"
            )
        return Check(name, words, f"the delay varies; {remedy}")
    findings.light_delay_s = round(float(median), 5)
    return Check(name, words)
