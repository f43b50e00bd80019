"""A window, no display and a lab's own script all go through one session."""

import pandas as pd
import pytest
from support import NO_ORDER_BIAS, events, write_config, write_monitor
from support.display import Rig

from experiments import load_study
from experiments.config.observers import ObserverChoice
from experiments.loop import TrackLoop
from experiments.presentation.runner import run
from experiments.session.admission import Request

BLOCKED = {
    "tracks.psi.stop.trials": 8,
    "sessions.main": {
        "tracks": ["psi"],
        "practice_trials": 2,
        "warm_up_trials": 1,
        "catch": {"every": 4},
        "blocked": {"rounds": 2},
    },
}
TWO_QUESTIONS = {
    "trial.questions": {"sure": {"answers": {"y": 1}, "no_answer": 0, "response_window_s": 0.6}},
    "breaks": {"every_trials": 5},
}
ADAPTING = {"values": {"long_s": 1, "top_up_s": 0.2}, "tracks.psi.stop.trials": 6}


def test_a_script_is_given_the_trials_that_psilab_would_show(lab):
    observer = ObserverChoice.parse("weber:weber=0.2,lapse=0")
    study = load_study(write_config(lab / "shown", "two_interval", BLOCKED, NO_ORDER_BIAS))
    outcome = run(study, Request("1", seed=4, observer=observer, no_display=True))
    no_display = dict.fromkeys(["trial", "background_cd_m2", "breaks", "text", "monitor"])
    script = write_config(lab / "script", "two_interval", BLOCKED, NO_ORDER_BIAS, no_display)
    loop = TrackLoop(script, "1", seed=4)
    for row, given in zip(outcome.record.rows, loop, strict=True):
        assert given == {name: row[name] for name in given}
        loop.addResponse(row["response"], correct=row["correct"])
    assert {row.trial_type for row in outcome.record.rows} == {
        "practice",
        "warm_up",
        "catch",
        "main",
    }
    assert loop.result() == outcome.result


@pytest.mark.parametrize(
    ("shipped", "changes", "observer"),
    [
        ("two_interval", BLOCKED | TWO_QUESTIONS, "weber:weber=0.2,lapse=0,order_bias=0"),
        ("adaptation", ADAPTING | {"breaks": {"every_trials": 4}}, "normal:mu=0,sigma=0.2,lapse=0"),
    ],
)
def test_a_sitting_with_no_display_records_what_the_frame_loop_would(
    lab, shipped, changes, observer
):
    tables = []
    for folder, no_display in ((lab / "window", False), (lab / "none", True)):
        study = load_study(write_config(folder, shipped, changes))
        request = Request(
            "1",
            monitor=str(write_monitor(lab)),
            seed=2,
            observer=ObserverChoice.parse(observer),
            no_display=no_display,
        )
        run(study, request, Rig(lambda number: []))
        tables.append(events(folder))
    shown, computed = (table.drop(columns="onset") for table in tables)
    pd.testing.assert_frame_equal(computed, shown, atol=1e-3)
    assert tables[1].onset.is_monotonic_increasing
