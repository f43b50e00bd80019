"""Continuous answers and response times, as data and with no display."""

import math

import numpy as np
import pytest
from support import TWO_INTERVALS, write_config

from engine import DesignError
from experiments import UserError, load_study
from experiments.presentation.no_display import PerfectDisplay
from experiments.trials import Adjustment, Coding, Dial, Phase, Question, Slider, Trial
from experiments.trials.columns import columns_of, last_columns_of
from stimuli.library import Disc

DISC = {"disc": {"size_deg": "size"}}
PLAIN = {
    "stimuli": {"size": [1, 2]},
    "derived": None,
    "parameters": None,
    "models": None,
    "simulation": None,
    "analysis": None,
    "tracks": {"main": {"rule": "constant", "stop": {"trials": 4}}},
    "sessions": {"one": {"tracks": ["main"]}},
}
KEYS = Question({"f": "left", "j": "right"})
SHOW = [Disc(size_deg=1)]


def task_of(lab, changes=(), **trial):
    trial = {"phases": [{"seconds": 0.5, "show": [DISC]}]} | trial
    study = load_study(write_config(lab, TWO_INTERVALS, PLAIN, {"trial": trial}, dict(changes)))
    return study.task


def written(lab, changes=(), **trial):
    return task_of(lab, changes, **trial).trial({"size": 2}, np.random.default_rng(0))


def played(trial, **answers):
    return PerfectDisplay(100, 0).play(trial.with_starts(1), answers)[0]


def keyed(*phases):
    return Trial(phases, lambda answers: Coding(int(answers["answer"] == "right")))


def test_settings_are_even_in_their_own_units():
    assert Slider(low=1, high=100, log=True).spread(3) == [1, 10, 100]
    assert Slider(low=-0.3, high=0.3, step=0.1).spread(99) == [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3]
    assert Dial(radius_deg=5).spread(4) == [0, 90, 180, 270]
    assert [Dial(radius_deg=5, high=180).nearest(v) for v in (-45, 179.99999, 225)] == [135, 0, 45]
    assert [Adjustment(low=0, high=2).nearest(v) for v in (-1, 0.5, 9)] == [0, 0.5, 2]


def test_starts_are_uniform_and_keyed_by_the_seed():
    trial = keyed(Phase(until=Question(scale=Slider(low=1, high=4, step=1))))
    starts = [trial.with_starts(seed).questions[0].scale.start for seed in range(800)]
    assert np.bincount(np.array(starts, int))[1:] == pytest.approx([200] * 4, abs=40)
    assert trial.with_starts(5).questions[0].scale.start == starts[5]


@pytest.mark.parametrize(
    "bad", [{"high": 0}, {"log": True}, {"step": 0.3}, {"start": 2}, {"high": math.nan}]
)
def test_a_scale_that_makes_no_sense_is_refused(bad):
    with pytest.raises(DesignError):
        Slider(**{"low": 0, "high": 1} | bad)


def test_a_dial_is_coded_by_any_expression_or_as_itself(lab):
    coding = {"response": "wrap(answer - 350)", "correct": "abs(response) < 20"}
    trial = written(lab, dial={"radius_deg": 5}, **coding)
    cells = played(trial, answer=364.5)
    assert (cells["answer"], cells["response"], cells["correct"]) == (4.5, 14.5, 1)
    assert 0 <= cells["answer_start"] < 360
    assert columns_of(trial)["answer_start"]["Units"] == "deg"
    cells = played(written(lab, slider={"from": 0, "to": 9, "start": "size * 2"}), answer=2.25)
    assert (cells["response"], cells["correct"], cells["answer_start"]) == (2.25, None, 4)


def test_an_adjusted_name_is_the_setting_in_stimuli_and_the_answer_in_the_coding(lab):
    phases = [{"until": "answer", "show": [{"disc": {"size_deg": "size * gain"}}]}]
    adjust = {"name": "gain", "from": 0.5, "to": 2, "log": True}
    trial = written(lab, phases=phases, adjust=adjust, response="gain - 1")
    assert trial.at_settings({"answer": 1.5}).phases[0].show == (Disc(size_deg=3),)
    assert played(trial, answer=2)["response"] == 1


def test_models_of_choices_still_need_whole_responses(lab):
    models = {"models": {"half": {"formula": "size / 4"}}}
    trial = written(lab, models, slider={"from": 0, "to": 1})
    with pytest.raises(ValueError, match="whole number from 0 to 1"):
        trial.code({"answer": 0.5})


@pytest.mark.parametrize(
    ("trial", "words"),
    [
        ({"dial": {"radius_deg": 5}, "answers": {"f": 1, "j": 2}}, "cannot have this too"),
        ({"dial": {"radius_deg": 5, "period": 90}}, "180 or 360"),
        ({"slider": {"from": 1, "to": 0}}, "lower number to a higher"),
        ({"slider": {"from": 0, "to": 1, "keys": {"confirm": "up"}}}, "two actions"),
        ({"adjust": {"name": "gain", "from": 0, "to": 1}}, "see nothing change"),
        ({"adjust": {"name": "size", "from": 0, "to": 1}}, "of this name already"),
        ({"dial": {"radius_deg": 5}, "phases": [{"seconds": 1, "listen": "answer"}]}, "`until`"),
        ({"dial": {"radius_deg": 5}, "phases": [{"seconds": 1, "time_from": True}] * 2}, "one"),
    ],
)
def test_a_question_that_cannot_be_asked_is_refused_at_its_line(lab, trial, words):
    with pytest.raises(UserError, match=rf"yaml:\d+: .*{words}"):
        written(lab, **trial)


def test_the_response_time_can_decide_what_is_correct(lab):
    trial = written(lab, answers={"space": "go"}, correct="response_time < 0.8")
    assert [played(trial, answer="go", response_time=t)["correct"] for t in (0.79, 0.81)] == [1, 0]


@pytest.mark.parametrize(
    ("asked", "recorded", "reason"),
    [(0.1234, 0.1234, None), (-5, None, "early"), (1.01, None, "missed")],
)
def test_times_run_from_the_named_phase_and_keep_to_the_window(asked, recorded, reason):
    trial = keyed(
        Phase(0.3, SHOW), Phase(0.2, listen=KEYS), Phase(1, SHOW, until=KEYS, time_from=True)
    )
    assert trial.answer_window_s(100) == pytest.approx((0, 1))
    cells = played(trial, answer="left", response_time=asked)
    assert (cells["response_time"], cells["invalid_reason"]) == (recorded, reason)
    assert cells["onset"] == trial.interval_s
    assert "phase 3" in last_columns_of(trial)["response_time"]["Description"]


def test_a_choice_may_come_before_a_zero_that_shows_nothing():
    zero = Phase(0, time_from=True)
    trial = keyed(Phase(0.2, SHOW, listen=KEYS), zero, Phase(1, SHOW, listen=KEYS))
    cells = played(trial, answer="left", response_time=-0.1)
    assert (cells["response_time"], cells["valid"]) == (-0.1, 1)


def test_times_run_from_where_a_skipped_phase_would_have_begun():
    trial = keyed(Phase(0.3, SHOW), Phase(0, time_from=True), Phase(0.2), Phase(until=KEYS))
    assert trial.answer_window_s(100) == (0.2, math.inf)
    assert played(trial, answer="left", response_time=0)["response_time"] == 0.2


def test_the_methods_text_says_how_a_setting_was_made_and_timed(lab):
    text = task_of(
        lab,
        phases=[{"seconds": 0.5, "show": [DISC]}, {"until": "answer", "time_from": True}],
        dial={"radius_deg": 5, "period": 180},
        response="wrap(answer - size, 180)",
        correct="abs(wrap(answer - size, 180)) < 10",
        questions={"rating": {"slider": {"from": 1, "to": 7, "step": 2, "start": 3}}},
    ).description("one")
    for words in (
        "the dial, shown until the answer was given. Response times were measured from the start",
        "5° in radius. The setting was an orientation from 0° to 180°",
        "from 1 on the left to 7 on the right, in steps of 2",
        "The starting setting was 3.",
        "the setting minus the size, from −90° to 90°",
        "correct if the setting was within 10° of the size",
    ):
        assert words in text
