"""Measures with no model, of tables and of records. Subjects are simulated unless said."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from support import FIXTURES, outside_data, sit, write_config

from experiments import analyze, fit, load_study, load_trials
from experiments.analysis.measures_of_study import study_measures
from experiments.errors import UserError
from experiments.loop import TrackLoop

STAIRCASE = FIXTURES / "cases" / "configs" / "staircase_at_end.yaml"
WEIBULL = "weibull:threshold=0.2,slope=3,guess=0.5"
DIAL = {
    "stimuli.coherence": [0.2, 0.8],
    "tracks.main": {"rule": "constant", "stop": {"trials": 40}},
    "sessions.main.practice_trials": 0,
    "simulation": None,
    "analysis": None,
}
NO_MODEL = {"models": None, "parameters": None}


def values(table, name, column="estimate"):
    return table[table.name == name][column].tolist()


def detection(trials=3000):
    """A yes-no task, in which half of the trials have no contrast."""
    rng = np.random.default_rng(0)
    contrast = rng.choice([0, 0, 0, 0.01, 0.02, 0.04], trials)
    evidence = 60 * contrast + rng.normal(size=trials) - 0.8
    columns = {"who": rng.integers(3, size=trials), "contrast": contrast, "signal": contrast > 0}
    table = pd.DataFrame(columns | {"response": evidence > 0, "confidence": np.abs(evidence)})
    return table.assign(correct=table.response == table.signal)


def timed():
    rng = np.random.default_rng(0)
    who, invalid = np.repeat(np.arange(6), 80), np.arange(480) % 4 == 3
    times = 250 + 20 * who + 40 * invalid + rng.gamma(3, 30, 480)
    columns = {"who": who, "cue": np.where(invalid, "invalid", "valid"), "rt": times}
    return pd.DataFrame(columns | {"correct": np.arange(480) % 10 != 0})


@pytest.mark.parametrize(("padding", "wanted"), [(0, [1.544, 1.654]), (0.125, [1.535, 1.634])])
def test_meta_d_of_a_published_table_of_counts(psilab, padding, wanted):
    options = ["--column", "signal=stimulus", "--response", "S1=0", "--response", "S2=1"]
    table = outside_data("answers/metadpy_counts.csv")
    ran = psilab("fit", "meta_d_prime", table, *options, "--padding", padding, "--json")
    found = [row["maximum_likelihood"] for row in ran.json["estimates"]]
    assert found == pytest.approx([*wanted, wanted[1] / wanted[0]], abs=0.001)
    assert "Read 400 trials" in ran.err and ("0.125 was added" in ran.err) == bool(padding)


def test_errors_of_a_persons_hue_reports_wrap_around():
    table = pd.read_csv(outside_data("answers/zhou_hue.csv"))
    columns = {"response": "response_hue", "target": "memory_hue"}
    results = fit("error", table, columns=columns, period=360, condition="set_size")
    errors = (table.response_hue - table.memory_hue).groupby(table.set_size)
    found = results.estimates.sort_values("set_size")
    assert values(found, "sd") == pytest.approx(errors.apply(stats.circstd, 180, -180).tolist())
    assert values(found, "bias") == pytest.approx(errors.apply(stats.circmean, 180, -180).tolist())
    assert ["as guesses do" in warning for warning in results.warnings.warning] == [True]
    assert "give their period" in fit("error", table, columns=columns).findings[0]


def test_biases_on_both_sides_of_the_seam_average_to_the_seam():
    noise = np.tile([-5, 0, 5], 8)
    errors = np.repeat([176, 178, -178, -176], 6) + noise[:24]
    table = pd.DataFrame({"who": np.repeat(list("abcd"), 6), "response": errors})
    results = fit("error", table, values={"target": 0}, period=360, subject="who")
    bias = results.population.set_index("name").loc["bias"]
    assert abs(bias.estimate) == pytest.approx(180) and bias.high - bias.low < 15
    assert "Each response is taken to be an error" in repr(results) and results.warnings.empty


def test_response_time_is_the_median_of_correct_trials_and_says_what_it_left_out():
    table = timed()
    table.loc[[1, 2], "rt"] = [np.nan, -1]
    options = {"columns": {"response_time": "rt"}, "subject": "who", "condition": "cue"}
    results = fit(["response_time", "accuracy"], table, **options)
    medians = table[table.correct & (table.rt > 0)].groupby(["who", "cue"]).rt.median().unstack()
    test = stats.ttest_rel(medians.invalid, medians.valid)
    effect = results.differences.set_index("name").loc["response_time"]
    assert (effect.t, effect.low, effect.high) == pytest.approx(
        (test.statistic, *test.confidence_interval())
    )
    assert sum(values(results.estimates, "accuracy", "trials")) == 480
    assert "longer when cue was invalid" in results.findings[0]
    for text in (repr(results), results.methods):
        assert "1 trial with no response time, 1 with a time that was not above 0 and 48" in text
    trimmed = fit("response_time", table, **options, time_limits=(0, 500), time_unit="ms")
    assert f"{(table.correct & (table.rt > 500)).sum()} slower than 500 ms" in repr(trimmed)


@pytest.mark.parametrize(
    ("heading", "words"),
    [("rt", "own unit"), ("RT (ms)", " ms (95%"), ("rt_ms", " ms (95%"), ("items", "own unit")],
)
def test_a_unit_of_time_is_named_only_if_the_table_states_it(heading, words):
    table = timed().rename(columns={"rt": heading})
    said = repr(fit("response_time", table, columns={"response_time": heading}))
    assert words in said and " s (95%" not in said


@pytest.mark.parametrize("blank", [0, np.nan])
def test_levels_of_contrast_share_the_false_alarms(blank):
    table = detection()
    z = table.groupby(["who", "contrast"]).response.mean().unstack().apply(stats.norm.ppf)
    table["contrast"] = table.contrast.replace(0, blank)
    results = fit("d_prime,accuracy", table, subject="who", condition="contrast")
    found = results.estimates.query("name == 'd_prime'").sort_values(["subject", "contrast"])
    wanted = z.drop(columns=0).sub(z[0], axis=0).to_numpy().ravel()
    assert found.maximum_likelihood.tolist() == pytest.approx(wanted)
    said = repr(results)
    assert "share one false-alarm rate" in said
    assert set(results.trends.query("name == 'd_prime'")["per"]) == {"doubling"}
    assert "not fully crossed" not in said and results.exclusions.empty
    assert len(values(results.population, "accuracy")) == 4


def test_conditions_with_blanks_of_their_own_share_nothing():
    table = detection().assign(cue=np.arange(3000) % 2)
    results = fit("d_prime", table, condition="cue")
    assert values(results.estimates, "d_prime", "trials") == [1500, 1500]
    assert "share" not in repr(results)


def test_a_configs_dimensions_set_cells_apart_but_for_the_signal_itself(lab):
    config = lab / "detection.yaml"
    config.write_text(
        "study: detection\nstimuli: {present: [0, 1], contrast: [0, 0.01, 0.02, 0.04]}\n"
        "analysis: {measures: [d_prime], columns: {signal: present}}\n"
    )
    table = detection().rename(columns={"signal": "present", "contrast": "c"})
    results = fit(config, table, columns={"contrast": "c"})
    assert values(results.population, "d_prime", "contrast") == [0.01, 0.02, 0.04]
    assert "present" not in results.estimates
    results = fit("d_prime", detection(), condition="signal")
    assert "criterion was" in results.findings[0] and "share" not in repr(results)


def test_ratings_may_be_a_slider_words_or_counts():
    table = detection().query("contrast in (0, 0.02)")
    slider = fit("meta_d_prime", table)
    ratio = slider.estimates.set_index("name").loc["m_ratio"]
    assert ratio.low < 1 < ratio.high and "6 bins" in repr(slider)
    words = ["guess", "unsure", "sure"]
    table = table.assign(confidence=pd.cut(table.confidence, [0, 0.5, 1, 9], labels=words))
    wanted = fit("meta_d_prime", table).estimates
    counts = table.astype({"confidence": str}).value_counts(["signal", "response", "confidence"])
    pd.testing.assert_frame_equal(
        fit("meta_d_prime", counts.reset_index(), ratings=words).estimates, wanted
    )
    with pytest.raises(UserError, match=r"row 0, column confidence.*--ratings"):
        fit("meta_d_prime", counts.reset_index())
    backwards = fit("meta_d_prime", counts.reset_index(), ratings=words[::-1])
    assert "wrong answers had the higher ratings" in backwards.findings[0]


def test_a_column_that_counts_dots_does_not_count_trials():
    results = fit("d_prime", detection(200).assign(count=150))
    assert results.estimates.trials[0] == 200 and "--column count=count" in repr(results)


def test_the_roc_has_the_observed_shares_as_points():
    table = detection().assign(confidence=lambda t: (t.confidence > 0.7).astype(int))
    ax = fit("meta_d_prime", table).plot("roc", ax=Figure().add_subplot())
    points = [line.get_xydata()[0] for line in ax.lines if len(line.get_xdata()) == 1]
    wanted = table.groupby(["response", "correct"]).confidence.mean().unstack().to_numpy()
    assert np.array(points) == pytest.approx(wanted)


def test_a_guesser_has_no_m_ratio_and_a_perfect_subject_no_meta_d():
    table = detection()
    guesses = np.arange(len(table)) % 3 == 0
    table["response"] = np.select(
        [table.who == 0, table.who == 1], [guesses, table.signal], table.response
    )
    results = fit("meta_d_prime", table, subject="who")
    ratios = results.estimates.query("name == 'm_ratio'").set_index("subject").censored
    assert ratios.to_dict() == {"0": "both", "2": ""}
    assert values(results.population, "m_ratio", "subjects") == [1]
    said = repr(results)
    assert "could not be distinguished from 0" in said and "was 0 or 1" in said
    assert "exclude subject 1 (meta-d′ needs some wrong answers;" in said


@pytest.mark.parametrize(
    ("what", "options", "message"),
    [
        ("accuracy,rt", {}, "no measure rt"),
        ("error,d_prime", {}, "keep one"),
        ("accuracy", {"period": 360}, "only for the measure error"),
        ("error", {}, "--value target=0"),
        ("response_time", {}, "--column response_time=THEIRS"),
        ("response_time", {"time_limits": (2, 1)}, "shortest time"),
        ("d_prime", {"columns": {"count": "confidence"}}, "whole number"),
    ],
)
def test_a_wrong_call_is_refused_in_words(what, options, message):
    with pytest.raises(UserError, match=message):
        fit(what, detection(50), **options)


def test_a_cueing_study_has_the_effect_on_time_as_its_headline(psilab, lab):
    config = write_config(lab, "cueing", {"sessions.main": {"repeats": 5}})
    observer = 'plain:accuracy=0.85,deciding_s=0.05,reacting_s=0.2 if validity == "valid" else 0.3'
    for subject in (1, 2, 3):
        sit(psilab, config, subject, observer)
    results = analyze(config, data_set="simulated")
    assert "s longer when cue validity was invalid" in results.findings[0]
    trials = load_trials(config, "simulated")
    medians = trials.query("analysed and correct == 1").groupby(["subject", "validity"])
    found = results.estimates.query("name == 'response_time'").set_index(["subject", "validity"])
    assert found.estimate.to_dict() == pytest.approx(medians.response_time.median().to_dict())
    assert analyze(config, trials).findings == results.findings
    study = load_study(config)
    few = trials[["subject", "validity", "correct", "response_time"]]
    estimates = study_measures(study, few, study.config.analysis).estimates
    assert [row.estimate for row in estimates] == results.estimates.estimate.tolist()


def test_a_scripts_study_says_what_it_cannot_estimate_and_counts_missed_trials(lab):
    config = lab / "configs" / "own.yaml"
    config.parent.mkdir()
    config.write_text(
        "study: own\nstimuli: {size: [1]}\nsessions: {one: {tracks: [all]}}\n"
        "tracks: {all: {rule: constant, stop: {trials: 8}}}\n"
    )
    loop = TrackLoop(config, "1")
    for _ in loop:
        loop.addResponse(None if loop.thisN in (2, 5) else int(loop.thisN > 3))
    assert "nothing to estimate" in analyze(config).findings[0]
    config.write_text(config.read_text() + "analysis: {columns: {correct: response}}\n")
    results = analyze(config)
    assert values(results.estimates, "accuracy") == [5 / 8]
    assert "leave out 2 trials that had no answer in the time allowed" in repr(results)


def test_a_staircase_has_measures_beside_its_result_and_a_reversed_subject_counts_in_none(
    psilab, lab
):
    config = write_config(lab, STAIRCASE, {"tracks.stairs.stop": {"trials": 50}})
    sit(psilab, config, 1, WEIBULL)
    sit(psilab, config, 2, WEIBULL + ",reversed=true")
    results = analyze(config, data_set="simulated")
    assert results.population.name.tolist() == ["reversal_mean", "accuracy", "response_time"]
    assert set(results.estimates.query("counted").subject) == {"sub-1"}
    assert "pooled over coherence" in results.methods and len(results.exclusions) == 1
    for analysis, message in [
        ({"measures": ["d_prime"]}, "says whether they were correct"),
        ({"measures": ["error"]}, "target: 0"),
        ({"apart": ["side"]}, "no column side"),
        ({"columns": {"correct": "direction"}}, "must be 0 or 1"),
    ]:
        write_config(lab, config, {"analysis": analysis})
        with pytest.raises(UserError, match=message):
            analyze(config, data_set="simulated")


def test_a_dial_gives_its_errors_with_no_model_and_beside_one(psilab, lab):
    config = write_config(lab, "direction", DIAL, NO_MODEL)
    sit(psilab, config, 1, "von_mises:mean=175,kappa=20")
    errors = load_trials(config, "simulated").groupby("coherence").response
    wanted = errors.apply(stats.circstd, 180, -180).tolist()
    results = analyze(config, data_set="simulated")
    assert sorted(values(results.estimates, "sd")) == pytest.approx(sorted(wanted))
    assert "on a circle of 360 deg" in repr(results) and "reversed" not in results.methods
    write_config(lab, config, {"analysis.columns": {"target": "direction"}})
    with pytest.raises(UserError, match="already allows for direction"):
        analyze(config, data_set="simulated")
    with_model = {
        "parameters": {"bias": {"from": 160, "to": 190, "steps": 5}},
        "models": {"shifted": {"formula": "von_mises(bias, 20, 0.01)"}},
        "analysis": {
            "measures": ["error"],
            "columns": {"response": "answer", "target": "direction"},
        },
    }
    results = analyze(write_config(lab, config, with_model), data_set="simulated", jobs=1)
    assert set(results.estimates.name) == {"bias", "observed_bias", "sd"}
    assert sorted(values(results.estimates, "sd")) == pytest.approx(sorted(wanted))
    assert results.plot("observed_bias", ax=Figure().add_subplot()).get_ylabel().startswith("Obs")
    shown = next(
        block for block in results.report().blocks if block.name == "estimates" and block.rows
    )
    assert {row["name"] for row in shown.page_rows} == {"bias", "observed_bias", "sd"}


def test_a_diffusion_model_takes_milliseconds_and_has_measures_beside_it(lab):
    config = lab / "diffusion.yaml"
    config.write_text(
        "study: ddm\nstimuli: {side: [-1, 1]}\nparameters: {k: {from: 0, to: 6, steps: 5}}\n"
        "models: {ddm: {formula: 'diffusion(k * side, 1.5, 0.2)'}}\n"
        "analysis: {measures: [accuracy, response_time]}\n"
    )
    table = timed().assign(side=np.arange(480) // 3 % 2 * 2 - 1)
    table["response"] = np.where((table.side > 0) == table.correct, "right", "left")
    options = {"responses": {"left": 0, "right": 1}, "columns": {"response_time": "rt"}, "jobs": 1}
    in_ms = fit(config, table, **options, time_unit="ms").estimates
    in_s = fit(config, table.assign(rt=table.rt / 1000), **options).estimates
    assert values(in_ms, "k") == pytest.approx(values(in_s, "k"))
    wanted = table[table.correct].groupby("side").rt.median().tolist()
    assert values(in_ms.sort_values("side"), "response_time") == pytest.approx(wanted)
    assert values(in_ms, "accuracy") == pytest.approx([0.9, 0.9], abs=0.04)
