"""A learning session: blocks of trials that share one target direction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from typing_extensions import override

from engine.arrays import Array, stream
from engine.opl.evidence import DIRECTIONS, Condition
from engine.opl.observers import respond
from experiments.config.observers import ObserverChoice
from experiments.errors import UserError
from experiments.session.plan import Plan
from experiments.storage.columns import FIRST_COLUMNS, LAST_COLUMNS
from experiments.storage.headers import Result, Row, Value, column
from experiments.storage.record import ModelProbabilities
from experiments.tasks.opl import layout
from experiments.tasks.opl.config import OplConfig
from experiments.tasks.opl.layout import CARDINALS
from experiments.tasks.opl.observers import EFFICIENCY, block_evidence, chosen_observer
from experiments.trials.schedule import Schedule
from experiments.trials.trial import Answers, Coding, Feedback, Phase, Trial

_SPEEDS = ("slower", "faster")
_COLUMNS = {
    "trial_type": column(
        "The kind of trial",
        practice="Feeds no analysis",
        main="A trial of the study",
        direction="The question that ends a learning block",
    ),
    "block": column("The learning block; practice blocks count down from 0"),
    "attempt": column("Above 1 if the block was cut short or invalid before"),
    "learning_trial": column("The trial's place in its block"),
    "dots": column("Dots in each patch"),
    "direction_sd": column("SD of each dot's direction on each step", "rad"),
    "target_direction": column("The target's mean direction"),
    "target_place": column("Where the target was"),
    "target_speed": column(
        "The target against the other patches", slower="Slower", faster="Faster"
    ),
    "directions": column("Mean directions of the patches at right, up, left and down"),
    "buttons": column("The answers offered, from left to right"),
    "answer": column("The answer chosen"),
    "correct": column("1 if that was correct"),
}


@dataclass(frozen=True)
class LearningBlock:
    """All that chance decides in one block."""

    direction: int
    directions: Array  # (trials, places)
    faster: Array  # (trials,)
    positions: Array  # (trials, places, frames, dots, 2)
    buttons: list[str]

    @property
    def target_places(self) -> Array:
        """Where the target is on each trial."""
        return np.asarray((self.directions == self.direction).argmax(axis=1))


class LearningSchedule(Schedule):
    """A block that is cut short or invalid goes to the back of the queue.

    The finished session thus has the blocks of an unbroken one, and the subject does not meet a
    half-seen block again while its direction is fresh in mind.
    """

    block_end = "direction"

    def __init__(self, plan: Plan, config: OplConfig) -> None:
        self.plan, self.config, self.entry = plan, config, config.sessions[plan.name]
        stored: Any = plan.settings["condition"]
        self.condition = Condition(**stored)
        self.columns = FIRST_COLUMNS | plan.columns | _COLUMNS | LAST_COLUMNS
        self._observer, self._efficiency = None, 1.0
        if plan.observer:
            values = plan.observer.at(plan.context | {"dots": self.entry.dots})
            self._efficiency = values.pop(EFFICIENCY, 1.0)
            if not 0 < self._efficiency <= 1:
                raise UserError("an observer's efficiency is above 0, and at most 1")
            self._observer = chosen_observer(
                config, ObserverChoice(plan.observer.name, dict(values))
            )
        self._waiting = set(range(1 - self.entry.practice_blocks, (self.entry.blocks or 0) + 1))
        self._attempts: Counter[int] = Counter()
        self._last_begun: int | None = None
        self._open: list[Row] = []  # the rows of the block under way
        self._scores: list[list[float]] = []  # of each whole block: its trials, then its direction

    @property
    @override
    def done(self) -> int:
        return len(self._scores) * self.condition.trials

    @property
    @override
    def left(self) -> int:
        return (self.entry.blocks or 0) * self.condition.trials - self.done

    @property
    @override
    def practising(self) -> bool:
        return min(self._waiting, default=1) < 1

    @property
    @override
    def at_rest(self) -> bool:
        return not self._open

    @override
    def begin_sitting(self) -> None:
        self._open = []

    @override
    def next_trial(self, number: int) -> Trial:
        if not self._open:
            self._begin_block()
        return self._trial(self._block, len(self._open), self._identity)

    @override
    def simulated_answers(self, trial: Trial, number: int) -> Answers:
        return {"answer": self._answers[len(self._open)]}

    @override
    def learn(self, row: Row) -> ModelProbabilities:
        block = int(row.number("block"))
        if row.get("learning_trial") == 1:
            self._open, self._last_begun = [], block
            self._attempts[block] += 1
        self._open = [*self._open, row] if row.valid else []
        if len(self._open) > self.condition.trials:
            self._waiting.remove(block)
            if block > 0:
                self._scores.append([one.number("correct") for one in self._open])
            self._open = []
        return {}

    @override
    def examples(self) -> Sequence[Trial]:
        block = self._draw(stream(self.plan.seed))
        return [self._trial(block, place, {}) for place in range(self.condition.trials + 1)]

    @override
    def screenshot_trials(self) -> Sequence[Trial]:
        first, *_, last = self.examples()
        return [first, last]

    @override
    def seconds(self, refresh_hz: float) -> float:
        blocks = (self.entry.blocks or 0) + self.entry.practice_blocks
        return blocks * sum(trial.typical_seconds(refresh_hz) for trial in self.examples())

    @override
    def description(self) -> str:
        condition, sd = self.condition, self.config.dots.direction_sd_rad
        noise = "the subject's preliminary threshold" if isinstance(sd, str) else f"{sd:g} rad"
        return (
            f"The session had {self.entry.blocks} blocks of {condition.trials} trials, after "
            f"{self.entry.practice_blocks} practice blocks. Each "
            "trial showed four patches of dots, "
            "each with its own cardinal direction, in shuffled places. "
            f"{layout.dots_description(self.config, self.entry.dots)} The SD of direction was "
            f"{noise}. The target patch kept one direction through a block, and was "
            f"{100 * condition.contrast:g}% slower or faster than "
            "the rest. The subject said which, "
            "and was shown the target's place; after a block, the subject named its direction and "
            "was told whether that was right."
        )

    @override
    def result(self) -> Result:
        if not self._scores:
            return {}
        *trials, direction = np.mean(self._scores, axis=0).tolist()
        return {
            "proportion correct": {
                "blocks": len(self._scores),
                "by_trial": trials,
                "direction": direction,
            }
        }

    def _trial(self, block: LearningBlock, place: int, identity: dict[str, Value]) -> Trial:
        """The block's trial at this place; after the last, the question of its direction."""
        config, text, ends_block = self.config, self.config.text, place == self.condition.trials
        columns = (
            self.plan.cells
            | identity
            | {
                "trial_type": "practice"
                if self.practising
                else "direction"
                if ends_block
                else "main",
                "target_direction": CARDINALS[block.direction],
            }
        )
        if ends_block:
            question = layout.direction_question(config, block.buttons, text.direction_question)
            right, wrong = (
                [Phase(config.timing.feedback_s, fixation=False, text=words)]
                for words in (text.correct, text.wrong)
            )
            return Trial(
                [Phase(until=question, fixation=False)],
                lambda answers: Coding(correct=answers["answer"] == CARDINALS[block.direction]),
                columns | {"buttons": ",".join(block.buttons)},
                interval_s=0,
                feedback=Feedback(right, wrong, config.feedback.delay_s),
            )
        truth, ring = (
            _SPEEDS[int(block.faster[place])],
            [layout.ring(config, block.target_places[place])],
        )
        columns |= {
            "learning_trial": place + 1,
            "target_place": CARDINALS[block.target_places[place]],
            "target_speed": truth,
            "directions": ",".join(CARDINALS[index] for index in block.directions[place]),
            "buttons": ",".join(_SPEEDS),
        }
        return Trial(
            layout.dots_then(config, block.positions[place], layout.speed_question(config)),
            lambda answers: Coding(correct=answers["answer"] == truth),
            columns,
            config.timing.fixation_s,
            Feedback(ring, ring, config.feedback.delay_s),
            text.start_block * (place == 0),
            block.positions[place],
        )

    def _begin_block(self) -> None:
        number = min(
            self._waiting, key=lambda block: (block > 0, self._attempts[block], abs(block))
        )
        # With no other block to put between, the replacement has to be a fresh draw.
        redraw = self._attempts[number] if number == self._last_begun else 0
        rng = stream(self.plan.seed, int(number > 0), abs(number), redraw)
        self._block = self._draw(rng)
        self._answers = self._simulated(self._block, rng)
        self._identity: dict[str, Value] = {
            "block": number,
            "attempt": self._attempts[number] + 1,
            "dots": self.entry.dots,
            "direction_sd": self.condition.direction_sd,
        }

    def _draw(self, rng: np.random.Generator) -> LearningBlock:
        condition, centres = self.condition, layout.patch_centres(self.config)
        target, faster = int(rng.integers(4)), rng.random(condition.trials) < 0.5
        directions = rng.permuted(np.tile(np.arange(4), (condition.trials, 1)), axis=1)
        change = np.where(faster, condition.contrast, -condition.contrast)[:, None]
        speeds = condition.speed * (1 + change * (directions == target))
        patch = self.config.patch(self.entry.dots, condition.direction_sd)
        means = zip(speeds.ravel(), DIRECTIONS[directions.ravel()], strict=True)
        paths = np.array([patch.positions(speed, direction, rng) for speed, direction in means])
        positions = paths.reshape(-1, 4, *paths.shape[1:]) + centres[:, None, None]
        buttons = [CARDINALS[index] for index in rng.permutation(4)]
        return LearningBlock(target, directions, faster, positions, buttons)

    def _simulated(self, block: LearningBlock, rng: np.random.Generator) -> list[str | None]:
        """The observer's answers. Each rests only on the trials up to it."""
        if self._observer is None:
            return [None] * (self.condition.trials + 1)
        shown = (self.config.dots.step_rate_hz, block.positions, block.target_places, block.faster)
        evidence = block_evidence(self.condition, *shown, self._observer, rng, self._efficiency)
        played = respond(self._observer, evidence, self.condition.d_prime * self._efficiency**0.5)
        speeds = [_SPEEDS[int(faster)] for faster in played.says_faster[0]]
        return [*speeds, CARDINALS[played.directions(rng)[0]]]
