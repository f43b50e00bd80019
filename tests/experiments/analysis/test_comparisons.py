"""Conditions, populations and meaningless answers, through the commands."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats
from support import (
    CONFIGS,
    FIXTURES,
    NO_ORDER_BIAS,
    SMALL_OPL,
    SMALL_SPEED,
    outside_data,
    sit,
    write_config,
)
from support.grids import mass_below, with_eta

from experiments import fit
from experiments.presentation import runner

TWO_CONDITIONS = FIXTURES / "cases" / "two_conditions.yaml"
CURVE = {
    "stimuli.intensity": {"from": 1, "to": 16, "steps": 7},
    "parameters": {"mu": [1, 16], "sigma": [0.5, 20]},
    "models": {"n": "normal"},
    "tracks": None,
}
X = np.linspace(1, 16, 7)


def write_counts(lab, rows, seed=0):
    """Each row has labels, and under `p` the probability at each level."""
    rng = np.random.default_rng(seed)
    parts = (
        pd.DataFrame(
            {**labels, "intensity": X, "successes": rng.binomial(40, p + 0 * X), "total": 40}
        )
        for labels, p in rows
    )
    pd.concat(parts).to_csv(lab / "t.csv", index=False)
    return "t.csv", "--column", "successes=successes", "--column", "total=total", "--out", "out"


def analysis(psilab, config, *more):
    ran = psilab("analyze", config, "--out", "out", "--json", *more)
    return ran.json["data_sets"][0], ran.err


def ends(entry):
    return entry["mean"], entry["low"], entry["high"]


def paired(second, first):
    return np.mean(second - first), *stats.ttest_rel(second, first).confidence_interval()


def test_dallmanns_differences(lab):
    path = outside_data("human/dallmann2015_tactile_speed.csv")
    columns = {"intensity": "speed", "successes": "faster", "failures": "slower"}
    config = write_config(lab, "psychometric", CURVE)
    results = fit(config, path, columns=columns, subject="subject", condition="vibration", jobs=1)
    axes = {"mu": np.linspace(5, 12, 71), "sigma": np.linspace(0.55, 19.95, 195)}
    medians = {}
    for key, rows in pd.read_csv(path).groupby(["vibration", "subject"]):
        chances = stats.norm.cdf(rows.speed.to_numpy()[:, None, None], *np.ix_(*axes.values()))
        logs = with_eta(chances, rows[["slower", "faster"]].to_numpy(), 8)[1]
        medians[key] = [
            np.interp(0.5, mass_below(axis, axis, logs, place), axis)
            for place, axis in enumerate(axes.values(), 1)
        ]
    medians = pd.DataFrame(medians, index=list(axes))
    published = {"mu": (-0.16, -0.56, 0.25), "sigma": (1.03, 0.37, 1.69)}
    differences = results.to_json()["differences"]
    for (name, wanted), found in zip(published.items(), differences, strict=True):
        named = [found[key] for key in ("model", "parameter", "between", "subjects")]
        assert named == ["n", name, ["0", "32"], 9]
        own = results.estimates[results.estimates.name == name]
        best = own.pivot(index="subject", columns="vibration", values="maximum_likelihood")
        assert paired(best[32], best[0]) == pytest.approx(wanted, abs=0.01)
        plain = paired(medians[32].loc[name], medians[0].loc[name])
        assert ends(found) == pytest.approx(plain, abs=0.03)
        means = results.population[results.population.name == name].estimate
        assert means.diff().iloc[1] == pytest.approx(found["mean"])


def test_a_dimension_that_the_model_ignores_is_estimated_apart(psilab, lab):
    config = write_config(lab, TWO_CONDITIONS)
    for mu in (5.2, 4):
        sit(psilab, config, 1, f"curve:mu={mu},sigma=0.6")
    result, said = analysis(psilab, config)
    for group, (level, mu) in zip(result["groups"], {"0.1": 5.2, "0.8": 4}.items(), strict=True):
        low, high = group["models"]["curve"]["intervals"]["mu"]
        assert group["group"] == {"subject": "sub-1", "c2": level} and low < mu < high
    assert result["differences"][0]["low"] < -1.2 < result["differences"][0]["high"] < 0
    assert "lower at probe contrast 0.8 than at probe contrast 0.1" in said
    assert "Lapse rate was fixed at 0.02" in said
    assert result["tests"][0]["p"] < 1e-4 < result["tests"][1]["p"]
    refitted = psilab("fit", config, "data", "--json").json["differences"]
    assert ends(refitted[0]) == pytest.approx(ends(result["differences"][0]), abs=1e-3)
    drawn = (lab / "out/figures/curves.svg").read_text("utf-8")
    assert "Probe speed" in drawn and "s2" not in re.findall(r">([^<]+)</text>", drawn)
    shared, _ = analysis(psilab, config, "--share", "sigma")
    assert len({group["models"]["curve"]["parameters"]["sigma"] for group in shared["groups"]}) == 1
    write_config(
        lab, TWO_CONDITIONS, {"analysis.together": ["c2", "session"], "analysis.labels.s2": "v"}
    )
    pooled, _ = analysis(psilab, config)
    assert (len(pooled["groups"]), pooled["warnings"]) == (1, [])


def test_conditions_that_a_model_covers_are_pooled(psilab, lab):
    formula = "lapse + (1 - 2 * lapse) * Phi((s2 - s1) / (weber * s1))"
    config = write_config(lab, "two_interval", NO_ORDER_BIAS, {"models.weber.formula": formula})
    sit(psilab, config, 1, "weber:weber=0.15,lapse=0")
    (group,) = analysis(psilab, config)[0]["groups"]
    found = {m["at"]["s1"] for m in group["models"]["weber"]["measures"]}
    assert (group["trials"], found) == (240, {1, 3, 9})


def test_days_give_a_learning_curve_for_each_group(psilab, lab):
    changes = {"sessions.train.days": 3, "tracks.psi.stop.trials": 80, "parameters.slope": 2}
    changes["simulation.rehearsal.parameters"] = {
        "threshold": '8 * (0.5 if group == "steady" else 1) ** (day - 1)'
    }
    ran = psilab(
        "rehearse",
        write_config(lab, "training", changes),
        "--subjects",
        6,
        "--out",
        "out",
        "--json",
    )
    rates = {
        row["group"]: row
        for row in ran.json["learning"]
        if row["quantity"].startswith("threshold (")
    }
    assert [rates[g]["mean"] for g in ("steady", "roving")] == pytest.approx(
        [np.log(0.5), 0], abs=0.15
    )
    assert ran.json["learning_differences"][0]["low"] > 0
    assert re.search(r"In the steady group, threshold changed by a factor of 0\.[45]", ran.err)
    assert all("day" not in row["observer"] for row in ran.json["truth"])
    page = (lab / "out/report.html").read_text("utf-8")
    assert page.count("Each trial began with") == 1 and "In the “roving” group, the" in page
    assert page.index("figures/estimates.svg") < page.index("<table")


def test_a_study_of_staircases_is_compared_by_their_results(psilab, lab):
    stairs = {
        "rule": "staircase",
        "dimension": "coherence",
        "start": 0.8,
        "down": 2,
        "step": [4, 2],
    }
    changes = {
        "models": None,
        "parameters": None,
        "analysis": None,
        "conditions": {"a": {}, "b": {}},
    }
    changes |= {
        "tracks": {"stairs": stairs | {"stop": {"trials": 80}}},
        "sessions.main": {"tracks": ["stairs"], "catch": {"every": 4}},
    }
    config = write_config(lab, "coherence", changes)
    for subject in "123":
        sit(
            psilab,
            config,
            subject,
            'weibull:threshold=0.1 if condition == "a" else 0.4,slope=3,guess=0.5',
        )
    assert "even on the easy trials" in sit(psilab, config, 4, "guessing").out
    result, said = analysis(psilab, config)
    (found,) = result["differences"]
    assert (found["subjects"], found["ratio"][0]) == (3, pytest.approx(4, rel=0.3))
    assert "sub-4: answers are at chance" in said and "With no one excluded" in said


def test_those_who_do_not_do_the_task_get_a_finding_and_stay_out(psilab, lab):
    catch = {"every": 3, "stimuli": {"s1": 0.6, "s2": 9}}
    session = {"tracks": ["adaptive"], "catch": catch}
    changes = {"tracks.adaptive.stop.trials": 120, "sessions": {"main": session}}
    config = write_config(lab, "speed", SMALL_SPEED, changes, {"counterbalancing": None})
    sound = "weber:alpha=0,beta=0.2,lapse=0.02"
    flawed = {
        "guessing": "answers are at chance, even on the easy trials",
        "one-key": "one key or answer was given throughout",
        f"{sound},reversed=1": "the keys look reversed",
    }
    for subject, (observer, finding) in enumerate(flawed.items(), 1):
        assert f"sub-{subject}: {finding}" in sit(psilab, config, subject, observer).out
    result, said = analysis(psilab, config)
    assert not re.search(
        "favour|most common", said + (lab / "out/report.html").read_text("utf-8").split("<nav")[0]
    )
    assert (result["random_effects"], result["population"]) == ({}, None)
    pool = ("pool", config, "--data-set", "simulated", "--json")
    assert "subjects left is 0" in psilab(*pool, status=1).err
    for subject in "456":
        assert "Take care" not in sit(psilab, config, subject, sound).out
    result, said = analysis(psilab, config)
    assert list(result["left_out_subjects"].values()) == list(flawed.values())
    assert "Across all 3" in said
    assert "exclude sub-3 (the keys look reversed)" in (lab / "out/report.html").read_text("utf-8")
    assert psilab(*pool).json["subjects"] == ["4", "5", "6"]
    assert psilab(*pool, "--include", "1").json["subjects"] == ["1", "4", "5", "6"]
    assert "no subject 9" in psilab("analyze", config, "--include", "9", status=1).err


def test_everyone_at_floor_is_named_and_adds_nothing_to_a_pse(psilab, lab):
    curve, config = stats.norm.cdf(X, 8, 3), write_config(lab, "psychometric", CURVE)
    rows = [({"id": f"g{n}", "c": "easy"}, 0.5) for n in range(14)]
    rows += [
        ({"id": f"s{n}", "c": c}, p) for n in range(3) for c, p in (("easy", curve), ("hard", 0.5))
    ]
    ran = psilab(
        "fit", config, *write_counts(lab, rows, 1), "--subject", "id", "--condition", "c", "--json"
    )
    assert list(ran.json["left_out_subjects"]) == []
    (warning,) = (line for line in ran.err.splitlines() if "answers are at chance" in line)
    assert re.findall(r"g\d+", warning) == [f"g{n}" for n in range(14)]
    assert "s0, s1 and s2, c hard" in warning
    rows = ran.json["population"]["parameters"]
    means = {(row["parameter"], row["condition"]["c"]): row["mean"] for row in rows}
    assert means["mu", "easy"] == pytest.approx(8, abs=0.5) and ("mu", "hard") not in means
    assert means["sigma", "hard"] > 12


def test_a_model_that_misses_gets_no_verdict(psilab, lab):
    table = write_counts(lab, [({}, np.array([0.05, 0.6, 0.95, 0.3, 0.2, 0.9, 0.95]))])
    said = psilab("fit", write_config(lab, "psychometric", CURVE), *table).out
    assert "does not describe the data" in said and "mu was" not in said


def test_a_rejected_guess_rate_comes_first_and_a_lapse_of_zero_goes_unsaid(psilab, lab):
    table = FIXTURES / "cases" / "yes_no_staircase.csv"
    results = fit(CONFIGS / "psychometric.yaml", table)
    assert results.estimates.maximum_likelihood[0] == pytest.approx(0.0935, abs=1e-4)
    assert f"threshold was {results.estimates.estimate[0]:.3f}" in repr(results)
    assert "Guess rate was fixed at 0.5" in repr(results)
    config = write_config(lab, "psychometric", CURVE, {"parameters.guess": 0.5})
    said = psilab("fit", config, *write_counts(lab, [({}, stats.norm.cdf(X, 7, 3))])).out
    assert said.startswith("The data reject the guess rate, which is fixed at 0.5")
    ran = psilab("fit", write_config(lab, "psychometric", {"parameters.guess": 0}), table, "--json")
    assert ran.json["groups"][0]["models"]["weibull"]["parameters"]["lapse"] == 0
    assert "Guess rate was fixed at 0." in ran.err and not re.search(
        "reject|lapse|limit of", ran.err
    )


def test_an_opl_guesser_gets_no_verdict(psilab, lab):
    config = write_config(lab, "opl", SMALL_OPL, {"sessions.dots10.blocks": 60})
    assert "answers are at chance" in sit(psilab, config, 1, "guessing").out
    said = analysis(psilab, config)[1]
    assert "no clear learning" in said and "fits the curve best" not in said


def test_a_config_edited_during_a_session_costs_no_closing_finding(psilab, lab, monkeypatch):
    config, run = write_config(lab, "coherence"), runner.run

    def run_and_edit(*arguments):
        outcome = run(*arguments)
        config.write_text("half: [typed")
        return outcome

    monkeypatch.setattr(runner, "run", run_and_edit)
    assert "answers are at chance" in sit(psilab, config, 1, "guessing").out


def test_conditions_as_people_type_them(psilab, lab):
    spelt = {"a": ["10", "0.50", "2"], "b": ["2.0", "0,5", "10"]}
    rows = [
        ({"id": s, "c": c}, stats.norm.cdf(X, 6 + float(c.replace(",", ".")) / 3, 2))
        for s, own in spelt.items()
        for c in own
    ]
    command = ("fit", write_config(lab, "psychometric", CURVE), *write_counts(lab, rows))
    result = psilab(
        *command, "--subject", "ID", "--condition", "c", "--level", "0.84", "--json"
    ).json
    found = [d for d in result["differences"] if d["parameter"] == "mu"]
    assert [d["between"] for d in found] == [["0.50", "2"], ["0.50", "10"], ["2", "10"]]
    assert [d["mean"] for d in found] == pytest.approx([0.5, 9.5 / 3, 8 / 3], abs=0.6)
    model = result["groups"][0]["models"]["n"]
    assert model["measures"][0]["value"] == pytest.approx(
        stats.norm.ppf(0.84, model["parameters"]["mu"], model["parameters"]["sigma"]), rel=1e-4
    )
    assert "named twice" in psilab(*command, "--subject", "id", "--by", "ID", status=1).err
    assert "between 0 and 1" in psilab(*command, "--level", "75", status=1).err
    (lab / "t.csv").write_text((lab / "t.csv").read_text().replace("\na,", "\n,", 1))
    assert "row 2: this trial has no id" in psilab(*command, "--subject", "id", status=1).err


def test_a_prior_pooled_over_conditions_covers_them_all(psilab, lab):
    config = write_config(lab, "adaptation")
    for subject in "123":
        sit(psilab, config, subject, "normal:mu=0.1 * adaptor_speed,sigma=0.2,lapse=0")
    psilab("pool", config, "--data-set", "simulated", "--out", "prior.yaml")
    mu = yaml.safe_load((lab / "prior.yaml").read_text())["models"]["normal"]["parameters"]["mu"]
    assert mu["mean"] - 2 * mu["sd"] < -0.4 < 0.4 < mu["mean"] + 2 * mu["sd"] < 1


@pytest.mark.parametrize("options", [(), ("--by", "track")])
def test_fit_never_pools_the_subjects_of_psilabs_own_tables(psilab, lab, options):
    config = write_config(lab, "coherence")
    for subject in (1, 2):
        sit(psilab, config, subject, "weibull:threshold=0.12,slope=2,lapse=0.02")
    groups = psilab("fit", config, "data/coherence-simulated", "--json", *options).json["groups"]
    assert len({group["group"]["subject"] for group in groups}) == 2
    assert len(groups) == (4 if options else 2)
