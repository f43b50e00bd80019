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
