"""Every command that simulates has the same subjects. All data here are simulated."""

import numpy as np
import pytest
from support import NO_ORDER_BIAS, write_config

from experiments import UserError, load_study
from experiments.config.observers import ObserverChoice
from experiments.simulation import model_power
from experiments.simulation.cells import simulated_design
from experiments.simulation.optimise.layouts import Layouts
from experiments.simulation.optimise.search import find_layout
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.recovery import simulate_recovery
from experiments.simulation.rehearsal import rehearse
from experiments.simulation.workers import SimulationOptions

PRE_AND_POST = NO_ORDER_BIAS | {
    "conditions.medium": None,
    "tracks.psi.stop.trials": 4,
    "sessions": {"pre": {"tracks": ["psi"]}, "post": {"tracks": ["psi"], "days": 2}},
    "simulation": {
        "variation": {"weber": 0.1},
        "rehearsal": {
            "parameters": {"weber": '0.3 if condition == "slow" else 0.15', "lapse": 0.01},
            "spread": {"lapse": 0.02},
            "sessions": {"post": {"parameters": {"weber": "0.2 / day"}, "spread": {"weber": 0.5}}},
        },
    },
}


@pytest.fixture
def study(lab):
    return load_study(write_config(lab, "two_interval", PRE_AND_POST))


def test_a_subject_is_the_same_in_a_rehearsal_and_in_a_power_analysis(lab, study):
    data_set = rehearse(study, lab, subjects=3, seed=5, cores=1)
    population = SimulatedPopulation(study, seed=5)
    design = simulated_design(study, population, {})
    (job,) = model_power._jobs(study, population, design, [4], 8, seed=5).values()
    assert len(design.tracks) == 6
    for number, subject in enumerate(data_set.subjects()):
        records = {
            (record.header.session_in_config, record.header.day): record
            for record in data_set.records(subject)[0]
        }
        for track, each in zip(design.tracks, (job, *job.fitted_with), strict=True):
            record = records[track.cell.session, track.cell.day]
            row = next(row for row in record.rows if row["condition"] == track.cell.condition)
            simulated = {name: values[number] for name, values in each.parameters.items()}
            assert record.header.observer.at(row) == pytest.approx(simulated)


def test_spread_and_variation_are_the_sds_that_the_config_states(study):
    population = SimulatedPopulation(study)
    drawn = {
        (row.cell.session, row.cell.day, row.cell.condition): population.parameters(
            population.typical_values(row), row.cell, 20_000
        )
        for row in study.table.rows
    }
    logs = {key: np.log(parameters["weber"]) for key, parameters in drawn.items()}
    assert np.exp(logs["pre", None, "slow"].mean()) == pytest.approx(0.3, rel=0.01)
    assert np.exp(logs["post", 2, "fast"].mean()) == pytest.approx(0.1, rel=0.02)
    assert logs["pre", None, "slow"].std() == pytest.approx(0.1, rel=0.02)
    assert logs["post", 1, "slow"].std() == pytest.approx(np.hypot(0.5, 0.1), rel=0.02)
    within = logs["post", 1, "slow"] - logs["post", 2, "fast"]
    assert within.std() == pytest.approx(0.1 * np.sqrt(2), rel=0.02)
    # The session's entry adds to the general one, and a rate is reflected at 0.
    lapse = drawn["post", 1, "slow"]["lapse"]
    assert lapse.tolist() == drawn["pre", None, "fast"]["lapse"].tolist()
    assert lapse.min() > 0
    assert np.sqrt((lapse**2).mean()) == pytest.approx(np.hypot(0.01, 0.02), rel=0.02)


def test_a_rehearsal_is_the_same_on_any_number_of_cores(lab):
    changes = {"groups": {"a": {}, "b": {}}, "counterbalancing": {"method": "latin-square"}}
    study = load_study(write_config(lab, "two_interval", PRE_AND_POST, changes))

    def tables(cores):
        data_set = rehearse(study, lab / str(cores), subjects=4, cores=cores)
        assert {path.name for path in data_set.root.glob(".*")} == set()
        paths = [data_set.root / "participants.tsv", *data_set.root.glob("sub-*/*/beh/*.tsv")]
        return {path.name: path.read_text() for path in paths}

    alone = tables(1)
    assert len(alone) == 1 + 4 * 3
    assert sorted(
        line.split("\t").count("a") for line in alone["participants.tsv"].splitlines()
    ) == [0, 0, 0, 1, 1]
    assert tables(2) == alone


def test_a_rehearsal_that_fails_leaves_the_last_one_whole(lab, study):
    root = rehearse(study, lab / "out", subjects=1, cores=1).root
    before = {path: path.read_bytes() for path in root.rglob("*.sqlite")}
    with pytest.raises(UserError, match="there is no model nobody"):
        rehearse(study, lab / "out", 1, [ObserverChoice("nobody", {})], seed=1, cores=1)
    assert {path: path.read_bytes() for path in (lab / "out").rglob("*.sqlite")} == before


def test_power_fits_together_what_the_analysis_does(lab):
    changes = {
        "tracks.psi.stop.trials": 80,
        "simulation.variation": None,
        "simulation.rehearsal.parameters.weber": 0.2,
        "simulation.rehearsal.sessions.post": {"parameters": {"weber": "0.3 / day"}},
    }
    errors = {}
    for together in ((), ("condition", "s1", "day")):
        pooling = {"analysis.together": list(together)}
        study = load_study(write_config(lab, "two_interval", PRE_AND_POST, changes, pooling))
        population = SimulatedPopulation(study)
        design = simulated_design(study, population, {})
        (job,) = model_power._jobs(study, population, design, [80], 4, seed=0).values()
        _, low, high, _ = job.work().fitted[:, -1, -1, 1].T
        errors[bool(together)] = np.log(high / low).mean()
    assert [(tracks[0].levels, len(tracks)) for tracks in design.groups[0]] == [
        ({"session": "pre"}, 2),
        ({"session": "post"}, 4),
    ]
    assert errors[True] < 0.7 * errors[False]  # four times the trials halve the error


def test_simulate_and_plan_summarise_the_same_table(lab, monkeypatch):
    monkeypatch.setattr("experiments.simulation.optimise.search._LAYOUTS", 2)
    monkeypatch.setattr("experiments.simulation.optimise.search._LAYOUTS_A_DIMENSION", 1)
    monkeypatch.setattr("experiments.simulation.optimise.search.derive_seed", lambda seed, _: seed)
    study = load_study(write_config(lab, "psychometric"))
    (dimension,) = study.config.stimuli
    options = SimulationOptions(observers=6, trials=20, seed=3, cores=1)
    (simulated,) = simulate_recovery(study, options, lab, track="threshold").tables.values()
    layouts = Layouts(study, "threshold", {dimension: (0.001, 1)})
    (planned,) = find_layout(layouts, [], options, lab).before.by_model
    assert planned.table.true_values.tolist() == simulated.true_values.tolist()
    assert planned.table.stimuli[0].tolist() == simulated.stimuli[0].tolist()
    assert planned.table.estimates[:, -1].tolist() == simulated.estimates[:, -1].tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"simulation.variation": {"webber": 0.1}}, "variation.webber: there is no simulated"),
        ({"simulation.rehearsal.sessions": {"last": {}}}, "sessions.last: there is no session"),
        ({"simulation.rehearsal.spread": {"mu": 1}}, "a spread of mu, but no such parameter"),
    ],
)
def test_both_commands_refuse_the_same_slips(lab, change, message):
    study = load_study(write_config(lab, "two_interval", PRE_AND_POST, change))
    with pytest.raises(UserError, match=message):
        rehearse(study, lab)
    with pytest.raises(UserError, match=message):
        model_power.model_power(study, SimulationOptions(), lab, {})
