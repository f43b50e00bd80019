"""Watches answers as they come, for a subject who guesses or has the keys reversed."""

from collections.abc import Hashable

import numpy as np

from engine.arrays import Array
from engine.inference.screening import Flaw

_AT_THE_START, _LATER = 2.5, 7.0  # nats against a sound subject: in all, and in some last stretch
_LEAST_TRIALS = 6
_RUN, _SUSPECT_RUN = 20, 8  # of one key
_SLIPS = 0.04  # a sound subject's share of random answers, whatever the model says
_MEMORY = 0.98  # of log weights from one trial to the next, since people change


class Watch:
    """Sequential likelihood ratios (Wald's, and Page's cumulative sums).

    A sound subject is one of some possible observers, who are weighed as the answers come.
    So is one with the keys reversed.
    """

    def __init__(self) -> None:
        self._weights: dict[Hashable, Array] = {}  # (sound or reversed, observers), as logarithms
        self._in_all, self._lately = np.zeros(2), np.zeros(2)  # for guessing, and for reversal
        self._trials, self._key, self._run = 0, "", 0

    def tell(
        self, chances: Array, blind: float, key: str, condition: Hashable = None
    ) -> Flaw | None:
        """Take in an answer, and say what looks wrong. After that, it starts afresh.

        Args:
            chances: The probability of the response, and of its reverse: (2, observers).
            blind: A guesser's probability of the response.
            key: What was pressed; empty if nothing was.
            condition: Each has weights of its own.
        """
        chances = (1 - _SLIPS) * chances + _SLIPS * blind
        logs = self._weights.get(condition, np.zeros(chances.shape))
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        sound, mirrored = (weights * chances).sum(axis=1) / weights.sum(axis=1)
        self._weights[condition] = _MEMORY * logs + np.log(chances)
        gain = np.log([blind / sound, mirrored / sound])
        self._in_all, self._lately = self._in_all + gain, np.maximum(self._lately + gain, 0)
        self._trials, self._run = self._trials + 1, self._run * (key == self._key) + bool(key)
        self._key = key
        from_start = self._in_all.max() > _AT_THE_START
        alarmed = self._trials >= _LEAST_TRIALS and (from_start or self._lately.max() > _LATER)
        if not alarmed and self._run < _RUN:
            return None
        guessing, reversal = self._in_all if from_start else self._lately
        flaw: Flaw = "reversed" if reversal > guessing + 2 else "chance"
        flaw = "one key" if self._run >= min(_SUSPECT_RUN, self._trials) else flaw
        self._weights, self._in_all, self._lately = {}, np.zeros(2), np.zeros(2)
        self._trials = self._run = 0
        return flaw
