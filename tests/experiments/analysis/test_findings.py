"""Findings on awkward but ordinary studies. Every subject is simulated."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from support import CONFIGS, FIXTURES, NO_ORDER_BIAS, SMALL_OPL, sit, write_config
from support.grids import mass_below, with_eta

from engine.models.functions import weibull
from experiments import analyze as analyze_records
from experiments import fit as fit_table
from experiments.reports import report

CASES = FIXTURES / "cases" / "analysis"
STUDIES = FIXTURES / "cases" / "configs"
PSYCHOMETRIC = CONFIGS / "psychometric.yaml"
COUNTS = {"successes": "successes", "total": "total"}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    """Drawing takes most of the time, and these tests read words and numbers."""
    monkeypatch.setattr(report.Report, "figure", lambda *_, **__: None)


def fit(config, table, columns=COUNTS, **options):
    return fit_table(config, table, columns=columns, jobs=1, **options)


def named(table, name="threshold"):
    return table[table.name == name]


def size(row):
    return row.estimate, row.low, row.high


def analyze(psilab, config, *options):
    ran = psilab("analyze", config, "--out", "out", "--json", "--jobs", 1, *options)
    return ran.json["data_sets"][0], ran.err


def methods(lab):
    return (lab / "out/report.html").read_text("utf-8").rpartition(">Methods<")[2]


def counts_table(rows, x):
    """Each row has labels, and the probability at each level."""
    rng = np.random.default_rng(0)
    parts = (
        pd.DataFrame({**labels, "x": x, "successes": rng.binomial(40, p + 0 * x), "total": 40})
        for labels, p in rows
    )
    return pd.concat(parts)


def grid_log_threshold(rows):
    """The posterior median, under the priors of psychometric.yaml and with overdispersion."""
    unit = [(np.arange(steps) + 0.5) / steps for steps in (80, 10, 4)]
    log_threshold = np.log(0.001) * (1 - unit[0])
    grid = np.ix_(rows.intensity, np.exp(log_threshold), 0.5 * 16 ** unit[1], 0.06 * unit[2])
    counts = np.column_stack([rows.total - rows.successes, rows.successes])
    logs = with_eta(weibull(*grid, 0.5), counts, 8)[1]
    return np.interp(0.5, mass_below(log_threshold, log_threshold, logs, 1), log_threshold)


# From binomial posterior medians on a dense grid, and t tests on their logarithms.
@pytest.mark.parametrize(
    ("name", "factor", "ratio", "p", "censored"),
    [
        ("patients", "group", (2.96, 1.22, 7.19), 0.022, "4 of 20"),
        ("hard", "cond", (4.77, 1.59, 14.3), 0.012, "5 of 16"),
        ("ceiling", "phase", (0.27, 0.10, 0.76), 0.020, "4 of 16"),
    ],
)
def test_floor_and_ceiling_count_as_censored(name, factor, ratio, p, censored):
    results = fit(PSYCHOMETRIC, CASES / f"{name}.csv", subject="who", condition=factor)
    result, said = results.to_json(), repr(results)
    found = result["differences"][0]
    assert (found["parameter"], result["left_out_subjects"]) == ("threshold", {})
    assert found["ratio"] == pytest.approx(ratio, rel=0.08, abs=0.011)
    medians = pd.read_csv(CASES / f"{name}.csv").groupby([factor, "who"]).apply(grid_log_threshold)
    first, second = (medians[level] for level in found["between"])
    test = stats.ttest_rel if found["paired"] else partial(stats.ttest_ind, equal_var=False)
    plain = [second.mean() - first.mean(), *test(second, first).confidence_interval()]
    assert found["ratio"] == pytest.approx(np.exp(plain), rel=0.05)  # seeds differ by 3%
    assert found["p"] == pytest.approx(p, abs=0.003)
    assert f"Threshold was {found['ratio'][0]:#.3g} times as high" in said
    for text in (said, results.methods):
        assert f"For threshold, {censored} estimates were censored" in text


def test_effects_that_multiply_are_no_interaction():
    results = fit(PSYCHOMETRIC, CASES / "twobytwo.csv", subject="who", condition=["place", "mask"])
    crossed = results.to_json()["interactions"][0]
    assert crossed["ratio"] == pytest.approx((0.92, 0.77, 1.11), abs=0.04)
    assert crossed["p"] > 0.2 and "on threshold did not clearly interact" in repr(results)
    sizes = named(results.effects).set_index("effect").estimate.to_dict()
    assert sizes == pytest.approx({"place": 3.92, "mask": 2.29, "place:mask": 0.92}, rel=0.02)


def test_an_interaction_is_found_and_the_largest_pair_comes_first():
    results = fit(PSYCHOMETRIC, CASES / "twobythree.csv", subject="who", condition=["group", "sf"])
    means = named(results.population).estimate.tolist()
    assert means == pytest.approx([0.020, 0.017, 0.018, 0.022, 0.052, 0.086], rel=0.03)
    assert named(results.effects).set_index("effect").p["group:sf"] < 0.001
    said = repr(results)
    assert said.index("group and sf on threshold interacted") < said.index("follow. At sf 16, it")


def test_people_who_are_numbered_within_their_groups_are_not_paired():
    results = fit(PSYCHOMETRIC, CASES / "reused_ids.csv", subject="who", group="age")
    (found,) = named(results.differences).itertuples()
    assert (found.subjects, found.paired) == (12, False)
    assert size(found) == pytest.approx((1.55, 1.10, 2.19), rel=0.02)
    assert found.p == pytest.approx(0.019, abs=0.003)
    assert "Welch's t test" in results.methods and "paired" not in results.methods


def test_a_threshold_that_falls_during_the_session_is_said_to():
    results = fit(PSYCHOMETRIC, CASES / "practice.csv", None)
    (warning,) = results.warnings.itertuples()
    assert warning.warning.startswith("threshold fell during the session")
    ends = [float(text) for text in re.findall(r"(?:from|start to) ([.\d]+)", warning.detail)]
    assert ends == pytest.approx([0.08, 0.02], rel=0.3)
    shuffled = pd.read_csv(CASES / "practice.csv").sample(frac=1, random_state=0)
    assert fit(PSYCHOMETRIC, shuffled, None).checks.z[0] == pytest.approx(results.checks.z[0])
    assert fit(PSYCHOMETRIC, shuffled.assign(trial=range(420)), None).warnings.empty


def test_an_order_bias_is_estimated_or_else_warned_of(lab):
    results = fit(CONFIGS / "two_interval.yaml", CASES / "interval.csv", None)
    found = results.estimates.set_index("name").loc[["weber", "order_bias"]]
    assert found.estimate.tolist() == pytest.approx([0.11, 0.15], abs=0.015)
    assert results.warnings.empty
    blind = write_config(lab, "two_interval", NO_ORDER_BIAS)
    results = fit(blind, CASES / "interval.csv", None, side="probe_first")
    assert results.findings[0].startswith("The responses depended on")
    assert results.checks.set_index("name").p["probe_first"] < 1e-6


def test_a_lapse_rate_above_its_range_is_the_first_finding():
    results = fit(PSYCHOMETRIC, CASES / "lapser.csv")
    (rate,) = results.to_json()["groups"][0]["rejected_rates"]
    assert rate["estimate"] == pytest.approx(0.15, abs=0.01)
    assert rate["refitted"]["threshold"] == pytest.approx(0.053, abs=0.002)
    assert "The lapse rate seems to exceed its range, which ends at 0.06" in results.findings[0]
    widened = fit(PSYCHOMETRIC, CASES / "lapser.csv", ranges={"lapse": (0, 0.3)})
    assert size(widened.estimates.iloc[0]) == pytest.approx((0.053, 0.030, 0.119), rel=0.15)
    assert widened.warnings.empty


def test_a_threshold_beyond_its_range_is_a_limit_and_blames_the_units():
    results = fit(PSYCHOMETRIC, CASES / "percent.csv")
    result, said = results.to_json(), repr(results)
    model = result["groups"][0]["models"]["weibull"]
    assert model["censored"]["threshold"] == model["measures"][0]["censored"] == "above"
    assert (
        "threshold was above" in said
        and "units look wrong" in said
        and "error variance" not in said
    )


def test_one_slip_costs_no_subject():
    result = fit(CASES / "pse.yaml", CASES / "one_slip.csv", subject="who").to_json()
    best = result["groups"][-1]
    assert best["counted"] and result["left_out_subjects"] == {}
    assert best["models"]["curve"]["parameters"] == pytest.approx(
        {"mu": 0.325, "sigma": 1.659}, abs=0.002
    )


def test_a_flat_curve_is_not_called_chance():
    said = repr(fit(CASES / "trend.yaml", CASES / "flat_74.csv"))
    assert "Answers do not depend on x (73.6% were 1 throughout)" in said
    assert "at chance" not in said and "JND" not in said


def test_a_guesser_bounds_the_sd_and_adds_nothing_to_the_pse(lab):
    x = np.linspace(-3, 3, 7)
    rows = [({"who": f"s{n}"}, stats.norm.cdf(x, 1.5 + n / 10, 1)) for n in range(3)]
    table = counts_table([*rows, ({"who": "guess"}, 0.5), ({"who": "key"}, 1.0)], x)
    config = write_config(lab, CASES / "pse.yaml", {"parameters.sigma.to": 4})
    results = fit(config, table, subject="who")
    result = results.to_json()
    assert list(result["left_out_subjects"]) == ["who key"]
    counted = {(s["parameter"], s["group"]["who"]): s for s in result["population"]["subjects"]}
    assert ("mu", "guess") not in counted and counted["sigma", "guess"]["mean"] > 3
    assert result["population"]["parameters"][0]["mean"] == pytest.approx(1.6, abs=0.15)
    assert "Subject guess: answers are at chance" in repr(results)
    for text in (repr(results), results.methods):
        assert "With no one excluded" in text and "exclude subject key" in text
        assert "Of 4 estimates of mu, 1 was bounded on neither side" in text


def test_one_who_never_sees_a_target_is_censored_and_not_one_key(lab):
    x = np.geomspace(0.01, 0.16, 7)
    rows = [({"who": str(t)}, weibull(x, t, 3, 0, 0)) for t in (0.03, 0.05, 50)]
    config = write_config(lab, "psychometric", {"parameters.guess": 0})
    results = fit(config, counts_table(rows, x), COUNTS | {"intensity": "x"}, subject="who")
    blind = results.to_json()["groups"][-1]
    assert blind["counted"] and blind["models"]["weibull"]["censored"]["threshold"] == "above"


def test_a_name_does_not_make_a_lapse_rate(lab):
    x = np.linspace(-3, 3, 7)
    rows = [({"c": c}, stats.norm.cdf(x, mu)) for c, mu in (("a", -1), ("b", 1))]
    changes = {
        "parameters": {"collapse": [-3, 3], "slip": [0, 0.1]},
        "models.curve": {"formula": "slip + (1 - 2 * slip) * Phi(x - collapse)"},
    }
    config = write_config(lab, CASES / "pse.yaml", changes)
    said = repr(fit(config, counts_table(rows, x), condition="c"))
    assert re.search(r"collapse was \S+ higher when c was b", said) and "slip" not in said.lower()


def test_sessions_are_apart_unless_the_config_pools_them(psilab, lab):
    config = write_config(lab, STUDIES / "pre_post.yaml", {"tracks.psi.stop.trials": 150})
    for threshold in (0.1, 0.05):
        sit(psilab, config, 1, f"weibull:threshold={threshold}")
    fitted = psilab("fit", config, "data", "--json", "--jobs", 1).json
    for result in (analyze(psilab, config)[0], fitted):
        assert {group["group"]["session"] for group in result["groups"]} == {"pre", "post"}
    _, low, high = analyze(psilab, config)[0]["differences"][0]["ratio"]
    assert low < 0.5 < high < 1
    write_config(lab, config, {"analysis.together": ["session"]})
    (pooled,) = analyze(psilab, config)[0]["groups"]
    assert pooled["trials"] == 300 and "pooled over session" in methods(lab)


def test_easy_trials_tell_a_guesser_on_adaptation(psilab, lab):
    config = write_config(lab, "adaptation")
    for subject in "12":
        sit(psilab, config, subject, "normal:mu=0.1 * adaptor_speed,sigma=0.2,lapse=0.02")
    for subject in "345":
        assert "even on the easy trials" in sit(psilab, config, subject, "guessing").out
    result, said = analyze(psilab, config)
    assert list(result["left_out_subjects"]) == ["sub-3", "sub-4", "sub-5"]
    assert "With no one excluded" in said and "exclude sub-3, sub-4 and sub-5" in methods(lab)


def test_a_staircase_at_the_end_of_its_grid_is_censored(psilab, lab):
    config = write_config(lab, STUDIES / "staircase_at_end.yaml")
    observer = "weibull:threshold={},slope=2,lapse=0.01,guess=0.5"
    assert "censored above" in sit(psilab, config, 1, observer.format(0.6)).out
    limit = re.search(r"reversal mean was above (0\.\d+)", analyze(psilab, config)[1])
    assert 0.3 < float(limit[1]) < 0.4  # the reversals' mean, which lies inside the grid's end
    for subject, threshold in ((2, 0.2), (3, 0.01)):
        sit(psilab, config, subject, observer.format(threshold))
    result, said = analyze(psilab, config)
    assert [row.get("censored") for row in result["tracks"]] == ["above", None, "below"]
    assert "2 of 3 estimates were censored" in said


def test_ten_answers_give_a_threshold_and_each_target_comes_equally_often(psilab, lab):
    letters = list("CDHKNORSVZ")
    changes = {"conditions": None, "stimuli.ecc": 5, "trial.vary.outer": ["C"]}
    config = write_config(lab, STUDIES / "ten_letters.yaml", changes)
    for _ in range(2):  # the balance holds across sittings
        ran = sit(psilab, config, 1, "weibull:threshold=1.5", "--stop-after", 20, "--json")
    table = pd.read_csv(ran.json["table"], sep="\t")
    assert sorted(table.target) == sorted(table.inner) == sorted(letters * 4)
    assert not table.duplicated(["target", "inner"]).any()
    measures = analyze(psilab, config)[0]["groups"][0]["models"]["weibull"]["measures"]
    assert [one["measure"] for one in measures] == ["threshold at 55%"]
    assert "equally often" not in methods(lab)


def test_notes_stay_out_of_a_report_unless_asked_for(psilab, lab):
    config = write_config(lab, STUDIES / "pre_post.yaml", {"participants": {"illness": {}}})
    sit(psilab, config, 1, "weibull:threshold=0.1", "--note", "migraine", "--field", "illness=MS1")

    def written():
        return "".join(p.read_text("utf-8") for p in (lab / "out").rglob("*") if p.is_file())

    analyze(psilab, config, "--notes")
    assert "migraine" in written()
    said = psilab("analyze", config, "--out", "out", "--json")
    assert not any(word in written() + said.out + said.err for word in ("migraine", "MS1"))


@pytest.mark.parametrize(
    ("edit", "versions"),
    [({"background_cd_m2": 30}, ["1", "2"]), ({"tracks.psi.stop.trials": 30}, [None, None])],
)
def test_an_edit_is_announced_and_not_pooled_across(psilab, lab, edit, versions):
    config = write_config(lab, STUDIES / "pre_post.yaml")
    sit(psilab, config, 1, "weibull:threshold=0.1")
    write_config(lab, config, edit)
    changed = f"has changed since sub-1_ses-pre: {next(iter(edit))} (was"
    assert changed in psilab("check", config).out
    assert changed in sit(psilab, config, 2, "weibull:threshold=0.1").err
    result, _ = analyze(psilab, config)
    assert [group["group"].get("design_version") for group in result["groups"]] == versions
    write_config(lab, config, {"analysis.together": ["design_version"]})
    assert len(analyze(psilab, config)[0]["population"]["parameters"]) == 1


def test_an_edited_image_makes_a_new_version(psilab, lab):
    from PIL import Image

    phase = {
        "seconds": 0.5,
        "show": [
            {
                "image": {
                    "file": "a.png",
                    "size_deg": 2,
                    "contrast": "contrast",
                    "orientation_deg": "direction",
                }
            }
        ],
    }
    config = write_config(lab, STUDIES / "pre_post.yaml", {"trial.phases": [phase]})
    for subject, grey in ((1, 100), (2, 200)):
        Image.new("L", (8, 8), grey).save(config.parent / "a.png")
        ran = sit(psilab, config, subject, "weibull:threshold=0.1")
    assert "has changed since sub-1_ses-pre: a.png" in ran.err
    assert "Version 2 (sub-2_ses-pre) changed the file a.png" in analyze(psilab, config)[1]


def test_a_task_with_its_own_analysis_is_not_pooled_across_an_edit(psilab, lab):
    for subject, speed in ((1, 4), (2, 3)):
        config = write_config(lab, "opl", SMALL_OPL, {"dots.speed_deg_s": speed})
        sit(psilab, config, subject, "ideal")
    result, said = analyze(psilab, config)
    assert len(result["sessions"]) == 2
    versions = {(row["subject"], row["design_version"]) for row in result["estimates"]}
    assert versions == {("sub-1", 1), ("sub-2", 2)}
    assert "Version 2 (sub-2_ses-dots10) changed" in said and "analysed separately" in said


def test_a_session_under_way_keeps_its_easy_trials(psilab, lab):
    config = write_config(lab, STUDIES / "pre_post.yaml")
    sit(psilab, config, 1, "weibull:threshold=0.1", "--stop-after", 20)
    write_config(lab, config, {"easy.contrast": 0.4, "sessions.pre.catch": {"every": 4}})
    ran = sit(psilab, config, 1, "weibull:threshold=0.1", "--json").json
    assert ran["finished"] and len(pd.read_csv(ran["table"], sep="\t")) == 40


def test_blank_catch_trials_tell_who_says_yes_without_looking(psilab, lab):
    changes = {
        "parameters.guess": 0.05,
        "trial.answers": {"f": "yes", "j": "no"},
        "trial.correct": None,
        "trial.response": 'answer == "yes"',
        "sessions": {
            "main": {"tracks": ["psi"], "catch": {"every": 2, "stimuli": {"contrast": 0}}}
        },
        "tracks.psi.stop.trials": 80,
    }
    config = write_config(lab, STUDIES / "pre_post.yaml", changes)
    observers = ["weibull:threshold=0.1", "weibull:threshold=9", "one-key", "guessing"]
    for subject, observer in enumerate(observers, 1):
        sit(psilab, config, subject, observer)
    assert list(analyze(psilab, config)[0]["left_out_subjects"]) == ["sub-3", "sub-4"]
    assert "One catch trial (contrast 0) was placed" in methods(lab)


def test_keys_reversed_in_one_condition_of_a_study_with_no_model(psilab, lab):
    changes = {"conditions": {"a": {}, "b": {}}, "tracks.stairs.stop": {"trials": 50}}
    config = write_config(lab, STUDIES / "staircase_at_end.yaml", changes)
    sound = "weibull:threshold=0.2,slope=3,guess=0.5"
    sit(psilab, config, 1, sound)
    sit(psilab, config, 2, sound + ',reversed=condition == "b"')
    result, said = analyze(psilab, config)
    assert result["left_out_subjects"] == {"sub-2, condition b": "the keys look reversed"}
    counted = {(row["subject"], row["condition"]) for row in result["estimates"] if row["counted"]}
    assert sorted(counted) == [("sub-1", "a"), ("sub-1", "b"), ("sub-2", "a")]
    assert "Only one subject had an estimate" in said and "at chance" not in said


def test_a_pse_beyond_the_stimuli_says_nothing_of_the_sd():
    x = np.linspace(-3, 3, 7)
    rows = [
        ({"who": who, "c": c}, stats.norm.cdf(x, mu))
        for who in "abc"
        for c, mu in (("still", 0), ("adapted", 9))
    ]
    results = fit(CASES / "pse.yaml", counts_table(rows, x), subject="who", condition="c")
    result = results.to_json()
    assert [d["parameter"] for d in result["differences"]] == ["mu"]
    assert [d["parameter"] for d in result["measure_differences"]] == ["PSE"]
    assert named(results.population, "sigma").c.tolist() == ["still"]
    assert "mu was at least" in repr(results).lower()


def test_a_model_of_yes_and_no_gets_no_pse(psilab, lab):
    config = write_config(lab, STUDIES / "yes_no.yaml")
    sit(psilab, config, 1, "sdt:c1=0.012,p=1.5,crit=0.9")
    results = analyze_records(config, data_set="simulated")
    found = results.estimates.set_index("name")
    assert list(found.index) == ["c1", "p", "crit"] and "PSE" not in repr(results) + results.methods
    assert ((found.low < [0.012, 1.5, 0.9]) & (found.high > [0.012, 1.5, 0.9])).all()
    assert results.plot_curves(ax=Figure().add_subplot()).get_xlabel() == "Contrast"


def test_conditions_that_cross_two_dimensions_are_drawn_by_those(psilab, lab):
    config = write_config(lab, STUDIES / "crossed_conditions.yaml")
    sit(psilab, config, 1, "curve:pse=1 + (0.5 - ctest) * 1.2 / sqrt(ref),sigma=0.15")
    results = analyze_records(config, data_set="simulated")
    ax = results.plot("pse", ax=Figure().add_subplot())
    assert ax.get_xlabel() == "Reference speed (deg/s)"
    series = {line.get_label(): line.get_xydata() for line in ax.get_legend_handles_labels()[0]}
    assert list(series) == ["0.075", "0.5"]
    for contrast, points in series.items():
        speeds = np.array([1, 4, 12])
        truth = 1 + (0.5 - float(contrast)) * 1.2 / np.sqrt(speeds)
        assert points == pytest.approx(np.column_stack([speeds, truth]), rel=0.15)
