from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support.designs import model_of, noise_design

from engine import Candidates, Design, Normal, Parameter, Stop, Track
from engine.arrays import derive_seed
from engine.inference.proportions import first_reaching, probability_calibration
from engine.models.functions import normal
from engine.rules import RULES
from engine.rules.staircase import Staircase
from engine.simulation import Method, draw_observers, simulate


@pytest.mark.parametrize("particles", [None, 300])
@pytest.mark.parametrize("rule", [name for name in RULES if name != "surface"])
def test_a_simulated_observer_is_shown_what_a_live_track_shows(rule, particles):
    design = noise_design("psi-marginal", targets=("beta",), stop=Stop(30))
    models = tuple(replace(model, particles=particles) for model in design.models)
    design, truth = design.varied(models=models).with_rule(RULES[rule]), models[2]
    values = draw_observers(truth.parameters, range(3, 5), seed=1)
    runs = simulate(Method.of(design), truth, values, range(3, 5), 40, 1, estimate_at=[10, 40])
    live = Track(design, derive_seed(1, 1, 4))
    for stimulus, response in zip(runs.stimuli[1], runs.responses[1], strict=True):
        assert list(live.ask().values()) == stimulus.tolist()
        live.tell(live.ask(), response)
    assert runs.stopped_at.tolist() == [30, 30]
    assert runs.log_evidence[1, -1].tolist() == live.log_evidence.tolist()
    assert runs.estimates[1, 1, 1, 0] == live.posteriors[truth.name].mean("beta")


@pytest.mark.parametrize(
    ("keys", "chance"),
    [
        ({"down": 1}, 0.5),
        ({"down": 2}, 0.7071),
        ({"down": 3}, 0.7937),
        ({"down": 1, "up": 2}, 0.2929),
        ({"down": 1, "step_up": 3}, 0.75),
    ],
)
def test_a_staircase_aims_at_levitts_level_and_gets_there(keys, chance):
    truth = model_of(normal, ["x"], {"mu": 0.3, "sigma": 1})
    design = Design(
        Candidates({"x": np.linspace(-3, 3, 121)}), (truth,), Staircase(**keys, start=0)
    )
    values = draw_observers(truth.parameters, range(4), 0)
    runs = simulate(Method.of(design), truth, values, range(4), 1000, 0, [1, 1000])
    level = stats.norm.ppf(chance, 0.3)
    assert runs.rule_aims == pytest.approx([level] * 4, abs=0.002)
    assert np.isnan(runs.rule_estimates[:, 0]).all()
    assert runs.rule_estimates[:, 1].mean() == pytest.approx(level, abs=0.08)


def test_observers_come_from_the_continuous_distribution():
    grid = np.linspace(0, 2, 3)
    stated = [
        Parameter("a", grid),
        Parameter("b", grid, Normal(0.5, 0.5)),
        Parameter("c", grid[1:2]),
    ]
    values = draw_observers(stated, range(1500), seed=0)
    assert stats.kstest(values["a"], stats.uniform(0, 2).cdf).pvalue > 0.01
    assert stats.kstest(values["b"], stats.truncnorm(-1, 3, 0.5, 0.5).cdf).pvalue > 0.01
    assert set(values["c"]) == {1}
    assert draw_observers(stated, range(7, 8), seed=0)["b"] == values["b"][7]


def test_proportions():
    assert first_reaching(np.array([10, 20, 30, 40]), np.array([0.9, 0.7, 0.8, 0.9]), 0.8) == 30
    (band,) = probability_calibration(np.tile([0.995, 0.005], (100, 1)), np.arange(100) < 10)
    assert (band.verdicts, band.wrong, band.overconfident) == (100, 10, True)
