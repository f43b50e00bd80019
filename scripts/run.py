"""Installs whatever is missing, then runs psilab, as in `python3 scripts/run.py demo`."""

import os
import signal
import subprocess
import sys

from bootstrap import install, program

install(tests=False)
command = [program("psilab"), *sys.argv[1:]]
if os.name == "nt":  # there, exec would hand the terminal back at once
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command))
os.execv(command[0], command)
