"""Model observers, given the very dots that were shown."""

import numpy as np

from engine.arrays import Array
from engine.opl.evidence import Condition, Evidence, shown_evidence
from engine.opl.observers import OBSERVERS, Observer, observer_named
from experiments.storage.headers import ObserverChoice
from experiments.tasks.opl.config import OplConfig
from stimuli.library.patches import steps_shown


def chosen_observer(config: OplConfig, choice: ObserverChoice) -> Observer:
    """Make the observer that `--observer` names, with the config's defaults."""
    defaults = {"fm": config.simulation.fm, "noise": config.simulation.noise}
    observer = observer_named(choice.name, defaults | dict(choice.values))
    parameter = OBSERVERS[choice.name][1]
    choice.require([], [parameter] if parameter else [])
    return observer


def block_evidence(
    condition: Condition,
    step_rate_hz: float,
    positions: Array,
    target_places: Array,
    faster: Array,
    observer: Observer,
    rng: np.random.Generator,
) -> Evidence:
    """Give the evidence in one block's dots, at positions (trials, places, frames, dots, 2)."""
    speeds, directions = steps_shown(positions[None], step_rate_hz)
    truth = (target_places[None], faster[None])
    return shown_evidence(condition, speeds, directions, *truth, observer.noise, rng)
