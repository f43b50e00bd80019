"""Measures the goodness-of-fit p on simulated observers. See docs/validation.md.

python scripts/absolute_fit_study.py [OBSERVERS]

Each observer's parameters come from the config's priors.
"""

import sys
from dataclasses import replace

import numpy as np

from engine import Observations, Parameter, Track
from engine.arrays import stream, take
from engine.inference.fitting import fit
from engine.inference.goodness_of_fit import goodness_of_fit
from experiments import load_study
from experiments.files import SHIPPED

TRIALS = 400
LEVELS = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95])
STUDIES = {"speed": "adaptive", "target_selection": "adaptive", "psychometric": "psi"}


def coarse(model):
    """Keep the bounds, with fewer grid steps, so that adaptive tracks run quickly."""
    parameters = tuple(
        Parameter(p.name, p.at(np.linspace(0, 1, 9)), p.prior, p.logarithmic) if p.free else p
        for p in model.parameters
    )
    return replace(model, parameters=parameters)


def trials_of(kind, design, model, rng):
    """Simulate one observer on an adaptive track, on random trials, or on ten random stimuli."""
    truth = {p.name: p.at(p.quantile(rng.random(1))) for p in model.free}
    candidates = design.candidates.columns
    if kind == "adaptive":
        track = Track(design, int(rng.integers(2**31)))
        for _ in range(TRIALS):
            stimulus = track.ask()
            track.tell(stimulus, int(rng.random() < model.predict(stimulus, truth)[1, 0]))
        shown, responses = zip(*track.history, strict=True)
        stimuli = {name: np.array([trial[name] for trial in shown]) for name in candidates}
        return Observations.from_trials(stimuli, np.array(responses))
    repeats = 40 if kind == "counts" else 1
    stimuli = take(candidates, rng.integers(len(design.candidates), size=TRIALS // repeats))
    counts = rng.multinomial(repeats, model.predict(stimuli, truth).T)
    return Observations.from_counts(stimuli, counts)


def p_values(kind, design, truth, fitted, observers, key):
    """Test one model on the trials of each observer who follows `truth`."""
    rng = stream(0, key)
    sets = (trials_of(kind, design, truth, rng) for _ in range(observers))
    return [goodness_of_fit(fit(fitted, data, 30), data) for data in sets]


def show(label, values):
    print(f"{label}:", (np.ravel(values) < LEVELS[:, None]).mean(axis=1).round(3), flush=True)


if __name__ == "__main__":
    observers = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    designs = {}
    for name, rule in STUDIES.items():
        rivals = load_study(SHIPPED / f"{name}.yaml").designs.overall
        designs[name] = replace(rivals, models=tuple(map(coarse, rivals.models)), rule=rule)
    print("Share of p under", LEVELS)
    speed = designs["speed"]
    constant, weber, _ = speed.models
    for kind in ("random", "counts", "adaptive"):
        wrong = p_values(kind, speed, weber, constant, observers, 9)
        show(f"{kind}, constant fitted to Weber", wrong)
        pooled = []
        for name, design in designs.items():
            for model in design.models:
                pooled.append(p_values(kind, design, model, model, observers, len(pooled)))
                show(f"{kind}, {name}, {model.name}", pooled[-1])
        show(f"{kind}, all true models", pooled)
