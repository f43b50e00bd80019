"""Stands in for Psychtoolbox's sound driver, on the clock of a test's display."""

import numpy as np


class SoundCard:
    """An output with a latency. A tone that is asked for in time starts exactly then.

    Attributes:
        played: When each tone started, its pitch in Hz, and its length in s.
    """

    def __init__(self, monkeypatch, rig, latency_s=0.03, rate_hz=44_100):
        import psychtoolbox
        from psychtoolbox import audio

        card = self
        self.played, self.unplugged, self.on_play = [], False, lambda: None

        def clock():
            return rig.time + 1000

        class Stream:
            handle = 0

            def __init__(self, *arguments, **options):
                card.unplugged = False
                self.asked, self.entry, self.samples = 0, None, None

            @property
            def status(self):
                start = self.entry[0] + 1000 if self.entry else 0
                return {
                    "OutDeviceIndex": 0,
                    "SampleRate": rate_hz,
                    "PredictedLatency": latency_s,
                    "RequestedStartTime": self.asked,
                    "StartTime": start if clock() >= start - latency_s else 0,
                    "State": int(bool(self.entry) and clock() < start + self.entry[2]),
                }

            def fill_buffer(self, samples):
                self.samples = samples[:, 0]

            def start(self, when=0, **options):
                self.asked, self.entry = when, None
                if self.samples is not None and not card.unplugged:
                    seconds = len(self.samples) / rate_hz
                    hz = np.abs(np.fft.rfft(self.samples)).argmax() / seconds
                    self.entry = (max(when - 1000, rig.time + latency_s), round(hz), seconds)
                    card.played.append(self.entry)
                    card.on_play()

            def stop(self, **options):
                if self.entry and not self.status["StartTime"]:
                    card.played.remove(self.entry)
                    self.entry = None

            def close(self):
                pass

        output = {"DeviceIndex": 0, "DeviceName": "card", "NrOutputChannels": 2}
        monkeypatch.setattr(psychtoolbox, "GetSecs", clock)
        monkeypatch.setattr(audio, "get_devices", lambda: [output])
        monkeypatch.setattr(audio, "Stream", Stream)
        monkeypatch.setattr(audio, "Slave", Stream)
