"""The order of a session's trials, from tracks or a list: practice, warm-up, catch and main."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from typing_extensions import override

from engine import Candidates, DesignError, Track
from engine.arrays import derive_seed, stream
from engine.models.formulas import PREVIOUS, Formula
from experiments.config.counterbalancing import block_order
from experiments.config.design_table import NO_TRACK
from experiments.config.designs import Held
from experiments.config.schema.fields import MAX_TRIALS, ConfigError, KeyPath
from experiments.config.schema.grids import DimensionConfig
from experiments.config.schema.lists import LIST_INDEX
from experiments.config.schema.sessions import NO_CONDITION
from experiments.config.terms import Term, derived_values
from experiments.config.trial_values import OUTCOME_COLUMNS, with_sources
from experiments.session.carrying import with_priors
from experiments.session.description import describe_tracks
from experiments.session.milestones import BlockBegins, BlockEnded, Milestone, Practice, Score
from experiments.session.order import TableColumns, TrialOrder
from experiments.session.plan import Plan
from experiments.session.sampling import MOST_IN_FULL, sampled_rows
from experiments.session.series import SessionTrack, TrackBlock, TrialSeries
from experiments.session.varying import ShuffledCycles, WrittenOrder, combinations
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


class TrackOrder(TrialOrder[TrialValues]):
    """Gives each trial's values, for a task or a lab's own script to make a trial of.

    The rows of a list come as the levels of one more varied name do, so a list goes with tracks,
    conditions and blocks as `vary` does.

    Args:
        plan: The session's.
        vary: Values of which every combination comes equally often on each track.

    Attributes:
        entry: The session's entry in the config.
        series: The main trials of each row of the design table, by condition and track.
        tracks: Those of them that are tracks: all, or none.
        blocks: In this subject's order. A session that is not blocked has one.
        practice: Follows the rounds of practice.
    """

    def __init__(self, plan: Plan, vary: Mapping[str, Sequence[Value]]) -> None:
        self._plan = plan
        self._config = plan.study.config
        self._vary = vary
        self.entry = self._config.sessions[plan.name]
        self._list = self._config.trial_list
        self._varied_names = [*vary, LIST_INDEX] if self._list else [*vary]
        self._list_rows: dict[tuple[str, str], list[int]] = {}  # by condition and type of trial
        self.series = {
            (condition, name): self._start_series(place, condition, name)
            for place, (condition, name) in enumerate(plan.study.table.tracks_of(plan.name))
        }
        self.tracks = {k: each for k, each in self.series.items() if isinstance(each, SessionTrack)}
        self._has_conditions = any(condition for condition, _ in self.series)
        self.blocks = self._arrange_blocks()
        self.practice = Practice(self.entry)
        self._derived = {k: Term(("derived", k), f) for k, f in self._config.formulas.items()}
        # The task works out those that rest on what it draws.
        drawn_later = self._config.derived_from_random()
        self._derived_first = {k: term for k, term in self._derived.items() if k not in drawn_later}
        self._previous: Mapping[str, Value] = {}  # the last row, whatever its type and validity
        self._cycles: dict[tuple[str, TrialSeries | None], ShuffledCycles | WrittenOrder] = {}
        self._catch_places: list[int] = []
        self._unshowable: set[tuple[TrialSeries, int | None]] = set()  # rows of the candidates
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
        return sum(each.trials_left for each in self.series.values())

    @property
    def value_columns(self) -> TableColumns:
        """The columns of the values that `next_trial` gives, but for the trial's type."""
        config = self._config
        columns = dict(self._plan.columns)
        if self._has_conditions:
            columns["condition"] = column("The trial's condition")
        if self.entry.blocked:
            columns["block"] = column("The block's number")
        if self.tracks:
            columns["track"] = column("The track that chose the stimulus")
        if self._list:
            columns[LIST_INDEX] = column("The trial's place in the list of trials, counted from 1")
            units = config.implied_units()
            for name in self._list.columns:
                columns[name] = column("A column of the list of trials", units.get(name, ""))
        for name, grid in config.stimuli.items():
            columns[name] = column("A stimulus dimension", grid.unit)
        for name in config.value_names:
            columns[name] = column("Set by the condition, session or group")
        for name, text in config.derived.items():
            columns[name] = column(f"Derived as {text}")
        for name in self._vary:
            columns[name] = column("Varied in shuffled cycles on each track")
        for name in config.previous_names:
            columns[name] = column(f"The {name.removeprefix(PREVIOUS)} of the row before")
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
        if self._varied_names:
            varied = self._cycles_of(chosen, trial_type).next(stream(seed, Stream.VARY, number))
        if trial_type == "main":
            row = chosen.choose(self._with_list_row(varied))
            if (chosen, row) in self._unshowable:  # the track would ask for it for ever
                row = int(rng.integers(len(candidates)))
        else:
            row = int(rng.integers(len(candidates)))
        values = self._completed(chosen, trial_type, candidates[row], varied, self._block)
        return self.following(values, self._previous)

    @override
    def learn(self, row: Row) -> ModelProbabilities:
        self._previous = row
        taught = self.series_of(row)
        if row.valid:
            self._counts[row.trial_type] += 1
            if self._varied_names:
                shown = {name: row[name] for name in self._varied_names}
                self._cycles_of(taught, row.trial_type).remove(shown)
            if row.trial_type == "practice":
                if failure := self.practice.learn(row):
                    self._milestones.append(failure)
            elif row.trial_type == "main":
                self._learn_main_trial(taught, row)
        elif taught.is_surface and row.text("invalid_reason") == "unshowable":
            self._note_unshowable(taught, row)
        if row.trial_type != "main" or taught.comparison is None:
            return {}
        return {f"p_{model}": p for model, p in taught.comparison.model_probabilities.items()}

    def take_milestones(self) -> list[Milestone]:
        """Give, once, what has happened since the last call that someone should be told of."""
        milestones = self._milestones
        self._milestones = []
        return milestones

    def series_of(self, values: Mapping[str, Value]) -> TrialSeries:
        """Find the series that a trial with these values belongs to."""
        condition = str(values["condition"]) if self._has_conditions else NO_CONDITION
        return self.series[condition, str(values["track"]) if self.tracks else NO_TRACK]

    def previous_values(self, previous: Mapping[str, Value]) -> TrialValues:
        """Give each `previous.NAME` that the study uses, after a trial with these cells."""
        values = {}
        for name in self._config.previous_names:
            source = name.removeprefix(PREVIOUS)
            value = previous.get(source)
            values[name] = self._config.no_previous.get(source) if value is None else value
        return values

    def following(self, values: TrialValues, previous: Mapping[str, Value]) -> TrialValues:
        """Give a trial's values as they are after a given trial, with all that is derived.

        Args:
            values: The trial's. Any that are derived are worked out again.
            previous: The cells of the trial before; empty if there is none.
        """
        return self.with_derived(values | self.previous_values(previous))

    def with_derived(self, values: TrialValues) -> TrialValues:
        """Give a trial's values, with each derived one worked out afresh from the others."""
        with self.naming_list_row(values):
            return values | derived_values(self._derived_first, self._plan.context | values)

    def as_observed(self, cells: Mapping[str, Value], in_words: Sequence[str] = ()) -> TrialValues:
        """Give all that a simulated observer's expressions know of the trial that was given last.

        They need a number on every trial. So where `no_previous` does not say otherwise, a trial
        with none before it counts as a repeat of itself, and a missing answer counts as 0.

        Args:
            cells: The trial's columns.
            in_words: The answers that are texts. A missing one counts as an empty text.
        """
        values = dict(cells)
        sources = [*cells, *self._previous, *OUTCOME_COLUMNS, *in_words]
        for name in dict.fromkeys(sources):
            options = (
                self._previous.get(name),
                self._config.no_previous.get(name),
                cells.get(name),
                "" if name in in_words else None,
            )
            values[PREVIOUS + name] = next((each for each in options if each is not None), 0)
        missing = {name: term for name, term in self._derived.items() if values.get(name) is None}
        return values | derived_values(missing, self._plan.context | values)

    @contextmanager
    def naming_list_row(self, values: Mapping[str, Value]) -> Iterator[None]:
        """Add the list's row and column to an error of an expression that rests on the list."""
        try:
            yield
        except ConfigError as error:
            if not self._list or not (columns := self._list_columns_at(error.keys)):
                raise
            place = self._list.place(int(values[LIST_INDEX] or 0), columns)
            raise ConfigError(error.keys, f"{place}: {error}") from None

    def examples(self, expressions: Sequence[Formula] = ()) -> Iterator[TrialValues]:
        """Yield the values of every trial that could come, as if no trial had come before it.

        Of a surface track with more than MOST_IN_FULL, it yields a sample, as `sampling` says.

        Args:
            expressions: Those of the trial, whose extremes such a sample is to have.

        Raises:
            DesignError: If there are more than MAX_EXAMPLES.
        """
        # Tracks of one condition that share their candidates show the same trials.
        alike = {(t.condition, id(t.candidates), t.is_surface): t for t in self.series.values()}
        rows = {
            (each, trial_type): self._rows_to_check(each, trial_type, expressions)
            for each, trial_type in itertools.product(alike.values(), self._trial_types())
        }
        count = sum(
            len(rows[each, "main"]) * self._cycle_length(each.condition, "main")
            for each in alike.values()
        )
        if count > MAX_EXAMPLES:
            raise DesignError(
                f"session {self._plan.name} has {count:,} combinations of stimuli and varied "
                f"values; keep them under {MAX_EXAMPLES:,}"
            )
        for (each, trial_type), its_rows in rows.items():
            candidates = self._candidates(each, trial_type)
            cycle = combinations(self._levels(each.condition, trial_type))
            for row, varied in itertools.product(its_rows, cycle):
                yield self.following(self._completed(each, trial_type, candidates[row], varied), {})

    def sampled(self) -> dict[str, int]:
        """Give the number of stimuli of each track of which `examples` gives only a sample."""
        tracks = self.tracks.values()
        return {t.name: len(t.candidates) for t in tracks if self._is_sampled(t, "main")}

    def example(self, series: TrialSeries, row: int, share: float = 0) -> TrialValues:
        """Give the values of a main trial.

        Args:
            series: The one that it belongs to.
            row: Of that series' candidates.
            share: How far down any list its row lies, from 0 up to 1.
        """
        levels = self._levels(series.condition, "main")
        varied = {name: each[0] for name, each in levels.items()}
        if self._list:
            varied[LIST_INDEX] = levels[LIST_INDEX][int(share * len(levels[LIST_INDEX]))]
        return self.following(self._completed(series, "main", series.candidates[row], varied), {})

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

    def _start_series(self, place: int, condition: str, name: str) -> TrialSeries:
        plan = self._plan
        values = plan.values.get(condition, {})
        held = {key: level for key, level in values.items() if key in self._config.stimuli}
        if name == NO_TRACK:
            return self._series_with_no_track(condition, held)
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

    def _series_with_no_track(self, condition: str, held: Held) -> TrialSeries:
        trials = (self.entry.repeats or 1) * self._cycle_length(condition, "main")
        if trials > MAX_TRIALS:
            problem = f"this makes {trials:,} trials; keep each condition to {MAX_TRIALS:,}"
            raise ConfigError(("sessions", self._plan.name, "repeats"), problem)
        # The trial sets the balanced and the observed dimensions. Each other one has one level.
        candidates = self._plan.study.designs.candidates(held=held)
        given = (*self._config.balanced_dimensions(), *self._config.observed_dimensions)
        fixed = {k: levels[:1] for k, levels in candidates.dimensions.items() if k not in given}
        return TrialSeries(condition, NO_TRACK, Candidates(fixed, candidates.labels), trials)

    def _arrange_blocks(self) -> list[TrackBlock]:
        plan = self._plan
        blocked = self.entry.blocked
        if blocked is None:
            return [TrackBlock(list(self.series.values()), share=1)]
        by_condition: dict[str, list[TrialSeries]] = {}
        for each in self.series.values():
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

    def _learn_main_trial(self, taught: TrialSeries, row: Row) -> None:
        self._block_score.add(row)
        try:
            taught.learn(row)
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

    def _levels(self, condition: str, trial_type: str) -> Mapping[str, Sequence[Value]]:
        """The levels of each name that comes in cycles: those of `vary`, and the list's rows."""
        if not self._list:
            return self._vary
        if (condition, trial_type) not in self._list_rows:
            known = self._plan.context | self._plan.values.get(condition, {})
            known |= {"condition": condition, "trial_type": trial_type}
            self._list_rows[condition, trial_type] = self._list.rows_where(known)
        return {**self._vary, LIST_INDEX: self._list_rows[condition, trial_type]}

    def _cycle_length(self, condition: str, trial_type: str) -> int:
        return math.prod(map(len, self._levels(condition, trial_type).values()))

    def _cycles_of(self, series: TrialSeries, trial_type: str) -> ShuffledCycles | WrittenOrder:
        """Each series has its own cycles. Practice, warm-up and catch trials each share one."""
        is_main = trial_type == "main"
        has_own_rows = self._list is not None and self._list.where is not None
        key = (trial_type, series if is_main or has_own_rows else None)
        if key not in self._cycles:
            levels = self._levels(series.condition, trial_type)
            if self._list and self._list.order == "written":
                self._cycles[key] = WrittenOrder(levels, LIST_INDEX)
            else:
                place = list(self.series.values()).index(series)
                rng = stream(self._plan.seed, Stream.LAST_CYCLE, place)
                self._cycles[key] = ShuffledCycles(levels, series.planned if is_main else None, rng)
        return self._cycles[key]

    def _easy(self, trial_type: TrialType) -> Mapping[str, DimensionConfig]:
        if trial_type == "catch" and self.entry.catch and self.entry.catch.stimuli:
            return self.entry.catch.stimuli
        return {} if trial_type == "main" else self._config.easy

    def _candidates(self, series: TrialSeries, trial_type: TrialType) -> Candidates:
        """The series' stimuli; for any but a main trial, with the easy values in their place."""
        candidates = series.candidates
        if not (easy := self._easy(trial_type)):
            return candidates
        labels = {name: grid.labels for name, grid in easy.items() if grid.labels}
        labels |= {name: list(texts) for name, texts in candidates.labels.items()}
        levels = {name: np.unique(values) for name, values in candidates.dimensions.items()}
        for name, grid in easy.items():
            levels[name] = grid.array(labels.get(name, ()))
        return Candidates(levels, labels)

    def _is_sampled(self, series: TrialSeries, trial_type: TrialType) -> bool:
        stimuli = len(self._candidates(series, trial_type))
        trials = stimuli * self._cycle_length(series.condition, trial_type)
        return series.is_surface and trials > MOST_IN_FULL

    def _rows_to_check(
        self, series: TrialSeries, trial_type: TrialType, expressions: Sequence[Formula]
    ) -> Sequence[int]:
        candidates = self._candidates(series, trial_type)
        if not self._is_sampled(series, trial_type):
            return range(len(candidates))
        others = [
            self._plan.context | self._completed(series, trial_type, candidates[0], varied)
            for varied in combinations(self._levels(series.condition, trial_type))
        ]
        return sampled_rows(candidates, expressions, self._config.formulas, others)

    def _note_unshowable(self, series: TrialSeries, row: Row) -> None:
        """Only a stimulus that was left out of the checks can be unshowable whatever is drawn."""
        candidates = series.candidates
        if row.trial_type == "main" and self._is_sampled(series, "main"):
            shown = candidates.numbered({name: row[name] for name in candidates.dimensions})
            self._unshowable.add((series, candidates.find(shown)))

    def _with_list_row(self, varied: TrialValues) -> TrialValues:
        return varied | self._list.row(int(varied[LIST_INDEX] or 0)) if self._list else varied

    def _list_columns_at(self, keys: KeyPath) -> list[str]:
        """The list's columns on which the config's entry at these keys rests."""
        assert self._list
        entry: Any = self._plan.study.document.data
        with suppress(LookupError, TypeError):
            for key in keys:
                entry = entry[key]
        names = with_sources(re.findall(r"\w+", str(entry)), self._config)
        return [name for name in self._list.columns if name in names]

    def _completed(
        self,
        series: TrialSeries,
        trial_type: TrialType,
        stimulus: TrialValues,
        varied: TrialValues,
        block: int = 0,
    ) -> TrialValues:
        """A trial's values, but for derived ones, from its stimulus and its place in a cycle."""
        values = {**self._plan.cells, **self._plan.values.get(series.condition, {})}
        if series.name != NO_TRACK:
            values["track"] = series.name
        if series.condition:
            values["condition"] = series.condition
        values |= stimulus | self._with_list_row(varied)
        values |= {name: stimulus[name] for name in self._easy(trial_type)}
        values["trial_type"] = trial_type
        if self.entry.blocked:
            values["block"] = block + 1
        return values
