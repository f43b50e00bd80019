"""A lab's own PsychoPy script, with psilab's tracks as its loop."""

import subprocess
import sys

import pandas as pd
import pytest
from support import environment, events, write_config

from experiments import UserError
from experiments.loop import TrackLoop
from stimuli.windowing import virtual_desktop

SESSION = {"tracks.threshold.stop.trials": 30, "sessions": {"one": {"tracks": ["threshold"]}}}
SCRIPT = """
import os, sys
from psychopy import core, data, visual
from experiments.loop import TrackLoop
import stimuli  # the lab's own

window = visual.Window((100, 100), checkTiming=False)
grating = visual.GratingStim(window, sf=stimuli.FREQUENCY)
experiment = data.ExperimentHandler(dataFileName="psychopy_" + sys.argv[1])
trials = TrackLoop("configs/psychometric.yaml", "007", seed=1, columns=["side"])
experiment.addLoop(trials)
for trial in trials:
    if trials.thisN == 11 and sys.argv[1] == "killed":
        os.kill(os.getpid(), 9)
    grating.contrast = trial["intensity"]
    grating.draw()
    window.flip()
    seen = None if trials.thisN == 3 else grating.contrast > 0.05
    trials.addResponse(seen, side="left", response_time=0.5)
    experiment.nextEntry()
assert experiment.loopsUnfinished == []
core.quit()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Xvfb")
def test_a_psychopy_script_survives_a_kill_and_is_analysed(psilab, lab):
    config = write_config(lab, "psychometric", SESSION)
    (lab / "script.py").write_text(SCRIPT)
    (lab / "stimuli.py").write_text("FREQUENCY = 3")
    with virtual_desktop(200, 200) as screen:
        for name, status in (("killed", -9), ("whole", 0)):
            ran = subprocess.run(
                [sys.executable, "script.py", name],
                env=environment(lab, DISPLAY=screen),
                capture_output=True,
                text=True,
            )
            assert ran.returncode == status, ran.stderr
    table = events(lab, "007")
    assert (table.sitting.tolist(), table.analysed.sum()) == ([1] * 11 + [2] * 20, 30)
    assert (table.invalid_reason[3], set(table.side)) == ("missed", {"left"})
    own = pd.read_csv(lab / "psychopy_whole.csv")
    assert own.intensity.tolist() == pytest.approx(table.intensity[11:].tolist())
    assert (own["trials.thisN"][0], own["trials.response"].tolist()) == (
        11,
        table.response[11:].tolist(),
    )
    assert (lab / "psychopy_whole.psydat").stat().st_size > 0
    assert (
        psilab("status", config, "--json").json["subjects"][0]["sessions"]["one"]["state"]
        == "finished"
    )
    (group,) = psilab("analyze", config, "--json").json["data_sets"][0]["groups"]
    assert group["models"]["weibull"]["parameters"]["threshold"] == pytest.approx(0.05, rel=0.15)


def test_a_loop_learns_from_what_was_shown_and_refuses_misuse(lab):
    config = write_config(lab, "psychometric", SESSION)
    trials = TrackLoop(config, "1")
    next(trials)
    for call, message in [
        (lambda: next(trials), "call addResponse on every trial"),
        (lambda: trials.addResponse(2), "from 0 to 1"),
        (lambda: trials.addResponse(1, rt=0.4), "no column rt"),
        (lambda: TrackLoop(config, "1"), "is using subject 1"),
    ]:
        with pytest.raises(UserError, match=message):
            call()
    trials.addResponse(1, intensity=0.123)
    trials.finished = True
    assert list(trials) == []
    assert events(lab).intensity.tolist() == [0.123]
