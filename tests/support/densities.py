"""Simulated settings, choices and times, made with no code of psilab's, and configs to fit them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

COHERENCES = [0.1, 0.2, 0.4, 0.8]
SIGNED = [-0.4, -0.2, -0.05, 0.05, 0.2, 0.4]
SPEEDS = [2, 4, 8, 16]
TARGETS = {"from": 0, "to": 359, "steps": 360}
RANGES = {
    "kappa": (2, 400, True),
    "guess": (0, 0.4, False),
    "bias": (-20, 20, False),
    "gain": (0, 2, False),
    "weber": (0.02, 1, True),
    "k": (1, 40, True),
    "bound": (0.5, 4, True),
    "delay": (0.1, 0.6, False),
    "lapse": (0, 0.1, False),
}


def config(stimuli, path="densities.yaml", **formulas):
    """Write a config with these models, whose parameters have the ranges above."""
    parameters = {
        name: {"from": low, "to": high, "steps": 15, "log": log}
        for name, (low, high, log) in RANGES.items()
        if name in re.findall(r"\w+", " ".join(formulas.values()))
    }
    models = {name: {"formula": formula} for name, formula in formulas.items()}
    keys = {"study": "densities", "stimuli": stimuli, "parameters": parameters, "models": models}
    Path(path).write_text(yaml.safe_dump(keys, sort_keys=False))
    return path


def errors(rng, trials, kappa, guess):
    """Errors on a dial, in degrees."""
    aimed = np.degrees(rng.vonmises(0, kappa, trials))
    return np.where(rng.random(trials) < guess, rng.uniform(-180, 180, trials), aimed)


def hues(rng, trials, kappa=20, guess=0.1, bias=5):
    target = rng.uniform(0, 359, trials)
    response = (target + bias + errors(rng, trials, kappa, guess)) % 360
    return pd.DataFrame({"target": target, "response": response})


def directions(rng, trials, kappa=40, guess=0.1):
    coherence = np.resize(COHERENCES, trials)
    response = errors(rng, trials, kappa * coherence, guess)
    return pd.DataFrame({"coherence": coherence, "response": response})


def speeds(rng, trials, gain=0.9, weber=0.2):
    speed = np.resize(SPEEDS, trials)
    return pd.DataFrame({"speed": speed, "response": rng.normal(gain * speed, weber * speed)})


def decisions(rng, trials, k=10, bound=1.5, delay=0.3, lapse=0, levels=SIGNED, step_s=0.001):
    """Random walks, with the chance that each step touched a bound on its way."""
    coherence = np.resize(levels, trials)
    place = np.zeros(trials)
    response = np.zeros(trials, int)
    time = np.full(trials, delay - step_s / 2)
    walking = np.arange(trials)
    while len(walking):
        before = place[walking]
        after = before + rng.normal(k * coherence[walking] * step_s, np.sqrt(step_s))
        gaps = (bound / 2 - np.sign(after) * before) * (bound / 2 - np.abs(after))
        place[walking] = after
        time[walking] += step_s
        response[walking] = after > 0
        walking = walking[rng.exponential(size=len(walking)) < 2 * gaps / step_s]
    time += rng.uniform(-step_s / 2, step_s / 2, trials)
    lapsed = rng.random(trials) < lapse
    response = np.where(lapsed, rng.integers(2, size=trials), response)
    time = np.where(lapsed, rng.exponential(2, trials), time)
    return pd.DataFrame({"coherence": coherence, "response": response, "response_time": time})
