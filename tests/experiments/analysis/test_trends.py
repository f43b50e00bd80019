"""Curves that are not straight, and scales that a spacing does not reveal; all simulated."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import psilab
from experiments.errors import UserError


def settings(truth, levels, subjects=6, noise=0.02, **others):
    """Twenty settings in each cell, around a true function of the cell."""
    names = ["who", "level", *others, "repeat"]
    table = pd.DataFrame(
        product(range(subjects), levels, *others.values(), range(20)), columns=names
    )
    errors = np.random.default_rng(0).normal(0, noise, len(table))
    return table.assign(response=truth(table) + 0.01 * table["who"] + errors)


def fitted(table, *others, **options):
    return psilab.fit("setting", table, subject="who", condition=["level", *others], **options)


def said(results):
    return "\n".join(results.findings)


def test_a_dipper_gets_its_dip_and_no_slope():
    truth = {0: 0.5, 0.002: 0.3, 0.004: 0.2, 0.008: 0.25, 0.032: 0.6, 0.128: 1.5, 0.512: 3.7}
    results = fitted(settings(lambda table: table["level"].map(truth), truth))
    assert "did not follow a straight line" in said(results) and "for each" not in said(results)
    assert "was lowest at level 0.004 (0.22" in said(results)
    assert re.search(r"other direction, it was 0.(29|30). lower at level 0.004", said(results))
    assert "compared with the first level and with its neighbours" in said(results)
    assert "over six levels" in results.methods
    labels = [tick.get_text() for tick in results.plot("mean").get_xticklabels()]
    assert labels == list(map(str, truth))


def test_search_gets_a_time_for_each_item_once_its_scale_is_declared():
    table = settings(
        lambda table: 0.4 + 0.03 * table["level"] * (table["search"] == "hard"),
        [2, 4, 8, 16],
        search=["easy", "hard"],
    )
    guessed = fitted(table, "search")
    assert "departed from a straight line" in said(guessed)
    assert "--scale level=linear" in said(guessed)
    results = fitted(table, "search", scales={"level": "linear"})
    trends = results.trends.query("name == 'mean'").set_index("search")
    assert trends["estimate"].tolist() == pytest.approx([0, 0.03], abs=0.001)
    assert set(trends["per"]) == {"unit"} and "straight line" not in said(results)
    assert results.plot("mean", x="level").get_xscale() == "linear"
    with pytest.raises(UserError, match="not a --condition"):
        fitted(table, scales={"search": "log"})
    with pytest.raises(UserError, match="has the level 0"):
        said(fitted(table.assign(level=table["level"] - 2), scales={"level": "log"}))


def test_the_departure_of_three_levels_is_the_t_test_of_their_curvature():
    table = settings(lambda table: 0.005 * (table["level"] == 2), [1, 2, 3])
    means = table.pivot_table("response", "who", "level")
    plain = stats.ttest_1samp(means[1] - 2 * means[2] + means[3], 0)
    (p,) = fitted(table).trends.query("name == 'mean'")["departure_p"]
    assert p == pytest.approx(plain.pvalue)


def test_a_level_that_every_cell_shares_is_stated_and_so_is_a_missing_cell():
    table = settings(lambda table: 3, list("abcdefg"))
    results = fitted(table.query("not (who == 2 and level == 'c')"))
    assert "Over all the conditions, the mean setting was 3.02" in " ".join(said(results).split())
    assert "no data for subject 2, level c." in said(results)


def test_settings_that_stop_at_the_end_of_a_scale_are_censored():
    is_beyond = "who == 0 and level == 'a'"
    table = settings(lambda table: 0.6 - 0.5 * table.eval(is_beyond), list("ab"))
    results = fitted(table.assign(response=table["response"].clip(0.25)))
    flagged = results.estimates.query("censored != ''")
    assert flagged[["subject", "level", "name", "censored"]].values.tolist() == [
        ["0", "a", "mean", "below"],
        ["0", "a", "sd", "both"],
    ]
    assert "subject 0, level a: below 0.250" in said(results)
    assert not fitted(table).estimates["censored"].any()


def test_a_limit_is_not_taken_for_a_value():
    def truth(table):
        return 2 - 1.6 * np.exp(-table["level"] / 0.06)

    table = settings(truth, [0, 0.05, 0.1, 0.2, 0.4], noise=0.2)
    results = fitted(table.assign(response=table["response"].clip(0.5)))
    assert re.search(r"Its mean went from below 0\.\d+ at level 0 to", said(results))
    assert results.effects.set_index(["name", "effect"])["p"]["sd", "level"] > 0.05


MATCHING = """
study: matching
background_cd_m2: 50
factors: {look: [dim, bright]}
trial:
  random: {standard: {from: 1, to: 3}}
  phases:
    - until: answer
      show:
        - gabor:
            size_deg: 4
            frequency_c_deg: 1
            contrast: 0.1 if look == "dim" else 0.5
            speed_deg_s: speed
        - gabor: {y_deg: 5, size_deg: 4, frequency_c_deg: 1, contrast: 0.5, speed_deg_s: standard}
  adjust: {name: speed, from: 0.6, to: 6}
  response: %s
sessions: {one: {repeats: 20}}
text: {instructions: Match the speed.}
simulation:
  rehearsal:
    observer: gaussian
    parameters: {mean: '%s if look == "dim" else 1', sd: 0.05}
"""


@pytest.mark.parametrize(
    ("response", "truth", "side"),
    [("speed / standard", 0.15, "below"), ("standard / speed", 7, "above")],
)
def test_a_relative_setting_is_censored_where_the_scale_ran_out(psilab, lab, response, truth, side):
    (lab / "m.yaml").write_text(MATCHING % (response, truth))
    psilab("rehearse", "m.yaml", "--subjects", 2, "--jobs", 1, "--out", "out")
    estimates = pd.read_csv(lab / "out/tables/estimates.csv", keep_default_na=False)
    sides = (
        estimates.query("name != 'response_time'").groupby(["look", "name"])["censored"].agg(set)
    )
    assert sides["dim"].to_dict() == {"mean": {side}, "sd": {"both"}}
    assert sides["bright"].to_dict() == {"mean": {""}, "sd": {""}}
    assert "random spatial phase" in (lab / "out/report.html").read_text("utf-8")


def test_a_model_of_a_relative_setting_is_warned_of_the_scales_end(psilab, lab):
    model = """
stimuli: {look: [dim, bright]}
parameters: {ratio: {from: 0.1, to: 2, steps: 9}, sd: {from: 0.02, to: 1, steps: 9}}
models: {match: {formula: "gaussian(ratio, sd)"}}
"""
    study = MATCHING.replace("factors: {look: [dim, bright]}", model)
    study = study.replace("trial:", "trial:\n  vary: {look: [dim, bright]}")
    (lab / "m.yaml").write_text(study % ("speed / standard", 0.15))
    ran = psilab("rehearse", "m.yaml", "--subjects", 1, "--jobs", 1, "--out", "out")
    assert "pile up at 0.6" in " ".join(ran.out.split())


def test_check_refuses_a_log_scale_for_a_factor_with_zero(psilab, lab):
    study = MATCHING.replace("look: [dim, bright]", "look: [dim, bright], pedestal: [0, 0.1]")
    study += "recorded_only: [pedestal]\nanalysis: {scales: {pedestal: log}}\n"
    (lab / "m.yaml").write_text(study % ("speed / standard", 1))
    assert "pedestal has the level 0" in psilab("check", "m.yaml", status=1).err
