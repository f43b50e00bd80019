"""Measures the coverage of each measure's interval, and how often its test finds a false effect.

python scripts/measures_study.py [STUDIES]

Every subject is simulated. A study has 12 of them and two conditions that do not differ. As in a
cueing study, one condition has three times the trials of the other.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

import psilab
from engine.arrays import Array
from engine.inference.censoring import opened

SUBJECTS = 12
TRIALS = (120, 40)
Simulated = tuple[dict[str, Array], dict[str, float]]  # a subject's columns, and their true values


def choices(ability: float, trials: int, rng: np.random.Generator) -> Simulated:
    """Give choices that are about 85% correct, with skewed times."""
    accuracy = special.ndtr(1 + 0.3 * ability)
    delay = 0.25 + 0.03 * ability
    times = delay + rng.lognormal(np.log(0.15), 0.5, trials)
    columns = {"correct": rng.random(trials) < accuracy, "response_time": times}
    return columns, {"accuracy": accuracy, "response_time": delay + 0.15}


def ratings(ability: float, trials: int, rng: np.random.Generator) -> Simulated:
    """Give yes-no answers with a d′ of about 1.5, and four ratings with an M-ratio of 0.8."""
    d_prime, criterion, m_ratio = 1.5 + 0.25 * ability, 0.2, 0.8
    signal = np.arange(2 * trials) % 2
    means = d_prime * (signal - 0.5) - criterion
    response = means + rng.normal(size=len(signal)) > 0
    outward = m_ratio * np.where(response, means, -means)
    beyond = outward - special.ndtri(rng.random(len(signal)) * special.ndtr(outward))
    confidence = np.digitize(beyond, [0.4, 0.8, 1.3])
    truth = {"d_prime": d_prime, "criterion": criterion, "m_ratio": m_ratio}
    columns = {"signal": signal, "response": response, "confidence": confidence}
    return columns, truth | {"meta_d_prime": m_ratio * d_prime}


def angles(guess: float) -> Callable[[float, int, np.random.Generator], Simulated]:
    """Make an observer of von Mises errors, who guesses on this share of the trials."""

    def observer(ability: float, trials: int, rng: np.random.Generator) -> Simulated:
        kappa = 15 * np.exp(0.3 * ability)
        errors = 3 + np.degrees(rng.vonmises(0, kappa, trials))
        errors = np.where(rng.random(trials) < guess, rng.uniform(0, 360, trials), errors)
        target = rng.uniform(0, 360, trials)
        length = (1 - guess) * special.i1e(kappa) / special.i0e(kappa)
        truth = {"bias": 3, "sd": np.degrees(np.sqrt(-2 * np.log(length)))}
        return {"target": target, "response": (target + errors) % 360}, truth

    return observer


def lengths(ability: float, trials: int, rng: np.random.Generator) -> Simulated:
    """Give normal errors along a line."""
    sd = np.exp(0.3 * ability)
    return {"target": np.zeros(trials), "response": rng.normal(1, sd, trials)}, {
        "bias": 1,
        "sd": sd,
    }


CASES = {
    "choices": (choices, "accuracy,response_time", None),
    "ratings, twice the trials": (ratings, "d_prime,meta_d_prime", None),
    "normal errors": (lengths, "error", None),
    "von Mises errors": (angles(0), "error", 360),
    "with 5% guesses": (angles(0.05), "error", 360),
}


def main(studies: int) -> None:
    """Print each quantity's coverage in the two conditions, and its share of p below .05."""
    rng = np.random.default_rng(0)
    for title, (observer, measures, period) in CASES.items():
        covered = []
        false_effects = []
        for _ in range(studies):
            parts = []
            truths = {}
            for subject, ability in enumerate(rng.normal(size=SUBJECTS).tolist()):
                for trials in TRIALS:
                    columns, truths[str(subject)] = observer(ability, trials, rng)
                    parts.append(pd.DataFrame(columns | {"who": subject, "size": trials}))
            results = psilab.fit(
                measures, pd.concat(parts), subject="who", condition="size", period=period
            )
            for row in results.estimates.query("censored != 'both'").to_dict("records"):
                low, high = opened(row["low"], row["high"], row["censored"])
                truth = truths[row["subject"]][row["name"]]
                covered.append((row["name"], row["size"], low <= truth <= high))
            false_effects.append(results.effects.set_index("name")["p"] < 0.05)
        each = pd.DataFrame(covered, columns=["name", "trials", "covered"])
        table = each.pivot_table("covered", "name", "trials")
        table["false effects"] = pd.DataFrame(false_effects).mean()
        print(f"{title}\n{table.round(3)}\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
