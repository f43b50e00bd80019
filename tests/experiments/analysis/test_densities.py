"""`psilab.fit` with models that give a density: published fits, warnings, figures and words."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats
from support import densities, outside_data

from experiments import UserError, fit

PLAIN = "diffusion(k * coherence, bound, delay)"
LAPSING = "diffusion(k * coherence, bound, delay, lapse=lapse)"
DIRECTION = {
    "noisier": "von_mises(0, kappa * coherence, guess)",
    "guessing": "von_mises(0, kappa / 2, min(1, guess / coherence))",
}
pytestmark = pytest.mark.usefixtures("lab")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def timed(**formulas):
    return densities.config({"coherence": densities.SIGNED}, **formulas)


def dial(**formulas):
    return densities.config({"coherence": densities.COHERENCES}, **formulas)


def with_first_time(table, time):
    return table.assign(response_time=[time, *table.response_time[1:]])


def by_name(results):
    return results.estimates.set_index("name")


def test_the_published_mixture_of_hue_reports():
    config = densities.config({"target": densities.TARGETS}, m="von_mises(target, kappa, guess)")
    columns = {"target": "memory_hue", "response": "response_hue"}
    found = by_name(fit(config, outside_data("answers/zhou_hue.csv"), columns=columns))
    assert found.maximum_likelihood["kappa"] == pytest.approx(30.048, abs=0.001)
    assert found.maximum_likelihood["guess"] == pytest.approx(0.0627, abs=0.0001)


def test_the_published_diffusion_fit_whose_grid_no_memory_would_hold():
    Path("blast.yaml").write_text("""
study: blast
stimuli: {classification: [blast, non-blast]}
parameters:
  up: {from: -10, to: 10, steps: 41}
  down: {from: -10, to: 10, steps: 41}
  bound: {from: 0.5, to: 5, steps: 41}
  delay: {from: 0.1, to: 0.6, steps: 41}
  start: {from: 0.2, to: 0.8, steps: 41}
  sd: {from: 0, to: 5, steps: 41}
models:
  ddm: {formula: "diffusion(up if classification == 'blast' else down, bound, delay, start, sd)"}
""")
    results = fit(
        "blast.yaml",
        outside_data("answers/trueblood_expert2.csv"),
        columns={"response_time": "rt"},
        responses={"blast": 1, "non-blast": 0},
    )
    published = [5.681, -2.189, 2.791, 0.3764, 0.401, 2.281]
    assert results.estimates.maximum_likelihood.tolist() == pytest.approx(published, abs=0.001)
    model = results.to_json()["groups"][0]["models"]["ddm"]
    assert model["log_likelihood"] == pytest.approx(-42.472, abs=0.001)
    assert model["aic"] == pytest.approx(12 + 2 * 42.472, abs=0.002)


def test_a_model_that_fails_at_an_end_of_its_range_is_refused(rng):
    with pytest.raises(UserError, match=r"a start of [01] at k="):
        fit(timed(m="diffusion(k, bound, delay, 10 * lapse)"), densities.decisions(rng, 40))


@pytest.mark.parametrize("truth", DIRECTION)
def test_the_direction_studys_models_are_told_apart(rng, truth):
    table = densities.directions(rng, 300)
    if truth == "guessing":
        table["response"] = densities.errors(rng, 300, 20, 0.06 / table.coherence)
    results = fit(dial(**DIRECTION), table)
    assert results.models.set_index("model").probability[truth] > 0.99
    assert results.warnings.empty
    json.dumps(results.to_json(), allow_nan=False)


def test_a_guesser_adds_nothing_to_the_groups_concentration_but_a_poor_subject_does(rng):
    subjects = {"a": (40, 0.1), "b": (40, 0.1), "poor": (5, 0.2), "guesser": (40, 1)}
    table = pd.concat(
        densities.directions(rng, 160, *values).assign(who=who) for who, values in subjects.items()
    )
    results = fit(dial(m=DIRECTION["noisier"]), table, subject="who")
    guessers = results.estimates.query("subject == 'guesser'").set_index("name")
    assert guessers.censored.to_dict() == {"kappa": "both", "guess": "above"}
    population = results.population.set_index("name")
    assert population.subjects.to_dict() == {"kappa": 3, "guess": 4}
    assert population.low["guess"] >= 0
    assert results.warnings.subject[
        results.warnings.warning.str.contains("at chance")
    ].tolist() == ["guesser"]
    assert "had been reversed" not in results.methods


def test_settings_opposite_the_target_are_a_misfit_and_not_guesses(rng):
    config = densities.config({"target": densities.TARGETS}, m="von_mises(target, kappa, guess)")
    warnings = " ".join(fit(config, densities.hues(rng, 100, bias=180)).warnings.warning)
    assert "does not describe the data" in warnings
    assert "at chance" not in warnings


def test_times_in_ms_and_a_time_before_any_delay_are_refused_with_their_cause(rng):
    table = densities.decisions(rng, 60)
    in_ms = table.assign(response_time=1000 * table.response_time)
    with pytest.raises(UserError, match=r"look like milliseconds .* --time-unit ms"):
        fit(timed(m=LAPSING), in_ms)
    assert by_name(fit(timed(m=PLAIN), in_ms, time_unit="ms")).estimate["delay"] < 0.4
    with pytest.raises(
        UserError, match=r"took 0\.05 s, .* shortest delay, 0\.1 s; give it a lapse"
    ):
        fit(timed(m=PLAIN), with_first_time(table, 0.05))


def test_a_model_that_a_fast_guess_rules_out_has_no_estimates(rng):
    table = with_first_time(densities.decisions(rng, 90), 0.05)
    results = fit(timed(plain=PLAIN, lapsing=LAPSING), table)
    assert set(results.estimates.query("model == 'plain'").censored) == {"both"}
    assert "fastest response took 0.05 s" in results.warnings.detail.item()
    assert results.methods.count("(Ratcliff, 1978)") == 1
    assert "its time was exponential with a mean of 2 s" in results.methods


@pytest.mark.parametrize("time", [0.15, 25])
def test_an_outlier_with_no_lapse_rate_is_the_first_finding(rng, time):
    table = with_first_time(densities.decisions(rng, 200), time)
    first = fit(timed(m=PLAIN), table).findings[0]
    assert "for a model with no lapse rate" in first
    assert f"{time:g} " in first
    assert fit(timed(m=LAPSING), table).warnings.empty


def test_reversed_keys_and_one_key_are_left_out_but_a_perfect_score_is_not(rng):
    table = densities.decisions(rng, 90)
    people = [table, table.assign(response=1 - table.response), table.assign(response=1)]
    results = fit(
        timed(m=PLAIN), pd.concat(t.assign(who=n) for n, t in enumerate(people)), subject="who"
    )
    assert results.exclusions.set_index("subject").reason.to_dict() == {
        "1": "the keys look reversed",
        "2": "one key or answer was given throughout",
    }
    perfect = densities.decisions(rng, 90, k=30, levels=densities.COHERENCES).assign(response=1)
    assert fit(dial(m=PLAIN), perfect).exclusions.empty


def test_conditions_share_a_delay_and_differ_in_their_bound(rng):
    table = pd.concat(
        densities.decisions(rng, 150, bound=bound).assign(stress=stress)
        for stress, bound in (("speed", 1), ("accuracy", 2))
    )
    results = fit(timed(m=PLAIN), table, condition="stress", share="delay")
    assert by_name(results).estimate["delay"].tolist() == pytest.approx([0.3, 0.3], abs=0.02)
    assert by_name(results).estimate["delay"].nunique() == 1
    bound = results.differences.set_index("name").loc["bound"]
    assert bound.low < 2 < bound.high
    assert "lapse" not in results.methods


def test_a_threshold_is_read_only_off_choices_and_only_if_asked_for(rng):
    table = densities.decisions(rng, 120)
    assert set(by_name(fit(timed(m=PLAIN), table)).index) == {"k", "bound", "delay"}
    found = by_name(fit(timed(m=PLAIN), table, levels=0.75)).maximum_likelihood
    assert found["threshold at 75%"] == pytest.approx(np.log(3) / found.k / found.bound, rel=0.001)
    with pytest.raises(UserError, match="continuous responses have none"):
        fit(dial(**DIRECTION), densities.directions(rng, 40), levels=0.75)


def test_the_curves_of_a_diffusion_model_are_its_plain_equations(rng):
    table = densities.decisions(rng, 600)
    fixed = {"k": 10, "bound": 1.5, "delay": 0.3}
    choices, times, *distributions = fit(timed(m=PLAIN), table, fixed=fixed).plot_curves()
    drift = 10 * np.array(densities.SIGNED)
    means = table.groupby("coherence").mean()
    assert choices.lines[0].get_ydata() == pytest.approx(1 / (1 + np.exp(-1.5 * drift)))
    plain = 0.3 + 0.75 / drift * np.tanh(0.75 * drift)
    assert times.lines[0].get_ydata() == pytest.approx(plain, rel=0.002)
    for ax, column in ((choices, "response"), (times, "response_time")):
        assert ax.collections[-1].get_offsets()[:, 1].tolist() == pytest.approx(
            means[column].tolist()
        )
    x, density = distributions[3].lines[0].get_data()
    assert density[x > 0].sum() * np.diff(x)[0] == pytest.approx(1 / (1 + np.exp(-0.75)), abs=0.02)


def test_errors_are_drawn_about_a_target_that_differs_on_every_trial(rng):
    config = densities.config({"target": densities.TARGETS}, m="von_mises(target + bias, kappa)")
    table = densities.hues(rng, 2000, kappa=10, guess=0, bias=15)
    results = fit(config, table, fixed={"bias": 15, "kappa": 10})
    mean, sd, histogram = results.plot_curves()
    assert mean.lines[0].get_ydata() == pytest.approx(15, abs=0.1)
    assert sd.lines[0].get_ydata() == pytest.approx(18.62, abs=0.1)  # √(−2 ln(I₁/I₀))

    def plain(errors):
        return np.radians(stats.vonmises.pdf(np.radians(errors - 15), 10))

    x, density = histogram.lines[0].get_data()
    assert density == pytest.approx(plain(x))
    x, heights = np.array(histogram.collections[-1].get_offsets()).T
    assert heights == pytest.approx(plain(x), abs=0.004)


def test_figures_take_a_choice_of_columns(rng):
    config = densities.config(
        {"speed": densities.SPEEDS},
        weber="gaussian(gain * speed, weber * speed)",
        constant="gaussian(gain * speed, 5 * weber)",
    )
    table = pd.concat(densities.speeds(rng, 80, gain).assign(who=gain) for gain in (0.5, 1.5))
    results = fit(config, table, subject="who")
    assert [len(ax.lines) for ax in results.plot("distributions")] == [2] * 4
    one = results.plot("distributions", where={"speed": 8, "subject": 1.5, "model": "weber"})
    x, density = one.lines[0].get_data()
    assert x[density.argmax()] == pytest.approx(12, abs=0.5)
    assert len(results.plot("summaries", col="subject")) == 4
    with pytest.raises(UserError, match="has no level 3"):
        results.plot_curves(where={"speed": 3})


def test_a_density_of_scipys_is_fitted_and_reported(rng):
    Path("own.py").write_text(
        "from scipy import stats\n"
        "def skewed(speed, gain, weber):\n"
        '    """Estimates were log-normal."""\n'
        "    return stats.lognorm(weber, scale=0.1 + gain * speed)\n"
    )
    config = Path(densities.config({"speed": densities.SPEEDS}, m="gaussian(gain, weber)"))
    config.write_text(
        config.read_text().replace("formula: gaussian(gain, weber)", "function: own.py:skewed")
    )
    table = densities.speeds(rng, 200)
    table["response"] = (0.1 + table.speed) * rng.lognormal(0, 0.3, 200)
    results = fit(config, table)
    assert results.estimates.estimate.tolist() == pytest.approx([1, 0.3], abs=0.05)
    page = results.save("report").read_text("utf-8")
    assert "Estimates were log-normal." in page
    assert "overdispersion" not in page
    assert Path("report/figures/distributions.svg").exists()
    with pytest.raises(UserError, match="gives zero probability to a response of -2"):
        fit(config, table.assign(response=[-2, *table.response[1:]]))
