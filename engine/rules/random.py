"""Random sampling, the baseline of Cooke et al. (2018)."""

from typing_extensions import override

from engine.models.candidates import Candidates
from engine.rules.rule import Rule, TrackState


class Random(Rule):
    """Draws each stimulus afresh, every candidate being as likely."""

    takes_cap = True
    lists_candidates = False

    @override
    def choose(self, state: TrackState) -> int:
        if not state.candidates.is_listable:
            return state.pick(range(len(state.candidates)))
        return state.pick(state.allowed.nonzero()[0])

    @override
    def describe(self, candidates: Candidates) -> str:
        return "drawn at random, with replacement"
