"""`psilab simulate` on a surface track."""

from unittest.mock import Mock

import numpy as np
import pytest
from support import write_config

from experiments import load_study, simulate
from experiments.errors import UserError
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.surface_report import _add_accuracy

WEIBULL_75 = (-np.log(1 - 0.25 / 0.49)) ** (1 / 3)  # in thresholds, with the config's asymptotes


def test_the_truth_is_that_of_the_subjects_who_would_be_rehearsed(lab):
    config = write_config(lab, "surface", {"stimuli.contrast.to": 0.1})
    table = simulate(config, observers=2, trials=10, jobs=1, seed=4)
    study = load_study(config)
    subjects = [
        SimulatedPopulation(study, 4).observer(k, [study.table.rows[0].cell]) for k in (0, 1)
    ]
    rows = table.to_dict("records")
    true = WEIBULL_75 * np.array([subjects[r["observer"] - 1].at(r)["threshold"] for r in rows])
    assert (len(table), 0 < (true > 0.1).sum() < 100) == (2 * 2 * 66, True)
    np.testing.assert_allclose(table.truth, np.where(true < 0.1, true, np.nan), rtol=1e-4)


def test_the_report_has_the_errors_of_the_table_and_the_track_beats_random_stimuli(psilab, lab):
    changes = {
        "stimuli.temporal_frequency": 6,
        "tracks.field.stop": {"trials": 80, "band_ratio": 6},
    }
    config = write_config(lab, "surface", changes)
    found = psilab("simulate", config, "--observers", 8, "--jobs", 1, "--out", "out", "--json").json
    table = simulate(config, observers=8, jobs=1, checkpoints="out")
    final = {row["method"]: row for row in found["accuracy"] if row["trials"] == 80}
    for method, rows in table.groupby("method"):
        errors = np.log10(rows.estimate / rows.truth)
        assert final[method]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
        covered = rows.truth.between(rows.low, rows.high)
        assert final[method]["coverage"] == pytest.approx(covered.mean())
    assert final["field"]["rmse"] < min(0.2, final["random stimuli"]["rmse"])
    assert found["stopping"][0]["trials"] == table.query("method == 'field'").stopped_at.mean() < 80
    assert "would stop field early" in (lab / "out" / "report.html").read_text("utf-8")


def test_the_shading_of_a_coverage_stays_between_0_and_1():
    rows = [{"rmse": 0.1, "band": 1, "coverage": 0.7, "coverage_margin": 1.2}] * 2
    recovery = Mock(**{"job.estimate_at": [10, 20]})
    report = Mock()
    _add_accuracy(report, recovery, {"field": rows})
    drawn = report.figure.call_args.args[2][1].args[0]
    assert (drawn["low"].min(), drawn["high"].max()) == (0, 1)


def test_observers_follow_a_model_of_the_study_on_a_falling_dimension_with_texts(lab):
    config = lab / "noise.yaml"
    config.write_text("""
        study: noise
        stimuli: {noise: {from: 0, to: 10, steps: 21}, eye: [left, right], place: [1, 2]}
        parameters: {mu: {from: 3, to: 5, steps: 3}}
        models: {line: {formula: "Phi(mu + 2 * (eye == 'left') - noise)"}}
        tracks:
          one:
            {rule: surface, along: noise, over: [eye], falling: true, guess: 0, level: 0.5,
             stop: {trials: 60}}
    """)
    table = simulate(config, observers=2, jobs=1).query("method == 'one'")
    left, right = (table[table.eye == eye].truth.to_numpy() for eye in ["left", "right"])
    assert (left - right, len(set(right))) == (pytest.approx([2, 2], abs=1e-4), 2)
    assert list(table.estimate) == pytest.approx(list(table.truth), abs=1.2)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"simulation": None}, {}, "name an observer under simulation.rehearsal, such as weibull"),
        ({"simulation.rehearsal.parameters.threshold": 99}, {}, "no threshold at a contrast from"),
        ({"simulation.rehearsal.parameters.slope": "2 + side"}, {}, "depend on side"),
        ({"simulation.rehearsal.parameters.lapes": 0}, {}, "no parameter lapes"),
        ({}, {"method": "psi"}, "only with random stimuli"),
        ({}, {"power": True}, "not for a surface"),
    ],
)
def test_observers_who_cannot_be_simulated_are_refused(lab, changes, options, message):
    with pytest.raises(UserError, match=message):
        simulate(write_config(lab, "surface", changes), observers=2, **options)
