"""Tones, through Psychtoolbox's sound driver."""

import numpy as np

from stimuli.errors import DisplayError
from stimuli.geometry import Array

_SAMPLE_RATE_HZ = 48_000
_RAMP_S = 0.005  # a tone that starts at once clicks
_AMPLITUDE = 0.5


def tone(frequency_hz: float, seconds: float) -> Array:
    """Give a sine tone's samples, of shape (samples, 2) for left and right."""
    times = np.arange(round(seconds * _SAMPLE_RATE_HZ)) / _SAMPLE_RATE_HZ
    ramp = np.sin(np.pi / 2 * np.minimum(1, np.minimum(times, seconds - times) / _RAMP_S)) ** 2
    wave = _AMPLITUDE * ramp * np.sin(2 * np.pi * frequency_hz * times)
    return np.column_stack([wave, wave]).astype(np.float32)


class Speaker:
    """The computer's default sound output.

    Raises:
        DisplayError: If there is none.
    """

    def __init__(self) -> None:
        try:
            from psychtoolbox import audio  # slow, and only some studies have sound

            audio.verbosity(0)  # its sound thread would print with no GIL, which crashes Python
            self._stream = audio.Stream(mode=1, latency_class=1, freq=_SAMPLE_RATE_HZ, channels=2)
        except Exception as error:
            raise DisplayError(
                f"the study has tones, but no sound output opens ({str(error).strip()}); connect "
                "one, and make it the default"
            ) from None
        self.load(tone(0, 0.01))  # the first start is slow
        self.play()

    def load(self, samples: Array) -> None:
        """Make ready to play samples, and end any that are playing."""
        self._stream.stop()
        self._stream.fill_buffer(samples)

    def play(self) -> None:
        """Start what was loaded, without waiting for it."""
        self._stream.start()

    def close(self) -> None:
        """Give the output back."""
        self._stream.close()
