"""Ordinary studies, with simulated subjects, of which a careless finding would be false."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import psilab
from engine.models.functions import weibull

LEVELS = np.geomspace(0.005, 0.3, 8)


def crossed(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels))


def answered(table, chances, total=200, seed=0):
    return table.assign(successes=np.random.default_rng(seed).binomial(total, chances), total=total)


def accuracy(table, *factors, **options):
    return psilab.fit("accuracy", table, subject="who", condition=list(factors), **options)


def curves(table, **options):
    return psilab.fit("weibull", table, fixed={"guess": 0.5}, jobs=1, **options)


def saying(results, words):
    (finding,) = (line for line in results.findings if words in line)
    return finding


def test_a_baseline_with_no_soa_is_compared_with_every_masked_cell():
    masked = crossed(who=range(6), mask=["forward", "backward"], soa=[50, 100, 200])
    table = pd.concat([crossed(who=range(6), mask=["none"], soa=[0]), masked], ignore_index=True)
    table = answered(table, np.where(table["mask"] == "none", 0.95, 0.7))
    results = accuracy(table, "mask", "soa")
    p = results.effects.set_index("effect")["p"]
    assert p["mask"] < 1e-4 and p["soa"] > 0.05
    assert saying(results, "depend on soa").startswith("Leaving out the trials when mask was none")
    pairs = results.differences.query("first == 'none'").set_index(["second", "soa"])
    assert len(pairs) == 6
    scores = table.set_index(["mask", "soa"])["successes"].sort_index() / 200
    plain = stats.ttest_rel(scores["backward", 100], scores["none", 0])
    assert pairs.loc[("backward", 100), "t"] == pytest.approx(plain.statistic)


def test_a_pretest_with_no_days_is_compared_with_a_posttest_that_has_two():
    sessions = pd.DataFrame({"session": ["pre", "post", "post"], "day": [np.nan, 1, 2]})
    table = crossed(who=range(5)).merge(sessions, how="cross").merge(crossed(x=LEVELS), "cross")
    thresholds = np.where(table["session"] == "pre", 0.06, 0.03)
    table = answered(table, weibull(table["x"], thresholds, 2, 0.01, 0.5))
    results = curves(table, subject="who", condition=["session", "day"])
    effects = results.effects.query("name == 'threshold'").set_index("effect")
    assert list(effects.index) == ["session", "day"]
    assert effects.loc["session", "estimate"] == pytest.approx(0.5, rel=0.1)
    pairs = [row for row in results.to_json()["differences"] if row["parameter"] == "threshold"]
    assert [row["within"] for row in pairs[:2]] == [{"day": "1"}, {"day": "2"}]


def test_an_effect_beside_an_empty_cell_says_where_it_holds():
    table = crossed(who=range(5), place=["fovea", "side"], mask=["off", "on"])
    table = table.query("not (place == 'fovea' and mask == 'on')")
    results = accuracy(
        answered(table, np.where(table["place"] == "side", 0.7, 0.9)), "place", "mask"
    )
    assert saying(results, "than when place was fovea").startswith("When mask was off,")
    assert "when place was fovea and mask was on" in saying(results, "not fully crossed")


def test_a_dip_on_one_day_is_reported_though_there_is_no_trend():
    table = crossed(who=range(6), day=[1, 2, 3])
    results = accuracy(answered(table, np.where(table["day"] == 2, 0.55, 0.85)), "day")
    assert saying(results, "depended on day") and saying(results, "no clear trend")
    assert "lower on day 2 than on day 1" in saying(results, "pairs")


def test_perfect_scores_do_not_differ_by_their_numbers_of_trials():
    table = crossed(who=range(6), cue=["valid", "invalid"])
    total = np.where(table["cue"] == "valid", 160, 40) + table["who"]
    results = accuracy(table.assign(successes=total, total=total), "cue")
    assert results.effects[["estimate", "p"]].to_numpy().tolist() == [[0, 1]]
    assert results.population["high"].tolist() == [1, 1]


def test_a_subject_with_reversed_keys_is_named_by_a_measure():
    table = crossed(who=list("abcdef"))
    results = accuracy(answered(table, [0.15, 0.5, 0.85, 0.85, 0.85, 0.85]))
    assert results.warnings["subject"].tolist() == ["a"] and "reversed" in results.findings[0]


def test_a_pse_far_from_zero_keeps_the_digits_of_its_interval(tmp_path):
    table = crossed(x=np.arange(994, 1011, 2))
    table = answered(table, stats.norm.cdf(table["x"], 1002, 2.5))
    results = psilab.fit("normal", table, fixed={"guess": 0, "lapse": 0})
    mu = results.estimates.set_index("name").loc["mu"]
    assert mu["low"] < 1002 < mu["high"]
    assert f"interval {mu['low']:,.2f} to {mu['high']:,.2f})" in results.findings[0]


def test_a_forced_choice_is_not_fitted_as_if_its_curve_began_at_zero():
    table = crossed(x=range(-3, 4))
    table = answered(table, 0.5 + 0.5 * stats.norm.cdf(table["x"]))
    with pytest.raises(psilab.UserError, match=r"guess=0\.5"):
        psilab.fit("normal", table)
    with pytest.raises(psilab.UserError, match=r"no threshold at 0\.4"):
        psilab.fit("normal", table, fixed={"guess": 0.5}, levels=0.4)


def test_a_level_at_floor_leaves_the_main_effect_testable():
    table = crossed(who=range(5), level=["easy", "middle", "hard"], x=LEVELS)
    thresholds = table["level"].map({"easy": 0.03, "middle": 0.06, "hard": 5})
    table = answered(table, weibull(table["x"], thresholds, 2.5, 0.01, 0.5), 30)
    results = curves(table, subject="who", condition="level")
    assert results.population.query("name == 'threshold'")["censored"].tolist() == ["", "", "above"]
    assert "p < .001" in saying(results, "Threshold depended on level")


def test_thirty_steady_observers_get_no_warning_and_an_erratic_one_does():
    table = crossed(who=range(31), x=LEVELS)
    chances = weibull(table["x"].to_numpy(), 0.04, 2, 0.02, 0.5)
    chances[-8:] = [0.35, 0.75, 0.4, 0.9, 0.65, 1, 0.8, 1]
    results = curves(answered(table, chances, 60), subject="who")
    assert set(results.warnings["subject"].astype(int)) == {30}


def test_a_frame_keeps_its_categories_order_and_says_what_it_pools():
    table = crossed(subject=range(3), cue=["late", "early"])
    table["cue"] = pd.Categorical(table["cue"], ["early", "late"])
    results = psilab.fit("accuracy", answered(table, [0.8] * 6), condition="cue")
    assert results.population["cue"].tolist() == ["early", "late"]
    assert any("--subject subject" in note for note in results.notes)
    assert "taken as one observer's" in results.findings[1]


@pytest.mark.parametrize("factors", [("mask", "soa", "length"), ("length", "soa", "mask")])
@pytest.mark.parametrize("baselines", [["none"], ["none", "blank"]])
def test_baselines_stay_out_of_a_trend_whatever_the_order_of_the_factors(factors, baselines):
    masked = crossed(who=range(6), mask=["noise"], soa=[50, 100, 150], length=[1, 2, 3])
    table = pd.concat([crossed(who=range(6), mask=baselines, soa=[0], length=[0]), masked])
    table = answered(table, np.where(table["soa"] == 0, 0.95, 0.5 + table["soa"] / 1000))
    results = accuracy(table, *factors)
    effects = results.effects.set_index("effect")
    assert effects.index.is_unique
    assert effects.loc["mask", "p"] < 1e-4
    assert effects.loc["soa (trend)", "estimate"] == pytest.approx(0.1, rel=0.2)
    assert set(results.trends.query("factor == 'soa'")["per"]) == {"step of 100"}
    pairs = results.differences.query("second == 'noise'")
    assert len(pairs) == 9 * len(baselines) and (pairs["soa"] > 0).all()


def test_a_dip_is_reported_though_it_makes_a_trend():
    table = crossed(who=range(8), day=range(1, 8))
    results = accuracy(answered(table, np.where(table["day"] == 2, 0.5, 0.8)), "day")
    assert saying(results, "rose over days") and "day 2" in saying(results, "pairs")
    steady = accuracy(answered(table, 0.6 + 0.03 * table["day"]), "day")
    assert saying(steady, "rose over days") and len(steady.findings) == 1


def test_factors_that_change_together_are_not_credited_with_an_effect():
    table = crossed(who=range(4), session=["pre", "post"])
    table["screen"] = table["session"].map({"pre": "old", "post": "new"})
    results = accuracy(answered(table, [0.6, 0.9] * 4), "session", "screen")
    assert results.effects.empty and saying(results, "cannot be separated")
