"""Simulated observers' times, confidence and settings. All data here are simulated."""

import numpy as np
import pytest
from scipy import stats
from support import write_config

import psilab as api
from experiments.trials import manner
from experiments.trials.scales import Dial, Slider
from experiments.trials.settings import setting_for
from experiments.trials.trial import Question

HABITS = {"reacting_s": 0.3, "deciding_s": 0.5}
SHARES = (np.arange(2000) + 0.5) / 2000


@pytest.fixture
def sat(psilab, lab):
    """The main trials of one simulated subject in a shipped study."""

    def trials(shipped, observer, changes=None):
        config = write_config(lab, shipped, changes or {})
        psilab("run", config, "--subject", 1, "--no-display", "--observer", observer)
        return api.load_trials(config, "simulated").query("trial_type == 'main'")

    return trials


@pytest.mark.parametrize("support", [0.5, 0.8, 0.2, 0.99])
def test_the_mean_time_is_that_of_a_diffusion_with_the_same_accuracy(support):
    times = [manner.response_time(support, HABITS, (0.1, np.inf), True, share) for share in SHARES]
    pull = np.log(support / (1 - support)) / 2
    expected = np.tanh(pull) / pull if pull else 1  # Palmer, Huk and Shadlen (2005)
    assert np.mean(times) == pytest.approx(0.4 + 0.5 * expected, rel=0.005)


@pytest.mark.parametrize("window", [(0, 0.5), (0.2, 0.35)])
@pytest.mark.parametrize(("may_miss", "missed"), [(False, 0), (True, 0.25)])
def test_an_observer_hurries_for_a_short_deadline(window, may_miss, missed):
    times = np.array([manner.response_time(0.5, HABITS, window, may_miss, s) for s in SHARES])
    assert np.mean(times > window[1]) == missed
    assert (times.min() >= window[0], len(set(times))) == (True, len(times))


def test_a_long_deadline_changes_no_time():
    limited, free = (
        [manner.response_time(0.5, HABITS, (0, closes), True, share) for share in SHARES]
        for closes in (1.2, np.inf)
    )
    assert limited == free
    assert max(limited) > 1.2


def test_confidence_is_higher_when_right_unless_no_evidence_reaches_it():
    question = Question({"a": 3, "b": 1, "c": 2})

    def mean(support, m_ratio):
        return np.mean([manner.confidence(question, support, m_ratio, share) for share in SHARES])

    assert mean(0.8, 1) > mean(0.8, 0.5) > mean(0.8, 0) == mean(0.2, 0) > mean(0.2, 1) > 1


@pytest.mark.parametrize(
    ("scale", "code", "period", "response", "setting"),
    [
        (Dial(radius_deg=5), lambda a: (a - 350 + 180) % 360 - 180, 360, 25, 15),
        (Dial(radius_deg=5, high=180), lambda a: a - 20, 180, -40, 160),
        (Slider(low=0.1, high=10, log=True), lambda a: np.log(a / 2), None, 1, 2 * np.e),
        (Slider(low=0, high=100, step=5), lambda a: a / 10, None, 6.4, 65),
        (Slider(low=0, high=100), lambda a: a, None, 140, 100),
        (Slider(low=0, high=100), lambda a: max(a - 70, 0), None, 12, 82),
    ],
)
def test_a_setting_is_found_for_any_coding(scale, code, period, response, setting):
    assert setting_for(response, code, scale, period) == pytest.approx(setting, abs=0.01)


def test_hard_trials_take_longer_under_a_model_of_choices(sat):
    changes = {"tracks.psi": {"rule": "random", "stop": {"trials": 200}}}
    trials = sat("coherence", "weibull:threshold=0.1,slope=2,lapse=0", changes)
    hard = trials.response_time[trials.coherence < 0.05]
    easy = trials.response_time[trials.coherence > 0.3]
    assert hard.mean() > easy.mean() + 0.2
    assert trials.response_time.min() > 0.5 + 0.25  # the dots, and then the reaction


def test_dial_settings_scatter_about_the_target_as_the_model_says(sat):
    changes = {
        "tracks.main": {"rule": "constant", "stimuli": {"coherence": 0.4}, "stop": {"trials": 300}}
    }
    trials = sat("direction", "noisier:kappa=20,guess=0", changes)
    errors = np.angle(np.exp(1j * np.radians(trials.answer - trials.direction)))
    assert stats.kstest(errors, stats.vonmises(8).cdf).pvalue > 0.01


def test_the_plain_observer_has_its_accuracy_and_its_delay(sat):
    observer = 'plain:accuracy=0.8,deciding_s=0,reacting_s=0.3 if validity == "valid" else 0.4'
    trials = sat("cueing", observer, {"sessions.main.repeats": 50})
    assert trials.correct.mean() == pytest.approx(0.8, abs=0.06)
    times = trials.groupby("validity").response_time.unique().to_dict()
    assert {key: list(own) for key, own in times.items()} == {"valid": [0.3], "invalid": [0.4]}


def test_a_habit_below_zero_is_refused(psilab, lab):
    options = ("--subject", 1, "--no-display", "--observer", "plain:accuracy=1,reacting_s=-1")
    ran = psilab("run", write_config(lab, "cueing"), *options, status=1)
    assert "reacting_s is -1, below 0" in ran.err
