"""The eye-tracker plugins that psilab has been tried with, and their names in ioHub."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plugin:
    """One kind of tracker.

    Attributes:
        package: Its name on PyPI; None if PsychoPy has it built in.
        classes: ioHub's names for it. It is opened by the first, since not all of them work.
        remedy: What to check when it does not open.
    """

    package: str | None
    classes: tuple[str, ...]
    remedy: str = "check its plugin, its settings and its cable"


PLUGINS = {
    "eyelink": Plugin(
        "psychopy-eyetracker-sr-research",
        ("eyetracker.eyelink.EyeTracker", "eyetracker.hw.sr_research.eyelink.EyeTracker"),
        "check that the Host PC is on, its cable, and `network_settings`",
    ),
    "gazepoint": Plugin(
        "psychopy-eyetracker-gazepoint",
        ("eyetracker.hw.gazepoint.gp3.EyeTracker", "eyetracker.gazepoint.gp3.EyeTracker"),
        "check that Gazepoint Control is running, and `network_settings`",
    ),
    "tobii": Plugin(
        "psychopy-eyetracker-tobii",
        ("eyetracker.tobii.EyeTracker", "eyetracker.hw.tobii.EyeTracker"),
        "check its cable, and that Tobii's Eye Tracker Manager finds it",
    ),
    "mouse": Plugin(None, ("eyetracker.hw.mouse.EyeTracker",)),
}


def short_name(tracker: str) -> str:
    """Return a tracker's key in PLUGINS, or its ioHub class unchanged if it is none of them."""
    for name, plugin in PLUGINS.items():
        if tracker in plugin.classes:
            return name
    return tracker


def plugin_of(tracker: str) -> Plugin:
    """Return the plugin for a short name or for any ioHub class."""
    return PLUGINS.get(short_name(tracker), Plugin(None, (tracker,)))
