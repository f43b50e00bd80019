"""Threshold surfaces from `fit` and `analyze`, against the thresholds that were simulated."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from support import outside_data, sit, write_config

from engine.group.means import CellMeans
from experiments import UserError, analyze, fit

pytestmark = pytest.mark.usefixtures("lab")
CONTRASTS = np.geomspace(0.004, 0.5, 12)
FREQUENCIES = np.geomspace(0.5, 32, 13)
CONFIG = """
study: csf
stimuli:
  x: {from: 0.004, to: 0.5, steps: 12, log: true}
  f: {from: 0.5, to: 32, steps: 13, log: true, unit: c/deg}
parameters:
  least: {from: 0.004, to: 0.1, steps: 5, log: true}
  peak: {from: 1, to: 8, steps: 5, log: true}
models:
  parabola: {formula: "weibull(x, least * 2 ** (log2(f / peak) ** 2 / 4) / 0.8849, 3, 0, 0.5)"}
tracks:
  field: {rule: surface, along: x, guess: 0.5, stop: {trials: 50}}
"""


def csf(f, notch=1):
    """The threshold at 75%. It is least at 2 c/deg, and `notch` times as high as usual at 8."""
    return 0.015 * 2 ** (np.log2(f / 2) ** 2 / 4) * notch ** np.exp(-3 * np.log2(f / 8) ** 2)


def counts(threshold, total, guess=0.5, seed=0, **levels):
    """Simulate every combination of levels. The Weibull is halfway up at the threshold."""
    table = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))
    chance = 1 - (1 - guess) * 0.5 ** ((table["x"] / threshold(table)) ** 3)
    return table.assign(successes=np.random.default_rng(seed).binomial(total, chance), total=total)


def surface(table, guess=0.5, **options):
    return fit("surface", table, fixed={"guess": guess}, jobs=1, **{"over": "f"} | options)


def said(results, words):
    (line,) = (line for line in results.findings if words in line)
    return line


def test_ecc2_agrees_with_a_weibull_for_each_size():
    columns = {"x": "Contr", "successes": "Correct", "failures": "Incorrect"}
    path = outside_data("answers/ecc2.csv")
    table = surface(path, 0.25, columns=columns, over="Size", condition="task").surfaces
    assert list(table["task"]) == ["DET"] * 4 + ["ID"] * 4
    assert list(table["Size"]) == [12.4, 20.6, 41.3, 83] * 2
    expected = [0.135, 0.0671, 0.0340, 0.0196, 0.299, 0.120, 0.0500, 0.0270]
    assert list(table["estimate"]) == pytest.approx(expected, rel=0.15)


def test_the_command_recovers_two_tasks_of_four_choices(psilab, lab):
    def truth(t):
        return np.where(t["task"] == "name", 2.4 / t["size"] ** 1.2, 0.6 / t["size"] ** 0.9)

    table = counts(truth, 1000, 0.25, task=["see", "name"], size=[10, 20, 40, 80], x=CONTRASTS)
    table.rename(columns={"size": "<b>$size$"}).to_csv(lab / "t.csv", index=False)
    options = "--over", "<b>$size$", "--condition", "task", "--fix", "guess=0.25", "--json"
    result = psilab("fit", "surface", "t.csv", *options).json
    found = pd.DataFrame(result["surfaces"]).rename(columns={"b_size": "size"})
    assert list(found["estimate"]) == pytest.approx(truth(found), rel=0.1)
    ratios = pd.DataFrame(result["surface_differences"])
    assert list(ratios["estimate"]) == pytest.approx(4 / ratios["b_size"] ** 0.3, rel=0.12)
    p = {row["effect"]: row["p"] for row in result["effects"]}
    assert max(p["task"], p["b_size"], p["task:b_size"]) < 0.001
    report = Path(result["report"])
    page = report.read_text("utf-8")
    assert "at which the psychometric function reaches 62.5%" in page
    assert "<b>$size" not in page
    saved = pd.read_csv(report.parent / "tables" / "surfaces.csv")
    assert list(saved["high"]) == pytest.approx(list(found["high"]))


def test_the_population_keeps_a_notch_that_each_subject_smooths_away():
    gains = 2 ** np.linspace(-0.2, 0.2, 12)
    table = counts(
        lambda t: csf(t["f"], 3) * gains[t["who"]], 1, who=range(12), f=FREQUENCIES, x=CONTRASTS
    )
    results = surface(table, subject="who")
    means = results.surface_population
    truth = csf(means["f"], 3)
    assert ((means["low"] < truth) & (truth < means["high"])).sum() >= 12
    plain = np.log(results.surfaces["estimate"]).groupby(results.surfaces["f"]).mean()
    errors = np.log(truth[8]) - np.array([np.log(means["estimate"][8]), plain.iloc[8]])
    assert abs(errors[0]) < 0.6 * errors[1]
    assert len(results.estimates) == 12  # the places are no measurements of their own
    assert len(results.findings) < 8


def test_a_notch_keeps_its_depth_when_every_subject_has_few_trials():
    gains = 2 ** np.linspace(-0.7, 0.7, 30)
    table = counts(
        lambda t: csf(t["f"], 4) * gains[t["who"]], 1, who=range(30), f=FREQUENCIES, x=CONTRASTS
    )
    # As a short track would, keep some 30 trials near a threshold whose notch is half found.
    distances = np.log(table["x"] / csf(table["f"], 2) / gains[table["who"]])
    table = table[distances.between(-0.6, 1.2)].sample(frac=0.6, random_state=0)
    means = surface(table, subject="who").surface_population
    assert means["estimate"][8] == pytest.approx(csf(8, 4), rel=0.2)


def test_a_minority_with_a_local_loss_counts_by_its_number_and_not_by_its_trials():
    def truth(t):
        return csf(t["f"]) * np.where((t["who"] < 2) & (t["f"] == 4), 6, 1)

    levels = {"who": range(6), "kind": ["a", "b"], "f": 2.0 ** np.arange(5), "x": CONTRASTS}
    table = counts(truth, 40, **levels)
    # In b, each subject is tested only near their own threshold, where the others say nothing.
    is_near = abs(np.log(table["x"] / truth(table))) < 0.7
    results = surface(table[is_near | (table["kind"] == "a")], subject="who", condition="kind")
    means = results.surface_population.query("f == 4")
    assert list(means["estimate"]) == pytest.approx([csf(4) * 6 ** (2 / 6)] * 2, rel=0.12)
    assert results.effects.set_index("effect").loc["kind:f", "p"] > 0.05


def test_places_that_the_least_sensitive_lack_in_one_condition_show_no_difference():
    levels = {"who": range(6), "kind": ["a", "b"], "f": 2.0 ** np.arange(5), "x": CONTRASTS}
    table = counts(lambda t: csf(t["f"]) * 1.3 ** t["who"], 40, **levels)
    table = table.query("kind == 'a' or who < 3 or f < 8")
    ratios = surface(table, subject="who", condition="kind").surface_differences
    assert list(ratios["estimate"]) == pytest.approx([1] * 5, rel=0.15)


def test_a_band_is_wider_where_few_subjects_were_tested_and_absent_where_one_was():
    table = counts(
        lambda t: csf(t["f"]) * t["f"] ** (0.15 * np.cos(2 * t["who"])),
        40,
        who=range(8),
        f=2.0 ** np.arange(-1, 5),
        x=CONTRASTS,
    )
    whole = surface(table, subject="who").surface_population
    table = table.query("f < 8 or who == 0 or (f == 8 and who < 3)")
    part = surface(table, subject="who").surface_population
    assert part["high"][4] / part["low"][4] > whole["high"][4] / whole["low"][4]
    assert list(part["low"].isna()) == [False] * 5 + [True]


def test_a_notch_at_a_level_that_one_condition_skipped_is_no_difference():
    levels = {"who": range(4), "kind": ["a", "b"], "f": 2.0 ** np.arange(7), "x": CONTRASTS}
    table = counts(lambda t: np.where(t["f"] == 8, 0.12, 0.03), 20, **levels)
    results = surface(table.query("kind == 'a' or f != 8"), subject="who", condition="kind")
    assert results.effects["p"].min() > 0.01
    assert results.surface_differences["trials_near"][3] == 0


def test_a_place_where_everyone_is_blind_is_censored_in_the_population():
    levels = {"who": range(6), "a": range(5), "b": range(5), "x": np.geomspace(0.005, 1, 8)}
    table = counts(lambda t: np.where((t["a"] == 4) & (t["b"] == 2), 1e3, 0.03), 4, **levels)
    means = surface(table, subject="who", over=["a", "b"]).surface_population
    assert means.query("censored == 'above'")[["a", "b"]].to_numpy().tolist() == [[4, 2]]


def test_two_dimensions_of_which_one_matters():
    levels = {"who": range(4), "mask": ["off", "on"], "f": FREQUENCIES[:9:2], "e": [0, 4, 8]}

    def truth(t):
        return csf(t["f"]) * np.where(t["mask"] == "on", 2, 1) * 1.2 ** t["who"]

    table = counts(truth, 12, **levels, x=CONTRASTS)
    results = surface(table, over=["f", "e"], subject="who", condition="mask")
    effects = results.effects.set_index("effect")
    assert set(effects.query("p < 0.05").index) == {"mask", "f"}
    assert {"e", "mask:e", "mask:f"} < set(effects.index)
    assert effects["estimate"]["mask"] == pytest.approx(2, rel=0.1)
    assert "lowest at f 2" in said(results, "When mask was off")
    assert "logarithmic for x and f, and linear for e" in said(results, "The scale")

    off, on = results.plot("map", ax=Figure().subplots(2))
    means = results.surface_population.query("mask == 'on'")
    colours = np.reshape(on.collections[0].get_array(), (3, 5))
    assert colours.T.ravel().tolist() == pytest.approx(list(means["estimate"]))
    assert off.collections[0].get_clim() == on.collections[0].get_clim()
    ax = results.plot("surface", x="e", where={"f": 2.1, "subject": 3}, ax=Figure().subplots())
    own = results.surfaces.query("subject == '3' and mask == 'on'")
    (line,) = (line for line in ax.lines if line.get_label() == "on")
    assert list(line.get_ydata()) == list(own[np.isclose(own["f"], 2)]["estimate"])
    for choice, message in [
        ({"x": "mask"}, "x must be a dimension"),
        ({"where": {"f": 50}}, "f from 0.5 to 8"),
        ({"col": "size"}, "no column size"),
    ]:
        with pytest.raises(UserError, match=message):
            results.plot("surface", **choice)


def test_what_was_not_measured_is_said():
    levels = {"f": [0.5, 0.7, 1, 16, 23, 32], "x": CONTRASTS[:7]}
    Path("csf.yaml").write_text(CONFIG[: CONFIG.index("param")] + CONFIG[CONFIG.index("tracks") :])
    results = fit("csf.yaml", counts(lambda t: csf(t["f"]), 30, **levels), jobs=1)
    table = results.surfaces
    assert list(table["f"][table["trials_near"] == 0]) == pytest.approx(FREQUENCIES[5:8])
    assert set(table["censored"][10:]) == {"above"}
    assert set(table["censored"][:3]) == {""}
    assert "at f 2.83 to 5.66 c/deg" in said(results, "no trial within")
    assert "to 32 c/deg" in said(results, "above the tested range")


def test_reversed_keys_are_left_out_and_a_guesser_is_censored():
    table = counts(lambda t: csf(t["f"]), 6, who=list("abcrg"), f=FREQUENCIES[::3], x=CONTRASTS)
    table.loc[table["who"] == "r", "successes"] = 6 - table["successes"]
    table.loc[table["who"] == "g", "successes"] = np.random.default_rng(1).binomial(6, 0.5, 60)
    results = surface(table, subject="who")
    assert results.exclusions.to_numpy().tolist() == [["r", "the keys look reversed"]]
    assert list(results.estimates["censored"][[0, 4]]) == ["", "above"]
    assert said(results, "at chance").startswith("Subject g")
    assert set(results.surface_population["subjects"]) == {4}
    assert "exclude subject r" in results.methods


def test_a_condition_at_floor_does_not_flatten_the_shape_of_the_others():
    def truth(t):
        return csf(t["f"]) * np.where(t["light"] == "dim", 1000, 1)

    table = counts(truth, 40, light=["day", "dim"], f=[2, 8, 32], x=CONTRASTS)
    results = surface(table, condition="light")
    line = said(results, "depended on f")
    assert line.startswith("When light was day, ")
    assert float(line.partition("It was ")[2].split()[0]) == pytest.approx(16, rel=0.25)
    assert "light:f" not in set(results.effects["effect"])


def test_a_threshold_that_falls_along_a_linear_scale():
    table = pd.DataFrame(itertools.product(range(0, 50, 5), [1, 2, 3]), columns=["x", "f"])
    chance = 0.5 + 0.5 * stats.norm.sf(table["x"], 10 + 8 * table["f"], 4)
    table = table.assign(successes=np.random.default_rng(0).binomial(300, chance), total=300)
    assert "thresholds mean nothing" in surface(table).findings[0]
    results = surface(table, falling=True)
    assert list(results.surfaces["estimate"]) == pytest.approx([18, 26, 34], abs=1.5)
    assert "higher at 3 than at 1" in said(results, "depended on f")
    assert results.warnings.empty


def test_one_threshold_of_yes_or_no_with_blank_trials():
    table = counts(lambda t: 0.05, 50, 0, x=[0, *CONTRASTS])
    results = surface(table, 0, over=None)
    assert list(results.surfaces["estimate"]) == [pytest.approx(0.05, rel=0.1)]
    assert list(results.estimates["low"]) == list(results.surfaces["low"])
    assert "of 0 counted as" in results.methods
    assert results.save("report").exists()


OCTAVES = [0.5, 1, 2, 4, 8, 16]


def two_groups(truth):
    table = counts(truth, 20, group=["a", "b"], who=range(4), f=OCTAVES, x=CONTRASTS)
    return table.assign(who=table["group"] + table["who"].astype(str))


def test_a_group_that_is_blind_in_places_differs_there():
    table = two_groups(lambda t: csf(t["f"]) * np.where((t["group"] == "b") & (t["f"] > 4), 1e3, 1))
    results = surface(table, subject="who", group="group")
    for words in ("not clearly higher", "depended on f", "between group and f"):
        assert "leaving out f 8 to 16" in said(results, words).lower()
    assert "at 0.5 as at 2" in said(results, "depended on f")  # and not the extrapolation at 16
    line = said(results, "but not in the a group")
    assert line.startswith("At f 8 to 16, the typical threshold lay above")
    at_limit = CONTRASTS[-1] / np.sqrt(csf(8) * csf(16))
    assert 0.6 * at_limit < float(line.partition("at least ")[2].split()[0]) < at_limit
    tests = results.effects.query("name == 'surface'")
    assert (tests["df2"] <= 6 * tests["df1"]).all()


def test_groups_are_compared_only_where_both_were_tested():
    table = two_groups(lambda t: 0.1 / t["f"] ** 0.7)
    is_a = table["group"] == "a"
    shared = table[np.where(is_a, table["f"] <= 4, table["f"] >= 2)]
    results = surface(shared, subject="who", group="group")
    means = results.surface_population.query("group == 'a'")
    assert list(means["trials_near"] > 0) == [True] * 4 + [False] * 2
    assert results.effects.set_index("effect")["p"][["group", "group:f"]].min() > 0.05
    assert "leaving out f 0.5 to 1 and 8 to 16" in said(results, "not clearly higher")
    assert "lowest at f 4 (the end of the range analysed" in said(results, "In the a group")
    apart = surface(table[is_a == (table["f"] <= 2)], subject="who", group="group")
    assert apart.findings[0].startswith("No place was tested")
    assert apart.effects.empty
    assert apart.save("report").exists()


def test_a_few_subjects_extrapolations_enter_no_test_or_mean():
    table = two_groups(lambda t: 0.01 * np.maximum(1, t["f"] / 4) ** 2)
    results = surface(table.query("who != 'b0' or f <= 4"), subject="who", group="group")
    assert "leaving out f 8 to 16" in said(results, "between group and f").lower()
    means = results.surface_population.query("group == 'b'")
    assert list(means["subjects"]) == [4, 4, 4, 4, 3, 3]
    assert means["estimate"].iloc[-1] == pytest.approx(0.16, rel=0.2)
    assert "leaving out f 8 to 16" in results.save("report").read_text("utf-8").split("This is")[1]


def test_each_place_has_its_own_tested_range():
    table = counts(lambda t: np.where(t["f"] == 16, 9, 1), 40, f=OCTAVES, x=np.geomspace(0.4, 2, 6))
    found = surface(table.assign(x=table["x"] * np.where(table["f"] == 16, 0.01, 0.05))).surfaces
    assert list(found["censored"]) == [""] * 5 + ["above"]


def test_a_short_range_is_no_difference():
    table = two_groups(lambda t: 0.01 * np.maximum(1, t["f"] / 4) ** 2)
    results = surface(table.query("group == 'b' or x < 0.04"), subject="who", group="group")
    line = said(results, "but not in the b group")
    assert "did not reach far enough" in line and "p <" not in line


def test_a_corner_that_is_left_out_gives_no_effect_to_another_dimension():
    table = counts(lambda t: csf(t["f"]), 200, f=[2, 8, 32], e=[0, 4, 8], x=CONTRASTS)
    results = surface(table.query("f < 32 or e < 8"), over=["f", "e"])
    assert results.effects.set_index("effect")["p"]["e"] > 0.05
    assert "Leaving out f 32 with e 8" in said(results, "3 levels of e from 0 to 8")


def test_a_crossover_of_two_dimensions_is_found():
    levels = {"f": [-1, 0, 1], "e": [-1, 0, 1], "x": CONTRASTS}
    results = surface(
        counts(lambda t: 0.04 * 2.0 ** (t["f"] * t["e"]), 30, **levels), over=["f", "e"]
    )
    assert list(results.effects.query("p < 0.05")["effect"]) == ["f:e"]
    assert said(results, "effect of f on the threshold depended on e")


def test_a_handful_of_trials_is_not_a_subject():
    table = counts(lambda t: csf(t["f"]), 2, who=list("abcd"), f=OCTAVES, x=CONTRASTS)
    table = table.drop(table.query("who == 'd'").index[3:])
    results = surface(table, subject="who")
    assert results.exclusions.to_numpy().tolist() == [["d", "6 trials cannot give a surface"]]
    assert set(results.surface_population["subjects"]) == {3}
    assert "Here, a threshold" not in said(results, "With no one excluded")
    kept = surface(table, subject="who", include="d")
    assert said(kept, "far fewer trials").startswith("Subject d")


def test_a_guesser_at_the_top_of_the_range_is_not_told_to_declare_falling():
    x = [*CONTRASTS[-5:-1], CONTRASTS[-1], CONTRASTS[-1], CONTRASTS[0]]
    table = pd.DataFrame({"x": x, "f": [1, 2, 1, 2, 1, 2, 1], "total": [2, 2, 2, 2, 96, 96, 0]})
    config = CONFIG[: CONFIG.index("param")] + CONFIG[CONFIG.index("tracks") :]
    Path("csf.yaml").write_text(config)
    results = fit("csf.yaml", table.assign(successes=[1, 2, 1, 1, 42, 43, 0]), jobs=1)
    assert said(results, "at chance")
    assert not any("falling" in line or "wider range" in line for line in results.findings)


def test_false_alarms_are_learnt():
    table = counts(lambda t: csf(t["f"]), 100, 0.25, f=OCTAVES, x=[0, *CONTRASTS])
    results = surface(table, 0, levels=0.625)
    declared = surface(table, 0.25).surfaces["estimate"]
    assert list(results.surfaces["estimate"]) == pytest.approx(list(declared), rel=0.03)
    rate = said(results, "false alarms").partition("estimated at ")[2][:2]
    assert int(rate) == pytest.approx(25, abs=2)


def test_a_scale_is_said_first_and_decibels_are_not_logged_unasked():
    table = counts(lambda t: 6, 20, f=[1, 2, 3], x=[1, 2, 4, 8, 16, 32])
    first = surface(table).findings[0]
    assert first.startswith("The scale was logarithmic for x, and linear for f. That was judged")
    table = table.rename(columns={"x": "level_dB"})
    with pytest.raises(UserError, match="--scale level_dB=linear"):
        surface(table, columns={"x": "level_dB"})
    results = surface(table, columns={"x": "level_dB"}, scales={"level_dB": "linear"})
    assert "The scale was linear for level_dB and f." in results.methods


def test_a_list_of_octaves_must_declare_its_scale():
    table = counts(lambda t: csf(t["f"]), 5, f=OCTAVES, x=CONTRASTS)

    def fitted(grid):
        config = (
            CONFIG[: CONFIG.index("  f:")] + f"  f: {grid}\n" + CONFIG[CONFIG.index("tracks") :]
        )
        Path("csf.yaml").write_text(config)
        return fit("csf.yaml", table, jobs=1)

    with pytest.raises(UserError, match=r"write {values: \[0.5, 1, 2, 4, 8, 16\], log: true}"):
        fitted(OCTAVES)
    assert "logarithmic for x and f" in fitted(f"{{values: {OCTAVES}, log: true}}").findings[0]
    assert "linear for f" in fitted(f"{{values: {OCTAVES}, log: false}}").findings[0]


def test_many_levels_are_thinned_to_some_that_were_shown():
    table = counts(lambda t: 0.05, 1, f=np.arange(60) ** 2, x=CONTRASTS)
    assert set(surface(table).surfaces["f"]) < set(table["f"])


@pytest.mark.parametrize("is_flat", [True, False])
def test_a_model_with_no_term_for_a_dimension_is_checked_as_a_whole(is_flat):
    config = CONFIG.replace(" * 2 ** (log2(f / peak) ** 2 / 4)", "").replace("parabola", "flat")
    Path("csf.yaml").write_text(
        config.replace("  peak: {from: 1, to: 8, steps: 5, log: true}\n", "")
    )
    table = counts(lambda t: 0.03 if is_flat else csf(t["f"]), 10, f=OCTAVES, x=CONTRASTS)
    results = fit("csf.yaml", table, jobs=1)
    assert results.disagreements["clear"].any() != is_flat
    assert "has no term for f" in said(results, "The flat model")


@pytest.mark.parametrize("notch", [1, 3])
def test_a_model_is_set_against_the_surface(notch):
    Path("csf.yaml").write_text(CONFIG)
    table = counts(lambda t: csf(t["f"], notch), 10, f=FREQUENCIES, x=CONTRASTS)
    results = fit("csf.yaml", table, jobs=1)
    clear = results.disagreements.query("clear and estimate > 1")
    if notch == 1:
        assert not results.disagreements["clear"].any()
        assert said(results, "did not clearly disagree")
        assert list(results.surfaces["model_estimate"]) == pytest.approx(csf(FREQUENCIES), rel=0.15)
    else:
        assert clear["f"][clear["estimate"].idxmax()] == pytest.approx(8)
        assert clear["f"].between(5, 12).all()
        assert "f 8 c/deg" in said(results, "model disagreed")


def test_a_true_model_is_not_rejected_for_the_shape_of_its_psychometric_function():
    Path("csf.yaml").write_text(CONFIG)
    table = counts(lambda t: csf(t["f"]), 30_000, who=range(3), f=FREQUENCIES, x=CONTRASTS)
    assert not fit("csf.yaml", table, subject="who", jobs=1).disagreements["clear"].any()


def test_records_give_what_their_tables_do(psilab, lab):
    config = write_config(lab, "surface", {"tracks.field.stop.trials": 60})
    sit(psilab, config, 1, "weibull:threshold=0.005*eccentricity,slope=3,guess=0.5")
    sit(psilab, config, 2, "weibull:threshold=0.03,slope=3,guess=0.5", "--stop-after", 50)
    results = analyze(config, data_set="simulated", jobs=1)
    assert "Unfinished sessions are included: 1." in results.findings
    refitted = fit(config, lab / "data" / "surface-simulated", jobs=1)
    expected = pytest.approx(list(results.surfaces["estimate"]), rel=1e-3)  # a table rounds levels
    assert list(refitted.surfaces["estimate"]) == expected
    assert "Rasmussen, C. E." in results.methods


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": None}, "needs its guess rate"),
        ({"levels": 0.4}, "above the guess rate"),
        ({"levels": [0.6, 0.8]}, "give only one"),
        ({"condition": "f"}, "named twice"),
        ({"over": "total"}, "two or more levels of total"),
        ({"scales": {"f": "log"}}, "has the level 0"),
        ({"over": "eye"}, "use --condition"),
        ({"scales": {"g": "log"}}, "no dimension"),
    ],
)
def test_refusals(options, message):
    table = counts(lambda t: 0.05, 5, f=[0, 1], x=CONTRASTS).assign(eye="left")
    with pytest.raises(UserError, match=message):
        fit("surface", table, **{"fixed": {"guess": 0.5}, "over": "f"} | options)


def test_a_known_error_joins_the_scatter_between_subjects():
    values = np.array([[1.0], [2], [4], [7]])
    test = CellMeans.of(values, 0 * values).with_error(np.array([[3.0], [4]])).t_tests(np.eye(1))
    assert test.error**2 == pytest.approx(stats.sem(values) ** 2 + 25)
    # With known, equal and independent errors, the test is the plain χ² one.
    one = CellMeans.of(values.T, np.zeros((1, 4))).with_error(2 * np.eye(4))
    contrasts = np.linalg.svd(np.ones((1, 4)))[2][1:]
    assert one.f_test(contrasts).p == pytest.approx(stats.chi2.sf(values.var(), 3))
