"""Whether 95% intervals hold the truth, on simulated observers. See docs/reference/validation.md.

python scripts/coverage_study.py curves|yes-no|psignifit|hierarchy [REPEATS]
"""

import sys
from contextlib import suppress

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from observers import counts, draw_observer, fit_with_config, fit_without_config, session
from psignifit_peer import psignifit_fits

import psilab
from engine import Candidates, Model, Observations, Parameter
from engine.group.chains import SubjectTrials
from engine.group.hierarchy import CONVERGED, sample_hierarchy
from engine.inference.comparison import model_fit
from engine.inference.fitting import fit
from engine.models.functions import normal, weibull

SIGNED_LEVELS = np.linspace(-3, 3, 7)
# The method, the number of trials (at each level, for constant stimuli), and η.
SETTINGS = [
    ("constant", 40, 0),
    ("staircase", 40, 0),
    ("psi", 40, 0),
    ("constant", 40, 0.2),
    ("constant", 100, 0.2),
    ("constant", 40, 0.35),
]


def data_sets(setting, repeats):
    """Yield observers, each with a table. Fewer repeats give the first of the same ones."""
    method, trials, eta = setting
    for rng in np.random.default_rng(SETTINGS.index(setting)).spawn(repeats):
        observer = draw_observer(rng)
        if method == "constant":
            yield observer, counts(rng, observer, trials, eta)
        else:
            yield observer, session(rng, lambda x, _: weibull(x, **observer), method, trials)  # noqa: B023


def intervals(results):
    """Give the ends of each quantity's interval, by name."""
    return {row.name: (row.low, row.high) for row in results.estimates.itertuples()}


def say_coverage(label, observers, found, names=("threshold", "slope")):
    """Print how many intervals hold the truth, and the median ratio of their ends."""
    parts = []
    for name in names:
        truth = np.array([observer[name] for observer in observers])
        # A data set that got no interval counts as a miss.
        low, high = np.transpose([ends.get(name, (np.nan, np.nan)) for ends in found])
        covered = np.mean((low <= truth) & (truth <= high))
        parts.append(f"{name} {covered:.3f}")
        if not (low <= 0).any():
            parts[-1] += f" (high / low {np.nanmedian(high / low):.2f})"
    print(f"{label}: {'; '.join(parts)}", flush=True)


def curves(repeats=400):
    for setting in SETTINGS:
        observers, tables = zip(*data_sets(setting, repeats), strict=True)
        for fitter in (fit_with_config, fit_without_config):
            found = [intervals(fitter(table)) for table in tables]
            say_coverage(f"{setting}, {fitter.__name__}", observers, found)


def yes_no_sets(setting, repeats):
    """Yield observers who have a cumulative normal, each with a table."""
    for rng in np.random.default_rng(10 + SETTINGS.index(setting)).spawn(repeats):
        sigma = np.exp(rng.uniform(np.log(0.7), np.log(2)))
        observer = {"mu": rng.uniform(-1, 1), "sigma": sigma, "lapse": rng.uniform(0, 0.04)}
        yield observer, counts(rng, observer, *setting[1:], SIGNED_LEVELS, normal)


def yes_no(repeats=400):
    for setting in (each for each in SETTINGS if each[0] == "constant"):
        observers = []
        found = []
        for observer, table in yes_no_sets(setting, repeats):
            with suppress(psilab.UserError):  # its lowest level may look like a forced choice's
                found.append(intervals(psilab.fit("normal", table)))
                observers.append(observer)
        say_coverage(
            f"{setting}, {repeats - len(found)} refused", observers, found, ("mu", "sigma")
        )


def psignifit(repeats=100):
    for setting in (("constant", 40, 0), ("constant", 40, 0.2)):
        observers, tables = zip(*data_sets(setting, repeats), strict=True)
        say_coverage(f"{setting}, psignifit", observers, psignifit_fits(tables))
        found = [intervals(fit_without_config(table)) for table in tables]
        say_coverage(f"{setting}, psilab", observers, found)


def one_hierarchy(rng, subjects, variation):
    """Say which intervals hold the truth, for a cumulative normal in two conditions."""
    levels = {"x": SIGNED_LEVELS}
    parameters = [
        Parameter("mu", np.array([-3.0, 3])),
        Parameter("sigma", np.array([0.1, 10]), logarithmic=True),
        Parameter("lapse", np.array([0, 0.06])),
    ]
    model = Model.bind("normal", normal, ["x"], parameters)
    means = np.array([[0, 0.2], [0.5, 0.5]])  # of mu and log sigma, in each condition
    truth = means + rng.normal(0, [0.5, 0.25], (subjects, 1, 2))
    truth += variation * rng.normal(0, [0.3, 0.15], (subjects, 2, 2))
    members = []
    for place in np.ndindex(subjects, 2):
        mu, log_sigma = truth[place]
        yes = rng.binomial(20, normal(levels["x"], mu, np.exp(log_sigma), 0.01))
        data = Observations(levels, np.column_stack([20.0 - yes, yes]))
        own = model_fit(fit(model, data, 8), Candidates(levels), data)
        members.append(SubjectTrials(*place, data, own.draws, own.variance_ratio))
    found = sample_hierarchy(model, members)

    def covered(draws, values):
        low, high = np.quantile(draws, [0.025, 0.975], axis=0)
        return np.mean((low <= values) & (values <= high))

    mu, sigma, _ = parameters
    return {
        "mean mu": covered(mu.at(found.means[..., 0]), means[:, 0]),
        "mean sigma": covered(sigma.at(found.means[..., 1]), np.exp(means[:, 1])),
        "SD of mu": covered(6 * found.spreads[:, 0], np.hypot(0.5, 0.3 * variation)),
        "converged": found.r_hat.max() < CONVERGED,
    }


def hierarchy(repeats=150):
    for number, setting in enumerate([(4, 0), (4, 1), (20, 1)]):
        streams = np.random.default_rng(number).spawn(repeats)
        rows = Parallel(-1)(delayed(one_hierarchy)(rng, *setting) for rng in streams)
        print(setting, pd.DataFrame(rows).mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    studies = {"curves": curves, "yes-no": yes_no, "psignifit": psignifit, "hierarchy": hierarchy}
    studies[sys.argv[1]](*map(int, sys.argv[2:]))
