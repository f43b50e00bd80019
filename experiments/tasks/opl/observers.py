"""Model observers as simulated subjects, who are given the very dots that are shown."""

from dataclasses import dataclass

import numpy as np

from engine.opl.evidence import Condition, shown_evidence, with_internal_noise
from engine.opl.observers import OBSERVERS, OplObserver, observer_named, respond
from experiments.config.observers import ObserverChoice
from experiments.errors import UserError
from experiments.tasks.opl.blocks import LearningBlocks
from experiments.tasks.opl.config import OplConfig
from experiments.tasks.opl.layout import CARDINALS, speed_name
from stimuli.library.patches import steps_shown

EFFICIENCY = "efficiency"  # the name of `SimulatedLearner.efficiency` in `--observer`


def chosen_observer(config: OplConfig, choice: ObserverChoice) -> OplObserver:
    """Make the observer that `--observer` names, with the config's defaults."""
    defaults = {"fm": config.simulation.fm, "noise": config.simulation.noise}
    observer = observer_named(choice.name, defaults | choice.at({}))
    _, parameter = OBSERVERS[choice.name]
    choice.require([], [parameter] if parameter else [])
    return observer


@dataclass(frozen=True)
class SimulatedLearner:
    """A model observer who sits a learning session.

    Attributes:
        observer: How it learns.
        efficiency: The share of the speed information that it uses.

    Raises:
        UserError: If the efficiency is not above 0 and at most 1.
    """

    observer: OplObserver
    efficiency: float

    def __post_init__(self) -> None:
        if not 0 < self.efficiency <= 1:
            raise UserError("an observer's efficiency is above 0, and at most 1")

    def answers(
        self,
        blocks: LearningBlocks,
        condition: Condition,
        step_rate_hz: float,
        rng: np.random.Generator,
    ) -> list[list[str]]:
        """Answer some blocks. Each answer rests only on its block's trials up to it.

        Args:
            blocks: What is shown.
            condition: What the observer knows of the stimulus.
            step_rate_hz: The number of the dots' steps in a second.
            rng: Draws the observer's noise and guesses.

        Returns:
            For each block, the speed answer on each trial and then the direction answer.
        """
        speeds, directions = steps_shown(blocks.positions, step_rate_hz)
        memory_noise = self.observer.noise
        evidence = shown_evidence(
            condition, speeds, directions, blocks.target_place, blocks.faster, memory_noise, rng
        )
        evidence = with_internal_noise(evidence, self.efficiency, rng)
        responses = respond(self.observer, evidence, condition.d_prime * self.efficiency**0.5)
        by_block = zip(responses.says_faster, responses.directions(rng), strict=True)
        return [[*map(speed_name, faster), CARDINALS[direction]] for faster, direction in by_block]
