"""Installs psilab into clean environments, and uses it there with no network. Linux only.

python3 scripts/check_install.py PYTHON [PYTHON ...]

The first Python gets a wheel, the next the last commit by its git URL, and so on in turn. It also
checks that the pins resolve to ready-made wheels for Windows and macOS.
"""

import os
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path

from bootstrap import ROOT, install, program

PINS = ["-c", str(ROOT / "constraints.txt")]
PLATFORMS = {
    "x86_64-pc-windows-msvc": ["3.11"],
    "aarch64-apple-darwin": ["3.11", "3.12"],
    "x86_64-apple-darwin": ["3.11", "3.12"],
}
COMMANDS = [
    "init .",
    "demo",
    "run configs/speed.yaml --subject 1 --no-display --stop-after 60"
    " --observer weber:alpha=0,beta=0.2,lapse=0.02",
    "analyze configs/speed.yaml",
    "simulate configs/speed.yaml --observers 4 --trials 50",
]
# A network namespace that has only its own loopback.
OFFLINE = ["unshare", "--map-root-user", "--net"]


def uv(*arguments):
    subprocess.run([program("uv", ".uv"), "-q", *arguments], check=True, stdout=subprocess.DEVNULL)


install(tests=True)
for platform, versions in PLATFORMS.items():
    for version in versions:
        target = ["--python-platform", platform, "--python-version", version]
        uv("pip", "compile", *target, *PINS, "--only-binary", ":all:", ROOT / "pyproject.toml")
        print(f"resolves: {platform}, Python {version}")
for python, source in zip(sys.argv[1:], cycle(["wheel", "git"])):
    with tempfile.TemporaryDirectory(prefix="psilab é ") as name:
        folder, requirement = Path(name), f"psilab @ git+{ROOT.as_uri()}"
        if source == "wheel":
            uv("build", "--wheel", "-o", folder, ROOT)
            requirement = next(folder.glob("*.whl"))
        uv("venv", "--python", python, folder / "env")
        uv("pip", "install", "--python", folder / "env", *PINS, requirement)
        settings = {key: value for key, value in os.environ.items() if key != "DISPLAY"}
        for command in COMMANDS:
            words = [*OFFLINE, folder / "env" / "bin" / "psilab", *command.split()]
            subprocess.run(words, cwd=folder, env=settings | {"HOME": name}, check=True)
        print(f"works: {source}, {python}")
