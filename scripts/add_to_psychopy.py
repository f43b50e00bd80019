"""Puts psilab in a folder of its own, for an existing PsychoPy to load. PsychoPy is not changed.

Run it with PsychoPy's Python:

    PSYCHOPYS_PYTHON scripts/add_to_psychopy.py FOLDER

The folder gets psilab, and those of its dependencies that PsychoPy's Python lacks, in versions
that work with the packages that PsychoPy uses. Options after FOLDER go to `pip install`.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PSYCHOPY = {"psychopy", "psychopy-lib"}  # two names for the same files
DISPLAY = {*PSYCHOPY, "psychtoolbox"}
# With this, `python FOLDER` is the command `psilab`.
COMMAND = """import os

from experiments.cli import main

if __name__ == "__main__":
    os.environ["PYTHONPATH"] = os.path.dirname(os.path.abspath(__file__))  # for what it starts
    main()
"""
TRY_IT = """import sys
import psychopy.data
sys.path.insert(1, sys.argv[1])
from experiments.loop import TrackLoop
import numba
"""


def name_of(requirement):
    """Give the name that begins a requirement, in the spelling by which pip compares names."""
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def needed_always(requirements):
    return [text for text in requirements if not re.search(r"\bextra\s*==", text)]


def pip(python, *arguments, remedy="see pip's message above"):
    command = [sys.executable, "-X", "utf8", "-m", "pip", "--disable-pip-version-check"]
    command += ["--python", python, *map(str, arguments)]
    ran = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8")
    if ran.returncode:
        sys.exit(f"{ran.stdout}Nothing was changed, because pip failed; {remedy}.")
    return ran.stdout


def psychopys_pins(installed):
    """Pin the packages that PsychoPy loads, since one process can hold only one version of each.

    Args:
        installed: The metadata of each package in PsychoPy's Python, as `pip inspect` gives it.

    Returns:
        A line for each, as in a file of constraints. None if PsychoPy is not among the packages.
    """
    packages = {name_of(package["name"]): package for package in installed}
    waiting = list(PSYCHOPY & packages.keys())
    if not waiting:
        return None
    used = set()
    while waiting:
        name = waiting.pop()
        if name in packages and name not in used:
            used.add(name)
            waiting += map(name_of, needed_always(packages[name].get("requires_dist", [])))
    return [f"{name}=={packages[name]['version']}" for name in sorted(used)]


def require_replaceable(folder):
    ours = any(folder.glob("psilab-*.dist-info")) and (folder / "__main__.py").is_file()
    if folder.exists() and not ours and (folder.is_file() or any(folder.iterdir())):
        sys.exit(f"{folder} holds other things; name a new or empty folder.")


def fill(draft, python, pins, options):
    """Install psilab in the folder `draft`, and then whatever it still needs."""
    into_draft = ["install", "-q", "--no-deps", "--upgrade", "--target", draft]
    pip(python, *into_draft, *options, ROOT)
    (psilab,) = distributions(path=[str(draft)])
    wanted = [text for text in needed_always(psilab.requires) if name_of(text) not in DISPLAY]
    # A dry run counts what is installed, which an install into a folder does not.
    report = draft.with_name("report.json")
    constraints = draft.with_name("constraints.txt")
    constraints.write_text("\n".join(pins))
    dry_run = ["install", "-q", "--dry-run", "--prefer-binary", "--report", report]
    remedy = (
        "if it names a conflict, this PsychoPy's packages are too old for psilab, which needs "
        "PsychoPy 2025.1 or later"
    )
    pip(python, *dry_run, "-c", constraints, *options, *wanted, remedy=remedy)
    lacking = [entry["metadata"] for entry in json.loads(report.read_text("utf-8"))["install"]]
    if lacking:
        exact = [f"{package['name']}=={package['version']}" for package in lacking]
        pip(python, *into_draft, *options, *exact)
    shutil.rmtree(draft / "bin", ignore_errors=True)  # programs that would not find this folder
    (draft / "__main__.py").write_text(COMMAND)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--python", default=sys.executable, help="PsychoPy's, if it has no pip")
    parser.add_argument("folder", type=Path, help="a new one, or one that this script made")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for pip, such as --no-index")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    python = arguments.python
    require_replaceable(folder)
    remedy = "this needs pip 22.3 or later, so run it with a Python that has one, and give --python"
    installed = json.loads(pip(python, "inspect", remedy=remedy))["installed"]
    pins = psychopys_pins(entry["metadata"] for entry in installed)
    if pins is None:
        sys.exit(f"{python} has no PsychoPy; run this script with PsychoPy's own Python.")
    print("Fetching psilab's packages. This can take a few minutes.", flush=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        draft = Path(temporary, "packages")
        fill(draft, python, pins, arguments.options)
        if subprocess.call([python, "-c", TRY_IT, str(draft)], cwd=temporary):
            sys.exit("Nothing was changed, because psilab does not load beside this PsychoPy.")
        if folder.exists():
            folder.rename(Path(temporary, "earlier"))
        draft.rename(folder)
    print("Done. Put these lines above your import of psilab:\n")
    print(f"import sys\nsys.path.insert(1, {folder.as_posix()!r})\n")
    print(f'For the command psilab, type: "{python}" "{folder}"')


if __name__ == "__main__":
    main()
