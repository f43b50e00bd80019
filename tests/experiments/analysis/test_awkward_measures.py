"""Measures at ceiling, round a circle, and as other programs save them. Subjects are simulated."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from support import write_config

from experiments import fit, load_study
from experiments.analysis.measures_of_study import study_measures
from experiments.errors import UserError

BY = {"subject": "who", "condition": "c"}


def angles(means, own=0, subjects=8):
    """Settings whose true means are given for each condition, and shifted for each subject."""
    rng = np.random.default_rng(1)
    rows = [
        (who, c, (mean + shift + noise) % 360)
        for who, shift in enumerate(np.broadcast_to(own, subjects))
        for c, mean in means.items()
        for noise in rng.normal(0, 6, 12)
    ]
    return pd.DataFrame(rows, columns=["who", "c", "response"])


def rated(trials=1200):
    rng = np.random.default_rng(0)
    signal = np.arange(trials) % 2
    evidence = rng.normal(1.5 * (signal - 0.5))
    rating = 1 + np.digitize(evidence, [-1.2, -0.6, 0, 0.6, 1.2])
    return pd.DataFrame({"signal": signal, "response": 1 * (rating > 3), "confidence": rating})


def of(table, name):
    return table[table.name == name]


def test_settings_all_round_the_circle_have_wrapped_differences_and_no_trend():
    results = fit("setting", angles({d: d for d in range(0, 360, 45)}), period=360, **BY)
    assert of(results.population, "mean").estimate.tolist() == pytest.approx(
        range(0, 360, 45), abs=3
    )
    pairs = of(results.differences, "mean")
    true = pairs.second.astype(float) - pairs["first"].astype(float)
    assert np.abs((pairs.estimate - true + 180) % 360 - 180).max() < 4
    assert pairs.estimate.abs().max() <= 180
    assert of(results.effects, "mean").p.isna().all() and of(results.trends, "mean").empty
    assert "not tested as a whole" in repr(results) and "shorter way round" in results.methods


def test_a_trend_across_the_seam_and_an_effect_beside_directions_are_tested():
    results = fit("setting", angles({0: 320, 10: 350, 20: 20, 30: 50}), period=360, **BY)
    assert of(results.trends, "mean").estimate.tolist() == pytest.approx([3], abs=0.1)
    both = [angles({d: d + 8 * k for d in (355, 90, 175, 270)}).assign(k=k) for k in (0, 1)]
    results = fit("setting", pd.concat(both), period=360, subject="who", condition=["c", "k"])
    assert of(results.effects, "mean").set_index("effect").estimate["k"] == pytest.approx(8)


def test_a_bias_near_the_seam_keeps_its_sign():
    results = fit("error", angles({"a": 177, "b": 184}), values={"target": 0}, period=360, **BY)
    assert of(results.population, "bias").estimate.tolist() == pytest.approx([177, -176], abs=2)
    assert of(results.differences, "bias").estimate.tolist() == pytest.approx([7], abs=2)


def test_subjects_all_round_the_circle_have_a_difference_but_no_mean():
    table = angles({"a": 0, "b": 20}, own=np.arange(12) * 30, subjects=12)
    results = fit("setting", table, period=360, **BY)
    pair = of(results.differences, "mean").iloc[0]
    assert 16 < pair.low < 20 < pair.high < 24 and "undetermined" in repr(results)
    assert results.plot("mean", ax=Figure().add_subplot())
    groups = fit("setting", table, period=360, subject="who", group="c")
    assert of(groups.differences, "mean").p.isna().all()


@pytest.mark.parametrize("lowest", [0, -90])
def test_orientations_with_the_period_of_directions_are_told_so(lowest):
    rng = np.random.default_rng(0)
    target = rng.uniform(0, 180, 600)
    response = (target + rng.normal(0, 10, 600) - lowest) % 180 + lowest
    table = pd.DataFrame({"target": target, "response": response})
    (warning,) = fit("error", table, period=360).warnings.warning
    assert "a period of 180" in warning and fit("error", table, period=180).warnings.empty


def test_one_subjects_accuracy_at_ceiling_has_pearsons_test():
    table = pd.DataFrame({"c": ["a", "b"], "successes": [20, 170], "total": [20, 200]})
    results = fit("accuracy", table, condition="c")
    pair = results.differences.iloc[0]
    wanted = stats.chi2_contingency([[20, 0], [170, 30]], correction=False).pvalue
    assert (pair.p, results.effects.p[0]) == pytest.approx((wanted, wanted))
    assert pair.low < -0.15 < 0 < pair.high and "score tests" in results.methods


def test_a_difference_from_a_cell_at_ceiling_is_the_one_that_is_tested():
    rows = []
    for who in range(6):
        hits = 0 if who == 5 else 20 + who
        for c, yes in (("easy", (who % 2, 30)), ("hard", (8, hits))):
            rows += [(who, c, k, yes[k] * (who < 5), 30) for k in (0, 1)]
    table = pd.DataFrame(rows, columns=["who", "c", "signal", "successes", "total"])
    results = fit("d_prime", table, **BY)
    each = of(results.estimates, "d_prime").query("censored != 'both'")
    easy, hard = each.query("c == 'easy'").low.values, each.query("c == 'hard'").estimate.values
    test = stats.ttest_rel(hard, easy)
    pair = of(results.differences, "d_prime").iloc[0]
    wanted = ((hard - easy).mean(), test.statistic, test.confidence_interval().high)
    assert (pair.estimate, pair.t, pair.high) == pytest.approx(wanted)
    said = repr(results)
    assert "at their limits, difference" in said and "There it was entered as its limit" in said
    assert results.findings[0].startswith("Subject 5: every answer was no")


def test_a_scale_from_sure_no_to_sure_yes_is_refused_until_it_is_declared():
    table = rated()
    with pytest.raises(UserError, match="with --yes-from 4"):
        fit("meta_d_prime", table)
    backwards = table.assign(confidence=7 - table.confidence)
    with pytest.raises(UserError, match="--ratings 6,5,4,3,2,1 --yes-from 3"):
        fit("meta_d_prime", backwards)
    alone = table.drop(columns="response")
    with pytest.raises(UserError, match="--yes-from RATING"):
        fit("meta_d_prime", alone)
    with pytest.raises(UserError, match="every rating means yes"):
        fit("meta_d_prime", alone, yes_from=1)
    folded = table.assign(confidence=(table.confidence - 3.5).abs())
    wanted = fit("d_prime,meta_d_prime", folded).estimates
    assert wanted.low.iloc[-1] < 1 < wanted.high.iloc[-1]
    for given, options in [
        (table, {"yes_from": 4, "columns": {"response": "response"}}),
        (alone.value_counts().reset_index(), {"yes_from": 4}),
        (backwards, {"yes_from": 3, "ratings": list("654321")}),
    ]:
        found = fit("d_prime,meta_d_prime", given, **options).estimates
        pd.testing.assert_frame_equal(found, wanted)


def test_psychopys_misses_are_counted_and_its_lists_of_one_are_read(tmp_path):
    path = tmp_path / "stroop.csv"
    path.write_text("key.corr,key.rt\n1,[0.454]\n0,[0.9]\n0,\n0,[]\n1,[1.254]\n1,[0.5]\n")
    columns = {"correct": "key.corr"}
    assert "counts as wrong 2 trials" in repr(fit("accuracy", path, columns=columns))
    columns["response_time"] = "key.rt"
    results = fit("accuracy,response_time", path, columns=columns)
    assert results.estimates.estimate.tolist() == [0.5, 0.5]
    assert "counts as wrong 2 trials" in results.methods
    assert "1 that was not correct" in repr(results)
    path.write_text('key.corr,key.rt\n1,"[0.4, 0.6]"\n')
    with pytest.raises(UserError, match=r"row 2.*is a list.*first key"):
        fit("response_time", path, columns=columns)


def test_a_curve_says_that_psychopys_misses_count_as_wrong():
    right = np.arange(20) < np.array([[10], [14], [18], [20]])
    table = pd.DataFrame({"x": np.repeat([1, 2, 4, 8], 20), "key.corr": right.ravel()})
    table["key.rt"] = np.where(table.index.isin([17, 18, 19]), np.nan, 0.5)
    results = fit("weibull", table, columns={"response": "key.corr"}, fixed={"guess": 0.5}, jobs=1)
    assert "scores them that way: 3." in " ".join(results.notes)


def test_a_study_whose_one_answer_is_such_a_scale_has_an_m_ratio(psilab, lab):
    changes = {
        "sessions.main": {"repeats": 30},
        "trial.answers": {str(k): k for k in range(1, 5)},
        "trial.questions": None,
        "trial.response": "answer > 2",
        "text.instructions": "Rate from 1 (surely no) to 4 (surely yes). Press {go_on}.",
        "simulation": None,
        "analysis.columns": {"signal": "present", "confidence": "answer"},
        "analysis.yes_from": 3,
    }
    config = write_config(lab, "confidence", changes)
    psilab("check", config)
    table = rated().assign(subject="sub-1", contrast=0.01, present=lambda t: t.signal)
    table["answer"] = table.confidence.clip(2, 5) - 1
    study = load_study(config)
    ratio = study_measures(study, table, study.config.analysis).estimates[-1]
    assert ratio.name == "m_ratio" and ratio.low < 1 < ratio.high


def test_sentences_have_no_rounding_error_and_no_stray_words():
    thirds = np.repeat([0.1, 0.2, -0.3], 4) + np.tile([-1, 1], 6)
    table = pd.DataFrame({"who": np.repeat([1, 2, 3], 4), "response": thirds})
    assert "mean setting was 0 (95%" in repr(fit("setting", table, subject="who"))
    table = pd.DataFrame({"after": [0, 1] * 6, "correct": 1})
    said = repr(fit("accuracy", table, condition="after"))
    assert "z = 0.00" in said and "when after was 0" in said


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"analysis.columns": {"signal": "presnt"}}, "no column presnt.*present"),
        ({"analysis.columns": {}}, "no column signal"),
        ({"analysis.columns": {"signal": "contrast"}}, "must be 0 or 1"),
        ({"analysis.apart": ["side"]}, "no column side"),
        (
            {"analysis": {"measures": ["accuracy"]}, "trial.correct": None, "trial.feedback": None},
            "no trial has a right answer",
        ),
    ],
)
def test_an_analysis_that_cannot_be_made_is_refused_before_anyone_sits(
    psilab, lab, changes, message
):
    config = write_config(lab, "confidence", changes)
    for command in (["check"], ["run", "--subject", 1, "--no-display", "--observer", "plain"]):
        assert re.search(message, psilab(*command, config, status=1).err)


def test_a_session_that_has_begun_goes_on_whatever_the_analysis_says(psilab, lab):
    config = write_config(lab, "confidence", {"sessions.main": {"repeats": 2}})
    run = ["run", config, "--subject", 1, "--no-display", "--observer", "plain:accuracy=0.9"]
    psilab(*run, "--stop-after", 2)
    write_config(lab, config, {"analysis.apart": ["side"]})
    assert "is finished" in psilab(*run).out


def detections(d_prime, trials_by_condition):
    rng = np.random.default_rng(0)
    rows = [
        (who, c, signal, int(rng.normal(d_prime * (signal - 0.5)) > 0))
        for who in range(6)
        for c, trials in trials_by_condition.items()
        for signal in np.arange(trials) % 2
    ]
    return pd.DataFrame(rows, columns=["who", "c", "signal", "response"])


@pytest.mark.parametrize(("few", "is_warned"), [(20, True), (200, False)])
def test_padding_does_not_hide_a_ceiling(few, is_warned):
    results = fit("d_prime", detections(4.6, {"a": 200, "b": few}), padding=0.5, **BY)
    assert "was 0 or 1 before padding" in " ".join(results.findings)
    assert ("mistaken for an effect" in " ".join(results.warnings.warning)) == is_warned


@pytest.mark.parametrize("d_prime", [-1.5, 1.5])
def test_yes_and_no_that_are_swapped_for_everyone_are_named(d_prime):
    results = fit("d_prime", detections(d_prime, {"a": 100}), subject="who")
    assert ("clearly below 0" in " ".join(results.warnings.warning)) == (d_prime < 0)


@pytest.mark.parametrize(("step", "per"), [(0.1, "step of 0.1"), (1, "unit"), (100, "step of 100")])
def test_a_trend_is_given_for_a_step_within_the_tested_range(step, per):
    results = fit("setting", angles({level * step: 90 + 20 * level for level in range(3)}), **BY)
    (trend,) = of(results.trends, "mean").itertuples()
    assert (trend.per, trend.estimate) == (per, pytest.approx(20, abs=1))
    assert f"for each {per} " in " ".join(results.findings)
