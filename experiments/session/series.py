"""The main trials of one row of the design table, as a subject works through them."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from typing_extensions import override

from engine import Candidates, ImpossibleResponseError, Track
from engine.rules.constant import Constant
from engine.rules.random import Random
from experiments.storage.headers import Row, Value, track_heading


class TrialSeries:
    """The main trials of one condition, where a list or `vary` gives all that differs among them.

    Args:
        condition: Its name, or NO_CONDITION.
        name: The track's name in the config, or NO_TRACK.
        candidates: The stimuli that are left to choose from. With no track, there is only one.
        planned: How many trials it has, at most.

    Attributes:
        done: How many it has had.
        trials_left: How many are still to come, at most.
        comparison: Weighs the candidate models on a track's trials, if there are two or more.
        is_surface: Whether its track maps a threshold surface.
    """

    comparison: Track | None = None
    is_surface = False

    def __init__(self, condition: str, name: str, candidates: Candidates, planned: int) -> None:
        self.condition = condition
        self.name = name
        self.candidates = candidates
        self.planned = planned
        self.done = 0
        self.trials_left = planned

    def choose(self, given: Mapping[str, Value]) -> int:
        """Choose a row of the candidates, for a trial whose other values are given."""
        return 0

    def learn(self, row: Row) -> None:
        """Take in a valid main trial."""
        self.done += 1
        self.trials_left -= 1


class SessionTrack(TrialSeries):
    """A series whose stimuli a track chooses.

    Args:
        condition: Its name, or NO_CONDITION.
        name: The track's name in the config.
        track: Chooses the stimuli, and learns from the responses.
        comparison: Weighs two or more candidate models. It is `track` itself if that has them.
    """

    def __init__(self, condition: str, name: str, track: Track, comparison: Track | None) -> None:
        super().__init__(condition, name, track.design.candidates, track.design.stop.trials or 0)
        self.track = track
        self.comparison = comparison
        self.is_surface = track.rule.maps_thresholds
        self.trials_left = track.trials_left  # kept, since it is slow for a stop at a Bayes factor

    @property
    def heading(self) -> str:
        """What its result is called, in the record and on the terminal."""
        return track_heading(self.condition, self.name)

    @override
    def choose(self, given: Mapping[str, Value]) -> int:
        return self.track.choose(given or None)

    @override
    def learn(self, row: Row) -> None:
        if self.comparison and self.comparison is not self.track:
            with suppress(ImpossibleResponseError):
                self._tell(self.comparison, row)
        try:
            self._tell(self.track, row)
        finally:  # a response that no model allows still counts as a trial
            self.done = self.track.trials
            self.trials_left = self.track.trials_left

    def _tell(self, track: Track, row: Row) -> None:
        stimulus = {name: row[name] for name in self.candidates.dimensions}
        if not track.design.models and isinstance(track.design.rule, Constant | Random):
            track.tell(stimulus, 0)  # it only counts trials, and the response may be any number
            return
        response, *times = (row[name] for name in track.design.likelihood.columns)
        # A choice still counts if it has no time, or came before response times began.
        is_timed = bool(times) and row.number("response_time") > 0
        track.tell(stimulus, [response, *times] if is_timed else response)


@dataclass(frozen=True)
class TrackBlock:
    """Series that are interleaved until each has had `share` of its trials."""

    tracks: list[TrialSeries]
    share: float

    def trials_left(self) -> list[int]:
        """Count the trials that each series still has in this block."""
        counts = []
        for each in self.tracks:
            due = math.ceil(each.planned * self.share - 1e-9)
            counts.append(max(0, min(due - each.done, each.trials_left)))
        return counts
