"""Stands in for ioHub, on the clock of a test's display."""

from types import SimpleNamespace

from stimuli.devices import gaze


def track(monkeypatch, rig, look, arrival=lambda time: time + 0.01):
    """Give the device `gaze` 250 samples a second.

    look(time) gives the gaze in degrees, None for a lost eye, or "gap" for no sample at all.
    arrival(time) gives when that sample reaches the computer, which stamps it then.
    """

    class Reader:
        def __init__(self, read, now):
            self.time = now()

        def heard(self):
            while arrival(self.time) <= rig.time:
                if (place := look(self.time)) != "gap":
                    stamp = arrival(self.time) - 0.01
                    yield rig.time, gaze.GazeSample(stamp, self.time + 77, "left", place)
                self.time += 0.004

        def close(self):
            pass

    hub = SimpleNamespace(tracker=True, call=lambda *_, **__: [None], close=lambda: None)
    rig.window = SimpleNamespace(
        screen=0, winHandle=SimpleNamespace(display=SimpleNamespace(x_screen=0))
    )
    monkeypatch.setattr(gaze, "Hub", lambda *_: hub)
    monkeypatch.setattr(gaze, "Reader", Reader)
    monkeypatch.setattr(gaze.Gaze, "calibrate", lambda self: None)
    return {"gaze": {"tracker": "eyetracker.StandIn"}}
