"""How soon the live view speaks up, and how often wrongly. See docs/reference/validation.md.

python scripts/alarm_study.py [SUBJECTS]

Simulated subjects sit each shipped study's first session, as `psilab run` gives it.
"""

import io
import sys
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from experiments import load_study
from experiments.config.observers import ObserverChoice
from experiments.files import SHIPPED
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.simulation.population import SimulatedPopulation

STUDIES = {
    "speed": "algorithm",
    "opl": "preliminary",
    "coherence": None,
    "csf": None,
    "two_interval": None,
    "adaptation": None,
    "training": None,
}
WITHIN, MOST_TRIALS = 30, 300


def sit(name, habit, seed):
    """Give the number of trials, and whether there was an alarm."""
    study = load_study(SHIPPED / f"{name}.yaml")
    session = STUDIES[name] or next(iter(study.config.sessions))
    cells = [next(cell for cell in study.table.by_cell() if cell.session == session)]
    observer = SimulatedPopulation(study, seed).observer(0, cells)
    if habit == "reversed":
        observer = ObserverChoice(observer.name, observer.values | {"reversed": 1})
    elif habit != "sound":
        observer = ObserverChoice(habit, {})
    with tempfile.TemporaryDirectory() as data, redirect_stderr(io.StringIO()) as said:
        request = Request(
            "1",
            STUDIES[name],
            data=Path(data),
            seed=seed,
            stop_after=MOST_TRIALS if habit == "sound" else WITHIN,
            observer=observer,
            no_display=True,
        )
        trials = len(run(study, request).record.rows)
    return trials, "CHECK ON THE SUBJECT" in said.getvalue()


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
    for name in STUDIES:
        shares = []
        for habit in ("guessing", "one-key", "reversed", "sound"):
            sittings = Parallel(-1)(delayed(sit)(name, habit, seed) for seed in seeds)
            trials, alarmed = np.mean(sittings, axis=0)
            shares.append(f"{habit} {alarmed:.2f}")
        print(f"{name}: {'; '.join(shares)} (in {trials:.0f} trials)", flush=True)
