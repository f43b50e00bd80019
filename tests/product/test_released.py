"""What worked with a released psilab still does."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import CONFIGS, FIXTURES, SIMULATED, events

from experiments.storage.record import Record

OBSERVERS = {"speed": SIMULATED, "opl": ("--observer", "noisy-memory", "--no-display")}


@pytest.mark.parametrize(("task", "rows", "frames"), [("speed", 9, 61), ("opl", 10, 13)])
@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name)
def test_records_of_every_format_open_and_go_on(psilab, lab, folder, task, rows, frames):
    shutil.copytree(folder, lab, dirs_exist_ok=True)
    (path,) = lab.glob(f"data/{task}-simulated/sourcedata/sub-1/*.sqlite")
    old = list(Record.read(path).trials())
    assert (len(old), len(old[0].flip_times)) == (rows, frames)
    assert old[0].positions.shape == ((4, 12, 10, 2) if task == "opl" else (0,))
    config = lab / "configs" / f"{task}.yaml"
    assert psilab("run", config, "--subject", "1", *OBSERVERS[task], "--json").json["finished"]
    for before, after in zip(old, Record.read(path).trials(), strict=False):
        assert before.fields == after.fields
        assert np.array_equal(before.positions, after.positions)
    assert events(lab).phase_onsets[rows:].notna().all()
    (result,) = psilab("analyze", config, "--json").json["data_sets"]
    assert result["problems"] + result["warnings"] == []


@pytest.mark.parametrize("study", ["training", "adaptation"])
@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format-*"))[1:], ids=lambda path: path.name
)
def test_days_groups_and_blocks_of_every_format_go_on(psilab, lab, folder, study):
    shutil.copytree(folder, lab, dirs_exist_ok=True)
    path = max(lab.glob(f"data/{study}-simulated/sourcedata/sub-1/*.sqlite"))
    old, config = Record.read(path), lab / "configs" / f"{study}.yaml"
    assert not old.finished
    psilab("run", config, "--subject", 1, "--observer", "guessing", "--no-display")
    new = Record.read(path)
    assert new.finished
    assert new.rows[: len(old.rows)] == old.rows
    assert (new.header.enrolment, new.header.day) == (old.header.enrolment, old.header.day)


def test_a_rig_script_beside_a_stimuli_py(lab):
    (lab / "stimuli.py").write_text("MINE = 1")
    script = (
        "import sys, stimuli, experiments; print(experiments.load_study(sys.argv[1]).config.study)"
    )
    (lab / "rig.py").write_text(script)
    plain, shown = (
        subprocess.run([sys.executable, "rig.py", CONFIGS / name], capture_output=True, text=True)
        for name in ("target_selection.yaml", "speed.yaml")
    )
    assert (plain.returncode, plain.stderr) == (0, "")
    assert "stimuli.py hides that. Rename it" in shown.stderr
