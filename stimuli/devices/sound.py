"""Tones, which Psychtoolbox's sound driver starts at the time of their flip."""

import io
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
from typing_extensions import override

from stimuli.devices.device import Bench, Device, Event, Outcome
from stimuli.errors import DisplayError
from stimuli.geometry import Array

_RAMP_S = 0.005  # a tone that starts at once clicks
_AMPLITUDE = 0.5
_MARGIN_S = 0.01  # beyond the output's latency, for its next buffer to come round
_OVERDUE_S = 1.0
# Psychtoolbox's modes.
_PLAYBACK = 1
_MIXING = 8


def tone(frequency_hz: float, seconds: float, rate_hz: float) -> Array:
    """Compute a sine tone that fades in and out.

    Args:
        frequency_hz: Its pitch.
        seconds: Its length.
        rate_hz: The output's sampling rate.

    Returns:
        float32 of shape (samples, 2), for left and right.
    """
    times = np.arange(round(seconds * rate_hz)) / rate_hz
    ramp = np.sin(np.pi / 2 * np.minimum(1, np.minimum(times, seconds - times) / _RAMP_S)) ** 2
    wave = _AMPLITUDE * ramp * np.sin(2 * np.pi * frequency_hz * times)
    return np.column_stack([wave, wave]).astype(np.float32)


@dataclass
class _Voice:
    """One of the streams that the driver mixes, with the tone that it holds."""

    stream: Any
    frequency_hz: float = 0.0
    scheduled: bool = False
    awaited: bool = False  # from when it is scheduled until its start is recorded

    def is_idle(self) -> bool:
        return not self.awaited and not self.stream.status["State"]

    def start_time(self) -> float:
        """Return when its first sample leaves the output, on the driver's clock; 0 until known."""
        return float(self.stream.status["StartTime"])


class Sound(Device):
    """Each tone was scheduled to start with its phase's first frame.

    A study with tones opens it without being told to.
    """

    output: str | None = None
    """The name of the sound output, as `psilab rig` lists it. By default the driver chooses."""

    @override
    def open(self, bench: Bench) -> None:
        from psychtoolbox import GetSecs, audio  # slow, and only some studies have sound

        self._now = bench.now
        self._driver_time = GetSecs
        self._voices: list[_Voice] = []
        self._loaded: dict[int, _Voice] = {}
        self._mixer: Any = None
        audio.verbosity(0)  # its sound thread would print with no GIL, which crashes Python
        try:
            with redirect_stdout(io.StringIO()):  # it prints its errors there, besides raising them
                outputs = [device for device in audio.get_devices() if device["NrOutputChannels"]]
                index = self._output_index(outputs)
                # With no rate given, it takes the output's own, and nothing resamples.
                self._mixer = audio.Stream(
                    index, _PLAYBACK + _MIXING, latency_class=1, freq=[], channels=2
                )
                self._mixer.start(repetitions=0, wait_for_start=1)
        except DisplayError:
            raise
        except Exception as error:
            raise DisplayError(
                f"no sound output opens ({str(error).strip()}); connect one, or name another as "
                "its `output`"
            ) from None
        status = self._mixer.status
        names = {output["DeviceIndex"]: output["DeviceName"] for output in outputs}
        self.name: str = names[status["OutDeviceIndex"]]
        self.rate_hz: float = status["SampleRate"]
        self.latency_s: float = max(status["PredictedLatency"], 0)
        self._others = [name for name in dict.fromkeys(names.values()) if name != self.name]

    @property
    def lead_s(self) -> float:
        """The least time, in s, between scheduling a tone and its start."""
        return self.latency_s + _MARGIN_S

    def load(self, tones: dict[int, tuple[float, float]]) -> None:
        """Make tones ready, in place of those loaded before, which play to their end.

        Args:
            tones: The frequency in Hz and the length in s of each, by the key for `schedule`.

        Raises:
            DisplayError: If the output's rate is too low for one.
        """
        from psychtoolbox import audio

        idle = [voice for voice in self._voices if voice.is_idle()]
        self._loaded = {}
        for key, (frequency_hz, seconds) in tones.items():
            if 2 * frequency_hz >= self.rate_hz:
                raise DisplayError(
                    f"{self.name} runs at {self.rate_hz:g} Hz, too slow for a tone of "
                    f"{frequency_hz:g} Hz; choose another output"
                )
            if idle:
                voice = idle.pop()
            else:
                voice = _Voice(audio.Slave(self._mixer.handle, _PLAYBACK))
                self._voices.append(voice)
            self._loaded[key] = voice
            voice.frequency_hz = frequency_hz
            voice.scheduled = False
            voice.stream.fill_buffer(tone(frequency_hz, seconds, self.rate_hz))

    def schedule(self, key: int, time: float) -> None:
        """Have a loaded tone start at a time, or as soon after as it can.

        Args:
            key: The tone's key in `load`. A tone that is scheduled already is left as it is.
            time: Its start, in s on the display's clock.
        """
        voice = self._loaded.get(key)
        if voice and not voice.scheduled:
            voice.scheduled = voice.awaited = True
            voice.stream.start(when=time - self._now() + self._driver_time())

    def cancel(self, keys: Iterable[int]) -> None:
        """Silence loaded tones whose phases will not come. One that has begun is still recorded."""
        for key in keys:
            voice = self._loaded.get(key)
            if voice and voice.scheduled:
                voice.stream.stop(block_until_stopped=0)
                if voice.awaited and not voice.start_time():
                    voice.awaited = False

    @override
    def poll(self) -> Iterable[Event]:
        for voice in self._voices:
            if not voice.awaited:
                continue
            if started := voice.start_time():
                voice.awaited = False
                yield Event(started - self._driver_time() + self._now(), "tone", voice.frequency_hz)
            elif self._driver_time() > voice.stream.status["RequestedStartTime"] + _OVERDUE_S:
                raise DisplayError(f"a tone did not start; is {self.name} unplugged?")

    @override
    def caught_up(self, time: float) -> bool:
        return not any(voice.awaited for voice in self._voices)

    @override
    def outcome(self, events: Sequence[Event]) -> Outcome:
        played = sum(event.name == "tone" for event in events)
        others = f"; the other outputs are {', '.join(self._others)}" if self._others else ""
        return Outcome(
            False,
            f"{played} tones went to {self.name}, at {self.rate_hz:g} Hz; only you can say whether "
            f"they were heard{others}",
        )

    @override
    def close(self) -> None:
        for voice in self._voices:
            voice.stream.close()
        if self._mixer:
            self._mixer.close()

    def _output_index(self, outputs: list[dict[str, Any]]) -> Any:
        """Return the driver's number for the output, or an empty list to leave the choice to it."""
        if self.output is None:
            return []
        matches = [output for output in outputs if output["DeviceName"] == self.output]
        if not matches:
            names = ", ".join(dict.fromkeys(output["DeviceName"] for output in outputs)) or "none"
            raise DisplayError(f"there is no sound output {self.output}; this computer has {names}")
        # Windows lists each output once for each of its sound systems.
        return int(min(matches, key=lambda output: output["LowOutputLatency"])["DeviceIndex"])
