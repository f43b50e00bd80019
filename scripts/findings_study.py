"""Whether the report's findings are true, on simulated subjects. See docs/reference/validation.md.

python scripts/findings_study.py lapses|observers|guessers [REPEATS]
"""

import io
import sys
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from observers import counts, fit_with_config

from engine.opl.efficiency import ReferenceObservers
from engine.opl.evidence import drawn_evidence
from engine.opl.fitting import ObserverCurves
from engine.opl.observers import observer_named, respond
from experiments import load_study
from experiments.analysis.from_records import session_findings
from experiments.config.observers import ObserverChoice
from experiments.files import SHIPPED
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.simulation.population import SimulatedPopulation


def lapses(rng, repeats):
    """One curve of 40 trials a level, where the lapse rate's range ends at 0.06."""
    for lapse in (0.01, 0.03, 0.06, 0.15, 0.25):
        observer = {"threshold": 0.04, "slope": 3, "lapse": lapse, "guess": 0.5}
        warnings = (fit_with_config(counts(rng, observer, 40)).warnings for _ in range(repeats))
        reported = [any("lapse" in text for text in table.warning) for table in warnings]
        print(f"lapse {lapse}: reported {np.mean(reported):.3f}", flush=True)


def observers(rng, repeats):
    """OPL sessions of 500 blocks, at a d′ of 0.8."""
    condition = load_study(SHIPPED / "opl.yaml").config.condition(10, 0.826)
    reference = ReferenceObservers(condition)
    for name, values in {
        "ideal": {},
        "non-learning": {},
        "cautious": {},
        "partial-memory": {"fm": 0.4},
        "noisy-memory": {"noise": 2.2},
    }.items():
        observer = observer_named(name, values)
        scores = []
        for _ in range(repeats):
            evidence = drawn_evidence(condition, 500, observer.noise, rng)
            scores.append((respond(observer, evidence, 0.8).says_faster == evidence.faster).sum(0))
        ranges = np.array([reference.plausible_d_primes(correct, 500) for correct in scores])
        curves = ObserverCurves(condition, (ranges[:, 0].min(), ranges[:, 1].max()))
        loses, holds_d_prime, holds_value = [], [], []
        for fits in (curves.fit(correct, 500) for correct in scores):
            true_fit = fits[name]
            loses.append(true_fit.aic - min(fit.aic for fit in fits.values()) > 4)
            low, high = true_fit.d_prime_interval
            holds_d_prime.append(low <= 0.8 <= high)
            if true_fit.parameter:
                low, high = true_fit.interval
                holds_value.append(low <= values[true_fit.parameter] <= high)
        print(
            f"{name}: loses by over 4 {np.mean(loses):.3f};",
            f"d′ covered {np.mean(holds_d_prime):.3f}",
            f"; parameter covered {np.mean(holds_value):.3f}" if values else "",
        )


def _is_left_out(name, habit, seed):
    study = load_study(SHIPPED / f"{name}.yaml")
    sound = SimulatedPopulation(study, seed).observer(0, [study.table.rows[0].cell])
    observer = {
        "sound": sound,
        "reversed": ObserverChoice(sound.name, sound.values | {"reversed": 1}),
    }.get(habit, ObserverChoice(habit, {}))
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
        label = next(iter(study.config.session_days))
        request = Request(
            "1", label, data=Path(folder), seed=seed, observer=observer, no_display=True
        )
        said = " ".join(session_findings(study, run(study, request).record))
    return any(words in said for words in ("easy trials", "reversed", "one key"))


def guessers(rng, repeats):
    """The first session of each shipped study."""
    for name in ("speed", "opl", "coherence", "csf", "two_interval", "adaptation", "training"):
        for habit in ("guessing", "one-key", "reversed", "sound"):
            jobs = (delayed(_is_left_out)(name, habit, seed) for seed in range(repeats))
            print(f"{name}, {habit}: left out {np.mean(Parallel(-1)(jobs)):.2f}", flush=True)


if __name__ == "__main__":
    study, repeats = {
        "lapses": (lapses, 200),
        "observers": (observers, 300),
        "guessers": (guessers, 20),
    }[sys.argv[1]]
    study(np.random.default_rng(0), int(sys.argv[2]) if len(sys.argv) > 2 else repeats)
