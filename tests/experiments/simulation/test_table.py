"""psilab.simulate gives as a table what the command reports."""

import numpy as np
import pytest
from support import CONFIGS, SMALL_SPEED, write_config

from experiments import UserError, simulate


def test_the_commands_numbers_follow_from_the_table_and_nothing_is_written(psilab, lab):
    config = write_config(lab, "speed", SMALL_SPEED)
    before = set(lab.rglob("*"))
    table = simulate(config, observers=6, trials=20, method="random", seed=2, jobs=1)
    assert set(lab.rglob("*")) == before
    assert not table.duplicated(["method", "true_model", "observer", "name"]).any()
    options = ("--observers", 6, "--trials", 20, "--method", "random", "--seed", 2, "--jobs", 1)
    result = psilab("simulate", config, *options, "--json").json
    by_parameter = table.groupby(["true_model", "name"])
    assert by_parameter.ngroups == len(result["parameter_recovery"])
    for row in result["parameter_recovery"]:
        own = by_parameter.get_group((row["true_model"], row["parameter"]))
        assert (own.estimate - own.truth).mean() == pytest.approx(row["bias"])
        assert own.truth.between(own.low, own.high).mean() == pytest.approx(row["coverage"])
    for row in result["confusion"]:
        own = table[table.true_model == row["true_model"]].filter(like="probability_")
        chosen = own.idxmax(axis=1) == f"probability_{row['chosen_model']}"
        assert chosen.mean() == pytest.approx(row["proportion"])


def test_conditions_with_their_own_stimuli_are_told_apart(lab):
    config = CONFIGS / "two_interval.yaml"
    table = simulate(config, observers=np.int64(2), trials=3, jobs=1, checkpoints="kept")
    assert table.condition.value_counts().to_dict() == {"slow": 6, "medium": 6, "fast": 6}
    assert len(list(lab.glob("kept/*/checkpoints/*.npz"))) == 3


def test_opl_gives_its_learning_curve(lab):
    options = {"blocks": 2000, "dots": 10, "contrast": 0.01}
    ideal = simulate(CONFIGS / "opl.yaml", **options)
    assert ideal.trial.tolist() == [1, 2, 3, 4]
    assert ideal.low.iloc[-1] > ideal.high.iloc[0]
    fixed = simulate(CONFIGS / "opl.yaml", observer="non-learning", **options)
    assert fixed.low.max() < fixed.high.min()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observers": 0}, "observers=0: give a whole number from 1"),
        ({"trials": 2.5}, "trials=2.5: give a whole number"),
        ({"subjects": [4, 1]}, "subjects=1: give a whole number from 2"),
        ({"effect": "threshold=1"}, "effect takes each parameter with a number"),
        ({"effect": {"treshold": 0.01}}, "has no parameter treshold"),
        ({"power": True, "method": "random"}, "leave out --method"),
        ({"posterior": "gird"}, "there is no posterior gird"),
        ({"observes": 3}, "simulate has no argument observes"),
        ({"contrast": 2}, "contrast=2: give a number from 0 to 1"),
        ({"dots": 10}, "is for a task's own simulation"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(UserError, match=message):
        simulate(CONFIGS / "psychometric.yaml", **arguments)


@pytest.mark.parametrize(
    ("config", "name", "within"), [("direction", "kappa", 0.9), ("reaction_time", "delay", 0.06)]
)
def test_the_parameters_of_a_density_are_recovered(config, name, within):
    table = simulate(CONFIGS / f"{config}.yaml", observers=4, trials=60, jobs=1)
    rows = table[table["name"] == name]
    scale = np.log if name == "kappa" else np.asarray
    assert np.median(np.abs(scale(rows["estimate"]) - scale(rows["truth"]))) < within / 2
