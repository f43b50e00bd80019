"""Small designs, made with the engine alone."""

import numpy as np

from engine import Candidates, Design, Model, Observations, Parameter
from engine.models.functions import BUILT_IN, normal

SPEEDS = {"s1": np.linspace(0.6, 9, 5), "s2": np.linspace(0.3, 9, 12)}
GRIDS = {
    "alpha": np.linspace(-0.6, 0.6, 7),
    "beta": np.linspace(0.01, 0.5, 9),
    "gamma": np.linspace(0, 2, 6),
    "lapse": np.linspace(0, 0.1, 4),
}
TRUTH = {"alpha": 0.1, "beta": 0.2, "gamma": 0.5, "lapse": 0.03}


def model_of(function, dimensions, grids, name="model", **options):
    parameters = [
        grid if isinstance(grid, Parameter) else Parameter(key, np.array(grid, float, ndmin=1))
        for key, grid in grids.items()
    ]
    return Model.bind(name, function, dimensions, parameters, **options)


LEVELS = np.linspace(-3, 3, 13)
CURVE_MODEL = model_of(normal, ["x"], {"mu": [-3, 3], "sigma": [0.2, 6], "lapse": 0.01}, "curve")
CURVE_DESIGN = Design(Candidates({"x": LEVELS}), (CURVE_MODEL,), "random")


def binomial_counts(rng, chances, trials=30, x=LEVELS):
    yes = rng.binomial(trials, np.broadcast_to(chances, len(x)))
    return Observations({"x": x}, np.column_stack([trials - yes, yes]).astype(float))


def noise_design(rule="adaptive", names=("constant", "weber", "generalized"), **options):
    models = tuple(model_of(BUILT_IN[f"{name}_noise"], SPEEDS, GRIDS, name) for name in names)
    return Design(Candidates(SPEEDS), models, rule, **options)


def answer(rng, stimulus, **truth):
    return int(rng.random() < BUILT_IN["generalized_noise"](**stimulus, **TRUTH | truth))


def speed_trials(rng, count, **truth):
    """With the probe near the reference, where responses are informative."""
    s1 = rng.choice([0.5, 1, 2, 4, 8], count)
    stimuli = {"s1": s1, "s2": (s1 + (0.8 + 0.3 * s1) * rng.choice(np.linspace(-1, 1, 9), count))}
    faster = BUILT_IN["generalized_noise"](**stimuli, **TRUTH | truth)
    return Observations.from_trials(stimuli, rng.random(count) < faster)
