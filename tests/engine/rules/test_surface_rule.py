import numpy as np
import pytest
from scipy.special import ndtr

from engine import Candidates, Design, DesignError, Stop, Track, TrackKeyError
from engine.rules.surface import Surface
from engine.track import check_rule

CONTRASTS = np.geomspace(0.001, 1, 41)
PLACES = np.linspace(0, 1, 15)
SIDES = {"side": ["left", "right"]}


def design(others, labels=None, balanced=(), **keys):
    candidates = Candidates({"contrast": CONTRASTS, **others}, labels, ["contrast"])
    rule = Surface(**{"along": "contrast", "guess": 0.5} | keys)
    return Design(candidates, (), rule, stop=Stop(500), balanced=balanced)


def run(design, log_threshold, trials, seed=0, slope=5):
    """An observer who is right on 75% of trials at the threshold."""
    track = Track(design, seed)
    rng = np.random.default_rng(seed)
    shown = []
    for _ in range(trials):
        shown.append(stimulus := track.ask())
        above = np.log10(stimulus["contrast"]) - log_threshold(stimulus)
        track.tell(stimulus, int(rng.random() < 0.5 + 0.5 * ndtr(slope * above)))
    return track, shown


@pytest.mark.parametrize("others", [0, 1, 2, 5])
def test_a_replay_makes_the_same_choices(others):
    check_rule(design({f"d{i}": PLACES for i in range(others)}), trials=12)


def test_bands_cover_a_notched_curve_and_chosen_trials_beat_random_ones():
    def truth(stimulus):
        return -2 + stimulus["x"] + 0.5 * np.exp(-0.5 * ((stimulus["x"] - 0.4) / 0.1) ** 2)

    points = {"x": np.linspace(0, 1, 23)}
    covered = []
    errors = []
    random_errors = []
    for seed in range(6):
        track, _ = run(design({"x": PLACES}), truth, 150, seed)
        estimate, low, high = np.log10(track.thresholds(points))
        covered.append((low < truth(points)) & (truth(points) < high))
        errors.append(estimate - truth(points))
        unchosen = Track(track.design)
        for stimulus, response in run(
            Design(track.design.candidates, (), "random"), truth, 150, seed
        )[0].history:
            unchosen.tell(stimulus, response)
        random_errors.append(np.log10(unchosen.thresholds(points)[0]) - truth(points))
    assert np.mean(covered) > 0.88
    assert np.mean(np.square(errors)) < min(0.16**2, 0.6 * np.mean(np.square(random_errors)))


def test_it_finds_the_one_dimension_that_matters_among_thirty_million_stimuli():
    wide = design({f"d{i}": PLACES for i in range(5)})
    places = {f"d{i}": 0.5 for i in range(5)} | {"d3": [0.1, 0.9]}
    # One run's error has an SD of about 0.11, so one run in four would miss this bound.
    tracks = [run(wide, lambda stimulus: -2 + stimulus["d3"], 200, seed)[0] for seed in range(5)]
    estimates = np.log10([track.thresholds(places)[0] for track in tracks])
    assert estimates.mean(axis=0) == pytest.approx([-1.9, -1.1], abs=0.2)


def test_it_suits_its_choice_to_a_balanced_dimension():
    sided = design({"side": [0, 1]}, SIDES, balanced=("side",))
    _, shown = run(sided, lambda stimulus: {"left": -2.2, "right": -0.8}[stimulus["side"]], 120)
    for side, truth in (("left", -2.2), ("right", -0.8)):
        late = [each["contrast"] for each in shown[60:] if each["side"] == side]
        assert len(late) == 30
        assert np.log10(np.median(late)) == pytest.approx(truth, abs=0.3)


def test_a_dimension_that_is_left_out_is_drawn_at_random_and_the_methods_say_so():
    pooled = design({"x": PLACES, "side": [0, 1]}, SIDES, over=["x"])
    track, shown = run(pooled, lambda stimulus: -1.5, 80)
    assert 25 < sum(each["side"] == "left" for each in shown) < 55
    assert "pooled over side" in " ".join(track.rule.details(pooled.candidates))


def test_performance_may_be_declared_to_fall():
    track, _ = run(design({}, falling=True), lambda stimulus: -1, 80, slope=-5)
    low, high = track.result()["surface_threshold_95"]
    assert 0.05 < low < 0.1 < high < 0.2


@pytest.mark.parametrize(("truth", "key"), [(2, "share_above_range"), (-5, "share_below_range")])
def test_a_threshold_outside_the_range_is_reported_and_not_clipped(truth, key):
    result = run(design({}), lambda stimulus: truth, 60)[0].result()
    assert result[key] == 1
    assert not 0.001 <= result["surface_threshold"] <= 1


@pytest.mark.parametrize("seed", range(4))
def test_performance_that_falls_undeclared_puts_the_threshold_out_of_range(seed):
    result = run(design({}), lambda stimulus: -1.5, 100, seed, slope=-5)[0].result()
    assert result.keys() & {"share_above_range", "share_below_range"}


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ({"along": "size"}, "along"),
        ({"along": "side"}, "along"),
        ({"along": "fixed"}, "along"),
        ({"over": ["contrast"]}, "over"),
        ({"over": ["fixed"]}, "over"),
        ({"guess": 1}, "guess"),
        ({"level": 0.5}, "level"),
        ({"level": 75}, "level"),
    ],
)
def test_a_wrong_key_is_named(keys, key):
    with pytest.raises(TrackKeyError) as caught:
        design({"side": [0, 1], "fixed": [3]}, SIDES, **keys)
    assert caught.value.key == key


def test_seven_dimensions_are_refused():
    with pytest.raises(TrackKeyError, match="at most 6 dimensions"):
        design({f"d{i}": PLACES for i in range(6)})


def test_a_stimulus_that_has_no_logarithm_leaves_the_track_as_it_was():
    track = Track(design({"x": PLACES}))
    before = track.result()
    with pytest.raises(DesignError, match="logarithmic"):
        track.tell({"contrast": 0, "x": 0.5}, 1)
    assert track.result() == before
