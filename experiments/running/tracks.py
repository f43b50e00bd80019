"""A session whose stimuli come from tracks, and whose trials a task makes of them."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from typing_extensions import override

from engine.arrays import stream
from experiments.running.description import describe_sequence
from experiments.running.observers import ModelObserver
from experiments.running.practice import share_correct
from experiments.running.sequence import LAYOUT, OBSERVER, Cells, TrialSequence
from experiments.storage.columns import FIRST_COLUMNS, LAST_COLUMNS
from experiments.storage.headers import Result, Row
from experiments.storage.plan import Plan
from experiments.storage.record import Beliefs
from experiments.trials.columns import columns_of
from experiments.trials.feedback import describe_feedback, with_feedback
from experiments.trials.schedule import Message, Schedule
from experiments.trials.task import Task
from experiments.trials.trial import Answers, Trial

_OTHER_DRAWS = 8


class TrackSchedule(Schedule):
    """Takes each trial's values from a TrialSequence, and tells the subject where things stand."""

    def __init__(self, plan: Plan, task: Task) -> None:
        self._plan, self._task, self._config = plan, task, task.config
        self._sequence = sequence = TrialSequence(plan, task.vary)
        self._strands, self._entry = list(sequence.strands.values()), sequence.entry
        self._rows: list[Row] = []  # the valid main trials of the block under way
        self._seen = (-1, 0)  # the block and the failed rounds that the subject has been told of
        first = [sequence.example(strand, 0) for strand in self._strands]
        found = {k: v for cells in first for k, v in columns_of(self._trial(cells)).items()}
        own = FIRST_COLUMNS | sequence.columns
        self.columns = (
            own | found | own | dict(task.columns) | LAST_COLUMNS | sequence.belief_columns
        )
        self._own_observer = task.observer(plan.observer) if plan.observer else None
        if plan.observer and not self._own_observer:
            shown = [
                (s.track.design.candidates, plan.context | c)
                for s, c in zip(self._strands, first, strict=True)
            ]
            self._observer = ModelObserver.chosen(plan.study, plan.observer, shown)

    @property
    @override
    def practising(self) -> bool:
        return not self._sequence.practice.over

    @property
    @override
    def done(self) -> int:
        return self._sequence.done

    @property
    @override
    def left(self) -> int:
        return self._sequence.left

    @override
    def begin_sitting(self) -> None:
        self._sequence.begin_sitting()
        self._seen = (-1, len(self._sequence.practice.failures))

    @override
    def next_trial(self, number: int) -> Trial:
        return self._trial(self._sequence.next_cells(number), number)

    @override
    def simulated_answers(self, trial: Trial, number: int) -> Answers:
        if self._own_observer:
            return self._own_observer(trial)
        candidates = self._sequence.strand_of(trial.columns).track.design.candidates
        stimulus = candidates.numbered({name: trial.columns[name] for name in candidates.columns})
        rng = stream(self._plan.seed, OBSERVER, number)
        return self._observer.answers(trial, stimulus, self._plan.context, rng)

    @override
    def learn(self, row: Row) -> Beliefs:
        if row.valid and row.trial_type == "main":
            same = self._rows and self._rows[-1].get("block") == row.get("block")
            self._rows = self._rows if same else []
            self._rows.append(row)
        return self._sequence.learn(row)

    @override
    def messages(self) -> list[Message]:
        sequence, text, found = self._sequence, self._config.text, []
        block, failures = self._seen
        self._seen = (sequence.block, len(sequence.practice.failures))
        for share in sequence.practice.failures[failures:]:
            if sequence.practice.over:
                said = (
                    f"The subject failed {failures + 1} rounds of practice, the last with "
                    f"{share:.0%} correct. Explain the task again"
                )
                found.append(Message(text.paused, for_technician=said))
            else:
                found.append(Message(text.practice_again, {"percent": round(100 * share)}))
        if self._entry.blocked and block != sequence.block:
            found += self._after_block(block) if block >= 0 else []
            found += self._before_block(sequence.block)
        return found

    @override
    def examples(self) -> Iterator[Trial]:
        for cells in self._every_cells:
            for trial in self._task.examples(self._plan.context | cells):
                yield self._completed(trial, cells)

    @override
    def extremes(self) -> Iterator[Trial]:
        every = [ChainMap(cells, self._plan.context) for cells in self._every_cells]
        for place, trial in self._task.extremes(every):
            yield self._completed(trial, self._every_cells[place])

    @override
    def other_draws(self, trial: Trial) -> Iterator[Trial]:
        names = ("trial_type", *self._sequence.columns)
        cells = {name: trial.columns[name] for name in names}
        return (self._trial(cells, number) for number in range(_OTHER_DRAWS))

    @override
    def pictured(self) -> Sequence[Trial]:
        each_condition = {strand.condition: strand for strand in self._strands}
        first, *others = (
            self._trial(self._sequence.example(s, -1)) for s in each_condition.values()
        )
        practice = bool(self._entry.practice_trials)
        return [
            with_feedback(first, self._config, practice),
            *(replace(trial, feedback=None) for trial in others),
        ]

    @override
    def seconds(self, refresh_hz: float) -> float:
        entry, sequence, blocks = self._entry, self._sequence, len(self._sequence.blocks)
        main = self.done + self.left
        others = entry.warm_up_trials * blocks + (main // entry.catch.every if entry.catch else 0)
        trials = [
            self._trial(sequence.example(strand, row))
            for strand in self._strands
            for row in (0, -1)
        ]
        usual = float(np.mean([trial.typical_seconds(refresh_hz) for trial in trials]))
        long = float(
            np.mean([trial.with_long_adaptors().typical_seconds(refresh_hz) for trial in trials])
        )
        starts = blocks + main // (self._config.breaks.every_trials or main + 1)
        practice = entry.practice_trials * self.pictured()[0].typical_seconds(refresh_hz)
        rests = (blocks - 1) * entry.blocked.rest_s if entry.blocked else 0
        return (main + others) * usual + starts * (long - usual) + practice + rests

    @override
    def description(self) -> str:
        parts = (
            self._task.description(self._plan.name),
            describe_sequence(self._plan, self._sequence),
            describe_feedback(self._config, bool(self._entry.practice_trials)),
        )
        return " ".join(filter(None, parts))

    @override
    def result(self) -> Result:
        return self._sequence.result()

    @override
    def memory_bytes(self) -> int:
        return sum(strand.track.design.memory_bytes() for strand in self._strands)

    @cached_property
    def _every_cells(self) -> list[Cells]:
        return list(self._sequence.examples())

    def _trial(self, cells: Cells, number: int = 0) -> Trial:
        rng = stream(self._plan.seed, LAYOUT, number)
        return self._completed(self._task.trial(self._plan.context | cells, rng), cells)

    def _completed(self, trial: Trial, cells: Cells) -> Trial:
        own = {k: v.item() if isinstance(v, np.generic) else v for k, v in trial.columns.items()}
        practice = cells["trial_type"] == "practice"
        return with_feedback(replace(trial, columns=own | cells), self._config, practice)

    def _after_block(self, place: int) -> list[Message]:
        text, blocked, share = self._config.text, self._entry.blocked, share_correct(self._rows)
        assert blocked
        score = [text.block_score] if blocked.summary and share is not None else []
        values = {
            "block": place + 1,
            "blocks": len(self._sequence.blocks),
            "percent": round(100 * (share or 0)),
        }
        if self.left:
            return [Message("\n\n".join([*score, text.block_done]), values, blocked.rest_s)]
        return [Message(words, values) for words in score]

    def _before_block(self, place: int) -> list[Message]:
        if place == len(blocks := self._sequence.blocks):
            return []
        words = self._config.conditions[blocks[place].strands[0].condition].instructions
        return [Message(words, {"block": place + 1, "blocks": len(blocks)})] if words else []


def schedule_for(plan: Plan, task: Task) -> Schedule:
    """Give a session's order of trials: the task's own, or that of its tracks."""
    return task.schedule(plan) or TrackSchedule(plan, task)
