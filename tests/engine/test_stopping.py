"""A stop at a Bayes factor, against evidence integrated on a fine grid."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm
from support.designs import model_of

from engine import Candidates, Design, Stop, Track
from engine.models.functions import normal
from engine.simulation import Method, simulate

LINE = Candidates({"x": np.linspace(-2, 2, 9)})
FINE = np.linspace(-2, 2, 4001)
FACTOR = 10


def coarse_design(rule="random"):
    """No value of the grid is near a bias of 0.5, so the grid wrongly favours having none."""
    unbiased = model_of(normal, ["x"], {"mu": 0, "sigma": 1}, "unbiased")
    biased = model_of(normal, ["x"], {"mu": [-2, 2], "sigma": 1}, "biased")
    return Design(LINE, (unbiased, biased), rule, stop=Stop(400, FACTOR))


def true_log_factors(history):
    """Of biased over unbiased, after each trial."""
    signs = np.array([[2 * response - 1] for _, response in history])
    x = np.array([[stimulus["x"]] for stimulus, _ in history])
    logs = norm.logcdf(signs * (x - FINE)).cumsum(axis=0)
    return logsumexp(logs, axis=1) - np.log(len(FINE)) - logs[:, len(FINE) // 2]


def sit(track, mu, seed):
    rng, overruled = np.random.default_rng(seed), 0
    while not track.finished:
        overruled += np.ptp(track.log_evidence) >= np.log(FACTOR)
        stimulus = track.ask()
        track.tell(stimulus, int(rng.random() < norm.cdf(stimulus["x"] - mu)))
    return overruled


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("mu", "sign"), [(0, -1), (1.8, 1)])
def test_a_track_stops_once_the_continuous_evidence_agrees(mu, sign, seed):
    track = Track(coarse_design(), seed)
    sit(track, mu, seed)
    leads = sign * true_log_factors(track.history)
    assert leads[-1] > np.log(FACTOR) - 0.2
    assert track.stopped_by == "bayes_factor" or leads[-1] < np.log(FACTOR)
    assert leads[:-1].max() < np.log(FACTOR) + 0.2 or mu  # there the grid is the later to agree


def test_a_grid_that_is_sure_of_the_wrong_model_stops_nothing():
    track = Track(coarse_design())
    assert sit(track, 0.5, seed=1) > 300
    assert track.model_probabilities["unbiased"] > 0.999
    assert true_log_factors(track.history)[-1] > np.log(FACTOR)
    assert track.stopped_by == "trials"


def test_a_replay_stops_at_the_same_trial_however_often_it_looks():
    live = Track(design := coarse_design("adaptive"), 3)
    assert sit(live, 0, seed=3) > 0
    for trials in (live.trials - 1, live.trials):
        replay = Track(design, 3)
        for stimulus, response in live.history[:trials]:
            replay.tell(stimulus, response)
        assert replay.finished == (trials == live.trials)


def test_a_track_that_stopped_on_the_grid_alone_is_replayed_and_goes_on():
    """Records from before the continuous evidence counted end early, and others may run past."""
    design, rng = coarse_design("adaptive"), np.random.default_rng(1)
    recorded, replay = Track(design.varied(stop=Stop()), 3), Track(design, 3)
    while np.ptp(recorded.log_evidence) < np.log(FACTOR):
        recorded.tell(stimulus := recorded.ask(), int(rng.random() < norm.cdf(stimulus["x"] - 0.5)))
    for trial in recorded.history:
        replay.tell(*trial)
    assert (replay.finished, replay.trials_left) == (False, 400 - recorded.trials)
    assert replay.ask() == recorded.ask()
    for track in (recorded, replay):
        track.tell({"x": 0}, 1, times=450)
    assert (replay.finished, replay.trials_left) == (True, 0)
    assert replay.model_probabilities == recorded.model_probabilities


def test_simulated_observers_stop_by_the_same_rule():
    design = coarse_design()
    values = {"mu": np.zeros(4), "sigma": np.ones(4)}
    runs = simulate(Method((design,), design), design.models[0], values, range(4), 250, seed=0)
    for stimuli, responses, last in zip(runs.stimuli, runs.responses, runs.stopped_at, strict=True):
        history = [({"x": x}, r) for (x,), r in zip(stimuli, responses, strict=True)]
        leads = -true_log_factors(history)[:last]
        assert leads[:-1].max() < np.log(FACTOR) + 0.2
        assert leads[-1] > np.log(FACTOR) - 0.2
