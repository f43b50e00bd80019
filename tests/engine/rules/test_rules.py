"""The staircase against PsychoPy's, and constant stimuli."""

import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from support.designs import answer, model_of, noise_design

from engine import Candidates, Design, DesignError, Stop, Track
from engine.models.functions import normal
from engine.rules.staircase import Staircase

LEVELS = Candidates({"x": np.arange(21.0)})


def run(track, responses):
    shown = []
    for response in responses:
        shown.append(track.ask()["x"])
        track.tell({"x": shown[-1]}, response)
    return shown


@pytest.mark.filterwarnings("ignore")  # PsychoPy's own, as it is imported
@pytest.mark.parametrize("seed", range(40))
def test_a_staircase_follows_psychopys_trial_by_trial(seed):
    from psychopy.data import StairHandler

    rng = np.random.default_rng(seed)
    down, up, start = rng.integers(1, 5), rng.integers(1, 3), rng.integers(21)
    steps, initial = [[1], [2], [4, 2, 1], [8, 4, 4, 2]][seed % 4], bool(seed // 4 % 2)
    in_logs = seed % 5 == 0
    grid = 10 ** (0.1 * np.arange(21)) if in_logs else np.arange(21.0)
    theirs = StairHandler(
        grid[start],
        nReversals=9,
        stepSizes=[step * (0.1 if in_logs else 1) for step in steps],
        nUp=up,
        nDown=down,
        applyInitialRule=initial,
        stepType="log" if in_logs else "lin",
        minVal=grid[0],
        maxVal=grid[-1],
        autoLog=False,
    )
    rule = Staircase(start=grid[start], down=down, up=up, step=steps, initial_rule=initial)
    track, threshold = Track(Design(Candidates({"x": grid}), (), rule, stop=Stop(reversals=9))), 10
    for level in theirs:
        assert not track.finished
        stimulus = track.ask()
        assert stimulus["x"] == pytest.approx(level)
        place = np.abs(grid - level).argmin()
        response = int(rng.random() < normal(place, threshold, 3 + seed, 0.1))
        theirs.addResponse(response)
        track.tell(stimulus, response)
    assert track.stopped_by == "reversals"
    result, reversals = json.loads(json.dumps(track.result())), theirs.reversalIntensities
    assert result["reversal_levels"] == pytest.approx(reversals)
    mean = np.exp(np.log(reversals).mean()) if in_logs else np.mean(reversals)
    assert result["reversal_mean"] == pytest.approx(mean)


def test_weighted_inverted_steps_and_a_mean_of_the_later_reversals():
    rule = Staircase(down=1, step=[2, 1], step_up=3, inverted=True, skip_reversals=1)
    track = Track(Design(LEVELS, (), rule))
    assert track.result()["reversal_mean"] is None
    assert run(track, [1, 1, 0, 0, 1, 1, 0, 1]) == [0, 2, 4, 1, 0, 1, 2, 0]
    assert track.result() == {
        "trials": 8,
        "reversals": 4,
        "reversal_levels": [4, 0, 2, 0],
        "reversal_mean": pytest.approx(2 / 3),
    }


@pytest.mark.parametrize(
    ("keys", "share"), [({"down": 3}, 0.5 ** (1 / 3)), ({"down": 1, "step_up": 3}, 0.75)]
)
def test_a_staircase_settles_where_theory_says(keys, share):
    rng, track = np.random.default_rng(0), Track(Design(LEVELS, (), Staircase(start=12, **keys)))
    for _ in range(4000):
        track.tell(stimulus := track.ask(), int(rng.random() < normal(stimulus["x"], 8, 3)))
    assert np.mean([response for _, response in track.history]) == pytest.approx(share, abs=0.015)


def test_a_staircase_moves_from_the_level_really_shown():
    track = Track(Design(LEVELS, (), Staircase(start=10, down=1)))
    track.tell({"x": 4.2}, 1)
    assert track.ask() == {"x": 3}


def test_a_staircase_with_a_model_is_fitted_too():
    model = model_of(normal, ["x"], {"mu": np.arange(21), "sigma": 2})
    rng, track = np.random.default_rng(0), Track(Design(LEVELS, (model,), "staircase"))
    for _ in range(200):
        track.tell(stimulus := track.ask(), int(rng.random() < normal(stimulus["x"], 7, 2)))
    yes = np.array([normal(stimulus["x"], np.arange(21), 2) for stimulus, _ in track.history])
    weights = np.where([[response] for _, response in track.history], yes, 1 - yes).prod(axis=0)
    assert track.result()["mu"] == pytest.approx(np.average(np.arange(21), weights=weights))


@pytest.mark.parametrize("cap", [None, 1])
def test_constant_stimuli_come_once_a_cycle_in_fresh_orders(cap):
    design = Design(Candidates({"x": np.arange(4.0)}), (), "constant", max_repeats=cap)
    shown = run(Track(design, 1), [0, 1] * 400)
    cycles = Counter(map(tuple, np.reshape(shown, (-1, 4)).tolist()))
    assert {tuple(sorted(cycle)) for cycle in cycles} == {(0, 1, 2, 3)}
    assert len(cycles) == 24
    assert any(a == b for a, b in pairwise(shown)) == (cap is None)


@pytest.mark.parametrize(
    "rule", ["adaptive", "psi", "joint", "random", "constant", Staircase(dimension="s2")]
)
def test_a_replay_that_never_asks_arrives_at_the_same_state(rule):
    rng, design = np.random.default_rng(0), noise_design(rule)
    live, replay = Track(design, 7), Track(design, 7)
    for _ in range(90):
        live.tell(stimulus := live.ask(), answer(rng, stimulus))
    for stimulus, response in live.history:
        replay.tell(stimulus, response)
    assert (replay.ask(), replay.result()) == (live.ask(), live.result())


def test_a_track_with_no_model_says_so():
    track = Track(Design(LEVELS, (), "constant"))
    assert (track.model_probabilities, track.posteriors) == ({}, {})
    with pytest.raises(DesignError, match="no model"):
        track.information_gain()
    with pytest.raises(DesignError, match="needs a model"):
        Design(LEVELS, (), "psi")
