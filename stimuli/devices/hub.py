"""Starts PsychoPy's ioHub, a process that talks to the eye tracker, and mends it as it starts."""

import runpy
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing, redirect_stdout, suppress
from typing import Any
from unittest.mock import patch

_LOOPBACK = "127.0.0.1"
_QUIT_S = 5


def start_hub(devices: dict[str, Any]) -> Any:
    """Give a connection to a new hub, which has these devices with these settings."""
    from psychopy.iohub import client

    with closing(socket.socket(type=socket.SOCK_DGRAM)) as free:
        free.bind((_LOOPBACK, 0))  # an earlier hub may hold the usual port
        port = free.getsockname()[1]
    config = {"udp_port": port, "monitor_devices": [{name: own} for name, own in devices.items()]}

    def launch(command: list[str], **options: Any) -> Any:
        if command[0] == sys.executable:
            command = [sys.executable, "-P", __file__, *command[1:]]
            options["stdout"] = sys.__stderr__  # stdout is for results
        return subprocess.Popen(command, **options)

    with patch.object(client, "subprocess", wraps=subprocess) as its, redirect_stdout(sys.stderr):
        its.Popen, its.PIPE, its.STDOUT = launch, subprocess.PIPE, subprocess.STDOUT
        return client.ioHubConnection(config)


def stop_hub(hub: Any) -> None:
    """End it, even if it no longer answers."""
    stuck = threading.Timer(_QUIT_S, hub._server_process.kill)  # quit would wait for ever
    stuck.start()
    with redirect_stdout(None), suppress(Exception):
        hub.quit()
    stuck.cancel()


def _serve() -> None:
    """Run in the hub's own process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the session ends it, in good order
    import psychopy
    from gevent.server import DatagramServer
    from psychopy.tools import monitorunittools

    # It would take orders from any computer on the network, and tell it of every key pressed.
    listen = DatagramServer.set_listener
    DatagramServer.set_listener = lambda server, port: listen(server, f"{_LOOPBACK}{port}")
    # It wants deg2pix from a module that psychopy-lib cannot import, and without it gaze freezes.
    psychopy.misc = monitorunittools
    psychopy.logging.console.setLevel(psychopy.logging.ERROR)
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _serve()
