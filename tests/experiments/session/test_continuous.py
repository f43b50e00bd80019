"""Sessions whose responses are any number, or a choice with its time."""

import numpy as np
import pandas as pd
import pytest
from support import write_config
from support.lists import sit

from experiments import UserError, load_study
from experiments.loop import TrackLoop
from experiments.session.response_monitor import ResponseMonitor
from experiments.storage.headers import Row

SCRIPT = """
study: dial
stimuli: {coherence: [0.4, 0.8]}
parameters:
  kappa: {from: 2, to: 200, steps: 15, log: true}
  guess: 0.05
models: {mixture: {formula: "von_mises(0, kappa * coherence, guess)"}}
tracks: {main: {rule: random, stop: {trials: 40}}}
sessions: {one: {tracks: [main]}}
"""
TIMED = {
    "parameters": {"k": {"values": [1, 2, 4]}, "bound": 1.5, "delay": 0.2},
    "models": {"ddm": {"formula": "diffusion(k * coherence, bound, delay)"}},
}
SHOWN = {
    "trial": {
        "random": {"direction": {"from": 0, "to": 360}},
        "phases": [
            {
                "seconds": 0.1,
                "show": [{"disc": {"size_deg": "coherence", "x_deg": "direction / 90"}}],
            }
        ],
        "dial": {"radius_deg": 5},
        "response": "wrap(answer - direction)",
    },
    "background_cd_m2": 20,
    "text": {"instructions": "Point. Press {go_on}."},
}


def config_with(folder, *changes):
    folder.mkdir(exist_ok=True)
    (folder / "dial.yaml").write_text(SCRIPT, "utf-8")
    return write_config(folder, folder / "dial.yaml", *changes)


def test_a_script_gives_settings_which_are_kept_exactly_and_learnt_from_again(lab):
    config = config_with(lab)
    errors = np.degrees(np.random.default_rng(1).vonmises(0, 12, 40)).tolist()
    coherences = []
    for part in (errors[:15], errors[15:]):
        loop = TrackLoop(config, "1", pilot=True)
        for error, trial in zip(part, loop, strict=False):
            with pytest.raises(UserError, match="a finite number"):
                loop.addResponse("left")
            loop.addResponse(error)
            coherences.append(trial["coherence"])
        loop.close()
    table = pd.read_csv(next(lab.rglob("*_events.tsv")), sep="\t", dtype=str)
    assert [*map(float, table.response)] == errors
    kappas = np.geomspace(2, 200, 15)
    concentration = np.outer(kappas, coherences)
    aimed = np.exp(concentration * np.cos(np.radians(errors))) / np.i0(concentration)
    weights = (0.95 * aimed + 0.05).prod(axis=1)
    mean = np.exp(weights @ np.log(kappas) / weights.sum())
    assert loop.result()["main"]["kappa"] == pytest.approx(mean, rel=0.05)


def test_a_model_of_times_gets_them_from_a_script(lab):
    loop = TrackLoop(config_with(lab, TIMED), "1", pilot=True)
    next(loop)
    with pytest.raises(UserError, match="need each answer's time"):
        loop.addResponse(1)
    loop.addResponse(1, response_time=0.6)
    next(loop)
    loop.addResponse(0, response_time=0)
    assert loop.trials_left == 38
    loop.close()


@pytest.mark.parametrize("models", [{}, {"models": None, "parameters": None}])
def test_a_dial_session_goes_on_as_if_it_had_not_stopped(lab, models):
    whole = sit(config_with(lab / "whole", SHOWN, models))
    config = config_with(lab / "parts", SHOWN, models)
    sit(config, stop_after=9)
    resumed = sit(config)
    responses = [row["response"] for row in resumed.rows]
    assert responses == [row["response"] for row in whole.rows]
    assert min(responses) < -90 and any(response % 1 for response in responses)
    assert resumed.header.result == whole.header.result


def test_the_live_check_tells_a_guesser_at_a_dial_from_a_subject_who_tries(lab):
    study = load_study(config_with(lab, SHOWN))
    rng = np.random.default_rng(0)
    blank = dict.fromkeys(("trial", "sitting", "onset", "duration", "response_time"))
    blank |= {"trial_type": "main", "valid": 1, "dropped_frames": 0, "key": "mouse"}

    def alarms(kappa):
        monitor = ResponseMonitor(study)
        errors = np.degrees(rng.vonmises(0, kappa, 40))
        cells = ({"coherence": 0.8, "answer": error, "response": error} for error in errors)
        return {monitor.tell(Row.of(blank | each)) for each in cells} - {None}

    assert [alarms(0) for _ in range(5)] == [{"chance"}] * 5
    assert [alarms(kappa) for kappa in (2, 3, 10, 100)] == [set()] * 4
