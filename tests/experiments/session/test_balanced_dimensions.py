"""A dimension that is also under `trial.vary` is given to a track, and not chosen by it."""

from collections import Counter

import numpy as np
import pytest
from support import write_config

from engine.simulation import Method, simulate
from experiments import UserError, load_study
from experiments.config.observers import ObserverChoice
from experiments.config.serialised import SerialisedDesigns
from experiments.presentation.runner import run
from experiments.session.admission import Request

TRUTH = {"weber": 0.11, "order_bias": 0.15, "lapse": 0.0}
RULES = [
    {"rule": "psi-marginal", "targets": ["weber"]},
    {"rule": "staircase", "dimension": "ratio"},
    {"rule": "constant"},
]


def study_with(folder, rule, trials):
    changes = {
        "tracks.psi": rule | {"stop": {"trials": trials}},
        "stimuli.ratio.steps": 6,
        "sessions.main": {"tracks": ["psi"], "conditions": ["slow"], "catch": {"every": 8}},
    }
    return load_study(write_config(folder, "two_interval", changes))


def main_trials(study, **request):
    observer = ObserverChoice("weber", TRUTH)
    record = run(study, Request("1", seed=2, observer=observer, no_display=True, **request)).record
    names = ("probe_first", "direction", "ratio", "response")
    return [tuple(row[name] for name in names) for row in record.analysed_only().rows]


@pytest.mark.parametrize("rule", RULES)
def test_a_session_balances_it_with_the_other_values_and_resumes_alike(lab, rule):
    whole = main_trials(study_with(lab / "whole", rule, 24))
    cycles = [tuple(trial[:2] for trial in whole[start : start + 4]) for start in range(0, 24, 4)]
    assert all(len(set(cycle)) == 4 for cycle in cycles) and len(set(cycles)) > 1
    resumed = study_with(lab / "resumed", rule, 24)
    main_trials(resumed, stop_after=11)
    assert main_trials(resumed) == whole
    if rule["rule"] == "constant":
        assert list(Counter((order, ratio) for order, _, ratio, _ in whole).values()) == [2] * 12


@pytest.mark.parametrize("rule", RULES)
def test_a_simulation_balances_it(lab, rule):
    designs = SerialisedDesigns.of(study_with(lab, rule, 24).designs).rebuild()
    design = designs.track("psi", {"s1": 1})
    values = {name: np.full(3, value) for name, value in TRUTH.items()}
    orders = simulate(Method.of(design), design.models[0], values, range(3), 24, 0).stimuli[..., 2]
    assert (orders.reshape(3, 6, 4).sum(axis=2) == 2).all()
    assert len(np.unique(orders, axis=0)) == 3


def test_the_rule_chooses_the_best_stimulus_for_the_order_that_it_is_given(lab):
    track = load_study(write_config(lab, "two_interval")).track("psi")
    orders = track.design.candidates.columns["probe_first"]
    for trial in range(12):
        order = trial % 2
        row = track.choose({"probe_first": order})
        gains = track.information_gain()
        assert orders[row] == order and gains[row] >= 0.999 * gains[orders == order].max()
        stimulus = track.design.candidates[row]
        track.tell(stimulus, int(stimulus["ratio"] > (1.15 if order else 0.87)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trial.vary.probe_first": [0, 2]}, "list the same values in both places"),
        ({"conditions.slow.values.probe_first": 1}, "trial.vary sets probe_first"),
        ({"easy.probe_first": 1}, "trial.vary sets probe_first"),
        ({"tracks.psi.stimuli.probe_first": 1}, "trial.vary sets probe_first"),
        ({"tracks.psi.max_repeats_in_a_row": 2}, "also balance probe_first"),
    ],
)
def test_keys_that_would_unbalance_it_are_refused(lab, changes, message):
    with pytest.raises(UserError, match=message):
        load_study(write_config(lab, "two_interval", changes)).check()
