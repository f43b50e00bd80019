"""What `psilab rig` finds."""

from dataclasses import dataclass, field

import numpy as np

from engine.arrays import Array
from stimuli.display.base import Desktop
from stimuli.display.timing import Refresh


@dataclass(frozen=True)
class Check:
    """One line of the report.

    Attributes:
        name: What was checked.
        found: What was measured.
        problem: Why it failed, with the remedy; empty if it passed, and None if it was not tried.
    """

    name: str
    found: str
    problem: str | None = ""


@dataclass
class Findings:
    """All that was found of a rig.

    Attributes:
        checks: In order.
        desktop: With the graphics card's name.
        refresh: None if no window was opened.
        flips: Their times under the heaviest stimulus, in s.
        light_delays: From each flash's flip to its light, in s.
        light_delay_s: Their median, if they can be trusted.
    """

    checks: list[Check] = field(default_factory=list)
    desktop: Desktop = field(default_factory=Desktop)
    refresh: Refresh | None = None
    flips: Array = field(default_factory=lambda: np.zeros(0))
    light_delays: Array = field(default_factory=lambda: np.zeros(0))
    light_delay_s: float | None = None
