"""Judges each answer of a sitting, for the technician's view."""

import numpy as np

from engine import DesignError
from engine.arrays import Array, stream
from engine.inference.answer_check import AnswerProblem, LiveAnswerCheck
from engine.inference.asymptotes import asymptotes
from experiments.config.study import Study
from experiments.storage.headers import Row

_OBSERVERS = 400  # of each model
_EASY = 0.85  # a trial is easy if that share of observers would give one response


class Vigil:
    """Weighs answers by the study's models where a track chose the stimulus, and else by the score.

    Attributes:
        easy: For each easy trial so far, whether it got the expected answer.
    """

    def __init__(self, study: Study) -> None:
        self._config, self._watch = study.config, LiveAnswerCheck()
        self._design, self._guess, rng = study.designs.overall, 1 / study.choices, stream(0)
        self._observers = [
            {p.name: p.at(p.quantile(rng.random(_OBSERVERS))) for p in model.free}
            for model in self._design.models
        ]
        self._forced = next(
            (asymptotes(m, self._design.candidates).chance for m in self._design.models), None
        )
        self.easy: list[bool] = []

    def tell(self, row: Row) -> AnswerProblem | None:
        """Take in a trial, and say if the answers have come to look meaningless."""
        if not row.valid or row.trial_type not in ("main", "practice", "warm_up", "catch"):
            return None
        key, modelled = row.text("answer") if row.key else "", self._by_models(row)
        if modelled is not None:
            table, response, forced = modelled, int(row.number("response")), self._forced
            blind = (1 - forced, forced)[response] if forced else 1 / len(table)
        elif row.get("correct") is not None:
            table, response = self._by_score(row), int(row.number("correct"))
            blind = (1 - self._guess, self._guess)[response]
        else:  # only the key can tell
            return self._watch.tell(np.full((2, 1), 0.5), 0.5, key, "no score")
        if (typical := table.mean(axis=1)).max() >= _EASY:
            self.easy.append(response == typical.argmax())
        return self._watch.tell(
            table[[response, -1 - response]], blind, key, (modelled is None, row.get("condition"))
        )

    def _by_models(self, row: Row) -> Array | None:
        """Each observer's probability of each response, (outcomes, observers)."""
        if not (self._observers and row.get("track")):
            return None
        try:
            shown = self._design.candidates.numbered({k: row[k] for k in self._config.stimuli})
            stimulus = {name: np.full(_OBSERVERS, value) for name, value in shown.items()}
            pairs = zip(self._design.models, self._observers, strict=True)
            return np.hstack([model.predict(stimulus, points) for model, points in pairs])
        except DesignError:  # an easy value may lie where a model does not hold
            return None

    def _by_score(self, row: Row) -> Array:
        right = np.linspace(self._guess + 0.1, 0.95, 50)
        if row.trial_type != "main" and self._config.easy:
            right = np.maximum(right, 0.9)
        return np.array([1 - right, right])
