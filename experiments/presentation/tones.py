"""Schedules a trial's tones ahead of their flips, since a sound output needs warning."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

from experiments.presentation.devices import SOUND
from experiments.presentation.frames import PreparedPhase
from stimuli.apparatus import Apparatus
from stimuli.devices.sound import Sound


class Tones:
    """The tones of some phases. With no sound output open, it does nothing.

    Args:
        apparatus: The display, with any sound output among its devices.
        phases: The phases, in the order in which they will be played.
    """

    def __init__(self, apparatus: Apparatus, phases: Sequence[PreparedPhase]) -> None:
        self._apparatus = apparatus
        self._phases = phases
        self._period_s = 1 / apparatus.refresh.rate_hz
        self._tones = {
            place: (prepared.phase.tone_hz, prepared.refreshes * self._period_s)
            for place, prepared in enumerate(phases)
            if prepared.phase.tone_hz and prepared.refreshes
        }
        sound = apparatus.devices.get(SOUND)
        self._sound = sound if self._tones and isinstance(sound, Sound) else None

    @property
    def lead_in(self) -> int:
        """How many flips must come before the first phase, for a tone in it to be on time."""
        return math.ceil(self._sound.lead_s / self._period_s) if self._sound else 0

    def load(self) -> None:
        """Hand the tones to the output."""
        if self._sound:
            self._apparatus.use(SOUND, partial(self._sound.load, self._tones))

    def begin(self, place: int, time: float) -> None:
        """Schedule the tone of a phase whose first frame has been flipped, if it has not been.

        It has not if an answer began the phase, or if the frame waits in the driver's queue for
        longer than the output needs.

        Args:
            place: The phase's index.
            time: When that frame appears, on the display's clock.
        """
        if self._sound:
            self._apparatus.use(SOUND, partial(self._sound.schedule, place, time))

    def expect(self, place: int, time: float) -> None:
        """Schedule the tones that cannot wait for another flip.

        Waiting as long as possible keeps a tone with its phase when an earlier frame is dropped.

        Args:
            place: The index of a phase that is still to come.
            time: When that phase begins, on the display's clock.
        """
        if not self._sound:
            return
        horizon = self._apparatus.display.now() + self._sound.lead_s + 1.5 * self._period_s
        for later, prepared in enumerate(self._phases[place:], place):
            if time > horizon:
                return
            self._apparatus.use(SOUND, partial(self._sound.schedule, later, time))
            if prepared.phase.until or prepared.refreshes is None:
                return  # an answer decides when the next begins
            time += prepared.refreshes * self._period_s

    def cancel(self, places: Iterable[int]) -> None:
        """Take back the tones of phases that will not be played."""
        if self._sound:
            self._apparatus.use(SOUND, partial(self._sound.cancel, places))
