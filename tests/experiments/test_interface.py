"""`import psilab`, as a notebook uses it. Every subject is simulated, but for those of d′."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import stats
from support import FIXTURES, outside_data, sit, write_config

import psilab as package
from engine.models.functions import weibull
from experiments.analysis.results import TABLES
from psilab import UserError, analyze, fit, load_trials

CONTRASTS = np.geomspace(0.01, 0.32, 6)
WEIBULL = {"columns": {"x": "contrast"}, "fixed": {"guess": 0.5}, "jobs": 1}
BY_CELL = {"subject": "who", "condition": ["place", "mask"]}


def simulated(threshold, seed=0, trials=25, **labels):
    contrast = np.tile(CONTRASTS, trials)
    right = np.random.default_rng(seed).random(len(contrast)) < weibull(
        contrast, threshold, 3, 0.01, 0.5
    )
    return pd.DataFrame({**labels, "contrast": contrast, "response": right.astype(int)})


def crossed(subjects="abc"):
    """The periphery doubles the threshold, and the mask does nothing."""
    cells = [(w, p, m) for w in subjects for p in ("fovea", "periphery") for m in ("off", "on")]
    parts = [
        simulated(0.04 if place == "fovea" else 0.08, seed, who=who, place=place, mask=mask)
        for seed, (who, place, mask) in enumerate(cells)
    ]
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def results():
    return fit("weibull", crossed(), **WEIBULL, **BY_CELL)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def thresholds(table):
    return table.query("name == 'threshold'")


def series(ax):
    return {line.get_label(): line.get_ydata() for line in ax.get_legend_handles_labels()[0]}


def assert_same_tables(first, second):
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), obj=name)


def test_a_studys_trials_and_results_are_tables(psilab, lab):
    config = write_config(lab, "coherence", {"sessions.main.tracks": ["stairs"]})
    for subject in ("007", "8"):
        sit(psilab, config, subject, "weibull:threshold=0.12,slope=2,lapse=0.02")
    before = set(lab.rglob("*"))
    trials = load_trials(config, data_set="simulated")
    results = analyze(config, data_set="simulated")
    found = thresholds(results.estimates)
    assert "simulated" in repr(results) and set(lab.rglob("*")) == before
    assert set(trials.trial_type) >= {"practice", "main"}
    counts = trials.query("analysed").groupby("subject").size()
    assert list(counts.index) == ["sub-007", "sub-8"]
    assert found.set_index("subject").trials.to_dict() == counts.to_dict()
    assert ((found.low < 0.12) & (found.high > 0.12)).all()
    (mean,) = thresholds(results.population).estimate
    assert mean == pytest.approx(stats.gmean(found.estimate))
    chosen = thresholds(analyze(config, trials.query("subject == 'sub-8'")).estimates)
    assert chosen.estimate.tolist() == pytest.approx([found.estimate.iloc[1]])
    with pytest.raises(UserError, match='no real data; give data_set="simulated"'):
        analyze(config)
    left_out = analyze(config, data_set="simulated", exclude={"007": "fell asleep"})
    assert left_out.exclusions.to_numpy().tolist() == [["sub-007", "fell asleep"]]
    assert thresholds(left_out.population).estimate.tolist() == [found.estimate.iloc[1]]
    assert "fell asleep" in left_out.methods and "With no one excluded" in left_out.methods


def test_the_tables_have_their_public_columns(results):
    cell = ["place", "mask"]
    estimate = ["name", "estimate", "low", "high"]
    public = {
        "estimates": ["subject", *cell, "model", *estimate, "maximum_likelihood", "censored"],
        "population": [*cell, *estimate, "sd", "subjects"],
        "effects": ["name", "effect", "F", "df1", "df2", "p"],
        "differences": [*cell, *estimate, "t", "df", "p"],
        "models": ["subject", *cell, "probability", "log_evidence", "aic", "goodness_of_fit_p"],
        "exclusions": ["subject", *cell, "reason"],
        "warnings": ["subject", *cell, "warning"],
    }
    for name, columns in public.items():
        assert set(columns) <= set(getattr(results, name)), name
    assert isinstance(results, package.Results)


def test_the_tests_are_those_that_a_user_would_make_of_the_estimates(results):
    logs = np.log(thresholds(results.estimates).estimate.to_numpy()).reshape(3, 2, 2)
    plain = stats.ttest_rel(*logs.mean(axis=2).T[::-1])
    place = thresholds(results.effects).set_index("effect").loc["place"]
    assert (place.low, place.high) == pytest.approx(np.exp(plain.confidence_interval()))
    assert (place.F, place.p) == pytest.approx((plain.statistic**2, plain.pvalue))
    assert place.low < 2 < place.high
    assert f"t(2) = {plain.statistic:.2f}" in repr(results)


def test_the_command_gives_what_the_function_gives(psilab, lab):
    table = pd.concat([simulated(0.05, n, who=n % 2, age=n // 2) for n in range(4)])
    table.to_csv("t.csv")
    options = "--column x=contrast --fix guess=0.5 --subject who --group age --jobs 1 --json"
    printed = psilab("fit", "weibull", "t.csv", *options.split()).json
    own = fit("weibull", "t.csv", subject="who", group="age", **WEIBULL).to_json()
    assert own["estimates"] and own.items() <= printed.items()


def test_a_frame_of_any_types_gives_what_its_csv_gives(lab):
    table = crossed("ab").query("place == 'fovea'")
    table = table.assign(
        who=table.who.map({"a": 7, "b": 12}),
        mask=pd.Categorical(table["mask"]),
        response=table.response.astype("boolean").mask(table.index % 40 == 0),
    )
    table.to_csv("t.csv", index=False)
    options = WEIBULL | {"subject": "who", "condition": "mask"}
    wanted = fit("weibull", "t.csv", **options)
    assert thresholds(wanted.estimates).trials.sum() == table.response.count() < len(table)
    untouched = table.copy()
    for frame in (table, table.astype({"response": float}), table.set_index(["who", "mask"])):
        results = fit("weibull", frame, **options)
        assert_same_tables(results, wanted)
        assert results.notes == wanted.notes
    assert table.equals(untouched)
    counts = table.groupby(["who", "mask", "contrast"], observed=True).response.agg(
        ["sum", "count"]
    )
    options["columns"] = {"x": "contrast", "successes": "sum", "total": "count"}
    pd.testing.assert_frame_equal(fit("weibull", counts, **options).estimates, wanted.estimates)


def test_a_column_of_booleans_is_a_factor_and_can_be_chosen_from():
    table = pd.concat([simulated(0.04, cued=True), simulated(0.08, 1, cued=False)])
    apart = thresholds(fit("weibull", table, condition="cued", **WEIBULL).estimates)
    chosen = thresholds(fit("weibull", table, where={"cued": True}, **WEIBULL).estimates)
    assert len(apart) == 2
    assert chosen.estimate.tolist() == apart.query("cued == True").estimate.tolist()


@pytest.mark.parametrize("scale", [1e-6, 1e5])
@pytest.mark.parametrize(
    ("function", "name"), [("weibull", "threshold"), ("normal", "mu"), ("logistic", "mu")]
)
def test_the_unit_makes_no_difference(function, name, scale):
    table = simulated(0.06)
    usual, scaled = (
        fit(function, table.assign(contrast=table.contrast * each), **WEIBULL).estimates.set_index(
            "name"
        )
        for each in (1, scale)
    )
    for row in (name, "threshold at 75%"):
        ends = ["estimate", "low", "high"]
        assert list(scaled.loc[row, ends] / scale) == pytest.approx(
            list(usual.loc[row, ends]), rel=0.01
        )
    assert scaled.censored.equals(usual.censored)


def test_a_guess_rate_is_never_assumed_and_the_ranges_are_stated():
    with pytest.raises(UserError, match="needs its guess rate"):
        fit("weibull", simulated(0.06), columns={"x": "contrast"})
    x = np.linspace(-3, 5, 9)
    table = pd.DataFrame({"x": x, "k": np.round(50 + 150 * stats.norm.cdf(x, 1)), "n": 200})
    results = fit("normal", table, columns={"successes": "k", "total": "n"})
    guess = results.estimates.set_index("name").loc["guess"]
    assert guess.low < 0.25 < guess.high < 0.35
    assert "No guess rate was given" in repr(results) and "mu from −7.00 to 9.00" in repr(results)


@pytest.mark.parametrize(
    ("what", "options", "message"),
    [
        ("weibul", {}, "mean weibull"),
        ("weibull", {"fixed": {"guess": 50}}, "guess is a proportion"),
        ("weibull", {"fixed": {"guess": 0.5, "laps": 0}}, "no parameter laps"),
        ("weibull", {"ranges": {"guess": (0, 0.6)}}, "both fixed and given a range"),
        ("weibull", {"ranges": {"slope": (4, 1)}}, "slope"),
        ("weibull", {"subject": "person"}, "no column person"),
        ("weibull", {"levels": 75}, "between 0 and 1"),
        ("weibull", {"exclude": ["a"]}, "to a reason"),
        ("accuracy", {}, "has no model"),
    ],
)
def test_a_wrong_argument_is_refused_in_words(what, options, message):
    with pytest.raises(UserError, match=message):
        fit(what, simulated(0.06), **WEIBULL | options)


def test_a_curve_with_every_parameter_fixed_is_still_tested():
    fixed = {"threshold": 0.02, "slope": 3, "guess": 0.5, "lapse": 0.01}
    results = fit("weibull", simulated(0.08), **WEIBULL | {"fixed": fixed})
    assert results.models.goodness_of_fit_p[0] < 0.001 and results.findings


def test_d_prime_of_a_published_study():
    columns = {"signal": "isold", "response": "sayold"}
    results = fit(
        "d_prime", outside_data("answers/confcontr.csv"), columns=columns, subject="subno"
    )
    best = results.estimates.pivot(index="subject", columns="name", values="maximum_likelihood")
    wanted = [0.3925, 0.8729, 0.8769, 1.7552, 0.7112]
    assert best.d_prime[list(map(str, range(53, 58)))].tolist() == pytest.approx(wanted, abs=1e-4)
    means = {"d_prime": 1.0858, "criterion": 0.1318}
    assert best.mean().to_dict() == pytest.approx(means, abs=1e-4)
    found = results.population.set_index("name").estimate
    assert found.to_dict() == pytest.approx(means, abs=0.02)


def test_d_prime_is_censored_by_a_perfect_rate_and_needs_both_kinds_of_trial():
    def subject(who, hits, false_alarms, signals=(True, False)):
        said_yes = np.arange(100) < np.array([[hits], [false_alarms]])
        return pd.DataFrame(
            {"who": who, "present": np.repeat(signals, 100), "yes": said_yes.ravel()}
        )

    table = pd.concat(
        [subject("a", 80, 30), subject("b", 100, 30), subject("c", 80, 80, (True, True))]
    )
    results = fit("d_prime", table, columns={"signal": "present", "response": "yes"}, subject="who")
    a, b = results.estimates.query("name == 'd_prime'").itertuples()
    rates = np.array([0.8, 0.3])
    z = stats.norm.ppf(rates)
    error = np.sqrt(np.sum(rates * (1 - rates) / 100 / stats.norm.pdf(z) ** 2))
    assert (a.low, a.high) == pytest.approx(stats.norm.interval(0.95, z[0] - z[1], error), abs=0.02)
    assert (a.censored, b.censored) == ("", "above")
    assert results.exclusions.subject.tolist() == ["c"] and "exclude subject c" in repr(results)


def test_accuracy_has_the_jeffreys_interval():
    table = pd.DataFrame({"cue": ["valid"] * 40 + ["invalid"] * 40, "correct": np.arange(80) < 68})
    valid, invalid = fit("accuracy", table, condition="cue").estimates.itertuples()
    assert (invalid.low, invalid.high) == pytest.approx(stats.beta.interval(0.95, 28.5, 12.5))
    assert (invalid.maximum_likelihood, valid.high) == (0.7, 1)


def test_nothing_is_drawn_or_written_until_it_is_asked_for(lab):
    script = """
import os, sys, psilab
counts = {"successes": "successes", "total": "total"}
results = psilab.fit(*sys.argv[1:], columns=counts, subject="who")
results.tables, results.to_json(), results.methods, repr(results)
assert "matplotlib" not in sys.modules and "psychopy" not in sys.modules and not os.listdir()
"""
    cases = FIXTURES / "cases" / "analysis"
    command = [sys.executable, "-c", script, cases / "pse.yaml", cases / "one_slip.csv"]
    subprocess.run(command, check=True)


def test_a_plot_has_the_chosen_columns_and_the_tables_numbers(results, ax):
    means = thresholds(results.population).set_index(["place", "mask"]).estimate
    assert results.plot("threshold", x="place", hue="mask", ax=ax) is ax
    assert [label.get_text() for label in ax.get_xticklabels()] == ["fovea", "periphery"]
    assert (ax.get_xlabel(), ax.get_yscale(), list(series(ax))) == ("Place", "log", ["off", "on"])
    for mask, heights in series(ax).items():
        assert heights == pytest.approx(means[:, mask].to_numpy())
    assert all(line.get_linestyle() == "None" for line in ax.lines)  # measurements are points


def test_panels_and_a_choice_of_levels(results, ax):
    axes = results.plot("threshold", x="place", col="mask", ax=Figure().subplots(2))
    assert [each.get_title() for each in axes] == ["mask off", "mask on"]
    results.plot("threshold", x="subject", hue="place", where={"mask": "on"}, ax=ax)
    own = thresholds(results.estimates).query("place == 'fovea' and mask == 'on'")
    assert series(ax)["fovea"] == pytest.approx(own.estimate.to_numpy())


def test_curves_by_subject_show_each_ones_proportions(results):
    axes = results.plot_curves(col="subject", where={"place": "fovea", "mask": "on"})
    pyplot.close(axes[0].figure)
    table = crossed().query("place == 'fovea' and mask == 'on'")
    for ax, (_, own) in zip(axes, table.groupby("who"), strict=True):
        points = own.groupby("contrast").response.mean().reset_index().to_numpy()
        assert np.array(ax.collections[-1].get_offsets()) == pytest.approx(points)
        x, y = ax.lines[-1].get_data()
        assert y == pytest.approx(weibull(x, 0.04, 3, 0.01, 0.5), abs=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "treshold"}, "mean threshold"),
        ({"x": "plaice"}, "no column plaice"),
        ({"where": {"mask": "half"}}, "mask has no level half"),
        ({"x": "mask", "col": "mask"}, "cannot be used both"),
        ({"col": "mask"}, "has 2 panels"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused_in_words(results, ax, options, message):
    with pytest.raises(UserError, match=message):
        results.plot(**{"name": "threshold"} | options, ax=ax)


def test_a_configs_own_figure_comes_first_in_its_own_style(lab):
    figures = [
        {"plot": "threshold", "x": "place", "where": {"mask": "on"}, "caption": "With the mask."},
        {"plot": "threshold", "x": "day"},
    ]
    changes = {"analysis.figures": figures, "analysis.style": ["lab.mplstyle"]}
    config = write_config(lab, "psychometric", changes)
    (config.parent / "lab.mplstyle").write_text("axes.facecolor: 123456")
    table = crossed("a")
    results = fit(config, table, columns={"intensity": "contrast"}, jobs=1, **BY_CELL)
    page = results.save("report").read_text("utf-8")
    assert page.index("With the mask.") < page.index("figures/curves.svg")
    assert "figures/estimates.svg" not in page  # which would draw the same again
    assert "Figure 2 of analysis.figures is not drawn" in page
    drawn = (lab / "report/figures/figure-1.svg").read_text("utf-8")
    assert "#123456" in drawn and ">periphery<" in drawn and ">off<" not in drawn
    written = pd.read_csv(lab / "report/tables/estimates.csv")
    assert written.estimate.tolist() == pytest.approx(results.estimates.estimate.tolist())


@pytest.mark.parametrize("factor", ["name", "model", "estimate"])
def test_a_factor_may_have_the_name_of_a_column_of_the_results(factor):
    table = crossed("ab").query("mask == 'on'")
    usual = fit("weibull", table, subject="who", condition="place", **WEIBULL)
    table = table.rename(columns={"place": factor})
    results = fit("weibull", table, subject="who", condition=factor, **WEIBULL)
    assert results.estimates.rename(columns={f"{factor}_": "place"}).equals(usual.estimates)
    assert results.to_json()["effects"][0]["effect"] == factor
    ax = results.plot("threshold", x=f"{factor}_", ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["fovea", "periphery"]
    ax = results.plot_curves(hue=f"{factor}_", ax=Figure().add_subplot())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["fovea", "periphery"]


def test_hostile_labels_stay_text(lab):
    labels = {"fovea": "<script>$\\frac{a$", "periphery": "=1+{{ 7*7 }}"}
    table = crossed("ab").query("mask == 'on'").replace(labels | {"a": "../../<b>"})
    table = table.rename(columns={"place": "$<i>_^$"})
    results = fit("weibull", table, subject="who", condition="$<i>_^$", **WEIBULL)
    assert all(label in repr(results) for label in labels.values())
    page = results.save(lab / "deep/report").read_text("utf-8")
    for text in (page, results._repr_html_()):
        assert "&lt;script&gt;" in text and not re.search("<script>|<i>|/<b>", text)
    assert all(lab / "deep/report" in path.parents for path in lab.rglob("*") if path.is_file())
    assert "&lt;script&gt;$\\frac{a$" in (lab / "deep/report/figures/estimates.svg").read_text(
        "utf-8"
    )
    assert "'=1+{{ 7*7 }}" in (lab / "deep/report/tables/estimates.csv").read_text("utf-8")


def test_several_cores_give_the_same_numbers(results):
    assert_same_tables(fit("weibull", crossed(), **WEIBULL | {"jobs": 2}, **BY_CELL), results)
