"""Model observers, given the very dots that were shown."""

import numpy as np

from engine.arrays import Array
from engine.opl.evidence import Condition, Evidence, shown_evidence
from engine.opl.observers import OBSERVERS, Observer, observer_named
from experiments.running.session import ObserverChoice
from experiments.tasks.opl.config import OplConfig
from stimuli.dots import steps_shown


def chosen_observer(config: OplConfig, choice: ObserverChoice) -> Observer:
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
    """Of one block. positions: (trials, places, frames, dots, 2)."""
    speeds, directions = steps_shown(positions[None], step_rate_hz)
    truth = (target_places[None], faster[None])
    return shown_evidence(condition, speeds, directions, *truth, observer.noise, rng)
