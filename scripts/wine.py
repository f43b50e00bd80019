"""Runs the tests, and a real session answered by keys, on Windows' Python and wheels under Wine.

python3 scripts/wine.py [--session-only] [PYTEST ARGUMENTS]

It needs Debian, and micromamba on the PATH for Windows' Python. The first run fills .wine (3 GB).
"""

import csv
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bootstrap import ROOT, VIRTUAL_SCREEN, call, install, install_debian, program

HOME = ROOT / ".wine"
PYTHON = HOME / "python"
PACKAGES = PYTHON / "Lib" / "site-packages"
ENVIRONMENT = {
    "WINEPREFIX": str(HOME / "prefix"),
    "WINEDEBUG": "-all",
    # Microsoft's C library, which comes with Python; and no offer to download Mono or Gecko.
    "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree=;mshtml=",
    "WINEPATH": f"Z:{PYTHON};Z:{PYTHON}/Library/bin",
    "PYTHONPATH": f"Z:{ROOT};Z:{ROOT}/tests",
    "PYTHONPYCACHEPREFIX": f"Z:{HOME}/bytecode",
}
# Wine 8 lacks a function that pyserial's list of ports loads, and PsychoPy imports that list.
NO_PORT_LIST = """import sys, types
name = "serial.tools.list_ports_windows"
sys.modules[name] = types.SimpleNamespace(comports=lambda include_links=False: [])
"""
# Windows' own clocks tick 64 times a second. On Wine's finer ones, Dask waits for ever for a tie.
COARSE_CLOCKS = """import functools, time
for name in ("time", "monotonic"):
    setattr(time, name, functools.partial(lambda fine: fine() * 64 // 1 / 64, getattr(time, name)))
"""
TRIALS = 4
SMALL_STUDY = f"""from support import *
write_monitor(".", resolution_px=[640, 480], width_cm=32, refresh_rate_hz=30)
write_config(".", "speed", SMALL_SPEED, {{
    "stimuli.s1": [1, 2], "stimuli.s2": [1, 2, 3], "timing.stimulus_s": 0.2,
    "tracks.psi_2": None, "sessions": {{"keyed": {{"tracks": ["adaptive"]}}}},
    "tracks.adaptive.stop.trials": {TRIALS}, "breaks.after_spoilt_trials": 100,
}})
"""


def set_up():
    inputs = ("pyproject.toml", "constraints.txt", "scripts/wine.py")
    pins = b"".join((ROOT / name).read_bytes() for name in inputs)
    stamp = HOME / f"installed-{hashlib.sha256(pins).hexdigest()[:16]}"
    if stamp.exists():
        return
    if not shutil.which("micromamba"):
        sys.exit("Put micromamba on the PATH: it fetches Windows' Python from conda-forge.")
    if not shutil.which("uv") and not Path(program("uv", ".uv")).exists():
        install(tests=True)
    install_debian(["wine", "wine64", "binutils-mingw-w64-x86-64"])
    if not PYTHON.exists():
        os.environ["CONDA_OVERRIDE_WIN"] = "10"
        source = ["--platform", "win-64", "--override-channels", "-c", "conda-forge"]
        call("micromamba", "create", "-qy", "-p", str(PYTHON), *source, "python=3.11")
    target = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.11"]
    target += ["--python", sys.executable, "--target", str(PACKAGES), "-c", "constraints.txt"]
    uv = shutil.which("uv") or program("uv", ".uv")
    call(uv, "pip", "install", "-q", *target, ".[cluster]", "pytest", "jsonschema")
    (PACKAGES / "sitecustomize.py").write_text(NO_PORT_LIST + COARSE_CLOCKS)
    lend_random_numbers()
    call("wineboot", "--init")
    call("winecfg", "-v", "win10")
    stamp.touch()


def lend_random_numbers():
    """Packages written in Rust import ProcessPrng, which Wine 8 has only under an older name."""
    exports, nothing = HOME / "exports.def", HOME / "nothing.o"
    exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
    call("x86_64-w64-mingw32-as", "-o", str(nothing), os.devnull)
    library = ["--shared", "--entry=0", "-o", str(PYTHON / "bcryptprimitives.dll")]
    call("x86_64-w64-mingw32-ld", *library, str(nothing), str(exports))


def windows_python(*arguments, folder=ROOT):
    """Its standard streams have to be pipes."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(["wine", str(PYTHON / "python.exe"), *arguments], cwd=folder, **pipes)


def finish(process):
    for line in process.stdout:
        print(line.decode(errors="replace").rstrip(), flush=True)
    return process.wait() == 0


def keyed_session():
    """Wine's window leaves the X screen black, so the subject presses without looking."""
    with tempfile.TemporaryDirectory() as folder:
        finish(windows_python("-c", SMALL_STUDY, folder=folder))
        command = ["run", "configs/speed.yaml", "--subject", "1", "--monitor", "monitor.yaml"]
        session = windows_python("-m", "support.beat", "30", "0", *command, folder=folder)
        deadline = time.monotonic() + 600
        while session.poll() is None and time.monotonic() < deadline:
            subprocess.call(["xdotool", "key", "space", "sleep", "0.3", "key", "Left"])
            time.sleep(0.3)
        session.kill()
        ended = finish(session)
        tables = list(Path(folder).glob("data/speed/sub-1/*/beh/*_events.tsv"))
        lines = tables[0].read_text().splitlines() if tables else []
    keys = [row["key"] for row in csv.DictReader(lines, delimiter="\t") if row["analysed"] == "1"]
    return ended and keys == ["left"] * TRIALS


def main(arguments):
    if os.environ.get("WINEPREFIX") != ENVIRONMENT["WINEPREFIX"]:
        install_debian([*VIRTUAL_SCREEN, "xdotool"])
        HOME.mkdir(exist_ok=True)
        screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 640x480x24 -noreset"]
        again = ["env", *(f"{k}={v}" for k, v in ENVIRONMENT.items()), sys.executable, __file__]
        sys.exit(subprocess.call([*screen, *again, *arguments]))
    set_up()
    passed = {"keyed session": keyed_session()}
    if "--session-only" not in arguments:
        tests = windows_python("-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments)
        passed["tests"] = finish(tests)
    for name, good in passed.items():
        print(f"Under Wine, the {name} {'passed' if good else 'FAILED'}.")
    sys.exit(not all(passed.values()))


main(sys.argv[1:])
