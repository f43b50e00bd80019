"""Which stimulus comes next in a session of tracks. It knows nothing of displays."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine import Candidates, DesignError, ImpossibleResponseError, Track
from engine.arrays import derive_seed, stream
from experiments.config.counterbalancing import block_order
from experiments.config.protocol import ProtocolConfig
from experiments.config.terms import Term
from experiments.running.carrying import with_priors
from experiments.running.practice import Practice
from experiments.running.varying import Cycles, combinations
from experiments.storage.headers import Column, Result, Row, Value, column
from experiments.storage.plan import Plan
from experiments.storage.record import Beliefs

MAX_EXAMPLES = 200_000  # candidates times combinations of `vary`, over a session's tracks
# The independent streams of random numbers that a session's seed gives.
_TRACK, _ORDER, LAYOUT, OBSERVER, _VARY, _BLOCKS, _CATCH, _LAST_CYCLE = range(8)
TrialType = Literal["practice", "warm_up", "catch", "main"]
Cells = dict[str, Value]


@dataclass(frozen=True, eq=False)
class Strand:
    """One condition's copy of one track.

    Attributes:
        cells: What all its rows have: the track, any condition, and that condition's values.
        judge: Weighs rival models on its trials, if there are any. It may be the track itself.
    """

    condition: str
    name: str
    cells: Cells
    track: Track
    judge: Track | None


@dataclass(frozen=True)
class Block:
    """Strands that are interleaved until each has had this share of its trials."""

    strands: list[Strand]
    share: float

    def trials_left(self) -> list[int]:
        """Count those of each strand."""
        tracks = [strand.track for strand in self.strands]
        due = [
            math.ceil((t.design.stop.trials or 0) * self.share - 1e-9) - t.trials for t in tracks
        ]
        return [max(0, min(count, t.trials_left)) for count, t in zip(due, tracks, strict=True)]


def strand_name(condition: str, track: str) -> str:
    """Give the heading under which a result has a track."""
    return f"{condition}/{track}" if condition else track


class TrialSequence:
    """Depends only on its plan, the trial's number, and the rows that it has learnt from.

    Args:
        plan: The session.
        vary: Values of which every combination comes equally often on each track.
    """

    def __init__(self, plan: Plan, vary: Mapping[str, Sequence[Value]]) -> None:
        config = plan.study.designs.config
        assert isinstance(config, ProtocolConfig)
        self._plan, self._config, self._vary = plan, config, vary
        self.entry = self._config.sessions[plan.name]
        self.strands = {strand.name: strand for strand in self._strands()}
        self.blocks = self._blocks()
        self.practice = Practice(self.entry)
        self._derived = [Term(("derived", k), f) for k, f in self._config.formulas.items()]
        self._combinations = combinations(vary)
        self._cycles: dict[tuple[str, str], Cycles] = {}
        self._counts: Counter[str] = (
            Counter()
        )  # of valid trials; warm-up, in this block and sitting

    @property
    def done(self) -> int:
        """Main trials that count."""
        return sum(strand.track.trials for strand in self.strands.values())

    @property
    def left(self) -> int:
        """Main trials to go, at most."""
        return sum(strand.track.trials_left for strand in self.strands.values())

    @property
    def block(self) -> int:
        """The place of the block under way; past the last once all are over."""
        unfinished = (place for place, block in enumerate(self.blocks) if any(block.trials_left()))
        return next(unfinished, len(self.blocks))

    @property
    def trial_type(self) -> TrialType:
        """Of the next trial."""
        if not self.practice.over:
            return "practice"
        if self._counts["warm_up"] < self.entry.warm_up_trials:
            return "warm_up"
        if catch := self.entry.catch:
            turn, place = divmod(self.done, catch.every)
            due = place >= stream(self._plan.seed, _CATCH, turn).integers(catch.every)
            return "catch" if self._counts["catch"] < turn + due else "main"
        return "main"

    @property
    def columns(self) -> dict[str, Column]:
        """Of the cells that it gives, but for the trial's type."""
        config, first = self._config, next(iter(self.strands.values()))
        return {
            **self._plan.columns,
            **({"condition": column("The trial's condition")} if first.condition else {}),
            **({"block": column("The block's number")} if self.entry.blocked else {}),
            "track": column("The track that chose the stimulus"),
            **{k: column("A stimulus dimension", grid.unit) for k, grid in config.stimuli.items()},
            **{
                name: column("Set by the condition, session or group")
                for name in config.value_names
            },
            **{name: column(f"Derived as {text}") for name, text in config.derived.items()},
            **{name: column("Varied in shuffled cycles on each track") for name in self._vary},
        }

    @property
    def belief_columns(self) -> dict[str, Column]:
        """Of what `learn` gives."""
        judges = (strand.judge for strand in self.strands.values() if strand.judge)
        names = [model.name for judge in judges for model in judge.design.models]
        return {
            f"p_{n}": column(f"Probability of model {n} on the row's track, after it")
            for n in names
        }

    def begin_sitting(self) -> None:
        """Build the tables now, rather than before the first trial, and warm up afresh."""
        self._counts["warm_up"] = 0
        for strand in self.strands.values():
            strand.track.ask()

    def next_cells(self, number: int) -> Cells:
        """Give the values of the trial for this row of the record."""
        rng, kind, place = stream(self._plan.seed, _ORDER, number), self.trial_type, self.block
        left = np.cumsum(self.blocks[place].trials_left())  # weights that make it a shuffle
        strand = self.blocks[place].strands[np.searchsorted(left, rng.random() * left[-1], "right")]
        candidates = self._candidates(strand, kind)
        row = strand.track.choose() if kind == "main" else int(rng.integers(len(candidates)))
        varied = self._cycles_of(strand, kind).next(stream(self._plan.seed, _VARY, number))
        return self._cells(strand, kind, candidates[row] | varied, place)

    def strand_of(self, cells: Mapping[str, Value]) -> Strand:
        """Find the strand that a trial belongs to."""
        has_conditions = next(iter(self.strands.values())).condition
        return self.strands[
            strand_name(str(cells["condition"]) if has_conditions else "", str(cells["track"]))
        ]

    def learn(self, row: Row) -> Beliefs:
        """Take in a recorded trial, and give the columns of what is now believed."""
        strand, main, block = self.strand_of(row), row.trial_type == "main", self.block
        if row.valid:
            self._cycles_of(strand, row.trial_type).remove({k: row[k] for k in self._vary})
            self._counts[row.trial_type] += 1
        if row.valid and row.trial_type == "practice":
            self.practice.learn(row)
        if row.valid and main:
            stimulus, response = (
                {k: row[k] for k in self._config.stimuli},
                int(row.number("response")),
            )
            if strand.judge and strand.judge is not strand.track:
                with suppress(ImpossibleResponseError):
                    strand.judge.tell(stimulus, response)
            try:
                strand.track.tell(stimulus, response)
            finally:
                self._counts["warm_up"] *= self.block == block
        judge = strand.judge if main else None
        return {f"p_{model}": p for model, p in judge.model_probabilities.items()} if judge else {}

    def examples(self) -> Iterator[Cells]:
        """Yield the values of every trial that could come."""
        entry = self.entry
        kinds: dict[TrialType, object] = {
            "main": True,
            "practice": entry.practice_trials,
            "warm_up": entry.warm_up_trials,
            "catch": entry.catch,
        }
        distinct = {
            (s.condition, id(s.track.design.candidates)): s for s in self.strands.values()
        }.values()
        count = sum(len(s.track.design.candidates) for s in distinct) * len(self._combinations)
        if count > MAX_EXAMPLES:
            raise DesignError(
                f"session {self._plan.name} has {count:,} combinations of stimuli and varied "
                f"values; keep them under {MAX_EXAMPLES:,}"
            )
        for strand, kind in itertools.product(distinct, (k for k, used in kinds.items() if used)):
            candidates = self._candidates(strand, kind)
            for row, varied in itertools.product(range(len(candidates)), self._combinations):
                yield self._cells(strand, kind, candidates[row] | varied)

    def example(self, strand: Strand, row: int, kind: TrialType = "main") -> Cells:
        """Give the values of a trial with one of a strand's candidates."""
        return self._cells(
            strand, kind, self._candidates(strand, kind)[row] | self._combinations[0]
        )

    def result(self) -> Result:
        """Give what each track has found so far."""
        return {name: strand.track.result() for name, strand in self.strands.items()}

    def _cycles_of(self, strand: Strand, kind: str) -> Cycles:
        """Each track has its own. Practice, warm-up and catch trials each share one."""
        key = (kind, strand.name if kind == "main" else "")
        if key not in self._cycles:
            trials = strand.track.design.stop.trials if kind == "main" else None
            rng = stream(self._plan.seed, _LAST_CYCLE, list(self.strands).index(strand.name))
            self._cycles[key] = Cycles(self._vary, trials, rng)
        return self._cycles[key]

    def _strands(self) -> Iterator[Strand]:
        plan, index = self._plan, itertools.count()
        rivals = plan.study.designs.rivals
        for condition, tracks in self._config.conditions_of(plan.name).items():
            values = plan.values.get(condition, {})
            study = plan.study.with_fixed(values)
            for name in tracks:
                heading = strand_name(condition, name)
                design = with_priors(study.design(name), plan.carried.get(heading, {}))
                track = Track(design, derive_seed(plan.seed, _TRACK, next(index)))
                # A track that measures one curve has its trials weighed by the study's rivals too.
                judged = len(rivals.models) > 1
                judge = (
                    track
                    if len(design.models) > 1
                    else Track(rivals, plan.seed)
                    if judged
                    else None
                )
                cells = {**values, "track": name} | ({"condition": condition} if condition else {})
                yield Strand(condition, heading, dict(cells), track, judge)

    def _blocks(self) -> list[Block]:
        plan, blocked, strands = self._plan, self.entry.blocked, list(self.strands.values())
        if blocked is None:
            return [Block(strands, 1)]
        conditions = list(self._config.conditions_of(plan.name))
        order = block_order(
            blocked, conditions, plan.rotation + (plan.day or 1) - 1, stream(plan.seed, _BLOCKS)
        )
        return [
            Block(
                [s for s in strands if s.condition == name],
                (place // len(conditions) + 1) / blocked.rounds,
            )
            for place, name in enumerate(order)
        ]

    def _candidates(self, strand: Strand, kind: TrialType) -> Candidates:
        own, catch = strand.track.design.candidates, self.entry.catch
        grids = (catch.stimuli if catch and kind == "catch" else None) or self._config.easy
        if kind == "main" or not grids:
            return own
        values = {name: np.unique(column) for name, column in own.columns.items()}
        return Candidates(
            values | {k: g.array(own.labels.get(k, ())) for k, g in grids.items()}, own.labels
        )

    def _cells(self, strand: Strand, kind: TrialType, values: Cells, block: int = 0) -> Cells:
        cells = self._plan.cells | strand.cells | values | {"trial_type": kind}
        for term in self._derived:
            cells[str(term.keys[1])] = term(self._plan.context | cells)
        return cells | ({"block": block + 1} if self.entry.blocked else {})
