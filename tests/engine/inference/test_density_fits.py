"""Posteriors and checks of densities, on trials that were simulated with no code of psilab's."""

import numpy as np
import pytest
from scipy import optimize, stats
from support import densities

from engine.group.chains import SubjectTrials
from engine.group.hierarchy import sample_hierarchy
from engine.inference.comparison import compare
from engine.inference.fitting import fit
from engine.inference.goodness_of_fit import excess_error, goodness_of_fit
from engine.inference.score_tests import DensityScores
from experiments import load_study

HUES = ({"target": densities.TARGETS}, "von_mises(target + bias, kappa, guess)")
DIRECTIONS = ({"coherence": densities.COHERENCES}, "von_mises(0, kappa * coherence, guess)")
SPEEDS = ({"speed": densities.SPEEDS}, "gaussian(gain * speed, weber * speed)")
DECISIONS = ({"coherence": densities.SIGNED}, "diffusion(k * coherence, bound, delay)")
CASES = {
    "von Mises": (DIRECTIONS, densities.directions, {"kappa": 40, "guess": 0.1}),
    "Gaussian": (SPEEDS, densities.speeds, {"gain": 0.9, "weber": 0.2}),
    "diffusion": (DECISIONS, densities.decisions, {"k": 10, "bound": 1.5, "delay": 0.3}),
}
pytestmark = pytest.mark.usefixtures("lab")


def design_of(stimuli, formula):
    return load_study(densities.config(stimuli, only=formula)).designs.overall


def observed(design, table):
    stimuli = {name: table[name].to_numpy(float) for name in design.candidates.columns}
    responses = table[list(design.likelihood.columns)].to_numpy(float).squeeze()
    return design.likelihood.observations(stimuli, responses)


@pytest.mark.parametrize("seed", range(6))
def test_runs_keep_every_trial_however_stimuli_and_responses_repeat(seed):
    rng = np.random.default_rng(seed)
    design = design_of(*SPEEDS)
    speed = rng.geometric(0.9**seed / 2, 150).astype(float)
    response = rng.normal(speed, 0.3 * speed).round(seed)
    data = design.likelihood.observations({"speed": speed}, response)
    points = {"gain": rng.uniform(0.5, 1.5, 4), "weber": rng.uniform(0.1, 0.5, 4)}
    plain = stats.norm.logpdf(response, *(np.outer(each, speed) for each in points.values()))
    assert design.models[0].log_likelihood(data, points) == pytest.approx(plain.sum(axis=1))
    runs, terms = data.runs
    assert runs.responses[runs.terms.rows, runs.terms.outcomes, 0][terms] == pytest.approx(response)


def test_the_posterior_and_evidence_are_those_of_a_plain_fine_grid():
    table = densities.directions(np.random.default_rng(0), 60)
    design = design_of(*DIRECTIONS)
    found = compare(design, observed(design, table))["only"]
    middles = (np.arange(120) + 0.5) / 120
    kappa = 2 * 200**middles
    guess = 0.4 * middles[:, None, None]
    aimed = stats.vonmises.pdf(np.radians(table.response), np.outer(kappa, table.coherence))
    likelihood = ((1 - guess) * np.radians(aimed) + guess / 360).prod(axis=-1)
    assert found.log_evidence == pytest.approx(np.log(likelihood.mean()), abs=0.05)
    below = (likelihood.sum(axis=0).cumsum() - likelihood.sum(axis=0) / 2) / likelihood.sum()
    ends = np.interp([0.5, 0.025, 0.975], below, kappa)
    assert found.estimates["kappa"][:3] == pytest.approx(ends, rel=0.04)


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_the_truth_and_a_true_model_passes_its_checks(case):
    model_keys, simulate, truth = CASES[case]
    design = design_of(*model_keys)
    (model,) = design.models
    covered = []
    fit_ps = []
    change_ps = []
    for seed in range(30):
        data = observed(design, simulate(np.random.default_rng(seed), 72, **truth))
        found = compare(design, data)["only"]
        covered += [each.low < truth[k] < each.high for k, each in found.estimates.items()]
        fit_ps.append(goodness_of_fit(found.best(model), data))
        scores = DensityScores(model, np.median(found.draws, axis=0), data)
        change_ps += [scores.change(name, np.linspace(0, 1, 72)).p for name in truth]
    assert stats.binomtest(sum(covered), len(covered), 0.95, "less").pvalue > 0.01
    assert stats.kstest(fit_ps, "uniform").pvalue > 0.01
    assert stats.kstest(change_ps, "uniform").pvalue > 0.01


def skewed_speeds(rng):
    table = densities.speeds(rng, 300)
    return table.assign(response=table.speed * (0.7 + rng.exponential(0.2, 300)))


def slow_errors(rng):
    table = densities.decisions(rng, 400, k=5)
    is_error = (table.response == 1) != (table.coherence > 0)
    return table.assign(response_time=table.response_time + 0.3 * is_error)


@pytest.mark.parametrize(
    ("model_keys", "simulate"),
    [
        (SPEEDS, skewed_speeds),
        ((SPEEDS[0], "gaussian(gain * speed, 5 * weber)"), lambda rng: densities.speeds(rng, 300)),
        ((HUES[0], "von_mises(target, kappa, guess)"), lambda rng: densities.hues(rng, 300)),
        ((DIRECTIONS[0], "von_mises(0, kappa, guess)"), lambda rng: densities.directions(rng, 300)),
        (DECISIONS, slow_errors),
    ],
)
def test_a_wrong_shape_spread_or_centre_fails_the_goodness_of_fit(model_keys, simulate):
    design = design_of(*model_keys)
    data = observed(design, simulate(np.random.default_rng(0)))
    best = fit(design.models[0], data)
    assert goodness_of_fit(best, data) < 0.001
    assert excess_error(best, data) > 0.02


def test_a_change_and_a_side_bias_are_found_with_their_signs():
    rng = np.random.default_rng(0)
    design = design_of(*HUES)
    progress = np.linspace(0, 1, 300)
    side = rng.integers(2, size=300)
    data = observed(design, densities.hues(rng, 300, kappa=8 * 6**progress, bias=8 * side))
    scores = DensityScores(design.models[0], fit(design.models[0], data).unit, data)
    assert scores.change("kappa", progress).z > 3
    assert scores.dependence(side).z > 3


def test_the_maximum_is_found_among_many_trials_with_one_very_fast_one():
    table = densities.decisions(np.random.default_rng(0), 6000, step_s=0.005)
    table.loc[0, "response_time"] = 0.16
    design = design_of(*DECISIONS)
    (model,) = design.models
    data = observed(design, table)
    best = fit(model, data)

    def cost(unit):
        return -model.log_likelihood(data, model.at(unit[None]))[0]

    polished = optimize.minimize(cost, best.unit, method="Nelder-Mead")
    assert best.log_likelihood == pytest.approx(-polished.fun, abs=0.01)


def test_the_hierarchy_gives_each_subject_their_own_trials():
    rng = np.random.default_rng(0)
    design = design_of(*SPEEDS)
    gains = [0.6, 1.4, 0.8, 1.2]
    subjects = []
    for number, gain in enumerate(gains):
        data = observed(design, densities.speeds(rng, 40 + 10 * number, gain))
        subjects.append(SubjectTrials(number, 0, data, compare(design, data)["only"].draws))
    hierarchy = sample_hierarchy(design.models[0], subjects)
    found = design.models[0].at(np.median(hierarchy.individuals, axis=0))
    assert found["gain"] == pytest.approx(gains, abs=0.08)
