"""Simulated two-choice Weibull observers and their tables of trials, for the studies here."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import psilab
from engine import Track
from engine.models.functions import weibull
from engine.rules import Staircase
from experiments import load_study
from experiments.files import SHIPPED

CONFIG = SHIPPED / "psychometric.yaml"
LEVELS = np.geomspace(0.01, 0.16, 7)


def draw_observer(rng):
    """Draw a threshold from 0.02 to 0.08, a slope from 1 to 4, and a lapse rate up to 0.04."""
    threshold, slope = np.exp(rng.uniform(np.log([0.02, 1]), np.log([0.08, 4])))
    return {"threshold": threshold, "slope": slope, "lapse": rng.uniform(0, 0.04), "guess": 0.5}


def counts(rng, observer, trials, eta=0, levels=LEVELS, function=weibull):
    """Give a table of beta-binomial counts, with `trials` at each level."""
    chances = function(levels, **observer)
    if eta:
        concentration = eta**-2 - 1
        chances = rng.beta(concentration * chances, concentration * (1 - chances))
    return pd.DataFrame({"x": levels, "successes": rng.binomial(trials, chances), "total": trials})


@cache
def _design(method):
    rule = Staircase(down=3, step=[6, 4, 2], initial_rule=True) if method == "staircase" else method
    return replace(load_study(CONFIG).designs.overall, rule=rule, targets=())


def session(rng, chance, method, trials):
    """Give a table of single trials.

    Args:
        rng: Draws the answers.
        chance: Gives the probability of a correct answer, from the level and the trial's index.
        method: "constant", "staircase" or "psi".
        trials: How many.
    """
    if method == "constant":
        levels = rng.permutation(np.resize(LEVELS, trials))
        responses = (rng.random(trials) < chance(levels, np.arange(trials))).astype(int)
    else:
        track = Track(_design(method), int(rng.integers(2**31)))
        levels = np.zeros(trials)
        responses = np.zeros(trials, int)
        for trial in range(trials):
            stimulus = track.ask()
            levels[trial] = stimulus["intensity"]
            responses[trial] = rng.random() < chance(levels[trial], trial)
            track.tell(stimulus, int(responses[trial]))
    return pd.DataFrame({"trial": np.arange(1, trials + 1), "x": levels, "response": responses})


def fit_with_config(table, **options):
    """Fit within the ranges of psychometric.yaml."""
    return psilab.fit(CONFIG, table.rename(columns={"x": "intensity"}), **options)


def fit_without_config(table, **options):
    """Fit within ranges that come from the table's levels."""
    return psilab.fit("weibull", table, fixed={"guess": 0.5}, **options)
