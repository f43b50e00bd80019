"""Tables that are near copies of others, and rows that stray from the rest."""

import numpy as np
import pandas as pd
import pytest

from experiments import UserError
from experiments.loop import TrackLoop
from experiments.tables.trials import TableOptions, read_trials

EVEN_SLOPE = """
study: even
stimuli: {x: %s}
parameters: {threshold: {from: 0.01, to: 1, steps: 9}, slope: 2, lapse: 0.02}
models: {curve: %s}
tracks: {any: {rule: random, stop: {trials: 4}}}
sessions: {one: {tracks: [any]}}
"""
SQUARED = '{formula: "lapse + 0.9 * x ** slope / (x ** slope + threshold)"}'


def subject(seed):
    rng = np.random.default_rng(seed)
    x = rng.permutation(np.repeat([0.02, 0.04, 0.08, 0.16], 10))
    right = rng.random(40) < 1 - 0.5 * np.exp(-((x / 0.06) ** 2))
    return pd.DataFrame({"trial": range(40), "rt": rng.random(40), "x": x, "response": 1 * right})


def notes_on(lab, tables):
    (lab / "tables").mkdir()
    for name, rows in tables.items():
        rows.to_csv(lab / f"tables/{name}.csv", index=False)
    return read_trials([lab / "tables"], TableOptions({"x": ()})).notes


@pytest.mark.parametrize("edit", [lambda t: t.round({"rt": 3}), lambda t: t[t.rt > 0.08]])
def test_a_merged_copy_is_refused_though_edited_and_out_of_date(lab, edit):
    tables = {f"s{seed}": subject(seed) for seed in range(3)}
    tables["all"] = edit(pd.concat([tables["s0"], tables["s1"]]))
    with pytest.raises(UserError, match=r"all\.csv holds the trials of .*s0\.csv, .*s1\.csv, w"):
        notes_on(lab, tables)


@pytest.mark.parametrize("edit", [lambda t: t.sort_values("x"), lambda t: t.drop([3, 20])])
def test_a_merged_copy_that_may_be_chance_is_named(lab, edit):
    tables = {f"s{seed}": subject(seed)[["x", "response"]] for seed in range(2)}
    (note,) = notes_on(lab, tables | {"all": edit(pd.concat(tables.values()))})
    assert "all.csv seems to repeat the trials of" in note


def test_subjects_who_answer_alike_are_not_refused(lab):
    notes = notes_on(lab, {"a": subject(0), "b": subject(0).assign(rt=subject(1).rt)})
    assert "seems to repeat" in notes[0]


def test_unlike_subjects_are_not_taken_for_copies(lab):
    assert notes_on(lab, {f"s{seed}": subject(seed).drop(columns="rt") for seed in range(20)}) == []


def test_rows_with_no_label_are_not_called_all_trials(psilab, lab):
    (lab / "even.yaml").write_text(EVEN_SLOPE % ("[0.01, 0.2]", "weibull"))
    pd.concat([subject(0).assign(who="JS"), subject(1)]).to_csv("t.csv", index=False)
    said = psilab("fit", "even.yaml", "t.csv", "--by", "who").out
    assert "Who (empty)" in said and "All trials" not in said


@pytest.mark.parametrize(
    ("grid", "model", "refused"),
    [
        ("{from: 0, to: 1, steps: 5}", "weibull", True),
        ("{from: 0.01, to: 1, steps: 5, log: true}", SQUARED, True),
        ("{from: -1, to: 1, steps: 5}", "weibull", False),
        ("{from: 0, to: 1, steps: 5}", SQUARED, False),
    ],
)
def test_a_negative_level_is_refused_where_it_must_be_a_mistake(psilab, lab, grid, model, refused):
    config = lab / "even.yaml"
    config.write_text(EVEN_SLOPE % (grid, model))
    (lab / "t.csv").write_text("x,response\n0.1,0\n-0.04,1\n0.5,1\n0.9,1\n")
    said = psilab("fit", config, "t.csv", status=int(refused)).err
    assert ("t.csv, row 3: x cannot be -0.04" in said) == refused
    trials = TrackLoop(config, "1", data="data")
    next(trials)
    if refused:
        with pytest.raises(UserError, match="x cannot be negative"):
            trials.addResponse(1, x=-0.3)
    trials.addResponse(1, x=0.3 if refused else -0.3)
    trials.close()
