"""psilab on other Pythons, and beside a lab's PsychoPy. scripts/check_install.py installs them."""

import runpy
import subprocess
import sys
from importlib import metadata
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from support import CONFIGS, ROOT, SIMULATED, environment

from experiments.session import software

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
ADD = ROOT / "scripts" / "add_to_psychopy.py"
# The command line, on a Python that has neither PsychoPy nor what only PsychoPy brings.
WITHOUT_PSYCHOPY = """
import importlib.metadata as metadata, sys
sys.modules.update(dict.fromkeys(["psychopy", "psychtoolbox", "pyglet", "gevent", "tables"]))
version = metadata.version
metadata.version = lambda name: version("absent" if name.startswith("psych") else name)
from experiments.cli import main
main()
"""


def on(python, system):
    return {"python_version": python, "python_full_version": f"{python}.0", "sys_platform": system}


@pytest.mark.parametrize("system", ["linux", "darwin", "win32"])
@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13", "3.14"])
def test_psychopy_is_required_only_where_it_installs(python, system):
    assert python in SpecifierSet(PROJECT["requires-python"])
    installs = python in SpecifierSet(metadata.metadata("psychopy-lib")["Requires-Python"])
    if (python, system) == ("3.12", "win32"):
        installs = False  # its pywinhook has no wheel
    required = set()
    for requirement in map(Requirement, PROJECT["dependencies"]):
        if requirement.marker is None or requirement.marker.evaluate(on(python, system)):
            required.add(requirement.name)
    display = {name for name in required if name.startswith("psych")}
    assert display == ({"psychopy-lib", "psychtoolbox"} if installs else set())
    pins = map(Requirement, (ROOT / "constraints.txt").read_text().splitlines())
    pinned = [pin.name for pin in pins if not pin.marker or pin.marker.evaluate(on(python, system))]
    assert len(pinned) == len(set(pinned))
    assert {name.lower() for name in required} <= set(pinned), "run scripts/write_pins.py"


def test_all_but_the_display_works_without_psychopy(psilab, lab):
    def without(*arguments):
        command = [sys.executable, "-c", WITHOUT_PSYCHOPY, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=environment(lab))

    session = ("run", CONFIGS / "speed.yaml", "--subject", 1, "--data", "data")
    ran = without(*session, *SIMULATED, "--stop-after", 25)
    assert ran.returncode == 0, ran.stderr
    psilab("analyze", CONFIGS / "speed.yaml", "--data", "data", "--out", "report")
    assert "PsychoPy" not in (lab / "report" / "report.html").read_text("utf-8")
    ran = without(*session, "--pilot")
    assert ran.returncode == 1
    assert "Error: a display needs PsychoPy" in ran.stderr


def test_the_psychopy_that_was_loaded_is_recorded(monkeypatch):
    def version(name):
        return "2025.2.4" if name == "psychopy" else metadata.version(name.replace("-lib", "-no"))

    monkeypatch.setattr(software, "version", version)
    monkeypatch.delitem(sys.modules, "psychopy", raising=False)
    assert software.software_versions()["psychopy"] == "2025.2.4"
    assert "psychopy-lib" not in software.software_versions()
    monkeypatch.setitem(sys.modules, "psychopy", SimpleNamespace(__version__="2025.1.1"))
    assert software.software_versions()["psychopy"] == "2025.1.1"


def test_only_what_psychopy_loads_is_held_at_its_version():
    pins = runpy.run_path(str(ADD))["psychopys_pins"]
    others = [
        {"name": "NumPy", "version": "2.1"},
        {"name": "xarray", "version": "1", "requires_dist": ["typing_extensions>=4", "numpy"]},
        {"name": "typing-extensions", "version": "4.12"},
        {"name": "joblib", "version": "1.2"},
    ]
    needs = ["xarray", "pywinhook; platform_system == 'Windows'", "joblib; extra == 'tests'"]
    psychopy = {"name": "PsychoPy", "version": "2025.1.1", "requires_dist": needs}
    assert pins([psychopy, *others]) == [
        "numpy==2.1",
        "psychopy==2025.1.1",
        "typing-extensions==4.12",
        "xarray==1",
    ]
    assert pins(others) is None


def test_a_folder_of_other_things_is_never_replaced(lab):
    (lab / "experiment.psyexp").touch()
    ran = subprocess.run([sys.executable, ADD, lab], capture_output=True, text=True)
    assert ran.returncode == 1
    assert "holds other things" in ran.stderr
    assert (lab / "experiment.psyexp").exists()
