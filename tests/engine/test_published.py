"""Runs and fits that other people published."""

import json

import numpy as np
import pytest
from scipy.special import ndtri
from support import outside_data
from support.designs import model_of

from engine import Candidates, Design, Observations, Track
from engine.inference.fitting import fit
from engine.models.functions import normal, weibull_db

_NAMES = {
    "intensity": "x",
    "lower_asymptote": "guess",
    "lapse_rate": "lapse",
    "mean": "mu",
    "sd": "sigma",
}


def sensitivity(contrast, spatial_freq, min_thresh, c0, cf, slope, guess, lapse):
    threshold = np.maximum(min_thresh, c0 + cf * spatial_freq)
    return weibull_db(contrast, threshold, slope, lapse, guess)


def renamed(grids):
    return {_NAMES.get(name, name): np.array(values, float) for name, values in grids.items()}


def design_of(run, function, rule, targets=()):
    stimuli = renamed(run["stimulus_grid"])
    model = model_of(function, stimuli, renamed(run["parameter_grid"]))
    return Design(Candidates(stimuli), (model,), rule, targets)


def follow(track, stimuli, responses):
    """Returns the trials on which the track preferred another stimulus of equal gain."""
    ties = []
    for trial, response in enumerate(responses):
        published = {name: values[trial] for name, values in stimuli.items()}
        if track.ask() != published:
            gains, candidates = track.information_gain(), track.design.candidates
            row = next(row for row in range(len(candidates)) if candidates[row] == published)
            assert gains[row] == pytest.approx(gains.max(), rel=1e-9), f"trial {trial + 1}"
            ties.append(trial + 1)
        track.tell(published, response)
    return ties


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("ex1_threshold", weibull_db),
        ("ex2_threshold_slope_lapse", weibull_db),
        ("ex3_mean_sd_lapse", normal),
        ("ex4_csf", sensitivity),
    ],
)
def test_watson_2017(name, function):
    run = json.loads(outside_data(f"adaptive/watson2017_{name}.json").read_text())
    track = Track(design_of(run, function, "psi"))
    assert len(follow(track, renamed(run["expected_stimuli"]), run["responses"])) <= 2
    assert track.leading_posterior.mode() == renamed(run["expected_joint_mode"])


@pytest.mark.parametrize("kind", ["marginal", "joint"])
def test_mquestplus(kind):
    study = json.loads(outside_data("adaptive/mquestplus_psi_marginal.json").read_text())
    rule = ("psi-marginal", ("threshold",)) if kind == "marginal" else ("psi",)
    design, total, ties = design_of(study, weibull_db, *rule), 0, []
    for run in study["runs"]:
        track = Track(design)
        ties += follow(track, {"x": run[kind]["stimuli"]}, run[kind]["responses"])
        total += track.leading_posterior.mean("threshold")
    assert len(ties) < 10  # of 3,200 trials
    assert total == pytest.approx(
        study["expected_sum_of_posterior_mean_thresholds"][kind], abs=1e-3
    )


def test_palamedes_thresholds():
    study = json.loads(outside_data("fits/palamedes_lightness_72fits.json").read_text())
    model = model_of(normal, ["x"], {"mu": [0.3, 0.5], "sigma": [0.001, 0.5], "lapse": [0, 0.05]})
    different = {}
    for curve in study["fits"]:
        counts = np.column_stack([study["n_per_level"] - np.array(curve["k"]), curve["k"]])
        best = fit(model, Observations.from_counts({"x": np.array(study["levels"])}, counts))
        sigma, lapse = best.parameters["sigma"], best.parameters["lapse"]
        threshold = sigma * ndtri((0.7602 - lapse) / (1 - 2 * lapse))
        if abs(threshold - curve["published_threshold"]) > 1e-4:
            different[curve["subject"], curve["covariance"], curve["acquisition"]] = threshold
    assert different == {("CNSU_0004", 0.1, 1): pytest.approx(0.0253, abs=1e-4)}
