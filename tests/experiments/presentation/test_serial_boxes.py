"""Serial boxes on pseudo-terminals. Cedrus's own library says what its boxes send and expect."""

import os
import select
import struct
import sys
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import serial
from support import SMALL_SPEED, write_config, write_monitor
from support.display import BeatingRig

from experiments import UserError, load_study
from experiments.monitors.monitor import read_monitor
from experiments.presentation.runner import run
from experiments.rig.checks import check_rig
from experiments.rig.devices import light_check
from experiments.rig.findings import Findings
from experiments.session.admission import Request
from stimuli.devices import Bench, ButtonBox, Event, Press, Triggers
from stimuli.display.base import Desktop
from stimuli.errors import DisplayError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's terminals")
BENCH = Bench(time.perf_counter, None, None)


class Box:
    """The far end of a port. With a `product`, it answers as a Cedrus box does."""

    def __init__(self, product=None, firmware=b"2", mode=b"0"):
        self.end, self._other = os.openpty()
        self.port = os.ttyname(self._other)
        self.heard = b""
        self._answers = {b"_c1": b"_xid" + mode, b"_d2": product, b"_d3": b"2", b"_d4": firmware}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._listen, args=(product,))
        self._thread.start()

    def _listen(self, answers):
        while (ready := select.select([self.end], [], [], 0.01)[0]) or not self._closing.is_set():
            self.heard += os.read(self.end, 1) if ready else b""
            if ready and self.heard.endswith(b"c10"):
                self._answers[b"_c1"] = b"_xid0"
            if ready and answers and self.heard[-3:] in self._answers:
                os.write(self.end, self._answers[self.heard[-3:]])

    def close(self):
        self._closing.set()
        self._thread.join()
        for end in (self.end, self._other):
            os.close(end)


@pytest.fixture
def cedrus(monkeypatch):
    """Gives pyxid2's device for a Box, with a serial port in place of FTDI's driver."""
    monkeypatch.setitem(sys.modules, "ftd2xx", SimpleNamespace())
    from pyxid2.internal import XidConnection
    from pyxid2.pyxid_impl import XidDevice

    def connect(box):
        link = XidConnection(0, 115_200)
        link.ftd2xx_con = serial.Serial(box.port, timeout=5)
        link.ftd2xx_con.setTimeouts = lambda *_: None
        return XidDevice(link)

    return connect


def presses(device, count):
    found, deadline = [], time.monotonic() + 20
    while len(found) < count and time.monotonic() < deadline:
        found += [one.key for one in device.poll() if isinstance(one, Press)]
    return found


def packets(count):
    """Presses and releases of every button, and a light sensor's, at random times."""
    rng = np.random.default_rng(0)
    flags = rng.integers(8, size=count) << 5 | rng.choice([0, 0x10, 0x12], count)
    return b"".join(struct.pack("<cBI", b"k", one, rng.integers(2**32)) for one in flags)


def test_a_cedrus_pad_gives_the_presses_that_its_makers_library_reads(cedrus):
    with closing(Box(b"2")) as box:
        theirs = cedrus(box)
        os.write(box.end, packets(500))
        for _ in range(500):
            theirs.poll_for_response()
        read = [one for one in theirs.response_queue if one["pressed"] and one["port"] == 0]
        wanted = [str(one["key"] + 1) for one in read]
        del theirs
    keys = {str(number): str(number) for number in range(1, 9)}
    with (
        closing(Box(b"2", mode=b"3")) as box,
        closing(ButtonBox(port=box.port, protocol="xid", keys=keys)) as ours,
    ):
        ours.open(BENCH)
        os.write(box.end, packets(500))
        assert presses(ours, len(wanted)) == wanted and len(wanted) > 100
        os.write(box.end, b"garble")
        with pytest.raises(DisplayError, match="not an XID packet"):
            presses(ours, 1)


def test_a_cedrus_pad_is_not_read_as_plain_bytes():
    with closing(Box()) as box, closing(ButtonBox(port=box.port, keys={"0": "left"})) as buttons:
        buttons.open(BENCH)
        os.write(box.end, b"k0\x01\x02\x03\x04")
        with pytest.raises(DisplayError, match="protocol: xid"):
            presses(buttons, 1)


@pytest.mark.parametrize("firmware", [b"1", b"2"])
def test_a_stimtracker_gets_the_commands_that_its_makers_library_sends(cedrus, firmware):
    with closing(Box(b"S", firmware)) as reference:
        theirs = cedrus(reference)
        theirs.set_pulse_duration(0)
        for code in (0, 200, 0):
            theirs.set_lines(code)
        del theirs
    with (
        closing(Box(b"S", firmware)) as box,
        closing(Triggers(port=box.port, protocol="xid")) as ours,
    ):
        ours.open(BENCH)
        ours.on_flip(0, 200)
    assert box.heard.partition(b"_d4")[2] == reference.heard[reference.heard.index(b"mp") :]


@pytest.mark.parametrize(
    ("product", "kind", "message"),
    [(None, Triggers, "no Cedrus box answers"), (b"S", ButtonBox, "StimTracker, with no buttons")],
)
def test_the_wrong_box_does_not_open(product, kind, message):
    with closing(Box(product)) as box:
        device = kind(port=box.port, protocol="xid")
        with pytest.raises(DisplayError, match=message):
            device.open(BENCH)
        serial.Serial.close(device._serial)


def test_equal_markers_in_a_row_each_get_a_whole_pulse(monkeypatch):
    written = []
    port = SimpleNamespace(
        setData=lambda code: written.append((time.perf_counter(), code)), readData=lambda: 0
    )
    parallel = SimpleNamespace(ParallelPort=lambda address: port)
    monkeypatch.setitem(sys.modules, "psychopy", SimpleNamespace(parallel=parallel))
    with closing(Triggers(parallel="0x0378")) as triggers:
        triggers.open(BENCH)
        written.clear()
        for _ in range(3):
            triggers.on_flip(0, 9)
    times, codes = np.transpose(written)
    assert codes.tolist() == [9, 0] * 3 and np.diff(times).min() >= 0.005
    port.readData = lambda: 255
    with pytest.raises(DisplayError, match="no parallel port at 0x0379"):
        Triggers(parallel="0x0379").open(BENCH)


def test_markers_too_close_for_their_pulses_bar_a_session(lab, psilab):
    phases = [{"frames": 1, "marker": 7}, {"frames": 1, "marker": 7}, {"seconds": 0.1}]
    dots = {"size_deg": 5, "count": 20, "speed_deg_s": 5, "direction_deg": "direction"}
    phases[-1]["show"] = [{"dots": dots | {"coherence": "coherence"}}]
    config = write_config(lab, "coherence", {"devices": ["triggers"], "trial.phases": phases})
    monitor = write_monitor(lab, devices={"triggers": {"port": "unused", "pulse_s": 0.01}})
    with pytest.raises(UserError, match=r"16.7 ms apart.*pulse_s to 0.0083 or less"):
        run(load_study(config), Request("1", monitor=str(monitor)), BeatingRig())
    checked = psilab("check", config, "--monitor", monitor, status=1)
    assert "16.7 ms apart" in checked.out + checked.err


def test_low_latency_is_set_or_else_named(lab, monkeypatch, capsys):
    config = write_config(lab, "speed", SMALL_SPEED, {"devices": ["buttons"]})

    def cautions(subject):
        with closing(Box()) as box:
            devices = {"buttons": {"port": box.port, "keys": {"1": "left"}}}
            monitor = str(write_monitor(lab, devices=devices))
            request = Request(subject, monitor=monitor, stop_after=1)
            return run(load_study(config), request, BeatingRig()).record.sittings[0].cautions

    (caution,) = cautions("1")  # a pseudo-terminal has no such mode
    assert "16 ms" in caution and caution in capsys.readouterr().err
    flashes = np.arange(20.0)
    lights = [Event(flash + 0.01 + flash % 4 * 0.004, "light") for flash in flashes]
    assert "latency timer" in light_check(Findings(), flashes, lights, [caution]).problem
    asked = []
    monkeypatch.setattr(serial.Serial, "set_low_latency_mode", lambda _, on: asked.append(on))
    assert (cautions("2"), asked) == ([], [True])


def test_rig_passes_only_what_it_verified(lab):
    with closing(Box()) as triggers, closing(Box()) as buttons:
        devices = {
            "triggers": {"port": triggers.port},
            "buttons": {"port": buttons.port, "keys": {"1": "left"}},
            "photodiode": {},
        }
        monitor = read_monitor(write_monitor(lab, devices=devices))
        checks = {one.name: one for one in check_rig(monitor, lab, BeatingRig(lambda n: [])).checks}
    for name in ("Device triggers", "Device buttons", "Device photodiode", "Latency of buttons"):
        assert checks[name].problem is None
    assert "20 triggers" in checks["Device triggers"].found and triggers.heard.count(1) == 20
    assert "no press came for left" in checks["Device buttons"].found
    assert ButtonBox(keys={"1": "left"}).outcome([Event(0, "button", "left")]).verified


@pytest.mark.parametrize(
    ("queue", "recorded"), [(0, (None, "not measured")), (2, (2, "corrected"))]
)
def test_a_compositor_leaves_an_empty_queue_unmeasured(lab, queue, recorded):
    def composited():
        rig = BeatingRig(queue=queue)
        rig.desktop = lambda: Desktop(compositor="a compositor")
        return rig

    monitor = write_monitor(lab)
    study = load_study(write_config(lab, "speed", SMALL_SPEED))
    record = run(study, Request("1", monitor=str(monitor), stop_after=1), composited()).record
    assert (record.sittings[0].display.queued_frames, record.sittings[0].display.queue) == recorded
    checks = {one.name: one for one in check_rig(read_monitor(monitor), lab, composited()).checks}
    assert checks["Queue"].problem == ("" if queue else None)


def test_a_real_session_refuses_the_mouse_as_a_tracker(lab):
    study = load_study(write_config(lab, "speed", SMALL_SPEED, {"devices": ["gaze"]}))
    simulated = {"network_settings": "127.0.0.1", "simulation_mode": True}
    for gaze in (
        {"tracker": "mouse"},
        {"tracker": "eyetracker.hw.mouse.EyeTracker"},
        {"tracker": "eyelink", "settings": simulated},
    ):
        monitor = str(write_monitor(lab, devices={"gaze": gaze}))
        with pytest.raises(UserError, match=r"(?s)in for the eye.*--pilot"):
            run(study, Request("1", monitor=monitor), BeatingRig())
