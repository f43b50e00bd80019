"""Installs what psilab needs into .venv. Any Python 3.8 or later can run it."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEBIAN_PACKAGES = [
    "libasound2",
    "libglu1-mesa",
    "libgl1-mesa-dri",
    "libfontconfig1",
    "libfribidi0",
    "libjack-jackd2-0",
    "libxi6",
]
VIRTUAL_SCREEN = ["xvfb", "xauth"]
UV = "uv==0.14.0"


def program(name: str, environment: str = ".venv") -> str:
    return str(ROOT / environment / ("Scripts" if os.name == "nt" else "bin") / name)


def call(*command: str) -> None:
    """Output goes to stderr, which leaves stdout to psilab's own results."""
    if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
        sys.exit(f"Set-up stopped, because this failed: {' '.join(command)}")


def install_debian(wanted: list[str]) -> None:
    if not shutil.which("apt-get"):
        return
    listing = ["dpkg-query", "-W", "-f", "${db:Status-Status} ${Package} ${Provides}\n"]
    lines = subprocess.check_output(listing, text=True).replace(",", " ").splitlines()
    present = {word for line in lines if line.startswith("installed") for word in line.split()}
    missing = [package for package in wanted if package not in present]
    if missing:
        print(f"Installing missing system packages: {' '.join(missing)}", file=sys.stderr)
        root = [] if os.geteuid() == 0 else ["sudo"]
        apt = [*root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        call(*apt, "update")
        renamed = subprocess.run(["apt-cache", "show", "libasound2t64"], capture_output=True).stdout
        missing = [f"{name}t64" if renamed and name == "libasound2" else name for name in missing]
        call(*apt, "install", "-y", "--no-install-recommends", *missing)


def install_uv() -> str:
    """Put uv in an environment of its own, and give its path."""
    call(sys.executable, "-m", "venv", ".uv")
    call(program("python", ".uv"), "-m", "pip", "install", "-q", "--disable-pip-version-check", UV)
    return program("uv", ".uv")


def install(tests: bool) -> None:
    """Does nothing, and needs no network, once everything is in place."""
    packages = list(DEBIAN_PACKAGES)
    if tests or not os.environ.get("DISPLAY"):
        packages += VIRTUAL_SCREEN
    if tests:
        packages += ["xdotool", "fonts-noto-core", "libegl1"]
    if sys.executable.startswith("/usr/bin/"):
        packages.append("python3-venv")
    install_debian(packages)
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ROOT / ".venv" / f"installed-{hashlib.sha256(pins + bytes(ROOT)).hexdigest()[:16]}"
    extras = "[test]" if tests else ""
    if stamp.exists() and stamp.read_text() in (extras, "[test]"):
        return
    print("Installing the Python environment in .venv (1.5 GB)", file=sys.stderr)
    uv = install_uv()
    # The Pythons on which PsychoPy installs. On Windows, its pywinhook has no wheel for 3.12.
    usable = [(3, 10), (3, 11)] if os.name == "nt" else [(3, 10), (3, 11), (3, 12)]
    python = sys.executable if sys.version_info[:2] in usable else "3.11"
    call(uv, "venv", "-q", "--allow-existing", "--python", python, ".venv")
    options = ["-q", "--python", ".venv", "--compile-bytecode", "-c", "constraints.txt"]
    call(uv, "pip", "install", *options, "-e", f".{extras}")
    if tests and sys.platform == "linux":
        # Without Tobii's SDK, which the tests replace, and which installs only on Python 3.10.
        call(uv, "pip", "install", *options, "--no-deps", "psychopy-eyetracker-tobii")
    stamp.write_text(extras)
