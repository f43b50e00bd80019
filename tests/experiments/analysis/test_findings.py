"""Findings on awkward but ordinary studies. Every subject is simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import CONFIGS, FIXTURES, SMALL_OPL, sit, write_config

from engine.models.functions import weibull
from experiments.analysis import sections
from experiments.reports import report

CASES = FIXTURES / "cases" / "analysis"
STUDIES = FIXTURES / "cases" / "configs"
PSYCHOMETRIC = CONFIGS / "psychometric.yaml"
COUNTS = ("--column", "successes=successes", "--column", "total=total", "--jobs", 1)


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    """Drawing takes most of the time, and these tests read words and numbers."""
    monkeypatch.setattr(report.Report, "figure", lambda *_, **__: None)


@pytest.fixture
def no_hierarchy(monkeypatch):
    """It takes most of the rest, and comparisons do not use it."""
    monkeypatch.setattr(sections, "population_of", lambda *_: None)


def fit(psilab, config, table, *options):
    ran = psilab("fit", config, table, *COUNTS, *options, "--out", "out", "--json")
    return ran.json, ran.err


def analyze(psilab, config, *options):
    ran = psilab("analyze", config, "--out", "out", "--json", "--jobs", 1, *options)
    return ran.json["data_sets"][0], ran.err


def methods(lab):
    return (lab / "out/report.html").read_text("utf-8").rpartition(">Methods<")[2]


def counts_table(lab, rows, x):
    """Each row has labels, and the probability at each level."""
    rng = np.random.default_rng(0)
    parts = (
        pd.DataFrame({**labels, "x": x, "successes": rng.binomial(40, p + 0 * x), "total": 40})
        for labels, p in rows
    )
    pd.concat(parts).to_csv(lab / "t.csv", index=False)
    return "t.csv"


# From posterior medians on a dense grid, and t tests on their logarithms.
@pytest.mark.parametrize(
    ("name", "factor", "ratio", "p", "censored"),
    [
        ("patients", "group", (2.96, 1.22, 7.19), 0.022, "4 of 20"),
        ("hard", "cond", (4.77, 1.59, 14.3), 0.012, "5 of 16"),
        ("ceiling", "phase", (0.27, 0.10, 0.76), 0.020, "4 of 16"),
    ],
)
@pytest.mark.usefixtures("no_hierarchy")
def test_floor_and_ceiling_count_as_censored(psilab, lab, name, factor, ratio, p, censored):
    options = "--subject", "who", "--condition", factor
    result, said = fit(psilab, PSYCHOMETRIC, CASES / f"{name}.csv", *options)
    found = result["differences"][0]
    assert (found["parameter"], result["left_out_subjects"]) == ("threshold", {})
    assert found["ratio"] == pytest.approx(ratio, rel=0.08)
    assert found["p"] == pytest.approx(p, abs=0.003)
    assert "Threshold is " in said
    for text in (said, methods(lab)):
        assert f"For threshold, {censored} estimates are censored" in text


@pytest.mark.usefixtures("no_hierarchy")
def test_effects_that_multiply_are_no_interaction(psilab):
    options = "--subject", "who", "--condition", "place", "--condition", "mask"
    result, said = fit(psilab, PSYCHOMETRIC, CASES / "twobytwo.csv", *options)
    crossed = result["interactions"][0]
    assert crossed["ratio"] == pytest.approx((0.92, 0.77, 1.11), abs=0.04)
    assert crossed["p"] > 0.2 and "The ratio of threshold" not in said


def test_a_lapse_rate_above_its_range_is_the_first_finding(psilab):
    result, said = fit(psilab, PSYCHOMETRIC, CASES / "lapser.csv")
    (rate,) = result["groups"][0]["rejected_rates"]
    assert rate["estimate"] == pytest.approx(0.15, abs=0.01)
    assert rate["refitted"]["threshold"] == pytest.approx(0.053, abs=0.002)
    assert "The lapse rate seems to exceed its range, which ends at 0.06" in said


def test_a_threshold_beyond_its_range_is_a_limit_and_blames_the_units(psilab):
    result, said = fit(psilab, PSYCHOMETRIC, CASES / "percent.csv")
    model = result["groups"][0]["models"]["weibull"]
    assert model["censored"]["threshold"] == model["measures"][0]["censored"] == "above"
    assert "75% is above" in said and "units look wrong" in said and "drift" not in said


@pytest.mark.usefixtures("no_hierarchy")
def test_one_slip_costs_no_subject(psilab):
    result, _ = fit(psilab, CASES / "pse.yaml", CASES / "one_slip.csv", "--subject", "who")
    best = result["groups"][-1]
    assert best["counted"] and result["left_out_subjects"] == {}
    assert best["models"]["curve"]["parameters"] == pytest.approx(
        {"mu": 0.325, "sigma": 1.659}, abs=0.002
    )


def test_a_flat_curve_is_not_called_chance(psilab):
    _, said = fit(psilab, CASES / "trend.yaml", CASES / "flat_74.csv")
    assert "answers do not depend on x (73.6% were 1 throughout)" in said
    assert "at chance" not in said and "JND" not in said


def test_a_guesser_bounds_the_sd_and_adds_nothing_to_the_pse(psilab, lab):
    x = np.linspace(-3, 3, 7)
    rows = [({"who": f"s{n}"}, stats.norm.cdf(x, 1.5 + n / 10, 1)) for n in range(3)]
    table = counts_table(lab, [*rows, ({"who": "guess"}, 0.5), ({"who": "key"}, 1.0)], x)
    config = write_config(lab, CASES / "pse.yaml", {"parameters.sigma.to": 4})
    result, said = fit(psilab, config, table, "--subject", "who")
    assert list(result["left_out_subjects"]) == ["who key"]
    shrunken = {(s["parameter"], s["group"]["who"]): s for s in result["population"]["subjects"]}
    assert shrunken["mu", "guess"]["mean"] is None and shrunken["sigma", "guess"]["mean"] > 3
    assert result["population"]["parameters"][0]["mean"] == pytest.approx(1.6, abs=0.15)
    for text in (said, methods(lab)):
        assert "With no one left out" in text and "who guess" in text and "who key" in text


@pytest.mark.usefixtures("no_hierarchy")
def test_one_who_never_sees_a_target_is_censored_and_not_one_key(psilab, lab):
    x = np.geomspace(0.01, 0.16, 7)
    rows = [({"who": str(t)}, weibull(x, t, 3, 0, 0)) for t in (0.03, 0.05, 50)]
    config = write_config(lab, "psychometric", {"parameters.guess": 0})
    options = "--subject", "who", "--column", "intensity=x"
    blind = fit(psilab, config, counts_table(lab, rows, x), *options)[0]["groups"][-1]
    assert blind["counted"] and blind["models"]["weibull"]["censored"]["threshold"] == "above"


def test_a_name_does_not_make_a_lapse_rate(psilab, lab):
    x = np.linspace(-3, 3, 7)
    rows = [({"c": c}, stats.norm.cdf(x, mu)) for c, mu in (("a", -1), ("b", 1))]
    changes = {
        "parameters": {"collapse": [-3, 3], "slip": [0, 0.1]},
        "models.curve": {"formula": "slip + (1 - 2 * slip) * Phi(x - collapse)"},
    }
    config = write_config(lab, CASES / "pse.yaml", changes)
    _, said = fit(psilab, config, counts_table(lab, rows, x), "--condition", "c")
    assert "Collapse is higher in c b" in said and "Slip" not in said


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


@pytest.mark.usefixtures("no_hierarchy")
def test_easy_trials_tell_a_guesser_on_adaptation(psilab, lab):
    config = write_config(lab, "adaptation")
    for subject in "12":
        sit(psilab, config, subject, "normal:mu=0.1 * adaptor_speed,sigma=0.2,lapse=0.02")
    for subject in "345":
        assert "even on the easy trials" in sit(psilab, config, subject, "guessing").out
    result, said = analyze(psilab, config)
    assert list(result["left_out_subjects"]) == ["sub-3", "sub-4", "sub-5"]
    assert "With no one left out" in said and "leave out sub-3, sub-4 and sub-5" in methods(lab)


def test_a_staircase_at_the_end_of_its_grid_is_censored(psilab, lab):
    config = write_config(lab, STUDIES / "staircase_at_end.yaml")
    observer = "weibull:threshold={},slope=2,lapse=0.01,guess=0.5"
    assert "censored above" in sit(psilab, config, 1, observer.format(0.6)).out
    assert "reversal mean is above 0.4" in analyze(psilab, config)[1]
    for subject, threshold in ((2, 0.2), (3, 0.01)):
        sit(psilab, config, subject, observer.format(threshold))
    result, said = analyze(psilab, config)
    assert [row.get("censored") for row in result["tracks"]] == ["above", None, "below"]
    assert "2 of 3 estimates are censored" in said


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
    assert "Version 1: sub-1" in said and "Version 2: sub-2" in said


def test_a_session_under_way_keeps_its_easy_trials(psilab, lab):
    config = write_config(lab, STUDIES / "pre_post.yaml")
    sit(psilab, config, 1, "weibull:threshold=0.1", "--stop-after", 20)
    write_config(lab, config, {"easy.contrast": 0.4, "sessions.pre.catch": {"every": 4}})
    ran = sit(psilab, config, 1, "weibull:threshold=0.1", "--json").json
    assert ran["finished"] and len(pd.read_csv(ran["table"], sep="\t")) == 40


@pytest.mark.usefixtures("no_hierarchy")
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
    assert "others, with contrast 0." in methods(lab)


def test_keys_reversed_in_one_condition_of_a_study_with_no_model(psilab, lab):
    changes = {"conditions": {"a": {}, "b": {}}, "tracks.stairs.stop": {"trials": 50}}
    config = write_config(lab, STUDIES / "staircase_at_end.yaml", changes)
    sound = "weibull:threshold=0.2,slope=3,guess=0.5"
    sit(psilab, config, 1, sound)
    sit(psilab, config, 2, sound + ',reversed=condition == "b"')
    result, said = analyze(psilab, config)
    assert result["left_out_subjects"] == {"sub-2, condition b": "the keys look reversed"}
    assert result["differences"][0]["subjects"] == 1 and "at chance" not in said


def test_a_pse_beyond_the_stimuli_says_nothing_of_the_sd(psilab, lab):
    x = np.linspace(-3, 3, 7)
    rows = [
        ({"who": who, "c": c}, stats.norm.cdf(x, mu))
        for who in "abc"
        for c, mu in (("still", 0), ("adapted", 9))
    ]
    options = "--subject", "who", "--condition", "c"
    result, said = fit(psilab, CASES / "pse.yaml", counts_table(lab, rows, x), *options)
    assert [d["parameter"] for d in result["differences"]] == ["mu"]
    assert [d["parameter"] for d in result["measure_differences"]] == ["PSE"]
    assert result["population"]["parameters"][-1]["mean"] is None and "by at least" in said
