"""Whether intervals hold the truth, on simulated observers. See docs/validation.md.

python scripts/coverage_study.py differences|population|drift [REPEATS]
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from engine import Candidates, Model, Observations, Parameter
from engine.group.chains import SubjectTrials
from engine.group.differences import Contrast, Estimates, difference
from engine.group.hierarchy import CONVERGED, sample_hierarchy
from engine.inference.comparison import continuous_posterior
from engine.inference.fitting import fit
from engine.inference.overdispersion import overdispersion
from engine.inference.profile import intervals
from engine.models.functions import normal

LEVELS = np.linspace(-3, 3, 7)
PARAMETERS = [
    Parameter("mu", np.array([-3.0, 3])),
    Parameter("sigma", np.array([0.1, 10]), logarithmic=True),
    Parameter("lapse", np.array([0, 0.06])),
]
MODEL = Model.bind("normal", normal, ["x"], PARAMETERS)
CANDIDATES = Candidates({"x": LEVELS})
PAIR = Contrast("condition", ("a", "b"), {}, *np.eye(2))


def counts(rng, mu, sigma, trials=20, eta=0):
    chances = normal(LEVELS, mu, sigma, 0.01)
    if eta:
        chances = rng.beta(*np.outer([1 / eta**2 - 1], [chances, 1 - chances]).reshape(2, -1))
    yes = rng.binomial(trials, chances)
    return Observations({"x": LEVELS}, np.column_stack([trials - yes, yes]).astype(float))


def subjects(rng, count, shift, variation):
    """Each one's true (mu, log sigma) in two conditions, and their trials."""
    truth = rng.normal([0, 0.2], [0.5, 0.25], (count, 1, 2)) + np.array([[0, 0], shift])
    truth += variation * rng.normal(0, [0.3, 0.15], (count, 2, 2))
    return truth, [
        [counts(rng, mu, np.exp(log_sigma)) for mu, log_sigma in subject] for subject in truth
    ]


def _margin(best, name):
    """Half a 95% interval, from the curvature: profiles for every fit would take hours."""
    column = list(best.points).index(name)
    error = np.sqrt(np.linalg.inv(best.maxima.precision[0])[column, column])
    return np.ptp(MODEL.free[column].at(best.unit[column] + 1.96 * error * np.array([-1, 1]))) / 2


def differences(rng, count, variation):
    results = {}
    for kind, shift in (("null", [0, 0]), ("effect", [0.5, 0.3])):
        _, trials = subjects(rng, count, shift, variation)
        fits = [[fit(MODEL, data, 8) for data in subject] for subject in trials]
        sigma = np.exp(0.2 + (0.25**2 + (0.15 * variation) ** 2) / 2) * np.expm1(shift[1])
        for name, truth in (("mu", shift[0]), ("sigma", sigma)):
            value = np.array([[best.parameters[name] for best in subject] for subject in fits])
            margin = np.array([[_margin(best, name) for best in subject] for subject in fits])
            mean = difference(
                Estimates(value, value - margin, value + margin, 140 + 0 * value), PAIR
            )
            covered = mean.low <= truth <= mean.high
            if kind == "null":
                results[f"{name}, null called real"] = not covered
            else:
                results[f"{name}, covered"] = covered
    return results


def population(rng, count, variation):
    truth, trials = subjects(rng, count, [0.5, 0.3], variation)
    members = [
        SubjectTrials(
            s, c, data, continuous_posterior(fit(MODEL, data, 8), CANDIDATES, data).resampled(500)
        )
        for s, subject in enumerate(trials)
        for c, data in enumerate(subject)
    ]
    hierarchy = sample_hierarchy(MODEL, members)

    def covered(draws, values):
        low, high = np.quantile(draws, [0.025, 0.975], axis=0)
        return np.mean((low <= values) & (values <= high))

    means, individuals = (
        [6 * unit[..., 0] - 3, np.log(0.1) + np.log(100) * unit[..., 1]]
        for unit in (hierarchy.means, hierarchy.individuals)
    )
    return {
        "mean mu": covered(means[0], [0, 0.5]),
        "mean sigma": covered(means[1], [0.2, 0.5]),
        "spread of mu": covered(6 * hierarchy.spreads[:, 0], np.hypot(0.5, 0.3 * variation)),
        "subjects' mu": covered(individuals[0], truth[..., 0].ravel()),
        "subjects' sigma": covered(individuals[1], truth[..., 1].ravel()),
        "mu's difference": covered(means[0] @ [-1, 1], 0.5),
        "converged": hierarchy.r_hat.max() < CONVERGED,
    }


def drift(rng, trials, eta):
    data = counts(rng, 0, 1.5, trials, eta)
    best = fit(MODEL, data, 20)
    fits = {
        "binomial": best,
        "with drift": replace(best, overdispersion=overdispersion(best, data)),
    }
    ends = {name: intervals(estimate, data)["mu"] for name, estimate in fits.items()}
    return {name: low <= 0 <= high for name, (low, high) in ends.items()}


STUDIES = {
    "differences": (differences, 1000, [(4, 0), (4, 1), (20, 0), (20, 1)]),
    "population": (population, 150, [(4, 0), (4, 1), (20, 1)]),
    "drift": (drift, 500, [(40, 0), (40, 0.2), (100, 0.2), (40, 0.35)]),
}

if __name__ == "__main__":
    study, repeats, settings = STUDIES[sys.argv[1]]
    if len(sys.argv) > 2:
        repeats = int(sys.argv[2])
    for number, setting in enumerate(settings):
        streams = np.random.default_rng(number).spawn(repeats)
        total = Counter()
        for results in Parallel(-1)(delayed(study)(rng, *setting) for rng in streams):
            total.update({name: float(value) for name, value in results.items()})
        print(setting, "; ".join(f"{k} {v / repeats:.3f}" for k, v in total.items()), flush=True)
