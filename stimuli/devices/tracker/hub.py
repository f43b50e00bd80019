"""Starts ioHub, PsychoPy's process that talks to the eye tracker, and calls on it."""

import ctypes
import math
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

from stimuli.errors import DisplayError

_SERVER = Path(__file__).with_name("server.py")
_QUIT_S = 5
_ACCESSIBILITY = "/System/Library/Frameworks/ApplicationServices.framework/ApplicationServices"


class Hub:
    """A running ioHub, whose tracker has the methods that `server` adds.

    Args:
        devices: ioHub's settings for each of its devices, by class.
        x_screen: On Linux, the number of the X screen on which the subject's window is.

    Attributes:
        tracker: PsychoPy's view of the tracker; None if it did not start.
        answering: False once a call has been left unanswered.

    Raises:
        DisplayError: If it does not start.
    """

    def __init__(self, devices: dict[str, Any], x_screen: int = 0) -> None:
        if sys.platform == "darwin" and not ctypes.CDLL(_ACCESSIBILITY).AXIsProcessTrusted():
            raise DisplayError(
                "macOS does not let ioHub run; in System Settings, Privacy & Security, allow the "
                "terminal Accessibility, and open the terminal again"
            )
        try:
            self._connection = _start(devices, x_screen)
        except (Exception, SystemExit) as error:
            raise DisplayError(f"ioHub did not start ({error})") from None
        self._process = self._connection._server_process
        self._link = self._connection.udp_client
        self._link.sock.settimeout(0.1)
        self.tracker = self._connection.getDevice("tracker")
        self.answering = True

    def call(self, method: str, *arguments: Any, patience_s: float = math.inf) -> Any:
        """Call a method of the tracker. PsychoPy's own call would wait for ever for a dead hub.

        Args:
            method: The method's name.
            *arguments: Numbers, texts, lists and dictionaries.
            patience_s: How long to wait while the hub still runs.

        Returns:
            What the method returns.

        Raises:
            DisplayError: If the method fails, or the hub ends or does not answer in time.
        """
        self.answering = False
        self._link.sendTo(("EXP_DEVICE", "DEV_RPC", "EyeTracker", method, arguments, {}))
        deadline = time.perf_counter() + patience_s
        while (received := self._link.receive()) is None:
            if self._process.poll() is not None:
                raise DisplayError("ioHub, the process that talks to the tracker, has ended")
            if time.perf_counter() > deadline:
                raise DisplayError("ioHub, the process that talks to the tracker, does not answer")
        self.answering = True
        reply = received[0]
        if isinstance(reply, str):  # one of ioHub's error codes
            raise DisplayError(f"the tracker's plugin failed in {method}, as it says above")
        result = reply[1]
        if isinstance(result, dict) and "psilab_error" in result:
            raise DisplayError(result["psilab_error"])
        return result

    def close(self) -> None:
        """End ioHub's process, even if it no longer answers."""
        kill_timer = threading.Timer(_QUIT_S if self.answering else 0, self._process.kill)
        kill_timer.start()
        with redirect_stdout(None), suppress(Exception):
            self._connection.quit()
        kill_timer.cancel()


def _start(devices: dict[str, Any], x_screen: int) -> Any:
    from psychopy.iohub import client

    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))  # an earlier hub may hold the usual port
        port = probe.getsockname()[1]
    listed = [{name: settings} for name, settings in devices.items()]

    def launch(command: list[str], **options: Any) -> Any:
        if command[0] == sys.executable:
            command = [sys.executable, str(_SERVER), str(os.getpid()), str(x_screen), *command[1:]]
            options["stdout"] = sys.__stderr__  # stdout is for results
        return subprocess.Popen(command, **options)

    # ioHub's client is made to start psilab's server script, which then runs ioHub's.
    with (
        patch.object(client, "subprocess", wraps=subprocess) as client_subprocess,
        redirect_stdout(sys.stderr),
    ):
        client_subprocess.Popen = launch
        client_subprocess.PIPE = subprocess.PIPE
        client_subprocess.STDOUT = subprocess.STDOUT
        return client.ioHubConnection({"udp_port": port, "monitor_devices": listed})
