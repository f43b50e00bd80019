"""psilab as a lab gets it: from a wheel, outside the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig

import pytest
from packaging.requirements import Requirement
from support import ROOT, SIMULATED, SMALL_SPEED, environment, write_config

UV = shutil.which("uv", path=ROOT / ".uv" / "bin")


def test_light_commands_leave_psychopy_alone(lab):
    script = f"""
import sys
from experiments.cli import app
app(["--help"], standalone_mode=False)
assert "numpy" not in sys.modules
for arguments in (["check", {str(ROOT / "configs/opl.yaml")!r}],
                  ["status", {str(ROOT / "configs/speed.yaml")!r}, "--data", "."]):
    app(arguments, standalone_mode=False)
print([name for name in sys.modules if name.startswith(("psychopy", "pyglet"))])
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ran.stdout.endswith("[]\n")


def test_a_session_does_without_pandas_until_its_closing_check_and_without_pyarrow(lab):
    config = write_config(lab, "speed", SMALL_SPEED, {"tracks.adaptive.stop.trials": 40})
    script = f"""
import sys
from experiments.cli import app
run = ["run", {str(config)!r}, "--subject", "1", "--session", "algorithm", *{SIMULATED}]
app([*run, "--stop-after", "3"], standalone_mode=False)
assert "pandas" not in sys.modules
app(run, standalone_mode=False)
assert "pandas" in sys.modules and "pyarrow" not in sys.modules
assert not {{"scipy.optimize", "scipy.spatial", "scipy.stats"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(not UV, reason="scripts/test.py installs the uv that builds the wheel")
def test_a_wheel_works_outside_the_checkout(lab, tmp_path):
    """It borrows this environment's dependencies; scripts/check_install.py installs them too."""
    subprocess.run([UV, "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True)
    python = tmp_path / "env" / "bin" / "python"
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, tmp_path / "env"], check=True)
    install = [UV, "pip", "install", "-q", "--python", python, "--no-deps"]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def psilab(*arguments):
        command = [python.with_name("psilab"), *map(str, arguments)]
        ran = subprocess.run(command, capture_output=True, text=True, env=environment(lab))
        assert ran.returncode == 0, ran.stderr
        return ran

    psilab("init", ".")
    assert (lab / "configs/study.schema.json").exists()
    psilab("run", "configs/speed.yaml", "--subject", "1", *SIMULATED, "--stop-after", 3)
    demo = psilab("demo", "opl", "--json")
    assert "a virtual one is used and a simulated observer answers" in demo.stderr
    assert json.loads(demo.stdout)["trials"]["used"] == 16
    assert "data are simulated" in (lab / json.loads(demo.stdout)["report"]).read_text("utf-8")


def test_pip_can_read_the_pins_on_ubuntu():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    for marker in filter(None, (Requirement(line).marker for line in lines)):
        assert "platform_release" not in str(marker)  # pip takes 6.8.0-45-generic for a version
