"""The checks that stand between a config and a subject's eyes."""

from experiments.monitors.monitor import Monitor
from experiments.running.look import Look
from experiments.running.session import Session
from experiments.storage.record import Fields
from stimuli.timing import Refresh, same_rate


def design_problems(
    session: Session, name: str, look: Look, monitor: Monitor, refresh_hz: float
) -> list[str]:
    """Those that can be found with no window."""
    problems = []
    if not monitor.readings:
        problems.append(
            "the monitor file has no luminance calibration; make one with psilab calibrate NAME, "
            "and name it with --monitor or in the config"
        )
    if failed := monitor.verification_problem():
        problems.append(failed)
    demanded = look.config.sessions[name].refresh_rate_hz
    if demanded and not same_rate(refresh_hz, demanded):
        problems.append(
            f"session {name} demands a refresh rate of {demanded:g} Hz, not {refresh_hz:.5g}; set "
            "the display to that rate, and use a monitor file made at it"
        )
    return problems + look.problems() + session.problems(look, refresh_hz)


def display_problems(
    size_px: tuple[int, int], refresh: Refresh, monitor: Monitor, first_sitting: Fields | None
) -> list[str]:
    """Where the measured display differs from its file, or from the one the session began on."""
    problems = []
    if not refresh.synchronised:
        problems.append(
            f"the display has no vertical sync (about {refresh.rate_hz:.0f} flips a second, with "
            "no steady beat); turn it on in the graphics driver, turn off variable refresh, and "
            "do not run over a remote desktop"
        )
    expected = {"the monitor file says": (monitor.resolution_px, monitor.refresh_rate_hz)}
    if first_sitting:
        began = (tuple(first_sitting["resolution_px"]), first_sitting["refresh_hz"])
        expected["this session began at"] = began
    for source, (resolution, rate_hz) in expected.items():
        if size_px != resolution:
            problems.append(
                f"the resolution is {size_px[0]}×{size_px[1]}, but {source} "
                f"{resolution[0]}×{resolution[1]}; set the display back to that"
            )
        if refresh.synchronised and not same_rate(refresh.rate_hz, rate_hz):
            problems.append(
                f"the refresh rate is {refresh.rate_hz:.5g} Hz, but {source} {rate_hz:.5g} Hz; "
                "set the display back to that"
            )
    return problems
