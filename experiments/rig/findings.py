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

    @property
    def result(self) -> str:
        """The word for it in the report: "passed", "FAILED" or "not checked"."""
        if self.problem is None:
            return "not checked"
        return "FAILED" if self.problem else "passed"


@dataclass
class Findings:
    """All that was found of a rig.

    Attributes:
        checks: Each line of the report, in order.
        desktop: The desktop, with the graphics card's name.
        refresh: How the display keeps time; None if no window was opened.
        flips: The time of each flip under the heaviest stimulus, in s, of shape (flips,).
        light_delays: The time from each flash's flip to its light, in s, of shape (flashes seen,).
        light_delay_s: The median of those delays, if they can be trusted.
    """

    checks: list[Check] = field(default_factory=list)
    desktop: Desktop = field(default_factory=Desktop)
    refresh: Refresh | None = None
    flips: Array = field(default_factory=lambda: np.zeros(0))
    light_delays: Array = field(default_factory=lambda: np.zeros(0))
    light_delay_s: float | None = None
