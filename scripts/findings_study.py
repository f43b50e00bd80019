"""Whether the report's findings are true, on simulated subjects. See docs/validation.md.

python scripts/findings_study.py censoring|interaction|lapses|observers|guessers [REPEATS]
"""

import io
import sys
import tempfile
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

from engine import Observations
from engine.models.functions import weibull
from engine.opl.efficiency import ReferenceObservers
from engine.opl.evidence import drawn_evidence
from engine.opl.fitting import ObserverCurves
from engine.opl.observers import observer_named, respond
from experiments import load_study
from experiments.analysis import quantities
from experiments.analysis.records import session_findings
from experiments.analysis.results import fit_all
from experiments.analysis.samples import Layout, Sample
from experiments.config.observers import ObserverChoice
from experiments.files import SHIPPED
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.simulation.population import SimulatedPopulation

LEVELS = np.geomspace(0.01, 0.16, 7)
STUDIES = 2000  # drawn from each pool of fitted subjects


def counts(rng, threshold, levels=LEVELS, trials=20, lapse=0.02):
    right = rng.binomial(trials, weibull(levels, threshold, 3, lapse, 0.5))
    return Observations({"intensity": levels}, np.column_stack([trials - right, right]) * 1.0)


def fitted(samples, levels):
    """Fit and screen samples as `psilab fit configs/psychometric.yaml` does."""
    study = load_study(SHIPPED / "psychometric.yaml")
    layout = Layout(samples, "who", (), list(levels), levels)
    return fit_all(study, layout, study.config.analysis, whole=False)


def threshold_of(results, observers):
    return quantities.parameters(replace(results, observers=observers), results.model)[0]


def censoring(rng, pool):
    """Ten controls, and ten patients whose thresholds are three times as high."""
    spread = np.exp(0.7 * stats.norm.ppf((np.arange(pool) + 0.5) / pool))
    samples = [
        Sample({"who": f"{group}{n}", "group": group}, counts(rng, median * factor))
        for group, median in (("control", 0.04), ("patient", 0.12))
        for n, factor in enumerate(spread)
    ]
    results = fitted(samples, {"group": ["control", "patient"]})
    at_floor = np.mean([result.at_floor for result in results.every[pool:]])
    differences = []
    for _ in range(STUDIES):
        rows = [*rng.choice(pool, 10, replace=False), *pool + rng.choice(pool, 10, replace=False)]
        quantity = threshold_of(results, [results.observers[row] for row in rows])
        (difference,) = quantities.differences_of(quantity)
        differences.append(
            [*difference.size, difference.adjusted_p, difference.at_limits().adjusted_p]
        )
    ratio, low, high, p, cautious_p = np.transpose(differences)
    print(f"patients at floor {at_floor:.2f}; ratio {stats.gmean(ratio):.2f}; ", end="")
    print(f"coverage {np.mean((low <= 3) & (high >= 3)):.3f}; power {np.mean(p < 0.05):.3f}")
    print(f"clear at the limits too {np.mean((p < 0.05) & (cautious_p < 0.05)):.3f}")


def interaction(rng, pool):
    """Eight subjects. One factor multiplies the threshold by 4, and another by 2."""
    levels = np.geomspace(0.005, 0.5, 9)
    samples = [
        Sample(
            {"who": str(n), "place": place, "mask": mask},
            counts(rng, 0.02 * baseline * far * masked * np.exp(rng.normal(0, 0.1)), levels),
        )
        for n, baseline in enumerate(np.exp(rng.normal(0, 0.4, pool)))
        for place, far in (("fovea", 1), ("periphery", 4))
        for mask, masked in (("off", 1), ("on", 2))
    ]
    results = fitted(samples, {"place": ["fovea", "periphery"], "mask": ["off", "on"]})
    announced = []
    for _ in range(STUDIES):
        chosen = [results.observers[row] for row in rng.choice(pool, 8, replace=False)]
        (crossed,) = quantities.interactions_of(threshold_of(results, chosen))
        announced.append(crossed.adjusted_p < 0.05)
    print(f"interactions announced {np.mean(announced):.3f}")


def lapses(rng, repeats):
    """One curve of 40 trials a level, where the lapse rate's range ends at 0.06."""
    for lapse in (0.01, 0.03, 0.06, 0.15, 0.25):
        samples = [
            Sample({"who": str(n)}, counts(rng, 0.04, trials=40, lapse=lapse))
            for n in range(repeats)
        ]
        reported = [bool(result.rejected) for result in fitted(samples, {}).every]
        print(f"lapse {lapse}: reported {np.mean(reported):.3f}")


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
        "censoring": (censoring, 600),
        "interaction": (interaction, 300),
        "lapses": (lapses, 200),
        "observers": (observers, 300),
        "guessers": (guessers, 20),
    }[sys.argv[1]]
    study(np.random.default_rng(0), int(sys.argv[2]) if len(sys.argv) > 2 else repeats)
