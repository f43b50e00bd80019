"""Measures the rule `surface` on populations of simulated observers, and beside AEPsych.

    python scripts/benchmark_surface.py bands [--observers 30] [POPULATION ...]
    python scripts/benchmark_surface.py aepsych --keep FOLDER [--observers 1] [POPULATION ...]

`bands` gives the error, the coverage of the 95% bands and the CPU time. `aepsych` runs both methods
on the same observers. One run of AEPsych takes minutes, so each is kept in FOLDER and made only
once; see scripts/aepsych_peer.py. Set OPENBLAS_NUM_THREADS=1, so that CPU time is one thread's.
"""

import argparse
import json
import time
from pathlib import Path

import aepsych_peer
import numpy as np
import pandas as pd
from surface_observers import DECADES, LEVEL, POPULATIONS, brier, observer

from engine import Candidates, Design, Track
from engine.rules.surface import Surface
from engine.surface import fit_surface

BAND_TRIALS = (50, 150, 500)
RACE_TRIALS = (25, 50, 75, 100, 150)
RACED = ("flicker", "notched", "audiogram", "field", "wide_field")


def design_for(subject):
    steps = {2: 33, 3: 17}.get(subject.dimensions, 11)
    grids = {f"c{i}": np.linspace(0, 1, steps) for i in range(subject.dimensions - 1)}
    grids["x"] = np.logspace(-DECADES, 0, 61) if subject.logarithmic else np.linspace(0, 1, 61)
    candidates = Candidates(grids, logarithmic=["x"] if subject.logarithmic else [])
    return Design(candidates, (), Surface(along="x", guess=subject.guess, level=LEVEL))


def named(contexts):
    return {f"c{i}": values for i, values in enumerate(contexts.T)}


def run(subject, seed, marks):
    """Yield a track at each of these numbers of trials, with the mean CPU seconds of a trial."""
    track = Track(design_for(subject), seed)
    along = track.rule.posterior.model.along
    rng = np.random.default_rng([seed, 2])
    seconds = 0
    for trial in range(1, marks[-1] + 1):
        start = time.process_time()
        stimulus = track.ask()
        seconds += time.process_time() - start
        unit = stimulus | {"x": along.to_unit(stimulus["x"])}
        success = rng.random() < subject.chance(np.array([list(unit.values())]))[0]
        start = time.process_time()
        track.tell(stimulus, int(success))
        seconds += time.process_time() - start
        if trial in marks:
            yield track, seconds / trial


def refitted(track):
    """The surface as `analyze` fits it."""
    stimuli, responses = zip(*track.history, strict=True)
    return fit_surface(track.rule.posterior.model, dict(pd.DataFrame(stimuli)), responses)


def error_and_coverage(posterior, subject, rng):
    """At random places off the grid, where the true threshold is within the tested range."""
    contexts = rng.random((200, subject.dimensions - 1))
    truth = subject.threshold(contexts)
    inside = (truth > 0) & (truth < 1)
    thresholds = posterior.thresholds(named(contexts[inside]))
    estimate, low, high = posterior.model.along.to_unit(thresholds)
    truth = truth[inside]
    return np.sqrt(np.mean((estimate - truth) ** 2)), np.mean((low < truth) & (truth < high))


def bands(populations, observers):
    print("Means over observers, with standard errors. The error is RMS, in % of the range.")
    for population in populations:
        rows = []
        for number in range(observers):
            subject = observer(population, number)
            rng = np.random.default_rng([number, 1])
            for track, seconds in run(subject, number, BAND_TRIALS):
                live = error_and_coverage(track.rule.posterior, subject, rng)
                fitted = error_and_coverage(refitted(track), subject, rng)
                rows.append([track.trials, *(100 * np.array([*live, *fitted])), 1000 * seconds])
        names = ["trials", "error", "coverage %", "fit's error", "fit's coverage %", "ms a trial"]
        table = pd.DataFrame(rows, columns=names).groupby("trials").agg(with_error)
        print(f"\n{population}\n{table.to_string()}", flush=True)


def with_error(values):
    return f"{values.mean():.3g} ± {values.sem():.2g}"


def brier_of(posterior, subject, rng):
    tests = subject.test_stimuli()
    drawn = posterior.model.along.to_unit(posterior.draws(named(tests[:, :-1]), 200, rng))
    return brier((tests[:, -1] < drawn).mean(axis=0), subject.chance(tests) < LEVEL)


def race(populations, observers, folder, repeats=16):
    """Compare one run of AEPsych on each observer with the mean of several of ours."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = {}
    for population in populations:
        for number in range(observers):
            kept = folder / f"{population}-{number}.json"
            if is_fresh := not kept.exists():
                if not aepsych_peer.PYTHON:
                    print(f"Skipped {kept.stem}: PSILAB_AEPSYCH names no Python with AEPsych.")
                    continue
                kept.write_text(json.dumps(aepsych_peer.aepsych_run(population, number)))
            peer = json.loads(kept.read_text())
            subject = observer(population, number)
            rng = np.random.default_rng([number, 1])
            ours = [
                [
                    (brier_of(track.rule.posterior, subject, rng), seconds)
                    for track, seconds in run(subject, seed, RACE_TRIALS)
                ]
                for seed in range(repeats)
            ]
            scores, seconds = np.mean(ours, axis=0).T
            rows[kept.stem] = {
                "dimensions": subject.dimensions,
                **dict(zip(RACE_TRIALS, scores, strict=True)),
                "AEPsych": peer["brier"][str(aepsych_peer.TRIALS)],
                # Times are compared only if both were taken in this run.
                "ms": 1000 * seconds[-1] if is_fresh else np.nan,
                "AEPsych's ms": 1000 * peer["seconds"] if is_fresh else np.nan,
            }
    if not rows:
        return
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(f"Brier scores by our trials, and AEPsych's at 150\n{table.round(3).to_string()}")
    for many, own in table.groupby(table["dimensions"] >= 4):
        print(
            f"\nMeans of {len(own)} observers, in {'4 or more' if many else 'under 4'} dimensions"
        )
        print(own.mean().round(3).to_string())
        # A mean of ratios would be ruled by the runs in which AEPsych happened to score near 0.
        for trials in RACE_TRIALS:
            ratio = own[trials].mean() / own["AEPsych"].mean()
            error = (own[trials] - ratio * own["AEPsych"]).sem() / own["AEPsych"].mean()
            print(f"Our mean at {trials} trials over AEPsych's: {ratio:.2f} ± {error:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["bands", "aepsych"])
    parser.add_argument("populations", nargs="*", help=f"any of {', '.join(POPULATIONS)}")
    parser.add_argument("--observers", type=int, help="how many of each population")
    parser.add_argument("--keep", type=Path, help="the folder of AEPsych's results")
    options = parser.parse_intermixed_args()
    if options.measure == "bands":
        bands(options.populations or POPULATIONS, options.observers or 30)
    elif options.keep:
        race(options.populations or RACED, options.observers or 1, options.keep)
    else:
        parser.error("give --keep FOLDER, in which AEPsych's results are kept")
