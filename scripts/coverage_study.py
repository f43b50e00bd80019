"""Whether intervals hold the truth, on simulated observers. See docs/validation.md.

python scripts/coverage_study.py differences|population|drift|flaws [REPEATS]
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from engine import Candidates, Design, Model, Observations, Parameter
from engine.inference.chains import Member
from engine.inference.comparison import compare, continuous_posterior
from engine.inference.differences import Contrast, Estimates, difference
from engine.inference.drift import widening
from engine.inference.fitting import fit
from engine.inference.hierarchy import CONVERGED, sample_hierarchy
from engine.inference.profile import intervals
from engine.inference.screening import signs_of
from engine.models.functions import normal
from engine.simulation import Method, simulate
from experiments import load_study
from experiments.files import SHIPPED

LEVELS = np.linspace(-3, 3, 7)
PARAMETERS = [
    Parameter("mu", np.array([-3.0, 3])),
    Parameter("sigma", np.array([0.1, 10]), logarithmic=True),
    Parameter("lapse", np.array([0, 0.06])),
]
MODEL = Model.bind("normal", normal, ["x"], PARAMETERS)
CANDIDATES = Candidates({"x": LEVELS})
PAIR = Contrast("condition", ("a", "b"), {}, *np.eye(2))
OBSERVERS = {  # study: its track, trials and a typical observer
    "speed": ("adaptive", 100, {"alpha": 0, "beta": 0.25, "gamma": 0.4, "lapse": 0.03}),
    "coherence": ("psi", 100, {"threshold": 0.12, "slope": 2, "guess": 0.5, "lapse": 0.03}),
    "csf": ("psi", 100, {"peak": 100, "peak_frequency": 2, "bandwidth": 3}),
    "two_interval": ("psi", 80, {"weber": 0.22, "lapse": 0.03}),
    "adaptation": ("psi", 40, {"mu": 0.3, "sigma": 0.2, "lapse": 0.03}),
}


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
    return truth, [[counts(rng, mu, np.exp(log_sigma)) for mu, log_sigma in own] for own in truth]


def _margin(best, name):
    """Half a 95% interval, from the curvature: profiles for every fit would take hours."""
    column = list(best.points).index(name)
    error = np.sqrt(np.linalg.inv(best.maxima.precision[0])[column, column])
    return np.ptp(MODEL.free[column].at(best.unit[column] + 1.96 * error * np.array([-1, 1]))) / 2


def differences(rng, count, variation):
    found = {}
    for kind, shift in (("null", [0, 0]), ("effect", [0.5, 0.3])):
        fits = [
            [fit(MODEL, data, 8) for data in own]
            for own in subjects(rng, count, shift, variation)[1]
        ]
        sigma = np.exp(0.2 + (0.25**2 + (0.15 * variation) ** 2) / 2) * np.expm1(shift[1])
        for name, truth in (("mu", shift[0]), ("sigma", sigma)):
            value = np.array([[best.parameters[name] for best in own] for own in fits])
            margin = np.array([[_margin(best, name) for best in own] for own in fits])
            mean = difference(
                Estimates(value, value - margin, value + margin, 140 + 0 * value), PAIR
            )
            covered = mean.low <= truth <= mean.high
            found[f"{name}, {'null called real' if kind == 'null' else 'covered'}"] = (
                not covered if kind == "null" else covered
            )
    return found


def population(rng, count, variation):
    truth, trials = subjects(rng, count, [0.5, 0.3], variation)
    members = [
        Member(
            s, c, data, continuous_posterior(fit(MODEL, data, 8), CANDIDATES, data).resampled(500)
        )
        for s, own in enumerate(trials)
        for c, data in enumerate(own)
    ]
    hierarchy = sample_hierarchy(MODEL, members)

    def covered(draws, values):
        low, high = np.quantile(draws, [0.025, 0.975], axis=0)
        return np.mean((low <= values) & (values <= high))

    means, own = (
        [6 * unit[..., 0] - 3, np.log(0.1) + np.log(100) * unit[..., 1]]
        for unit in (hierarchy.means, hierarchy.members)
    )
    return {
        "mean mu": covered(means[0], [0, 0.5]),
        "mean sigma": covered(means[1], [0.2, 0.5]),
        "spread of mu": covered(6 * hierarchy.spreads[:, 0], np.hypot(0.5, 0.3 * variation)),
        "subjects' mu": covered(own[0], truth[..., 0].ravel()),
        "subjects' sigma": covered(own[1], truth[..., 1].ravel()),
        "mu's difference": covered(means[0] @ [-1, 1], 0.5),
        "converged": hierarchy.r_hat.max() < CONVERGED,
    }


def drift(rng, trials, eta):
    data = counts(rng, 0, 1.5, trials, eta)
    best = fit(MODEL, data, 20)
    fits = {"binomial": best, "with drift": replace(best, widening=widening(best, data))}
    ends = {name: intervals(own, data)["mu"] for name, own in fits.items()}
    return {name: low <= 0 <= high for name, (low, high) in ends.items()}


def flaws(rng, study, habit, designs={}):  # noqa: B006 (each worker keeps its tables)
    track, trials, values = OBSERVERS[study]
    if study not in designs:
        designs[study] = load_study(SHIPPED / f"{study}.yaml").design(track)
    design: Design = designs[study]
    model, chance = design.models[-1], 0.25 if study == "csf" else 0.5
    functions = {
        "sound": model.function,
        "guessing": lambda **given: chance + 0 * model.function(**given),
        "reversed": lambda **given: (1 - model.function(**given)) * chance / (1 - chance),
    }
    truth = replace(model, function=functions[habit])
    own = {k: np.array([v]) for k, v in values.items()}
    run = simulate(Method.of(design), truth, own, [0], trials, int(rng.integers(2**32)))
    stimuli = dict(zip(design.candidates.columns, run.stimuli[0].T, strict=True))
    data = Observations.from_trials(stimuli, run.responses[0])
    verdicts = compare(design, data) if data.counts.any(axis=0).all() else {}
    return {signs_of(design, data, verdicts).flaw or "none": 1}


STUDIES = {
    "differences": (differences, 1000, [(4, 0), (4, 1), (20, 0), (20, 1)]),
    "population": (population, 150, [(4, 0), (4, 1), (20, 1)]),
    "drift": (drift, 500, [(40, 0), (40, 0.2), (100, 0.2), (40, 0.35)]),
    "flaws": (flaws, 100, [(s, h) for s in OBSERVERS for h in ("sound", "guessing", "reversed")]),
}

if __name__ == "__main__":
    study, repeats, settings = STUDIES[sys.argv[1]]
    repeats = int([*sys.argv, repeats][2])
    for number, setting in enumerate(settings):
        streams = np.random.default_rng(number).spawn(repeats)
        total = Counter()
        for found in Parallel(-1)(delayed(study)(rng, *setting) for rng in streams):
            total.update({name: float(value) for name, value in found.items()})
        print(setting, "; ".join(f"{k} {v / repeats:.3f}" for k, v in total.items()), flush=True)
