"""How far the analysis of threshold surfaces can be trusted. See docs/reference/validation.md.

python scripts/surface_study.py bands|nulls|model [TIMES AS MANY STUDIES]

Simulated observers sit a `surface` track. Each has a log-parabola of sensitivity over frequency,
with their own gain and peak, and some have a notch in it. Their psychometric function is a Weibull,
which is not the one that the surface assumes.
"""

import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

import psilab
from engine import Track
from engine.arrays import stream
from experiments import load_study

CONFIG = """
study: surface
stimuli:
  contrast: {from: 0.001, to: 1, steps: 41, log: true}
  frequency: {from: 0.5, to: 24, steps: 17, log: true}
%s
tracks:
  field: {rule: surface, along: contrast, guess: 0.5, level: 0.75, stop: {trials: 1000}}
"""
ECCENTRICITY = "  eccentricity: {from: 0, to: 12, steps: 5}"
MODEL = """
parameters:
  least: {from: 0.002, to: 0.1, steps: 7, log: true}
  peak: {from: 1, to: 8, steps: 7, log: true}
  bend: {from: 0.2, to: 3, steps: 7}
  %s
models:
  parabola:
    formula: >-
      weibull(contrast, least * 10 ** (bend * log10(frequency / peak) ** 2 %s), 3, 0.02, 0.5)
"""
TILT = ("tilt: {from: -0.1, to: 0.1, steps: 5}", "+ tilt * eccentricity")
GAIN_SD, PEAK_SD, BEND = 0.15, 0.08, 1.2  # in log10 units
AT_75 = np.log10(-np.log(1 - 0.25 / 0.48)) / 3  # the threshold at 75%, from the Weibull's own


@cache
def config_with(lines):
    """Write the config, and give its path and its track's design."""
    path = Path(tempfile.mkdtemp()) / "surface.yaml"
    path.write_text(CONFIG % lines)
    return path, load_study(path).designs.track("field")


def log_threshold(frequency, notch, gain=0.0, peak=0.0):
    """Give log10 of the Weibull's threshold. The notch is at 4 c/deg, with an SD of 0.4 octaves."""
    dip = notch * np.exp(-0.5 * (np.log10(frequency / 4) / 0.12) ** 2)
    return -2 + gain + BEND * (np.log10(frequency / 3) - peak) ** 2 + dip


def simulate(design, subjects, conditions, notch, seed):
    """Give the trials of a study. `conditions` has each one's number of trials."""
    rng = stream(seed)
    rows = []
    for subject in range(subjects):
        gain, peak = rng.normal(0, [GAIN_SD, PEAK_SD])
        for condition, trials in enumerate(conditions):
            track = Track(design, int(rng.integers(2**31)))
            for _ in range(trials):
                stimulus = track.ask()
                threshold = 10 ** log_threshold(stimulus["frequency"], notch, gain, peak)
                chance = 0.98 - 0.48 * np.exp(-((stimulus["contrast"] / threshold) ** 3))
                response = int(rng.random() < chance)
                track.tell(stimulus, response)
                rows.append({"who": subject, "kind": condition, **stimulus, "response": response})
    return pd.DataFrame(rows)


def fitted(dimensions, subjects, conditions, notch, seed, has_model=False):
    """Simulate a study over frequency, or over eccentricity too, and analyse it."""
    lines = ECCENTRICITY if dimensions == 2 else ""
    table = simulate(config_with(lines)[1], subjects, conditions, notch, seed)
    if has_model:
        lines += MODEL % (TILT if dimensions == 2 else ("", ""))
    return psilab.fit(config_with(lines)[0], table, subject="who", condition="kind", jobs=1)


def covered(table, notch):
    """Say whether each row's band holds the population's true mean."""
    truth = 10 ** (log_threshold(table["frequency"], notch) + BEND * PEAK_SD**2 + AT_75)
    return (table["low"] < truth) & (truth < table["high"])


def bands(dimensions, subjects, trials, notch, seed):
    """Measure the population's band, and a plain t interval of the subjects' surfaces."""
    results = fitted(dimensions, subjects, [trials], notch, seed)
    logs = np.log10(results.surfaces["estimate"]).groupby(results.surfaces["frequency"])
    margin = stats.t.ppf(0.975, subjects - 1) * logs.sem()
    plain = pd.DataFrame({"low": logs.mean() - margin, "high": logs.mean() + margin})
    found = {}
    for name, table in (("", results.surface_population), ("plain ", (10**plain).reset_index())):
        holds = covered(table, notch)
        found[f"{name}coverage"] = holds.mean()
        found[f"{name}at the notch"] = holds[(table["frequency"] - 4).abs().idxmin()]
        found[f"{name}width"] = np.log10(table["high"] / table["low"]).mean()
    return found


def nulls(dimensions, subjects, conditions, notch, seed):
    """Test two conditions and any eccentricity, none of which has an effect."""
    results = fitted(dimensions, subjects, conditions, notch, seed)
    clear = results.effects.set_index("effect")["p"] < 0.05
    ratios = results.surface_differences
    found = {"ratio's coverage": ((ratios["low"] < 1) & (ratios["high"] > 1)).mean()}
    if subjects > 1:
        found["coverage"] = covered(results.surface_population, notch).mean()
    return clear.to_dict() | found


def model(dimensions, subjects, trials, notch, seed):
    """Set the log-parabola against the surface."""
    results = fitted(dimensions, subjects, [trials], notch, seed, has_model=True)
    clear = results.disagreements.query("clear")
    at_notch = clear["frequency"].between(3, 5.3) & (clear["estimate"] > 1)
    return {"disagrees": len(clear) > 0, "at the notch": at_notch.any()}


# The number of studies; and their dimensions, subjects, trials and depth of notch in log10 units.
CASES = {
    bands: [(40, 1, 4, 150, 0.6), (30, 1, 16, 150, 0.6), (30, 1, 16, 50, 0.6)],
    nulls: [(60, 1, 12, (50, 200), 0.6), (40, 2, 1, (75, 300), 0.6), (20, 2, 4, (100, 100), 0.6)],
    model: [
        (100, 1, 1, 150, 0),
        (40, 1, 1, 150, 0.6),
        (100, 1, 1, 500, 0),
        (40, 1, 1, 500, 0.6),
        (40, 1, 6, 150, 0),
        (20, 1, 6, 150, 0.6),
        (40, 2, 1, 300, 0),
        (20, 2, 1, 300, 0.6),
    ],
}

if __name__ == "__main__":
    measure = {each.__name__: each for each in CASES}[sys.argv[1]]
    times = int(sys.argv[2]) if sys.argv[2:] else 1
    for studies, *case in CASES[measure]:
        rows = Parallel(-1)(delayed(measure)(*case, seed) for seed in range(times * studies))
        table = pd.DataFrame(rows).astype(float)
        figures = {name: f"{own.mean():.3f} ± {own.sem():.3f}" for name, own in table.items()}
        print(len(rows), case, figures, flush=True)
