"""Installs psilab into clean environments, and uses it there with no network. Linux only.

python3 scripts/check_install.py PYTHON [PYTHON ...] [--beside VERSION [VERSION ...]]

The first Python gets a wheel, the next the last commit by its git URL, and so on in turn. It also
checks that the pins resolve to ready-made wheels for Windows and macOS.

With --beside, the first Python gets each such version of the whole of PsychoPy instead. psilab is
added as the manual says, and the manual's Builder recipe is run and answered by keys.
"""

import argparse
import csv
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from bootstrap import DEBIAN_PACKAGES, ROOT, VIRTUAL_SCREEN, install_debian, install_uv

PINS = ["-c", ROOT / "constraints.txt"]
PLATFORMS = {
    "x86_64-pc-windows-msvc": ["3.10", "3.11", "3.12", "3.13", "3.14"],
    "aarch64-apple-darwin": ["3.10", "3.11", "3.12", "3.13", "3.14"],
    "x86_64-apple-darwin": ["3.10", "3.11", "3.12", "3.13"],  # Numba has no wheel for 3.14
}
WITH_NO_DISPLAY = [
    "init .",
    "check configs/speed.yaml",
    "run configs/speed.yaml --subject 1 --no-display --stop-after 60"
    " --observer weber:alpha=0,beta=0.2,lapse=0.02",
    "analyze configs/speed.yaml",
    "fit configs/speed.yaml data/speed-simulated",
    "simulate configs/speed.yaml --observers 4 --trials 50",
]
# A network namespace that has only its own loopback.
OFFLINE = ["unshare", "--map-root-user", "--net"]
BUILDER_TRIALS = 20  # as the manual's own.yaml has it


def run(*command, **options):
    """Give what a command prints, and stop with all of it if the command fails."""
    ran = subprocess.run(command, capture_output=True, text=True, **options)
    if ran.returncode:
        sys.exit(f"{ran.stdout}{ran.stderr}This failed: {' '.join(map(str, command))}")
    return ran.stdout


def require(condition, problem):
    if not condition:
        sys.exit(f"Failed: {problem}")


def as_a_new_user(folder):
    """Give the options that run a command in a folder, with no screen and no settings."""
    kept = {key: value for key, value in os.environ.items() if key not in ("DISPLAY", "PYTHONPATH")}
    return {"cwd": folder, "env": kept | {"HOME": str(folder)}}


def check_pins(uv):
    for platform, versions in PLATFORMS.items():
        for version in versions:
            target = ["--python-platform", platform, "--python-version", version]
            project = ROOT / "pyproject.toml"
            run(uv, "pip", "compile", *target, *PINS, "--only-binary", ":all:", project)
        print(f"resolves: {platform}, Python {', '.join(versions)}")


def check_alone(uv, python, source, folder):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(uv, "build", "--wheel", "-o", folder, ROOT)
        (requirement,) = folder.glob("*.whl")
    programs = folder / "env" / "bin"
    run(python, "-m", "venv", folder / "env")
    run(programs / "python", "-m", "pip", "install", "--no-compile", *PINS, requirement)
    user = as_a_new_user(folder)
    for command in WITH_NO_DISPLAY:
        run(*OFFLINE, programs / "psilab", *command.split(), **user)
    too_new = run(python, "-c", "import sys; print(sys.version_info >= (3, 13))") == "True\n"
    if too_new:
        demo = subprocess.run([programs / "psilab", "demo"], capture_output=True, text=True, **user)
        refused = demo.returncode == 1 and "Error: a display needs PsychoPy" in demo.stderr
        require(refused, f"with no PsychoPy, the demo said: {demo.stderr}")
    else:
        run(*OFFLINE, programs / "psilab", "demo", **user)
    print(f"works{', but for the display' if too_new else ''}: {source}, {python}")


def digests(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def check_beside(uv, python, version, folder):
    environment = folder / "psychopy"
    run(uv, "venv", "--seed", "--python", python, environment)
    # Only Builder's own windows need wxPython, which has no wheel for Linux.
    (folder / "left-out.txt").write_text("wxpython")
    left_out = ["--excludes", "left-out.txt"]
    run(
        uv, "pip", "install", "--python", environment, *left_out, f"psychopy=={version}", cwd=folder
    )
    python = environment / "bin" / "python"
    before = digests(environment)
    added = run(python, ROOT / "scripts" / "add_to_psychopy.py", folder / "psilab-packages")
    lines = added.split("\n\n")[1]
    study = folder / "study"
    (study / "stimuli").mkdir(parents=True)  # Builder's users keep their pictures in one
    user = as_a_new_user(study)
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 640x480x24 -noreset"]
    run(*screen, python, ROOT / "scripts" / "builder_experiment.py", lines, **user)
    run(*screen, sys.executable, Path(__file__).resolve(), python, "--answer", **user)
    check_builders_data(study)
    psilab = [*OFFLINE, python, folder / "psilab-packages"]
    run(*psilab, "analyze", "configs/own.yaml", "--out", "report", **user)
    report = (study / "report" / "report.html").read_text("utf-8")
    require(f"on PsychoPy {version}" in report, "the report does not name this PsychoPy")
    changed = {path for path, _ in before.items() ^ digests(environment).items()}
    require(not changed, f"these files of PsychoPy's changed: {sorted(changed)[:10]}")
    print(f"works: Builder's script beside PsychoPy {version}, which is unchanged")


def answer_builders_script(python):
    """Press the correct key three times for each wrong one, until the script ends."""
    script = subprocess.Popen([python, "builder.py"])
    deadline = time.monotonic() + 240
    try:
        for key in cycle(["Left", "Left", "Left", "Right"]):
            if script.poll() is not None:
                sys.exit(script.returncode)
            require(time.monotonic() < deadline, "Builder's script did not end")
            # Builder misses a key that goes down and up within one frame.
            run("xdotool", "keydown", key, "sleep", "0.2", "keyup", key, "sleep", "0.1")
    finally:
        script.kill()


def check_builders_data(study):
    """Builder's own table says what was shown and pressed, and psilab's must agree."""
    (table,) = study.glob("builder*.csv")
    with table.open(encoding="utf-8-sig") as file:
        theirs = [row for row in csv.DictReader(file) if row["shown"]]
    (events,) = study.glob("data/own/sub-007/*/beh/*_events.tsv")
    with events.open(encoding="utf-8") as file:
        ours = list(csv.DictReader(file, delimiter="\t"))
    require(len(ours) == len(theirs) == BUILDER_TRIALS, f"{len(ours)} and {len(theirs)} trials")
    for our, their in zip(ours, theirs, strict=True):
        same_level = abs(float(our["contrast"]) / float(their["shown"]) - 1) < 1e-6
        require(same_level and our["response"] == their["key_resp.corr"], f"{our} is not {their}")
    require(len({row["contrast"] for row in ours}) > 1, "the staircase never moved")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    parser.add_argument("--beside", nargs="+", metavar="VERSION", help="of PsychoPy")
    parser.add_argument("--answer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.answer:
        answer_builders_script(arguments.pythons[0])
    install_debian([*DEBIAN_PACKAGES, *VIRTUAL_SCREEN, "xdotool"])
    uv = install_uv()
    if arguments.beside:
        checks = [(check_beside, arguments.pythons[0], version) for version in arguments.beside]
    else:
        check_pins(uv)
        sources = zip(arguments.pythons, cycle(["wheel", "git"]))
        checks = [(check_alone, python, source) for python, source in sources]
    for check, *details in checks:
        with tempfile.TemporaryDirectory(prefix="psilab é ") as folder:
            check(uv, *details, Path(folder))


if __name__ == "__main__":
    main()
