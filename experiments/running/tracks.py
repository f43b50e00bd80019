"""A session whose stimuli come from interleaved tracks."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
from typing_extensions import override

from engine import Candidates, DesignError, ImpossibleResponseError, Track
from engine.arrays import derive_seed, stream
from engine.track import interleave
from experiments.running.observers import ModelObserver
from experiments.storage.headers import Column, Result, Row, Value, column
from experiments.storage.record import Beliefs
from experiments.trials.columns import FIRST_COLUMNS, LAST_COLUMNS, columns_of
from experiments.trials.feedback import with_feedback
from experiments.trials.schedule import Plan, Schedule
from experiments.trials.task import Task
from experiments.trials.templates import Term
from experiments.trials.trial import Answers, Trial

MAX_EXAMPLES = 200_000  # candidates times combinations of `vary`, over a session's tracks
_TRACK, _ORDER, _LAYOUT, _OBSERVER, _VARY = range(5)
_Values = dict[str, Value]


class TrackSchedule(Schedule):
    """Takes each stimulus from one of the session's tracks, and has the task make its trial."""

    def __init__(self, plan: Plan, task: Task) -> None:
        self._plan, self._task, self._config = plan, task, task.config
        study, self._entry = plan.study, task.config.sessions[plan.name]
        self._tracks = {
            name: study.track(name, derive_seed(plan.seed, _TRACK, index))
            for index, name in enumerate(self._entry.tracks)
        }
        rivals = study.designs.rivals
        # A track that measures one curve has its trials weighed by the study's rivals as well.
        self._judges = {
            name: track if len(track.design.models) > 1 else Track(rivals, plan.seed)
            for name, track in self._tracks.items()
            if len(track.design.models) > 1 or len(rivals.models) > 1
        }
        self._derived = [Term(("derived", k), f) for k, f in self._config.formulas.items()]
        self._combinations = [
            dict(zip(task.vary, levels, strict=True))
            for levels in itertools.product(*task.vary.values())
        ]
        self._cycles: dict[str | None, list[_Values]] = {}  # what is left; practice is under None
        self._practised = 0
        self.columns = self._all_columns()
        self._own_observer = task.observer(plan.observer) if plan.observer else None
        if plan.observer and not self._own_observer:
            self._observer = ModelObserver.chosen(study, plan.observer, self._candidates.values())

    @property
    @override
    def practising(self) -> bool:
        return self._practised < self._entry.practice_trials

    @property
    @override
    def done(self) -> int:
        return sum(track.trials for track in self._tracks.values())

    @property
    @override
    def left(self) -> int:
        return sum(track.trials_left for track in self._tracks.values())

    @override
    def begin_sitting(self) -> None:
        for track in self._tracks.values():
            track.ask()  # builds the tables now, rather than before the first trial

    @override
    def next_trial(self, number: int) -> Trial:
        seed, practising = self._plan.seed, self.practising
        rng = stream(seed, _ORDER, number)
        name = list(self._tracks)[interleave(list(self._tracks.values()), rng.random())]
        candidates = self._candidates[name]
        row = int(rng.integers(len(candidates))) if practising else self._tracks[name].choose()
        left = self._cycles.get(None if practising else name) or self._combinations
        values = self._values(
            candidates[row], left[stream(seed, _VARY, number).integers(len(left))]
        )
        trial = self._task.trial(
            values | {"session": self._plan.name}, stream(seed, _LAYOUT, number)
        )
        return self._completed(trial, values, name, practising)

    @override
    def simulated_answers(self, trial: Trial, number: int) -> Answers:
        if self._own_observer:
            return self._own_observer(trial)
        candidates = self._candidates[str(trial.columns["track"])]
        stimulus = candidates.numbered({name: trial.columns[name] for name in candidates.columns})
        return self._observer.answers(trial, stimulus, stream(self._plan.seed, _OBSERVER, number))

    @override
    def learn(self, row: Row) -> Beliefs:
        name, practice = row.text("track"), row.trial_type == "practice"
        if row.valid:
            cycle = self._cycles.get(None if practice else name) or list(self._combinations)
            cycle.remove({key: row[key] for key in self._task.vary})
            self._cycles[None if practice else name] = cycle
        if practice:
            self._practised += row.valid
            return {}
        track, judge = self._tracks[name], self._judges.get(name)
        if row.valid:
            stimulus = {key: row[key] for key in track.design.candidates.columns}
            if judge and judge is not track:
                with suppress(ImpossibleResponseError):
                    judge.tell(stimulus, int(row.number("response")))
            track.tell(stimulus, int(row.number("response")))
        return {f"p_{model}": p for model, p in judge.model_probabilities.items()} if judge else {}

    @override
    def examples(self) -> Iterator[Trial]:
        distinct = {id(candidates): name for name, candidates in self._candidates.items()}
        count = sum(len(self._candidates[name]) for name in distinct.values())
        if count * len(self._combinations) > MAX_EXAMPLES:
            raise DesignError(
                f"session {self._plan.name} has {count * len(self._combinations):,} combinations "
                f"of stimuli and varied values; keep them under {MAX_EXAMPLES:,}"
            )
        for name in distinct.values():
            for row, varied in itertools.product(
                range(len(self._candidates[name])), self._combinations
            ):
                values = self._values(self._candidates[name][row], varied)
                for trial in self._task.examples(values | {"session": self._plan.name}):
                    yield self._completed(trial, values, name, bool(self._entry.practice_trials))

    @override
    def pictured(self) -> Sequence[Trial]:
        return [self._example(-1, bool(self._entry.practice_trials))]

    @override
    def seconds(self, refresh_hz: float) -> float:
        counts = {True: self._entry.practice_trials, False: self.done + self.left}
        return sum(
            count
            * float(
                np.mean([self._example(r, practice).typical_seconds(refresh_hz) for r in (0, -1)])
            )
            for practice, count in counts.items()
        )

    @override
    def description(self) -> str:
        parts = [self._task.description(self._plan.name)]
        parts += [
            f"Track {name} had {track.describe()} ({self._ranges(track.design.candidates)})."
            for name, track in self._tracks.items()
        ]
        if len(self._tracks) > 1:
            parts.append("The tracks were interleaved at random, each with its own posterior.")
        if self._entry.practice_trials:
            parts.append(f"{self._entry.practice_trials} practice trials came first.")
        feedback = self._config.feedback_config()
        if feedback.when == "always" or (
            feedback.when == "practice" and self._entry.practice_trials
        ):
            means = {"text": "in words", "tone": "by a tone", "both": "in words and by a tone"}
            trials = "each trial" if feedback.when == "always" else "each practice trial"
            parts.append(
                f"After {trials} the subject was told {means[feedback.by]} whether it was correct."
            )
        return " ".join(filter(None, parts))

    @override
    def result(self) -> Result:
        return {name: track.result() for name, track in self._tracks.items()}

    @override
    def memory_bytes(self) -> int:
        return sum(track.design.memory_bytes() for track in self._tracks.values())

    @cached_property
    def _candidates(self) -> dict[str, Candidates]:
        return {name: track.design.candidates for name, track in self._tracks.items()}

    def _values(self, stimulus: _Values, varied: _Values) -> _Values:
        values = stimulus | varied
        for term in self._derived:
            values[str(term.keys[1])] = term(values | {"session": self._plan.name})
        return values

    def _completed(self, trial: Trial, values: _Values, track: str, practice: bool) -> Trial:
        own = {
            name: v.item() if isinstance(v, np.generic) else v for name, v in trial.columns.items()
        }
        columns = own | values | {"trial_type": "practice" if practice else "main", "track": track}
        return with_feedback(replace(trial, columns=columns), self._config, practice)

    def _example(self, row: int, practice: bool) -> Trial:
        name, candidates = next(iter(self._candidates.items()))
        values = self._values(candidates[row], self._combinations[0])
        trial = self._task.trial(values | {"session": self._plan.name}, stream(0))
        return self._completed(trial, values, name, practice)

    def _all_columns(self) -> dict[str, Column]:
        config, found = self._config, columns_of(self._example(0, False))
        columns = {
            **FIRST_COLUMNS,
            "track": column("The track that chose the stimulus"),
            **{k: column("A stimulus dimension", grid.unit) for k, grid in config.stimuli.items()},
            **{name: column(f"Derived as {text}") for name, text in config.derived.items()},
            **{name: column("Varied in shuffled cycles on each track") for name in self._task.vary},
        }
        beliefs = {
            f"p_{model.name}": column(
                f"Probability of model {model.name} on the row's track, after it"
            )
            for judge in self._judges.values()
            for model in judge.design.models
        }
        return columns | found | columns | dict(self._task.columns) | LAST_COLUMNS | beliefs

    def _ranges(self, candidates: Candidates) -> str:
        def span(name: str) -> str:
            values = np.unique(candidates.columns[name])
            if name in candidates.labels:
                return " or ".join(candidates.labels[name][int(value)] for value in values)
            return f"{values[0]:g} to {values[-1]:g}" if len(values) > 1 else f"{values[0]:g}"

        return ", ".join(f"{self._config.label(name)} {span(name)}" for name in candidates.columns)


def schedule_for(plan: Plan, task: Task) -> Schedule:
    """Give a session's order of trials: the task's own, or that of its tracks."""
    return task.schedule(plan) or TrackSchedule(plan, task)
