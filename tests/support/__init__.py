"""Paths and helpers that many tests share."""

import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
CONFIGS = ROOT / "configs"
FIXTURES = ROOT / "tests" / "fixtures"
TWO_INTERVALS = FIXTURES / "two_interval.yaml"
PSILAB = shutil.which("psilab", path=Path(sys.executable).parent)
OBSERVER = "generalized:alpha=0,beta=0.2,gamma=0.4,lapse=0.02"
SIMULATED = ("--observer", OBSERVER, "--no-display")
GAMMA_READINGS = [[level, 0.5 + 219.5 * (level / 255) ** 2.2] for level in range(0, 256, 15)]

# Changes that make the shipped studies small.
SMALL_SPEED = {
    "parameters.alpha.steps": 5,
    "parameters.beta.steps": 8,
    "parameters.gamma.steps": 6,
    "parameters.lapse.steps": 3,
    "tracks.adaptive.stop.trials": 12,
    "tracks.random.stop.trials": 8,
    "tracks.psi_2.stop.trials": 10,
    "sessions": {
        "algorithm": {"tracks": ["adaptive", "random"], "practice_trials": 2},
        "psi": {"tracks": ["psi_2"]},
    },
    **{f"tracks.psi_{speed}": None for speed in (1, 4, 8)},
}
# The shipped two-interval study, with a model that does not see the order of the intervals.
NO_ORDER_BIAS = {
    "stimuli.probe_first": None,
    "parameters.order_bias": None,
    "models.weber.formula": "lapse + (1 - 2 * lapse) * Phi(log(ratio) / weber)",
    "simulation.rehearsal.parameters.order_bias": None,
    "simulation.rehearsal.spread.order_bias": None,
}
SMALL_OPL = {
    "sessions": {"dots10": {"dots": 10, "blocks": 5}},
    "counterbalancing": None,
    "dots.direction_sd_rad": 0.8,
}


def outside_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"other people's data are not distributed with psilab: {path} is absent")
    return path


def write_config(folder, shipped, *changes):
    """A shipped config, or a file, with dotted keys changed, or removed where the value is None."""
    source = shipped if isinstance(shipped, Path) else CONFIGS / f"{shipped}.yaml"
    config = yaml.safe_load(source.read_text("utf-8"))
    config = yaml.safe_load(yaml.dump(config, Dumper=_NoAliases, sort_keys=False))
    for path, value in (item for change in changes for item in change.items()):
        *parents, key = path.split(".")
        entry = config
        for parent in parents:
            entry = entry.setdefault(parent, {})
        entry[key] = yaml.safe_load(yaml.safe_dump(value, sort_keys=False))
        if value is None:
            del entry[key]
    path = Path(folder, "configs", source.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), "utf-8")
    if source.parent == CONFIGS and (trials := source.with_suffix(".csv")).exists():
        shutil.copy(trials, path.parent)
    return path


class _NoAliases(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def write_monitor(folder, **changes):
    monitor = {
        "width_cm": 53,
        "distance_cm": 57,
        "resolution_px": [1280, 720],
        "refresh_rate_hz": 60,
        "readings": GAMMA_READINGS,
    }
    path = Path(folder, "monitor.yaml")
    path.write_text(yaml.safe_dump(monitor | changes))
    return path


def events(folder, subject="*", session="*"):
    (path,) = Path(folder).glob(f"data/*/sub-{subject}/ses-{session}/beh/*_events.tsv")
    return pd.read_csv(path, sep="\t", dtype={"key": str})


def environment(home, **more):
    """PsychoPy writes to the home folder, so a test gives it its own."""
    kept = {key: value for key, value in os.environ.items() if key != "DISPLAY"}
    return kept | {"HOME": str(home), "MPLCONFIGDIR": _matplotlib_cache()} | more


def _matplotlib_cache():
    import matplotlib

    return matplotlib.get_cachedir()


def sit(psilab, config, subject, observer, *more):
    """A simulated subject, whose number is also the seed, sits their next session."""
    options = "--subject", subject, "--seed", subject, "--observer", observer, "--no-display"
    return psilab("run", config, *options, *more)
