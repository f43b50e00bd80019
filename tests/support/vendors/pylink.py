"""Stands in for SR Research's SDK and its Host PC, below the real plugin. It opens no socket.

The folder in FAKE_HOST is the Host PC. Its data files are text. A test writes `state.json` there
to move the eye or pull the cable, and reads `commands.txt`.
"""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

from PIL import ImageGrab

HOST = Path(os.environ["FAKE_HOST"])
MISSING_DATA = -32768
CURS_LEFT = 0x4B00
eyelink = SimpleNamespace(customGraphics=None)


def state():
    return json.loads((HOST / "state.json").read_text())


def currentTime():
    return 1000 * time.perf_counter()


def openGraphicsEx(graphics):
    eyelink.customGraphics = graphics


def closeGraphics():
    eyelink.customGraphics = None


def flushGetkeyQueue():
    pass


class EyeLinkCustomDisplay:
    pass


class KeyInput:
    def __init__(self, key, state):
        pass


class Sample:
    """Of the left eye."""

    def __init__(self, time_ms, gaze):
        self.getTime = lambda: time_ms
        self.getLeftEye = lambda: SimpleNamespace(
            getGaze=lambda: gaze or (MISSING_DATA, MISSING_DATA),
            getPupilSize=lambda: 900 if gaze else 0,
            getRawPupil=lambda: (0, 0),
            getHREF=lambda: (0, 0),
        )

    def getPPD(self):
        return 30, 30

    def isBinocular(self):
        return False

    def isLeftSample(self):
        return 1


class EyeLink:
    def __init__(self, address):
        assert address in (None, "127.0.0.1")
        self._dummy = address is None
        self._file = self._sent_ms = None
        self._calibrations = 0
        if not self._dummy and state().get("unplugged"):
            raise RuntimeError("Could not connect to tracker")

    def __getattr__(self, command):
        def log(*arguments):
            with (HOST / "commands.txt").open("a") as commands:
                print(command, *arguments, file=commands)

        return log

    def isConnected(self):
        if self._dummy:
            return -1
        return 0 if state().get("unplugged") else 1

    def getTrackerVersion(self):
        return 3

    def getTrackerVersionString(self):
        return "EYELINK CL 5.15"

    def getSampleRate(self):
        return 1000

    def readReply(self):
        return "250 500 1000"

    def trackerTime(self):
        return currentTime()

    def openDataFile(self, name):
        if not self._dummy:
            self._file = (HOST / name).open("w", buffering=1)

    def closeDataFile(self):
        self._file.write("CLOSED\n")

    def sendMessage(self, text):
        if self._file:
            self._file.write(f"MSG {currentTime():.1f} {text}\n")
        return 0

    def receiveDataFile(self, name, path):
        content = (HOST / name).read_bytes()
        with Path(path).open("wb", buffering=0) as file:
            file.write(content[:10])
            time.sleep(state().get("transfer_s", 0))
            if not state().get("cut_short"):
                file.write(content[10:])
        return len(content)

    def startRecording(self, *what):
        self._sent_ms = int(currentTime())

    def stopRecording(self):
        self._sent_ms = None

    def waitForBlockStart(self, *what):
        return 1

    def isRecording(self):
        return 0 if self._sent_ms else -1

    def getNextData(self):
        due = self._sent_ms and self._sent_ms + 1 <= currentTime()
        return 200 if due and self.isConnected() == 1 and not state().get("silent") else 0

    def getFloatData(self):
        self._sent_ms += 1
        return Sample(self._sent_ms, state()["gaze"])

    def doTrackerSetup(self):
        for _ in range(2):
            eyelink.customGraphics.draw_cal_target(120, 120)
        ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).save(HOST / "calibration.png")
        self._calibrations += 1

    def getCalibrationMessage(self):
        codes = state().get("calibrations", [])
        return f"calibration_result: {dict(enumerate(codes, 1)).get(self._calibrations, 0)}"

    def getCalibrationResult(self):
        return 1000
