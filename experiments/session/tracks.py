"""The order of trials in a session of tracks: practice, warm-up, catch and main, in blocks."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

import numpy as np
from typing_extensions import override

from engine import Candidates, DesignError, ImpossibleResponseError, Track
from engine.arrays import derive_seed, stream
from experiments.config.counterbalancing import block_order
from experiments.config.schema.sessions import NO_CONDITION
from experiments.config.terms import Term
from experiments.session.carrying import with_priors
from experiments.session.description import describe_tracks
from experiments.session.milestones import BlockBegins, BlockEnded, Milestone, Practice, Score
from experiments.session.order import TableColumns, TrialOrder
from experiments.session.plan import Plan
from experiments.session.varying import ShuffledCycles, combinations
from experiments.storage.headers import Result, Row, Value, column, track_heading
from experiments.storage.record import ModelProbabilities

MAX_EXAMPLES = 200_000  # candidates times combinations of `vary`, over a session's tracks
TrialType = Literal["practice", "warm_up", "catch", "main"]
TrialValues = dict[str, Value]  # by the name of the column that holds each


class Stream(IntEnum):
    """The independent streams of random numbers that a session's seed gives."""

    TRACK = 0
    INTERLEAVING = 1
    TRIAL = 2
    OBSERVER = 3
    VARY = 4
    BLOCKS = 5
    CATCH = 6
    LAST_CYCLE = 7


@dataclass(eq=False)
class SessionTrack:
    """One row of the design table, as a subject works through it.

    Attributes:
        condition: Its name, or NO_CONDITION.
        name: The track's name in the config.
        track: Chooses the stimuli, and learns from the responses.
        comparison: Weighs the candidate models on its trials, if there are two or more. It is
            `track` itself if that has the models.
        trials_left: As `track.trials_left`, which is slow for a stop at a Bayes factor.
    """

    condition: str
    name: str
    track: Track
    comparison: Track | None
    trials_left: int = field(init=False)

    def __post_init__(self) -> None:
        self.trials_left = self.track.trials_left

    @property
    def heading(self) -> str:
        """What its result is called, in the record and on the terminal."""
        return track_heading(self.condition, self.name)

    def tell(self, stimulus: TrialValues, response: int) -> None:
        """Learn from a main trial."""
        if self.comparison and self.comparison is not self.track:
            with suppress(ImpossibleResponseError):
                self.comparison.tell(stimulus, response)
        try:
            self.track.tell(stimulus, response)
        finally:  # a response that no model allows still counts as a trial
            self.trials_left = self.track.trials_left


@dataclass(frozen=True)
class TrackBlock:
    """Tracks that are interleaved until each has had `share` of its trials."""

    tracks: list[SessionTrack]
    share: float

    def trials_left(self) -> list[int]:
        """Count the trials that each track still has in this block."""
        counts = []
        for each in self.tracks:
            due = math.ceil((each.track.design.stop.trials or 0) * self.share - 1e-9)
            counts.append(max(0, min(due - each.track.trials, each.trials_left)))
        return counts


class TrackOrder(TrialOrder[TrialValues]):
    """Gives each trial's values, for a task or a lab's own script to make a trial of.

    Args:
        plan: The session's.
        vary: Values of which every combination comes equally often on each track.

    Attributes:
        entry: The session's entry in the config.
        tracks: By condition and name.
        blocks: In this subject's order. A session that is not blocked has one.
        practice: Follows the rounds of practice.
    """

    def __init__(self, plan: Plan, vary: Mapping[str, Sequence[Value]]) -> None:
        self._plan = plan
        self._config = plan.study.config
        self._vary = vary
        self.entry = self._config.sessions[plan.name]
        self.tracks = {
            (condition, name): self._start_track(place, condition, name)
            for place, (condition, name) in enumerate(plan.study.table.tracks_of(plan.name))
        }
        self._has_conditions = any(condition for condition, _ in self.tracks)
        self.blocks = self._arrange_blocks()
        self.practice = Practice(self.entry)
        self._derived = {k: Term(("derived", k), f) for k, f in self._config.formulas.items()}
        self._combinations = combinations(vary)
        self._cycles: dict[tuple[str, SessionTrack | None], ShuffledCycles] = {}
        self._catch_places: list[int] = []
        # Valid trials by their type. Warm-up trials are counted afresh in each block and sitting.
        self._counts: Counter[str] = Counter()
        self._block = 0  # the place of the one under way; past the last once all are over
        self._block_score = Score()
        self._milestones: list[Milestone] = []

    @property
    @override
    def practising(self) -> bool:
        return not self.practice.over

    @property
    @override
    def done(self) -> int:
        return self._counts["main"]

    @property
    @override
    def left(self) -> int:
        return sum(each.trials_left for each in self.tracks.values())

    @property
    def value_columns(self) -> TableColumns:
        """The columns of the values that `next_trial` gives, but for the trial's type."""
        config = self._config
        columns = dict(self._plan.columns)
        if self._has_conditions:
            columns["condition"] = column("The trial's condition")
        if self.entry.blocked:
            columns["block"] = column("The block's number")
        columns["track"] = column("The track that chose the stimulus")
        for name, grid in config.stimuli.items():
            columns[name] = column("A stimulus dimension", grid.unit)
        for name in config.value_names:
            columns[name] = column("Set by the condition, session or group")
        for name, text in config.derived.items():
            columns[name] = column(f"Derived as {text}")
        for name in self._vary:
            columns[name] = column("Varied in shuffled cycles on each track")
        return columns

    @property
    def probability_columns(self) -> TableColumns:
        """The columns of the model probabilities that `learn` gives."""
        columns = {}
        for each in self.tracks.values():
            for model in each.comparison.design.models if each.comparison else ():
                meaning = f"Probability of model {model.name} on the row's track, after it"
                columns[f"p_{model.name}"] = column(meaning)
        return columns

    @override
    def begin_sitting(self) -> None:
        self._counts["warm_up"] = 0
        self._milestones = []  # those of the replay have been told already
        self._note_block_begins()
        for each in self.tracks.values():
            each.track.ask()  # builds its tables now, and not while the subject waits

    @override
    def next_trial(self, number: int) -> TrialValues:
        seed = self._plan.seed
        rng = stream(seed, Stream.INTERLEAVING, number)
        block = self.blocks[self._block]
        # Weighting each track by the trials that it has left makes the interleaving a shuffle.
        weights = np.cumsum(block.trials_left())
        chosen = block.tracks[weights.searchsorted(rng.random() * weights[-1], "right")]
        trial_type = self._next_type()
        candidates = self._candidates(chosen, trial_type)
        varied: TrialValues = {}
        if self._vary:
            varied = self._cycles_of(chosen, trial_type).next(stream(seed, Stream.VARY, number))
        if trial_type == "main":
            row = chosen.track.choose(varied or None)
        else:
            row = int(rng.integers(len(candidates)))
        return self._completed(chosen, trial_type, candidates[row] | varied, self._block)

    @override
    def learn(self, row: Row) -> ModelProbabilities:
        taught = self.track_of(row)
        if row.valid:
            self._counts[row.trial_type] += 1
            if self._vary:
                self._cycles_of(taught, row.trial_type).remove({k: row[k] for k in self._vary})
            if row.trial_type == "practice":
                if failure := self.practice.learn(row):
                    self._milestones.append(failure)
            elif row.trial_type == "main":
                self._learn_main_trial(taught, row)
        if row.trial_type != "main" or taught.comparison is None:
            return {}
        return {f"p_{model}": p for model, p in taught.comparison.model_probabilities.items()}

    def take_milestones(self) -> list[Milestone]:
        """Give, once, what has happened since the last call that someone should be told of."""
        milestones = self._milestones
        self._milestones = []
        return milestones

    def track_of(self, values: Mapping[str, Value]) -> SessionTrack:
        """Find the track that a trial with these values belongs to."""
        condition = str(values["condition"]) if self._has_conditions else NO_CONDITION
        return self.tracks[condition, str(values["track"])]

    def examples(self) -> Iterator[TrialValues]:
        """Yield the values of every trial that could come.

        Raises:
            DesignError: If there are more than MAX_EXAMPLES.
        """
        # Tracks of one condition that share their candidates show the same trials.
        distinct = {(t.condition, id(t.track.design.candidates)): t for t in self.tracks.values()}
        stimuli = sum(len(each.track.design.candidates) for each in distinct.values())
        if (count := stimuli * len(self._combinations)) > MAX_EXAMPLES:
            raise DesignError(
                f"session {self._plan.name} has {count:,} combinations of stimuli and varied "
                f"values; keep them under {MAX_EXAMPLES:,}"
            )
        for each, trial_type in itertools.product(distinct.values(), self._trial_types()):
            candidates = self._candidates(each, trial_type)
            for row, varied in itertools.product(range(len(candidates)), self._combinations):
                yield self._completed(each, trial_type, candidates[row] | varied)

    def example(self, track: SessionTrack, row: int) -> TrialValues:
        """Give the values of a main trial that shows this row of a track's candidates."""
        stimulus = track.track.design.candidates[row]
        return self._completed(track, "main", stimulus | self._combinations[0])

    @override
    def description(self) -> str:
        plan = self._plan
        rules = {each.name: each.track.design.rule for each in self.tracks.values()}
        return describe_tracks(self._config, plan.name, plan.group, plan.values, rules)

    @override
    def result(self) -> Result:
        return {each.heading: each.track.result() for each in self.tracks.values()}

    @override
    def memory_bytes(self) -> int:
        return sum(each.track.design.memory_bytes() for each in self.tracks.values())

    def _start_track(self, place: int, condition: str, name: str) -> SessionTrack:
        plan = self._plan
        values = plan.values.get(condition, {})
        held = {key: level for key, level in values.items() if key in self._config.stimuli}
        carried = plan.carried.get(track_heading(condition, name), {})
        design = with_priors(plan.study.design(name, held), carried)
        track = Track(design, derive_seed(plan.seed, Stream.TRACK, place))
        overall = plan.study.designs.overall
        comparison = None
        if len(design.models) > 1:
            comparison = track
        elif len(overall.models) > 1:  # a track that measures one curve still bears on the models
            comparison = Track(overall, plan.seed)
        return SessionTrack(condition, name, track, comparison)

    def _arrange_blocks(self) -> list[TrackBlock]:
        plan = self._plan
        blocked = self.entry.blocked
        if blocked is None:
            return [TrackBlock(list(self.tracks.values()), share=1)]
        by_condition: dict[str, list[SessionTrack]] = {}
        for each in self.tracks.values():
            by_condition.setdefault(each.condition, []).append(each)
        rotation = plan.rotation + (plan.day or 1) - 1
        order = block_order(blocked, list(by_condition), rotation, stream(plan.seed, Stream.BLOCKS))
        blocks = []
        for place, condition in enumerate(order):
            round_number = place // len(by_condition) + 1
            blocks.append(TrackBlock(by_condition[condition], round_number / blocked.rounds))
        return blocks

    def _trial_types(self) -> list[TrialType]:
        types: list[TrialType] = ["main"]
        if self.entry.practice_trials:
            types.append("practice")
        if self.entry.warm_up_trials:
            types.append("warm_up")
        if self.entry.catch:
            types.append("catch")
        return types

    def _next_type(self) -> TrialType:
        if not self.practice.over:
            return "practice"
        if self._counts["warm_up"] < self.entry.warm_up_trials:
            return "warm_up"
        if self.entry.catch and self._counts["catch"] < self._catches_due(self.entry.catch.every):
            return "catch"
        return "main"

    def _catches_due(self, every: int) -> int:
        """One catch trial comes at a random place in each stretch of `every` main trials."""
        stretch, place = divmod(self.done, every)
        while len(self._catch_places) <= stretch:
            rng = stream(self._plan.seed, Stream.CATCH, len(self._catch_places))
            self._catch_places.append(int(rng.integers(every)))
        return stretch + 1 if place >= self._catch_places[stretch] else stretch

    def _learn_main_trial(self, taught: SessionTrack, row: Row) -> None:
        self._block_score.add(row)
        try:
            taught.tell({k: row[k] for k in self._config.stimuli}, int(row.number("response")))
        finally:
            self._move_on_if_block_is_over()

    def _move_on_if_block_is_over(self) -> None:
        unfinished = (place for place, block in enumerate(self.blocks) if any(block.trials_left()))
        place = next(unfinished, len(self.blocks))
        if place == self._block:
            return
        if self.entry.blocked:
            self._milestones.append(BlockEnded(self._block + 1, self._block_score.share_correct))
        self._block = place
        self._block_score = Score()
        self._counts["warm_up"] = 0
        self._note_block_begins()

    def _note_block_begins(self) -> None:
        if self.entry.blocked and self._block < len(self.blocks):
            condition = self.blocks[self._block].tracks[0].condition
            self._milestones.append(BlockBegins(self._block + 1, condition))

    def _cycles_of(self, track: SessionTrack, trial_type: str) -> ShuffledCycles:
        """Each track has its own cycles. Practice, warm-up and catch trials each share one."""
        is_main = trial_type == "main"
        key = (trial_type, track if is_main else None)
        if key not in self._cycles:
            planned = track.track.design.stop.trials if is_main else None
            place = list(self.tracks.values()).index(track)
            rng = stream(self._plan.seed, Stream.LAST_CYCLE, place)
            self._cycles[key] = ShuffledCycles(self._vary, planned, rng)
        return self._cycles[key]

    def _candidates(self, track: SessionTrack, trial_type: TrialType) -> Candidates:
        """The track's stimuli; for any but a main trial, with the easy values in their place."""
        candidates = track.track.design.candidates
        easy = self._config.easy
        if trial_type == "catch" and self.entry.catch and self.entry.catch.stimuli:
            easy = self.entry.catch.stimuli
        if trial_type == "main" or not easy:
            return candidates
        levels = {name: np.unique(values) for name, values in candidates.columns.items()}
        for name, grid in easy.items():
            levels[name] = grid.array(candidates.labels.get(name, ()))
        return Candidates(levels, candidates.labels)

    def _completed(
        self, track: SessionTrack, trial_type: TrialType, chosen: TrialValues, block: int = 0
    ) -> TrialValues:
        """All of a trial's values, from its stimulus and its combination of `vary`."""
        values = {**self._plan.cells, **self._plan.values.get(track.condition, {})}
        values["track"] = track.name
        if track.condition:
            values["condition"] = track.condition
        values |= chosen
        values["trial_type"] = trial_type
        for name, term in self._derived.items():
            values[name] = term(self._plan.context | values)
        if self.entry.blocked:
            values["block"] = block + 1
        return values
