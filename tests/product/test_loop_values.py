"""What a lab's own script gives to TrackLoop."""

import re
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, environment, events, write_config

from experiments import UserError
from experiments.loop import TrackLoop
from experiments.storage import record
from experiments.storage.headers import Row
from experiments.storage.record import Record

SESSION = {"tracks.threshold.stop.trials": 30, "sessions": {"one": {"tracks": ["threshold"]}}}
PRACTICE = {"sessions.one.practice_trials": 3, "sessions.one.practice_pass": 0.6}
BUILDER = """
import sys
from psychopy.data import TrialHandler2
from experiments.loop import TrackLoop

class key_resp:
    corr, keys, rt = 1, "left", 0.4

trials = TrialHandler2([{}], nReps=50, method="sequential")
psi = TrackLoop(sys.argv[1], "1")
for _ in trials:
    next(psi)
    trials.calculateUpcoming = lambda: sys.exit("PsychoPy worked its loop out again")
    exec(sys.argv[2])
"""
REFUSED = {
    "response_time": [[0.4], np.array([0.4, 0.5]), "0.4", -0.1, np.inf, {"rt": 1}],
    "correct": [[1], "yes", 2, 0.5, -1],
    "dropped_frames": [[3], "0", -1, 1.5],
    "key": [["left"]],
    "intensity": [[0.1], "0.1", None, np.nan, np.inf],
}


def test_a_bad_value_is_refused_and_the_trial_can_still_be_answered(lab):
    trials = TrackLoop(write_config(lab, "psychometric", SESSION), "1", columns=["seen"])
    next(trials)
    for name, values in REFUSED.items():
        for value in values:
            with pytest.raises(UserError, match=f"{name} must be"):
                trials.addResponse(1, **{name: value})
    for response in ([1], [], np.array([0, 1]), "1", 0.5, np.nan):
        with pytest.raises(UserError, match="from 0 to 1"):
            trials.addResponse(response)
    trials.addResponse(np.True_, response_time=np.float32(0.5), correct=True, seen=np.arange(2))
    next(trials)
    trials.addResponse(None, response_time=[], key=None)  # as PsychoPy has them after no press
    trials.close()
    first, second = Record.read(next(lab.rglob("*.sqlite"))).rows
    assert [first[name] for name in ("response", "response_time", "correct")] == [1, 0.5, 1]
    assert (first["seen"], second.response_time) == ("[0, 1]", None)


def test_stored_lists_open_go_on_and_are_analysed(psilab, lab, monkeypatch):
    config = write_config(lab, "psychometric", SESSION)
    stored = ["[0.4]", "[np.float64(0.25)]", "0.75", "[]", "[0.4, 0.6]", "fast", np.inf]
    with monkeypatch.context() as unchecked:  # as records and their tables used to be written
        unchecked.setattr(TrackLoop, "_checked", lambda self, name, value: value)
        unchecked.setattr(record, "mended_rows", lambda rows, path: (rows, []))
        trials = TrackLoop(config, "1", seed=1)
        for value in stored:
            seen = next(trials)["intensity"] > 0.05
            trials.addResponse(seen, response_time=value, correct="[True]", dropped_frames=None)
        trials.close()
    assert events(lab).response_time[0] == "[0.4]"
    trials = TrackLoop(config, "1")
    for trial in trials:
        trials.addResponse(trial["intensity"] > 0.05, response_time=0.5)
    (result,) = psilab("analyze", config, "--json").json["data_sets"]
    assert result["groups"][0]["trials"] == 30
    (problem,) = result["problems"]
    assert "response_time that is not one number on 3 of its trials" in problem
    table = events(lab)
    assert table.response_time.fillna(-1).tolist()[:8] == [0.4, 0.25, 0.75, -1, -1, -1, -1, 0.5]
    assert (table.correct[0], table.dropped_frames[0]) == (1, 0)


def test_a_stimulus_that_a_model_cannot_take(psilab, lab):
    config = write_config(lab, "psychometric", SESSION)
    trials = TrackLoop(config, "1", seed=1)
    trials.addResponse(next(trials)["intensity"] > 0.05)
    next(trials)
    with pytest.raises(UserError, match="model weibull gives no probability there"):
        trials.addResponse(1, intensity=-1)
    # As it used to be recorded, before the track refused it.
    first = Record.read(next(lab.rglob("*.sqlite"))).rows[0]
    trials._session.writer.append(
        record.RecordedTrial(Row.of({**first, "trial": 2, "intensity": -1}))
    )
    trials.close()
    trials = TrackLoop(config, "1")
    for trial in trials:
        trials.addResponse(trial["intensity"] > 0.05)
    assert len(events(lab)) == 31
    (result,) = psilab("analyze", config, "--json").json["data_sets"]
    (problem,) = result["problems"]
    assert result["groups"][0]["trials"] == 30 and problem.startswith("trial 2 of")


def test_practice_is_passed_only_by_answers_that_are_said_to_be_right(lab, capsys):
    config = write_config(lab, "psychometric", SESSION, PRACTICE)
    trials = TrackLoop(config, "1")
    next(trials)
    with pytest.raises(UserError, match="say whether each practice answer was right"):
        trials.addResponse(0)
    trials.addResponse(None)
    for right in (False, False, False, True, True, False):
        assert next(trials)["trial_type"] == "practice"
        trials.addResponse(1, correct=right)
    assert (next(trials)["trial_type"], trials.failed_practice) == ("main", False)
    trials.addResponse(1)
    trials.close()

    trials = TrackLoop(config, "2")
    for _ in range(9):
        assert next(trials)["trial_type"] == "practice"
        trials.addResponse(0, correct=False)
    trials.close()
    assert trials.failed_practice and "That was the last round" in capsys.readouterr().err


def test_the_builder_recipe_ends_its_loop_and_never_has_it_worked_out_again(lab):
    manual = (ROOT / "docs" / "how-to" / "extending.md").read_text("utf-8")
    (recipe,) = re.findall(r"# End Routine\n(.*?)```", manual, re.DOTALL)
    config = write_config(lab, "psychometric", SESSION, PRACTICE)
    command = [sys.executable, "-c", BUILDER, config, recipe]
    ran = subprocess.run(command, env=environment(lab), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert events(lab).trial_type.tolist() == ["practice"] * 3 + ["main"] * 30
