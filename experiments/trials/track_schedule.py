"""A session whose values come from tracks or a list, and whose trials a task makes of them."""

import itertools
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from typing_extensions import override

from engine import Candidates
from engine.arrays import stream
from experiments.config.schema.grids import is_word
from experiments.session.milestones import BlockBegins, BlockEnded, PracticeFailed
from experiments.session.plan import Plan
from experiments.session.series import TrialSeries
from experiments.session.tracks import Stream, TrackOrder, TrialValues
from experiments.storage.columns import FIRST_COLUMNS
from experiments.storage.headers import Result, Row, Value
from experiments.storage.record import ModelProbabilities
from experiments.trials.columns import columns_of, differing_columns, last_columns_of
from experiments.trials.feedback import describe_feedback, with_feedback
from experiments.trials.list_problems import Check, ListCheck
from experiments.trials.observers import ModelObserver
from experiments.trials.previous import after_other_trials
from experiments.trials.schedule import Message, Schedule
from experiments.trials.trial import Answers, Coding, Trial

_OTHER_DRAWS = 8
_ROWS_TIMED = 50  # of a list, for the length of a session


def schedule_for(plan: Plan) -> Schedule:
    """Give a session's order of trials: its task's own, or else that of its tracks."""
    return plan.study.require_task().schedule(plan) or TrackSchedule(plan)


class TrackSchedule(Schedule):
    """Makes a trial of each set of values that a `TrackOrder` gives, and words its milestones.

    Args:
        plan: The session's. Its study has a task.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._task = plan.study.require_task()
        self._config = self._task.config
        self._is_timed = bool(self._config.models) and plan.study.designs.overall.is_timed
        self._order = TrackOrder(plan, self._task.vary)
        self._entry = self._order.entry
        self._tracks = list(self._order.series.values())
        first_values = [self._order.example(each, 0) for each in self._tracks]
        self.columns = FIRST_COLUMNS | self._order.value_columns
        first_trials = [self._trial(values) for values in first_values]
        for trial in first_trials:
            for name, column in columns_of(trial).items():
                self.columns.setdefault(name, column)
        self.columns |= dict(self._task.columns) | last_columns_of(first_trials[0])
        self.columns |= self._order.probability_columns
        self._task_observer = self._task.observer(plan.observer) if plan.observer else None
        if plan.observer and not self._task_observer:
            shown = [
                (self._candidates_of(each), {**plan.context, **self.as_observed(trial)})
                for each, trial in zip(self._tracks, first_trials, strict=True)
            ]
            self._model_observer = ModelObserver.chosen(plan.study, plan.observer, shown)

    @property
    @override
    def practising(self) -> bool:
        return self._order.practising

    @property
    @override
    def done(self) -> int:
        return self._order.done

    @property
    @override
    def left(self) -> int:
        return self._order.left

    @override
    def begin_sitting(self) -> None:
        self._order.begin_sitting()

    @override
    def next_trial(self, number: int) -> Trial:
        return self._trial(self._order.next_trial(number), number)

    @override
    def learn(self, row: Row) -> ModelProbabilities:
        return self._order.learn(row)

    @override
    def result(self) -> Result:
        return self._order.result()

    @override
    def memory_bytes(self) -> int:
        return self._order.memory_bytes()

    @override
    def simulated_answers(self, trial: Trial, number: int) -> Answers:
        if self._task_observer:
            return self._task_observer(trial)
        candidates = self._candidates_of(self._order.series_of(trial.columns))
        trial = replace(trial, columns=self.as_observed(trial))
        stimulus = candidates.numbered(
            {name: trial.columns[name] for name in candidates.dimensions}
        )
        rng = stream(self._plan.seed, Stream.OBSERVER, number)
        return self._model_observer.answers(trial, stimulus, self._plan.context, rng)

    @override
    def as_observed(self, trial: Trial) -> Mapping[str, Value]:
        in_words = [q.name for q in trial.questions if not q.scale and is_word(q.answers[0])]
        return self._order.as_observed(trial.columns, ["key", *in_words])

    @override
    def messages(self) -> list[Message]:
        messages = []
        for milestone in self._order.take_milestones():
            match milestone:
                case PracticeFailed():
                    messages.append(self._after_failed_practice(milestone))
                case BlockEnded():
                    messages.append(self._after_block(milestone))
                case BlockBegins():
                    messages.append(self._before_block(milestone))
        return [message for message in messages if message.text or message.for_technician]

    @override
    def examples(self) -> Iterator[Trial]:
        for values in self._all_values:
            yield from self._examples_of(values)

    @override
    def sampled(self) -> dict[str, int]:
        return self._order.sampled()

    @override
    def extremes(self) -> Iterator[Trial]:
        in_context = [ChainMap(values, self._plan.context) for values in self._all_values]
        for place, trial in self._task.extremes(in_context):
            yield self._completed(trial, self._all_values[place])

    @override
    def checked(self, trials: Sequence[Trial], check: Check) -> list[str]:
        if trial_list := self._config.trial_list:
            return ListCheck(trial_list, check, self._remade)(trials)
        return super().checked(trials, check)

    @override
    def other_draws(self, trial: Trial) -> Iterator[Trial]:
        values = self._values_of(trial.columns)
        return (self._trial(values, number) for number in range(_OTHER_DRAWS))

    @override
    def screenshot_trials(self) -> Sequence[Trial]:
        one_of_each_condition = {each.condition: each for each in self._tracks}.values()
        first, *others = (self._trial(self._order.example(t, -1)) for t in one_of_each_condition)
        return [
            with_feedback(first, self._config, practice=bool(self._entry.practice_trials)),
            *(replace(trial, feedback=None) for trial in others),
        ]

    @override
    def seconds(self, refresh_hz: float) -> float:
        entry = self._entry
        blocks = len(self._order.blocks)
        main = self.done + self.left
        easy = entry.warm_up_trials * blocks + (main // entry.catch.every if entry.catch else 0)
        rows = min(self._config.trial_list.length, _ROWS_TIMED) if self._config.trial_list else 1
        kinds = itertools.product(self._tracks, (0, -1), (np.arange(rows) + 0.5) / rows)
        trials = [self._trial(self._order.example(*kind)) for kind in kinds]
        usual_s = np.mean([trial.typical_seconds(refresh_hz) for trial in trials])
        long_s = np.mean([t.with_long_adaptors().typical_seconds(refresh_hz) for t in trials])
        between_breaks = self._config.breaks.every_trials
        long_adaptors = blocks + (main // between_breaks if between_breaks else 0)
        practice_s = entry.practice_trials * self.screenshot_trials()[0].typical_seconds(refresh_hz)
        rests_s = (blocks - 1) * entry.blocked.rest_s if entry.blocked else 0
        trials_s = (main + easy) * usual_s + long_adaptors * (long_s - usual_s)
        return float(trials_s + practice_s + rests_s)

    @override
    def description(self) -> str:
        parts = (
            " ".join(self._task.description(self._plan.name).split()),
            self._order.description(),
            describe_feedback(self._config, bool(self._entry.practice_trials)),
        )
        return "\n".join(part for part in parts if part)

    def recorded_trial(self, row: Row) -> Trial:
        """Make a trial of this session again, with the same random draws, from its row."""
        return self._trial(self._values_of(row), row.trial)

    @cached_property
    def _all_values(self) -> list[TrialValues]:
        first = list(self._order.examples(self._task.expressions()))
        if not self._config.previous_names:
            return first
        return first + after_other_trials(first, self._order, self._trial)

    def _candidates_of(self, series: TrialSeries) -> Candidates:
        """The stimuli that a model may be asked about."""
        return series.candidates if series.name else self._plan.study.designs.overall.candidates

    def _values_of(self, columns: Mapping[str, Value]) -> TrialValues:
        """What the order gave for a trial, without what the task drew or derived from that."""
        drawn = {*self._config.trial_names().drawn, *self._config.derived_from_random()}
        names = {"trial_type", *self._order.value_columns} - drawn
        return {name: value for name, value in columns.items() if name in names}

    def _remade(self, trial: Trial, changes: Mapping[str, Value]) -> Trial:
        return self._trial(self._order.with_derived({**self._values_of(trial.columns), **changes}))

    def _examples_of(self, values: TrialValues) -> list[Trial]:
        with self._order.naming_list_row(values):
            trials = self._task.examples(self._plan.context | values)
            return [self._completed(trial, values) for trial in trials]

    def _trial(self, values: TrialValues, number: int = 0) -> Trial:
        rng = stream(self._plan.seed, Stream.TRIAL, number)
        with self._order.naming_list_row(values):
            return self._completed(self._task.trial(self._plan.context | values, rng), values)

    def _completed(self, trial: Trial, values: TrialValues) -> Trial:
        """The task's trial, with its values among its columns, and with the config's feedback."""
        cells = {k: v.item() if isinstance(v, np.generic) else v for k, v in trial.columns.items()}
        self.overwritten_columns |= differing_columns(cells, values)
        practice = values["trial_type"] == "practice"
        code = partial(self._code, trial, values) if self._config.trial_list else trial.code
        trial = replace(trial, columns=cells | values, code=code, records_deadline=self._is_timed)
        return with_feedback(trial, self._config, practice)

    def _code(self, trial: Trial, values: TrialValues, answers: Answers) -> Coding:
        with self._order.naming_list_row(values):
            return trial.code(answers)

    def _after_failed_practice(self, failure: PracticeFailed) -> Message:
        text = self._config.text
        if not failure.was_last:
            return Message(text.practice_again, {"percent": round(100 * failure.share_correct)})
        for_technician = (
            f"The subject failed {failure.number} rounds of practice, the last with "
            f"{failure.share_correct:.0%} correct. Explain the task again"
        )
        return Message(text.paused, for_technician=for_technician)

    def _after_block(self, block: BlockEnded) -> Message:
        blocked = self._entry.blocked
        assert blocked
        values = {
            "block": block.number,
            "blocks": len(self._order.blocks),
            "percent": round(100 * (block.share_correct or 0)),
        }
        paragraphs = []
        if blocked.summary and block.share_correct is not None:
            paragraphs.append(self._config.text.block_score)
        if self.left:
            paragraphs.append(self._config.text.block_done)
        return Message("\n\n".join(paragraphs), values, blocked.rest_s)

    def _before_block(self, block: BlockBegins) -> Message:
        text, levels = self._config.block_instructions(self._plan.name, block.condition)
        return Message(text, {"block": block.number, "blocks": len(self._order.blocks), **levels})
