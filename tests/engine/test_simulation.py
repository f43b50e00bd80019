import numpy as np
import pytest
from scipy import stats
from support import CONFIGS
from support.designs import answer, noise_design

from engine import Normal, Parameter, Stop, Track
from engine.batch import Batch
from engine.inference.proportions import first_reaching, probability_calibration
from engine.simulation import Method, draw_observers, simulate
from experiments import load_study


@pytest.mark.parametrize("name", ["adaptive", "random", "table 1"])
def test_a_batch_makes_the_choices_of_live_tracks(name):
    full = name == "table 1"
    design = load_study(CONFIGS / "speed.yaml").design("adaptive") if full else noise_design(name)
    rng, seeds = np.random.default_rng(0), range(4)
    batch, tracks = Batch(design, seeds, 300), [Track(design, seed) for seed in seeds]
    for _ in range(300):
        rows = batch.choose()
        assert rows.tolist() == [track.choose() for track in tracks]
        # The first two follow Weber's law, which brings on near-ties.
        shown = [design.candidates[row] for row in rows]
        responses = [answer(rng, s, gamma=0.5 * (i > 1), beta=0.07) for i, s in enumerate(shown)]
        batch.tell(rows, np.array(responses))
        for track, stimulus, response in zip(tracks, shown, responses, strict=True):
            track.tell(stimulus, response)
    assert batch.log_evidence == pytest.approx(np.array([t.log_evidence for t in tracks]), abs=1e-3)


def test_the_batched_and_the_plain_path_agree():
    # A cap that is never reached changes nothing but the path taken.
    designs = [noise_design(stop=Stop(60), max_repeats=cap) for cap in (None, 1000)]
    truth = designs[0].models[2]
    values = draw_observers(truth.parameters, range(6), seed=1)
    fast, plain = (simulate(Method((d,), d), truth, values, range(6), 80, 1) for d in designs)
    assert np.array_equal(fast.stimuli, plain.stimuli)
    assert np.array_equal(fast.stopped_at, plain.stopped_at)
    assert fast.estimates == pytest.approx(plain.estimates, abs=1e-4)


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
