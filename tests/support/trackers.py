"""The vendors' side of eye trackers, and a process in which a test drives the device `gaze`.

python -m support.trackers X_SCREEN SETTINGS answers each line, an expression, with JSON.
"""

import json
import os
import re
import select
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from support import ROOT, environment

VENDORS = ROOT / "tests" / "support" / "vendors"


class Host:
    """The folder through which a test steers the stand-ins in `vendors`."""

    def __init__(self, folder, **state):
        self.folder = folder / "host"
        self.folder.mkdir()
        self.state = {}
        self.set(**state)

    def set(self, **changes):
        self.state |= changes
        (self.folder / "draft").write_text(json.dumps(self.state))
        (self.folder / "draft").replace(self.folder / "state.json")


class GazepointControl:
    """Gazepoint's server, as its Open Gaze API has it, on a free port of this computer."""

    def __init__(self):
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.port = self.socket.getsockname()[1]
        self.valid = 1
        self.silent = False
        self.valid_points = 5
        self.heard = []
        self.closing = threading.Event()
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with self.socket, suppress(OSError), self.socket.accept()[0] as link:
            sending, text = False, ""
            while not self.closing.is_set():
                if select.select([link], [], [], 0.01)[0]:
                    *lines, text = (text + link.recv(4096).decode()).split("\r\n")
                    self.heard += lines
                    for line in lines:
                        link.sendall(self._answer(line).encode())
                        if "ENABLE_SEND_DATA" in line:
                            sending = 'STATE="1"' in line
                if sending and not self.silent:
                    link.sendall(self._record().encode())

    def _answer(self, line):
        name = re.search(r'ID="(\w+)"', line)[1]
        more = {
            "TIME_TICK_FREQUENCY": 'FREQ="1000000"',
            "CALIBRATE_RESULT_SUMMARY": f'AVE_ERROR="19.43" VALID_POINTS="{self.valid_points}"',
        }
        answer = f'<ACK ID="{name}" {more.get(name, "")} />\r\n'
        if name == "CALIBRATE_START" and 'STATE="1"' in line:
            points = " ".join(f'CALX{n}="0.5" CALY{n}="0.5"' for n in range(1, 6))
            answer += f'<CAL ID="CALIB_RESULT" {points} />\r\n'
        return answer

    def _record(self):
        """A lost eye keeps its last place, and only its flag says so."""
        gaze = " ".join(f'{e}POGX="0.51" {e}POGY="0.5" {e}POGV="{self.valid}"' for e in "FLR")
        return f'<REC TIME="1.5" TIME_TICK="77" {gaze} FPOGS="1.0" FPOGD="0.5" FPOGID="1" />\r\n'


@contextmanager
def driving(screen, home, x_screen=0, **settings):
    """Gives a function that has an expression evaluated beside `gaze`, `bench` and `listen`."""
    paths = os.pathsep.join(map(str, [ROOT, ROOT / "tests", VENDORS]))
    env = environment(home, DISPLAY=screen, PYTHONPATH=paths, FAKE_HOST=str(home / "host"))
    command = [sys.executable, "-m", "support.trackers", str(x_screen), json.dumps(settings)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:

        def evaluate(expression):
            print(expression, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        try:
            yield evaluate
        finally:
            process.terminate()


def _drive(x_screen, settings):
    from stimuli.devices import Bench, Gaze
    from stimuli.errors import DisplayError
    from stimuli.geometry import Screen
    from stimuli.luminance import LuminanceCurve
    from stimuli.windowing import open_window

    sys.modules[Gaze.__module__]._ALIVE_S = 2  # other tests may hold the cores for a second
    display = open_window(x_screen)
    # The frames have half as many pixels again as the hub sees, as on a desktop scaled to 150%.
    screen = Screen((720, 720), (32, 32), 57)
    said = []
    files = Path("sub-1_ses-a_sitting-1").resolve()
    curve = LuminanceCurve.nominal()
    bench = Bench(display.now, screen, curve, display.window, 20, files, said.append)
    gaze = Gaze(**settings)

    def listen(until):
        """The events up to the first whose name and value meet the condition."""
        events, deadline = [], time.monotonic() + 20
        while not any(until(*event[1:]) for event in events) and time.monotonic() < deadline:
            events += [(event.time, event.name, event.value) for event in gaze.poll()]
            time.sleep(0.01)
        return events

    names = {"gaze": gaze, "bench": bench, "listen": listen, "said": said}
    for line in sys.stdin:
        try:
            result = eval(line, names)
        except DisplayError as error:
            result = f"{type(error).__name__}: {error}"
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    _drive(int(sys.argv[1]), json.loads(sys.argv[2]))
