"""A learning session: blocks of trials that share one target direction."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from typing_extensions import override

from engine.arrays import stream
from engine.opl.evidence import Condition
from experiments.config.observers import ObserverChoice
from experiments.reports.wording import counted
from experiments.session.plan import Plan
from experiments.storage.columns import FIRST_COLUMNS, LAST_COLUMNS
from experiments.storage.headers import Result, Row, Value, column
from experiments.storage.record import ModelProbabilities
from experiments.tasks.opl import layout
from experiments.tasks.opl.blocks import LearningBlocks, blocks_at_once, draw_blocks
from experiments.tasks.opl.config import OplConfig
from experiments.tasks.opl.layout import CARDINALS
from experiments.tasks.opl.observers import EFFICIENCY, SimulatedLearner, chosen_observer
from experiments.trials.schedule import Schedule
from experiments.trials.trial import Answers, Coding, Feedback, Phase, Trial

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


class LearningSchedule(Schedule):
    """The blocks of a learning session, each a few speed trials and then a direction question.

    A block that is cut short or invalid goes to the back of the queue. The finished session thus
    has the blocks of an unbroken one, and the subject does not meet a half-seen block again while
    its direction is fresh in mind.

    Args:
        plan: The session, with its seed and the settings that `OplTask.settings` gave.
        config: The study's config.
    """

    block_end = "direction"

    def __init__(self, plan: Plan, config: OplConfig) -> None:
        self.plan = plan
        self.config = config
        self.session = config.sessions[plan.name]
        stored_condition: Any = plan.settings["condition"]
        self.condition = Condition(**stored_condition)
        self.columns = FIRST_COLUMNS | plan.columns | _COLUMNS | LAST_COLUMNS
        self._learner = self._simulated_learner(plan.observer) if plan.observer else None
        self._speed_question = layout.speed_question(config)
        self._rings = [layout.ring(config, place) for place in range(4)]

        self._practice_queue = list(range(0, -self.session.practice_blocks, -1))
        self._main_queue = list(range(1, (self.session.blocks or 0) + 1))
        self._attempts: Counter[int] = Counter()
        self._last_begun: int | None = None
        self._block_rows: list[Row] = []  # of the block under way
        self._scores: list[list[float]] = []  # of each whole block: its trials, then its direction
        self._batch_key: tuple[int, ...] | None = None

    @property
    @override
    def done(self) -> int:
        return len(self._scores) * self.condition.trials

    @property
    @override
    def left(self) -> int:
        return len(self._main_queue) * self.condition.trials

    @property
    @override
    def practising(self) -> bool:
        return bool(self._practice_queue)

    @property
    @override
    def at_rest(self) -> bool:
        return not self._block_rows

    @override
    def begin_sitting(self) -> None:
        self._block_rows = []

    @override
    def next_trial(self, number: int) -> Trial:
        if not self._block_rows:
            self._begin_block()
        position = len(self._block_rows)
        return self._trial(self._batch, self._index_in_batch, position, self._block_cells)

    @override
    def simulated_answers(self, trial: Trial, number: int) -> Answers:
        if self._learner is None:
            return {"answer": None}
        return {"answer": self._batch_answers[self._index_in_batch][len(self._block_rows)]}

    @override
    def learn(self, row: Row) -> ModelProbabilities:
        block = int(row.number("block"))
        queue = self._main_queue if block > 0 else self._practice_queue
        if row.get("learning_trial") == 1:
            self._block_rows = []
            self._last_begun = block
            self._attempts[block] += 1
            queue.remove(block)
            queue.append(block)  # where it stays unless it is finished
        if row.valid:
            self._block_rows.append(row)
        else:
            self._block_rows = []
        if len(self._block_rows) > self.condition.trials:
            queue.remove(block)
            if block > 0:
                self._scores.append([row.number("correct") for row in self._block_rows])
            self._block_rows = []
        return {}

    @override
    def examples(self) -> Sequence[Trial]:
        rng = stream(self.plan.seed)
        blocks = draw_blocks(self.config, self.condition, self.session.dots, 1, rng)
        positions = range(self.condition.trials + 1)
        return [self._trial(blocks, 0, position, {}) for position in positions]

    @override
    def screenshot_trials(self) -> Sequence[Trial]:
        first, *_, last = self.examples()
        return [first, last]

    @override
    def seconds(self, refresh_hz: float) -> float:
        blocks = (self.session.blocks or 0) + self.session.practice_blocks
        return blocks * sum(trial.typical_seconds(refresh_hz) for trial in self.examples())

    @override
    def description(self) -> str:
        sd = self.config.dots.direction_sd_rad
        noise = "the subject's preliminary threshold" if isinstance(sd, str) else f"{sd:g} rad"
        blocks = counted(self.session.blocks or 0, "block")
        length = f"The session was set to end after {blocks}"
        if practice := self.session.practice_blocks:
            length += f", which followed {counted(practice, 'practice block')}"
        passages = [
            "The task followed the optimal perceptual learning paradigm for motion (Trenti et al., "
            "2010). Each trial showed four patches of dots, each moving in its own cardinal "
            f"direction, in shuffled places. Trials came in blocks of {self.condition.trials}. The "
            "target patch kept one direction throughout a block, and moved "
            f"{100 * self.condition.contrast:g}% slower or faster than the others. Subjects "
            "reported whether it was slower or faster, and were then shown its place. After each "
            "block they named its direction, and were told whether they were right.",
            layout.dots_description(self.config, self.session.dots),
            f"The SD of the dots' directions was {noise}.",
            f"{length}.",
        ]
        return "\n".join(passages)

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

    def _simulated_learner(self, choice: ObserverChoice) -> SimulatedLearner:
        values = choice.at(self.plan.context | {"dots": self.session.dots})
        efficiency = values.pop(EFFICIENCY, 1.0)
        observer = chosen_observer(self.config, ObserverChoice(choice.name, dict(values)))
        return SimulatedLearner(observer, efficiency)

    def _begin_block(self) -> None:
        block = (self._practice_queue or self._main_queue)[0]
        # With no other block to put between, the replacement has to be a fresh draw.
        redraw = self._attempts[block] if block == self._last_begun else 0
        batch_size = blocks_at_once(self.condition)
        batch, self._index_in_batch = divmod(abs(block), batch_size)
        batch_key = (int(block > 0), batch, redraw)
        if batch_key != self._batch_key:
            self._draw_batch(batch_size, stream(self.plan.seed, *batch_key))
            self._batch_key = batch_key
        self._block_cells: dict[str, Value] = {
            "block": block,
            "attempt": self._attempts[block] + 1,
            "dots": self.session.dots,
            "direction_sd": self.condition.direction_sd,
        }

    def _draw_batch(self, size: int, rng: np.random.Generator) -> None:
        self._batch = draw_blocks(self.config, self.condition, self.session.dots, size, rng)
        if self._learner:
            rate = self.config.dots.step_rate_hz
            self._batch_answers = self._learner.answers(self._batch, self.condition, rate, rng)

    def _trial(
        self, blocks: LearningBlocks, index: int, position: int, block_cells: dict[str, Value]
    ) -> Trial:
        """Make the trial at a position, counted from 0, in the block that has this index."""
        cells = self.plan.cells | block_cells
        cells["target_direction"] = CARDINALS[blocks.target_direction[index]]
        if position == self.condition.trials:
            return self._direction_trial(blocks, index, cells)
        return self._speed_trial(blocks, index, position, cells)

    def _speed_trial(
        self, blocks: LearningBlocks, index: int, position: int, cells: dict[str, Value]
    ) -> Trial:
        config = self.config
        target_speed = layout.speed_name(blocks.faster[index, position])
        target_place = blocks.target_place[index, position]
        directions = blocks.directions[index, position]
        positions = blocks.positions[index, position]
        ring = [self._rings[target_place]]
        cells = cells | {
            "trial_type": "practice" if self.practising else "main",
            "learning_trial": position + 1,
            "target_place": CARDINALS[target_place],
            "target_speed": target_speed,
            "directions": ",".join(CARDINALS[direction] for direction in directions),
            "buttons": "slower,faster",
        }
        return Trial(
            layout.dots_then(config, positions, self._speed_question),
            lambda answers: Coding(correct=answers["answer"] == target_speed),
            cells,
            interval_s=config.timing.fixation_s,
            feedback=Feedback(ring, ring, config.feedback.delay_s),
            introduction=config.text.start_block if position == 0 else "",
            positions=positions,
        )

    def _direction_trial(
        self, blocks: LearningBlocks, index: int, cells: dict[str, Value]
    ) -> Trial:
        config = self.config
        buttons = [CARDINALS[direction] for direction in blocks.buttons[index]]
        question = layout.direction_question(config, buttons, config.text.direction_question)
        right = Phase(config.timing.feedback_s, fixation=False, text=config.text.correct)
        wrong = Phase(config.timing.feedback_s, fixation=False, text=config.text.wrong)
        cells = cells | {
            "trial_type": "practice" if self.practising else "direction",
            "buttons": ",".join(buttons),
        }
        return Trial(
            [Phase(until=question, fixation=False)],
            lambda answers: Coding(correct=answers["answer"] == cells["target_direction"]),
            cells,
            interval_s=0,
            feedback=Feedback([right], [wrong], config.feedback.delay_s),
        )
