"""Checks the grid's surest verdicts under the continuous priors. See docs/reference/validation.md.

python scripts/probability_calibration_study.py CHECKPOINTS

CHECKPOINTS is that folder of `psilab simulate configs/speed.yaml --observers 2000`. Choosing data
sets by their grid verdict does not bias the check, since a calibrated probability stays so
given anything else that the same data imply.
"""

import sys
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from engine import Observations
from engine.arrays import normalise, take
from engine.inference.comparison import compare
from engine.inference.proportions import probability_calibration
from engine.simulation import simulate
from experiments import load_study
from experiments.files import SHIPPED
from experiments.simulation.methods import MethodChoice
from experiments.simulation.recovery import simulate_recovery
from experiments.simulation.workers import SimulationOptions

STUDY = SHIPPED / "speed.yaml"


def continuous_evidence(truth, observers, values):
    """Replay some observers. Each row has the true model's index, then every log evidence."""
    designs = load_study(STUDY).designs
    method = MethodChoice.named(designs.config, "adaptive", {}).build(designs, 750)
    runs = simulate(method, designs.overall.models[truth], values, observers, 750, seed=0)
    rows = []
    for stimuli, responses in zip(runs.stimuli, runs.responses, strict=True):
        data = Observations.from_trials(dict(zip(("s1", "s2"), stimuli.T, strict=True)), responses)
        rows.append([truth, *(fit.log_evidence for fit in compare(designs.overall, data).values())])
    return rows


if __name__ == "__main__":
    results = simulate_recovery(
        load_study(STUDY), SimulationOptions(2000), Path(sys.argv[1]), ["adaptive"]
    )
    jobs = []
    for truth, table in enumerate(results.tables.values()):
        sure = np.flatnonzero(normalise(table.log_evidence[:, -1]).max(axis=1) >= 0.99)
        for part in np.split(sure, range(50, len(sure), 50)):
            jobs.append(
                delayed(continuous_evidence)(truth, part.tolist(), take(results.values, part))
            )
    table = np.concatenate([rows for rows in Parallel(-1)(jobs) if rows])
    for row in probability_calibration(normalise(table[:, 1:]), table[:, 0]):
        print(row)
