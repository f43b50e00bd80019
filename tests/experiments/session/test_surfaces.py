"""Surface tracks in configs, sessions and scripts."""

import subprocess
import sys

import numpy as np
import pytest
from support import environment, events, write_config, write_monitor

from engine import Candidates, DesignError
from engine.models.formulas import Formula
from experiments import load_study
from experiments.errors import UserError
from experiments.loop import TrackLoop
from experiments.presentation.live import result_lines
from experiments.session.planning import example_plans
from experiments.session.sampling import sampled_rows
from experiments.session.tracks import TrackOrder
from experiments.storage.headers import Row

OBSERVER = "weibull:threshold=0.01*eccentricity,slope=3,guess=0.5,lapse=0.01"
NO_DISPLAY = {"trial": None, "background_cd_m2": None, "breaks": None, "text": None}
SHORT = {"tracks.field.stop.trials": 25, "sessions.main.catch.every": 10}
TEN = {"from": 0, "to": 9, "steps": 10}


def six_dimensions(**gabor):
    """37 × 11 × 6 × 1,000 stimuli."""
    shown = {
        "x_deg": "side * eccentricity",
        "y_deg": "a / 2",
        "size_deg": "1 + b / 5",
        "frequency_c_deg": "spatial_frequency + c / 9",
        "speed_deg_s": "temporal_frequency / 2",
        "orientation_deg": "direction",
        "contrast": "contrast",
    }
    phases = [{"seconds": 0.1, "show": [{"gabor": shown | gabor}]}]
    return {f"stimuli.{name}": TEN for name in "abc"} | {"trial.phases": phases}


def test_the_live_view_gives_no_thresholds_before_the_first_trial(lab):
    track = load_study(write_config(lab, "surface")).track("field", seed=1)
    assert "thresholds" not in result_lines({"field": track.rule.result()})[0]
    for _ in range(5):
        track.tell(track.ask(), 1)
    assert "thresholds" in result_lines({"field": track.rule.result()})[0]


def test_rows_are_numbered_alike_whether_or_not_they_are_listed():
    rng = np.random.default_rng(0)
    for _ in range(20):
        levels = {name: np.sort(rng.random(rng.integers(1, 6))) for name in "wxyz"}
        candidates = Candidates(levels)
        mesh = np.meshgrid(*levels.values(), indexing="ij")
        row = int(rng.integers(len(candidates)))
        expected = {name: values.ravel()[row] for name, values in zip(levels, mesh, strict=True)}
        assert candidates[row] == candidates.shown[row] == expected
        assert candidates.find(expected) == row
    huge = Candidates({name: np.arange(100.0) for name in "uvwxyz"})
    assert list(huge[123456789012].values()) == [12, 34, 56, 78, 90, 12]
    with pytest.raises(DesignError, match="1,000,000,000,000 combinations"):
        _ = huge.columns


def test_a_sample_has_every_level_and_the_extremes_that_listing_would_find():
    rng = np.random.default_rng(1)
    candidates = Candidates({name: np.linspace(0, 1, 17) for name in "wxyz"})
    for _ in range(5):
        p, q, r = rng.uniform(2, 30, 3)
        formula = Formula(f"sin({p} * wave) * cos({q} * y) + sign * sin({r} * z * x)")
        derived = {"wave": Formula("w * x")}
        rows = sampled_rows(candidates, [formula], derived, [{"sign": 1}, {"sign": -1}])
        columns = candidates.columns | {"wave": candidates.columns["w"] * candidates.columns["x"]}
        for sign in (1, -1):
            values = formula(columns | {"sign": sign})
            assert (values[rows].min(), values[rows].max()) == (values.min(), values.max())
        assert len(rows) < 3000
        assert all(len(set(levels)) == 17 for levels in candidates.at(np.array(rows)).values())


def test_check_finds_one_bad_stimulus_inside_a_grid_of_millions_and_declares_its_sample(
    psilab, lab
):
    monitor = ("--monitor", write_monitor(lab))
    small = {"trial.vary.side": [1], "sessions.main": {"tracks": ["field"]}}
    ran = psilab("check", write_config(lab, "surface", six_dimensions(), small), *monitor, "--json")
    assert ran.json["sampled"] == {"field": 2_442_000}
    assert "2,442,000 stimuli, too many to check one by one" in ran.err
    spike = (
        "30 if a == 3 and b == 7 and c == 4 and eccentricity == 6 and 4 < temporal_frequency < 5"
    )
    config = write_config(lab, "surface", six_dimensions(y_deg=f"{spike} else 0"), small)
    assert "the stimuli" in psilab("check", config, *monitor, status=1).err


@pytest.mark.parametrize(
    ("changes", "key", "message"),
    [
        ({"tracks.field.along": "contrats"}, "along", "use contrast"),
        ({"tracks.field.level": 0.4}, "level", "above the guess rate"),
        (
            {"tracks.field.stop.band_ratio": 2, "stimuli.contrast.log": False},
            "band_ratio",
            "linear",
        ),
        ({"trial.vary.contrast": [0.1], "stimuli.contrast": [0.1, 0.2]}, "", "contrast"),
        ({"responses": 3}, "rule", "responses of 0 and 1"),
        ({"sessions.main.days": 2, "sessions.main.posterior": "carried"}, "posterior", "afresh"),
        (
            {"tracks.field": {"rule": "random", "stop": {"trials": 5, "band_width": 1}}},
            "band_width",
            "no band",
        ),
        *(
            (
                six_dimensions() | {"tracks.field": {"rule": rule, "stop": {"trials": 5}}},
                "field",
                "between 1 and 100,000, or the rule surface",
            )
            for rule in ("random", "constant")
        ),
        (
            six_dimensions() | {"models.flat": {"formula": "0.5"}},
            "",
            "between 1 and 100,000, since the model",
        ),
    ],
)
def test_a_wrong_key_is_refused_with_its_line(psilab, lab, changes, key, message):
    config = write_config(lab, "surface", changes)
    error = psilab("check", config, status=1).err
    assert message in error
    line = int(error.partition("surface.yaml")[2].strip(":, line").split(":")[0])
    assert key in config.read_text("utf-8").splitlines()[line - 1]


def test_a_guess_rate_that_is_not_chance_is_warned_of(psilab, lab):
    changes = {"tracks.field.guess": 0.25, "stimuli.contrast.steps": 3}
    assert "chance is usually 0.5" in psilab("check", write_config(lab, "surface", changes)).err


def test_a_session_in_six_dimensions_goes_on_from_all_its_main_trials(psilab, lab):
    small = {"trial.vary.side": [1], "tracks.field.stop.band_ratio": 1.5}
    config = write_config(lab, "surface", six_dimensions(), SHORT, small)
    options = ("--observer", OBSERVER, "--no-display", "--seed", 3, "--json")
    psilab("run", config, "--subject", 1, *options, "--stop-after", 20)
    resumed = psilab("run", config, "--subject", 1, *options)
    assert resumed.json["finished"]
    assert set(events(lab).sitting) == {1, 2}
    assert {"practice", "warm_up", "catch", "main"} == set(events(lab).trial_type)
    assert {"threshold_range", "band_ratio"} <= resumed.json["result"]["field"].keys()
    assert "-fold" in resumed.err
    # What the record's main trials give a fresh track is what the resumed one ended with.
    track = load_study(config).track("field")
    for row in events(lab).query("trial_type == 'main'").to_dict("records"):
        track.tell(
            {name: row[name] for name in track.design.candidates.dimensions}, row["response"]
        )
    assert track.result()["band_ratio"] == pytest.approx(
        resumed.json["result"]["field"]["band_ratio"], rel=1e-4
    )


SCRIPT = """
import os, sys
from experiments.loop import TrackLoop

trials = TrackLoop("configs/surface.yaml", "1", seed=5)
for trial in trials:
    if trials.thisN == 12:
        os.kill(os.getpid(), 9)
    trials.addResponse(trial["contrast"] > 0.01 * trial["eccentricity"])
"""


def test_a_script_that_is_killed_goes_on_with_the_same_stimuli_and_thresholds(lab):
    changes = {"sessions.main": {"tracks": ["field"]}, "tracks.field.stop.trials": 60}
    config = write_config(lab, "surface", NO_DISPLAY, changes)
    assert subprocess.run([sys.executable, "-c", SCRIPT], env=environment(lab)).returncode
    sittings = []
    for data in (None, "whole"):
        trials = TrackLoop(config, "1", seed=5, data=data)
        shown = []
        for trial in trials:
            shown.append(trial)
            trials.addResponse(trial["contrast"] > 0.01 * trial["eccentricity"])
        places = {"eccentricity": [[3.3], [11]], "temporal_frequency": [2, 5, 7.7]}
        sittings.append((shown, np.array(trials.thresholds(places))))
    (resumed, found), (whole, expected) = sittings
    assert resumed == whole[12:]
    assert (found.shape, (found == expected).all()) == ((3, 2, 3), True)
    assert found[0] == pytest.approx(np.tile([[0.033], [0.11]], 3), rel=0.6)


def test_a_script_cannot_record_a_stimulus_that_the_surface_could_not_learn_from(lab):
    trials = TrackLoop(write_config(lab, "surface", NO_DISPLAY), "1")
    next(trials)
    with pytest.raises(UserError, match="contrast must be above 0"):
        trials.addResponse(1, contrast=0)
    with pytest.raises(UserError, match="say which surface"):
        trials.thresholds({}, track="other")
    trials.close()


@pytest.mark.parametrize("key", ["band_ratio", "band_width"])
def test_a_track_stops_as_soon_as_its_band_is_as_narrow_as_stated(lab, key):
    limit = {"band_ratio": 3, "band_width": 0.1}[key]
    changes = {"stimuli.temporal_frequency": 4, "tracks.field.stop": {"trials": 300, key: limit}}
    study = load_study(write_config(lab, "surface", changes))
    track = study.track("field")
    sizes = []
    while not track.finished:
        stimulus = track.ask()
        track.tell(stimulus, int(stimulus["contrast"] > 0.01 * stimulus["eccentricity"]))
        _, low, high = track.thresholds({"eccentricity": [2, 4, 6, 8, 10, 12]})
        sizes.append(np.prod(high / low) ** (1 / 6) if key == "band_ratio" else np.mean(high - low))
    assert (track.stopped_by, sizes[-1] <= limit < min(sizes[:-1])) == (key, True)
    (plan,) = example_plans(study)
    assert "95% credible band was on average" in TrackOrder(plan, {}).description()


def test_a_stimulus_that_could_not_be_shown_is_not_asked_for_again(lab):
    changes = {"sessions.main": {"tracks": ["field"]}}
    (plan,) = example_plans(load_study(write_config(lab, "surface", six_dimensions(), changes)))
    order = TrackOrder(plan, {})
    first = order.next_trial(1)
    row = dict.fromkeys(Row.__annotations__) | first | {"valid": 0}
    order.learn(Row.of(row | {"invalid_reason": "missed"}))
    assert order.next_trial(2) == first
    order.learn(Row.of(row | {"invalid_reason": "unshowable"}))
    assert order.next_trial(3) != first


def test_a_later_session_takes_a_threshold_that_was_measured_with_no_model(psilab, lab):
    wanted = {"session": "main", "estimate": "surface_threshold"}
    changes = {
        "stimuli.temporal_frequency": 4,
        "stimuli.eccentricity": 5,
        "tracks.field.stop.trials": 40,
        "tracks.fixed": {"rule": "constant", "stop": {"trials": 3}},
        "sessions.later": {"tracks": ["fixed"], "values": {"contrast": wanted}},
    }
    config = write_config(lab, "surface", changes)
    arguments = ("run", config, "--subject", 1, "--observer", OBSERVER, "--no-display", "--json")
    found = psilab(*arguments, "--seed", 1).json["result"]["field"]["surface_threshold"]
    psilab(*arguments)
    assert found == pytest.approx(0.045, rel=0.5)
    assert list(events(lab, session="later").contrast) == pytest.approx([found] * 3, rel=1e-4)
