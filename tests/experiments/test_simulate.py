import numpy as np
import pytest
from support import CONFIGS, SMALL_SPEED, write_config

from experiments import load_study
from experiments.simulation import measures
from experiments.simulation.study import Settings, simulate_study


def simulated(config, folder, posterior=None, **settings):
    return simulate_study(
        load_study(config, posterior), Settings(**{"cores": 1} | settings), folder
    )


def assert_same(first, second):
    for key, cell in first.cells.items():
        for name, values in cell.items():
            assert np.array_equal(values, second.cells[key][name], equal_nan=True), (key, name)


def test_table_1_recovers_as_the_reference_does(lab):
    rows = measures.recovery(simulated(CONFIGS / "speed.yaml", lab, observers=50, trials=250))
    found = [row["proportion"] for row in rows if row["trials"] == 250]
    assert found == pytest.approx([0.61, 0.90, 0.51, 0.20, 0.39, 0.09], abs=0.18)  # 2.5 SEs
    assert np.mean(found[:3]) - np.mean(found[3:]) > 0.3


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
    assert sum(row["verdicts"] for row in result["honesty"]) == 45
    assert (
        min(row["mean_trials"] for row in result["stopping"] if row["method"] == "adaptive") < 100
    )
    assert len(list(lab.glob("out/figures/*.svg"))) == 5
    assert "no method adaptiv" in psilab("simulate", config, "--method", "adaptiv", status=1).err


def test_one_model_and_particles(psilab, lab):
    options = ("--observers", 5, "--trials", 60, "--jobs", 1, "--posterior", "particles", "--json")
    rows = psilab("simulate", CONFIGS / "psychometric.yaml", *options).json["parameter_recovery"]
    assert np.mean([row["coverage"] for row in rows]) > 0.8


def test_results_depend_on_the_seed_alone_and_a_run_goes_on(lab):
    config, size = write_config(lab, "speed", SMALL_SPEED), {"observers": 60, "trials": 30}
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
    assert not np.array_equal(*(r.cells["random", "weber"]["final"] for r in (other, alone)))
