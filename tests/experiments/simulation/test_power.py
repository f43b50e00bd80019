"""psilab simulate --power, against theory and against the analysis. All data here are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import CONFIGS, NO_ORDER_BIAS, write_config

from experiments import UserError, analyze, fit, load_study, simulate
from experiments.analysis.layout import Layout
from experiments.analysis.rows import Quantity, SubjectEstimate
from experiments.simulation import model_power, power
from experiments.simulation.analysed import OPEN_SIDES
from experiments.simulation.cells import simulated_design
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.rehearsal import rehearse

pytestmark = pytest.mark.filterwarnings("ignore:Take care")
SHORT = NO_ORDER_BIAS | {"tracks.psi.stop.trials": 6, "sessions.main": {"tracks": ["psi"]}}
TWO_TRACKS = {
    "tracks.other": {"rule": "random", "stop": {"trials": 3}},
    "sessions.main.tracks": ["psi", "other"],
}
TWO_SESSIONS = {"sessions.again": {"tracks": ["psi"], "days": 2}}
GROUPS = {"groups": {"young": {}, "old": {}}}


@pytest.fixture
def few_studies(monkeypatch):
    monkeypatch.setattr(power, "_STUDIES", 3)


@pytest.fixture
def one_length(monkeypatch):
    monkeypatch.setattr(model_power, "DIVISORS", [1])


def design_of(study, **effects):
    return simulated_design(study, SimulatedPopulation(study), effects)


def test_power_is_the_noncentral_ts(psilab, lab, one_length):
    changes = {"parameters.sigma": 0.05, "parameters.lapse": 0.01, "simulation.variation.mu": 0.2}
    changes["simulation.rehearsal"] = {"parameters": {"mu": 0}, "spread": {"mu": 0.1}}
    config = write_config(lab, "adaptation", changes)
    sizes = ("--subjects", 6, "--subjects", 16, "--observers", 100, "--trials", 40, "--jobs", 1)
    result = psilab("simulate", config, "--effect", "mu=0.25", *sizes, "--json").json
    for row in result["power"]:
        n = row["subjects"]
        wanted = stats.nct.sf(stats.t.ppf(0.975, n - 1), n - 1, 0.25 / 0.2 * np.sqrt(n / 2))
        assert row["power"] == pytest.approx(wanted, abs=0.08)
        assert (row["between"], row["difference"]) == (["baseline", "changed"], pytest.approx(0.25))
    assert len(result["power"]) == 2
    assert [row["power"] for row in result["effects"]] == [row["power"] for row in result["power"]]
    assert "--effect" in psilab("simulate", CONFIGS / "csf.yaml", "--power", status=1).err


def test_main_effects_and_interactions_have_the_noncentral_fs_power():
    levels = {"group": ["a", "b"], "place": ["x", "y", "z"]}
    means = np.array([[0, 0, 0], [0, 0.3, 0.9]])
    rng = np.random.default_rng(0)
    # Normal estimates with exactly these means, and an SD of 1 within and between subjects.
    noise = stats.zscore(rng.normal(size=(2, 3000, 3)), axis=1) + rng.normal(size=(2, 3000, 1))
    pools = [
        [
            [
                SubjectEstimate(
                    "", {"group": group, "place": place}, "", "q", *[v] * 4, "", 1, True
                )
                for place, v in zip(levels["place"], subject, strict=True)
            ]
            for subject in own
        ]
        for group, own in zip(levels["group"], means[:, None] + noise, strict=True)
    ]
    layout = Layout("subject", factors=list(levels), levels=levels)
    wanted = {("group",): 0.4, ("place",): np.nan, ("group:place",): np.nan}
    n = 24
    found = power._share_found(pools, Quantity("q", "q"), layout, wanted, 0, n)
    of_group = 2 * n * 0.2**2 / (1 + 1 / 3)
    of_place = 2 * n * 3 * means.mean(axis=0).var()  # the interaction's is the same
    tests = [(1, 2 * n - 2, of_group), *[(2, 4 * n - 4, of_place)] * 2]
    expected = [stats.ncf.sf(stats.f.ppf(0.95, *test[:2]), *test) for test in tests]
    assert found == pytest.approx(expected, abs=0.07)
    against = power._share_found(pools, Quantity("q", "q"), layout, {("group",): -0.4}, 0, 4)
    assert against < 0.025  # a clear effect of the wrong sign is not a finding


@pytest.mark.parametrize("shared", [[], ["lapse"]])
def test_a_simulated_subjects_estimates_are_those_of_the_analysis(lab, shared):
    changes = {
        "analysis.shared": shared,
        "parameters.weber.to": 3,
        "simulation.rehearsal.parameters.weber": '2.9 if condition == "slow" else 0.1',
    }
    config = write_config(lab, "two_interval", NO_ORDER_BIAS, changes)
    study = load_study(config)
    design = design_of(study)
    (job,) = model_power._jobs(study, SimulatedPopulation(study), design, [40], 3, seed=0).values()
    trials = []
    for each, track in zip((job, *job.fitted_with), design.tracks, strict=True):
        runs = each._simulate(each._built(study.designs), design.model)
        for subject, (shown, responses) in enumerate(
            zip(runs.stimuli, runs.responses, strict=True)
        ):
            own = pd.DataFrame(shown, columns=list(study.config.stimuli))
            trials.append(own.assign(response=responses, who=subject, **track.levels))
    results = fit(config, pd.concat(trials), subject="who", condition="condition", jobs=1)
    estimates = results.estimates.set_index(["subject", "condition", "name"])
    fitted = job.work().fitted[:, 0]
    for subject, cell, column in np.ndindex(fitted.shape[:3]):
        place = (design.tracks[cell].levels["condition"], design.model.free[column].name)
        row = estimates.loc[(str(subject), *place)]
        *numbers, side = fitted[subject, cell, column]
        averaged = row.estimate if np.isnan(row.unshrunk) else row.unshrunk
        assert numbers == pytest.approx([averaged, row.low, row.high], rel=1e-3)
        assert OPEN_SIDES[int(side)] == row.censored
    assert {"", "above", "both"} <= set(estimates.censored)


def test_power_is_how_often_the_analysis_finds_a_ratio(lab, one_length):
    changes = {
        "conditions.medium": None,
        "parameters.lapse": 0.01,
        "tracks.psi": {"rule": "random", "stop": {"trials": 60}},
        "simulation.variation.weber": 0.3,
    }
    config = write_config(lab, "two_interval", NO_ORDER_BIAS, changes)
    table = simulate(config, observers=100, trials=60, subjects=6, jobs=1)
    assert table[["test", "scale", "first", "second"]].to_numpy().tolist() == [
        ["main effect", "ratio", "slow", "fast"],
        ["pair", "ratio", "slow", "fast"],
    ]
    assert table["size"].tolist() == pytest.approx([0.5, 0.5])
    rng = np.random.default_rng(0)
    names = {"study": range(30), "who": range(6), "s1": [1, 9], "number": range(60)}
    trials = pd.MultiIndex.from_product(names.values(), names=list(names)).to_frame(index=False)
    logs = rng.normal(0, 0.2, (30, 6, 1)) + rng.normal(np.log([0.22, 0.11]), 0.3, (30, 6, 2))
    trials["ratio"] = rng.choice(np.geomspace(0.5, 2, 29), len(trials))
    chance = 0.01 + 0.98 * stats.norm.cdf(np.log(trials.ratio) / np.exp(logs).repeat(60))
    trials["response"] = rng.binomial(1, chance)
    effects = fit(config, trials, subject="who", by="study", jobs=1).effects
    found = effects.query("name == 'weber' and p < 0.05 and estimate < 1")
    assert table.power.iloc[0] == pytest.approx(len(found) / 30, abs=0.2)  # 2 SEs of the gap


@pytest.mark.parametrize(
    ("changes", "factors"),
    [
        (TWO_TRACKS, ["condition"]),
        (TWO_TRACKS | {"analysis.apart": ["track"]}, ["condition", "track"]),
        (TWO_SESSIONS | GROUPS, ["group", "session", "condition", "day"]),
        (TWO_SESSIONS | GROUPS | {"analysis.together": ["group", "day", "session"]}, ["condition"]),
        ({"analysis.together": ["condition"]}, ["s1"]),
    ],
)
def test_the_cells_are_those_of_the_analysis(lab, changes, factors):
    config = write_config(lab, "two_interval", SHORT, changes)
    study = load_study(config)
    data = rehearse(study, lab, subjects=2, cores=1).root.parent
    models = analyze(config, data_set="simulated", data=data, jobs=1).models
    design = design_of(study)
    assert design.layout.factors == list(models.loc[:, "subject":"model"])[1:-1] == factors
    cells = models[factors].convert_dtypes().astype("string").fillna("").itertuples(index=False)
    assert {tuple(track.levels.values()) for track in design.tracks} == set(cells)


def test_tracks_that_are_fitted_apart_divide_a_conditions_trials(lab):
    changes = {"analysis.apart": ["track"]}
    study = load_study(write_config(lab, "two_interval", SHORT, TWO_TRACKS, changes))
    design = design_of(study, weber=0.1)
    (job,) = model_power._jobs(
        study, SimulatedPopulation(study), design, [9, 18], 1, seed=0
    ).values()
    assert [(each.cell, each.fit_at) for each in (job, *job.fitted_with)] == list(
        enumerate([(6, 12), (3, 6)] * 2)
    )


def test_effects_come_first_with_their_true_sizes(psilab, lab, few_studies):
    config = write_config(lab, "training", {"sessions.train.days": 3})
    options = ("--power", "--observers", 2, "--trials", 1, "--subjects", 4, "--jobs", 1)
    result = psilab("simulate", config, *options, "--json")
    sizes = {row["effect"]: row["size"] for row in result.json["effects"]}
    assert sizes == {
        "group": pytest.approx(0.97 / 0.8),
        "day": None,
        "day (trend)": pytest.approx(np.sqrt(0.97 * 0.8)),
        "group:day": None,
        "group:day (trend)": pytest.approx(0.97 / 0.8),
    }
    pairs = {(*row["between"], *row["within"].values()): row for row in result.json["power"]}
    assert ("steady", "roving", "1") not in pairs  # the groups start alike
    assert pairs["1", "3", "steady"]["size"] == pytest.approx(0.64)
    assert pairs["1", "3", "steady"]["difference"] == pytest.approx(6 * 0.64 - 6)
    said = [line.partition(" (")[0] for line in result.err.splitlines() if line.startswith("For")]
    assert said == [
        "For the effect of group on threshold",
        "For the trend of threshold over days",
        "For the effect of group on the trend of threshold over days",
        "For the difference in threshold between group steady and group roving on day 3",
        "For the difference in threshold between day 1 and day 3 in the steady group",
    ]


def test_what_cannot_be_simulated_is_said_or_refused(lab, few_studies):
    def table(changes):
        config = write_config(lab, "two_interval", changes)
        return simulate(config, observers=2, trials=1, subjects=2, jobs=1)

    with pytest.warns(UserWarning, match="each level of direction and probe_first separately"):
        table({"analysis.apart": ["direction", "probe_first"]})
    with pytest.warns(UserWarning, match="with 1 trials, most estimates of Weber fraction"):
        table({})
    with pytest.raises(UserError, match="share the parameter"):
        table({"analysis.shared": ["weber"]})
    with pytest.raises(UserError, match="the simulated subjects follow weber"):
        table({"models.other": {"formula": "Phi(log(ratio) / weber)"}, "analysis.model": "other"})


def test_a_measures_power_is_that_of_the_paired_t_test(lab):
    """With no noise in the times, a subject's effect is 0.03 s plus their variation by session."""
    rehearsal = {"accuracy": 1, "deciding_s": 0, "reacting_s": '0.3 + 0.03 * (session == "b")'}
    changes = {
        "sessions": {"a": {"repeats": 1}, "b": {"repeats": 1}},
        "simulation": {"rehearsal": {"parameters": rehearsal}, "variation": {"reacting_s": 0.02}},
    }
    config = write_config(lab, "cueing", changes)
    table = simulate(config, observers=150, trials=16, subjects=[6, 12], jobs=1)
    table = table.query("test == 'main effect' and trials == 16")
    assert set(zip(table.name, table.effect, strict=True)) == {("response_time", "session")}
    for row in table.itertuples():
        assert row.size == pytest.approx(0.03, abs=0.007)
        df = row.subjects - 1
        centre = row.size / (0.02 * np.sqrt(2)) * np.sqrt(row.subjects)
        assert row.power == pytest.approx(stats.nct.sf(stats.t.isf(0.025, df), df, centre), abs=0.1)


def test_the_power_of_measures_goes_on_from_its_checkpoints(lab, monkeypatch):
    monkeypatch.setattr(power, "_STUDIES", 20)
    config = write_config(lab, "cueing", {"simulation.rehearsal.parameters.deciding_s": 0})
    options = {"observers": 10, "trials": 16, "subjects": 4, "jobs": 1, "checkpoints": lab / "kept"}
    first = simulate(config, **options)
    monkeypatch.setattr("experiments.simulation.measure_power._session_trials", None)
    pd.testing.assert_frame_equal(simulate(config, **options), first)


def test_a_study_whose_measures_do_not_differ_has_no_power_to_give(psilab, lab):
    config = write_config(lab, "cueing", {"simulation": None, "sessions.main.repeats": 2})
    options = ("--power", "--observers", 10, "--jobs", 1)
    assert "no parameter or measure differs" in psilab("simulate", config, *options, status=1).err
