"""The method of constant stimuli."""

from typing_extensions import override

from engine.arrays import stream
from engine.models.candidates import Candidates
from engine.rules.rule import Rule, TrackState


class Constant(Rule):
    """Shows every candidate once a cycle, in an order that is shuffled for each cycle."""

    takes_cap = True

    @override
    def begin(self, state: TrackState) -> None:
        self._cycles = 0
        self._shuffle(state)

    @override
    def choose(self, state: TrackState) -> int:
        return self._left[self._next(state)]

    @override
    def learn(self, state: TrackState, stimulus: dict[str, float], response: int) -> None:
        del self._left[self._next(state)]
        if not self._left:
            self._cycles += 1
            self._shuffle(state)

    @override
    def describe(self, candidates: Candidates) -> str:
        return "presented in shuffled cycles, by the method of constant stimuli"

    def _shuffle(self, state: TrackState) -> None:
        # Two keys, so that this stream is none of those of the models' particles.
        order = stream(state.seed, 0, self._cycles).permutation(len(state.candidates))
        self._left: list[int] = order.tolist()

    def _next(self, state: TrackState) -> int:
        """Give the index in `_left` of the next stimulus: the last that is allowed, if any."""
        places = reversed(range(len(self._left)))
        return next((place for place in places if state.allowed[self._left[place]]), -1)
