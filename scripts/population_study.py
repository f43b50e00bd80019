"""What a population prior saves, on simulated observers. See docs/reference/validation.md.

python scripts/population_study.py [LABS]

Each simulated lab pools 12 subjects drawn like those of Cooke's Table 3, then tests newcomers
with the broad prior and with the pooled one.
"""

import sys
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from engine import Observations, Track
from engine.arrays import normalise
from engine.group.priors import pool
from engine.inference.comparison import compare
from engine.inference.proportions import identified
from experiments import load_study
from experiments.files import SHIPPED

TABLE_3 = {
    "alpha": [0.006, 0.016, 0.049, 0.002, 0.041, 0.149],
    "beta": [0.314, 0.197, 0.222, 0.272, 0.18, 0.303],
    "gamma": [0.187, 0.122, 0.584, 0.161, 0.447, 0.533],
    "lapse": [0, 0.004, 0.002, 0.004, 0, 0],
}
NEW_SUBJECTS, TRIALS, STEP, BROAD_SHARE = 20, 750, 25, 0.2


def draw_subjects(design, count, rng):
    """Draw parameters from normals with the table's mean and SD, kept within the bounds."""
    return {
        p.name: rng.normal(np.mean(TABLE_3[p.name]), np.std(TABLE_3[p.name], ddof=1), count).clip(
            p.low, p.high
        )
        for p in design.models[2].parameters
    }


def run_session(design, truth, values, seed):
    """Give the trials, and at every STEP the evidence and the generalized model's means."""
    rng = np.random.default_rng(seed)
    tracks = [Track(design, subject) for subject in range(len(values["beta"]))]
    trials, evidence, means = [], [], []
    for trial in range(1, TRIALS + 1):
        rows = [track.choose() for track in tracks]
        stimuli = {name: column[rows] for name, column in design.candidates.columns.items()}
        responses = (rng.random(len(tracks)) < truth.predict(stimuli, values)[1]).astype(int)
        for track, row, response in zip(tracks, rows, responses, strict=True):
            track.learn(design.candidates.shown[row], response)
        trials.append([*stimuli.values(), responses])
        if trial % STEP == 0:
            evidence.append([track.log_evidence + design.log_model_priors for track in tracks])
            posteriors = [track.posterior_of("generalized") for track in tracks]
            means.append([[posterior.mean(name) for name in TABLE_3] for posterior in posteriors])
    return np.transpose(trials), np.array(evidence), np.array(means)


def simulate_lab(seed):
    """Pool one lab's subjects, and score its newcomers under the broad and the pooled prior."""
    rng = np.random.default_rng(seed)
    broad = load_study(SHIPPED / "speed.yaml").design("adaptive")
    earlier = run_session(broad, broad.models[2], draw_subjects(broad, 12, rng), seed)[0]
    data = [Observations.from_trials({"s1": s1, "s2": s2}, given) for s1, s2, given in earlier]
    priors, populations, _ = pool(
        broad.models, [[(0, d, compare(broad, d))] for d in data], BROAD_SHARE
    )
    parts = zip(broad.models, priors, populations, strict=True)
    pooled = replace(broad, models=tuple(replace(m, prior=p, population=q) for m, p, q in parts))
    values = draw_subjects(broad, NEW_SUBJECTS, rng)
    result = {}
    for name, design in (("broad", broad), ("pooled", pooled)):
        means = run_session(design, broad.models[2], values, seed + 1000)[2]
        result[name, "squares"] = (means - np.transpose(list(values.values()))) ** 2
        evidence = run_session(design, broad.models[0], values, seed + 2000)[1]
        result[name, "outlier leads"] = normalise(evidence).argmax(axis=-1) == 0
        result[name, "outlier found"] = identified(evidence - design.log_model_priors, 0, 3)
    return result


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 8)
    labs = Parallel(-1)(delayed(simulate_lab)(seed) for seed in seeds)
    joined = {key: np.concatenate([result[key] for result in labs], axis=1) for key in labs[0]}
    trials = np.arange(STEP, TRIALS + 1, STEP)
    generalized = load_study(SHIPPED / "speed.yaml").design("adaptive").models[2]
    spans = np.array([p.high - p.low for p in generalized.parameters])
    print(
        f"{joined['broad', 'squares'].shape[1]} newcomers. Trials with the pooled prior that match"
    )
    for label, columns in [*((name, [i]) for i, name in enumerate(TABLE_3)), ("all", range(4))]:
        broad, pooled = (
            np.sqrt((joined[name, "squares"] / spans**2)[..., columns].mean(axis=(1, 2)))
            for name in ("broad", "pooled")
        )
        for count in (250, 750):
            enough = np.flatnonzero(pooled <= broad[count // STEP - 1])
            needed = trials[enough[0]] if len(enough) else f"over {TRIALS}"
            print(f"  the broad prior's error in {label} at {count}: {needed}")
    for key in [key for key in joined if key[1] != "squares"]:
        print(
            *key, "at 250 and 750 trials:", joined[key].mean(axis=1)[[250 // STEP - 1, -1]].round(2)
        )
