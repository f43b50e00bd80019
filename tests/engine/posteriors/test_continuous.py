"""Tracks on continuous answers, against brute force; and on choices that also have times."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import special, stats
from support.continuous import STUDIES, brute_force, design_of, linear, observer, ratios

from engine import Density, DesignError, ImpossibleResponseError, Stop, Track
from engine.posteriors.loading import kernel
from engine.simulation import Method, simulate
from engine.track import check_rule

BAYESIAN = ["adaptive", "psi", "psi-marginal", "joint"]
# Smaller than those of the benchmark, so that brute force is quick, but too large to be exact.
FOLLOWING = {
    "direction": STUDIES["direction"],
    "oblique": (
        {"target": np.arange(0, 360, 10.0)},
        [linear("bias", -15, 15, 11), ratios("kappa", 2, 400, 12), linear("guess", 0, 0.4, 4)],
        *STUDIES["oblique"][2:],
    ),
    "speed": (
        {"speed": np.geomspace(1, 30, 20)},
        [linear("gain", 0.6, 1.4, 11), ratios("weber", 0.03, 0.5, 9), ratios("floor", 0.03, 1, 5)],
        *STUDIES["speed"][2:],
    ),
}


def sat(design, trials, seed=0):
    track = Track(design, seed)
    answer = observer(design, np.random.default_rng(seed))
    for _ in range(trials):
        row = track.choose()
        track.tell(design.candidates[row], answer(row))
    return track


def on_particles(design, count=400):
    return design.varied(models=tuple(replace(model, particles=count) for model in design.models))


def assert_near_the_best(track, nodes=720):
    gains = brute_force(track, nodes, least=1e-6)
    assert gains[track.choose()] >= 0.99 * gains.max()
    assert track.information_gain() == pytest.approx(gains, abs=0.01 * gains.max())


@pytest.mark.parametrize("rule", BAYESIAN)
@pytest.mark.parametrize("study", FOLLOWING)
def test_each_choice_is_within_one_percent_of_the_best_by_brute_force(study, rule):
    design = design_of(*FOLLOWING[study], rule)
    for trials in (2, 60):
        assert_near_the_best(sat(design, trials, seed=trials), 900 if study == "speed" else 180)


@pytest.mark.parametrize("rule", ["adaptive", "psi"])
def test_particles_choose_as_well_and_replay_alike(rule):
    design = on_particles(design_of(*FOLLOWING["speed"], rule))
    live = sat(design, 25)
    assert_near_the_best(live)
    replay = Track(design)
    for stimulus, response in live.history:
        assert replay.ask() == stimulus
        replay.tell(stimulus, response)
    assert replay.result() == live.result()


def test_a_density_of_scipy_has_its_information_too():
    def skewed(speed, gain, weber):
        return stats.lognorm(weber, scale=gain * speed)

    def peaked(speed, gain, weber):
        return stats.laplace(gain * speed, weber * speed + 0.3)

    grids = [linear("gain", 0.8, 1.2, 5), ratios("weber", 0.1, 0.3, 4)]
    design = design_of({"speed": [1, 3, 10, 30]}, grids, [skewed, peaked], rule="joint")
    track = Track(design)
    for speed, estimate in ((3, 3.4), (30, 26.0), (1, 1.1)):
        track.tell({"speed": speed}, estimate)
    assert_near_the_best(track, nodes=4000)
    track.tell({"speed": 1}, -0.1)  # which the first model forbids
    assert track.model_probabilities == {"m0": 0, "m1": 1}
    assert np.isfinite(track.information_gain()[track.choose()])


@dataclass(frozen=True)
class Cardioid(Density):
    mean: np.ndarray
    depth: np.ndarray
    turn = 360.0

    def log_density(self, response):
        return np.log((1 + self.depth * np.cos(np.radians(response - self.mean))) / 360)

    def span(self):
        return -180.0, 180.0


def test_a_labs_own_density_on_a_circle_has_its_information_too():
    def model(target, bias, depth):
        return Cardioid(target + bias * np.sin(np.radians(target)), depth)

    grids = [linear("bias", -60, 60, 7), linear("depth", 0.2, 0.9, 4)]
    design = design_of({"target": [0, 30, 90, 170]}, grids, [model], rule="psi")
    assert_near_the_best(sat(design, 5))


def test_a_slow_change_over_many_stimuli_is_not_taken_for_none():
    grids = [ratios("weber", 0.1, 0.12, 3)]
    formulas = [
        "gaussian(speed, weber * speed)",
        "gaussian(speed, weber * speed + 0.0002 * speed**1.02)",
    ]
    assert_near_the_best(Track(design_of({"speed": np.geomspace(1, 30, 200)}, grids, formulas)))


def test_stimuli_that_only_shift_the_response_are_all_shown():
    stimuli, grids, formulas, _ = FOLLOWING["oblique"]
    track = sat(design_of(stimuli, grids, formulas[:1], rule="psi"), 60)
    assert len({stimulus["target"] for stimulus, _ in track.history}) > 22


def test_it_learns_from_the_exact_answer_on_the_grid_of_stimuli_and_off_it():
    design = design_of(*STUDIES["direction"])
    trials = [(0.1, 12.3), (0.8, -179.0), (0.33, 4.5), (0.4, 365.0)]
    track = Track(design)
    for coherence, error in trials:
        track.tell({"coherence": coherence}, error)
    kappa, guess = np.ix_(*(parameter.values for parameter in design.models[0].free))
    likelihood = np.prod(
        [
            (1 - guess) * stats.vonmises.pdf(np.radians(error), kappa * coherence) * np.pi / 180
            + guess / 360
            for coherence, error in trials
        ],
        axis=0,
    )
    assert track.log_evidence[0] == pytest.approx(np.log(likelihood.mean()), abs=1e-9)
    expected = (likelihood * kappa).sum() / likelihood.sum()
    assert track.posterior_of("m0").mean("kappa") == pytest.approx(expected)


@pytest.mark.parametrize("particles", [False, True])
def test_an_outlier_breaks_nothing(particles):
    design = design_of(*FOLLOWING["speed"], "joint", stop=Stop(100, bayes_factor=1e9))
    track = sat(on_particles(design) if particles else design, 5)
    track.tell(track.ask(), 1e5)
    with pytest.raises(ImpossibleResponseError, match="nowhere zero"):
        track.tell(track.ask(), 1e200)
    for response in (np.nan, "left", [1, 2]):
        with pytest.raises(DesignError):
            track.tell(track.ask(), response)
    track.tell(track.ask(), 3.0)
    assert track.trials == 8
    assert np.isfinite(track.information_gain()).all()
    assert sum(track.model_probabilities.values()) == pytest.approx(1)


def test_it_stops_at_a_bayes_factor_or_an_sd_and_heeds_a_cap_on_repeats():
    design = design_of(*STUDIES["direction"], stop=Stop(500, bayes_factor=10), max_repeats=1)
    track = sat(design, 60, seed=1)
    assert track.stopped_by == "bayes_factor"
    shown = [stimulus["coherence"] for stimulus, _ in track.history]
    assert np.diff(shown).all()
    design = design_of(*FOLLOWING["speed"], "psi", stop=Stop(500, posterior_sd={"gain": 0.1}))
    assert [sat(design, trials).stopped_by for trials in (0, 60)] == [None, "posterior_sd"]


@pytest.mark.parametrize("rule", ["random", "constant", "joint"])
def test_a_rule_can_be_checked_on_settings(rule):
    check_rule(design_of(*FOLLOWING["speed"], rule), trials=5)


def test_a_staircase_and_a_huge_grid_are_refused():
    with pytest.raises(DesignError, match="responses of 0 and 1, and model m0 describes a cont"):
        design_of(*STUDIES["direction"], "staircase")
    stimuli, grids, formulas, _ = FOLLOWING["oblique"]
    huge = [linear(grid.name, grid.low, grid.high, 150) for grid in grids]
    with pytest.raises(DesignError, match="too many for memory"):
        design_of(stimuli, huge, formulas).check()


def test_thinning_keeps_heavy_points_and_every_running_total():
    weights = np.random.default_rng(0).random(5000)
    weights[[7, 3000]] = 400, 900
    kept, shares, _ = kernel().thin(weights[None], np.zeros(1, np.int64), 100)
    weights /= weights.sum()
    assert len(kept) <= 100
    assert shares[np.isin(kept, [7, 3000])] == pytest.approx(weights[[7, 3000]])
    assert np.bincount(kept, shares, 5000).cumsum() == pytest.approx(weights.cumsum(), abs=0.01)


COHERENCES = {"coherence": [0.03, 0.06, 0.12, 0.25, 0.5]}
DIFFUSION = [ratios("k", 2, 40, 9), ratios("bound", 0.5, 3, 7), linear("delay", 0.1, 0.5, 9)]
TIMED = ["diffusion(k * coherence, bound, delay)"]


@pytest.mark.parametrize("rule", ["psi", "staircase", "constant"])
def test_a_track_learns_from_the_choice_and_never_from_its_time(rule):
    design = design_of(COHERENCES, DIFFUSION, TIMED, rule=rule)
    plain = design_of(
        COHERENCES, DIFFUSION[:2], ["1 / (1 + exp(-k * coherence * bound))"], rule=rule
    )
    timed, hasty, untimed, of_choices = Track(design), Track(design), Track(design), Track(plain)
    rng = np.random.default_rng(0)
    for choice in (rng.random(30) < 0.8).astype(int).tolist():
        stimulus = of_choices.ask()
        responses = [[choice, 0.6 + rng.random()], [choice, 0.01], choice, choice]
        for track, response in zip([timed, hasty, untimed, of_choices], responses, strict=True):
            assert track.ask() == stimulus
            track.tell(stimulus, response)
    assert timed.result() == hasty.result() == untimed.result()
    assert timed.result().keys() == of_choices.result().keys()
    assert timed.result()["k"] == pytest.approx(of_choices.result()["k"])


def test_a_track_cannot_aim_at_a_delay():
    with pytest.raises(DesignError, match="delay affects only response times"):
        design_of(COHERENCES, DIFFUSION, TIMED, ("delay",), "psi-marginal")


def test_six_parameters_of_a_diffusion_take_little_memory():
    ranges = {"k": (2, 40), "bound": (0.5, 3), "delay": (0.1, 0.5)}
    ranges |= {"start": (0.3, 0.7), "spread": (0, 2), "lapse": (0, 0.05)}
    grids = [linear(name, *ends, 21) for name, ends in ranges.items()]
    formula = "diffusion(k * coherence, bound, delay, start, spread, lapse)"
    design = design_of(COHERENCES, grids, [formula], rule="constant")
    design.check()
    assert design.memory_bytes() < 1e6
    assert sat(design, 5).result().keys() >= {"k", "start"}


def test_a_simulation_weighs_the_times_that_its_track_leaves_out():
    design = design_of(COHERENCES, DIFFUSION, TIMED, rule="staircase", stop=Stop(60, reversals=3))
    values = {"k": np.array([12.0]), "bound": np.array([1.2]), "delay": np.array([0.4])}
    runs = simulate(Method.of(design), design.models[0], values, [0], 60, 0, estimate_at=[60])
    assert runs.responses.shape == (1, 60, 2)
    assert runs.stopped_at[0] < 60
    delay, _, _, sd = runs.estimates[0, 0, 2]
    assert delay == pytest.approx(0.4, abs=0.03) and sd < 0.03
    assert runs.responses[0, :, 0].mean() == pytest.approx(
        special.expit(12 * 1.2 * runs.stimuli[0, :, 0]).mean(), abs=0.15
    )
