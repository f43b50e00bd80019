"""How often the checks for a change and for a side bias speak up. See docs/reference/validation.md.

python scripts/checks_study.py [OBSERVERS]
"""

import sys

import numpy as np
import pandas as pd
from observers import draw_observer, fit_with_config, session

from engine.models.functions import weibull
from experiments.analysis.cautions import NOTABLE
from experiments.analysis.diagnostics import EVERYONE, _together
from experiments.analysis.rows import Check

TRIALS = {"constant": 140, "staircase": 100, "psi": 100}


def sit(rng, method, final=1.0, bias=0.0):
    """Give one observer's trials.

    Args:
        rng: Draws the observer and the answers.
        method: What chooses the levels.
        final: The threshold at the end of the session, over that at its start.
        bias: By how much more than half of the guesses go to the right.
    """
    observer = draw_observer(rng)
    trials = TRIALS[method]
    is_right = rng.random(trials) < 0.5

    def chance(x, trial):
        threshold = observer["threshold"] * final ** (trial / (trials - 1) - 0.5)
        guess = 0.5 + np.where(is_right[trial], bias, -bias)
        return weibull(x, **observer | {"threshold": threshold, "guess": guess})

    return session(rng, chance, method, trials).assign(side=np.where(is_right, "right", "left"))


def checks(rng, method, observers, **fault):
    """Give the rows of `checks` for each of some observers."""
    tables = [sit(rng, method, **fault).assign(who=f"s{number}") for number in range(observers)]
    found = fit_with_config(pd.concat(tables), subject="who", side="side").checks
    return found[found.subject != EVERYONE]


def single_shares(rows):
    """Give how often each test is significant, and how often a fit alone would get a warning."""
    tests = rows.groupby(["check", "subject"]).p
    warned = (tests.min() * tests.size() < NOTABLE).groupby("check").mean()
    significant = (rows.p < 0.05).groupby(rows.name).mean()
    return f"p < 0.05 {significant.round(3).to_dict()}; warned {warned.round(3).to_dict()}"


def joined_shares(rng, rows, fits, studies=2000):
    """Give the same for the row of all the fits, in studies that are drawn from these observers."""
    singles = [Check(cell={}, **row) for row in rows.to_dict("records")]
    by_subject = [[singles[i] for i in own] for own in rows.groupby("subject").indices.values()]
    joined = []
    for study in range(studies):
        chosen = [row for i in rng.choice(len(by_subject), fits) for row in by_subject[i]]
        joined += [row._replace(subject=study) for row in _together(chosen)]
    return single_shares(pd.DataFrame(joined))


if __name__ == "__main__":
    observers = int(sys.argv[1]) if len(sys.argv) > 1 else 800
    for number, method in enumerate(TRIALS):
        rng = np.random.default_rng(number)
        for label, count, fault in (
            ("steady", observers, {}),
            ("threshold halves", observers // 10, {"final": 0.5}),
            ("three guesses in four to one side", observers // 10, {"bias": 0.25}),
        ):
            rows = checks(rng, method, count, **fault)
            print(f"{method}, {label}, {rows.subject.nunique()} of {count} tested")
            print("  mean z", rows.groupby("name").z.mean().round(3).to_dict())
            print("  SD of z", rows.groupby("name").z.std().round(3).to_dict())
            print("  one fit:", single_shares(rows))
            for fits in (20, 60):
                print(f"  {fits} fits:", joined_shares(rng, rows, fits), flush=True)
