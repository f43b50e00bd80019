"""Writes constraints.txt: a version of every package, for each system and Python.

python3 scripts/write_pins.py [--upgrade]

Present pins are kept where they still fit, unless you give --upgrade.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from bootstrap import ROOT, install_uv

PINS = ROOT / "constraints.txt"
LIMITS = [
    # Newer versions have no wheels for macOS 13, or for Intel Macs.
    "pyqt6<6.10",
    "zeroconf<0.147",
    "numba<0.63; python_version < '3.14'",
    # Older versions do not run on this Python.
    "numba>=0.63; python_version >= '3.14'",
    "numpy>=2.4; python_version >= '3.14'",
]

with tempfile.TemporaryDirectory() as folder:
    limits = Path(folder, "limits.txt")
    limits.write_text("\n".join(LIMITS))
    command = [install_uv(), "pip", "compile", "-q", ROOT / "pyproject.toml", "-c", limits]
    command += ["--universal", "--python-version", "3.10", "--all-extras"]
    command += ["--no-header", "--no-annotate", "-o", PINS, *sys.argv[1:]]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

# A pin installs nothing, so a marker is needed only to choose between versions. Among the others
# are those on `platform_release`, which pip takes for a version, failing on Ubuntu's kernel names.
lines = PINS.read_text().splitlines()
versions = Counter(line.split("==")[0] for line in lines)
with PINS.open("w") as file:
    for line in lines:
        only_version = versions[line.split("==")[0]] == 1
        print(line.split(" ;")[0] if only_version else line, file=file)
