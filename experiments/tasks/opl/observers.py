"""Model observers, given the very dots that were shown."""

import numpy as np

from engine.arrays import Array
from engine.opl.evidence import Condition, Evidence, shown_evidence, with_internal_noise
from engine.opl.observers import OBSERVERS, OplObserver, observer_named
from experiments.config.observers import ObserverChoice
from experiments.tasks.opl.config import OplConfig
from stimuli.library.patches import steps_shown

EFFICIENCY = "efficiency"  # the share of the speed information that a simulated subject uses


def chosen_observer(config: OplConfig, choice: ObserverChoice) -> OplObserver:
    """Make the observer that `--observer` names, with the config's defaults."""
    defaults = {"fm": config.simulation.fm, "noise": config.simulation.noise}
    observer = observer_named(choice.name, defaults | choice.at({}))
    parameter = OBSERVERS[choice.name][1]
    choice.require([], [parameter] if parameter else [])
    return observer


def block_evidence(
    condition: Condition,
    step_rate_hz: float,
    positions: Array,
    target_places: Array,
    faster: Array,
    observer: OplObserver,
    rng: np.random.Generator,
    efficiency: float = 1.0,
) -> Evidence:
    """Give the evidence in one block's dots, at positions (trials, places, frames, dots, 2)."""
    speeds, directions = steps_shown(positions[None], step_rate_hz)
    if efficiency < 1:
        condition, speeds = with_internal_noise(condition, speeds, efficiency, rng)
    truth = (target_places[None], faster[None])
    return shown_evidence(condition, speeds, directions, *truth, observer.noise, rng)
