"""psilab plan, on small studies."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import loguniform, norm
from support import CONFIGS, SMALL_SPEED, write_config, write_monitor

from engine.stimulus_search import Span
from experiments import load_study
from experiments.simulation import model_recovery
from experiments.simulation.optimise.aims import ModelObservers, Precision
from experiments.simulation.optimise.layouts import Layouts, default_track
from experiments.simulation.recovery import simulate_recovery
from experiments.simulation.workers import SimulationOptions

CURVE = """\
study: curve # a comment to keep
stimuli:
  x: {from: -20, to: 20, steps: 7, unit: ms} # far wider than the curve
parameters:
  mu: {from: 1, to: 3, steps: 41}
  sigma: 1
models: {own: "mine.py:curve"}
tracks:
  fixed: {rule: constant, stop: {trials: 42}}
"""
MODEL = "from scipy.special import ndtr\ndef curve(x, mu, sigma): return ndtr((x - mu) / sigma)\n"


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr("experiments.simulation.optimise.search.BUDGET_S", 4)


@pytest.fixture
def curve(lab):
    (lab / "mine.py").write_text(MODEL)
    (lab / "curve.yaml").write_text(CURVE)
    return lab / "curve.yaml"


def test_constant_stimuli_move_onto_the_curve(psilab, lab, curve):
    options = ["--allow", "x=-20:20", "--precision", "mu=0.3", "--trial-seconds", 30, "--jobs", 1]
    options += ["--write", "new/c.yaml", "--observers", 30, "--json"]
    result = psilab("plan", curve, *options).json
    planned = load_study(lab / "new/c.yaml")  # with its model's file beside it
    levels = planned.design("fixed").candidates.columns["x"]

    def information(x):  # Fisher's, about the middle of the prior
        return np.mean(norm.pdf(x - 2) ** 2 / (norm.cdf(x - 2) * norm.sf(x - 2) + 1e-300))

    assert information(levels) > 4 * information(np.linspace(-20, 20, 7))
    assert planned.config.stimuli["x"].unit == "ms"
    assert "# far wider than the curve" in (lab / "new/c.yaml").read_text()
    half = result["trials_needed"][0]
    assert half["before"] is None
    assert half["minutes_saved"] == (42 - half["after"]) / 2
    assert abs(result["work"][0]["x"] - 2) < 8
    assert curve.read_text() == CURVE

    again = psilab("plan", curve, *options)
    assert again.json == result
    assert "already in" in again.err
    (lab / "new/c.yaml").write_text("mine")
    assert "exists and differs" in psilab("plan", curve, *options, status=1).err
    assert (lab / "new/c.yaml").read_text() == "mine"


def test_a_wider_range_tells_the_models_apart_sooner(psilab, lab, monkeypatch):
    monkeypatch.setattr("experiments.simulation.optimise.search._LAYOUTS", 3)
    monkeypatch.setattr("experiments.simulation.optimise.search._LAYOUTS_A_DIMENSION", 1)
    narrow = {"from": 3, "to": 5, "steps": 5}
    changes = {"stimuli": {"s1": narrow, "s2": narrow}, "tracks.adaptive.stop.trials": 80}
    config = write_config(lab, "speed", SMALL_SPEED, changes)
    monitor = write_monitor(lab)
    allowed = ("--allow", "s1=0.2:50", "--allow", "s2=0.2:14", "--monitor", monitor)
    options = ("--write", "wide.yaml", "--observers", 20, "--jobs", 1, "--json")
    result = psilab("plan", config, *allowed, *options).json
    # At 1.5 cycles a degree and 60 Hz, 20 deg/s is half a cycle a frame.
    assert 14 < result["stimuli"]["s1"]["to"] < 20
    assert "half a cycle" in result["cautions"][0]
    assert "assumes that the models hold" in result["cautions"][1]
    psilab("check", "wide.yaml", "--monitor", monitor)
    assert load_study(lab / "wide.yaml").config.data_dir == "data"

    def success_rate(path):
        options = SimulationOptions(20, seed=9, cores=1)
        recovery = simulate_recovery(load_study(path), options, lab, ["adaptive"])
        rows = model_recovery.success_rates(recovery)
        return np.mean([row["proportion"] for row in rows if row["trials"] == 80])

    assert success_rate(lab / "wide.yaml") > success_rate(config) + 0.25
    assert sum(row["share of work"] for row in result["work"]) == pytest.approx(1)
    assert {row["true_model"] for row in result["out_of_reach"]} == {
        "constant",
        "weber",
        "generalized",
    }


def test_stimuli_that_are_as_good_as_any_stay(psilab, lab, curve):
    curve.write_text(
        CURVE.replace("-20, to: 20, steps: 7", "1, to: 3, steps: 9").replace("constant", "psi")
    )
    options = ("--write", "same.yaml", "--observers", 20, "--trials", 15, "--jobs", 1)
    assert "Keep the present" in psilab("plan", curve, "--allow", "x=0:4", *options).out
    assert (lab / "same.yaml").read_text() == curve.read_text()
    psilab("plan", curve, "--allow", "x=2.5:4", *options[2:], "--write", "less.yaml")
    assert load_study(lab / "less.yaml").config.stimuli["x"].low >= 2.5


def test_a_staircase_keeps_its_steps_when_another_track_is_planned():
    study = load_study(CONFIGS / "coherence.yaml")
    planned = Layouts(study, "psi", {"coherence": (0.01, 1)}).study_with((Span(0.01, 1, 5, True),))
    assert [len(planned.design(name).candidates) for name in ("psi", "stairs")] == [5, 33]


@pytest.mark.parametrize("name", ["coherence", "speed"])
def test_the_config_that_is_written_is_the_one_that_was_simulated(lab, name):
    study = load_study(CONFIGS / f"{name}.yaml")
    layouts = Layouts(study, default_track(study), {next(iter(study.config.stimuli)): (0.1, 1)})
    layout = (Span(0.1, 1, 5, True),)
    (lab / "new.yaml").write_text(layouts.text_with(layout), "utf-8")
    assert load_study(lab / "new.yaml").config == layouts.study_with(layout).config != study.config


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ("speed", "--allow s3=1:2", "no such stimulus dimension"),
        ("speed", "--allow s1=2:1", "the lower first"),
        ("speed", "--allow s1=0,5:2", "two numbers"),
        ("speed", "--allow s1=1:nan", "two numbers"),
        ("speed", "--allow s1=1:2 --allow s1=1:3", "twice"),
        ("speed", "--allow s1=1:2 --track other", "there is no track other"),
        ("speed", "--allow s1=1:2 --monitor other", "there is no monitor other"),
        ("speed", "--allow s1=1:2 --precision bta=1", "beta"),
        ("speed", "--allow s1=1:2 --precision beta=0", "give an SD"),
        ("speed", "--allow s1=1:2 --precision beta=15", "add %"),
        ("coherence", "--allow coherence=2:3", "no stimuli in the allowed ranges"),
        ("two_interval", "--allow s1=1:2", "hold this dimension fixed"),
        ("two_interval", "--allow probe_first=0:1", "trial.vary sets this"),
        ("psychometric", "--allow intensity=1:2 --monitor example", "leave out --monitor"),
    ],
)
def test_bad_requests_are_refused_before_any_work(psilab, lab, config, options, message):
    ran = psilab(
        "plan", CONFIGS / f"{config}.yaml", *options.split(), "--write", "n.yaml", status=1
    )
    assert message in ran.err
    assert not list(lab.iterdir())


def test_the_config_itself_is_never_written(psilab, curve):
    assert "a new file" in psilab("plan", curve, "--allow", "x=0:1", "--write", curve, status=1).err


@pytest.mark.parametrize("spread", [0.05, 2])
def test_a_relative_precision_is_the_sd_of_the_logarithm(spread):
    (model,) = load_study(CONFIGS / "psychometric.yaml").designs.overall.models
    wide = loguniform(np.exp(-spread * 2.063), np.exp(spread * 2.063))  # 95% within 1.96 spreads
    estimates = np.tile([wide.mean(), *wide.interval(0.95), wide.std()], (1, 1, len(model.free), 1))
    aim = Precision({"threshold": 0.1}, frozenset({"threshold"}))
    margin = aim.margins(ModelObservers(model, 0, SimpleNamespace(estimates=estimates)))
    assert np.exp(-margin.item()) == pytest.approx(spread / 0.1, rel=0.01)
