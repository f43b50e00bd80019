"""A learning session: blocks of trials that share one target direction."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, stream
from engine.opl.evidence import DIRECTIONS, Condition
from engine.opl.observers import respond
from experiments.running.look import Look
from experiments.running.session import (
    ANSWER_COLUMNS,
    FIRST_COLUMNS,
    TYPICAL_RESPONSE_S,
    Plan,
    Session,
    column,
)
from experiments.running.stage import Stage
from experiments.storage.record import Fields, Trial
from experiments.tasks.opl import layout
from experiments.tasks.opl.config import opl_config
from experiments.tasks.opl.layout import CARDINALS
from experiments.tasks.opl.observers import block_evidence, chosen_observer
from stimuli.scene import Scene

_SPEEDS = ("slower", "faster")
_COLUMNS = {
    "block": column("The learning block; practice blocks count down from 0"),
    "attempt": column("Above 1 if the block was cut short or spoilt before"),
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
class Block:
    direction: int
    directions: Array  # (trials, places)
    faster: Array  # (trials,)
    positions: Array  # (trials, places, frames, dots, 2)
    buttons: list[str]

    @property
    def target_places(self) -> Array:
        return np.asarray((self.directions == self.direction).argmax(axis=1))


class LearningSession(Session):
    """A block that is cut short or spoilt goes to the back of the queue.

    The finished session thus has the blocks of an unbroken one, and the subject does not meet a
    half-seen block again while its direction is fresh in mind.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self.config = plan, opl_config(plan.study)
        self.entry = self.config.sessions[plan.name]
        self.condition = Condition(**plan.settings["condition"])
        self.columns = FIRST_COLUMNS | _COLUMNS | ANSWER_COLUMNS
        self._observer = chosen_observer(self.config, plan.observer) if plan.observer else None
        self._waiting = set(range(1 - self.entry.practice_blocks, (self.entry.blocks or 0) + 1))
        self._attempts: Counter[int] = Counter()
        self._last_begun: int | None = None
        self._open: list[Fields] = []  # the rows of the block under way
        self._scores: list[list[int]] = []  # of each whole block: its trials, then its direction

    @property
    def done(self) -> int:
        return len(self._scores) * self.condition.trials

    @property
    def left(self) -> int:
        return (self.entry.blocks or 0) * self.condition.trials - self.done

    @property
    def practising(self) -> bool:
        return min(self._waiting, default=1) < 1

    @property
    def at_rest(self) -> bool:
        return not self._open

    def begin_sitting(self) -> None:
        self._open = []

    def present(self, stage: Stage, number: int) -> Trial:
        if not self._open:
            self._begin_block()
            stage.message(stage.look.page(self.config.text.start_block))
        block, trial = self._block, len(self._open)
        simulated = self._answers[trial]
        fields = self._identity | {"target_direction": CARDINALS[block.direction]}
        if trial < self.condition.trials:
            positions, truth = block.positions[trial], _SPEEDS[int(block.faster[trial])]
            question = layout.speed_question(self.config, simulated)
            frames = layout.dot_frames(self.config, stage.look, positions, stage.refresh_hz)
            reply = stage.trial(frames, question, self.config.timing.fixation_s)
            fields |= {
                "learning_trial": trial + 1,
                "target_place": CARDINALS[block.target_places[trial]],
                "target_speed": truth,
                "directions": ",".join(CARDINALS[index] for index in block.directions[trial]),
            }
        else:
            positions, truth = np.zeros(0), CARDINALS[block.direction]
            question = layout.direction_question(self.config, block.buttons, simulated, True)
            reply = stage.ask(question)
        kind = "main" if trial < self.condition.trials else "direction"
        fields |= reply.fields | {
            "trial_type": "practice" if self.practising else kind,
            "buttons": ",".join(button.answer for button in question.buttons),
            "answer": reply.answer,
            "correct": int(reply.answer == truth) if reply.answer else None,
        }
        return Trial(fields, reply.flip_times, positions)

    def learn(self, fields: Fields) -> Fields:
        block = fields["block"]
        if fields.get("learning_trial") == 1:
            self._open, self._last_begun = [], block
            self._attempts[block] += 1
        self._open = [*self._open, fields] if fields["valid"] else []
        if len(self._open) > self.condition.trials:
            self._waiting.remove(block)
            if block > 0:
                self._scores.append([row["correct"] for row in self._open])
            self._open = []
        return {}

    def feedback(self, stage: Stage, fields: Fields) -> None:
        text, look = self.config.text, stage.look
        if "target_place" in fields:
            scene = layout.ring(self.config, look, fields["target_place"])
        else:
            scene = look.page(text.correct if fields["correct"] else text.wrong)
        stage.hold(scene, self.config.timing.feedback_s)

    def problems(self, look: Look, refresh_hz: float) -> list[str]:
        return layout.dot_problems(self.config, look, refresh_hz)

    def screens(self, look: Look) -> dict[str, Scene]:
        config, block = self.config, self._draw(stream(self.plan.seed))
        last = layout.direction_question(config, block.buttons, None, ends_block=True)
        return {
            "start-block": look.page(config.text.start_block),
            "fixation": look.fixation,
            "stimulus": layout.dot_frames(config, look, block.positions[0], 60)[0],
            "question": look.question(layout.speed_question(config, None).buttons),
            "feedback": layout.ring(config, look, CARDINALS[block.target_places[0]]),
            "direction-question": look.question(last.buttons, last.prompt),
            "correct": look.page(config.text.correct),
            "wrong": look.page(config.text.wrong),
        }

    def seconds(self) -> float:
        timing, dots = self.config.timing, self.config.dots
        answer_s = TYPICAL_RESPONSE_S + timing.feedback_s
        trial_s = timing.fixation_s + dots.frames / dots.step_rate_hz + answer_s
        blocks = (self.entry.blocks or 0) + self.entry.practice_blocks
        return blocks * (self.condition.trials * trial_s + answer_s + TYPICAL_RESPONSE_S)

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

    def result(self) -> Fields:
        if not self._scores:
            return {}
        *trials, direction = np.mean(self._scores, axis=0).tolist()
        found = {"blocks": len(self._scores), "by_trial": trials, "direction": direction}
        return {"proportion correct": found}

    def _begin_block(self) -> None:
        number = min(
            self._waiting, key=lambda block: (block > 0, self._attempts[block], abs(block))
        )
        # With no other block to put between, the replacement has to be a fresh draw.
        redraw = self._attempts[number] if number == self._last_begun else 0
        rng = stream(self.plan.seed, int(number > 0), abs(number), redraw)
        self._block = self._draw(rng)
        self._answers = self._simulated(self._block, rng)
        self._identity: Fields = {
            "block": number,
            "attempt": self._attempts[number] + 1,
            "dots": self.entry.dots,
            "direction_sd": self.condition.direction_sd,
        }

    def _draw(self, rng: np.random.Generator) -> Block:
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
        return Block(target, directions, faster, positions, buttons)

    def _simulated(self, block: Block, rng: np.random.Generator) -> list[str | None]:
        """The observer's answers. Each rests only on the trials up to it."""
        if self._observer is None:
            return [None] * (self.condition.trials + 1)
        shown = (self.config.dots.step_rate_hz, block.positions, block.target_places, block.faster)
        evidence = block_evidence(self.condition, *shown, self._observer, rng)
        played = respond(self._observer, evidence, self.condition.d_prime)
        speeds = [_SPEEDS[int(faster)] for faster in played.says_faster[0]]
        return [*speeds, CARDINALS[played.directions(rng)[0]]]
