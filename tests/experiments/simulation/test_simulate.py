"""psilab simulate, on small studies."""

import numpy as np
import pytest
import yaml
from support import CONFIGS, NO_ORDER_BIAS, ROOT, SMALL_SPEED, write_config

from experiments import load_study
from experiments.simulation import model_recovery
from experiments.simulation.parameter_recovery import accuracy
from experiments.simulation.power_report import _how_subjects_differ
from experiments.simulation.recovery import simulate_recovery
from experiments.simulation.workers import SimulationOptions


def simulated(config, folder, posterior=None, methods=(), track=None, **options):
    options = SimulationOptions(**{"cores": 1} | options)
    return simulate_recovery(load_study(config, posterior), options, folder, methods, track)


def assert_same(first, second):
    for key, table in first.tables.items():
        np.testing.assert_equal(vars(table), vars(second.tables[key]), err_msg=str(key))


def test_table_1_recovers_as_the_reference_does(lab):
    recovery = simulated(CONFIGS / "speed.yaml", lab, observers=50, trials=250)
    rows = model_recovery.success_rates(recovery)
    rates = [row["proportion"] for row in rows if row["trials"] == 250]
    assert rates == pytest.approx([0.61, 0.90, 0.51, 0.20, 0.39, 0.09], abs=0.18)  # 2.5 SEs
    assert np.mean(rates[:3]) - np.mean(rates[3:]) > 0.3


def test_the_command_reports_every_measure(psilab, lab):
    changes = {
        "tracks.adaptive.stop": {"trials": 100, "bayes_factor": 3},
        "simulation.observers.lapse": 0.02,
    }
    config = write_config(lab, "speed", SMALL_SPEED, changes)
    methods = ("--method", "adaptive", "--method", "psi", "--method", "joint")
    result = psilab(
        "simulate", config, *methods, "--observers", 5, "--jobs", 1, "--json", "--out", "out"
    ).json
    assert {row["method"] for row in result["recovery"]} == {"adaptive", "psi", "joint"}
    assert sorted({row["trials"] for row in result["recovery"]}) == list(range(10, 101, 10))
    assert sum(row["proportion"] for row in result["confusion"]) == pytest.approx(9)
    assert sum(row["verdicts"] for row in result["probability_calibration"]) == 45
    assert (
        min(row["mean_trials"] for row in result["stopping"] if row["method"] == "adaptive") < 100
    )
    assert len(list(lab.glob("out/figures/*.svg"))) == 6
    assert "no method adaptiv" in psilab("simulate", config, "--method", "adaptiv", status=1).err


def test_one_model_and_particles(psilab, lab):
    options = ("--observers", 5, "--trials", 60, "--jobs", 1, "--posterior", "particles", "--json")
    rows = psilab("simulate", CONFIGS / "psychometric.yaml", *options).json["parameter_recovery"]
    assert np.mean([row["coverage"] for row in rows]) > 0.8


def final(result, quantity):
    """The last row of each method and estimator."""
    rows = [row for row in result["accuracy"] if row["quantity"] == quantity]
    return {(row["method"], row["estimator"]): row for row in rows}


def test_why_not_a_staircase_on_opls_threshold_track(psilab, lab):
    options = ("--track", "noise", "--method", "staircase", "--method", "constant", "--trials", 80)
    result = psilab("simulate", CONFIGS / "opl.yaml", *options, "--observers", 50, "--json").json
    rows = final(result, "threshold")
    psi, fit, reversals, constant = rows.values()
    assert list(rows)[1:3] == [("staircase", "posterior mean"), ("staircase", "reversal mean")]
    assert psi["rmse"] < constant["rmse"] < 0.2  # the prior's SD is 0.3
    assert abs(reversals["bias"]) < reversals["bias_margin"] + 0.02 < reversals["rmse"] < 0.2
    assert min(psi["coverage"], fit["coverage"]) > 0.85
    assert "coverage" not in reversals
    assert sorted({row["trials"] for row in result["accuracy"]}) == list(range(8, 81, 8))
    page = (lab / "results/simulate-opl-noise/report.html").read_text("utf-8")
    assert "3-down, 1-up staircase" in page and "started with the direction_sd" in page
    both = psilab("simulate", CONFIGS / "opl.yaml", "--track", "noise", "--dots", 10, status=1)
    assert "is for a task's own simulation" in both.err


def test_a_track_is_simulated_on_its_own_models(psilab, lab):
    config = write_config(lab, "speed", SMALL_SPEED)
    recovery = simulated(config, lab, track="psi_2", methods=["staircase"], observers=20, trials=40)
    assert list(recovery.tables) == [("psi_2", "curve"), ("staircase", "curve")]
    for table in recovery.tables.values():
        assert set(table.stimuli[0, :, 0]) == {2}
    assert recovery.tables["staircase", "curve"].rule_aims == pytest.approx(
        recovery.values["mu"], abs=0.02
    )
    errors = recovery.tables["psi_2", "curve"].estimates[:, 0, 0, 0] - recovery.values["mu"]
    first = accuracy(recovery)[0]
    assert (first["trials"], first["quantity"], first["scale"]) == (4, "mu", "linear")
    assert (first["bias"], first["rmse"] ** 2) == pytest.approx((errors.mean(), (errors**2).mean()))
    assert "no track psi2" in psilab("simulate", config, "--track", "psi2", status=1).err
    unsuited = psilab("simulate", config, "--track", "psi_2", "--method", "adaptive", status=1)
    assert "two or more models" in unsuited.err


def test_every_track_of_a_lab_study_with_its_own_rule_and_formula(lab):
    config = yaml.safe_load((ROOT / "tests/fixtures/two_interval.yaml").read_text("utf-8"))
    config["derived"]["first_speed"] = "s2 if probe_first else s1"
    config["models"] = {"own": {"formula": "weber_noise(s1, s2, alpha, beta, lapse)"}}
    config["tracks"]["mine"] = {"rule": "mine.py:Last", "stop": {"trials": 20}}
    (lab / "study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    (lab / "mine.py").write_text(
        "from engine import Rule\n"
        "class Last(Rule):\n"
        "    def choose(self, state): return len(state.candidates) - 1\n"
        "    def describe(self, candidates): return 'the last'\n"
    )
    recovery = simulated(lab / "study.yaml", lab / "out", observers=10)
    shown = {method: table.stimuli[0] for (method, _), table in recovery.tables.items()}
    assert list(shown) == ["main", "stairs", "fixed", "mine"]
    assert np.unique(shown["mine"], axis=0).tolist() == [[4, 2]]
    assert len(np.unique(shown["fixed"][:45], axis=0)) == 45
    assert recovery.tables["stairs", "own"].stopped_at.mean() < 80


def test_results_depend_on_the_seed_alone_and_a_run_goes_on(lab):
    config = write_config(lab, "speed", SMALL_SPEED)
    size = {"observers": 60, "trials": 30}
    alone = simulated(config, lab / "one", **size)
    assert_same(alone, simulated(config, lab / "two", cores=2, **size))
    lost, emptied, cut, garbled, *kept = sorted((lab / "one").iterdir())
    lost.unlink()
    emptied.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-100])
    garbled.write_bytes(garbled.read_bytes()[:200] + b"\xff" * 8 + garbled.read_bytes()[208:])
    stamps = [path.stat().st_mtime_ns for path in kept]
    assert_same(alone, simulated(config, lab / "one", **size))
    assert stamps == [path.stat().st_mtime_ns for path in kept]
    other = simulated(config, lab / "one", seed=1, **size)
    assert not np.array_equal(other.values["beta"], alone.values["beta"])
    assert not np.array_equal(
        *(r.tables["random", "weber"].log_evidence[:, -1] for r in (other, alone))
    )


@pytest.mark.parametrize(
    ("changes", "said", "unsaid"),
    [
        (
            {},
            ["throughout the study, with an SD of 0.2 in the natural logarithm of weber."],
            ["new", "reflected"],
        ),
        ({"simulation.rehearsal.spread": {}}, ["Every subject had exactly"], ["SD"]),
        (
            {"simulation.rehearsal.spread": {}, "simulation.variation": {"lapse": 0.01}},
            ["and session, with an SD of 0.01 in lapse.", "values of lapse were reflected at 0"],
            ["throughout", "weber"],
        ),
    ],
)
def test_the_methods_of_a_power_analysis_say_how_subjects_differ(lab, changes, said, unsaid):
    study = load_study(write_config(lab, "two_interval", NO_ORDER_BIAS, changes))
    text = _how_subjects_differ(study)
    assert [phrase for phrase in said + unsaid if phrase in text] == said
